"""Benchmarks of abic adjust where synthetic measurements far outnumber parameters."""

import time
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from scipy import linalg, optimize, sparse
from scipy.sparse.csgraph import connected_components

from common import Bench, Line, duration, speedup

Array = np.ndarray
SCALES = """
problem = "measurements.h5"
model = [
    { name = "stated", kind = "fixed" },
    { name = "normalization", kind = "scale", matrix = "sets" },
    { name = "scatter", kind = "scale", matrix = "I" },
]
"""


def write_measurements(path: Path, sets: int = 300, reactions: int = 10, groups: int = 110) -> None:
    """Data sets of cross sections and of their ratios, each over a range of energies."""
    rng, n = np.random.default_rng(1), reactions * groups
    rows, blocks = [], []
    for size in np.minimum(groups, 1 + rng.exponential(21, sets).astype(int)):
        energies = rng.integers(groups - size + 1) + np.arange(size)
        first, second = groups * rng.choice(reactions, 2, replace=False)
        part = np.zeros((size, n))
        part[np.arange(size), first + energies] = 1
        part[np.arange(size), second + energies] = -rng.integers(2)
        sd = 0.02 * np.exp(0.5 * rng.normal() + 0.2 * rng.normal(size=size))
        near = np.exp(-abs(energies[:, None] - energies) / 20)
        rows.append(part)
        blocks.append(np.outer(sd, sd) * (0.5 * near + 0.5 * np.eye(size)))
    errors = [rng.multivariate_normal(np.zeros(len(b)), b + 5e-5 + 1e-5 * np.eye(len(b)))
              for b in blocks]
    g = np.vstack(rows)
    with h5py.File(path, "w") as file:
        for name, values in {
            "sensitivity": g,
            "prior_covariance": np.eye(n),
            "experiment_covariance": linalg.block_diag(*blocks),
            "matrices/sets": linalg.block_diag(*map(np.ones_like, blocks)),
        }.items():
            file.create_dataset(name, data=values, chunks=(256, 256), compression="gzip")
        file["target_sensitivity"] = np.eye(n)[groups // 2::groups]
        file["residual"] = g @ rng.normal(0, 0.01, n) + np.concatenate(errors)
        file["experiment_groups"] = (g.argmax(axis=1) // groups).astype("S")


def scale_abic(g: sparse.csr_matrix, precision: Array, ve: sparse.csr_matrix,
               term: sparse.csr_matrix, d: Array) -> float:
    """In the parameters' space, after Ve and the term are made diagonal block by block."""
    labels = connected_components(abs(ve) + abs(term))[1]
    sets = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    spectra = [linalg.eigh(term[s][:, s].toarray(), ve[s][:, s].toarray()) for s in sets]
    basis = sparse.block_diag([vectors.T for _, vectors in spectra], format="csr")
    sizes, order = np.concatenate([values for values, _ in spectra]), np.concatenate(sets)
    u, y = basis @ g[order], basis @ d[order]

    def likelihood(log_theta: float) -> float:
        weights = 1 / (1 + np.exp(log_theta) * sizes)
        factor = linalg.cholesky(precision + (u.T @ u.multiply(weights[:, None])).toarray())
        pull = linalg.solve_triangular(factor, u.T @ (weights * y), trans="T")
        logs = 2 * np.log(np.diag(factor)).sum() - np.log(weights).sum()
        return float(logs + weights @ y**2 - pull @ pull)

    least = optimize.minimize_scalar(likelihood, bounds=(-25, 0), method="bounded").fun
    logs = -2 * sum(np.linalg.slogdet(vectors)[1] for _, vectors in spectra)
    return float(least + logs - np.linalg.slogdet(precision)[1] + len(d) * np.log(2 * np.pi) + 2)


def adjustment(bench: Bench) -> Iterator[Line]:
    path = bench.folder / "measurements.h5"
    write_measurements(path)
    ours = bench.run("adjust", bench.write("scales.toml", SCALES), "--json", repeats=3)
    start = time.process_time()
    with h5py.File(path) as file:
        g, ve, sets = (sparse.csr_matrix(file[name][()])
                       for name in ("sensitivity", "experiment_covariance", "matrices/sets"))
        precision, d = linalg.inv(file["prior_covariance"][()]), file["residual"][()]
    terms = sets, sparse.identity(len(d), format="csr")
    abics = [scale_abic(g, precision, ve, term, d) for term in terms]
    theirs = time.process_time() - start
    assert all(row["abic"] < abic + 1e-3 for row, abic in zip(ours.json()["rows"][1:], abics))
    work = f"Adjust {len(d):,} measurements of {g.shape[1]:,} parameters, with all diagnostics"
    yield speedup(work, ours.cpu, "SciPy's fits alone", theirs)
    yield Line("The same, its memory", duration(ours.cpu), "", f"{ours.peak_mib:.0f} MiB")


BENCHMARKS = {"many-measurements": adjustment}
