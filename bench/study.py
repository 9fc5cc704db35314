"""Benchmarks of abic study, on synthetic problems."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np

import yardstick
from common import ROOT, Bench, Line, duration, speedup

PAPER = ROOT / "jobs" / "paper.toml"
FIXED = '[[model]]\nname = "true"\nkind = "fixed"\n'


def synth(bench: Bench, *options: object) -> Path:
    # The built-in problem is an easy one, with one start for every fit. This one needs more.
    bench.run("synth", "--output", "problem.h5", "--seed", 11, *options)
    return bench.folder / "problem.h5"


def per_sample(
    bench: Bench, job: Path, samples: int, *options: object, before: Sequence[str] = ()
) -> float:
    words = ("study", job, "--problem", "problem.h5", *options, "--samples")
    return bench.marginal(lambda n: bench.run(*words, n, before=before), samples // 10, samples)


def paper(bench: Bench) -> Iterator[Line]:
    has_avx512 = "AVX-512" in bench.run("--version").output
    for experiments in (33, 150, 12):
        problem = yardstick.project(synth(bench, "--experiments", experiments))
        peer = yardstick.numpy_seconds(problem)
        work = f"The paper's job, r = {experiments}, a sample"
        ours = per_sample(bench, PAPER, 500_000)
        yield speedup(work, ours, "NumPy", peer)
        if has_avx512:
            ours = per_sample(bench, PAPER, 500_000, before=("env", "ABIC_VECTORS=AVX2"))
            yield speedup("The same, held to AVX2", ours, "NumPy", peer)


def targets(bench: Bench) -> Iterator[Line]:
    seconds = []
    for count in (1, 20):
        synth(bench, "--targets", count)
        seconds.append(per_sample(bench, PAPER, 500_000))
    yield Line("The paper's job with 20 targets", duration(seconds[1]),
               f"one target: {duration(seconds[0])}",
               f"{seconds[1] / seconds[0]:.1f} times the time")


def nlopt(bench: Bench) -> Iterator[Line]:
    peer = yardstick.scipy_seconds(yardstick.project(synth(bench)))
    ours = per_sample(bench, PAPER, 10_000, "--optimizer", "nlopt")
    yield speedup("`--optimizer nlopt`", ours, "SciPy, the paper's method", peer)


def general(bench: Bench) -> Iterator[Line]:
    problem = yardstick.project(synth(bench))
    identity = np.eye(len(problem.base))
    groups = [identity * (problem.groups == name) for name in np.unique(problem.groups)]
    for work, keys, terms in (
        ("`diagonal`", 'kind = "diagonal"', [np.diag(row) for row in identity]),
        ("`diagonal` by group", 'kind = "diagonal"\nby = "group"', groups),
        ("`components`", 'kind = "components"\nmatrices = ["Vm", "Ve", "I"]',
         [problem.method, problem.experiment, identity]),
    ):
        job = bench.write("job.toml", f'[[model]]\nname = "model"\n{keys}\n')
        pilot = bench.run("study", job, "--problem", "problem.h5", "--samples", 2, "--json")
        starts = pilot.json()["fits"][0]["starts"]
        peer = yardstick.gradient_seconds(problem, np.array(terms), starts)
        ours = per_sample(bench, job, 20_000)
        yield speedup(work, ours, f"L-BFGS-B, {starts} starts", peer)


def dense(bench: Bench) -> Iterator[Line]:
    path = synth(bench, "--dense")
    with h5py.File(path, "r+") as file:
        # A component common to all parameters, so that no tile is zero and can be skipped.
        prior = file["prior_covariance"]
        for first in range(0, len(prior), 500):
            prior[first:first + 500] += 1e-6
    os.sync()
    job = bench.write("job.toml", FIXED)
    ours = bench.run("study", job, "--problem", path, "--samples", 2, repeats=3)
    peer = []
    for _ in range(3):
        start = time.perf_counter()
        yardstick.project(path)
        peer.append(time.perf_counter() - start)
    line = speedup("Projecting a dense M, n = 14,230", ours.wall, "NumPy", min(peer))
    line.result += f", {ours.peak_mib:.0f} MiB"
    yield line


def full(bench: Bench) -> Iterator[Line]:
    peer = yardstick.full_sampling_seconds(synth(bench))
    ours = per_sample(bench, PAPER, 30_000, "--sampling", "full")
    yield speedup("`--sampling full`, with the fits", ours, "NumPy, the draws alone", peer)


def keep(bench: Bench) -> Iterator[Line]:
    words = ("study", PAPER, "--samples", 1_000_000, "--output", "results.h5")

    def seconds(*options: str) -> float:
        (bench.folder / "results.h5").unlink(missing_ok=True)
        os.sync()
        return bench.run(*words, *options).wall

    def write_as_many_bytes() -> float:
        path, chunk = bench.folder / "bytes", os.urandom(1 << 20)
        start = time.perf_counter()
        with path.open("wb") as file:
            for _ in range((bench.folder / "results.h5").stat().st_size >> 20):
                file.write(chunk)
            os.fsync(file.fileno())
        taken = time.perf_counter() - start
        path.unlink()
        return taken

    plain = min(seconds() for _ in range(3))
    added = min(seconds("--keep-samples") for _ in range(3)) - plain
    peer = min(write_as_many_bytes() for _ in range(3))
    yield Line("`--keep-samples`, added time", duration(added),
               f"writing as many bytes to disk: {duration(peer)}",
               f"{added / peer:.1f} times that")


def memory(bench: Bench) -> Iterator[Line]:
    synth(bench)
    few, many = (
        bench.run("study", PAPER, "--problem", "problem.h5", "--samples", samples).peak_mib
        for samples in ("1e4", "1e8")
    )
    yield Line("Memory at 1e8 samples", f"{many:.0f} MiB", f"1e4 samples: {few:.0f} MiB",
               f"{many / few:.2f} times")


def start(bench: Bench) -> Iterator[Line]:
    seconds = bench.run("--help", repeats=10).wall
    yield Line("`abic --help`", duration(seconds), "", duration(seconds))


BENCHMARKS = {
    function.__name__: function
    for function in (paper, targets, nlopt, general, dense, full, keep, memory, start)
}
