"""Real files from SCALE, Serpent and NJOY, against values computed independently."""

import json

import numpy as np
import pytest
from pytest import approx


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


def test_a_dice_file_and_serpent_ratios_have_their_expected_sums(abic, shared):
    folder = shared / "data/nuclear"
    expected = json.loads((folder / "expected-more.json").read_text())
    dice, ratios = "sdf/made-dice.sdf", "serpent/iron-ratios_sens0.m"
    cases = [(dice, "", expected[dice]["profiles"])]
    cases += [(ratios, *response) for response in expected[ratios]["profiles"].items()]
    for name, response, profiles in cases:
        options = ("--response", response) if response else ()
        found = abic.json("inspect", folder / name, *options)["profiles"]
        integrals = {(profile["zaid"], profile["mt"]): profile["integral"] for profile in found}
        for profile in profiles:
            assert integrals[profile["zaid"], profile["mt"]] == approx(profile["integral"])


@pytest.mark.parametrize("name, imports", [
    ("fast-metal", False), ("fast-metal", True), ("reflected-heu", False), ("reflected-heu", True),
    ("fast-metal-endf71", False), ("topsy", False),
])
def test_every_problem_has_its_expected_adjustment(abic, shared, name, imports):
    folder = shared / "data/nuclear/problems" / name
    if imports:
        abic.run("import", folder / "import.toml", "--output", "p.h5", "--set", "missing_sd=0")
    problem = "p.h5" if imports else folder / "problem.h5"
    found = abic.json("adjust", folder / "job.toml", "--problem", problem, "--set", "repair=false")
    expected = json.loads((folder / "expected.json").read_text())
    for key in ("prior_variance", "similarity"):
        np.testing.assert_allclose(found[key], expected[key], rtol=1e-9, atol=1e-15)
    for row, wanted in zip(found["rows"], expected["rows"], strict=True):
        assert (row["name"], row["q"]) == (wanted["name"], wanted["q"])
        for key in ("theta", "abic", "chi2", "shift", "variance"):
            np.testing.assert_allclose(row[key], wanted[key], rtol=1e-6, atol=1e-15)
