"""The page of a model average."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from . import averaging_data
from .averaging_budget import budget_chart, tabulate_budget
from .averaging_candidates import candidates_chart, variations_chart
from .averaging_data import error_key
from .page import Page
from .results import Group, Results
from .text import counted, estimate, estimates, number, numbers, percent, quoted

TITLE = "Model average"
DETAILED_OBSERVABLES = 6
DETAILED_CANDIDATES = 3
TABULATED_CANDIDATES = 20
QUALITY_COLUMNS = [("dof", "dof", ".0f"), ("effective dof", "effective_dof", ".1f"),
                   ("p", "p_value", ".2g"), ("Q", "Q", ".2g"),
                   ("log evidence", "log_evidence", ".1f")]


def describe(results: Results, page: Page) -> None:
    names = results.texts("observables")
    shown = results.in_detail(names, DETAILED_OBSERVABLES)
    page.findings(findings(results, [names[position] for position in shown]))
    tabulate_averages(results["averages"], page, names)
    if "budget" in results:
        page.heading("Error budget")
        page.figure("budget", budget_chart(results, [names[position] for position in shown]))
        tabulate_budget(results, page, [names[position] for position in shown])
    page.heading("Candidates")
    page.note_omitted(shown, names, "observable")
    for position in shown:
        page.figure(f"candidates{position + 1}", candidates_chart(results, names[position]))
    tabulate_candidates(results, page, [names[position] for position in shown])
    if "parameters" in results["candidates"]:
        tabulate_parameters(results, page)
    if "variations" in results:
        page.heading("Variations")
        for position in shown:
            page.figure(f"variations{position + 1}", variations_chart(results, names[position]))
        tabulate_variations(results["variations"]["alternatives"], page,
                            [names[position] for position in shown])
    if "data" in results:
        describe_data(results, page)


def describe_data(results: Results, page: Page) -> None:
    page.heading("Data")
    page.figure("data", averaging_data.data_chart(results))
    if "residual" in results["data"]:
        heaviest = int(np.argmax(results["candidates"]["weights"][results["criterion"]]))
        page.figure("residuals", averaging_data.residuals_chart(results, heaviest))
    if correlators := averaging_data.correlators(results):
        page.figure("effective-mass", averaging_data.effective_mass_chart(results, correlators))


def findings(results: Results, names: list[str]) -> Iterator[str]:
    candidates, criterion = results["candidates"], results["criterion"]
    weights = candidates["weights"][criterion]
    for name in names:
        average = results["averages"][criterion][name]
        error = average[error_key(average)]
        yield (f"By {criterion}, {quoted(name)} is {estimate(average['mean'], error)}. The fits "
               f"give a statistical error of {number(average['statistical'], '.2g')}, and one of "
               f"{number(average['systematic'], '.2g')} from the choice of model."
               + _by_evidence(results, name))
    best = np.argmax(weights)
    p_value = candidates["p_value"][best]
    yield (f"Of {counted(len(weights), 'candidate')}, the heaviest is "
           f"{quoted(candidates['label'][best])}, with {percent(weights[best])} of the weight"
           + (f" and a p-value of {number(p_value, '.2g')}." if np.isfinite(p_value) else "."))


def _by_evidence(results: Results, name: str) -> str:
    average = results["evidence_averages"][name] if "evidence_averages" in results else None
    if average is None or np.isnan(average["mean"]):
        return ""
    return f" With weights from the evidence it is {estimate(average['mean'], average['total'])}."


def tabulate_averages(averages: Group, page: Page, names: list[str]) -> None:
    pairs = [(name, criterion) for name in names for criterion in averages.names()]
    rows = [averages[criterion][name] for name, criterion in pairs]
    page.table("Averages", {
        "observable": [name for name, _ in pairs],
        "criterion": [criterion for _, criterion in pairs],
        "average": [estimate(row["mean"], row[error_key(row)]) for row in rows],
        **{key: numbers((row[key] for row in rows), ".2g")
           for key in ("statistical", "systematic", "total")},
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
        **{heading: numbers(candidates[key][order], form)
           for heading, key, form in QUALITY_COLUMNS if key in candidates},
        criterion: numbers(candidates[criterion][order], ".2f"),
    }, texts=2)


def tabulate_parameters(results: Results, page: Page) -> None:
    candidates = results["candidates"]
    weights = candidates["weights"][results["criterion"]]
    for place, row in enumerate(np.argsort(-weights, kind="stable")[:DETAILED_CANDIDATES]):
        own = {name: [candidates["parameters"][name][key][row] for key in ("mean", "sd", "pull")]
               for name in candidates["parameters"].names()}
        own = {name: values for name, values in own.items() if np.isfinite(values[0])}
        if not own:
            continue
        means, sds, pulls = zip(*own.values())
        page.table(f"Parameters of {quoted(candidates['label'][row])}", {
            "parameter": list(own),
            "fit": estimates(means, sds),
            "pull from its prior": numbers(pulls, "+.2f"),
        }, folded=place > 0)


def tabulate_variations(alternatives: Group, page: Page, names: list[str]) -> None:
    observables = {name: alternatives["observables"][name] for name in names}
    page.table("The average within each alternative, with its total error", {
        "term": alternatives["term"],
        "alternative": alternatives["name"],
        "weight": map(percent, alternatives["weight"]),
        **{quoted(name): estimates(values["mean"], values["total"])
           for name, values in observables.items()},
    }, texts=2)
