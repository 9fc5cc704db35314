"""The part of an adjustment's page on bias, limits, the experiments' worth, and libraries."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from . import drawing
from .drawing import BLUE, GREY, PALE, RED
from .page import Chart, Columns, Page
from .results import Array, Group, Results
from .text import estimate, estimates, number, numbers, percent, quoted

# Of each of a target's two rankings.
DRAWN_EXPERIMENTS = 12
NO_LICENCE = "This is no licensed method."


def _rows_of(records: Group | None, target: str) -> Array:
    return np.flatnonzero(records["target"] == target) if records else np.array([], int)


def findings(results: Results, targets: list[str]) -> Iterator[str]:
    records, worth = results.records("criticality"), results.records("worth")
    for target in targets:
        for row in _rows_of(records, target):
            if records and np.isfinite(records["bias_pcm"][row]):
                yield _bias_and_limit(records, row)
        planned = [row for row in _rows_of(worth, target)
                   if worth and worth["status"][row] == "planned"]
        if worth and planned and np.isfinite(worth["sd_with"][planned[0]]):
            yield (f"Of the planned experiments, {quoted(worth['experiment'][planned[0]])} is "
                   f"worth most to {quoted(target)}: it would remove "
                   f"{percent(worth['variance_removed'][planned[0]])} of the variance that the "
                   "nuclear data leave.")
    libraries = results.records("libraries")
    if libraries and np.isfinite(libraries["weight"]).any():
        best = np.argmax(libraries["weight"])
        yield (f"Of the covariance libraries, ABIC prefers {quoted(libraries['name'][best])}, with "
               f"{percent(libraries['weight'][best])} of the weight.")


def _bias_and_limit(records: Group, row: int) -> str:
    words = (f"The bias of {quoted(records['target'][row])} is "
             f"{number(records['bias_pcm'][row], '+.0f')} ± "
             f"{records['bias_sd_pcm'][row]:.0f} pcm.")
    if np.isnan(records["limit"][row]):
        return words
    words += (f" Its upper subcritical limit is {number(records['limit'][row], '.5f')}, at "
              f"{100 * records['confidence'][row]:.10g}% confidence and with a margin of "
              f"{records['margin'][row]:g}.")
    if np.isfinite(headroom := records["headroom_pcm"][row]):
        words += (f" Its calculated k-eff is {abs(headroom):,.0f} pcm "
                  f"{'below' if headroom > 0 else 'above'} that.")
    return f"{words} {NO_LICENCE}"


def describe_bias(results: Results, page: Page, suffixes: dict[int, str]) -> None:
    """`suffixes` has the end of the figures' names for each target that is drawn."""
    if not (records := results.records("criticality")):
        return
    page.heading("Bias and limit")
    page.table("Bias, which is calculated less predicted, and the trend of C/E against c_k", {
        "target": records["target"],
        "bias (pcm)": numbers(records["bias_pcm"], "+.0f"),
        "sd (pcm)": numbers(records["bias_sd_pcm"], ".0f"),
        "trend at c_k = 1": estimates(records["trend_c_over_e"], records["trend_sd"]),
        "slope": estimates(records["trend_slope"], records["trend_slope_sd"]),
        "χ²": numbers(records["trend_chi2"], ".1f"),
        "experiments": records["trend_experiments"],
        "largest c_k": numbers(records["largest_ck"], ".3f"),
    })
    if np.isfinite(records["margin"][0]):
        page.table(f"Upper subcritical limits: 1 + min(bias, 0) − κ sd − margin. {NO_LICENCE}", {
            "target": records["target"],
            "confidence (%)": numbers(100 * records["confidence"], ".10g"),
            "κ": numbers(records["coverage_factor"], ".3f"),
            "margin": numbers(records["margin"]),
            "limit": numbers(records["limit"], ".5f"),
            "calculated": numbers(records["calculated"], ".5f"),
            "headroom (pcm)": numbers(records["headroom_pcm"], "+.0f"),
        })
    for target, suffix in suffixes.items():
        for row in _rows_of(records, results["target_names"][target]):
            if np.isfinite(records["trend_c_over_e"][row]):
                page.figure(f"trend{suffix}", trend(results, target, row))


def trend(results: Results, target: int, row: int) -> Chart:
    experiments, records = results["experiments"], results["criticality"]
    c_k = results["similarity"][:, target]
    shown = np.flatnonzero(experiments["in_trend"])
    keys = ("c_over_e", "sd", "slope", "slope_sd", "covariance")
    value, sd, slope, slope_sd, covariance = (records[f"trend_{key}"][row] for key in keys)
    x = np.linspace(c_k[shown].min(), 1, 50)
    line = value + slope * (x - 1)
    band = np.sqrt(np.maximum(0, sd**2 + 2 * covariance * (x - 1) + (slope_sd * (x - 1))**2))
    figure, (axes,) = drawing.panels(1, 1, 3.0, top=0.45)
    axes.axhline(1, color=GREY, lw=0.8)
    axes.plot(x, line, color=RED)
    entries = [
        (drawing.points(axes, c_k[shown], experiments["c_over_e"][shown],
                        yerr=experiments["c_over_e_sd"][shown], zorder=3), "experiments"),
        (axes.fill_between(x, line - band, line + band, color=RED, alpha=0.15, lw=0),
         "trend, with its sd"),
    ]
    if np.isfinite(bias := records["bias_pcm"][row] / 1e5):
        entries.append((drawing.points(axes, np.ones(1), np.array([1 + bias]), 2, zorder=3,
                                       yerr=records["bias_sd_pcm"][row] / 1e5), "1 + bias"))
    axes.set(xlabel="c_k", ylabel="C/E")
    drawing.legend(figure, entries)
    return Chart(
        figure,
        f"C/E against the similarity to {quoted(records['target'][row])}. At c_k = 1 the trend "
        f"gives {estimate(value, sd)}. The bias beside it comes from the adjustment, and not from "
        "this line.",
        lambda: {"name": experiments["name"][shown], "c_k": c_k[shown],
                 **{key: experiments[key][shown] for key in ("c_over_e", "c_over_e_sd")}})


def describe_worth(results: Results, page: Page, suffixes: dict[int, str]) -> None:
    if not (records := results.records("worth")):
        return
    page.heading("Worth of the experiments")
    for target, suffix in suffixes.items():
        page.figure(f"worth{suffix}", worth(records, results["target_names"][target]))


def worth(records: Group, target: str) -> Chart:
    own = _rows_of(records, target)
    known = own[np.isfinite(records["variance_removed"][own])]
    drawn = np.concatenate([known[records["status"][known] == status][:DRAWN_EXPERIMENTS]
                            for status in ("planned", "used")])
    names, is_planned = records["experiment"][drawn], records["status"][drawn] == "planned"
    figure, (share, sd) = drawing.list_panels(
        names, "experiment", ["variance removed (%)", "sd of the target (%)"], pitch=0.22, top=0.45)
    y = drawing.places(names)
    entries = [(share.barh(y[rows], 100 * records["variance_removed"][drawn][rows], 0.65,
                           color=colour), name)
               for rows, colour, name in [(is_planned, RED, "planned"),
                                          (~is_planned, PALE, "in use")] if rows.any()]
    without, with_it = (100 * records[key][drawn] for key in ("sd_without", "sd_with"))
    sd.hlines(y, with_it, without, color=GREY, lw=1)
    entries += [(drawing.points(sd, without, y, markerfacecolor="white"), "without it"),
                (drawing.points(sd, with_it, y), "with it")]
    drawing.legend(figure, entries)
    keys = ("experiment", "status", "sd_without", "sd_with", "variance_removed")
    return Chart(figure, f"The experiments that are worth most to {quoted(target)}. The sd is what "
                 "the nuclear data leave, given all the other experiments in use. It leaves "
                 "out what an experiment tells of the size of the method error.",
                 lambda: {key: records[key][own] for key in keys})


def fit_columns(models: Group) -> Columns:
    return {
        "ABIC": numbers(models["abic"], ".2f"),
        "weight": map(percent, models["weight"]),
        "χ²": numbers(models["chi2"], ".2f"),
        "p": numbers(models["p_value"], ".2g"),
    }


def describe_libraries(results: Results, page: Page, targets: list[str]) -> None:
    if not (scores := results.records("libraries")):
        return
    page.heading("Covariance libraries")
    outcomes = results["library_targets"]
    page.figure("libraries", libraries(scores, outcomes, targets))
    if models := results.records("library_models"):
        page.table("Models by library", {"library": models["library"], "model": models["model"],
                                         **fit_columns(models)}, texts=2)
    columns = {
        "library": outcomes["library"],
        "target": outcomes["target"],
        "sd before (%)": numbers(100 * outcomes["prior_sd"], ".4f"),
        "data's shift (%)": estimates(100 * outcomes["shift"], 100 * outcomes["sd"]),
        "predicted shift (%)": estimates(100 * outcomes["predicted_shift"],
                                         100 * outcomes["predicted_sd"]),
    }
    if np.isfinite(outcomes["limit"]).any():
        columns["limit"] = numbers(outcomes["limit"], ".5f")
    page.table("Targets by library", columns, texts=2)


def libraries(scores: Group, outcomes: Group, targets: list[str]) -> Chart:
    names = list(scores["name"])
    figure, (weights, *grid) = drawing.list_panels(
        names, "library", ["ABIC weight (%)"] + ["shift (%)"] * len(targets), pitch=0.4, top=0.6)
    weights.barh(drawing.places(names), 100 * np.nan_to_num(scores["weight"]), 0.65, color=BLUE)
    for axes, target in zip(grid, targets):
        rows = _rows_of(outcomes, target)
        y = np.array([names.index(name) + 1 for name in outcomes["library"][rows]])
        entries = drawing.before_and_after(
            axes, (np.zeros(len(rows)), outcomes["prior_sd"][rows]),
            (outcomes["shift"][rows], outcomes["sd"][rows]), y)
        drawing.title(axes, target)
    if grid:
        drawing.legend(figure, entries)
    return Chart(figure, "The weight of each covariance library on the same experiments, and the "
                 "shift and standard deviation that it gives.",
                 lambda: {key: outcomes[key] for key in outcomes.names()})
