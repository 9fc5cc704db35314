"""The figures of an adjustment."""

from __future__ import annotations

import numpy as np

from . import drawing, text
from .drawing import BLUE, GREY, PALE
from .page import Chart, Columns, joined
from .results import Array, Group, Results

# Of a ranking.
DRAWN = 15
ENERGY_PANELS = 6
# With more targets than this, their similarities are a coloured table.
SIMILARITY_PANELS = 3
# The customary values of c_k for a marginal and for a similar experiment.
SIMILARITY_MARKS = {0.8: ":", 0.9: "--"}


def _columns(records: Group, *keys: str, rows: Array | slice = slice(None)) -> Columns:
    return {key: records[key][rows] for key in keys}


def targets(results: Results) -> Chart:
    records = results["targets"]
    keys = ["name", "shift", "prior_sd", "sd"]
    figure, (axes,) = drawing.list_panels(records["name"], "target", ["shift (%)"], pitch=0.34)
    entries = drawing.before_and_after(axes, (np.zeros_like(records["shift"]), records["prior_sd"]),
                                       (records["shift"], records["sd"]))
    caption = "The shift of each target, with its standard deviation before and after."
    if "predicted_sd" in records and np.isfinite(records["predicted_sd"]).any():
        keys += ["predicted_shift", "predicted_sd"]
        caption += " The prediction adds the method error of the target's own calculation."
        entries.insert(0, (drawing.points(axes, 100 * records["predicted_shift"],
                                          drawing.places(records["name"]), 2,
                                          xerr=100 * records["predicted_sd"]), "prediction"))
    drawing.legend(figure, entries)
    return Chart(figure, caption, lambda: _columns(records, *keys))


def models(results: Results, shown: list[int]) -> Chart:
    rows, names = results["rows"], results["target_names"]
    y = drawing.places(rows["name"])
    figure, (weights, *grid) = drawing.list_panels(
        rows["name"], "model", ["ABIC weight (%)"] + ["shift (%)"] * len(shown), pitch=0.26)
    weights.barh(y, 100 * np.nan_to_num(rows["weight"]), 0.65, color=BLUE)
    adopted = rows["name"] == results["adopted"]
    for axes, target in zip(grid, shown):
        for style, own in enumerate([~adopted, adopted]):
            drawing.points(axes, 100 * rows["shift"][own, target], y[own], style,
                           xerr=100 * rows["sd"][own, target])
        drawing.title(axes, names[target])
    return Chart(
        figure,
        "The weight of each model, and the shift and standard deviation that it gives. The square "
        "marks the adopted one. An ensemble's rows and a robust model have no weight.",
        lambda: {**_columns(rows, "name", "abic", "weight"),
                 **{f"{key} of {names[target]}": rows[key][:, target]
                    for target in shown for key in ("shift", "sd")}})


def _names_with_status(records: Group) -> list[str]:
    return [name if status == "used" else f"{name} ({status})"
            for name, status in zip(records["name"], records["status"])]


def residuals(results: Results) -> Chart:
    records = results["experiments"]
    names = _names_with_status(records)
    figure, (axes,) = drawing.list_panels(
        names, "experiment", ["(measured − calculated) / calculated (%)"], pitch=0.22, top=0.5)
    axes.tick_params(axis="x", labeltop=len(names) > 40)
    drawing.legend(figure, drawing.before_and_after(
        axes, (records["residual"], records["residual_sd"]),
        (records["residual_after"], records["residual_after_sd"])))
    return Chart(
        figure,
        "The residuals before and after adjustment. A bar is one standard deviation of the "
        "experiment, the method and the parameters together.",
        lambda: _columns(records, "name", "status", "residual", "residual_sd", "residual_after",
                         "residual_after_sd"))


def c_over_e(records: Group) -> Chart:
    names = _names_with_status(records)
    figure, (axes,) = drawing.list_panels(names, "experiment", ["C/E"], pitch=0.2, top=0.5)
    y = drawing.places(names)
    axes.axvline(1, color=GREY, lw=0.8)
    drawing.legend(figure, [
        (drawing.points(axes, records["c_over_e"], y, 1, xerr=records["c_over_e_sd"],
                        markerfacecolor="white"), "before adjustment"),
        (drawing.points(axes, records["c_over_e_after"], y, zorder=3), "after"),
    ])
    return Chart(
        figure,
        "Calculated over measured. A bar is one standard deviation of the experiment and the "
        "stated method error, without the parameters.",
        lambda: _columns(records, "name", "status", "c_over_e", "c_over_e_sd", "c_over_e_after"))


def held_out(results: Results) -> Chart:
    records = results["experiments"]
    known = np.flatnonzero(np.isfinite(records["held_out_sd"]))
    names = records["name"][known]
    figure, (axes,) = drawing.list_panels(
        names, "experiment", ["(measured − calculated) / calculated (%)"], pitch=0.2, top=0.5)
    y = drawing.places(names)
    axes.axvline(0, color=GREY, lw=0.8)
    drawing.legend(figure, [
        (drawing.points(axes, 100 * records["held_out_prediction"][known], y,
                        xerr=196 * records["held_out_sd"][known]), "predicted, with 95% interval"),
        (drawing.points(axes, 100 * records["residual"][known], y, 1, zorder=3), "measured"),
    ])
    return Chart(
        figure,
        "Each group of experiments as the others predict it, under the adopted model. About 19 of "
        "20 measurements should fall inside their intervals.",
        lambda: _columns(records, "name", "group", "residual", "held_out_prediction", "held_out_sd",
                         rows=known))


def similarity(results: Results, leading: int) -> Chart:
    """The experiments are sorted by their c_k to the target `leading`."""
    order = np.argsort(-results["similarity"][:, leading], kind="stable")
    names, target_names = results["experiment_names"][order], results["target_names"]
    c_k, e = results["similarity"][order], results["similarity_e"][order]
    caption = ("The similarity of each experiment to each target. c_k is the correlation of their "
               "calculated values that the prior covariance causes, and the experiments are sorted "
               f"by that to {text.quoted(target_names[leading])}.")
    if len(target_names) > SIMILARITY_PANELS:
        figure = drawing.table_map(c_k, names, "sorted experiment", target_names, "c_k",
                                   cmap="viridis_r", vmax=1)
        for mark, dashes in SIMILARITY_MARKS.items():
            figure.axes[-1].axhline(mark, color="white", linestyle=dashes, lw=1)
    else:
        caption += " E is the cosine between their sensitivities."
        figure, grid = drawing.list_panels(names, "sorted experiment",
                                           ["similarity"] * len(target_names), pitch=0.18, top=0.55)
        y = drawing.places(names)
        for target, axes in enumerate(grid):
            entries = [(drawing.points(axes, c_k[:, target], y), "c_k"),
                       (drawing.points(axes, e[:, target], y, 1, markerfacecolor="none"), "E")]
            entries += [(axes.axvline(mark, color=GREY, linestyle=dashes, lw=1), str(mark))
                        for mark, dashes in SIMILARITY_MARKS.items()]
            drawing.title(axes, target_names[target])
        drawing.legend(figure, entries)
    return Chart(figure, caption, lambda: {
        "experiment": np.repeat(names, len(target_names)),
        "target": np.tile(target_names, len(names)), "c_k": c_k.ravel(), "e": e.ravel()})


def uncertainty(shares: Group, kind: str, target: str, is_adjusted: bool) -> Chart:
    own = np.flatnonzero(shares["target"] == target)
    names = shares["name"][own[:DRAWN]]
    figure, (axes,) = drawing.list_panels(
        names, kind, ["signed root of the share of the variance (%)"], pitch=0.26)
    entries = []
    bars = [("prior_variance", -0.19, PALE, "before adjustment"), ("variance", 0.19, BLUE, "after")]
    for key, offset, colour, name in bars if is_adjusted else [("variance", 0, BLUE, "prior")]:
        variance = shares[key][own[:DRAWN]]
        roots = 100 * np.copysign(np.sqrt(np.abs(variance)), variance)
        entries.append((axes.barh(drawing.places(names) + offset, roots, 0.38, color=colour), name))
    axes.axvline(0, color=GREY, lw=0.8)
    drawing.legend(figure, entries)
    return Chart(
        figure,
        f"The largest uncertainties of {text.quoted(target)}, by {kind}. The shares add up to its "
        "variance, and an anticorrelation can make one negative.",
        lambda: _columns(shares, "name", "prior_variance", "variance", rows=own))


def _reaction_curve(results: Results, ranking: Group, record: int) -> dict[str, Array]:
    """The groups that matter of the reaction of this entry of a ranking, by rising energy."""
    parameters = results["parameters"]
    is_own = parameters["group"] > 0
    if "first_group" in ranking:
        is_own &= parameters["group"] >= ranking["first_group"][record]
        is_own &= parameters["group"] <= ranking["last_group"][record]
    for key in ("zaid", "isomer", "mt"):
        if key in parameters:
            is_own &= parameters[key] == ranking[key][record]
    own = np.flatnonzero(is_own)
    own = own[np.argsort(parameters["group"][own])]
    curve = {"reaction": np.full(len(own), ranking["name"][record], object),
             **{key: parameters[key][own] for key in ("group", "shift", "prior_sd", "sd")}}
    if "group_boundaries" in results:
        curve["low_energy"] = results["group_boundaries"][curve["group"] - 1]
        curve["high_energy"] = results["group_boundaries"][curve["group"]]
    return curve


def _steps(curve: dict[str, Array]) -> Array:
    """Three places for each group: its ends, and then NaN if a gap follows."""
    low, high = curve["group"] - 0.5, curve["group"] + 0.5
    if "low_energy" in curve:
        high = curve["high_energy"]
        # A group may reach down to zero, which a log scale cannot.
        low = np.where(curve["low_energy"] > 0, curve["low_energy"], high / 100)
    is_followed = np.append(np.diff(curve["group"]) == 1, False)
    return np.column_stack([low, high, np.where(is_followed, high, np.nan)]).ravel()


def _leading_curves(results: Results, ranking: Group, records: Array) -> list[dict[str, Array]]:
    """Of the first few reactions among these records that have uncertain groups."""
    curves: dict[str, dict[str, Array]] = {}
    for record in records:
        if len(curves) < ENERGY_PANELS and ranking["name"][record] not in curves:
            curve = _reaction_curve(results, ranking, record)
            if (curve["prior_sd"] > 0).any():
                curves[ranking["name"][record]] = curve
    return list(curves.values())


def shifts_by_energy(results: Results, shown: list[int]) -> Chart:
    curves = []
    if shown and (shares := results.records("uncertainty_by_reaction")):
        target = results["target_names"][shown[0]]
        own = (shares["target"] == target) & (shares["name"] != "others")
        curves = _leading_curves(results, shares, np.flatnonzero(own))
        caption = (f"The shifts of the reactions that give {text.quoted(target)} most of its "
                   "uncertainty" + ", over the energies that give it" * ("first_group" in shares)
                   + ".")
    if not curves:
        shifts = results["largest_shifts"]
        curves = _leading_curves(results, shifts, np.flatnonzero(shifts["group"]))
        caption = "The reactions that moved most for their uncertainty, against energy."
    figure, grid = drawing.panels(len(curves), min(2, len(curves)), 1.8, top=0.6)
    for axes, curve in zip(grid, curves):
        x = _steps(curve)
        shift, prior, sd = (100 * np.repeat(curve[key], 3) for key in ("shift", "prior_sd", "sd"))
        entries = [
            (axes.fill_between(x, -prior, prior, color="#E2E2E2", lw=0), "sd before adjustment"),
            (axes.fill_between(x, shift - sd, shift + sd, color=PALE, alpha=0.7, lw=0), "sd after"),
            (axes.plot(x, shift, color=BLUE)[0], "shift"),
        ]
        axes.axhline(0, color=GREY, lw=0.8)
        # A threshold reaction has nothing to show below its threshold.
        uncertain = x[(prior > 0) & np.isfinite(x)]
        if "low_energy" in curve:
            drawing.log_scale(axes, "x", uncertain)
        else:
            drawing.plain_ticks(axes.xaxis, 6, whole=True)
        axes.set(xlabel="energy (eV)" if "low_energy" in curve else "group, by rising energy",
                 ylabel="change (%)", xlim=(uncertain.min(), uncertain.max()))
        drawing.title(axes, curve["reaction"][0])
    drawing.legend(figure, entries)
    caption += _note_negative(np.concatenate([curve["sd"] for curve in curves]))
    return Chart(figure, caption, lambda: joined(curves))


def _note_negative(sd: Array) -> str:
    return (" Where the sd after adjustment is absent, the variance came out negative."
            if np.isnan(sd).any() else "")


def largest_shifts(shifts: Group) -> Chart:
    names = [f"{name}, group {group}" if group else name
             for name, group in zip(shifts["name"][:DRAWN], shifts["group"])]
    shift, prior, sd = (shifts[key][:DRAWN] for key in ("shift", "prior_sd", "sd"))
    figure, (sigmas, change) = drawing.list_panels(
        names, "parameter", ["shift / standard deviation before", "change (%)"], pitch=0.26)
    sigmas.barh(drawing.places(names), shifts["shift_in_sigmas"][:DRAWN], 0.65, color=BLUE)
    sigmas.axvline(0, color=GREY, lw=0.8)
    drawing.legend(figure,
                   drawing.before_and_after(change, (np.zeros_like(shift), prior), (shift, sd)))
    return Chart(figure, "The parameters that moved most for their uncertainty. Groups count from "
                 "the lowest energy." + _note_negative(sd),
                 lambda: _columns(shifts, "name", "group", "low_energy", "high_energy", "shift",
                                  "shift_in_sigmas", "prior_sd", "sd"))
