"""Under wide priors and huge residuals, each answer is that of 100-digit arithmetic, or refused."""

import json
import re

import h5py
import mpmath
import numpy as np
import pytest
from exact_adjustment import (
    EXPERIMENTS, MODELS, ExactFit, exact, hard_problem, inverse_and_log_determinant, mixture,
)
from problems import TINY, write_problem
from pytest import approx

EVERY = list(range(EXPERIMENTS))
# (parameters, how many of them are wide), for six experiments.
SHAPES = [(3, 3), (3, 1), (6, 6), (9, 9), (9, 2)]
CAUSES = "too wide|too large|lost in"


def floats(values):
    return np.array(values, float)


def column(records, key):
    return floats([record[key] for record in records])


def assert_estimates(shifts, sds, mean, covariance):
    """To a tenth of the 1% that is promised. A shift may also err by 1e-9 of itself."""
    expected_sds = floats([mpmath.sqrt(variance) for variance in np.diag(covariance)])
    assert floats(sds) == approx(expected_sds, rel=1e-3, abs=0)
    errors = np.abs(floats(exact(shifts) - mean))
    assert (errors <= 1e-3 * expected_sds + 1e-9 * np.abs(floats(mean))).all()


def assert_rows(result, datasets, used):
    """Returns the weights and the fits of the ensemble's members."""
    targets = exact(datasets["target_sensitivity"])
    fits = {}
    for row in result["rows"][:-2]:
        fit = fits[row["name"]] = ExactFit(datasets, used, row["name"], row["theta"])
        mean, covariance = fit.parameters()
        assert row["abic"] == approx(float(fit.abic), abs=2e-3, rel=1e-6), row["name"]
        assert row["chi2"] == approx(float(fit.chi2), rel=1e-3, abs=1e-3), row["name"]
        assert_estimates(row["shift"], row["sd"], targets @ mean, targets @ covariance @ targets.T)
        assert row["converged"], row["name"]
        assert row["q"] == 0 or fit.steepest() < 0.01, row["name"]
    members = [fit for name, fit in fits.items() if name != "offset"]
    lowest = min(fit.abic for fit in members)
    weights = np.array([mpmath.exp((lowest - fit.abic) / 2) for fit in members])
    return weights / weights.sum(), members


def assert_consistency(experiments, datasets, used):
    everyone = ExactFit(datasets, EVERY, "stated", [])
    for i, experiment in enumerate(experiments):
        others = [j for j in used if j != i]
        inverse = inverse_and_log_determinant(everyone.total[np.ix_(others, others)])[0]
        gain = inverse @ everyone.total[others, i]
        mean = gain @ everyone.residual[others]
        variance = everyone.total[i, i] - gain @ everyone.total[others, i]
        assert_estimates([experiment["left_out_prediction"]], [experiment["left_out_sd"]],
                         np.array([mean]), np.array([[variance]]))
        delta_chi2 = float((everyone.residual[i] - mean) ** 2 / variance)
        assert experiment["delta_chi2"] == approx(delta_chi2, rel=1e-3, abs=1e-3)


def answer(abic, may_refuse, command, *options):
    """The JSON of a run with nothing to note, or None for a refusal that names the cause."""
    with abic.start(command, "job.toml", "--problem", "p.h5", "--json", *options) as process:
        out, err = process.communicate()
    if may_refuse and process.returncode == 2 and re.search(CAUSES, err):
        return None
    assert (process.returncode, err) == (0, "")
    return json.loads(out)


def assert_adjustment(abic, datasets, used=EVERY, job="", may_refuse=False):
    write_problem(abic.folder / "p.h5", datasets)
    abic.write("job.toml", MODELS + job)
    result = answer(abic, may_refuse, "adjust", "--output", "r.h5")
    if result is None:
        return
    weights, fits = assert_rows(result, datasets, used)
    mean, covariance = mixture(weights, [fit.parameters() for fit in fits])

    with h5py.File(abic.folder / "r.h5") as file:
        assert_estimates(file["parameters/shift"][()], file["parameters/sd"][()], mean, covariance)
    targets, sensitivity = exact(datasets["target_sensitivity"]), exact(datasets["sensitivity"])
    assert_estimates(column(result["targets"], "shift"), column(result["targets"], "sd"),
                     targets @ mean, targets @ covariance @ targets.T)
    experiments = result["experiments"]
    assert_estimates(datasets["residual"] - column(experiments, "residual_after"),
                     column(experiments, "data_sd_after"),
                     sensitivity @ mean, sensitivity @ covariance @ sensitivity.T)
    assert_estimates(column(experiments, "left_out_prediction_after")[used],
                     column(experiments, "left_out_sd_after")[used],
                     *mixture(weights, [fit.left_out() for fit in fits]))
    assert_consistency(experiments, datasets, used)
    for record in result["uncertainty_by_reaction"]:
        target = targets[result["target_names"].index(record["target"])]
        share = (target * (covariance @ target))[int(record["name"].split()[1]) - 1]
        variance = float(target @ covariance @ target)
        assert record["variance"] == approx(float(share), rel=1e-3, abs=1e-3 * variance)


@pytest.mark.parametrize("parameters, wide", SHAPES)
@pytest.mark.parametrize("exponent", [0, 4, 6, 8, 10, 13, 16])
def test_every_model_is_right_under_a_wide_prior(abic, parameters, wide, exponent):
    seed = [parameters, wide, exponent]
    assert_adjustment(abic, hard_problem(seed, parameters, wide, 10.0**exponent))


@pytest.mark.parametrize("parameters, wide", SHAPES)
@pytest.mark.parametrize("width", [1e7, 1e15])
def test_excluded_experiments_are_predicted_under_a_wide_prior(abic, parameters, wide, width):
    datasets = hard_problem([parameters, wide], parameters, wide, width, from_prior=False)
    assert_adjustment(abic, datasets, [0, 2, 3, 4, 5], '[adjust]\nexclude = ["experiment 2"]')


@pytest.mark.parametrize("width", [1, 1e6, 1e14])
@pytest.mark.parametrize("residual", [0, 1e2, 1e4, 1e5, 1e6, 1e8, 1e10, 1e13, 1e30])
def test_huge_residuals_are_fitted_or_refused(abic, width, residual):
    datasets = hard_problem(int(np.log10(1 + width * residual)), 3, 2, width, residual=residual)
    assert_adjustment(abic, datasets, may_refuse=residual > 1e5)


@pytest.mark.parametrize("parameters", [4, 9])
@pytest.mark.parametrize("condition", [1e6, 1e10, 1e13, 1e15])
@pytest.mark.parametrize("width", [1, 1e8, 1e14, 1e20, 1e30])
def test_nearly_singular_priors_are_right_or_refused(abic, parameters, condition, width):
    datasets = hard_problem(parameters, parameters, parameters, width, condition)
    assert_adjustment(abic, datasets, may_refuse=min(width, condition) > 1e10 or width > 1e20)


@pytest.mark.parametrize("width, residual", [(1, 1), (1e8, 1), (1e16, 1), (1, 1e4), (1e12, 1e3)])
def test_nlopt_alone_is_right_too(abic, width, residual):
    datasets = hard_problem(7, 3, 3, width, residual=residual)
    assert_adjustment(abic, datasets, job='optimizer = "nlopt"')
