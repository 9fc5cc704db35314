"""Small Monte Carlo runs that the tests start, disturb, and compare with undisturbed ones."""

import contextlib
import os
import time
from pathlib import Path

import h5py
import pytest

# More samples than any test waits for, so a run that is to be disturbed cannot end first.
ENDLESS = 10**12
EVERY_TIME = ("--checkpoint-seconds", 0)
# Open MPI then starts sooner, and does not wait before it ends the rest of a broken job.
QUICK_MPI = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}

# Full sampling is slow enough that an endless run keeps few samples.
STUDY = """
problem = "problem.h5"
sampling = "full"
samples = 2100

[[model]]
name = "true"
kind = "fixed"

[[model]]
name = "scale"
kind = "scale"

[[model]]
name = "eigen"
kind = "eigen"
rank = 2

[[ensemble]]
name = "both"
models = ["scale", "eigen"]
"""

CLOSURE = """
samples = 2100
sizes = [5, 50]

[truth]
formula = "3*x"
x = [1, 2]
noise = 0.5
observables = { slope = 3 }

[[model]]
name = "line"
formula = "a*x"
priors = { a = [0, 10] }

[observables]
slope = "a"
"""

# The words of each kind of run.
KINDS = {
    "study": ("study", "study.toml"),
    "kept": ("study", "study.toml", "--keep-samples"),
    "closure": ("closure", "closure.toml"),
}


def write_inputs(abic):
    abic.write("study.toml", STUDY)
    abic.write("closure.toml", CLOSURE)
    abic.run("synth", "--experiments", 6, "--parameters", 2000, "--targets", 2,
             "--output", "problem.h5")


def wait_until(condition, process=None, seconds=240):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return answer


def saved_samples(path):
    """Zero until there is a file. Once there is one, it must open."""
    if not path.exists():
        return 0
    with h5py.File(path, locking=False) as file:
        return int(file.attrs["samples"])


def rank_ids(process):
    """The process ids of a run's ranks, from the root up."""
    ids = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int((folder / "stat").read_text().rpartition(")")[2].split()[1]) == process.pid:
                variables = (folder / "environ").read_bytes().split(b"\0")
                rank = next(text for text in variables if text.startswith(b"PMIX_RANK="))
                ids[int(rank.partition(b"=")[2])] = int(folder.name)
    return [ids[rank] for rank in sorted(ids)] or [process.pid]


@contextlib.contextmanager
def under_way(abic, *words, **options):
    """An endless run to out.h5, from the moment when it has saved more than the file held."""
    output = abic.folder / "out.h5"
    before = saved_samples(output)
    with abic.start(*words, "--samples", ENDLESS, "--output", "out.h5", **options) as process:
        try:
            wait_until(lambda: saved_samples(output) > before, process)
            yield process
        finally:
            process.terminate()


def ending(process):
    """The status and the messages of a run that is about to end."""
    err = process.communicate(timeout=240)[1]
    return process.returncode, [line for line in err.splitlines() if line.startswith("abic: ")]


def stopped(abic, *words):
    """Leaves a checkpoint in out.h5."""
    with under_way(abic, *words, *EVERY_TIME) as process:
        process.terminate()
        assert ending(process)[0] == 75


def bits(results):
    return {key: value for key, value in results.items() if key not in ("seconds", "resumed_from")}


def files_in(folder):
    return {name: (folder / name).read_bytes() for name in os.listdir(folder)}


def assert_ends_as_a_straight_run(abic, *words, ranks=None):
    """Takes out.h5 a little further, and compares it with a run that nothing disturbed."""
    saved = saved_samples(abic.folder / "out.h5")
    words = (*words, "--samples", saved + 1234, "--output")
    resumed = abic.json(*words, "out.h5", ranks=ranks)
    assert resumed["resumed_from"] == saved
    assert bits(resumed) == bits(abic.json(*words, "straight.h5", "--overwrite"))
    assert (abic.folder / "out.h5").read_bytes() == (abic.folder / "straight.h5").read_bytes()
    assert [path.name for path in abic.folder.glob("out.h5*")] == ["out.h5"]


@pytest.fixture(autouse=True)
def inputs(abic, monkeypatch):
    for name, value in QUICK_MPI.items():
        monkeypatch.setenv(name, value)
    write_inputs(abic)


each_kind = pytest.mark.parametrize("words", KINDS.values(), ids=KINDS)
