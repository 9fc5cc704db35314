"""What the benchmarks share. Each is a function of a Bench that yields Lines."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Line:
    """One line of the table."""

    work: str
    ours: str
    against: str
    result: str


@dataclass
class Timing:
    wall: float
    cpu: float
    peak_mib: float
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def speedup(work: str, ours: float, peer: str, theirs: float) -> Line:
    return Line(work, duration(ours), f"{peer}: {duration(theirs)}", f"{theirs / ours:.1f}x")


class Bench:
    """Runs abic in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.program = os.environ.get("ABIC", str(ROOT / "build" / "abic"))

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    def run(self, *words: object, before: Sequence[str] = (), repeats: int = 1) -> Timing:
        """The fastest of several runs. `before` is a launcher, such as env or mpirun."""
        command = [*before, self.program, *map(str, words)]
        return min((self.time(command) for _ in range(repeats)), key=lambda timing: timing.wall)

    def time(self, command: Sequence[str]) -> Timing:
        # A child of this process would inherit its peak memory, so GNU time stands between.
        usage = self.folder / "usage"
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-o", str(usage), "-f", "%U %S %M", *command],
            cwd=self.folder, stdout=subprocess.PIPE, text=True, check=True,
        )
        wall = time.perf_counter() - start
        user, system, peak = map(float, usage.read_text().split())
        return Timing(wall, user + system, peak / 1024, done.stdout)

    def marginal(self, run: Callable[[int], Timing], few: int, many: int) -> float:
        """CPU seconds for each further item, which leaves start-up out."""
        least = [min(run(count).cpu for _ in range(3)) for count in (few, many)]
        return (least[1] - least[0]) / (many - few)
