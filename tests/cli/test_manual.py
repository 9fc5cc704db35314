"""Runs every job under jobs/, and the examples of the manual.

The examples of a page run in order, in a scratch folder that holds a copy of jobs/. A block marked
sh or python is run, and one whose first line is "# file: NAME" is saved as NAME.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import IS_SANITIZED, MPI_ENVIRONMENT, PROGRAM, ROOT

# A second stage needs the results of a first, so the examples of its page run it.
JOBS = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("jobs/**/*.toml")
              if "result =" not in path.read_text())
PAGES = sorted(str(path.relative_to(ROOT))
               for path in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def command_of(job):
    keys = tomllib.loads(job.read_text())
    if "sizes" in keys:
        return "closure"
    if "data" in keys or "fits" in keys:
        return "average"
    return "import" if "experiments" in keys else "study"


@pytest.mark.parametrize("job", JOBS)
def test_job_runs(abic, job):
    command = command_of(ROOT / job)
    few = ["--samples", 20] if command in ("study", "closure") else []
    results = abic.json(command, ROOT / job, *few, "--output", "out.h5")
    if command == "import":
        results = abic.json("adjust", "--problem", "out.h5")
    assert results["averages" if command == "average" else "rows"]


def examples_of(page):
    for block in BLOCK.finditer(page):
        indent, language, body = block.groups()
        yield language, re.sub(f"(?m)^{indent}", "", body)


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(tmp_path, page):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    environment = {
        **os.environ,
        **MPI_ENVIRONMENT,
        "PATH": os.pathsep.join(
            [str(Path(PROGRAM).parent), str(Path(sys.executable).parent), os.environ["PATH"]]
        ),
        # More ranks than cores, as Open MPI 4 and 5 allow it.
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    for language, body in examples_of((ROOT / page).read_text()):
        if saved := re.match(r"# file: (\S+)\n", body):
            (tmp_path / saved[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / saved[1]).write_text(body[saved.end():])
        elif language == "python" and IS_SANITIZED:
            pytest.skip("Python cannot load an extension that was built with AddressSanitizer")
        elif language in INTERPRETERS:
            result = subprocess.run(
                [*INTERPRETERS[language], body], cwd=tmp_path, env=environment, timeout=300,
                stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
            )
            assert result.returncode == 0, f"{body}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    prose = re.sub("`[^`]*`", "", BLOCK.sub("", (ROOT / page).read_text()))
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", prose)
    assert [name for name in targets if not ((ROOT / page).parent / name).exists()] == []
