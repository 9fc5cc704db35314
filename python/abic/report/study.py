"""The page of a study: its words and tables, and the order of its figures."""

from __future__ import annotations

import re
from typing import Iterator

import numpy as np

from . import prior
from . import study_figures as figures
from .page import Page
from .results import Results
from .text import counted, estimate, estimates, listed, number, numbers, percent, quoted

TITLE = "Monte Carlo study"
DETAILED_TARGETS = 3
TABULATED_TARGETS = 100
# Of scans, of ensembles and of series of ranks.
MOST_OF_A_KIND = 8


def describe(results: Results, page: Page) -> None:
    targets = results.texts("target_names")
    shown = results.in_detail(targets, DETAILED_TARGETS)
    page.findings(overall_findings(results))
    page.note_omitted(shown, targets, "target")
    if len(targets) > 1:
        page.heading("All targets")
        page.figure("variance-by-target", figures.variance_by_target(results))
    for target in shown:
        page.heading(f"Target {quoted(targets[target])}")
        describe_target(results, page, target)
    others = [target for target in range(len(targets)) if target not in shown]
    if others:
        page.heading("Other targets")
        for target in others[:TABULATED_TARGETS]:
            tabulate_rows(results, page, target, folded=True)
    describe_fits(results, page)
    prior.describe_repair(results, page)
    page.heading("The true method covariance")
    page.figure("method-covariance", figures.method_covariance(results))
    page.figure("method-spectrum", figures.method_spectrum(results))


def overall_findings(results: Results) -> Iterator[str]:
    rows = results["rows"]
    yield (f"{counted(results.attributes['samples'], 'sample')} of "
           f"{counted(results['experiments'], 'experiment')} were drawn with seed "
           f"{results['seed']}, {results['sampling']} sampling and {quoted(results['truth'])} as "
           f"the true method covariance. {counted(len(results['fits']['name']), 'model')} saw the "
           "same samples.")
    if results["problem"] == "synthetic":
        yield "The problem is synthetic: it shows the paper's findings, not its digits."
    else:
        yield f"The problem is {quoted(results['problem'])}."
    if np.isfinite(rows["mean_abic"]).any():
        yield f"{quoted(rows['name'][np.nanargmin(rows['mean_abic'])])} has the lowest mean ABIC."
    yield ("What matters for a target is u, the variance of its error after adjustment. It "
           "cannot be expected below v, which the true method covariance gives.")
    if rows["failed"].any():
        yield (f"Some fits of {listed(rows['name'][rows['failed'] > 0])} did not "
               "converge. They count with their best points.")


def target_findings(results: Results, target: int) -> Iterator[str]:
    rows, v = results["rows"], results["reference_variance"][target]
    yield (f"Its variance is {number(results['prior_variance'][target])} before adjustment, and "
           f"v = {number(v)} after it.")
    if v <= 0 or not np.isfinite(rows["u"][:, target]).all():
        return
    u, error = rows["u_conditional"][:, target] / v, rows["u_conditional_se"][:, target] / v

    def ratio(row: int) -> str:
        return f"{quoted(rows['name'][row])}, with u/v = {estimate(u[row], error[row])}"

    if len(u) > 1:
        yield (f"By the conditional estimate the best model is {ratio(int(np.argmin(u)))}, and "
               f"the worst is {ratio(int(np.argmax(u)))}.")
    fitted = np.flatnonzero(rows["q"][: len(results["fits"]["name"])] > 0)
    if len(fitted) > 1:
        chosen, best = fitted[np.argmin(rows["mean_abic"][fitted])], fitted[np.argmin(u[fitted])]
        yield (f"Of the fitted models, the mean ABIC prefers {ratio(chosen)}. "
               + ("None has a smaller u." if chosen == best else f"The best is {ratio(best)}."))
    coverage = rows["coverage95"][:, target]
    worst = np.argmin(coverage)
    yield (f"The lowest coverage is that of {quoted(rows['name'][worst])}, whose 95% interval "
           f"holds the truth in {percent(coverage[worst])} of the samples.")


def describe_target(results: Results, page: Page, target: int) -> None:
    suffix = f"-target{target + 1}" if len(results["target_names"]) > 1 else ""
    page.findings(target_findings(results, target))
    page.figure(f"models{suffix}", figures.models(results, target))
    tabulate_rows(results, page, target)
    page.figure(f"errors{suffix}", figures.error_histograms(results, target))
    if scans := results.records("scans"):
        for scan in range(min(MOST_OF_A_KIND, len(scans["model"]))):
            page.figure(f"scan{scan + 1}{suffix}", figures.scan(results, scan, target))
        page.table("Scans", {
            "model": scans["model"],
            "θ of the lowest mean ABIC": numbers(scans["theta_of_lowest_abic"], ".3g"),
            "θ of the lowest u": numbers(scans["theta_of_lowest_u"][:, target], ".3g"),
        })
    for place, (name, members) in enumerate(rank_series(results)[:MOST_OF_A_KIND], 1):
        page.figure(f"ranks{place}{suffix}", figures.ranks(results, name, members, target))


def rank_series(results: Results) -> list[tuple[str, list[int]]]:
    """The rows of the eigen models that are named <name><K>, by rising K."""
    series: dict[str, list[int]] = {}
    q = results["rows"]["q"]
    for row, (name, kind) in enumerate(zip(results["fits"]["name"], results["fits"]["kind"])):
        if kind == "eigen":
            series.setdefault(re.sub(f"{q[row]}$", "", name), []).append(row)
    return [(name, sorted(rows, key=lambda row: q[row]))
            for name, rows in series.items() if len(rows) > 1]


def tabulate_rows(results: Results, page: Page, target: int, folded: bool = False) -> None:
    rows, unit = results["rows"], figures.unit_of_u(results, target)[0]

    def column(key: str, scale: float = 1) -> list[str]:
        return estimates(rows[key][:, target] / scale, rows[key + "_se"][:, target] / scale)

    page.table(f"Models, for {quoted(results['target_names'][target])}", {
        "model": rows["name"],
        "q": rows["q"],
        "mean ABIC": estimates(rows["mean_abic"], rows["mean_abic_se"]),
        "mean error": numbers(rows["mean_error"][:, target], ".2g"),
        "u": column("u"),
        "conditional u/v": column("u_conditional", unit),
        "coverage": map(percent, rows["coverage95"][:, target]),
        "failed": rows["failed"],
    }, folded=folded)


def describe_fits(results: Results, page: Page) -> None:
    if ensembles := results.records("ensembles"):
        page.heading("Selection")
        for ensemble in range(min(MOST_OF_A_KIND, len(ensembles["name"]))):
            page.figure(f"selection{ensemble + 1}", figures.selection(results, ensemble))
    rows, fits = results["rows"], results["fits"]
    terms = [(row, k) for row in range(len(fits["name"])) for k in range(rows["q"][row])]
    if not terms:
        return
    page.heading("Fitted parameters")
    page.figure("theta", figures.theta_histograms(results, terms))
    page.table("Mean θ", {
        "model": [rows["name"][row] for row, _ in terms],
        "term": [fits["theta_labels"][term] for term in terms],
        "mean θ": numbers(rows["mean_theta"][term] for term in terms),
    }, texts=2)
