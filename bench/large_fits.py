"""Benchmarks of fits to hundreds and thousands of synthetic experiments, start to end."""

import time
from collections.abc import Iterator

import h5py
import numpy as np
from scipy import linalg, optimize

from common import Bench, Line, speedup

Array = np.ndarray
JOB = 'problem = "many.h5"\n[[model]]\nname = "m"\nkind = "diagonal"\nby = "group"\n'
PEER = "SciPy, the fits alone, from one start"


def write_problem(bench: Bench, experiments: int, groups: int) -> Array:
    """Most groups scatter more than is stated. It returns each experiment's group."""
    bench.run("synth", "--experiments", experiments, "--parameters", 2800, "--output", "many.h5",
              "--overwrite")
    rng, group = np.random.default_rng(1), np.arange(experiments) * groups // experiments
    sds = 0.003 * rng.random(groups) * (rng.random(groups) < 0.6)
    with h5py.File(bench.folder / "many.h5", "r+") as file:
        file["residual"][...] += sds[group] * rng.normal(size=experiments)
        del file["experiment_groups"]
        file["experiment_groups"] = group.astype("S")
    return group


class Peer:
    """Reads and projects the problem, and fits a variance for each group by L-BFGS-B."""

    def __init__(self, bench: Bench, group: Array) -> None:
        self.group = group
        with h5py.File(bench.folder / "many.h5") as file:
            rows, self.base = file["sensitivity"][()], file["experiment_covariance"][()]
            self.unit = self.base.diagonal().mean()
            self.method, self.residual = file["method_covariance"][()], file["residual"][()]
            product = np.empty_like(rows)
            for block in file["prior_covariance"].values():
                span = slice(block.attrs["row"], block.attrs["row"] + len(block))
                product[:, span] = rows[:, span] @ block[()]
        self.base += product @ rows.T

    def abic(self, d: Array) -> float:
        def objective(u: Array) -> tuple[float, Array]:
            total = self.base.copy()
            total[np.diag_indices_from(total)] += self.unit * np.expm1(u)[self.group]
            factor = linalg.cholesky(total, lower=True, overwrite_a=True, check_finite=False)
            z = linalg.cho_solve((factor, True), d, check_finite=False)
            value = 2 * np.log(factor.diagonal()).sum() + d @ z
            whitener = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
            slopes = np.einsum("ij,ij->j", whitener, whitener) - z * z
            return value, np.bincount(self.group, slopes) * self.unit * np.exp(u)

        q = self.group.max() + 1
        fit = optimize.minimize(objective, np.ones(q), jac=True, bounds=[(0, 30)] * q)
        return float(fit.fun + len(d) * np.log(2 * np.pi) + 2 * q)


def adjustments(bench: Bench) -> Iterator[Line]:
    job = bench.write("many.toml", JOB)
    for work, experiments, groups, source in (
        ("adjust, a variance for each of 1,000 experiments", 1000, 1000, str(job)),
        ("adjust, 2,000 experiments in 100 groups", 2000, 100, str(job)),
        ("adjust with no job, 3,000 experiments in 100 groups", 3000, 100, "--problem=many.h5"),
    ):
        group = write_problem(bench, experiments, groups)
        start = time.process_time()
        peer = Peer(bench, group)
        abic = peer.abic(peer.residual)
        theirs = time.process_time() - start
        ours = bench.run("adjust", source, "--json")
        assert min(row["abic"] for row in ours.json()["rows"] if row["q"] == groups) < abic + 1e-3
        yield speedup(work, ours.cpu, PEER, theirs)


def study(bench: Bench, samples: int = 300) -> Iterator[Line]:
    group = write_problem(bench, 330, 6)
    start = time.process_time()
    peer = Peer(bench, group)
    normals = np.random.default_rng(2).normal(size=(samples, len(group)))
    for d in normals @ np.linalg.cholesky(peer.base + peer.method).T:
        peer.abic(d)
    theirs = time.process_time() - start
    ours = bench.run("study", bench.write("many.toml", JOB), "--samples", samples, "--json")
    yield speedup(f"study, 330 experiments in 6 groups, {samples} samples", ours.cpu, PEER, theirs)


BENCHMARKS = {"large-fits": adjustments, "large-study": study}
