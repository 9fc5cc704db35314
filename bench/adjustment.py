"""Benchmarks of abic import, inspect and adjust."""

import sys
import os
import time
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from scipy import linalg, optimize

from common import ROOT, Bench, Line, duration, speedup

sys.path.append(str(ROOT / "tests" / "cli"))
import nuclear_files  # noqa: E402

Array = np.ndarray
EXAMPLE = ROOT / "jobs" / "criticality"
# abic takes at least as many on a problem of this size.
STARTS = 4
# The default models but for robust, which the peer lacks.
FITTED_MODELS = """
problem = "large.h5"
model = [
    { name = "stated", kind = "fixed" },
    { name = "scale", kind = "scale" },
    { name = "per-group", kind = "diagonal", by = "group" },
]
ensemble = [{ name = "all", models = ["stated", "scale", "per-group"] }]
"""


def nuclear_texts(size: int) -> dict[str, str]:
    """Files of about 10 MB for each unit of size. Repeats keep them quick to make."""
    rng, energies = np.random.default_rng(0), list(np.geomspace(1e-5, 2e7, 253))
    profile = nuclear_files.sdf_profile(99999, 2, rng.normal(size=252) / 100)
    profiles = [profile.replace("99999", str(10000 + i)) for i in range(1400 * size)]
    names = [f"mt {mt} xs" for mt in range(50, 90)]
    zais = [10 * (10000 + i) for i in range(50 * size)]
    tape = nuclear_files.Tape(92235, 9228, energies)
    tape.section(2, {(0, 2): rng.normal(size=(252, 252)) / 100})
    return {
        ".sdf": nuclear_files.sdf_header(energies, len(profiles)) + "".join(profiles),
        "Serpent": nuclear_files.serpent(
            energies, zais, names, rng.normal(size=(len(zais), 40, 252)) / 100),
        "ERRORR": tape.text() * 11 * size,
    }


def readers(bench: Bench) -> Iterator[Line]:
    rates: dict[str, list[float]] = {}
    for size in (1, 10):
        for name, text in nuclear_texts(size).items():
            timing = bench.run("inspect", bench.write("file", text), "--json", repeats=3)
            rates.setdefault(name, []).append(len(text) / 1e6 / timing.wall)
    for name, (small, large) in rates.items():
        yield Line(f"inspect, {name} file of 100 MB", f"{large:.0f} MB/s",
                   f"10 MB, with start-up: {small:.0f} MB/s", f"{large:.0f} MB/s")


def small_commands(bench: Bench) -> Iterator[Line]:
    bench.run("import", EXAMPLE / "import.toml", "--output", "example.h5")
    for words in (("inspect", "example.h5"), ("adjust", "--problem", "example.h5")):
        seconds = duration(bench.run(*words, repeats=10).wall)
        yield Line(f"A small {words[0]}", seconds, "", seconds)


def write_import_job(bench: Bench, benchmarks: int = 15) -> Path:
    """Six nuclides have covariances in 33 groups. Each system has 0.6 MB of profiles in 238."""
    rng, zaids = np.random.default_rng(1), [92234, 92235, 92238, 94239, 94240, 94241]
    coarse, fine = (list(np.geomspace(1e-5, 2e7, groups + 1)) for groups in (33, 238))
    reactions = [2, 4, 16, 18, 102]
    for zaid, mat in zip(zaids, [9225, 9228, 9237, 9437, 9440, 9443]):
        tape, roots = nuclear_files.Tape(zaid, mat, coarse), rng.normal(size=(5, 33, 40)) / 300
        for i, mt in enumerate(reactions):
            tape.section(mt, {(0, reactions[j]): roots[i] @ roots[j].T for j in range(i, 5)})
        bench.write(f"{zaid}.errorr", tape.text())
    table = "name,sensitivity,measured,measured_sd,calculated,calculated_sd,group\n"
    for i in range(benchmarks + 1):
        profiles = {(zaid, mt): rng.normal(size=238) / (300 if zaid in zaids else 30_000)
                    for zaid in [*zaids, *range(50112, 50124)] for mt in reactions}
        bench.write(f"{i}.sdf", nuclear_files.sdf(fine, profiles))
        if i > 0:
            table += f"b{i},{i}.sdf,1,0.002,{rng.normal(1, 0.004):.5f},0.0002,g{i % 5}\n"
    bench.write("benchmarks.csv", table)
    return bench.write("import.toml", 'experiments = "benchmarks.csv"\ntargets = ["0.sdf"]\n'
                       f'covariances = {[f"{zaid}.errorr" for zaid in zaids]}\n')


def imported_problem(bench: Bench) -> Iterator[Line]:
    commands = (("import", write_import_job(bench), "--output", "problem.h5"),
                ("adjust", "--problem", "problem.h5", "--output", "adjusted.h5"))
    seconds = duration(sum(bench.run(*words, repeats=3).wall for words in commands))
    yield Line("Import and adjust 15 benchmarks", seconds, "", seconds)


def write_library_problem(path: Path, held: float, r: int = 500, nuclides: int = 250) -> None:
    """Each nuclide has six reactions of 50 groups. An experiment has the share `held` of them."""
    rng, size = np.random.default_rng(1), 300
    groups = rng.integers(0, 10, r)
    rows = rng.normal(size=(r + 1, nuclides, size)) * 3e-3
    rows *= rng.random((r + 1, nuclides, 1)) < held
    residual = rng.normal(size=r) * np.hypot(2e-3, 1e-3 * groups)
    with h5py.File(path, "w") as file:
        for i in range(nuclides):
            root = rng.normal(size=(size, 20)) * 0.01
            block = file.create_dataset(f"prior_covariance/{i}", data=root @ root.T)
            block.attrs.update(row=i * size, col=i * size)
            residual += rows[:r, i] @ (root @ rng.normal(size=20))
        file["sensitivity"], file["target_sensitivity"] = np.split(rows.reshape(r + 1, -1), [r])
        file["experiment_covariance"] = 4e-6 * np.eye(r)
        file["method_covariance"] = 1e-6 * np.eye(r)
        file["residual"], file["experiment_groups"] = residual, groups.astype("S")
        file["parameters/zaid"] = np.repeat(10000 + np.arange(nuclides), size)
        file["parameters/mt"] = np.tile(np.repeat([2, 4, 16, 18, 102, 452], 50), nuclides)


def scipy_fit(base: Array, diagonals: Array, d: Array) -> float:
    """ABIC for Vm = diag(theta @ diagonals), by L-BFGS-B with analytic gradients."""
    diagonals = diagonals / (diagonals @ np.diag(np.linalg.inv(base)))[:, None] * len(d)

    def objective(x: Array) -> tuple[float, Array]:
        factor = linalg.cholesky(base + np.diag(x @ diagonals), lower=True)
        z = linalg.cho_solve((factor, True), d)
        inverse_diagonal = np.diag(linalg.lapack.dpotri(factor, lower=True)[0])
        return 2 * np.log(np.diag(factor)).sum() + d @ z, diagonals @ (inverse_diagonal - z * z)

    q, rng = len(diagonals), np.random.default_rng(0)
    starts = [np.zeros(q), *10 ** rng.uniform(-2, 1, (STARTS - 1, q))]
    fits = (optimize.minimize(objective, x, jac=True, bounds=[(0, None)] * q) for x in starts)
    return min(fit.fun for fit in fits) + len(d) * np.log(2 * np.pi) + 2 * q


def scipy_adjust(path: Path) -> list[float]:
    """The projection by blocks, and the ABIC of the default models that are fitted."""
    with h5py.File(path) as file:
        rows = np.vstack([file["sensitivity"], file["target_sensitivity"]])
        joint = np.zeros((len(rows), len(rows)))
        for block in file["prior_covariance"].values():
            part = rows[:, block.attrs["row"]:][:, :len(block)]
            joint += part @ block[()] @ part.T
        base = joint[:-1, :-1] + file["experiment_covariance"]
        d, groups = file["residual"][()], file["experiment_groups"][()]
        stated = np.diag(file["method_covariance"])
    by_group = np.array([groups == group for group in np.unique(groups)], float)
    return [scipy_fit(base, diagonals, d) for diagonals in (stated[None], by_group)]


def large_problem(bench: Bench) -> Iterator[Line]:
    job = bench.write("fitted.toml", FITTED_MODELS)
    for held, label in ((0.1, "each holding a tenth of the nuclides"), (1.0, "G with no zeros")):
        write_library_problem(bench.folder / "large.h5", held)
        os.sync()
        ours = bench.run("adjust", job, "--json", repeats=3)
        theirs = np.inf
        for _ in range(3):
            start = time.process_time()
            abics = scipy_adjust(bench.folder / "large.h5")
            theirs = min(theirs, time.process_time() - start)
        assert all(row["abic"] < abic + 1e-4 for row, abic in zip(ours.json()["rows"][1:], abics))
        work = f"Adjust 500 experiments by 75,000 parameters, {label}"
        yield speedup(work, ours.cpu, "NumPy and SciPy", theirs)
    full = bench.run("adjust", job, "--output", "adjusted.h5")
    yield Line("The same, with every parameter's sd and M' written", duration(full.cpu), "",
               f"{full.peak_mib:.0f} MiB")


BENCHMARKS = {
    "readers": readers,
    "small-adjust": small_commands,
    "import-adjust": imported_problem,
    "large-adjust": large_problem,
}
