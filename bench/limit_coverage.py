"""How often the confidence bound of a subcritical limit holds, on a problem's first target.

Usage: python3 bench/limit_coverage.py PROBLEM.h5 [SAMPLES]. It runs the abic on the PATH. The
problem needs groups and a stated Vm.

Residuals are drawn from the problem's covariances plus an error that nobody stated, which the
target has too, as a series of its own. Each draw is adjusted. Given the residual the true k-eff is
normal, so the chance that it lies below the bound is exact, and only the residuals leave noise.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import NormalDist
from typing import Any

import h5py
import numpy as np

ROWS = ["stated", "scale", "robust"]
# The sds of each experiment's scatter and of each series' offset, in units of the median stated sd.
TRUTHS = {"none": (0, 0), "scatter of 3 s": (3, 0), "offsets of s": (0, 1),
          "offsets of 3 s": (0, 3)}
# The normal κ and that for any one peak, at 95% and then at 99%.
FACTORS = [1.645, 2.809, 2.326, 6.591]


def adjust(*words: Any) -> Any:
    command = ["abic", "adjust", "--json", *map(str, words)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def small_problem(path: str, folder: Path) -> dict[str, Any]:
    """The same problem with its M repaired, and with a parameter for each response."""
    results = adjust("--problem", path, "--output", folder / "r.h5")
    with h5py.File(path) as file, h5py.File(folder / "r.h5") as adjusted:
        rows = np.vstack([file["sensitivity"], np.atleast_2d(file["target_sensitivity"])[:1]])
        cross = adjusted["posterior/cross_covariance"][()] @ rows.T
        problem = {name: file[name][()] for name in
                   ("experiment_covariance", "method_covariance", "experiment_groups")}
    joint = np.vstack([cross, [*cross[:, -1], results["prior_variance"][0]]])
    values, vectors = np.linalg.eigh(joint)
    root = vectors * np.sqrt(values.clip(0))
    return {**problem, "sensitivity": root[:-1], "target_sensitivity": root[-1:],
            "prior_covariance": np.eye(len(root)), "target_method_sd": [0.0]}


def true_covariance(problem: dict[str, Any], scatter: float, offset: float) -> np.ndarray:
    """Of the residuals, and last of the target's."""
    root = np.vstack([problem["sensitivity"], problem["target_sensitivity"]])
    stated = problem["experiment_covariance"] + problem["method_covariance"]
    groups = np.array([*problem["experiment_groups"], None])
    unstated = scatter**2 * np.eye(len(root)) + offset**2 * (groups[:, None] == groups)
    return root @ root.T + np.pad(stated, (0, 1)) + np.median(np.diag(stated)) * unstated


def bounds(problem: dict[str, Any], residual: np.ndarray, path: Path) -> list[tuple[float, float]]:
    """The predicted shift and its sd under each of ROWS."""
    with h5py.File(path, "w") as file:
        file.update({**problem, "residual": residual})
    # The adopted row's diagnostics take time, and this row's take the least.
    results = adjust("--problem", path, "--set", "adjust.adopt=stated")
    rows = {row["name"]: row for row in results["rows"]}
    return [(rows[name]["predicted_shift"][0], rows[name]["predicted_sd"][0]) for name in ROWS]


def main(path: str, samples: str = "100") -> None:
    rng = np.random.default_rng(1)
    print(f"{'coverage in % with κ =':26}", *(f"{factor:11.2f}" for factor in FACTORS))
    with tempfile.TemporaryDirectory() as folder:
        problem = small_problem(path, Path(folder))
        for truth, sizes in TRUTHS.items():
            covariance = true_covariance(problem, *sizes)
            gain = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
            miss = NormalDist(0, np.sqrt(covariance[-1, -1] - gain @ covariance[:-1, -1]))
            draws = rng.multivariate_normal(np.zeros(len(gain)), covariance[:-1, :-1], int(samples))
            chances = 100 * np.array([
                [[miss.cdf(shift + factor * sd - gain @ residual) for factor in FACTORS]
                 for shift, sd in bounds(problem, residual, Path(folder) / "p.h5")]
                for residual in draws])
            errors = chances.std(axis=0) / np.sqrt(len(draws))
            for row, means, row_errors in zip(ROWS, chances.mean(axis=0), errors):
                print(f"{truth:18}{row:8}", *map("{:5.1f} ± {:3.1f}".format, means, row_errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
