"""Runs on a real Slurm and on two hosts, each with the bits of a straight run.

The default suite leaves these out; scripts/test-slurm runs them.
"""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from cli.runs_support import (
    ENDLESS, EVERY_TIME, KINDS, STUDY, assert_ends_as_a_straight_run, ending, saved_samples,
    under_way, wait_until, write_inputs,
)
from conftest import PROGRAM, Program
from slurm.cluster import call, make_hosts, start_slurm

OUT = ("--output", "out.h5")
BOTH_HOSTS = ("--nodes=2", "--ntasks-per-node=2")


@pytest.fixture(scope="module")
def on_second(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    words = make_hosts(folder)
    start_slurm(folder, words)
    os.environ["ABIC"] = PROGRAM
    return words


@pytest.fixture(autouse=True)
def in_a_folder_with_inputs(abic, on_second, monkeypatch):
    write_inputs(abic)
    monkeypatch.chdir(abic.folder)


def assert_is_a_straight_run(abic, *words, output="out.h5"):
    abic.run(*words, "--output", "straight.h5", "--overwrite")
    assert Path(output).read_bytes() == Path("straight.h5").read_bytes()


def submit(*words):
    return call("sbatch", "--parsable", "--output=%x-%a.log", *words).strip()


def outcome(job):
    """Waits for a job, and returns its state and how often it was requeued."""
    wait_until(lambda: not call("squeue", "--noheader", "--jobs", job))
    facts = call("scontrol", "show", "job", job)
    return re.search(r"JobState=(\w+)", facts)[1], int(re.search(r"Restarts=(\d+)", facts)[1])


def log():
    return "".join(path.read_text() for path in Path().glob("*.log"))


def test_a_job_requeues_itself_before_its_time_limit(abic, jobs):
    words = (*KINDS["kept"], "--samples", 1_000_000)
    job = submit(*BOTH_HOSTS, "--time=1", "--signal=USR1@20", jobs / "slurm/requeue.sbatch",
                 *words, *OUT, *EVERY_TIME)
    for requeues in range(2):
        wait_until(lambda: log().count("samples already") == requeues)
        saved = saved_samples(Path("out.h5"))
        wait_until(lambda: saved_samples(Path("out.h5")) > saved)
        # To spare a minute of sampling they stand still. Slurm wakes them as it signals.
        ranks = call("pgrep", "--exact", "abic").split()
        assert len(ranks) == 4, "this PID namespace holds no other abic"
        for rank in ranks:
            os.kill(int(rank), signal.SIGSTOP)
    assert outcome(job) == ("COMPLETED", 2), log()
    assert re.findall(r"stopped with (\d+)", log()) == re.findall(r"holds (\d+)", log())
    assert_is_a_straight_run(abic, *words)


def test_a_preempted_job_goes_on(abic, jobs):
    words = (*KINDS["closure"], "--samples", 500_000)
    job = submit(*BOTH_HOSTS, jobs / "slurm/requeue.sbatch", *words, *OUT, *EVERY_TIME)
    wait_until(lambda: saved_samples(Path("out.h5")))
    call("scontrol", "requeue", job)
    assert outcome(job) == ("COMPLETED", 1), log()
    assert "samples already" in log()
    assert_is_a_straight_run(abic, *words)


def test_a_cancelled_job_saves_its_work_and_stays_cancelled(abic, jobs):
    job = submit(*BOTH_HOSTS, jobs / "slurm/requeue.sbatch", *KINDS["kept"], "--samples", ENDLESS,
                 *OUT)
    side_file = Path("out.h5.samples")
    wait_until(lambda: side_file.exists() and side_file.stat().st_size)
    call("scancel", job)
    assert outcome(job) == ("CANCELLED", 0), log()
    assert saved_samples(Path("out.h5")) > 0
    assert_ends_as_a_straight_run(abic, *KINDS["kept"])


def test_an_array_runs_each_job_and_requeues_one_task_alone(abic, jobs):
    names = ["short job", "long job"]
    for name, samples in zip(names, ("2100", "500000")):
        abic.write(f"{name}.toml", STUDY.replace("2100", samples))
    script = (jobs / "slurm/array.sbatch", "study", *(f"{name}.toml" for name in names))
    job = submit("--array=0-1", "--ntasks=2", *script)
    wait_until(Path("long job.h5.lock").exists)
    call("scancel", "--signal=USR1", f"{job}_1")
    assert [outcome(f"{job}_{task}") for task in (1, 0)] == [("COMPLETED", 1), ("COMPLETED", 0)]
    for name in names:
        assert_is_a_straight_run(abic, "study", f"{name}.toml", output=f"{name}.h5")
    assert outcome(submit(*script))[0] == "FAILED" and "--array=0-1" in log()


@pytest.mark.parametrize("name", ["TERM", "INT", "USR1"])
def test_a_signal_under_srun_gives_status_75(abic, name):
    words = ("srun", "--mpi=pmix", *BOTH_HOSTS, PROGRAM, *KINDS["kept"], "--samples", ENDLESS,
             *OUT, *EVERY_TIME)
    with subprocess.Popen(list(map(str, words)), stderr=subprocess.PIPE, text=True) as srun:
        wait_until(lambda: saved_samples(Path("out.h5")), srun)
        call("scancel", f"--signal={name}", call("squeue", "-h", "--steps", "--format=%i").strip())
        status, messages = ending(srun)
    assert status == 75 and len(messages) == 1
    assert_ends_as_a_straight_run(abic, *KINDS["kept"])


# Under PMI-2, which Debian's Open MPI lacks, MPI itself refuses to start.
@pytest.mark.parametrize("mpi, status, remedy", [("none", 2, "--mpi=pmix"), ("pmi2", 1, "PMIx")])
def test_srun_without_pmix_stops_with_the_remedy(mpi, status, remedy):
    result = subprocess.run(["srun", f"--mpi={mpi}", *BOTH_HOSTS, PROGRAM, *KINDS["study"], *OUT],
                            capture_output=True, text=True, timeout=300)
    assert result.returncode == status and remedy in result.stderr, result.stderr
    assert result.stdout == "" and not list(Path().glob("out.h5*"))


@pytest.mark.parametrize("launcher, ranks", [("mpirun --bind-to none", 4), ("", 1)])
def test_mpirun_or_a_serial_command_in_an_allocation(abic, launcher, ranks):
    words = (*KINDS["kept"], "--samples", "50001")
    command = f"{launcher} {shlex.join([PROGRAM, *words, *OUT, '--timing'])}"
    assert outcome(submit(*BOTH_HOSTS, "--wrap", command)) == ("COMPLETED", 0), log()
    assert ("on 0 merges" in log()) == (ranks == 1)
    assert_is_a_straight_run(abic, *words)


def test_mpirun_in_place_of_the_batch_shell_passes_the_signal_on(abic):
    words = (*KINDS["kept"], "--samples", str(ENDLESS), *OUT, "--checkpoint-seconds", "0")
    command = shlex.join(["exec", "mpirun", "--bind-to", "none", PROGRAM, *words])
    job = submit(*BOTH_HOSTS, "--wrap", command)
    wait_until(lambda: saved_samples(Path("out.h5")))
    call("scancel", "--batch", "--signal=USR1", job)
    outcome(job)
    assert "ExitCode=75:0" in call("scontrol", "show", "job", job), log()
    assert_ends_as_a_straight_run(abic, *KINDS["kept"])


def test_two_hosts_of_which_one_has_the_files(abic, on_second):
    # In place of ssh. On node2 this folder is empty.
    hide = shlex.quote(f'mount -t tmpfs none {abic.folder} && cd {abic.folder} && exec sh -c "$*"')
    shell = abic.write("../remote", f'#!/bin/sh\nshift\nexec {shlex.join(on_second)} '
                                    f'unshare --mount sh -c {hide} - "$@"\n')
    shell.chmod(0o755)
    words = (*KINDS["kept"], "--samples", 100_001)
    received = Path("/proc/net/dev").read_text
    before = int(re.search(r"eth0:\s*(\d+)", received())[1])
    call("mpirun", "--mca", "plm_rsh_agent", shell, "--host", "node1:1,node2:2",
         "--bind-to", "none", PROGRAM, *words, *OUT)
    assert int(re.search(r"eth0:\s*(\d+)", received())[1]) - before > 1e6
    assert_is_a_straight_run(abic, *words)


@pytest.mark.parametrize("kind", ["kept", "closure"])
def test_32_oversubscribed_ranks(abic, kind):
    words = (*KINDS[kind], "--samples", 200_001)
    abic.run(*words, *OUT, ranks=32)
    assert_is_a_straight_run(abic, *words)


@pytest.mark.parametrize("kind", KINDS)
def test_a_disk_that_is_really_full(abic, kind):
    small = Program(abic.folder / "small")
    small.folder.mkdir()
    call("mount", "-t", "tmpfs", "-o", "size=200m", "none", small.folder)
    write_inputs(small)
    with under_way(small, *KINDS[kind], *EVERY_TIME, ranks=2) as process:
        # Each checkpoint frees the room of the last, so this goes on until the run notices.
        with open(small.folder / "filler", "wb", buffering=0) as filler:
            while process.poll() is None:
                with pytest.raises(OSError, match="No space"):
                    while filler.write(bytes(1 << 20)):
                        pass
        status, messages = ending(process)
    assert status == 1 and len(messages) == 1 and "No space left on device" in messages[0]
    (small.folder / "filler").unlink()
    assert_ends_as_a_straight_run(small, *KINDS[kind])
    call("umount", small.folder)
