"""abic export of factors and covariances, and an adjustment in two steps."""

import csv

import h5py
import numpy as np
import pytest
from conftest import ROOT
from nuclear_files import Coverx, Tape, sdf
from numpy.testing import assert_allclose
from pytest import approx

EDGES = [1e-5, 1.0, 1e5, 2e7]
STATED = '[[model]]\nname = "stated"\nkind = "fixed"\n'
# The last two have no covariances, and the last is an isomer.
REACTIONS = [(92235, 18), (92235, 102), (92235, 452), (92235, 1018), (92238, 4), (92238, 102),
             (92238, 1018), (92238, 2), (1095242, 18)]


def write_library(abic):
    """It has a block between nuclides, prompt nu-bar, spectra, and inelastic levels in a lump."""
    rng = np.random.default_rng(1)
    root = rng.normal(size=(9, 12)) / 100
    m = root @ root.T
    u235 = Tape(92235, 9228, EDGES).values(18, [500, 10, 1.2])
    u235.section(18, {(0, 18): m[:3, :3], (0, 102): m[:3, 3:6], (9237, 102): m[:3, 6:]})
    u235.section(102, {(0, 102): m[3:6, 3:6], (9237, 102): m[3:6, 6:]}).variances(456, [1e-5] * 3)
    u238 = Tape(92238, 9237, EDGES).values(51, [1, 1, 1]).values(851, [1, 2, 3])
    u238.variances(51, [0.01] * 3).lump(52, 851).lump(91, 851)
    u238.section(102, {(0, 102): m[6:, 6:]}).variances(851, [0.02] * 3)
    for name, tape in (("u235", u235), ("u238", u238)):
        # The block between the two spectra will be small enough to pass for an absolute one.
        abic.write(f"{name}.errorr", tape.variances(18, [1e-8] * 3, mf=35).text())
    for i in range(7):
        # The second set of experiments is not sensitive to the capture of U-238.
        seen = [reaction for reaction in REACTIONS if i < 3 or reaction != (92238, 102)]
        abic.write(f"{i}.sdf", sdf(EDGES, {key: rng.normal(size=3) / 10 for key in seen}))
    rows = [f"e{i},{i}.sdf,{1 + rng.normal() / 100},0.001,{1 + rng.normal() / 100},0.0003\n"
            for i in range(6)]
    for name, some in (("all", rows), ("first", rows[:3]), ("second", rows[3:])):
        abic.write(f"{name}.csv", "name,sensitivity,measured,measured_sd,calculated,calculated_sd\n"
                   + "".join(some))
    abic.write("import.toml", 'targets = ["6.sdf"]\ncovariances = ["u235.errorr", "u238.errorr"]\n')
    abic.write("stated.toml", STATED)


def adjust(abic, name, *settings, job=("stated.toml",)):
    options = [word for setting in (f"experiments={name}.csv", *settings)
               for word in ("--set", setting)]
    abic.run("import", "import.toml", *options, "--output", f"{name}-problem.h5")
    return abic.json("adjust", *job, "--problem", f"{name}-problem.h5", "--output", f"{name}.h5")


def factors_in(folder):
    with open(folder / "factors.csv") as file:
        return list(csv.DictReader(file))


def dense_prior(file):
    m = np.zeros((len(file["parameters/mt"]),) * 2)
    for block in file["prior_covariance"].values():
        top, left, (rows, columns) = block.attrs["row"], block.attrs["col"], block.shape
        m[top:top + rows, left:left + columns] = block
    return np.triu(m) + np.triu(m, 1).T


@pytest.mark.parametrize("originals", ["", '"u235.errorr", "u238.errorr", '])
def test_two_steps_equal_one(abic, originals):
    write_library(abic)
    once = adjust(abic, "all")
    adjust(abic, "first")
    assert not abic.run("export", "first.h5", "--covariance", "all", "--output", "first").stderr
    twice = adjust(abic, "second", f'covariances=[{originals}"first/covariance.errorr"]',
                   "factors=first/factors.csv")
    assert twice["repaired_blocks"] == twice["without_covariance"] == []
    for key in ("adjusted", "adjusted_sd", "predicted", "predicted_value_sd"):
        assert twice["targets"][0][key] == approx(once["targets"][0][key], rel=1e-6)
    for name in ("all", "second"):
        abic.run("export", f"{name}.h5", "--output", name)
    found = {(row["name"], row["group"]): row for row in factors_in(abic.folder / "second")}
    for row in factors_in(abic.folder / "all"):
        # What had missing_sd now has all its groups.
        other = found[row["name"], row["group"].replace("0", "2")]
        assert float(other["factor"]) == approx(float(row["factor"]), abs=1e-6)
        assert float(other["sd"]) == approx(float(row["sd"]), rel=1e-5)
        assert other["members"] == row["members"] == "52 91" * (row["mt"] == "851")
    with h5py.File(abic.folder / "second.h5") as file:
        assert 456 in file["library/mt"]


def test_the_tape_takes_the_place_of_a_coverx_librarys_reactions(abic):
    write_library(abic)
    root = np.random.default_rng(2).normal(size=(9, 12)) / 100
    m = (root @ root.T).reshape(3, 3, 3, 3)
    reactions = list(enumerate([(92235, 18), (92235, 102), (92238, 102)]))
    blocks = {one + other: m[i, :, j] for i, one in reactions for j, other in reactions[i:]}
    abic.write("library", Coverx(EDGES, blocks).binary())
    once = adjust(abic, "all", "covariances=library")
    adjust(abic, "first", "covariances=library")
    abic.run("export", "first.h5", "--covariance", "all", "--output", "first")
    twice = adjust(abic, "second", 'covariances=["library", "first/covariance.errorr"]',
                   "factors=first/factors.csv")
    for key in ("adjusted", "adjusted_sd"):
        assert twice["targets"][0][key] == approx(once["targets"][0][key], rel=1e-6)


def test_an_import_of_the_tape_wants_its_factors(abic):
    write_library(abic)
    adjust(abic, "first")
    abic.run("export", "first.h5", "--covariance", "U-235", "--output", "first")
    second = ("import", "import.toml", "--set", "experiments=second.csv", "--output", "p.h5",
              "--set", "covariances=first/covariance.errorr")
    assert 'the key "factors"' in abic.run(*second).stderr
    abic.write("f.csv", "zaid,mt,lower_eV,upper_eV,factor\n92235,18,1,10,1.1\n")
    assert "U-235 fission in group 2 changes at 10 eV" in abic.refusal(
        *second, "--set", "factors=f.csv")


def test_the_tape_has_the_posterior_of_the_adopted_row(abic):
    write_library(abic)
    sd = adjust(abic, "all", job=())["targets"][0]["sd"]
    report = abic.json("export", "all.h5", "--covariance", "u235,Am-242m", "--output", "out")
    adjust(abic, "first", "covariances=out/covariance.errorr", "missing_sd=0")
    with h5py.File(abic.folder / "all.h5") as file, h5py.File(abic.folder / "first.h5") as back:
        m, h = dense_prior(file), file["posterior/cross_covariance"][()]
        posterior = m - h.T @ file["posterior/kernel"][()] @ h
        zaid, g = file["parameters/zaid"][()], file["posterior/target_sensitivity"][0]
        rows = [*np.flatnonzero(zaid == 92235), *np.flatnonzero(zaid == 95242).repeat(3)]
        assert_allclose(dense_prior(back), posterior[np.ix_(rows, rows)], rtol=6e-6, atol=1e-15)
    chosen = zaid != 92238
    mixed = np.where(np.outer(chosen, chosen), posterior, m * np.outer(~chosen, ~chosen))
    assert report["targets"][0]["sd"] == sd
    assert report["targets"][0]["exported_sd"] == approx(np.sqrt(g @ mixed @ g))
    assert "lacks what was learnt" in report["notes"][0]
    assert 'has no nuclide "Pu-239"' in abic.refusal(
        "export", "all.h5", "--covariance", "Pu-239", "--output", "none")


@pytest.mark.parametrize("correlation, repair, note", [
    (1.00003, "true", "were raised"), (1.01, "false", "is indefinite")])
def test_the_rounding_of_m_does_not_make_the_tape_indefinite(abic, correlation, repair, note):
    write_library(abic)
    m = np.array([[1, correlation, 0], [correlation, 1, 0], [0, 0, 1]]) / 1e4
    abic.write("u235.errorr", Tape(92235, 9228, EDGES).section(18, {(0, 18): m}).text())
    for i in range(7):
        abic.write(f"{i}.sdf", sdf(EDGES, {(92235, 18): [0.1, 0.1, i / 10]}))
    keys = ("covariances=u235.errorr", "missing_sd=0")
    first = adjust(abic, "first", *keys, job=("stated.toml", "--set", f"repair={repair}"))
    assert first["repaired_blocks"] == []
    report = abic.json("export", "first.h5", "--covariance", "all", "--output", "out")
    assert note in report["notes"][0]
    second = adjust(abic, "second", "covariances=out/covariance.errorr", "missing_sd=0")
    assert (second["repaired_blocks"] == []) == (repair == "true")


def test_plain_parameters_have_only_factors(abic):
    abic.write("import.toml", """
        experiments = { name = ["a"], residual = [0.02], measured_sd = [0.01] }
        sensitivity = { "=1+1" = [1.0], "b, c" = [0.0] }
        target_sensitivity = [[1.0, 1.0]]
        prior_covariance = [[1e-4, 0], [0, 1e-4]]""")
    abic.run("import", "import.toml", "--output", "p.h5")
    abic.run("adjust", abic.write("stated.toml", STATED), "--problem", "p.h5", "--output", "a.h5")
    abic.run("export", "a.h5", "--output", "out")
    assert [(row["name"], float(row["factor"])) for row in factors_in(abic.folder / "out")] == [
        ("'=1+1", approx(1.01)), ("b, c", 1)]
    assert "only its factors" in abic.refusal(
        "export", "a.h5", "--covariance", "all", "--output", "o")
    assert "holds no adjustment" in abic.refusal("export", "p.h5", "--output", "o")


def test_a_results_file_of_format_1(abic):
    stored = abic.write("old.h5", (ROOT / "tests/format_1/adjust.h5").read_bytes())
    with h5py.File(stored, "a") as file:
        n = len(file["parameters/sd"])
        labels = {"parameters/zaid": [92235] * n, "parameters/mt": [18] * n,
                  "parameters/group": np.arange(n) + 1,
                  "group_boundaries": np.geomspace(1, 2e7, n + 1)}
        for path, values in labels.items():
            file.pop(path, None)
            file[path] = values
    report = abic.json("export", stored, "--covariance", "all", "--output", "out")
    assert report["targets"][0]["exported_sd"] is None
    abic.run("import", ROOT / "jobs/criticality/import.toml", "--output", "p.h5",
             "--set", "covariances=out/covariance.errorr", "--set", "missing_sd=0")
    with h5py.File(stored) as file, h5py.File(abic.folder / "p.h5") as back:
        assert_allclose(np.diag(dense_prior(back)), file["parameters/sd"][()]**2, rtol=1e-6)


@pytest.mark.parametrize("keys", ['experiments = "all.csv"', 'targets = "6.sdf"'])
def test_a_problem_with_no_target_or_no_experiment(abic, keys):
    write_library(abic)
    abic.write("import.toml", f'{keys}\ncovariances = ["u235.errorr", "u238.errorr"]\n')
    abic.run("import", "import.toml", "--output", "p.h5")
    targets = abic.json("adjust", "--problem", "p.h5", "--output", "a.h5")["targets"]
    report = abic.json("export", "a.h5", "--covariance", "all", "--output", "out")
    assert [t["exported_sd"] for t in report["targets"]] == [approx(t["sd"]) for t in targets]
    assert "U-235 fission" in report["covariance_reactions"]
