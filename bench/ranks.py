"""Benchmarks of the runner: the paper's job on two ranks, with checkpoints, and on a slow rank."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

from common import Bench, Line, duration
from study import PAPER

SAMPLES = 10_000_000
CORES = sorted(os.sched_getaffinity(0))[:2]
# Each rank keeps to a core of its own, so that a benchmark can slow one of them.
TWO_RANKS = (
    "mpirun", "-n", "2", "--oversubscribe", "--bind-to", "none", "bash", "-c",
    f'cores=({CORES[0]} {CORES[-1]}); exec taskset -c "${{cores[PMIX_RANK]}}" "$@"', "-",
)


def results(bench: Bench, samples: int, *options: object, before: Sequence[str] = ()) -> Any:
    return bench.run("study", PAPER, "--samples", samples, "--json", *options, before=before).json()


def per_sample(bench: Bench, before: Sequence[str] = ()) -> float:
    """Wall time for each further sample, which leaves start-up out."""
    few, many = (
        min(results(bench, samples, before=before)["seconds"] for _ in range(2))
        for samples in (SAMPLES // 100, SAMPLES)
    )
    return float(many - few) / (SAMPLES - SAMPLES // 100)


def ranks(bench: Bench) -> Iterator[Line]:
    alone = per_sample(bench)

    def line(work: str) -> Line:
        ours = per_sample(bench, TWO_RANKS)
        return Line(work, duration(ours), f"one rank: {duration(alone)}", f"{alone / ours:.2f}x")

    yield line("Two ranks, a sample")
    for name, core in (("the root", CORES[0]), ("the other rank", CORES[-1])):
        spin = ["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]
        with subprocess.Popen(spin) as rival:
            try:
                slowed = line(f"The same, with {name} at half speed")
            finally:
                rival.kill()
        yield slowed


def checkpoints(bench: Bench) -> Iterator[Line]:
    timing = results(bench, SAMPLES, "--timing", "--output", "results.h5",
                     "--checkpoint-seconds", 0.25)["timing"]
    each = timing["checkpoint_seconds"] / timing["checkpoints"]
    yield Line("A checkpoint", duration(each), "its interval: 60 s", f"{each / 60:.3%}")


def merges(bench: Bench) -> Iterator[Line]:
    tcp = ("env", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo")
    for medium, prefix in (("shared memory", ()), ("TCP", tcp)):
        timing = results(bench, SAMPLES, "--timing", before=(*prefix, *TWO_RANKS))["timing"]
        each = timing["merge_seconds"] / timing["merges"]
        # The formula is explained in docs/clusters.md.
        lost = " and ".join(duration(3 * count * each) for count in (1000, 10_000))
        yield Line(f"The root's merge of one run, over {medium}", duration(each), "",
                   f"predicted: 1,000 and 10,000 ranks lose at most {lost}")


BENCHMARKS = {function.__name__: function for function in (ranks, checkpoints, merges)}
