"""Benchmarks of abic average and abic closure."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from common import ROOT, SHARED, Bench, Line, duration, speedup

CASES = SHARED / "data" / "averaging"
TWO_STATES = 'formula = "2*exp(-0.8*x) + 10.4*exp(-1.16*x)"\nx = { from = 1, to = 31 }\n'
TWO_STATES += "correlation = 0.6\nobservables = { E0 = 0.8, A0 = 2 }\n"
LINE = "x = { from = 1, to = 15 }\nnoise = 1\nobservables = { a0 = 1.8 }\n"
# The size and the truth of each synthetic case.
TRUTHS = {
    "exp-noisy": (200, TWO_STATES + "noise = 0.003\nfloor = 1e-5"),
    "exp-subset": (200, TWO_STATES + "noise = 0.3"),
    "linear-subset": (320, LINE + 'formula = "1.8 - 0.53*(1 - x/16)"'),
    "polynomial": (160, LINE + 'formula = "1.8 - 0.53*(x/16) + 0.31*(x/16)^2"'),
}
CANDIDATES = 40_000


def reference_seconds(job: Path) -> float:
    """For one candidate, at best."""
    command = [sys.executable, "-B", str(SHARED / "oracle" / "average.py"), str(job)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
    return min(run["seconds"] / len(run["candidates"]) for run in runs)


def split(job: Path) -> tuple[str, str, str]:
    """A job's opening keys, its models and its observables."""
    text = job.read_text().replace('data = "', f'data = "{job.parent}/')
    first, last = text.index("[[model]]"), text.index("[observables]")
    return text[:first], text[first:last], text[last:]


def average_seconds(bench: Bench, job: Path) -> float:
    """For one candidate, among many copies of the job's models. Copies share no work."""
    count = len(bench.run("average", job, "--json").json()["candidates"])
    opening, models, observables = split(job)
    many = CANDIDATES // count
    jobs = {n: bench.write(f"{n}.toml", opening + models * n + observables) for n in (1, many)}
    return bench.marginal(lambda n: bench.run("average", jobs[n], "--json"), 1, many) / count


def closure_seconds(bench: Bench, job: Path) -> float:
    """For one candidate on one data set, with its share of the draws."""
    results = bench.run("closure", job, "--samples", 1, "--json").json()
    count = results["candidates"] * len({row["size"] for row in results["rows"]})
    many = CANDIDATES // count
    return bench.marginal(lambda n: bench.run("closure", job, "--samples", n), 1, many) / count


def average(bench: Bench) -> Iterator[Line]:
    examples = ROOT / "jobs" / "average"
    for work, name, goal in (
        ("A small `average`, from start to end", "correlator", "under 50 ms"),
        ("`average` of 2,160 variations, from start to end", "continuum", "under 1 s"),
    ):
        wall = duration(bench.run("average", examples / f"{name}.toml", repeats=5).wall)
        yield Line(work, wall, "", wall, goal)
    if not CASES.is_dir():
        absent = ("skipped: ../shared is absent", "", "20x")
        ours = average_seconds(bench, examples / "correlator.toml")
        yield Line("`average`, a candidate", duration(ours), *absent)
        ours = closure_seconds(bench, ROOT / "jobs" / "closure" / "exponential.toml")
        yield Line("`closure`, a candidate", duration(ours), *absent)
        return
    for job in sorted(CASES.glob("*/job.toml")):
        case, peer = job.parent.name, reference_seconds(job)
        ours = average_seconds(bench, job)
        yield speedup(f"`average`, a candidate of {case}", ours, "SciPy", peer, "20x")
        if case in TRUTHS:
            size, truth = TRUTHS[case]
            text = f"sizes = [{size}]\n[truth]\n{truth}\n" + "".join(split(job)[1:])
            ours = closure_seconds(bench, bench.write("closure.toml", text))
            yield speedup("`closure`, the same with its draws", ours, "SciPy", peer, "20x")


BENCHMARKS = {"average": average}
