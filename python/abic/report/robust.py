"""The part of an adjustment's page on the errors that nobody stated."""

from __future__ import annotations

from typing import Iterator

from . import drawing
from .drawing import BLUE, INK
from .page import Chart, Page
from .results import Group, Results
from .text import estimates, number, numbers, percent, quoted

NAMED_DOUBTS = 5
DRAWN_DOUBTS = 15


def findings(robust: Group, shown: list[int]) -> Iterator[str]:
    targets = robust["targets"]
    for target in shown:
        stated, added, sd = (number(100 * targets[key][target], ".3g")
                             for key in ("stated_sd", "added_sd", "sd"))
        yield (f"The stated covariances alone leave {quoted(targets['name'][target])} an "
               f"uncertainty of {stated}%. For errors that nobody stated, {quoted(robust['row'])} "
               f"adds {added}% in quadrature, which makes {sd}%.")
    if doubts := robust.records("doubts"):
        named = [f"{quoted(name)} ({term}, {percent(probability)})" for name, term, probability
                 in zip(doubts["name"][:NAMED_DOUBTS], doubts["term"], doubts["probability"])]
        yield f"It most doubts {', '.join(named)}."
    else:
        yield "The data single out no group or experiment."


def describe(results: Results, page: Page, shown: list[int]) -> None:
    robust = results["robust"]
    targets, kinds = robust["targets"], robust["kinds"]
    page.heading("Errors that nobody stated")
    if shown:
        page.table(f"What {quoted(robust['row'])} adds to the stated uncertainty", {
            "target": targets["name"],
            "stated (%)": estimates(100 * targets["stated_shift"], 100 * targets["stated_sd"]),
            "added sd (%)": numbers(100 * targets["added_sd"], ".4f"),
            "result (%)": estimates(100 * targets["shift"], 100 * targets["sd"]),
            "numerical error (%)": numbers(100 * targets["numerical_error"], ".4f"),
        })
    page.table("Errors of all experiments, each with a prior probability of 50%", {
        "response": [name or "all" for name in kinds["name"]],
        "median stated sd (%)": numbers(100 * kinds["scale"], ".3f"),
        **_term_columns(kinds, "scatter"), **_term_columns(kinds, "series"),
    })
    if doubts := robust.records("doubts"):
        page.figure("doubts", doubts_figure(doubts))
    if groups := robust.records("groups"):
        page.table("Errors of groups, each with a prior probability of 10%", {
            "group": groups["name"],
            **_term_columns(groups, "scatter"), **_term_columns(groups, "offset"),
            "shared error (%)": estimates(100 * groups["shared_error"],
                                          100 * groups["shared_error_sd"]),
            **{f"share of what is added to {targets['name'][target]}": map(
                percent, groups["added_variance"][:, target] / targets["added_sd"][target] ** 2)
               for target in shown if targets["added_sd"][target] > 0},
        }, folded=len(groups["name"]) > DRAWN_DOUBTS)


def _term_columns(records: Group, term: str) -> dict[str, list[str]]:
    return {f"P({term})": [percent(value) for value in records[f"{term}_probability"]],
            f"sd of {term} (%)": numbers(100 * records[f"{term}_sd"], ".3f")}


def doubts_figure(doubts: Group) -> Chart:
    drawn = slice(DRAWN_DOUBTS)
    names = [f"{name}: {term}" for name, term in zip(doubts["name"][drawn], doubts["term"])]
    figure, (axes,) = drawing.list_panels(names, "error", ["probability (%)"], pitch=0.26)
    y = drawing.places(names)
    drawing.legend(figure, [
        (drawing.points(axes, 100 * doubts["prior_probability"][drawn], y, color=INK), "before"),
        (axes.barh(y, 100 * doubts["probability"][drawn], 0.65, color=BLUE), "given the data")])
    axes.set_xlim(0, 100)
    return Chart(
        figure,
        "The errors of groups and experiments that the data have made at least twice as likely.",
        lambda: {key: doubts[key]
                 for key in ("name", "term", "prior_probability", "probability", "sd")})
