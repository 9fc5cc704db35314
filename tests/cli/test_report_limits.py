"""abic report when the disk is full, and the notes on its pages."""

import os
import resource
import subprocess

import h5py
import pytest
from conftest import ROOT

REPORT = ["report", "r.h5", "--output"]


@pytest.fixture
def small(abic, jobs):
    abic.run("average", jobs / "average/fits.toml", "--output", "r.h5")


@pytest.mark.parametrize("size", [0, 10_000])
def test_limit_on_file_sizes(abic, small, size):
    result = abic.run(*REPORT, "r.html", "--figures", "f", status=1,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    assert result.stderr == "abic: r.html: cannot be written: File too large\n"
    assert os.listdir(abic.folder) == ["r.h5"]


@pytest.mark.parametrize("words", [["tiny/r.html"], ["r.html", "--figures", "tiny/new/f"]])
def test_full_disk(abic, small, words):
    (abic.folder / "tiny").mkdir()
    # The mount is seen by this one command alone, and ends with it.
    script = 'mount -t tmpfs -o size=8k none tiny || exit 9; "$@"; s=$?; ls -A tiny; exit $s'
    wrapper = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, "-"]
    if subprocess.run([*wrapper, "true"], cwd=abic.folder, capture_output=True).returncode != 0:
        pytest.skip("no tmpfs can be mounted here")
    result = abic.run(*REPORT, *words, status=1, wrapper=wrapper)
    assert result.stderr.endswith(": cannot be written: No space left on device\n")
    assert result.stderr.count("\n") == 1 and result.stdout == ""
    assert sorted(os.listdir(abic.folder)) == ["r.h5", "tiny"]


@pytest.mark.parametrize("name", ["adjust", "average", "finished", "closure"])
def test_every_kind_of_page_has_the_notes(abic, name):
    abic.write("r.h5", (ROOT / f"tests/format_1/{name}.h5").read_bytes())
    with h5py.File(abic.folder / "r.h5", "a") as file:
        file.pop("notes", None)
        file["notes"] = ["mind <this>"]
    abic.run(*REPORT, "r.html")
    assert (abic.folder / "r.html").read_text().count("<li>mind &lt;this&gt;</li>") == 1
