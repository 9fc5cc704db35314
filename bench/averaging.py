"""Benchmarks of abic average and abic closure."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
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
    """For one candidate, among many copies of the job's models. They share only the data."""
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


def hopeless_job(bench: Bench) -> Path:
    """Up to six states on 20 ranges. The synthetic data oscillate at small x, as no model does."""
    x = np.arange(33)
    states = [(0.05, 0.42), (0.03, 1.0), (0.1, 1.5), (0.05 * (-1)**x, 2.0)]
    truth = sum(size * (np.exp(-mass * x) + np.exp(-mass * (64 - x))) for size, mass in states)
    noise = np.random.default_rng(1).normal(size=(225, len(x) + 1))
    samples = truth * (1 + 0.002 * noise[:, 1:] + 0.01 * noise[:, :1])
    text = f'data.samples = {samples.tolist()}\nobservables.E0 = "exp(d0)"\n'
    terms, priors = [], []
    for state in range(6):
        mass = " + ".join(f"exp(d{lower})" for lower in range(state + 1))
        terms.append(f"a{state}^2*(exp(-({mass})*x) + exp(-({mass})*(64 - x)))")
        priors.append(f"a{state} = [0.1, 1], d{state} = [-0.7, 1]")
        text += (f'[[model]]\nname = "{state + 1} states"\nformula = "{" + ".join(terms)}"\n'
                 f'priors = {{ {", ".join(priors)} }}\nx_min = {{ from = 1, to = 20 }}\n')
    return bench.write("hopeless.toml", text)


def average(bench: Bench) -> Iterator[Line]:
    examples = ROOT / "jobs" / "average"
    for work, job, goal in (
        ("A small `average`, from start to end", examples / "correlator.toml", "under 50 ms"),
        ("`average` of 2,160 variations, from start to end", examples / "continuum.toml",
         "under 1 s"),
        ("`average` of up to six states, with hopeless ranges", hopeless_job(bench), "under 1 s"),
    ):
        wall = duration(bench.run("average", job, repeats=5).wall)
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
