"""The page of a closure test."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from . import drawing
from .page import Chart, Page
from .results import Array, Group, Results
from .text import counted, estimate, estimates, number, percent, quoted

TITLE = "Closure test of model averaging"
DETAILED_OBSERVABLES = 6


def describe(results: Results, page: Page) -> None:
    rows = results["rows"]
    names = list(dict.fromkeys(rows["observable"]))
    shown = results.in_detail(names, DETAILED_OBSERVABLES)
    page.findings([
        f"{counted(results.attributes['samples'], 'synthetic data set')} of each size were drawn "
        f"from a known truth with seed {results['seed']}, and each was averaged over "
        f"{counted(results['candidates'], 'candidate')}.",
        *source_of_truth(results),
        "An average can be trusted where its bias is small beside its error, its stated error "
        "is near the real one, and its 95% interval holds the truth 95% of the time.",
    ])
    page.note_omitted(shown, names, "observable")
    for position, name in enumerate(names):
        own = np.flatnonzero(rows["observable"] == name)
        page.heading(f"Observable {quoted(name)}")
        page.findings(findings(rows, own))
        if position in shown:
            page.figure(f"closure{position + 1}", against_size(rows, own))
        tabulate(rows, own, page)


def source_of_truth(results: Results) -> Iterator[str]:
    if "truth_candidate" in results:
        yield (f"The truth is {quoted(results['truth_candidate'])} as fitted to the data, and the "
               "noise has their covariance.")
    if "tau_int" in results and results["tau_int"] != 0.5:
        yield f"The noise has an integrated autocorrelation time of {results['tau_int']:.3g}."


def stated(rows: Group, key: str) -> Array:
    """A column for the error to quote. BPIC and release 1.0.0 have only the total error."""
    total = rows[key.replace("mean_stated_error", "mean_total").replace("error_cov", "cov")]
    return np.where(rows["criterion"] == "BPIC", total, rows[key]) if key in rows else total


def findings(rows: Group, own: Array) -> Iterator[str]:
    size = rows["size"][own].max()
    with_size = f"With {size:,} samples in a data set, " if size else ""
    yield f"Its true value is {number(rows['truth'][own[0]], '.8g')}."
    for row in own[rows["size"][own] == size]:
        yield (f"{with_size}{rows['criterion'][row]} has a bias of "
               f"{estimate(rows['bias'][row], rows['bias_se'][row])} and an rms error of "
               f"{number(rows['rms_error'][row], '.3g')}. It states "
               f"{number(stated(rows, 'mean_stated_error')[row], '.3g')}, and covers the truth "
               f"{percent(stated(rows, 'error_coverage95')[row])} of the time.")


def tabulate(rows: Group, own: Array, page: Page) -> None:
    def column(key: str, scale: float = 1) -> list[str]:
        return estimates(scale * rows[key][own], scale * rows[key + "_se"][own])

    quoted_error = {"stated error": column("mean_stated_error"),
                    "coverage (%)": column("error_coverage95", 100),
                    } if "mean_stated_error" in rows else {}
    page.table("By criterion and size", {
        "criterion": rows["criterion"][own],
        "size": rows["size"][own],
        "bias": column("bias"),
        "rms error": column("rms_error"),
        **quoted_error,
        "total error": column("mean_total"),
        "its coverage (%)": column("coverage95", 100),
        "failed": rows["failed"][own],
        "failed fits": rows["failed_fits"][own],
    })


def against_size(rows: Group, own: Array) -> Chart:
    figure, grid = drawing.panels(4, 2, 2.0, top=0.4, gap=(1.05, 0.65))
    quantities = [("bias", "bias", 1), ("error_coverage95", "coverage (%)", 100),
                  ("rms_error", "rms error", 1), ("mean_stated_error", "mean stated error", 1)]
    # Means of an unknown number of samples have the size zero, which a log axis lacks.
    places = np.maximum(rows["size"], 1)
    criteria, sizes = list(dict.fromkeys(rows["criterion"][own])), np.unique(places[own])
    # Criteria often agree, so each stands a little to one side.
    stagger = max(sizes[-1] / sizes[0], 2) ** 0.015
    for axes, (key, name, scale) in zip(grid, quantities):
        entries = []
        for style, criterion in enumerate(criteria):
            line = own[rows["criterion"][own] == criterion]
            line = line[np.argsort(rows["size"][line])]
            x = places[line] * stagger ** (style - (len(criteria) - 1) / 2)
            y, bars = (scale * stated(rows, column)[line] for column in (key, key + "_se"))
            entries.append((drawing.points(axes, x, y, style, linestyle="-", linewidth=0.8,
                                           yerr=bars), criterion))
        drawing.log_scale(axes, "x", sizes)
        if len(sizes) <= 7:
            axes.set_xticks(sizes, [str(size) if size > 1 else "unknown" for size in sizes])
        if len(sizes) == 1:
            axes.set_xlim(sizes[0] / 1.1, sizes[0] * 1.1)
        axes.set(xlabel="N, the samples in a data set", ylabel=name)
    grid[0].axhline(0, color=drawing.GREY, linestyle="--", lw=1)
    entries.append((grid[1].axhline(95, color=drawing.GREY, linestyle="--", lw=1), "ideal"))
    grid[1].set_ylim(top=min(grid[1].get_ylim()[1], 100.9))
    errors = np.concatenate([rows["rms_error"][own], stated(rows, "mean_stated_error")[own]])
    if (errors > 0).all():
        for axes in grid[2:]:
            drawing.log_scale(axes, "y", errors)
            axes.set_ylim(errors.min() / 1.3, errors.max() * 1.3)
    drawing.legend(figure, entries)
    return Chart(figure, f"The average of {quoted(rows['observable'][own[0]])} against the size of "
                 "a data set. Bias and errors are in the observable's units, and bars are standard "
                 "errors. The lower panels have the same scale, and ideally the same curves. "
                 "BPIC states only its total error.",
                 lambda: {key: rows[key][own] for key in rows.names()})
