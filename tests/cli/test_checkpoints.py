"""Resuming, extending and refusing, and what a run says as it goes."""

import os
import pty
import re
import signal
import subprocess

import h5py
import pytest
from conftest import PROGRAM
from runs_support import (  # noqa: F401
    CLOSURE, ENDLESS, EVERY_TIME, KINDS, STUDY, assert_ends_as_a_straight_run, bits, each_kind,
    ending, files_in, inputs, saved_samples, stopped, under_way, wait_until,
)

OUT = ("--output", "out.h5")


@each_kind
@pytest.mark.parametrize("samples", [1, 992, 1100])
def test_more_samples_extend_a_finished_run(abic, words, samples):
    abic.run(*words, "--samples", samples, *OUT)
    assert_ends_as_a_straight_run(abic, *words)


@each_kind
def test_the_same_command_prints_the_results_and_writes_nothing(abic, words):
    first = abic.json(*words, *OUT)
    before = (abic.folder / "out.h5").stat()
    again = abic.json(*words, *OUT)
    assert (first["resumed_from"], again["resumed_from"]) == (0, 2100)
    assert bits(again) == bits(first)
    assert "out.h5 holds 2100 samples already" in abic.run(*words, *OUT).stderr
    assert (abic.folder / "out.h5").stat().st_mtime_ns == before.st_mtime_ns


def test_kept_samples_stay_without_the_option_and_can_be_added_later(abic):
    abic.run(*KINDS["study"], "--samples", 1000, *OUT)
    assert "drawn again" in abic.run(*KINDS["kept"], "--samples", 1000, *OUT).stderr
    abic.run(*KINDS["study"], *OUT)
    abic.run(*KINDS["kept"], "--output", "straight.h5")
    assert (abic.folder / "out.h5").read_bytes() == (abic.folder / "straight.h5").read_bytes()


def test_the_identity_is_the_parsed_job_and_not_its_text(abic):
    abic.run(*KINDS["study"], *OUT)
    (abic.folder / "problem.h5").rename(abic.folder / "moved.h5")
    scan = '[[scan]]\nmodel = "scale"\nfrom = 0.1\nto = 10\npoints = 3\n'
    abic.write("other.toml", "# a comment" + STUDY.replace("problem.h5", "moved.h5") + scan)
    assert abic.json("study", "other.toml", *OUT)["resumed_from"] == 2100
    with h5py.File(abic.folder / "out.h5") as file:
        assert file["scans/theta"].shape == (1, 3)


@pytest.mark.parametrize("is_finished", [True, False])
def test_another_study_is_refused_and_nothing_changes(abic, is_finished):
    abic.run(*KINDS["kept"], *OUT) if is_finished else stopped(abic, *KINDS["kept"])
    abic.write("models.toml", STUDY.replace("rank = 2", "rank = 3"))
    for name in ("sensitivity", "experiment_covariance", "method_covariance"):
        copy = abic.write(f"{name}.h5", (abic.folder / "problem.h5").read_bytes())
        with h5py.File(copy, "r+") as file:
            file[name][...] *= 1 + 1e-7
    before = files_in(abic.folder)
    study = (*KINDS["study"], "--samples", ENDLESS)
    for words, cause in (
        ((*study, "--seed", 2), "another seed"),
        ((*study, "--optimizer", "nlopt"), "another optimizer"),
        ((*study, "--sampling", "projected"), "another kind of sampling"),
        ((*study, "--problem", "sensitivity.h5"), "another problem"),
        ((*study, "--problem", "experiment_covariance.h5"), "another problem"),
        ((*study, "--problem", "method_covariance.h5"), "another problem"),
        ((*study, "--seed", 2, "--dry-run"), "another seed"),
        (("study", "models.toml", "--samples", ENDLESS), "another job"),
        ((*KINDS["study"], "--samples", 5), "more than the 5 asked for"),
        (KINDS["closure"], "was not written by abic closure"),
    ):
        message = abic.refusal(*words, *OUT)
        assert re.fullmatch(f"abic: out.h5: .*{cause}.*--overwrite", message)
        assert files_in(abic.folder) == before
    assert abic.json(*KINDS["study"], "--seed", 2, *OUT, "--overwrite")["resumed_from"] == 0
    assert not (abic.folder / "out.h5.samples").exists()


def test_another_closure_test_is_refused_and_nothing_changes(abic):
    abic.run(*KINDS["closure"], *OUT)
    before = (abic.folder / "out.h5").read_bytes()
    assert "another seed" in abic.refusal(*KINDS["closure"], "--seed", 7, *OUT)
    for old, new in (("[0, 10]", "[0, 9]"), ("0.5", "0.4"), ("50]", "51]"), ("= 3 ", "= 2 ")):
        job = abic.write("other.toml", CLOSURE.replace(old, new))
        assert "another job" in abic.refusal("closure", job, *OUT)
    assert (abic.folder / "out.h5").read_bytes() == before


def test_an_input_is_never_replaced(abic):
    for name in ("problem.h5", "study.toml"):
        assert "is an input" in abic.refusal(*KINDS["study"], "--output", name, "--overwrite")


def test_another_kind_of_cpu_goes_on_and_says_so(abic):
    if "vectors: AVX-512" not in abic.run("--version").stdout:
        pytest.skip("this CPU has no AVX-512 to go down from")
    narrow = {"ABIC_VECTORS": "AVX2"}
    abic.run(*KINDS["kept"], "--samples", 1000, *OUT)
    assert "last bits may differ" in abic.run(*KINDS["kept"], *OUT, env=narrow).stderr
    straight = abic.json(*KINDS["study"])
    with h5py.File(abic.folder / "out.h5") as file:
        assert file.attrs["vector_target"] == "AVX-512, AVX2"
        assert file["rows/u"][0] == pytest.approx(straight["rows"][0]["u"], rel=1e-5)
    second = (":", "-n", 1, "env", "ABIC_VECTORS=AVX2", PROGRAM, *KINDS["study"])
    assert "different kinds of CPU" in abic.run(*KINDS["study"], *second, ranks=1).stderr


def test_a_second_run_on_one_output_is_refused(abic):
    with under_way(abic, *KINDS["kept"], *EVERY_TIME) as first:
        first.send_signal(signal.SIGSTOP)
        try:
            assert "another run is writing it" in abic.refusal(*KINDS["kept"], *OUT, "--overwrite")
        finally:
            first.send_signal(signal.SIGCONT)
    assert_ends_as_a_straight_run(abic, *KINDS["kept"])


def test_two_runs_that_no_lock_keeps_apart_leave_a_sound_checkpoint(abic):
    with under_way(abic, *KINDS["kept"], *EVERY_TIME):
        (abic.folder / "out.h5.lock").unlink()
        words = (*KINDS["kept"], *EVERY_TIME, "--samples", ENDLESS, *OUT)
        with abic.start(*words) as second:
            try:
                resumed_from = int(re.search(r"holds (\d+)", second.stderr.readline())[1])
                wait_until(lambda: saved_samples(abic.folder / "out.h5") > resumed_from + 20000)
            finally:
                second.terminate()
            assert ending(second)[0] == 75
    assert_ends_as_a_straight_run(abic, *KINDS["kept"])


@pytest.mark.parametrize("kind, name", [("study", "u"), ("closure", "rms_error")])
def test_precision_stops_at_one_sample_on_any_ranks(abic, kind, name):
    abic.write("job.toml", "precision = 0.01\n" + {"study": STUDY, "closure": CLOSURE}[kind])
    words = (kind, "job.toml", *OUT, "--samples")
    assert "the cap of 2100 samples gave a precision of" in abic.run(*words, 2100).stderr
    results = abic.json(kind, "job.toml", "--samples", ENDLESS)
    assert bits(abic.json(*words, ENDLESS, ranks=3)) == bits(results)
    assert abic.json(*words, ENDLESS)["resumed_from"] == results["samples"]
    with h5py.File(abic.folder / "out.h5") as file:
        assert 0.009 < (file[f"rows/{name}_se"][()] / file[f"rows/{name}"][()]).max() <= 0.01
    estimate = abic.json(kind, "job.toml", "--samples", ENDLESS, "--dry-run")
    assert 1 / 3 < estimate["samples"] / results["samples"] < 3


def test_a_looser_precision_loses_no_samples(abic):
    abic.run(*KINDS["study"], *OUT)
    job = abic.write("job.toml", "precision = 0.5\n" + STUDY)
    assert 2100 <= abic.json("study", job, "--samples", ENDLESS, *OUT)["samples"] < 3000


@each_kind
def test_a_dry_run_writes_nothing_and_knows_the_size(abic, words):
    before = files_in(abic.folder)
    estimate = abic.json(*words, *OUT, "--dry-run")
    assert "core-hours" in abic.run(*words, "--dry-run").stdout
    assert files_in(abic.folder) == before
    assert estimate["core_hours"] == pytest.approx(2100 * estimate["seconds_per_sample"] / 3600)
    assert estimate["memory_bytes"] > 1e7
    abic.run(*words, *OUT)
    assert 0.7 < estimate["output_bytes"] / (abic.folder / "out.h5").stat().st_size < 1.5


def test_a_dry_run_counts_what_a_checkpoint_holds_and_leaves_it(abic):
    stopped(abic, *KINDS["kept"])
    before, saved = files_in(abic.folder), saved_samples(abic.folder / "out.h5")
    estimate = abic.json(*KINDS["kept"], "--samples", saved + 100, *OUT, "--dry-run")
    assert estimate["resumed_from"] == saved
    assert estimate["core_hours"] == pytest.approx(100 * estimate["seconds_per_sample"] / 3600)
    assert files_in(abic.folder) == before


def test_progress_is_one_line_on_a_terminal_and_plain_lines_in_a_log(abic):
    words = (*KINDS["study"], "--samples", str(ENDLESS))
    line = rf"\d+ of {ENDLESS} samples \(0%\), \d+ a second, [\d.]+ h left"
    screen, terminal = pty.openpty()
    with subprocess.Popen([PROGRAM, *words], cwd=abic.folder, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while shown.count(b"left") < 2:
            shown += os.read(screen, 1000)
        process.kill()
    os.close(screen)
    assert re.match(rf"(\r\x1b\[K{line}){{2}}", shown.decode())
    with abic.start(*words) as process:
        logged = process.stderr.readline()
        process.kill()
    assert re.fullmatch(f"abic: {line}\n", logged)
