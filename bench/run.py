"""Prints the table of docs/performance.md. Run it through scripts/bench, on an idle machine."""

import argparse
import dataclasses
import tempfile
from pathlib import Path

import adjustment
import averaging
import correlators
import drawing
import export
import large_fits
import libraries
import measurements
import python
import ranks
import robust
import study
import two_stages
from common import Bench

MODULES = (study, ranks, adjustment, measurements, large_fits, robust, libraries, export, averaging,
           correlators, two_stages, drawing, python)
BENCHMARKS = {name: run for module in MODULES for name, run in module.BENCHMARKS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(BENCHMARKS)} (default: all)")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    print("| Work | abic | Against | Result |\n|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for line in BENCHMARKS[name](Bench(Path(folder))):
                print("|", " | ".join(dataclasses.astuple(line)), "|", flush=True)


if __name__ == "__main__":
    main()
