"""The page of a model average."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from . import drawing, text
from .drawing import BLUE, GREY, INK, PALE
from .page import Chart, Columns, Page, joined
from .results import Array, Group, Results, smallest
from .text import counted, estimate, estimates, number, numbers, percent, quoted

TITLE = "Model average"
DETAILED_OBSERVABLES = 6
DRAWN_CANDIDATES = 100_000
TABULATED_CANDIDATES = 20
DRAWN_SERIES = 12
PARTS = ["mean", "statistical", "systematic", "total"]


def describe(results: Results, page: Page) -> None:
    names = results.texts("observables")
    shown = results.in_detail(names, DETAILED_OBSERVABLES)
    page.findings(findings(results, [names[position] for position in shown]))
    tabulate_averages(results["averages"], page, names)
    page.heading("Candidates")
    page.note_omitted(shown, names, "observable")
    for position in shown:
        page.figure(f"candidates{position + 1}", candidates_chart(results, names[position]))
    tabulate_candidates(results, page, [names[position] for position in shown])
    if "data" in results:
        page.heading("Data")
        page.figure("data", data_chart(results))


def findings(results: Results, names: list[str]) -> Iterator[str]:
    candidates, criterion = results["candidates"], results["criterion"]
    weights = candidates["weights"][criterion]
    for name in names:
        average = results["averages"][criterion][name]
        yield (f"By {criterion}, {quoted(name)} is {estimate(average['mean'], average['total'])}. "
               f"The error has a statistical part of {number(average['statistical'], '.2g')}, and "
               f"one of {number(average['systematic'], '.2g')} from the choice of model.")
    best = np.argmax(weights)
    p_value = candidates["p_value"][best]
    yield (f"Of {counted(len(weights), 'candidate')}, the heaviest is "
           f"{quoted(candidates['label'][best])}, with {percent(weights[best])} of the weight"
           + (f" and a p-value of {number(p_value, '.2g')}." if np.isfinite(p_value) else "."))


def tabulate_averages(averages: Group, page: Page, names: list[str]) -> None:
    pairs = [(name, criterion) for name in names for criterion in averages.names()]
    parts = {key: [averages[criterion][name][key] for name, criterion in pairs] for key in PARTS}
    page.table("Averages", {
        "observable": [name for name, _ in pairs],
        "criterion": [criterion for _, criterion in pairs],
        "average": estimates(parts["mean"], parts["total"]),
        "statistical": numbers(parts["statistical"], ".2g"),
        "systematic": numbers(parts["systematic"], ".2g"),
    }, texts=2)


def tabulate_candidates(results: Results, page: Page, names: list[str]) -> None:
    candidates, criterion = results["candidates"], results["criterion"]
    weights = candidates["weights"][criterion]
    order = np.argsort(-weights, kind="stable")[:TABULATED_CANDIDATES]
    observables = {name: candidates["observables"][name] for name in names}
    page.table("Candidates by weight" + (f": the first {len(order)} of {len(weights):,}"
                                         if len(order) < len(weights) else ""), {
        "number": order + 1,
        "candidate": candidates["label"][order],
        "weight": map(percent, weights[order]),
        **{quoted(name): estimates(values["mean"][order], values["sd"][order])
           for name, values in observables.items()},
        "k": candidates["k"][order],
        "cut": candidates["cut"][order],
        "χ²": numbers(candidates["chi2"][order], ".2f"),
        "dof": numbers(candidates["dof"][order], ".0f"),
        "p": numbers(candidates["p_value"][order], ".2g"),
        criterion: numbers(candidates[criterion][order], ".2f"),
    }, texts=2)


class Arrangement(NamedTuple):
    """Where the candidates stand along the axis, and which of them share a colour."""

    x: Array
    label: str
    groups: list[tuple[str, Array]]
    # For the ticks, where there is room.
    names: list[str]


def arrange(results: Results, drawn: Array) -> Arrangement:
    candidates = results["candidates"]
    models = candidates["model"][drawn]
    distinct = list(dict.fromkeys(models))
    is_coloured = 1 < len(distinct) <= len(drawing.COLOURS) and len(distinct) < len(models)
    groups = ([(name, drawn[models == name]) for name in distinct] if is_coloured
              else [("candidates", drawn)])
    for key, bound in [("x_min", "lowest"), ("x_max", "highest")]:
        if key not in candidates or len(distinct) == len(models):
            break
        x = candidates[key].astype(float)
        if np.isfinite(x).all() and all(len(set(x[own])) == len(own) for _, own in groups):
            step = np.diff(np.unique(x)).min()
            for place, (_, own) in enumerate(groups):
                x[own] += step * 0.5 * (place - (len(groups) - 1) / 2) / len(groups)
            variable = text.label(results["variables"][0])
            return Arrangement(x, f"{bound} {variable} in the fit", groups, [])
    names = candidates.texts("label")
    is_named = len(names) <= 40 and all(text.label(name) == name for name in names)
    return Arrangement(drawing.places(names), "" if is_named else "candidate, by number", groups,
                       names if is_named else [])


def candidates_chart(results: Results, name: str) -> Chart:
    candidates, criterion = results["candidates"], results["criterion"]
    weights = candidates["weights"][criterion]
    mean, sd = (candidates["observables"][name][key] for key in ("mean", "sd"))
    average = results["averages"][criterion][name]
    drawn = smallest(-weights, DRAWN_CANDIDATES)
    x, label, groups, names = arrange(results, drawn)
    figure, (top, middle, bottom) = drawing.panels(
        3, 1, 1.5, gap=(0, 0.15), top=0.35 if len(groups) < 3 else 0.55 if len(groups) < 7 else 0.7,
        bottom=drawing.margin_for(names) if names else 0.55)
    _share_height(top, middle, bottom)

    heavy, is_crowded = weights >= 0.01 * weights.max(), len(drawn) > drawing.NAMED_ROWS
    low, high = _range_of_interest(mean, sd, heavy, average)
    entries: list[tuple[Any, str]] = []
    for style, (group, own) in enumerate(groups):
        faint, strong = (own[~heavy[own]], own[heavy[own]]) if is_crowded else (own[:0], own)
        drawing.points(top, x[faint], mean[faint], style, markersize=1.5, color="#999", zorder=2.05)
        marks = drawing.points(top, x[strong], mean[strong], style, yerr=sd[strong])
        entries.append((marks, group))
        for edge, beyond, marker in [(0.98, mean[own] > high, "^"), (0.02, mean[own] < low, "v")]:
            drawing.points(top, x[own[beyond]], np.full(beyond.sum(), edge), style, marker=marker,
                           markerfacecolor="none", transform=top.get_xaxis_transform())
        drawing.points(middle, x[own], 100 * weights[own], style, clip_on=False)
        drawing.points(bottom, x[own], candidates["p_value"][own], style, clip_on=False)
    band = top.axhspan(average["mean"] - average["total"], average["mean"] + average["total"],
                       color=drawing.COLOURS[4], alpha=0.3, lw=0, zorder=0)
    line = top.axhline(average["mean"], color=INK, lw=1, zorder=3)
    drawing.legend(figure, [*entries, ((band, line), f"{criterion} average")])
    top.set(ylabel=text.label(name, 20), ylim=(low, high) if low < high else None)
    middle.set(ylabel="weight (%)", ylim=(0, 110 * weights.max()))
    bottom.set(ylabel="p-value", ylim=(0, 1), xlabel=label)
    margin = np.ptp(x) * max(0.04, 0.5 / len(x)) or 1
    for axes in (top, middle, bottom):
        axes.set_xlim(x.min() - margin, x.max() + margin)
        drawing.plain_ticks(axes.xaxis, 10, whole=np.ptp(x) >= 2)
        axes.tick_params(labelbottom=axes is bottom)
        if names:
            drawing.name_ticks(axes.xaxis, names, "candidate", rotation=90)
        axes.grid(axis="x")

    def data() -> Columns:
        return {"candidate": candidates["label"],
                **{key: candidates[key] for key in ("x_min", "x_max") if key in candidates},
                "mean": mean, "sd": sd, "weight": weights, "p_value": candidates["p_value"],
                **{f"average_{part}": np.full(len(sd), average[part]) for part in PARTS}}

    return Chart(figure, " ".join(filter(None, [
        f"Each candidate's estimate of {quoted(name)}, over its {criterion} weight and its "
        "p-value. The band is the average with its total error.",
        "Open triangles point to estimates off the scale."
        * bool(((mean > high) | (mean < low))[drawn].any()),
        "Grey points have under 1% of the largest weight."
        * (is_crowded and not heavy[drawn].all()),
        f"These are the {len(drawn):,} heaviest." * (len(drawn) < len(weights)),
    ])), data)


def _range_of_interest(mean: Array, sd: Array, heavy: Array, average: Group) -> tuple[float, float]:
    """Candidates without weight can lie anywhere, and would flatten the rest."""
    centre, total = average["mean"], average["total"]
    near = mean[np.abs(mean - centre) < 8 * total]
    values = np.concatenate([near - total, near + total, (mean - sd)[heavy], (mean + sd)[heavy],
                             [centre - 2 * total, centre + 2 * total]])
    low, high = values.min(), values.max()
    return low - 0.05 * (high - low), high + 0.05 * (high - low)


def _share_height(top: Axes, middle: Axes, bottom: Axes) -> None:
    """Gives the first of three equal panels a third of the height of each of the others."""
    x, y, width, height = bottom.get_position().bounds
    gap, small = middle.get_position().y0 - y - height, height * 2 / 3
    bottom.set_position((x, y, width, small))
    middle.set_position((x, y + small + gap, width, small))
    top.set_position((x, y + 2 * (small + gap), width, height * 5 / 3))
    for axes, ticks in [(top, 6), (middle, 3), (bottom, 2)]:
        drawing.plain_ticks(axes.yaxis, ticks)


def _coordinates(points: Group, series: int, variables: list[str]) -> tuple[Array, list[Array]]:
    """Which entries of a padded series are real, and each variable's values there."""
    real = np.isfinite(points["x"][series])
    others = [points["other_variables"][name][series, real] for name in variables[1:]]
    return real, [points["x"][series, real], *others]


def data_chart(results: Results) -> Chart:
    data, functions = results["data"], results.records("functions")
    variables, criterion = results.texts("variables"), results["criterion"]
    count = min(DRAWN_SERIES, len(data["series"]))
    figure, grid = drawing.panels(count, min(2, count), 2.5, top=0.55,
                                  width=drawing.WIDTH if count > 1 else 6.5)
    entries: dict[str, Any] = {}
    tables: list[Columns] = []

    def record(series: str, kind: str, place: list[Array], y: Array, error: Array) -> None:
        tables.append({"series": [series] * len(y), "kind": [kind] * len(y),
                       **{f"at {name}": values for name, values in zip(variables, place)},
                       "mean": y, "error": error})

    for series, (axes, name) in enumerate(zip(grid, data["series"])):
        real, place = _coordinates(data, series, variables)
        y, error = data["mean"][series, real], data["standard_error"][series, real]
        record(name, "data", place, y, error)
        along, grid_place = 0, None
        if functions and name in functions["series"]:
            own = functions.texts("series").index(name)
            real, grid_place = _coordinates(functions, own, variables)
            value, total = (functions[criterion][key][own, real] for key in ("mean", "total"))
            record(name, "average", grid_place, value, total)
            varying = [i for i, values in enumerate(grid_place) if np.ptp(values) > 0]
            along = varying[0] if varying else 0
        entries["data"] = drawing.points(axes, place[along], y, yerr=error, color=INK, zorder=3,
                                         markersize=3.5)
        # A decaying correlator is read on a log scale, even if noise takes its tail below zero.
        clear = y[y > 2 * error]
        if len(clear) > 2 and clear.max() > 100 * clear.min() and not (y < -3 * error).any():
            drawing.log_scale(axes, "y", clear)
            axes.set_ylim(clear.min() / 10, clear.max() * 3)
        if grid_place is not None:
            entries[f"{criterion} average"] = _function(axes, grid_place[along], value, total,
                                                        is_curve=len(varying) == 1)
        axes.set(xlabel=text.label(variables[along]), ylabel="value")
        axes.grid()
        if len(data["series"]) > 1:
            drawing.title(axes, name)
    drawing.legend(figure, [(handle, name) for name, handle in entries.items()])
    return Chart(figure, " ".join(filter(None, [
        "The data with their standard errors"
        + (", and the averaged function with its total error. Outside the ranges that were "
           "fitted it is an extrapolation." if functions else "."),
        "The data differ in their other variables, and the function is at those of the grid."
        * bool(functions and len(variables) > 1),
        f"These are the first {count} series." * (count < len(data["series"])),
    ])), lambda: joined(tables))


def _function(axes: Axes, x: Array, value: Array, total: Array, is_curve: bool) -> Any:
    if not is_curve:
        return drawing.points(axes, x, value, 1, yerr=total, ecolor=GREY)
    order = np.argsort(x)
    x, value, total = x[order], value[order], total[order]
    line = axes.plot(x, value, color=BLUE)[0]
    # Far from the fitted range the band can be wide enough to flatten the data.
    low, high = axes.get_ylim()
    band = axes.fill_between(x, value - total, value + total, color=PALE, lw=0)
    if axes.get_yscale() == "linear":
        wide = axes.get_ylim()
        axes.set_ylim(max(wide[0], low - (high - low) / 2), min(wide[1], high + (high - low) / 2))
    return band, line
