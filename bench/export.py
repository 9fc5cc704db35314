"""The benchmark of abic export."""

import sys
from collections.abc import Iterator

import numpy as np

from common import ROOT, Bench, Line

sys.path.append(str(ROOT / "tests" / "cli"))
import ace_files  # noqa: E402


def ace(bench: Bench) -> Iterator[Line]:
    """Ten synthetic tables, of 20,000 energies and 20 inelastic levels each."""
    energies = np.geomspace(1e-11, 20, 20_000)
    rng = np.random.default_rng(0)
    sections = {mt: rng.uniform(1, 2, len(energies)) for mt in (2, 102, *range(51, 71))}
    sections = {1: np.sum(list(sections.values()), 0), 101: sections[102], **sections}
    text = 10 * ace_files.table_text("92235.80c", 92235, ace_files.blocks_of(energies, sections))
    bench.write("u235.ace", text)
    rates = []
    for factor in (1, 1.02):
        bench.write("factors.csv", f"zaid,mt,lower_eV,upper_eV,factor\n92235,1,,,{factor}\n")
        timing = bench.run("export", "factors.csv", "--ace", "u235.ace", "--output", "out",
                           "--overwrite", repeats=3)
        rates.append(len(text) / 1e6 / timing.cpu)
    yield Line(f"export, ACE file of {len(text) / 1e6:.0f} MB, read and written",
               f"{rates[0]:.0f} MB/s", f"with every cross section changed: {rates[1]:.0f} MB/s",
               f"{rates[0]:.0f} MB/s")


BENCHMARKS = {"ace": ace}
