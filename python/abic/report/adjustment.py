"""The page of an adjustment."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from . import adjustment_figures as figures
from . import criticality, prior, robust
from .page import Page
from .results import Group, Results
from .text import counted, estimate, estimates, listed, number, numbers, percent, quoted

TITLE = "Adjustment"
DETAILED_TARGETS = 3
# A p-value below this is no fit.
POOR_FIT = 0.01
UNFOLDED_TERMS = 12
# How each kind of θ is shown, and what its size is multiplied by for that.
MEANINGS = {"sd": ("sd (%)", 100), "factor": ("factor on sds", 1),
            "correlation": ("correlation", 1)}


def describe(results: Results, page: Page) -> None:
    targets = results.texts("target_names")
    shown = results.in_detail(targets, DETAILED_TARGETS)
    suffixes = {target: f"-target{target + 1}" if len(targets) > 1 else "" for target in shown}
    if results["degrees_of_freedom"]:
        describe_fit(results, page, suffixes)
    else:
        describe_uncertainties(results, page, shown)
    if targets and results.records("experiments"):
        page.figure("similarity", figures.similarity(results, shown[0]))
    criticality.describe_worth(results, page, suffixes)

    if targets:
        page.heading("Sources of uncertainty")
    for target, suffix in suffixes.items():
        for kind in ("nuclide", "reaction"):
            shares = results.records(f"uncertainty_by_{kind}")
            if shares and targets[target] in shares["target"]:
                page.figure(f"uncertainty-by-{kind}{suffix}",
                            figures.uncertainty(shares, kind, targets[target],
                                                bool(results["degrees_of_freedom"])))

    if shifts := results.records("largest_shifts"):
        page.heading("Adjusted parameters")
        if shifts["group"].any():
            page.figure("shifts-by-energy", figures.shifts_by_energy(results, shown))
        page.figure("largest-shifts", figures.largest_shifts(shifts))

    prior.describe_missing(results, page)
    prior.describe_repair(results, page)
    prior.describe_inputs(results, page)


def describe_fit(results: Results, page: Page, suffixes: dict[int, str]) -> None:
    targets, shown = results.texts("target_names"), list(suffixes)
    page.findings(findings(results, shown))
    if targets:
        tabulate_targets(results["targets"], page)
    if len(targets) > 1:
        page.figure("targets", figures.targets(results))
    page.note_omitted(shown, targets, "target")
    criticality.describe_bias(results, page, suffixes)
    criticality.describe_libraries(results, page, [targets[target] for target in shown])

    if "robust" in results:
        robust.describe(results, page, shown)

    page.heading("Models of the method error")
    page.figure("models", figures.models(results, shown))
    tabulate_models(results["rows"], page)

    page.heading("Experiments")
    page.figure("residuals", figures.residuals(results))
    if "c_over_e" in (experiments := results["experiments"]):
        # An absolute residual may give a ratio that means nothing.
        if not (experiments["residual"] <= -1).any():
            page.figure("c-over-e", figures.c_over_e(experiments))
    tabulate_experiments(experiments, page)
    if "validation" in results and results["validation"]["experiments"]:
        page.figure("held-out", figures.held_out(results))


def describe_uncertainties(results: Results, page: Page, shown: list[int]) -> None:
    """Of a problem with no measurements."""
    targets = results["targets"]
    page.findings(["Nothing was measured, so nothing is adjusted.", *(
        f"The nuclear data give {quoted(targets['name'][target])} an uncertainty of "
        f"{number(100 * targets['sd'][target], '.3g')}%." for target in shown)])
    if shown:
        page.table("Targets", {"target": targets["name"],
                               "sd (%)": numbers(100 * targets["sd"], ".4f"),
                               "calculated": values(targets, "calculated", "adjusted_sd")})
    page.note_omitted(shown, results.texts("target_names"), "target")
    if experiments := results.records("experiments"):
        page.heading("Experiments")
        page.table("Experiments", {
            "experiment": experiments["name"],
            "sd from the nuclear data (%)": numbers(100 * experiments["data_sd"], ".4f"),
        })


def value(targets: Group, target: int, key: str, sd_key: str = "") -> str:
    """In the target's printed unit, and with its sd if that has a key."""
    in_pcm = "printed_in" in targets and targets["printed_in"][target] == "pcm"
    factor = 1e5 if in_pcm else 1
    size = factor * targets[key][target]
    digits = estimate(size, factor * targets[sd_key][target]) if sd_key else number(size, ".6g")
    return digits + "\N{NO-BREAK SPACE}pcm" * bool(in_pcm and np.isfinite(size))


def values(targets: Group, key: str, sd_key: str = "") -> list[str]:
    return [value(targets, target, key, sd_key) for target in range(len(targets[key]))]


def findings(results: Results, shown: list[int]) -> Iterator[str]:
    rows, targets, experiments = results["rows"], results["targets"], results["experiments"]
    if "predicted_sd" in targets:
        yield from (prediction(targets, target, results["adopted"]) for target in shown)
    yield from criticality.findings(results, [targets["name"][target] for target in shown])
    yield (f"The adjustment uses {results['degrees_of_freedom']:,} of "
           f"{counted(len(experiments['name']), 'experiment')}, and takes its method covariance "
           f"from {quoted(results['adopted'])}.")
    for target in shown:
        shift, sd = 100 * targets["shift"][target], 100 * targets["sd"][target]
        adjusted = value(targets, target, "adjusted", "adjusted_sd")
        yield (f"From the nuclear data alone, {quoted(targets['name'][target])} moves by "
               f"{number(shift, '+.3g')}%, and its "
               f"uncertainty goes from {number(100 * targets['prior_sd'][target], '.3g')}% to "
               f"{number(sd, '.3g')}%."
               + (f" It becomes {adjusted}." if np.isfinite(targets["adjusted"][target]) else ""))
    if "validation" in results and (counts := results["validation"])["experiments"]:
        unit = "experiment" if counts["groups"] == results["degrees_of_freedom"] else "group"
        yield (f"With each {unit} predicted from the others, {counts['inside']:,} of "
               f"{counted(counts['experiments'], 'experiment')} fall inside their 95% intervals.")
    if "robust" in results:
        yield from robust.findings(results["robust"], shown)
    if np.isfinite(rows["weight"]).any():
        yield from preferred_model(rows)
    if filtered := results.texts("filtered"):
        yield f"The χ² filter removed {listed(filtered)}."
    if not rows["converged"].all():
        yield (f"The fit of {listed(rows['name'][rows['converged'] == 0])} did "
               "not converge; its best point is given.")
    if negative := results["parameters"]["has_negative_variance"].sum():
        yield (f"The prior covariance is indefinite: {counted(negative, 'adjusted parameter')} "
               "came out with a negative variance, and without a standard deviation.")


def prediction(targets: Group, target: int, adopted: str) -> str:
    name = quoted(targets["name"][target])
    if np.isnan(targets["predicted_sd"][target]):
        return (f"There is no prediction for {name}, since {quoted(adopted)} does not say what "
                "method error its own calculation has.")
    shift = estimate(*(100 * targets[key][target] for key in ("predicted_shift", "predicted_sd")))
    given = value(targets, target, "predicted", "predicted_value_sd")
    return (f"A measurement of {name} is predicted to differ from its calculation by ({shift})%"
            + (f", and so to give {given}" if np.isfinite(targets["predicted"][target]) else "")
            + ". This includes the method error of that calculation.")


def preferred_model(rows: Group) -> Iterator[str]:
    best = np.nanargmax(rows["weight"])
    verdict = " It does not describe the residuals." * bool(rows["p_value"][best] < POOR_FIT)
    if np.isfinite(rows["weight"]).sum() > 1:
        yield (f"ABIC prefers {quoted(rows['name'][best])}, with {percent(rows['weight'][best])} "
               "of the weight.")
    yield (f"Under {quoted(rows['name'][best])}, χ² is {number(rows['chi2'][best])}, with a "
           f"p-value of {number(rows['p_value'][best], '.2g')}.{verdict}")


def tabulate_targets(targets: Group, page: Page) -> None:
    has_values = np.isfinite(targets["calculated"]).any()
    columns = {"target": targets["name"]}
    if "predicted_sd" in targets:
        columns["predicted shift (%)"] = estimates(100 * targets["predicted_shift"],
                                                   100 * targets["predicted_sd"])
        if has_values:
            columns["predicted"] = values(targets, "predicted", "predicted_value_sd")
    columns["data's shift (%)"] = numbers(100 * targets["shift"], "+.4f")
    columns["sd before (%)"] = numbers(100 * targets["prior_sd"], ".4f")
    columns["sd after (%)"] = numbers(100 * targets["sd"], ".4f")
    if has_values:
        columns["calculated"] = values(targets, "calculated")
        columns["adjusted"] = values(targets, "adjusted", "adjusted_sd")
    page.table("Targets", columns)


def tabulate_models(rows: Group, page: Page) -> None:
    page.table("Models", {"model": rows["name"], "q": rows["q"], **criticality.fit_columns(rows)})
    terms = [(row, k) for row, q in enumerate(rows["q"]) for k in range(q)]
    if not terms:
        return
    columns = {
        "model": [rows["name"][row] for row, _ in terms],
        "term": [rows["theta_labels"][term] for term in terms],
        "θ": numbers(rows["theta"][term] for term in terms),
    }
    if "size" in rows:
        meanings = [MEANINGS[rows["theta_meanings"][term]] for term in terms]
        columns["as"] = [title for title, _ in meanings]
        for title, key in [("fitted", "size"), ("95% from", "size_low"), ("to", "size_high")]:
            columns[title] = numbers(
                (unit * rows[key][term] for term, (_, unit) in zip(terms, meanings)), ".3g")
        columns["interval"] = [rows["interval"][row] for row, _ in terms]
    page.table("Fitted θ", columns, texts=2, folded=len(terms) > UNFOLDED_TERMS)


def tabulate_experiments(experiments: Group, page: Page) -> None:
    def column(key: str, sd: str) -> list[str]:
        return estimates(100 * experiments[key], 100 * experiments[sd])

    page.table("Experiments, with χ² and predictions under the stated method covariance", {
        "experiment": experiments["name"],
        "status": experiments["status"],
        "residual (%)": column("residual", "residual_sd"),
        "after (%)": column("residual_after", "residual_after_sd"),
        "predicted by the others (%)": column("left_out_prediction", "left_out_sd"),
        "own χ²": numbers(experiments["individual_chi2"], ".2f"),
        "Δχ²": numbers(experiments["delta_chi2"], ".2f"),
    }, texts=2)
