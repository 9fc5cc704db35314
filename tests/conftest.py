"""Fixtures for the tests that run the program as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("ABIC", str(ROOT / "build" / "abic"))
IS_SANITIZED = b"__asan_init" in Path(PROGRAM).read_bytes()
# The Python package of the same build.
PACKAGES = str(Path(PROGRAM).parent / "python")
sys.path.insert(0, PACKAGES)
os.environ["PYTHONPATH"] = PACKAGES

os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
# Open MPI keeps some memory until exit, by design.
MPI_ENVIRONMENT = {"ASAN_OPTIONS": "detect_leaks=0"}


class Program:
    """Runs abic in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *words, ranks=None, wrapper=(), env=None, **options):
        launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", ranks] if ranks else []
        return subprocess.Popen(
            [str(word) for word in (*launcher, *wrapper, PROGRAM, *words)],
            cwd=self.folder,
            env={**os.environ, **(MPI_ENVIRONMENT if ranks else {}), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            **options,
        )

    def run(self, *words, status=0, **options):
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(timeout=300)
            except subprocess.TimeoutExpired:
                process.terminate()
                raise
        assert process.returncode == status, err
        return subprocess.CompletedProcess(words, status, out, err)

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def refusal(self, *words, status=2, **options):
        """The one message with which it refuses."""
        result = self.run(*words, status=status, **options)
        messages = [line for line in result.stderr.splitlines() if line.startswith("abic: ")]
        assert len(messages) == 1 and result.stdout == "", result.stderr
        return messages[0]

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path


@pytest.fixture
def abic(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def program(tmp_path, monkeypatch):
    """The same for tests of the package, where abic is the module. They work in its folder."""
    monkeypatch.chdir(tmp_path)
    return Program(tmp_path)


@pytest.fixture
def jobs():
    return ROOT / "jobs"


@pytest.fixture
def shared():
    """The independent references and real data, which are not part of the repository."""
    folder = ROOT.parent / "shared"
    if not (folder / "oracle").is_dir():
        pytest.skip("../shared is absent")
    return folder
