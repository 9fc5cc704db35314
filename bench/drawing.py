"""The time that a report takes."""

from collections.abc import Iterator

from common import ROOT, Bench, Line, duration


def report(bench: Bench) -> Iterator[Line]:
    bench.run("study", ROOT / "jobs" / "paper.toml", "--output", "paper.h5")
    seconds = duration(bench.run("report", "paper.h5", "--output", "paper.html", repeats=3).wall)
    yield Line("The report of the paper's job", seconds, "", seconds)


BENCHMARKS = {"report": report}
