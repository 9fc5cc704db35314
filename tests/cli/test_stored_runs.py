"""Files that a release wrote must open whole in every later one.

Never write the files in tests/format_1 and format_2 again. If a change fails here, teach it to read
them.
"""

import shutil

import h5py
import numpy as np
import pytest
from conftest import ROOT

PROBLEM = {
    "sensitivity": [[1, 0.2], [0.4, 0.9]],
    "target_sensitivity": [[0.8, 0.5]],
    "prior_covariance": [[1, 0.3], [0.3, 2]],
    "experiment_covariance": [[0.1, 0], [0, 0.2]],
    "method_covariance": [[0.3, 0.1], [0.1, 0.4]],
}


@pytest.fixture(autouse=True)
def stored_files(abic):
    shutil.copytree(ROOT / "tests" / "format_1", abic.folder, dirs_exist_ok=True)
    with h5py.File(abic.folder / "problem.h5", "w") as file:
        file.update({name: np.array(values, float) for name, values in PROBLEM.items()})


def results_in(path):
    found = {}

    def note(name, item):
        # Format 1 stored an empty list of records as a dataset. Notes may name the CPUs.
        is_result = not name.startswith(("checkpoint/", "fits/", "notes"))
        if isinstance(item, h5py.Dataset) and item.size > 0 and is_result:
            found[name] = item[()]

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def assert_same_results(expected, found):
    """But for another CPU's rounding, which can also move a sample to the next bin."""
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=2e-3, atol=1e-4, err_msg=name)
        elif name.startswith("histograms/"):
            np.testing.assert_allclose(found[name], values, atol=2, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, err_msg=name)


@pytest.mark.parametrize("command, name, samples, options", [
    ("study", "finished.h5", 1600, ()),
    ("study", "checkpoint.h5", 496, ("--keep-samples",)),
])
def test_a_stored_run_opens_resumes_and_extends(abic, command, name, samples, options):
    path, stored = abic.folder / name, results_in(abic.folder / name)
    contents = abic.json("inspect", name)
    assert (contents["format_version"], contents["samples"]) == (1, samples)
    assert contents["kind"] == ("checkpoint" if name == "checkpoint.h5" else "results")

    # A comment makes it write the results again, from the stored sums.
    job = abic.folder / f"{command}.toml"
    job.write_text(job.read_text() + "# later\n")
    del stored["job"]
    words = (command, job.name, "--samples")
    assert abic.json(*words, samples, "--output", name)["resumed_from"] == samples
    assert_same_results(stored, results_in(path))

    assert abic.json(*words, 3000, "--output", name)["resumed_from"] == samples
    abic.run(*words, 3000, "--output", "straight.h5", *options)
    assert_same_results(results_in(abic.folder / "straight.h5"), results_in(path))


def test_a_stored_closure_test_opens_and_is_drawn_again(abic):
    path, words = abic.folder / "closure.h5", ("closure", "closure.toml", "--samples")
    stored = path.read_bytes()
    contents = abic.json("inspect", path)
    assert (contents["format_version"], contents["samples"]) == (1, 1600)
    abic.run("report", path, "--output", "page.html")
    assert "holds 1600 samples, more than" in abic.refusal(*words, 1000, "--output", path)
    assert path.read_bytes() == stored

    # A loose precision stops the new run no sooner than the old one ended.
    again = abic.run(*words, 3000, "--output", path, "--set", "precision=0.5")
    assert "its 1600 samples are drawn again" in again.stderr
    assert 1600 <= abic.json("inspect", path)["samples"] < 3000
    extended = abic.json(*words, 3000, "--output", path)
    assert extended["resumed_from"] >= 1600 and extended["rows"] == abic.json(*words, 3000)["rows"]


@pytest.mark.parametrize("command", ["study", "closure"])
def test_a_run_keeps_the_block_size_that_it_began_with(abic, command):
    words = (command, f"{command}.toml", "--samples")
    abic.run(*words, 10, "--output", "other.h5")
    with h5py.File(abic.folder / "other.h5", "r+") as file:
        file["checkpoint"].attrs["block_size"] = 112
    assert abic.json(*words, 1000, "--output", "other.h5", ranks=2)["resumed_from"] == 10
    abic.run(*words, 1000, "--output", "straight.h5")
    straight = results_in(abic.folder / "straight.h5")
    rows = {name: values for name, values in straight.items() if name.startswith("rows/")}
    assert_same_results(rows, results_in(abic.folder / "other.h5"))


@pytest.mark.parametrize("command, samples, change, words", [
    ("study", 130, "model.half.factor=0.6", "its models differ"),
    ("study", 130, "ensemble.two.models.0=by group", "its models differ"),
    ("study", 130, "truth=a/b", "its truth differs"),
    ("closure", 0, "model.line.variations.rest.known=2*c", "another job"),
    ("closure", 0, "seed=2", "another seed"),
    ("closure", 0, "truth.autocorrelation=0.5", "another job"),
    ("closure", 0, "autocorrelation=false", "another job"),
])
def test_every_setting_of_a_stored_run_is_recognised(abic, command, samples, change, words):
    run = (command, f"rich-{command}.toml", "--output", f"rich-{command}.h5", "--samples")
    assert words in abic.refusal(*run, 200, "--set", change)
    assert abic.json(*run, 200)["resumed_from"] == samples
    assert abic.json("inspect", f"rich-{command}.h5")["format_version"] == 2
    assert "was written with another" in abic.refusal(*run, 300, "--set", change)
    assert abic.json(*run, 300)["resumed_from"] == 200


@pytest.mark.parametrize("command, name, samples", [
    ("study", "rich-study", 130), ("closure", "rich-closure", 70), ("closure", "chain", 70),
])
def test_a_run_of_format_2_extends_to_the_results_of_a_straight_run(abic, command, name, samples):
    shutil.copytree(ROOT / "tests" / "format_2", abic.folder, dirs_exist_ok=True)
    words = (command, f"{name}.toml", "--samples", 700, "--output")
    assert abic.json(*words, f"{name}.h5")["resumed_from"] == samples
    abic.run(*words, "straight.h5")
    straight = results_in(abic.folder / "straight.h5")
    rows = {key: values for key, values in straight.items() if key.startswith("rows/")}
    assert rows
    assert_same_results(rows, results_in(abic.folder / f"{name}.h5"))


def test_a_stored_study_keeps_its_histograms_axes(abic):
    """As when another build's pilot has chosen them."""
    with h5py.File(abic.folder / "finished.h5", "r+") as file:
        for kind in ("error", "theta"):
            file[f"histograms/{kind}/edges"][...] *= 4
    stored = results_in(abic.folder / "finished.h5")
    for samples in (2000, 2500):
        abic.run("study", "study.toml", "--samples", samples, "--output", "finished.h5", ranks=2)
        extended = results_in(abic.folder / "finished.h5")
        for name in ("histograms/error/edges", "histograms/theta/edges"):
            np.testing.assert_allclose(extended[name], stored[name], atol=1e-12)
    added = extended["histograms/error/counts"] - stored["histograms/error/counts"]
    # On the wider axis the new counts lie in the middle, which holds only half of the stored ones.
    assert added[..., 42:54].sum() >= 0.95 * added.sum() > 0


@pytest.mark.parametrize("size", [-5, 0, 7, 500, 2**40])
@pytest.mark.parametrize("is_current", [False, True])
def test_a_wrong_block_size_is_refused(abic, size, is_current):
    words = ("study", "study.toml", "--output", "finished.h5", "--samples")
    if is_current:
        abic.run(*words, 1700)
    with h5py.File(abic.folder / "finished.h5", "r+") as file:
        file["checkpoint"].attrs["block_size"] = size
    assert "finished.h5: its checkpoint is damaged" in abic.refusal(*words, 3000)


def test_starting_again_replaces_a_side_file_that_has_no_header(abic):
    abic.run("study", "study.toml", "--samples", 20, "--output", "checkpoint.h5", "--overwrite",
             "--keep-samples")
    assert not (abic.folder / "checkpoint.h5.samples").exists()
