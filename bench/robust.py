"""Benchmarks of the robust model."""

from collections.abc import Iterator

import h5py
import numpy as np

from common import Bench, Line, duration

JOB = 'problem = "problem.h5"\n[[model]]\nname = "robust"\nkind = "robust"\n'


def write_problem(bench: Bench, experiments: int, groups: int) -> None:
    """Every third group has an offset that nobody stated, and one experiment is an outlier."""
    bench.run("synth", "--experiments", experiments, "--parameters", 700, "--output", "problem.h5",
              "--overwrite")
    rng, group = np.random.default_rng(1), np.arange(experiments) * groups // experiments
    with h5py.File(bench.folder / "problem.h5", "r+") as file:
        stated = np.diag(file["experiment_covariance"]) + np.diag(file["method_covariance"])
        errors = (rng.normal(size=groups) * (np.arange(groups) % 3 == 0))[group]
        errors[0] += 5
        file["residual"][...] += np.sqrt(np.median(stated)) * errors
        del file["experiment_groups"]
        file["experiment_groups"] = group.astype("S")


def robust(bench: Bench) -> Iterator[Line]:
    job = bench.write("robust.toml", JOB)
    for experiments, groups in ((15, 5), (560, 60)):
        write_problem(bench, experiments, groups)
        timing = bench.run("adjust", job, "--json", repeats=3)
        error = timing.json()["robust"]["relative_numerical_error"]
        yield Line(f"robust, {experiments} experiments in {groups} groups", duration(timing.cpu),
                   "", f"a numerical error of {error:.1%} of the sd")
    write_problem(bench, 33, 6)
    seconds = duration(bench.marginal(
        lambda samples: bench.run("study", job, "--samples", samples, "--json"), 100, 2100))
    yield Line("robust in a study of 33 experiments, a sample", seconds, "", seconds)


BENCHMARKS = {"robust": robust}
