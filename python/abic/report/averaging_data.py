"""The figures of a model average that set its data beside the fits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import drawing, text
from .drawing import BLUE, GREY, INK, PALE
from .page import Chart, Columns, joined
from .results import Array, Group, Results
from .text import quoted

DRAWN_SERIES = 12
# Residuals are drawn to scale up to this many standard errors.
LARGEST_RESIDUAL = 6


def error_key(average: Group) -> str:
    """Of the error to quote. BPIC, and results of release 1.0.0, have only the total."""
    return "error" if "error" in average else "total"


def label_of(results: Results, name: str, room: float = 24, otherwise: str = "") -> str:
    """What the job calls a variable, a series, an observable or the data's "value"."""
    if "labels" in results and name in results["labels"]:
        return text.label(results["labels"][name], 60)
    return otherwise or text.label(name, room)


class Series(NamedTuple):
    """One row of the padded arrays of the data or of the functions."""

    name: str
    row: int
    is_real: Array
    # The values of each variable.
    place: list[Array]

    def of(self, group: Group, key: str) -> Array:
        return group[key][self.row, self.is_real]


def _series(results: Results, points: Group, row: int) -> Series:
    real = np.isfinite(points["x"][row])
    others = [points["other_variables"][name][row, real] for name in results["variables"][1:]]
    return Series(points["series"][row], row, real, [points["x"][row, real], *others])


def _all_series(results: Results) -> list[Series]:
    return [_series(results, results["data"], row) for row in range(len(results["data"]["series"]))]


def _panels(results: Results, series: list[Series], height: float) -> tuple[Figure, list[Axes]]:
    count = min(DRAWN_SERIES, len(series))
    figure, grid = drawing.panels(count, min(2, count), height, top=0.55,
                                  width=drawing.WIDTH if count > 1 else 6.5)
    for axes, own in zip(grid, series):
        axes.set(xlabel=label_of(results, results["variables"][0]))
        axes.grid()
        if len(results["data"]["series"]) > 1:
            drawing.title(axes, label_of(results, own.name, otherwise=own.name))
    return figure, grid


def _caption(series: list[Series], *sentences: str) -> str:
    cut_short = f"These are the first {DRAWN_SERIES} series." * (len(series) > DRAWN_SERIES)
    return " ".join(filter(None, [*sentences, cut_short]))


def _table(results: Results, series: Series, **columns: Any) -> Columns:
    size = len(series.place[0])
    return {"series": [series.name] * size,
            **{f"at {name}": values for name, values in zip(results["variables"], series.place)},
            **{key: [values] * size if isinstance(values, str) else values
               for key, values in columns.items()}}


def _averaged_function(results: Results, data: Series) -> tuple[Series, Array, Array] | None:
    """Its points, its values and their errors."""
    functions = results.records("functions")
    if not functions or data.name not in functions["series"]:
        return None
    series = _series(results, functions, functions.texts("series").index(data.name))
    band = functions[results["criterion"]]
    value = series.of(band, "mean")
    # A formula with (-1)^x has no value between the data's points.
    if np.isnan(value).mean() > 0.5 and "function" in results["data"] and len(data.place) == 1:
        band = results["data"]["function"]
        return data, data.of(band, "mean"), data.of(band, "total")
    return series, value, series.of(band, error_key(band))


def _spans_decades(y: Array, error: Array, factor: float) -> bool:
    clear = y[y > 2 * error]
    return bool(len(clear) > 2 and clear.max() > factor * clear.min())


def data_chart(results: Results) -> Chart:
    data, series = results["data"], _all_series(results)
    figure, grid = _panels(results, series, 2.5)
    entries: dict[str, Any] = {}
    tables: list[Columns] = []
    is_shifted = False
    for axes, own in zip(grid, series):
        y, error = own.of(data, "mean"), own.of(data, "standard_error")
        tables.append(_table(results, own, kind="data", mean=y, error=error))
        function = _averaged_function(results, own)
        varying = [i for i, x in enumerate(function[0].place) if np.ptp(x) > 0] if function else []
        along = varying[0] if varying else 0
        if function and "shifted_mean" in data:
            entries["data as measured"] = drawing.points(axes, own.place[along], y, color=GREY,
                                                         markerfacecolor="none", markersize=3.5)
            y, is_shifted = own.of(data, "shifted_mean"), True
            tables.append(_table(results, own, kind="shifted", mean=y, error=error))
        entries["data, shifted" if is_shifted else "data"] = drawing.points(
            axes, own.place[along], y, yerr=error, color=INK, zorder=3, markersize=3.5)
        # A decaying correlator is read on a log scale, even if noise takes its tail below zero.
        if _spans_decades(y, error, 100) and not (y < -3 * error).any():
            clear = y[y > 2 * error]
            drawing.log_scale(axes, "y", clear)
            axes.set_ylim(clear.min() / 10, clear.max() * 3)
        if function:
            points, value, width = function
            tables.append(_table(results, points, kind="average", mean=value, error=width))
            entries[f"{results['criterion']} average"] = _function(
                axes, points.place[along], value, width, is_curve=len(varying) == 1)
        axes.set(xlabel=label_of(results, results["variables"][along]),
                 ylabel=label_of(results, "value"))
    drawing.legend(figure, [(handle, name) for name, handle in entries.items()])
    has_function = results.records("functions") is not None
    return Chart(figure, _caption(
        series,
        "The data with their standard errors"
        + (", and the averaged function with its error. Outside the ranges that were fitted it is "
           "an extrapolation." if has_function else "."),
        "Each point is shifted, along the averaged function, to the grid's values of the other "
        "variables. Its bar leaves out the error of that shift." * is_shifted,
        "The data differ in their other variables, and the function is at those of the grid."
        * (has_function and len(results["variables"]) > 1 and not is_shifted),
    ), lambda: joined(tables))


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


def residuals_chart(results: Results, heaviest: int) -> Chart:
    data = results["data"]
    series = [own for own in _all_series(results) if own.of(data, "is_kept").any()]
    figure, grid = _panels(results, series, 1.6)
    entries: dict[str, Any] = {}
    for axes, own in zip(grid, series):
        x, residual = own.place[0], own.of(data, "residual")
        kept = own.of(data, "is_kept") == 1
        reach = max(np.abs(residual[kept]).max() * 1.1, 3,
                    min(LARGEST_RESIDUAL, np.nanmax(np.abs(residual)) * 1.1))
        axes.axhspan(-1, 1, color=PALE, alpha=0.5, lw=0)
        axes.axhline(0, color=BLUE, lw=1)
        entries["fitted"] = drawing.points(axes, x[kept], residual[kept], color=INK, markersize=3.5)
        open_marks: dict[str, Any] = {"color": GREY, "markerfacecolor": "none", "markersize": 3.5}
        if not kept.all():
            entries["cut"] = drawing.points(axes, x[~kept], residual[~kept], **open_marks)
        for sign, marker in [(1, "^"), (-1, "v")]:
            beyond = x[sign * residual > reach]
            drawing.points(axes, beyond, np.full(len(beyond), 0.95 * sign * reach), marker=marker,
                           **open_marks)
        axes.set(ylabel="residual / error", ylim=(-reach, reach))
    drawing.legend(figure, [(handle, name) for name, handle in entries.items()])
    return Chart(figure, _caption(
        series,
        f"The data less the fit of {quoted(results['candidates']['label'][heaviest])}, the "
        "heaviest candidate, in standard errors. Correlated points stray together, so their "
        "squares do not add up to χ². Triangles point to residuals off the scale.",
    ), lambda: joined(_table(results, own, residual=own.of(data, "residual"),
                             is_kept=own.of(data, "is_kept")) for own in series))


def correlators(results: Results) -> list[Series]:
    """The series that fall or rise far enough for an effective mass to mean something."""
    data = results["data"]
    if "effective_mass" not in data:
        return []
    return [own for own in _all_series(results)
            if _spans_decades(np.abs(own.of(data, "mean")), own.of(data, "standard_error"), 10)
            and (own.of(data["effective_mass"], "standard_error") > 0).sum() > 2]


def effective_mass_chart(results: Results, series: list[Series]) -> Chart:
    mass = results["data"]["effective_mass"]
    figure, grid = _panels(results, series, 2.5)
    entries: dict[str, Any] = {}
    tables: list[Columns] = []
    for axes, own in zip(grid, series):
        x, y, error = own.place[0], own.of(mass, "mean"), own.of(mass, "standard_error")
        value, total = own.of(mass["function"], "mean"), own.of(mass["function"], "total")
        tables.append(_table(results, own, mean=y, error=error, average=value, average_total=total))
        entries["data"] = drawing.points(axes, x, y, yerr=error, color=INK, zorder=3,
                                         markersize=3.5)
        low, high = _range_of_plateau(y, error)
        # Far outside the fitted ranges the band is wider than the panel, and would only hide it.
        width = np.where(total < 5 * (high - low), total, np.nan)
        if np.isfinite(value).any():
            entries[f"{results['criterion']} average"] = _function(axes, x, value, width, True)
        axes.set(ylabel="effective mass", ylim=(low, high))
    drawing.legend(figure, [(handle, name) for name, handle in entries.items()])
    return Chart(figure, _caption(
        series,
        "The log of the ratio of neighbouring points, over their distance, and the same of the "
        "fits, averaged, with its total error. Where signs alternate it spans two points. The "
        "scale is set by the plateau, and a periodic correlator bends away near its middle.",
    ), lambda: joined(tables))


def _range_of_plateau(y: Array, error: Array) -> tuple[float, float]:
    """Around the third of the points that lie closest together, errors included."""
    y, error = y[error > 0], error[error > 0]
    count = max(3, len(y) // 3)
    windows = [slice(first, first + count) for first in range(len(y) - count + 1)]
    low, high = min((((y - error)[own].min(), (y + error)[own].max()) for own in windows),
                    key=lambda ends: ends[1] - ends[0])
    return low - 2 * (high - low), high + 3 * (high - low)
