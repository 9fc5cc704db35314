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


def assert_estimates(share, shifts, sds, mean, covariance):
    """To a tenth of the 1% that is promised. A shift may also err by `share` of itself."""
    expected_sds = floats([mpmath.sqrt(variance) for variance in np.diag(covariance)])
    assert floats(sds) == approx(expected_sds, rel=1e-3, abs=0)
    errors = np.abs(floats(exact(shifts) - mean))
    assert (errors <= 1e-3 * expected_sds + share * np.abs(floats(mean))).all()


def assert_rows(result, datasets, used, share=1e-9):
    """Returns the weights and the fits of the ensemble's members."""
    targets = exact(datasets["target_sensitivity"])
    fits = {}
    for row in result["rows"][:-2]:
        fit = fits[row["name"]] = ExactFit(datasets, used, row["name"], row["theta"])
        mean, covariance = fit.parameters()
        assert row["abic"] == approx(float(fit.abic), abs=2e-3, rel=1e-6), row["name"]
        assert row["chi2"] == approx(float(fit.chi2), rel=1e-3, abs=1e-3), row["name"]
        assert_estimates(share, row["shift"], row["sd"],
                         targets @ mean, targets @ covariance @ targets.T)
        assert row["converged"], row["name"]
        assert row["q"] == 0 or fit.steepest() < 0.01, row["name"]
    members = [fit for name, fit in fits.items() if name != "offset"]
    lowest = min(fit.abic for fit in members)
    weights = np.array([mpmath.exp((lowest - fit.abic) / 2) for fit in members])
    return weights / weights.sum(), members


def assert_consistency(experiments, datasets, used, share):
    everyone = ExactFit(datasets, EVERY, "stated", [])
    for i, experiment in enumerate(experiments):
        others = [j for j in used if j != i]
        inverse = inverse_and_log_determinant(everyone.total[np.ix_(others, others)])[0]
        gain = inverse @ everyone.total[others, i]
        mean = gain @ everyone.residual[others]
        variance = everyone.total[i, i] - gain @ everyone.total[others, i]
        assert_estimates(share, [experiment["left_out_prediction"]], [experiment["left_out_sd"]],
                         np.array([mean]), np.array([[variance]]))
        delta_chi2 = float((everyone.residual[i] - mean) ** 2 / variance)
        assert experiment["delta_chi2"] == approx(delta_chi2, rel=1e-3, abs=1e-3)


def answer(abic, may_refuse, command, *options):
    """The JSON of a run with nothing to note, or None for a refusal that names the cause."""
    with abic.start(command, "job.toml", "--problem", "p.h5", "--json", *options) as process:
        out, err = process.communicate()
    if may_refuse and process.returncode == 2 and re.search(CAUSES, err):
        return None
    # Such wide priors allow huge shifts, and on a busy machine a pilot shows its progress.
    notes = [line for line in err.splitlines() if not re.search("below -100%|of a pilot", line)]
    assert (process.returncode, notes) == (0, [])
    return json.loads(out)


def assert_adjustment(abic, datasets, used=EVERY, job=MODELS, may_refuse=False, share=1e-9):
    write_problem(abic.folder / "p.h5", datasets)
    abic.write("job.toml", job)
    result = answer(abic, may_refuse, "adjust", "--output", "r.h5", "--overwrite")
    if result is None:
        return
    weights, fits = assert_rows(result, datasets, used, share)
    mean, covariance = mixture(weights, [fit.parameters() for fit in fits])

    with h5py.File(abic.folder / "r.h5") as file:
        assert_estimates(share, file["parameters/shift"][()], file["parameters/sd"][()],
                         mean, covariance)
    targets, sensitivity = exact(datasets["target_sensitivity"]), exact(datasets["sensitivity"])
    assert_estimates(share, column(result["targets"], "shift"), column(result["targets"], "sd"),
                     targets @ mean, targets @ covariance @ targets.T)
    experiments = result["experiments"]
    assert_estimates(share, datasets["residual"] - column(experiments, "residual_after"),
                     column(experiments, "data_sd_after"),
                     sensitivity @ mean, sensitivity @ covariance @ sensitivity.T)
    assert_estimates(share, column(experiments, "left_out_prediction_after")[used],
                     column(experiments, "left_out_sd_after")[used],
                     *mixture(weights, [fit.left_out() for fit in fits]))
    assert_consistency(experiments, datasets, used, share)
    for record in result["uncertainty_by_reaction"]:
        target = targets[result["target_names"].index(record["target"])]
        part = (target * (covariance @ target))[int(record["name"].split()[1]) - 1]
        variance = float(target @ covariance @ target)
        assert record["variance"] == approx(float(part), rel=1e-3, abs=1e-3 * variance)


@pytest.mark.parametrize("parameters, wide", SHAPES)
@pytest.mark.parametrize("exponent", [0, 4, 6, 8, 10, 13, 16])
def test_every_model_is_right_under_a_wide_prior(abic, parameters, wide, exponent):
    seed = [parameters, wide, exponent]
    assert_adjustment(abic, hard_problem(seed, parameters, wide, 10.0**exponent))


@pytest.mark.parametrize("parameters, wide", SHAPES)
@pytest.mark.parametrize("width", [1e7, 1e15])
def test_excluded_experiments_are_predicted_under_a_wide_prior(abic, parameters, wide, width):
    datasets = hard_problem([parameters, wide], parameters, wide, width, from_prior=False)
    job = MODELS + '[adjust]\nexclude = ["experiment 2"]'
    assert_adjustment(abic, datasets, [0, 2, 3, 4, 5], job)


@pytest.mark.parametrize("width", [1, 1e6, 1e14])
@pytest.mark.parametrize("residual", [0, 1e2, 1e4, 1e5, 1e6, 1e8, 1e10, 1e13, 1e30])
def test_huge_residuals_are_fitted_or_refused(abic, width, residual):
    datasets = hard_problem(int(np.log10(1 + width * residual)), 3, 2, width, residual=residual)
    assert_adjustment(abic, datasets, may_refuse=residual > 1e5)
    if residual > 1e5:
        # The singular matrix of "offset" is the first to be refused. The others go much further.
        job = re.sub('.*"offset".*\n', "", MODELS)
        # A model that leaves a χ² of 1e12 or more cannot have its shift to a fraction of its sd.
        assert_adjustment(abic, datasets, job=job, may_refuse=residual > 1e10, share=1e-4)


@pytest.mark.parametrize("parameters", [4, 9])
@pytest.mark.parametrize("condition", [1e6, 1e10, 1e13, 1e15])
@pytest.mark.parametrize("width", [1, 1e8, 1e14, 1e20, 1e30])
def test_nearly_singular_priors_are_right_or_refused(abic, parameters, condition, width):
    datasets = hard_problem(parameters, parameters, parameters, width, condition)
    assert_adjustment(abic, datasets, may_refuse=min(width, condition) > 1e10 or width > 1e20)


@pytest.mark.parametrize("width, residual", [(1, 1), (1e8, 1), (1e16, 1), (1, 1e4), (1e12, 1e3)])
def test_nlopt_alone_is_right_too(abic, width, residual):
    datasets = hard_problem(7, 3, 3, width, residual=residual)
    assert_adjustment(abic, datasets, job=MODELS + 'optimizer = "nlopt"')


def test_the_filter_removes_what_exact_refits_would(abic):
    datasets = hard_problem(3, 2, 2, 1e15)
    datasets["residual"] += [0, 3e5, 0, 0, 0.2, 0]
    write_problem(abic.folder / "p.h5", datasets)
    abic.write("job.toml", '[adjust]\nfilter = "delta_chi"')

    def chi2(used):
        return ExactFit(datasets, used, "stated", []).chi2

    left, removed = EVERY, []
    while chi2(left) > 1.2 * len(left):
        worst = min(left, key=lambda i: chi2([j for j in left if j != i]))
        left = [j for j in left if j != worst]
        removed.append(f"experiment {worst + 1}")
    assert removed[:2] == ["experiment 2", "experiment 5"]
    assert answer(abic, False, "adjust")["filtered"] == removed


def test_the_factors_of_the_kernel_give_the_adjusted_covariance(abic):
    datasets = hard_problem(4, 3, 3, 1e8)
    write_problem(abic.folder / "p.h5", datasets)
    abic.write("job.toml", MODELS)
    weights, fits = assert_rows(answer(abic, False, "adjust", "--output", "r.h5"), datasets, EVERY)
    with h5py.File(abic.folder / "r.h5") as file:
        h = file["posterior/cross_covariance"][()]
        whitened, spread = file["posterior/whitener"][()] @ h, file["posterior/spread"][()] @ h
    found = datasets["prior_covariance"] - whitened.T @ whitened + spread.T @ spread
    expected = floats(mixture(weights, [fit.parameters() for fit in fits])[1])
    assert found == approx(expected, abs=1e-3 * expected.max())


def wide_study(abic, datasets, sampling="projected"):
    write_problem(abic.folder / "p.h5", datasets)
    scan = 'scan = [{model = "scale", from = 0.01, to = 100, points = 3}]'
    abic.write("job.toml", f'samples = 32\nsampling = "{sampling}"\n{scan}\n{MODELS}')
    return answer(abic, False, "study")


@pytest.mark.parametrize("sampling", ["projected", "full"])
def test_a_study_is_the_same_under_any_flat_prior(abic, sampling):
    """With one seed the errors are the same numbers, once the prior is wide enough not to count."""
    wide, wider = (wide_study(abic, hard_problem(5, 3, 3, w), sampling) for w in (1e8, 1e16))
    for row, other in zip(wide["rows"], wider["rows"]):
        assert other["mean_abic"] - row["mean_abic"] == approx(3 * np.log(1e8), abs=0.01)
        for key in ("u", "u_conditional", "coverage95"):
            assert other[key] == approx(row[key], rel=0.01), (row["name"], key)


@pytest.mark.parametrize("parameters, wide", [(3, 3), (9, 2)])
def test_scans_and_the_reference_variance_are_exact_under_a_wide_prior(abic, parameters, wide):
    datasets = hard_problem(6, parameters, wide, 1e16)
    result = wide_study(abic, datasets)
    truth = ExactFit(datasets, EVERY, "stated", [])
    targets = exact(datasets["target_sensitivity"])
    reference = np.diag(targets @ truth.parameters()[1] @ targets.T)
    assert result["reference_variance"] == approx(floats(reference), rel=1e-5, abs=0)
    scan = result["scans"][0]
    for theta, mean_abic, u in zip(scan["theta"], scan["mean_abic"], scan["u"]):
        held = ExactFit(datasets, EVERY, "scale", [theta])
        mean_chi2 = (held.inverse * truth.total).sum()
        assert mean_abic == approx(float(held.abic - held.chi2 + mean_chi2), abs=1e-4)
        miss = (held.inverse - truth.inverse) @ truth.sensitivity @ truth.prior @ targets.T
        assert u == approx(floats(reference + np.diag(miss.T @ truth.total @ miss)), 1e-5, abs=0)


@pytest.mark.parametrize("command", ["adjust", "study"])
def test_a_prior_past_rounding_is_refused_with_its_cause(abic, command):
    write_problem(abic.folder / "p.h5", prior_covariance=1e30 * np.array(TINY["prior_covariance"]))
    abic.write("job.toml", '[[model]]\nname = "stated"\nkind = "fixed"')
    assert "prior is too wide" in abic.refusal(command, "job.toml", "--problem", "p.h5")


def test_a_study_of_an_astronomical_method_error_is_refused(abic):
    write_problem(abic.folder / "p.h5", method_covariance=1e300 * np.eye(3))
    abic.write("job.toml", 'samples = 20\n[[model]]\nname = "each"\nkind = "diagonal"')
    assert "too large" in abic.refusal("study", "job.toml", "--problem", "p.h5")


def test_exact_experiments_leave_no_variance(abic):
    write_problem(abic.folder / "p.h5", sensitivity=TINY["sensitivity"][:2], residual=[2, 1],
                  experiment_covariance=np.zeros((2, 2)), method_covariance=None)
    abic.write("job.toml", '[[model]]\nname = "stated"\nkind = "fixed"')
    result = answer(abic, False, "adjust")
    change = np.linalg.solve(TINY["sensitivity"][:2], [2, 1])
    assert result["rows"][0]["shift"] == approx(TINY["target_sensitivity"] @ change)
    assert result["rows"][0]["sd"] == approx([0], abs=1e-14)
    assert column(result["largest_shifts"], "sd") == approx([0, 0], abs=1e-14)
