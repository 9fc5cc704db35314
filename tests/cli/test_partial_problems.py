"""Problems with no measurements, no experiments or no target; and the units of printed values."""

import numpy as np
import pytest
from problems import TINY, write_problem
from pytest import approx

ADJUST = ("adjust", "--problem", "p.h5")
ROWS = np.vstack([TINY["sensitivity"], TINY["target_sensitivity"]])
JOINT = ROWS @ TINY["prior_covariance"] @ ROWS.T
NO_TARGET = {"target_sensitivity": np.empty((0, 2))}


def page_of(abic):
    abic.run(*ADJUST, "--output", "r.h5", "--csv", "tables")
    abic.run("report", "r.h5", "--output", "r.html")
    return (abic.folder / "r.html").read_text()


def test_without_measurements_there_are_uncertainties_and_similarities(abic):
    write_problem(abic.folder / "p.h5", residual=None)
    results, sds = abic.json(*ADJUST), np.sqrt(JOINT.diagonal())
    assert (results["degrees_of_freedom"], results["adopted"]) == (0, "prior")
    assert [results["targets"][0][key] for key in ("shift", "sd")] == approx([0, sds[3]])
    assert [one["data_sd"] for one in results["experiments"]] == approx(sds[:3])
    assert np.ravel(results["similarity"]) == approx(JOINT[:3, 3] / sds[:3] / sds[3])
    totals = np.diag(JOINT[:3, :3] + TINY["experiment_covariance"] + TINY["method_covariance"])
    alone = np.sqrt(JOINT[3, 3] - JOINT[:3, 3]**2 / totals)
    assert [one["sd_with"] for one in results["worth"]] == approx(sorted(alone))


def test_without_a_target_the_data_are_adjusted_all_the_same(abic):
    write_problem(abic.folder / "p.h5")
    wanted = abic.json(*ADJUST, "--set", "adjust.adopt=all.average")
    write_problem(abic.folder / "p.h5", **NO_TARGET)
    found = abic.json(*ADJUST, "--set", "adjust.adopt=all.average")
    assert found["targets"] == [] and len(found["rows"]) == len(wanted["rows"])
    for key, number in [("largest_shifts", "shift"), ("experiments", "residual_after_sd")]:
        assert [one[number] for one in found[key]] == approx([one[number] for one in wanted[key]])


@pytest.mark.parametrize("keys, printed, on_page, refusal", [
    ('experiments = "{0}/benchmarks.csv"', "Models of", "ABIC prefers", "has no targets"),
    ('experiments = "{0}/sensitivities/thermal*"\ntargets = "{0}/sensitivities/core.sdf"',
     "similarity to core.sdf", "c_k is the correlation", "with a measured_sd"),
    ('targets = "{0}/sensitivities/fast-?.sdf"', "fast-1.sdf by nuclide", "The nuclear data give",
     "with a measured_sd"),
], ids=["no target", "no measurements", "no experiments"])
def test_from_import_to_report(abic, jobs, keys, printed, on_page, refusal):
    job = 'covariances = "{0}/covariances"\n' + keys
    abic.write("job.toml", job.format(jobs / "criticality"))
    abic.run("import", "job.toml", "--output", "p.h5")
    assert printed in abic.run(*ADJUST).stdout and on_page in page_of(abic)
    assert refusal in abic.refusal("study", "--problem", "p.h5")


def test_values_are_printed_in_fitting_units(abic):
    # Each target has an sd of 1.5% before any adjustment.
    write_problem(abic.folder / "p.h5", residual=None, target_sensitivity=[[0.0075, 0]] * 5,
                  experiment_kinds=["k-eff"] * 3,
                  target_calculated=[1.002, -0.0048, -48, 0.02, 3e14],
                  target_kinds=["k-eff", "reactivity", "reactivity", "ratio", "ratio"])
    lines = abic.run(*ADJUST).stdout.splitlines()[2:7]
    assert [" ".join(line.split()[3:]) for line in lines] == [
        "1.00200 0.01503", "-480.0 pcm 7.2 pcm", "-48.00 0.72", "0.02000 0.00030",
        "3.000e+14 0.045e+14"]
    assert "−480.0 ± 7.2 pcm" in page_of(abic).replace("\N{NO-BREAK SPACE}", " ")
