"""The examples of corrfitter, as short jobs on its own files, against jobs that spell out every
term and against lsqfit."""

import json

import pytest
from conftest import ROOT
from pytest import approx

JOBS = ROOT / "tests/corrfitter"


@pytest.fixture
def references(shared):
    return shared / "data/averaging/correlators"


@pytest.mark.parametrize("name, states, spelt_out", [
    ("etas", 3, "etas3p"), ("etas", 6, "etas6p"), ("etas-Ds", 3, "etasDs3"),
    ("Ds-Ds", 3, "DsDs3"), ("Ds-Ds", 4, "DsDs4"), ("etab", 5, "etab5"),
])
def test_an_example_equals_its_spelt_out_job(abic, references, name, states, spelt_out):
    job = JOBS / f"{name}.toml"
    assert job.stat().st_size < 3000
    (ours,) = abic.json("average", job, "--set", f"model.0.constants.N={states}")["candidates"]
    (long,) = abic.json("average", references / f"{spelt_out}.toml")["candidates"]
    lsqfit = json.loads((references / "expected.json").read_text())["lsqfit"][spelt_out]
    assert (ours["k"], ours["dof"]) == (long["k"], long["dof"])
    assert (ours["Q"], ours["log_evidence"]) == approx((lsqfit["Q"], lsqfit["logGBF"]), abs=1e-3)
    for expected in (long, lsqfit):
        for observable, value in expected["observables"].items():
            assert ours["observables"][observable] == approx(value, abs=1e-3 * value["sd"])


def test_two_lists_make_an_average_of_an_example(abic, references):
    lists = ["--set", "model.0.constants.N=[2, 3, 4]", "--set", "model.0.x_min=[2, 3, 4]"]
    candidates = abic.json("average", JOBS / "Ds-Ds.toml", *lists)["candidates"]
    assert [(row["k"], row["ranges"][1]["x_max"]) for row in candidates] == [
        (k, 18 - first) for k in (18, 33, 52) for first in (2, 3, 4)]
    lsqfit = json.loads((references / "expected.json").read_text())["lsqfit"]
    for row, name in ((4, "DsDs3"), (7, "DsDs4")):
        assert candidates[row]["chi2"] == approx(lsqfit[name]["chi2_data"], abs=1e-3)
