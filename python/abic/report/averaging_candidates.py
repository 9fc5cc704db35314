"""The figures of a model average that show its candidates."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from . import drawing, text
from .averaging_data import error_key, label_of
from .drawing import INK
from .page import Chart, Columns, joined
from .results import Array, Group, Results, smallest
from .text import percent, quoted

DRAWN_CANDIDATES = 100_000
DRAWN_TERMS = 12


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
            variable = label_of(results, results["variables"][0])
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
    error = average[error_key(average)]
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
    band = top.axhspan(average["mean"] - error, average["mean"] + error,
                       color=drawing.COLOURS[4], alpha=0.3, lw=0, zorder=0)
    line = top.axhline(average["mean"], color=INK, lw=1, zorder=3)
    drawing.legend(figure, [*entries, ((band, line), f"{criterion} average")])
    top.set(ylabel=label_of(results, name, 20), ylim=(low, high) if low < high else None)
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
                **{f"average_{part}": np.full(len(sd), average[part]) for part in average.names()}}

    return Chart(figure, " ".join(filter(None, [
        f"Each candidate's estimate of {quoted(name)}, over its {criterion} weight and its "
        "p-value. The band is the average with its error.",
        "Open triangles point to estimates off the scale."
        * bool(((mean > high) | (mean < low))[drawn].any()),
        "Grey points have under 1% of the largest weight."
        * (is_crowded and not heavy[drawn].all()),
        f"These are the {len(drawn):,} heaviest." * (len(drawn) < len(weights)),
    ])), data)


def _range_of_interest(mean: Array, sd: Array, heavy: Array, average: Group) -> tuple[float, float]:
    """Candidates without weight can lie anywhere, and would flatten the rest."""
    centre, total = average["mean"], average[error_key(average)]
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


def variations_chart(results: Results, name: str) -> Chart:
    alternatives = results["variations"]["alternatives"]
    edges = results["variations"]["edges"][name]
    own, criterion = alternatives["observables"][name], results["criterion"]
    average = results["averages"][criterion][name]
    terms = list(dict.fromkeys(alternatives["term"]))
    count = min(DRAWN_TERMS, len(terms))
    figure, grid = drawing.panels(count, min(2, count), 1.9, right=1.65, gap=(2.1, 0.85),
                                  left=0.7, width=drawing.WIDTH if count > 1 else 6.5)
    for axes, term in zip(grid, terms):
        rows = np.flatnonzero(alternatives["term"] == term)
        # Colours tell only so many apart, so the lightest alternatives share the last.
        coloured = rows[smallest(-alternatives["weight"][rows], len(drawing.COLOURS) - 1)]
        layers = [(alternatives["name"][row], [row]) for row in coloured]
        if len(rows) > len(coloured):
            layers.append(("others", list(np.setdiff1d(rows, coloured))))
        floor = np.zeros(len(edges) - 1)
        for colour, (label, members) in zip(drawing.COLOURS, layers):
            top = floor + 100 * own["histogram"][members].sum(axis=0)
            share = percent(alternatives["weight"][members].sum())
            axes.stairs(top, edges, baseline=floor, fill=True, color=colour, lw=0,
                        label=f" {text.label(label, 7)} {share}")
            floor = top
        axes.axvline(average["mean"], color=INK, lw=1)
        axes.set(xlabel=label_of(results, name), ylabel="weight (%)")
        axes.set_ylim(bottom=0)
        drawing.plain_ticks(axes.xaxis, 4)
        drawing.title(axes, term)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1, handletextpad=0.2,
                    borderaxespad=0.1)

    def data() -> Columns:
        bins = len(edges) - 1
        return joined({"term": [term] * bins, "alternative": [label] * bins, "from": edges[:-1],
                       "to": edges[1:], "weight": weights}
                      for term, label, weights in zip(alternatives["term"], alternatives["name"],
                                                      own["histogram"]))

    return Chart(figure, (
        f"The candidates' estimates of {quoted(name)}, with their {criterion} weights, split by "
        "the alternative that they take for each term. The line is the average. Where the colours "
        "lie apart, that choice makes the systematic error."
        + f" These are the first {count} terms." * (count < len(terms))), data)
