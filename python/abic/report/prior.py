"""What a page says of M's repair, of reactions with no covariance, and of the input files.

Results that release 1.0.0 stored have none of these lists.
"""

from __future__ import annotations

from .page import Page
from .results import Results
from .text import numbers, percent


def describe_repair(results: Results, page: Page) -> None:
    if not (blocks := results.records("repaired_blocks")):
        return
    page.heading("Repair of the prior")
    page.paragraph("No distribution has the covariances that the problem gives. The repair keeps "
                   "each variance and each possible block of one reaction, and changes the other "
                   "correlations as little as it can.")
    effects = results["repair_effects"]
    columns = {"target": effects["target"]}
    for heading, key, form in [("sd before", "prior_sd", ".4f"), ("shift", "shift", "+.4f"),
                               ("sd after", "sd", ".4f")]:
        columns[f"{heading}, as given"] = numbers(100 * effects[f"given_{key}"], form)
        columns[f"{heading}, repaired"] = numbers(100 * effects[key], form)
    page.table("Effect on the targets, in %, under the stated method covariance", columns)
    page.table("Blocks that the repair changes", {
        "reaction": blocks["first"],
        "with": blocks["second"],
        "fault": blocks["fault"],
        "largest correlation": numbers(blocks["largest_correlation"], ".3g"),
        "largest change": numbers(blocks["largest_change"], ".3g"),
    }, texts=3)


def describe_missing(results: Results, page: Page) -> None:
    assumed, missing = results.records("assumed_uncertainty"), results.records("without_covariance")
    if not (assumed or missing):
        return
    page.heading("Reactions with no covariance")
    if assumed:
        page.table("Share of each target's variance that rests on an assumed sd", {
            "target": assumed["target"],
            "largest": assumed["largest"],
            "before": map(percent, assumed["prior_share"]),
            "after": map(percent, assumed["share"]),
        }, texts=2)
    if missing:
        page.table("The reactions; one with an assumed sd of 0 is taken as exactly known", {
            "reaction": missing["name"],
            "largest in": missing["system"],
            "sum of |sensitivity|": numbers(missing["sensitivity"], ".3g"),
            "assumed sd (%)": numbers(100 * missing["assumed_sd"], ".3g"),
        }, texts=2)


def describe_inputs(results: Results, page: Page) -> None:
    tables = {caption: files for key, caption in [("inputs", "Read by adjust"),
                                                  ("import_inputs", "Read by import")]
              if (files := results.records(key))}
    if tables:
        page.heading("Input files")
    for caption, files in tables.items():
        checksums = [sha256 or "none: it changed, or was a pipe" for sha256 in files["sha256"]]
        page.table(caption, {"file": files["path"], "SHA-256": checksums}, texts=2)
