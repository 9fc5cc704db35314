"""Benchmarks of the readers of SCALE's libraries and HDF5 files, on synthetic data."""

import gzip
import sys
from collections.abc import Iterator

import numpy as np

from common import ROOT, Bench, Line, duration

sys.path.append(str(ROOT / "tests" / "cli"))
import nuclear_files  # noqa: E402

ENERGIES = list(np.geomspace(1e-5, 2e7, 253))
REACTIONS = (2, 4, 16, 18, 102, 452)
CORRELATED = ((2, 4), (2, 18), (2, 102), (18, 102))


def zaids(count: int) -> list[int]:
    return [1000 * (10 + i // 6) + 30 + i % 6 for i in range(count)]


def library(nuclides: int) -> nuclear_files.Coverx:
    """Each nuclide has ten full matrices, about as many as in SCALE's libraries."""
    distances = abs(np.subtract.outer(np.arange(252), np.arange(252)))
    own = 1e-3 * 0.98**distances
    one = {**{(mt, mt): own for mt in REACTIONS}, **{pair: -0.2 * own for pair in CORRELATED}}
    return nuclear_files.Coverx(ENERGIES, {
        (zaid, mt, zaid, other): one[mt, other]
        for zaid in zaids(nuclides) for mt, other in sorted(one)})


def reading_rates(bench: Bench) -> Iterator[Line]:
    def line(name: str, size: int) -> Line:
        rate = f"{size / 1e6 / bench.run('inspect', 'file', '--json', repeats=3).wall:.0f} MB/s"
        return Line(f"inspect, {name} of {size / 1e6:.0f} MB", rate, "", rate)

    path, rng = bench.folder / "file", np.random.default_rng(0)
    yield line("binary COVERX", path.write_bytes(library(40).binary()))
    yield line("COVERX cards", path.write_text(library(4).cards()))
    yield line("dense COVERX", path.write_text(library(4).dense()))
    profiles = {(zaid, mt): rng.normal(size=252) / 100 for zaid in zaids(450) for mt in range(18)}
    text = nuclear_files.sdf(ENERGIES, profiles).encode()
    path.write_bytes(gzip.compress(text, 6))
    yield line("gzipped .sdf, unpacked", len(text))
    # Most profiles of a large file are those of single regions.
    profiles = {(zaid, mt): rng.normal(size=252) for zaid in zaids(450) for mt in range(50)}
    nuclear_files.write_sdf_hdf5(path, ENERGIES, profiles, units=[mt // 6 for _, mt in profiles])
    yield line("HDF5 .sdf", path.stat().st_size)


def whole_library(bench: Bench, in_use: int = 30, systems: int = 20) -> Iterator[Line]:
    with open(bench.folder / "library", "wb") as file:
        file.writelines(library(450).binary_pieces())
        size = file.tell()
    rng = np.random.default_rng(0)
    for i in range(systems):
        bench.write(f"case{i}.sdf", nuclear_files.sdf(ENERGIES, {
            (zaid, mt): rng.normal(size=252) / 1000
            for zaid in zaids(450)[::450 // in_use] for mt in REACTIONS}))
    job = bench.write("job.toml", 'targets = "case*.sdf"\ncovariances = "library"')
    timing = bench.run("import", job, "--output", "library.h5")
    yield Line(f"import, {in_use} of 450 nuclides in 252 groups from {size / 1e9:.1f} GB of COVERX",
               duration(timing.wall), "", f"{timing.peak_mib:.0f} MiB")


BENCHMARKS = {"scale-readers": reading_rates, "coverx-import": whole_library}
