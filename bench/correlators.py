"""Benchmarks of single large fits, of synthetic correlators."""

import itertools
import sys
import timeit
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import Bench, Line, duration

Array = np.ndarray
STATES, PERIOD, SAMPLES = 4, 64, 225
# The lowest energy of each tower of states. That of a name that ends in "o" oscillates in time.
TOWERS = {"etas": 0.42, "Ds": 1.2, "Dso": 1.45}
MESONS = {"etas": ["etas"], "Ds": ["Ds", "Dso"]}
# The two mesons, the times between them, x_min and the SVD cut, as in corrfitter's examples.
SHAPES = [(("Ds", "Ds"), (15, 18), 3, 0.002), (("etas", "Ds"), (15, 16), 5, 8e-5)]
MANY_PARAMETERS = """
data = { file = "samples.npy", slice = ":, :, *" }
svd_cut = 0.01
observables.E0 = "dE[0]"

[[model]]
name = "ten states"
each.s = { from = 0, to = 48 }
data = "samples_{s}"
formula = "sum(A[s,n]*exp(-x*sum(dE[i] for i in range(n + 1))) for n in range(10))"
priors = { "A[s,n]" = "1.0(5)", "dE[n]" = { log_normal = "0.3(1)" } }
"""


def noisy(truth: Array, noise: float, random: np.random.Generator, samples: int) -> Array:
    """Samples whose relative noise is strongly correlated along the first axis of the truth."""
    t = np.arange(len(truth))
    root = noise * np.linalg.cholesky(0.95 ** abs(t[:, None] - t))
    normals = random.normal(size=(samples, *truth.shape))
    return np.asarray(truth * (1 + np.einsum("tu,iu...->it...", root, normals)))


def three_point_data(mesons: tuple[str, str], times: tuple[int, ...]) -> dict[str, Array]:
    random = np.random.default_rng(1)
    energies = {tower: lowest + np.r_[0, random.uniform(0.3, 0.7, STATES - 1)].cumsum()
                for tower, lowest in TOWERS.items()}
    amplitudes = {tower: random.uniform(0.1, 0.4, STATES) for tower in TOWERS}

    def states(meson: str, t: Array) -> Array:
        return np.hstack([amplitudes[tower] * np.exp(-np.outer(t, energies[tower]))
                          * (-(-1.0) ** t[:, None] if tower.endswith("o") else 1)
                          for tower in MESONS[meson]])

    truths, t = {}, np.arange(PERIOD // 2 + 1)
    for meson in mesons:
        sinks = np.hstack([amplitudes[tower] for tower in MESONS[meson]])
        truths[meson] = (states(meson, t) + states(meson, PERIOD - t)) @ sinks
    vertex = random.normal(0, 0.1, (2 * STATES, 2 * STATES))
    vertex = (vertex + vertex.T)[:STATES * len(MESONS[mesons[0]])]
    vertex[0, 0] = 0.5
    for time in times:
        t = np.arange(time + 1)
        truths[f"T{time}"] = (states(mesons[0], t) @ vertex * states(mesons[1], time - t)).sum(1)
    return {name: noisy(truth, 0.01, random, SAMPLES) for name, truth in truths.items()}


def three_point_job(mesons: tuple[str, str], times: tuple[int, ...], x_min: int) -> dict[str, Any]:
    priors: dict[str, Any] = {}
    parts: list[dict[str, Any]] = []
    definitions, terms, vertices, symmetric = {}, [], [], []
    for meson in dict.fromkeys(mesons):
        for tower in MESONS[meson]:
            sign = "-cos(pi*t)*" if tower.endswith("o") else ""
            energy = f"sum(dE_{tower}[m] for m in range(n + 1))"
            definitions[f"{tower}(n, t)"] = f"{sign}a_{tower}[n]*exp(-t*{energy})"
            priors[f"a_{tower}[n]"] = {"log_normal": "0.3(3)"}
            priors[f"dE_{tower}[n]"] = {"log_normal": "0.5(5)"}
            priors[f"dE_{tower}[0]"] = {"log_normal": [round(TOWERS[tower], 1), 0.2]}
        both = " + ".join(f"a_{tower}[n]*({tower}(n, x) + {tower}(n, {PERIOD} - x))"
                          for tower in MESONS[meson])
        parts.append({"data": meson, "formula": f"sum({both} for n in range(N))"})
    for source, sink in itertools.product(MESONS[mesons[0]], MESONS[mesons[1]]):
        name = "V_" + "_".join(sorted([source, sink]))
        priors[f"{name}[i,j]"] = "0.0(5)"
        vertices.append(name)
        symmetric += [name] * (source == sink)
        indices = "i,j" if source <= sink else "j,i"
        terms.append(f"{source}(i, x)*{name}[{indices}]*{sink}(j, T - x)")
    parts.append({"each": {"T": times}, "data": "T{T}", "x_max": "T - x_min",
                  "formula": f"sum({' + '.join(terms)} for i in range(N) for j in range(N))"})
    model = {"name": "fit", "priors": priors, "symmetric": symmetric, "x_min": x_min, "part": parts}
    return {"data": three_point_data(mesons, times), "definitions": definitions, "model": [model],
            "constants": {"N": STATES}, "observables": {"V": f"{vertices[0]}[0,0]"}}


def correlators(bench: Bench) -> Iterator[Line]:
    sys.path.insert(0, str(Path(bench.program).parent / "python"))
    import abic

    warnings.simplefilter("ignore", abic.AbicWarning)
    for mesons, times, x_min, svd_cut in SHAPES:
        job = three_point_job(mesons, times, x_min) | {"svd_cut": svd_cut}
        results = abic.average(job, progress=False)
        found = results.averages["BAIC"]["V"]
        assert abs(found["mean"] - 0.5) < 4 * found["error"]
        seconds = duration(min(timeit.repeat(lambda: abic.average(job, progress=False), number=1)))
        yield Line(f"From Python, four states in two- and three-point functions like "
                   f"{'-'.join(mesons)}: {results.candidates['k'][0]} parameters",
                   seconds, "", seconds)

    random = np.random.default_rng(1)
    decays = np.exp(-np.outer(np.arange(15), random.uniform(0.2, 0.4, 10).cumsum()))
    truth = decays @ random.normal(1, 0.5, (10, 49))
    np.save(bench.folder / "samples.npy", noisy(truth, 0.01, random, 1500))
    timing = bench.run("average", bench.write("job.toml", MANY_PARAMETERS), "--json")
    assert timing.json()["candidates"][0]["k"] == 500
    yield Line("`average`, a fit of 500 parameters to 49 correlators of 15 points",
               duration(timing.cpu), "", f"{timing.peak_mib:.0f} MiB")


BENCHMARKS = {"correlators": correlators}
