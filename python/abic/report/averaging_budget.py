"""The error budget of a model average."""

from __future__ import annotations

import numpy as np

from . import drawing
from .averaging_data import label_of
from .page import Chart, Columns, Page
from .results import Array, Group, Results, smallest
from .text import numbers, percent, quoted

DRAWN_SOURCES = 30


def _shares(results: Results, lines: Group, name: str) -> Array:
    """Of the square of the error."""
    error = results["averages"][results["criterion"]][name]["error"]
    shares: Array = (lines["observables"][name] / (error or 1)) ** 2
    return shares


def budget_chart(results: Results, names: list[str]) -> Chart:
    sources = results["budget"]["sources"]
    shares = np.array([_shares(results, sources, name) for name in names])
    drawn = smallest(-shares.max(axis=0), DRAWN_SOURCES)
    groups = sources["group"][drawn]
    labels = [name if name.startswith(group) else f"{group}: {name}"
              for group, name in zip(groups, sources["name"][drawn])]
    figure, grid = drawing.list_panels(labels, "source", ["share (%)"] * len(names))
    order = list(dict.fromkeys(groups))
    colours = [drawing.COLOURS[order.index(group) % len(drawing.COLOURS)] for group in groups]
    for axes, name, own in zip(grid, names, shares):
        axes.barh(drawing.places(labels), 100 * own[drawn], 0.65, color=colours)
        drawing.title(axes, label_of(results, name))

    def data() -> Columns:
        return {"group": sources["group"], "source": sources["name"],
                **{f"sd of {name}": sources["observables"][name] for name in names}}

    return Chart(figure, (
        "Each source's share of the square of the error. Sources that are correlated have one bar."
        + f" These are the {len(drawn)} largest." * (len(drawn) < shares.shape[1])), data)


def tabulate_budget(results: Results, page: Page, names: list[str]) -> None:
    def cells(lines: Group) -> Columns:
        return {heading: column for name in names for heading, column in [
            (quoted(name), numbers(lines["observables"][name], ".2g")),
            (f"share of {quoted(name)}", list(map(percent, _shares(results, lines, name))))]}

    groups, sources = results["budget"]["groups"], results["budget"]["sources"]
    page.table("The parts of the error, which add in quadrature",
               {"group": groups["name"], **cells(groups)})
    page.table("The same by source",
               {"group": sources["group"], "source": sources["name"], **cells(sources)},
               texts=2, folded=True)
