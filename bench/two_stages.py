"""The coverage of the example in jobs/two-stages, over both its stages, on synthetic data sets."""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import ROOT, Bench, Line, duration

EXAMPLE = ROOT / "jobs" / "two-stages"
DATA_SETS = 2000
# In 1/GeV and GeV.
SPACINGS = {"coarse": 0.6, "medium": 0.45, "fine": 0.3}
MASSES = (0.2, 0.3, 0.4)
TRUTH = 0.13
SPACING_ERROR = 0.005
Z, Z_ERROR = 0.95, 0.004
TIMES = np.arange(2.0, 25, 2)


@dataclass
class DataSet:
    """The columns of ensembles.csv, the samples of each of its rows, and the measured Z."""

    table: dict[str, list[float | str]]
    samples: list[np.ndarray]
    z: float


def correlator(a: float, mass: float) -> np.ndarray:
    """It has three states, which is one more than any model of the first stage."""
    dm = mass**2 - 0.135**2
    af = a / Z * TRUTH * (1 + 1.5 * dm - dm**2 + 0.15 * a**2 + 0.1 * a**4)
    excited = np.exp(-1.3 * a * TIMES)
    values: np.ndarray = af**2 * a * mass * np.exp(-a * mass * TIMES)
    return np.asarray(values * (1 + 0.8 * excited + 0.5 * excited**2))


def draw(seed: int) -> DataSet:
    random = np.random.default_rng(seed)
    noise = 0.03 * np.linalg.cholesky(0.9 ** np.abs(TIMES[:, None] - TIMES))
    data = DataSet({"ensemble": [], "a": [], "a_sd": []}, [], random.normal(Z, Z_ERROR))
    for name, a in SPACINGS.items():
        measured = random.normal(a, SPACING_ERROR * a)
        for number, mass in enumerate(MASSES, 1):
            data.table["ensemble"].append(f"{name}-{number}")
            data.table["a"].append(measured)
            data.table["a_sd"].append(SPACING_ERROR * a)
            normals = random.normal(size=(50 + 2 * len(data.samples), len(TIMES)))
            data.samples.append(correlator(a, mass) * (1 + normals @ noise.T))
    return data


def pull(data: DataSet) -> float:
    """The final average less the truth, in units of its error."""
    import abic

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        first = [abic.average(EXAMPLE / "first.toml", data={"x": TIMES, "samples": samples},
                              progress=False) for samples in data.samples]
        keys: dict[str, Any] = {"data.points": data.table, "constants.Z": f"{data.z} +- {Z_ERROR}",
                                "data.mean.result": first, "data.am.result": first}
        second = abic.average(EXAMPLE / "second.toml", progress=False, **keys)
    average = second.averages["BAIC"]["f"]
    return float((average["mean"] - TRUTH) / average["error"])


def two_stages(bench: Bench) -> Iterator[Line]:
    sys.path.insert(0, str(Path(bench.program).parent / "python"))
    start = time.process_time()
    pulls = np.array([pull(draw(seed)) for seed in range(1, DATA_SETS + 1)])
    seconds = (time.process_time() - start) / DATA_SETS
    yield Line(f"Both stages of `jobs/two-stages`, on each of {DATA_SETS:,} data sets",
               duration(seconds), "",
               f"{np.mean(np.abs(pulls) < 1.96):.1%} covered; pulls of {pulls.mean():.2f} ± "
               f"{pulls.std():.2f}")


BENCHMARKS = {"two-stages": two_stages}
