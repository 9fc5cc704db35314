"""Signals, kills, full disks and damaged files. ABIC_KILLS=120 asks for the long run of kills."""

import contextlib
import ctypes
import os
import random
import re
import resource
import signal
import time

import h5py
import pytest
from runs_support import (  # noqa: F401
    ENDLESS, EVERY_TIME, KINDS, assert_ends_as_a_straight_run, each_kind, ending, files_in, inputs,
    rank_ids, saved_samples, stopped, under_way, wait_until,
)

OUT = ("--output", "out.h5")
KILLS = int(os.environ.get("ABIC_KILLS", 9))


@pytest.mark.parametrize("kind, number, ranks, target", [
    ("study", signal.SIGTERM, None, "all"),
    ("kept", signal.SIGINT, None, "all"),
    ("closure", signal.SIGUSR1, None, "all"),
    ("kept", signal.SIGTERM, 3, "all"),
    ("closure", signal.SIGINT, 2, "last"),
    ("study", signal.SIGUSR1, 2, "launcher"),
])
def test_a_signal_saves_the_run_and_gives_status_75(abic, kind, number, ranks, target):
    with under_way(abic, *KINDS[kind], *EVERY_TIME, ranks=ranks) as process:
        ids = rank_ids(process)
        for each in {"all": ids, "last": ids[-1:], "launcher": [process.pid]}[target]:
            # The first signal can end them all before the last is sent.
            with contextlib.suppress(ProcessLookupError):
                os.kill(each, number)
        status, messages = ending(process)
    assert status == 75
    assert f"stopped with {saved_samples(abic.folder / 'out.h5')} of {ENDLESS}" in messages[-1]
    assert_ends_as_a_straight_run(abic, *KINDS[kind])


def test_a_signal_saves_what_no_checkpoint_has_yet(abic):
    side_file = abic.folder / "out.h5.samples"
    words = (*KINDS["kept"], "--samples", ENDLESS, *OUT, "--checkpoint-seconds", 1e6)
    with abic.start(*words) as process:
        try:
            wait_until(lambda: side_file.exists() and side_file.stat().st_size, process)
            assert not (abic.folder / "out.h5").exists()
        finally:
            process.terminate()
        assert ending(process)[0] == 75
    assert saved_samples(abic.folder / "out.h5") > 0
    assert_ends_as_a_straight_run(abic, *KINDS["kept"], ranks=2)


def test_ending_mpirun_itself_leaves_a_checkpoint(abic):
    with under_way(abic, *KINDS["kept"], *EVERY_TIME, ranks=2) as process:
        ids = rank_ids(process)
        process.terminate()
        ending(process)
    wait_until(lambda: all(state_of(each) in "ZX" for each in ids))
    assert_ends_as_a_straight_run(abic, *KINDS["kept"])


def state_of(process_id):
    try:
        with open(f"/proc/{process_id}/stat") as file:
            return file.read().rpartition(")")[2].split()[0]
    except OSError:
        return "X"


def is_held_in_a_write(root, folder):
    os.kill(root, signal.SIGSTOP)
    wait_until(lambda: state_of(root) == "T")
    if any(folder.glob("out.h5.draft-*")):
        return True
    os.kill(root, signal.SIGCONT)
    return False


@each_kind
def test_kills_at_random_moments_lose_no_bit(abic, words):
    chance = random.Random(f"{words} {KILLS}")
    output, ranks = abic.folder / "out.h5", None
    for kill in range(KILLS // len(KINDS)):
        victim = ("root", "another rank", "root in a write")[kill % 3]
        choices = (2, 3, 4) if victim == "another rank" else (None, 2, 3)
        ranks = chance.choice([count for count in choices if count != ranks])
        interval = 0 if victim == "root in a write" else chance.choice([0, 0.03])
        with under_way(abic, *words, "--checkpoint-seconds", interval, ranks=ranks) as process:
            ids, saved = rank_ids(process), saved_samples(output)
            time.sleep(chance.uniform(0, 0.1))
            if victim == "root in a write":
                wait_until(lambda: is_held_in_a_write(ids[0], abic.folder), process)
            os.kill(chance.choice(ids[1:]) if victim == "another rank" else ids[0], signal.SIGKILL)
            assert ending(process)[0] != 0
        wait_until(lambda: all(state_of(each) in "ZX" for each in ids))
        assert saved_samples(output) >= saved
        if kill % 10 == 9:
            assert_ends_as_a_straight_run(abic, *words)
    assert_ends_as_a_straight_run(abic, *words, ranks=3 if ranks == 2 else 2)


def limit_file_size(process_id, size):
    """A write then fails as it does on a full disk."""
    resource.prlimit(process_id, resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("kind, ranks", [("study", None), ("kept", 3), ("closure", 2)])
def test_a_disk_that_fills_in_mid_run_leaves_the_last_checkpoint(abic, kind, ranks):
    with under_way(abic, *KINDS[kind], *EVERY_TIME, ranks=ranks) as process:
        limit_file_size(rank_ids(process)[0], 5000)
        status, messages = ending(process)
    assert status == 1 and len(messages) == 1
    assert re.fullmatch(r"abic: \S*out.h5\S*: cannot be written: File too large", messages[0])
    assert not any(abic.folder.glob("out.h5.draft*"))
    assert_ends_as_a_straight_run(abic, *KINDS[kind])


def test_a_full_disk_at_any_point_of_an_extension_leaves_the_finished_run(abic):
    abic.run(*KINDS["kept"], "--samples", 1000, *OUT)
    abic.run(*KINDS["kept"], "--output", "straight.h5")
    before = files_in(abic.folder)
    size = len(before["straight.h5"])
    for room in (0, size // 4, size // 2, size * 9 // 10, size - 1):
        run = abic.run(*KINDS["kept"], *OUT, status=1, preexec_fn=lambda: limit_file_size(0, room))
        assert run.stderr.count("cannot be written: File too large\n") == 1
        assert files_in(abic.folder) == before


def obey_permissions():
    """Takes from root its right to write anywhere. For others it fails, and is not needed."""
    drop_capability, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)


def test_an_unwritable_folder_leaves_the_last_checkpoint(abic):
    try:
        with under_way(abic, *KINDS["study"], *EVERY_TIME, preexec_fn=obey_permissions) as process:
            abic.folder.chmod(0o555)
            assert ending(process) == (1, ["abic: out.h5: cannot be written: Permission denied"])
        message = abic.refusal(*KINDS["study"], *OUT, preexec_fn=obey_permissions)
        assert message == "abic: out.h5: cannot be written: Permission denied"
    finally:
        abic.folder.chmod(0o755)
    assert_ends_as_a_straight_run(abic, *KINDS["study"])


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1:]


def place_of(path, dataset):
    with h5py.File(path) as file:
        return file[dataset].id.get_offset()


def assert_refused_untouched(abic, cause, **options):
    before = files_in(abic.folder)
    message = abic.refusal(*KINDS["kept"], "--samples", ENDLESS, *OUT, **options)
    assert message.startswith("abic: out.h5") and cause in message and "--overwrite" in message
    assert files_in(abic.folder) == before


def test_a_damaged_checkpoint_or_side_file_is_refused_and_left_alone(abic):
    stopped(abic, *KINDS["kept"])
    sound = files_in(abic.folder)
    file, side_file = sound["out.h5"], sound["out.h5.samples"]
    tallies = place_of(abic.folder / "out.h5", "checkpoint/tallies")
    for name, damaged, cause in (
        ("out.h5", flipped(file, tallies), "damaged"),
        ("out.h5", file[:len(file) // 2], "truncated"),
        ("out.h5", flipped(file, 60), "cannot be read"),
        ("out.h5", bytes(len(file)), "not an HDF5 file"),
        ("out.h5.samples", flipped(side_file, 100), "out.h5.samples are damaged"),
        ("out.h5.samples", side_file[:-1], "out.h5.samples are damaged"),
    ):
        abic.write(name, damaged)
        # HDF5 itself leaks a header whose checksum is wrong.
        env = {"ASAN_OPTIONS": "detect_leaks=0"} if cause == "cannot be read" else {}
        assert_refused_untouched(abic, cause, env=env)
        abic.write(name, sound[name])
    (abic.folder / "out.h5.samples").unlink()
    assert_refused_untouched(abic, "out.h5.samples cannot be opened", ranks=2)
    abic.write("out.h5.samples", side_file + b"the start of a block")
    assert_ends_as_a_straight_run(abic, *KINDS["kept"])


def test_damaged_texts_which_hdf5_does_not_check_are_never_read(abic):
    stopped(abic, *KINDS["closure"])
    data = bytearray((abic.folder / "out.h5").read_bytes())
    heap = data.index(b"GCOL")
    data[heap + 16:heap + 400] = random.Random(1).randbytes(384)
    abic.write("out.h5", bytes(data))
    assert_ends_as_a_straight_run(abic, *KINDS["closure"])


def test_damaged_samples_in_a_finished_file_are_not_extended(abic):
    abic.run(*KINDS["kept"], *OUT)
    path = abic.folder / "out.h5"
    path.write_bytes(flipped(path.read_bytes(), place_of(path, "samples/residual")))
    assert_refused_untouched(abic, "kept samples are damaged")
