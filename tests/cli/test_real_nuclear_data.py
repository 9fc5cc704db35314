"""Real files from SCALE, Serpent and NJOY, against values computed independently."""

import json

import numpy as np
import pytest
from nuclear_files import prior_blocks, sdf
from pytest import approx


def check_adjustment(abic, folder, problem, prior_tolerance, fit_tolerance):
    found = abic.json("adjust", folder / "job.toml", "--problem", problem, "--set", "repair=false")
    expected = json.loads((folder / "expected.json").read_text())
    for key in ("prior_variance", "similarity"):
        np.testing.assert_allclose(found[key], expected[key], rtol=prior_tolerance, atol=1e-15)
    for row, wanted in zip(found["rows"], expected["rows"], strict=True):
        assert (row["name"], row["q"]) == (wanted["name"], wanted["q"])
        for key in ("theta", "abic", "chi2", "shift", "variance"):
            np.testing.assert_allclose(row[key], wanted[key], rtol=fit_tolerance, atol=1e-15)


def test_every_file_has_its_expected_sums(abic, shared):
    folder = shared / "data/nuclear"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = abic.json("inspect", folder / name)
        assert (found["groups"], found.get("k")) == (expected["groups"], expected.get("k")), name
        for kind in ("profiles", "blocks", "cross_material"):
            for record in expected.get(kind, []):
                value = "integral" if kind == "profiles" else "sum"
                keys = record.keys() - {value}
                matches = [f[value] for f in found[kind] if all(f[k] == record[k] for k in keys)]
                assert matches == [approx(record[value], rel=1e-9, abs=1e-15)], (name, record)


def test_further_sensitivity_files_have_their_expected_sums(abic, shared):
    folder = shared / "data/nuclear"
    expected = json.loads((folder / "expected-more.json").read_text())
    ratios = "serpent/iron-ratios_sens0.m"
    cases = [(name, "", expected[name]["profiles"]) for name in expected if name.startswith("sdf/")]
    cases += [(ratios, *response) for response in expected[ratios]["profiles"].items()]
    for name, response, profiles in cases:
        options = ("--response", response) if response else ()
        found = abic.json("inspect", folder / name, *options)
        assert (found["groups"], found["k"]) == (expected[name]["groups"], expected[name].get("k"))
        integrals = {(one["zaid"], one["mt"]): one["integral"] for one in found["profiles"]}
        for profile in profiles:
            assert integrals[profile["zaid"], profile["mt"]] == approx(profile["integral"])


@pytest.mark.parametrize("name", [
    "endf71-56g.coverx", "u238-33g.coverx", "u238-33g-cards.txt", "u238-33g-dense.txt"])
def test_coverx_blocks_lie_the_right_way(abic, shared, name):
    folder = shared / "data/nuclear"
    library = folder / "coverx" / name
    expected = json.loads((folder / "expected-more.json").read_text())[f"coverx/{name}"]
    found = abic.json("inspect", library)
    assert (found["groups"], found["matrices"]) == (expected["groups"], expected["matrices"])
    reactions = {(block["zaid"], block["mt"]): [1] for block in found["blocks"]}
    abic.write("all.sdf", sdf([1e-5, 2e7], reactions))
    abic.write("job.toml", f'targets = "all.sdf"\ncovariances = "{library}"')
    abic.run("import", "job.toml", "--output", "p.h5")
    blocks = prior_blocks(abic.folder / "p.h5")
    for record in expected["blocks"]:
        key = tuple(record[key] for key in ("zaid", "mt", "zaid2", "mt2"))
        # The total is a sum of the others, and so no parameter.
        if 1 in key:
            continue
        rows = (blocks[key] if key in blocks else blocks[key[2:] + key[:2]].T).sum(1)
        assert [rows.sum(), rows @ np.arange(1, len(rows) + 1)] == approx(
            [record["sum"], record["row_moment"]], rel=1e-6), record


def test_a_coverx_library_gives_the_problem_that_it_was_made_of(abic, shared):
    folder = shared / "data/nuclear"
    abic.run("import", folder / "problems/fast-metal/import.toml", "--output", "p.h5", "--set",
             "missing_sd=0", "--set", f"covariances={folder}/coverx/endf71-56g.coverx")
    check_adjustment(abic, folder / "problems/fast-metal-endf71", "p.h5", 1e-6, 1e-4)


@pytest.mark.parametrize("name, imports", [
    ("fast-metal", False), ("fast-metal", True), ("reflected-heu", False), ("reflected-heu", True),
    ("fast-metal-endf71", False), ("topsy", False),
])
def test_every_problem_has_its_expected_adjustment(abic, shared, name, imports):
    folder = shared / "data/nuclear/problems" / name
    if imports:
        abic.run("import", folder / "import.toml", "--output", "p.h5", "--set", "missing_sd=0")
    check_adjustment(abic, folder, "p.h5" if imports else folder / "problem.h5", 1e-9, 1e-6)
