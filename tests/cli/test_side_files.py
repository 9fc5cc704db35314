"""A user's file is never lost for having the name of an output's side file."""

import shutil

import pytest
from runs_support import CLOSURE, KINDS, write_inputs

USERS_TEXT = "a user's own file\n"


@pytest.fixture(autouse=True)
def inputs(abic):
    write_inputs(abic)


@pytest.mark.parametrize("words", [
    KINDS["study"], KINDS["closure"], ("adjust", "study.toml"), ("synth", "--parameters", 70),
])
def test_files_beside_the_output_are_left_alone(abic, words):
    others = [abic.write(f"out{ending}", USERS_TEXT) for ending in (".samples", ".lock")]
    for again in ((), ("--overwrite",)):
        abic.run(*words, "--output", "out", *again)
    assert [path.read_text() for path in others] == [USERS_TEXT] * 2


@pytest.mark.parametrize("ending", [".samples", ".lock", ".draft-0123abcd"])
def test_an_input_of_such_a_name_is_left_alone(abic, ending):
    problem = shutil.copy(abic.folder / "problem.h5", abic.folder / f"out{ending}")
    job = abic.write(f"other{ending}", CLOSURE)
    for stale_lock in ("out.lock", "other.lock"):
        (abic.folder / stale_lock).touch()
    abic.run(*KINDS["study"], "--problem", problem, "--output", "out")
    abic.run("closure", job, "--output", "other")
    assert problem.read_bytes() == (abic.folder / "problem.h5").read_bytes()
    assert job.read_text() == CLOSURE


def test_an_empty_job_is_not_taken_for_a_lock(abic):
    job = abic.write("out.lock", "")
    abic.run("adjust", job, "--problem", "problem.h5", "--output", "out")
    assert job.exists()


@pytest.mark.parametrize("more", [(), ("--overwrite",), ("--dry-run",)])
def test_kept_samples_do_not_take_a_users_file(abic, more):
    other = abic.write("out.samples", USERS_TEXT)
    assert "out.samples: is in the way" in abic.refusal(*KINDS["kept"], "--output", "out", *more)
    assert other.read_text() == USERS_TEXT and not (abic.folder / "out").exists()


def test_a_folder_or_a_link_of_such_a_name_is_left_alone(abic):
    (abic.folder / "out.lock").mkdir()
    (abic.folder / "out.samples").symlink_to(abic.write("empty", ""))
    abic.run(*KINDS["study"], "--output", "out")
    assert (abic.folder / "out.lock").is_dir() and (abic.folder / "out.samples").is_symlink()
