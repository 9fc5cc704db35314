"""Any number of ranks gives the same bits, and no rank is left waiting."""

import os
from pathlib import Path

import h5py
import pytest
from conftest import MPI_ENVIRONMENT, PROGRAM
from runs_support import (  # noqa: F401
    EVERY_TIME, KINDS, bits, each_kind, files_in, inputs, under_way,
)


@each_kind
def test_one_two_and_three_ranks_give_the_same_bits(abic, words):
    answers = []
    for ranks in (None, 2, 3):
        results = abic.json(*words, "--samples", 20001, "--output", f"{ranks}.h5", "--timing",
                            ranks=ranks)
        assert (results.pop("timing")["merges"] > 0) == (ranks is not None)
        answers.append((bits(results), (abic.folder / f"{ranks}.h5").read_bytes()))
    assert answers[0] == answers[1] == answers[2]


def test_long_messages_over_tcp_give_the_same_bits(abic):
    words = (*KINDS["kept"], "--samples", 50000, "--output")
    abic.run(*words, "alone.h5")
    abic.run(*words, "tcp.h5", ranks=3,
             env={"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"})
    assert (abic.folder / "tcp.h5").read_bytes() == (abic.folder / "alone.h5").read_bytes()


@pytest.mark.parametrize("kind", ["kept", "closure"])
def test_more_ranks_than_samples(abic, kind):
    words = (*KINDS[kind], "--samples", 3, "--output")
    assert bits(abic.json(*words, "four.h5", ranks=4)) == bits(abic.json(*words, "one.h5"))
    with h5py.File(abic.folder / "four.h5") as file:
        assert file.attrs["samples"] == 3
        assert kind == "closure" or file["samples/residual"].shape == (3, 6)


@pytest.mark.parametrize("kind", ["kept", "closure"])
def test_only_the_root_needs_the_files(abic, kind):
    (abic.folder / "empty").mkdir()
    words = (*KINDS[kind], "--json", "--output", "out.h5")
    abic.run(*words, ":", "-n", 2, "--wdir", abic.folder / "empty", PROGRAM, *words, ranks=1)
    assert os.listdir(abic.folder / "empty") == []
    assert abic.json(*words[:2], "--output", "out.h5")["resumed_from"] == 2100


def test_blas_threads_change_nothing(abic, jobs, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    words = ("study", jobs / "paper.toml", "--samples", 2000)
    one_thread = abic.json(*words, env={"OPENBLAS_NUM_THREADS": "1"})
    assert bits(abic.json(*words, ranks=4)) == bits(one_thread)
    with under_way(abic, *KINDS["study"], *EVERY_TIME) as process:
        assert len(os.listdir(f"/proc/{process.pid}/task")) == 1


@pytest.mark.parametrize("launcher", [
    {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "1"},
    {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"},
    {"PMI_SIZE": "4", "PMI_RANK": "1", **MPI_ENVIRONMENT},
])
def test_tasks_that_each_believe_they_are_alone_stop_with_the_remedy(abic, launcher):
    before = files_in(abic.folder)
    message = abic.refusal(*KINDS["study"], "--output", "out.h5", env=launcher)
    assert "1 rank of 4 tasks" in message and "srun --mpi=pmix" in message and "mpirun" in message
    assert files_in(abic.folder) == before


def test_a_serial_command_or_mpirun_in_an_allocation_runs(abic):
    abic.run(*KINDS["study"], env={"SLURM_NTASKS": "4"})
    abic.run(*KINDS["study"], env={"SLURM_NTASKS": "4", "SLURM_STEP_NUM_TASKS": "1"})
    abic.run(*KINDS["study"], env={"SLURM_STEP_NUM_TASKS": "4"}, ranks=1)


def test_bad_input_on_the_root_or_another_rank_gives_one_message(abic):
    assert "missing.toml" in abic.refusal("study", "missing.toml", ranks=3)
    assert "no/out.h5" in abic.refusal(*KINDS["closure"], "--output", "no/out.h5", ranks=3)
    second = (":", "-n", 1, "env", "ABIC_VECTORS=none", PROGRAM, *KINDS["study"])
    assert "ABIC_VECTORS" in abic.refusal(*KINDS["study"], *second, ranks=2)


def test_an_error_in_mid_run_on_each_rank_in_turn(abic, monkeypatch):
    unit_tests = Path(PROGRAM).parent / "tests" / "abic_runner_tests"
    if not unit_tests.exists():
        pytest.skip("the unit tests are not built")
    monkeypatch.setattr("conftest.PROGRAM", unit_tests)
    result = abic.run("--gtest_filter=OnRanks.*", "--gtest_color=no", ranks=3)
    assert result.stdout.count("[  PASSED  ] 2 tests") == 3
