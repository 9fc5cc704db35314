"""HDF5 reports no error for values that no file stores. abic must not take them for zeros."""

import h5py
import numpy as np
import pytest
from problems import TINY, TWO_MODELS, Dense, write_problem
from pytest import approx

STUDY = ("study", "job.toml", "--problem", "data/p.h5", "--samples", 100)
G = np.array(TINY["sensitivity"])
DIAGONAL = np.diag([4, 2.25])


@pytest.fixture
def without(abic):
    """Opens a problem file, outside the working folder, that lacks one dataset."""
    abic.write("job.toml", TWO_MODELS)
    (abic.folder / "data").mkdir()
    return lambda name: h5py.File(write_problem(abic.folder / "data/p.h5", **{name: None}), "a")


def holds(abic, **changes):
    return abic.json(*STUDY)["reference_variance"] == approx(Dense({**TINY, **changes}).reference)


def never_filled():
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk((1, 1))
    creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    return creation


def test_a_matrix_may_omit_only_chunks_that_are_filled_with_zeros(abic, without):
    def write_diagonal(create):
        with without("prior_covariance") as file:
            matrix = create(file)
            matrix[0, 0], matrix[1, 1] = DIAGONAL.diagonal()

    name, space = "prior_covariance", h5py.h5s.create_simple((2, 2))
    write_diagonal(lambda file: file.create_dataset(name, (2, 2), "f8", chunks=(1, 1)))
    assert holds(abic, prior_covariance=DIAGONAL)
    for create in (
        lambda file: file.create_dataset(name, (2, 2), "f8", chunks=(1, 1), fillvalue=-1),
        lambda file: h5py.Dataset(
            h5py.h5d.create(file.id, name.encode(), h5py.h5t.NATIVE_DOUBLE, space, never_filled())
        ),
    ):
        write_diagonal(create)
        assert "/prior_covariance: 2 of its 4 chunks were never written" in abic.refusal(*STUDY)


@pytest.mark.parametrize("options", [{}, {"chunks": (1, 2)}, {"compression": "gzip"}])
def test_a_dataset_that_was_only_created_is_refused(abic, without, options):
    with without("sensitivity") as file:
        file.create_dataset("sensitivity", (3, 2), "f8", **options)
    assert "/sensitivity: was created, but its values were never" in abic.refusal(*STUDY)


def test_a_list_must_be_whole(abic, without):
    with without("residual") as file:
        file.create_dataset("residual", (3,), "f8", chunks=(2,))[:2] = 1
    assert "/residual: 1 of its 2 chunks" in abic.refusal(*STUDY)


def write_virtual(without, name, shape, parts):
    layout = h5py.VirtualLayout(shape, "f8")
    for where, source in parts:
        layout[where] = source
    with without(name) as file:
        file.create_virtual_dataset(name, layout)


def test_a_virtual_dataset_needs_all_its_sources(abic, without):
    def store(**datasets):
        write_problem(abic.folder / "data/last.h5", datasets)

    write_problem(abic.folder / "data/first.h5", {"g": G[:2]})
    first = (np.s_[:2], h5py.VirtualSource("first.h5", "g", (2, 2)))
    last = (np.s_[2:], h5py.VirtualSource("last.h5", "g", (3, 2))[2:])
    write_virtual(without, "sensitivity", (3, 2), [first, last])
    assert "its source file last.h5 is missing" in abic.refusal(*STUDY)
    store(other=G)
    assert "last.h5: g: is missing" in abic.refusal(*STUDY)
    store(g=G[:2])
    assert "last.h5: g: lacks the shape" in abic.refusal(*STUDY)
    with h5py.File(abic.folder / "data/last.h5", "w") as file:
        file.create_dataset("g", (3, 2), "f8")
    assert "last.h5: g: was created, but" in abic.refusal(*STUDY)
    store(g=G)
    assert holds(abic)
    write_virtual(without, "sensitivity", (3, 2), [first, first])
    assert "the source of 2 of its 6 entries is missing" in abic.refusal(*STUDY)


def test_a_virtual_matrix_may_be_block_diagonal(abic, without):
    write_problem(abic.folder / "data/blocks.h5", {"0": [[4.0]], "1": [[2.25]]})
    parts = [
        (np.s_[i: i + 1, i: i + 1], h5py.VirtualSource("blocks.h5", str(i), (1, 1))) for i in (0, 1)
    ]
    write_virtual(without, "prior_covariance", (2, 2), parts)
    assert holds(abic, prior_covariance=DIAGONAL)


def test_a_virtual_dataset_may_not_be_its_own_source_or_grow(abic, without):
    itself = h5py.VirtualSource(".", "sensitivity", (3, 2))
    write_virtual(without, "sensitivity", (3, 2), [(np.s_[:], itself)])
    assert "source of itself" in abic.refusal(*STUDY)
    write_problem(abic.folder / "data/g.h5", {"g": G})
    layout = h5py.VirtualLayout((3, 2), "f8", maxshape=(None, 2))
    source = h5py.VirtualSource("g.h5", "g", (3, 2), maxshape=(None, 2))
    layout[: h5py.h5s.UNLIMITED] = source[: h5py.h5s.UNLIMITED]
    with without("sensitivity") as file:
        file.create_virtual_dataset("sensitivity", layout)
    assert "grows with its sources" in abic.refusal(*STUDY)


def test_external_storage_must_be_whole(abic, without):
    raw = abic.folder / "g.bin"
    with without("sensitivity") as file:
        file.create_dataset("sensitivity", data=G, external=[(str(raw), 0, h5py.h5f.UNLIMITED)])
    assert holds(abic)
    raw.write_bytes(raw.read_bytes()[:40])
    assert "g.bin, which has 40 bytes of 48" in abic.refusal(*STUDY)
    raw.unlink()
    assert "g.bin, which cannot be read" in abic.refusal(*STUDY)


@pytest.mark.parametrize("kind", [h5py.string_dtype(), "S200"])
def test_names_may_have_lzf_compression_and_must_be_utf8(abic, without, kind):
    def write(*names):
        with without("experiment_names") as file:
            options = {"compression": "lzf", "chunks": (500,), "maxshape": (None,)}
            file.create_dataset("experiment_names", (3,), kind, **options)[:] = names

    write("Jézebel".encode(), b"b", b"c")
    assert abic.json("inspect", "data/p.h5")["experiment_names"] == ["Jézebel", "b", "c"]
    write(b"a", "Jézebel".encode("cp1252"), b"c")
    assert "/experiment_names: entry [1] is not UTF-8" in abic.refusal(*STUDY)
