"""Reactions with no covariance, and the record of the input files, from import to the report."""

import hashlib

import h5py
import numpy as np
import pytest
from pytest import approx
from test_import import (
    FISSION, IMPORT, PROFILE, VARIANCE, refusal, stored, u235, variance, write_job,
)

S = np.array(PROFILE)
ADJUST = ("adjust", "--problem", "p.h5", "--set", "adjust.adopt=stated")
WITH_NICKEL = {(92235, 18): S, (28058, 2): [0.15, -0.03], (28060, 2): [0.02, 0.04]}


@pytest.mark.parametrize("shares, squares", [
    ({2: 1, 102: -0.5}, 1.25),
    ({0: 1.5, 1: 2, 2: 1, 4: 0.5, 101: 0.5, 102: 0.5}, 1.5),
    ({4: 1, 51: 0.6, 91: 0.4}, 1),
    ({51: 0.6, 91: 0.4}, 1),
    ({101: 1, 103: 0.25}, 0.75**2 + 0.25**2),
    ({0: 0.5, 1: 1, 3: 0.7, 27: 0.5}, 1),
    ({452: 1, 455: 0.01, 456: 0.99}, 1),
    ({251: 1, 1018: 1, 1456: 1}, 0),
], ids=["two", "sums", "levels", "only levels", "capture", "only sums", "nu-bar", "shapes"])
def test_each_reaction_gets_the_sd_once(abic, shares, squares):
    system = {(92235, 18): S, **{(94239, mt): share * S for mt, share in shares.items()}}
    assert variance(abic, system) == approx(VARIANCE + squares * (0.05 * S.sum())**2)


def test_a_whole_gets_it_for_the_parts_that_have_no_covariance(abic):
    tape = u235().section(51, {(0, 51): FISSION})
    system = {(92235, 4): S, (92235, 51): 0.25 * S}
    wanted = 0.25**2 * VARIANCE + (0.1 * 0.75 * S.sum())**2
    assert variance(abic, system, [tape], keys="missing_sd = 0.1") == approx(wanted)


def test_a_whole_gets_none_beside_a_lump_that_holds_its_parts(abic):
    tape = u235().lump(51, 851).lump(91, 851).section(851, {(0, 851): FISSION})
    assert variance(abic, {(92235, 4): S, (92235, 851): S}, [tape]) == approx(VARIANCE)


def test_the_shares_before_and_after_are_those_of_the_closed_form(abic):
    variance(abic, WITH_NICKEL)
    assumed, groups = stored(abic, "parameters/is_assumed", "parameters/group")
    assert list(assumed) == [0, 0, 1, 1] and list(groups) == [1, 2, 0, 0]
    results = abic.json(*ADJUST, "--output", "r.h5")
    # The one experiment is the target, so every share shrinks by the same factor.
    nickel, noise = 0.05**2 * (0.12**2 + 0.06**2), (0.002 / 0.99)**2
    whole = VARIANCE + nickel
    assert results["assumed_uncertainty"] == [{
        "target": "s", "prior_variance": approx(nickel),
        "variance": approx(nickel * noise / (whole + noise)), "prior_share": approx(nickel / whole),
        "share": approx(nickel / whole), "largest": "Ni-58 elastic, Ni-60 elastic",
    }]
    assert any("46.9% of the variance" in note for note in results["notes"])
    assert "Ni-58 elastic, Ni-60 elastic" in abic.run(*ADJUST).stdout
    abic.run("report", "r.h5", "--output", "r.html")
    assert "<td>46.9%</td>" in (abic.folder / "r.html").read_text()


@pytest.mark.parametrize("is_from_release_1", [False, True])
def test_reactions_that_were_left_out_are_still_named(abic, is_from_release_1):
    assert variance(abic, WITH_NICKEL, keys="missing_sd = 0") == approx(VARIANCE)
    if is_from_release_1:
        with h5py.File(abic.folder / "p.h5", "r+") as file:
            del file["import/without_covariance/assumed_sd"], file["import/inputs"]
    results = abic.json(*ADJUST)
    assert results["assumed_uncertainty"] == []
    assert [row["assumed_sd"] for row in results["without_covariance"]] == [0, 0]
    assert any("exactly known" in note and "Ni-58 elastic (0.18 in one)" in note
               for note in results["notes"])


def test_a_trace_nuclide_takes_one_parameter(abic):
    traces = {(1000 * z + a, 102): -1e-3 * S for z in range(30, 60) for a in range(60, 160)}
    assert variance(abic, {(92235, 18): S, **traces}) == approx(VARIANCE + 3000 * 2e-5**2)
    assert stored(abic, "sensitivity")[0].shape == (1, 3002)


@pytest.mark.parametrize("value", ["-0.1", "5", "nan", '"5%"'])
def test_a_wrong_missing_sd_is_refused(abic, value):
    assert "missing_sd" in refusal(abic, WITH_NICKEL, keys=f"missing_sd = {value}")


def test_an_import_names_impossible_blocks_and_stores_them_as_given(abic):
    tape = u235().section(18, {(0, 18): [[4e-4, 1.2e-2], [1.2e-2, 9e-4]]})
    write_job(abic, {(92235, 18): S}, [tape])
    results = abic.json(*IMPORT)
    assert "blocks of U-235 fission." in results["notes"][-1]
    assert results["repaired_blocks"][0]["largest_correlation"] == approx(20)
    assert results["repair_effects"][0]["prior_sd"] == approx(S @ [0.02, 0.03])
    assert stored(abic, "prior_covariance/0_0")[0][0, 1] == approx(1.2e-2)


def test_the_results_and_the_report_name_every_input_with_its_checksum(abic):
    variance(abic, WITH_NICKEL)
    abic.write("job.toml", 'problem = "p.h5"\n')
    abic.run("adjust", "job.toml", "--output", "r.h5")
    abic.run("report", "r.h5", "--output", "r.html")
    page = (abic.folder / "r.html").read_text()
    for key, names in [("inputs", ["job.toml", "p.h5"]),
                       ("import_inputs", ["import.toml", "table.csv", "s", "tape0"])]:
        paths = [(abic.folder / name).resolve() for name in names]
        wanted = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
        with h5py.File(abic.folder / "r.h5") as file:
            assert dict(zip(file[key]["path"].asstr(), file[key]["sha256"].asstr())) == wanted
        assert all(path in page and checksum in page for path, checksum in wanted.items())
