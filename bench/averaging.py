"""Benchmarks of abic average and abic closure."""

import time
import timeit
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import ROOT, Bench, Line, duration, speedup
from scipy_average import Array, Model, criteria, exponentials, nested_fits, polynomial

CANDIDATES = 40_000
ONE_STATE = exponentials({"A0": (3, 3), "E0": (0.9, 0.3)})
TWO_STATES = exponentials({"A0": (2, 1), "E0": (0.8, 0.1), "A1": (10, 5), "E1": (1.2, 0.2)})


@dataclass
class Case:
    """Synthetic samples at x = 1, 2 and so on, and the models and ranges to fit."""

    samples: Array
    models: list[Model]
    x_min: range


def cases() -> dict[str, Case]:
    random, x = np.random.default_rng(1), np.arange(1.0, 32)
    decay = 2 * np.exp(-0.8 * x) + 10.4 * np.exp(-1.16 * x)
    z = random.normal(size=(200, 31)) @ np.linalg.cholesky(0.6 ** abs(x[:, None] - x)).T
    floor = 1e-5 * random.normal(size=z.shape)
    curve = np.polyval([0.31, -0.53, 1.8], x[:15] / 16) * (1 + random.normal(size=(320, 15)))
    return {
        "one state": Case(decay * (1 + 0.3 * z), [ONE_STATE], range(1, 28)),
        "one state with a noise floor":
            Case(decay * (1 + 0.003 * z) + floor, [ONE_STATE], range(1, 23)),
        "two states": Case(decay * (1 + 0.03 * z), [TWO_STATES], range(1, 13)),
        "a constant or a line": Case(curve, [polynomial(1), polynomial(2)], range(1, 13)),
        "polynomials": Case(curve, [polynomial(terms) for terms in range(1, 7)], range(1, 2)),
    }


def write_job(bench: Bench, name: str, samples: Array, models: Sequence[Model],
              **bounds: range) -> Path:
    np.save(bench.folder / "samples.npy", samples)
    text = f'data = {{ file = "samples.npy", x = {{ from = 1, to = {samples.shape[1]} }} }}\n'
    text += 'observables.A0 = "A0"\n'
    for number, model in enumerate(models):
        text += f'[[model]]\nname = "{number}"\nformula = "{model.formula}"\n'
        text += "".join(f"priors.{key} = {list(pair)}\n" for key, pair in model.priors.items())
        text += "".join(f"{key} = {list(values)}\n" for key, values in bounds.items())
    return bench.write(name, text)


def scipy_criteria(case: Case) -> list[dict[str, float]]:
    """With the last point first, the ranges are nested."""
    samples = np.ascontiguousarray(case.samples[:, ::-1])
    x = np.arange(samples.shape[1], 0.0, -1)
    moments = samples.mean(axis=0), np.cov(samples.T) / len(samples)
    lengths = [len(x) + 1 - x_min for x_min in case.x_min]
    return [criteria(fit, samples) for model in case.models
            for fit in nested_fits(model, x, *moments, lengths)]


def scipy_seconds(case: Case) -> float:
    """For one candidate, at best."""
    times = timeit.repeat(lambda: scipy_criteria(case), timer=time.process_time, number=1, repeat=9)
    return min(times) / (len(case.models) * len(case.x_min))


def average_seconds(bench: Bench, case: Case) -> float:
    """For one candidate, among many copies of the models. They share only the data."""
    count = len(case.models) * len(case.x_min)
    many = CANDIDATES // count
    jobs = {n: write_job(bench, f"{n}.toml", case.samples, case.models * n, x_min=case.x_min)
            for n in (1, many)}
    return bench.marginal(lambda n: bench.run("average", jobs[n], "--json"), 1, many) / count


def closure_seconds(bench: Bench, job: Path) -> float:
    """For one candidate on one data set, with its share of the draws."""
    count: int = bench.run("closure", job, "--samples", 1, "--json").json()["candidates"]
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
    for work, job in (
        ("A small `average`, from start to end", examples / "correlator.toml"),
        ("`average` of 2,160 variations, from start to end", examples / "continuum.toml"),
        ("`average` of up to six states, with hopeless ranges", hopeless_job(bench)),
    ):
        wall = duration(bench.run("average", job, repeats=5).wall)
        yield Line(work, wall, "", wall)
    for name, case in cases().items():
        job = write_job(bench, "job.toml", case.samples, case.models, x_min=case.x_min)
        candidates = bench.run("average", job, "--json").json()["candidates"]
        for ours, theirs in zip(candidates, scipy_criteria(case), strict=True):
            assert all(abs(ours[key] - value) < 0.01 for key, value in theirs.items())
        peer = ("SciPy", scipy_seconds(case))
        yield speedup(f"`average`, a candidate of {name}", average_seconds(bench, case), *peer)
        yield speedup("`closure`, the same with its draws", closure_seconds(bench, job), *peer)


def many_ranges(bench: Bench, points: int = 1000) -> Iterator[Line]:
    """The peer only fits, and so has less to do than abic."""
    x, model = np.arange(1.0, points + 1), exponentials({"A0": (2, 5), "E0": (0.01, 0.05)})
    noise = np.random.default_rng(1).normal(size=(2 * points, points))
    samples = 2 * np.exp(-0.01 * x) * (1 + 0.01 * noise)
    x_min, x_max = range(1, 11), range(points - 99, points + 1)
    job = write_job(bench, "job.toml", samples, [model], x_min=x_min, x_max=x_max)
    ours = bench.run("average", job, "--json", repeats=3)

    start = time.process_time()
    mean, covariance = samples.mean(axis=0), np.cov(samples.T) / len(samples)
    amplitudes = []
    for cut in (low - 1 for low in x_min):
        kept = x[cut:], mean[cut:], covariance[cut:, cut:]
        amplitudes += [fit.best[0] for fit in nested_fits(model, *kept, np.array(x_max) - cut)]
    theirs = time.process_time() - start
    for candidate, amplitude in zip(ours.json()["candidates"], amplitudes, strict=True):
        found = candidate["observables"]["A0"]
        assert abs(found["mean"] - amplitude) < 1e-3 * found["sd"]
    yield speedup(f"`average`, 1,000 ranges of {points:,} points, from start to end", ours.cpu,
                  "SciPy, the fits alone", theirs)


BENCHMARKS = {"average": average, "ranges": many_ranges}
