"""An install that has been moved, away from the build and the sources."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAM

BUILD = Path(PROGRAM).parent


@pytest.fixture
def prefix(tmp_path):
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip("the program under test is not in a build folder")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "first"], check=True)
    return (tmp_path / "first").rename(tmp_path / "moved here")


def run(program, *words, folder):
    return subprocess.run([program, *words], cwd=folder, capture_output=True, text=True)


def test_moved_install_runs_its_job_and_draws(prefix, tmp_path):
    # As when a user links the program into ~/bin.
    program = tmp_path / "abic"
    program.symlink_to(prefix / "bin/abic")
    installed = set(prefix.rglob("*"))
    job = prefix / "share/abic/jobs/paper.toml"
    study = run(program, "study", job, "--samples", "50", "--output", "r.h5", folder=tmp_path)
    assert study.returncode == 0, study.stderr
    report = run(program, "report", "r.h5", "--output", "r.html", "--json", folder=tmp_path)
    assert json.loads(report.stdout)["kind"] == "study"
    assert "50 samples" in (tmp_path / "r.html").read_text()
    assert (prefix / "share/doc/abic/docs/report.md").is_file()
    (site,) = prefix.glob("lib/python*/*-packages")
    script = (f"import sys; sys.path.insert(0, {str(site)!r}); import abic; "
              "assert abic.__file__.startswith(sys.path[0]); "
              f"abic.study({str(job)!r}, samples=50).save('python.h5'); "
              "assert abic.load('python.h5').figures()")
    module = run(sys.executable, "-IBc", script, folder=tmp_path)
    assert module.returncode == 0, module.stderr
    assert (tmp_path / "python.h5").read_bytes() == (tmp_path / "r.h5").read_bytes()
    assert (site / "abic/py.typed").exists() and (site / "abic/_core.pyi").exists()
    assert set(prefix.rglob("*")) == installed
    assert not any(path.is_symlink() for path in installed)


def test_program_without_its_share_folder_says_so(prefix, abic, jobs):
    abic.run("average", jobs / "average/fits.toml", "--output", "r.h5")
    shutil.rmtree(prefix / "share")
    report = run(prefix / "bin/abic", "report", "r.h5", "--output", "r.html", folder=abic.folder)
    assert report.returncode == 1 and "share/abic/report/__main__.py is missing" in report.stderr
