"""The style of the figures, and the parts that several of them share.

Margins are set in inches from the labels' lengths, since matplotlib's own layout draws each figure
twice.
"""

from __future__ import annotations

import contextlib
import io
import logging
import math
import threading
import warnings
from typing import Any, Iterator, Sequence

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from . import text
from .results import Array

# Okabe and Ito's colours, which people with any common colour blindness tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
BLUE, RED, GREEN = COLOURS[:3]
PALE, GREY, INK = "#A9CFE8", "#7A7A7A", "#222222"
MARKERS = "osD^vPX"

WIDTH = 9.0
FONT = 9
INCHES_PER_EM = FONT / 72
# A list longer than this is drawn by number.
NAMED_ROWS = 120

STYLE = {
    "font.size": FONT, "axes.titlesize": FONT + 0.5, "axes.titley": 1.0, "axes.titlepad": 5,
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY,
    "axes.axisbelow": True, "grid.color": "#E8E8E8", "legend.frameon": False,
    "lines.markersize": 4.5, "lines.linewidth": 1.4, "savefig.dpi": 150,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    # Users' names are not TeX, and they stay text that can be searched and edited.
    "text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42,
    # The same results give the same page.
    "svg.hashsalt": "abic",
}
# matplotlib's settings belong to the process.
_one_at_a_time = threading.RLock()


@contextlib.contextmanager
def style(quiet: bool = True) -> Iterator[None]:
    """Figures are made and drawn within this, which leaves all settings as it found them."""
    with _one_at_a_time, contextlib.ExitStack() as stack:
        stack.enter_context(matplotlib.style.context(["default", STYLE]))
        if quiet:
            # The browser has the glyphs that matplotlib's font lacks, and results may hold NaN.
            stack.enter_context(np.errstate(all="ignore"))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
            for logger in map(logging.getLogger, ("matplotlib", "fontTools")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
        yield


class StyledFigure(Figure):
    """It keeps its look wherever it is drawn, though matplotlib makes ticks only then."""

    def draw(self, renderer: Any) -> None:
        with style(quiet=False):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with style(quiet=False):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """For a notebook, which shows a plain Figure only once pyplot is in use."""
        picture = io.BytesIO()
        with style():
            self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def allow_tex(figure: Figure) -> None:
    """In the labels that a user may replace, but for those that hold a name with a $ now."""
    labels = [label for key in figure.legends for label in key.get_texts()]
    for axes in figure.axes:
        labels += [axes.title, axes.xaxis.label, axes.yaxis.label]
    for label in labels:
        label.set_parse_math("$" not in label.get_text())


def panels(count: int, columns: int, height: float, *, width: float = WIDTH, left: float = 0.95,
           right: float = 0.25, top: float = 0.35, bottom: float = 0.55,
           gap: tuple[float, float] = (0.95, 0.85)) -> tuple[Figure, list[Axes]]:
    """A grid of axes, each `height` inches high."""
    rows = math.ceil(count / columns)
    whole = top + rows * height + (rows - 1) * gap[1] + bottom
    each = (width - left - right - (columns - 1) * gap[0]) / columns
    figure = StyledFigure(figsize=(width, whole))
    grid = []
    for position in range(count):
        row, column = divmod(position, columns)
        x, y = left + column * (each + gap[0]), whole - top - height - row * (height + gap[1])
        axes = figure.add_axes((x / width, y / whole, each / width, height / whole))
        plain_ticks(axes.xaxis, max(2, min(8, int(each / 0.5))))
        plain_ticks(axes.yaxis, max(2, min(7, int(height / 0.3))))
        grid.append(axes)
    return figure, grid


def plain_ticks(axis: Axis, most: int, whole: bool = False) -> None:
    """Each label is the whole number, with no offset or factor in a corner."""
    def label(value: float, _: int) -> str:
        low, high = axis.get_view_interval()
        if abs(value) < 1e-9 * abs(high - low):
            return "0"
        largest = max(abs(low), abs(high))
        if 1e-3 <= largest < 1e6:
            return text.number(value, ".12f").rstrip("0").rstrip(".")
        return np.format_float_scientific(value, 8, trim="-", exp_digits=1).replace("-", "−")

    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(FuncFormatter(label))


def log_scale(axes: Axes, which: str, values: Array) -> None:
    """With ticks that suit the range of these values."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    positive = values[values > 0]
    axis.set_minor_locator(NullLocator())
    if positive.size == 0 or positive.max() < 4 * positive.min():
        plain_ticks(axis, 4)
    elif positive.max() < 50 * positive.min():
        plain_ticks(axis, 4)
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(LogLocator(numticks=7))
        axis.set_major_formatter(
            FuncFormatter(lambda value, _: text.power_of_ten(round(math.log10(value))))
        )


def margin_for(names: Sequence[str]) -> float:
    """In inches, for these names as the labels of ticks."""
    if len(names) > NAMED_ROWS:
        return 0.8
    return 0.3 + INCHES_PER_EM * max(text.width(text.label(name)) for name in names)


def name_ticks(axis: Axis, names: Sequence[str], noun: str, **style: Any) -> None:
    """For things that are drawn at 1, 2 and so on."""
    if len(names) > NAMED_ROWS:
        plain_ticks(axis, 8, whole=True)
        axis.set_label_text(f"{noun}, by number")
    else:
        labels = [text.label(name) for name in names]
        if len(set(labels)) < len(set(names)):
            labels = [f"{place}: {text.label(name, 21)}" for place, name in enumerate(names, 1)]
        axis.set_ticks(places(names), labels, **style)
        axis.set_tick_params(length=0)


def places(names: Sequence[str]) -> Array:
    return np.arange(1, len(names) + 1)


def list_panels(names: Sequence[str], noun: str, labels: Sequence[str], pitch: float = 0.2,
                top: float = 0.35) -> tuple[Figure, list[Axes]]:
    """Axes side by side, one for each label, with a line for each name from the top down."""
    height = 7.0 if len(names) > NAMED_ROWS else max(0.6, pitch * len(names))
    figure, grid = panels(len(labels), len(labels), height, left=margin_for(names), top=top,
                          gap=(0.35, 0))
    for axes, label in zip(grid, labels):
        axes.set(ylim=(len(names) + 0.5, 0.5), yticks=[], xlabel=label)
        axes.grid(axis="x")
        if len(names) <= NAMED_ROWS:
            stripes = [[(0, y - 0.5), (1, y - 0.5), (1, y + 0.5), (0, y + 0.5)]
                       for y in places(names)[1::2]]
            axes.add_collection(PolyCollection(stripes, facecolors="#F4F4F4", zorder=0,
                                               transform=axes.get_yaxis_transform()), autolim=False)
    name_ticks(grid[0].yaxis, names, noun)
    return figure, grid


def points(axes: Axes, x: Array, y: Array, style: int = 0, **options: Any) -> Any:
    """With error bars if `xerr` or `yerr` is given. Each style has a colour and a shape."""
    crowded = len(x) > NAMED_ROWS
    usual: dict[str, Any] = {
        "color": COLOURS[style], "marker": MARKERS[style], "linestyle": "none",
        "markersize": 2 if crowded else 4.5, "elinewidth": 0.4 if crowded else 1.1,
    }
    if len(x) > 500:
        # The bars merge into a band, over which the points must still show.
        usual.update(rasterized=True, ecolor=[(3 + part) / 4 for part in to_rgb(COLOURS[style])])
    return axes.errorbar(x, y, **{**usual, **options})


def before_and_after(axes: Axes, before: tuple[Array, Array], after: tuple[Array, Array],
                     y: Array | None = None) -> list[tuple[Any, str]]:
    """Each is the values and their standard deviations, as fractions."""
    if y is None:
        y = np.arange(1, len(after[0]) + 1)
    axes.axvline(0, color=GREY, lw=0.8)
    return [
        (points(axes, 100 * before[0], y - 0.19, 1, xerr=100 * before[1], markerfacecolor="white"),
         "before adjustment"),
        (points(axes, 100 * after[0], y + 0.19, 0, xerr=100 * after[1]), "after"),
    ]


def legend(figure: Figure, entries: Sequence[tuple[Any, str]]) -> None:
    """In a row along the top. The texts are set last, since matplotlib hides those like _name."""
    columns = min(4, len(entries))
    drawn = figure.legend([handle for handle, _ in entries], ["-"] * len(entries), ncol=columns,
                          loc="upper center", borderaxespad=0.2, handletextpad=0.5,
                          columnspacing=1.5)
    for place, (_, name) in zip(drawn.get_texts(), entries):
        place.set_text(text.label(name, figure.get_figwidth() / INCHES_PER_EM / columns - 4))


def title(axes: Axes, name: str, suffix: str = "") -> None:
    room = axes.get_position().width * axes.figure.get_figwidth() / INCHES_PER_EM
    axes.set_title(text.label(name, max(6, room - text.width(suffix))) + suffix)


def colour_map(axes: Axes, values: Array, meaning: str, **options: Any) -> None:
    """Entry (0, 0) is drawn at (1, 1). The bar takes 0.9 inches on the right."""
    rows, columns = values.shape
    image = axes.imshow(values, extent=(0.5, columns + 0.5, rows + 0.5, 0.5), aspect="auto",
                        interpolation="nearest", **options)
    box, (width, height) = axes.get_position(), axes.figure.get_size_inches()
    length = min(box.height, 2.5 / height)
    bar = axes.figure.add_axes((box.x1 + 0.1 / width, box.y1 - length, 0.12 / width, length))
    axes.figure.colorbar(image, cax=bar, label=meaning).outline.set_visible(False)
    plain_ticks(bar.yaxis, 5)


def table_map(values: Array, rows: Sequence[str], row_noun: str, targets: Sequence[str],
              meaning: str, **options: Any) -> Figure:
    """A coloured table with a column for each target."""
    height = 7.0 if len(rows) > NAMED_ROWS else max(1.2, 0.18 * len(rows))
    left = margin_for(rows)
    width = max(WIDTH, left + 1.1 + 0.15 * min(len(targets), NAMED_ROWS))
    figure, (axes,) = panels(1, 1, height, width=min(width, left + 1.1 + 0.8 * len(targets)),
                             left=left, right=1.1, top=0.2, bottom=margin_for(targets))
    colour_map(axes, values, meaning, **options)
    name_ticks(axes.yaxis, rows, row_noun)
    name_ticks(axes.xaxis, targets, "target", rotation=90)
    return figure
