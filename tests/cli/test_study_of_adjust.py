"""abic study as the test of what abic adjust runs: defaults, exclusions, filter and robust."""

import shutil

import h5py
import numpy as np
from conftest import ROOT
from problems import TINY, TWO_MODELS, Dense, write_problem
from pytest import approx
from robust_reference import Reference
from test_stored_runs import PROBLEM as STORED_PROBLEM

ROBUST = '[[model]]\nname = "robust"\nkind = "robust"\n'


def study(abic, job, *options, samples=200, **more):
    abic.write("job.toml", job)
    return abic.json("study", "job.toml", "--problem", "p.h5", "--samples", samples, *options,
                     **more)


def names(results):
    return [row["name"] for row in results["rows"]]


def test_with_no_job_it_has_the_rows_of_adjust(abic):
    for method in (TINY["method_covariance"], None):
        write_problem(abic.folder / "p.h5", method_covariance=method,
                      experiment_groups=["a", "b", "a"])
        results = abic.json("study", "--problem", "p.h5", "--samples", 50)
        assert names(results) == names(abic.json("adjust", "--problem", "p.h5"))
        assert ("no method error" in results["notes"][0]) == (method is None)
    assert results["reference_variance"] == approx(Dense(TINY).variance(0))
    abic.run("study", "--problem", "p.h5", "--samples", 50, "--output", "r.h5")
    abic.run("report", "r.h5", "--output", "r.html")
    assert "“robust” has the lowest mean ABIC" not in (abic.folder / "r.html").read_text()


def test_the_robust_row_is_each_samples_posterior(abic):
    write_problem(abic.folder / "p.h5")
    study(abic, ROBUST, "--keep-samples", "--output", "r.h5", samples=12)
    dense = Dense(TINY)
    scale = np.sqrt(np.median(np.diag(TINY["experiment_covariance"] + dense.method)))
    with h5py.File(abic.folder / "r.h5") as file:
        shifts = file["models/robust/error"][:, 0] + file["samples/true_shift"][:, 0]
        residuals = file["samples/residual"][()]
    misses = []
    for d, shift in zip(residuals, shifts):
        reference = Reference(dense.total, d, [scale] * 3, draws=20_000)
        mean, variance = reference.moments(dense.cross, dense.target_prior)
        misses.append((shift - mean[0]) / np.sqrt(variance[0, 0]))
    assert np.sqrt(np.mean(np.square(misses))) < 0.05


def test_the_robust_row_disturbs_no_other_and_has_the_same_bits_on_any_ranks(abic):
    write_problem(abic.folder / "p.h5", experiment_groups=["a", "b", "a"])
    robust, *others = study(abic, ROBUST + TWO_MODELS, samples=1100)["rows"]
    assert study(abic, ROBUST + TWO_MODELS, samples=1100, ranks=3)["rows"] == [robust, *others]
    assert robust["mean_abic"] is None and robust["abic_above_best"] is None
    assert robust["coverage95"][0] > 0.95
    for row, alone in zip(others, study(abic, TWO_MODELS, samples=1100)["rows"], strict=True):
        for key in ("mean_abic", "abic_above_best", "abic_above_best_se", "u", "coverage95"):
            assert row[key] == approx(alone[key]), key


def test_the_truth_may_be_what_robust_finds(abic):
    write_problem(abic.folder / "p.h5")
    study(abic, 'truth = "robust"', "--output", "r.h5", samples=16)
    experiments = abic.json("adjust", "--problem", "p.h5")["experiments"]
    with h5py.File(abic.folder / "r.h5") as file:
        assert np.diag(file["method_covariance"]) == approx(
            [experiment["method_sd_after"] ** 2 for experiment in experiments])


def test_excluded_experiments_are_left_out(abic):
    kept = [0, 2]
    smaller = {name: np.array(TINY[name])[kept] for name in ("sensitivity", "residual")}
    for name in ("experiment_covariance", "method_covariance"):
        smaller[name] = np.array(TINY[name])[np.ix_(kept, kept)]
    for sampling in ("projected", "full"):
        write_problem(abic.folder / "p.h5", **smaller)
        expected = study(abic, TWO_MODELS, "--sampling", sampling)
        write_problem(abic.folder / "p.h5")
        results = study(abic, TWO_MODELS + '[adjust]\nexclude = ["experiment 2"]',
                        "--sampling", sampling)
        assert results["experiments"] == 2
        for row, other in zip(results["rows"], expected["rows"], strict=True):
            assert [row["mean_abic"], *row["u"]] == approx([other["mean_abic"], *other["u"]])
    abic.write("job.toml", '[adjust]\nexclude = ["nobody"]')
    assert "job.toml:2" in abic.refusal("study", "job.toml", "--problem", "p.h5")


def test_the_filter_is_a_row(abic):
    write_problem(abic.folder / "p.h5")
    results = study(abic, TWO_MODELS + '[adjust]\nfilter = "delta_chi"', "--keep-samples",
                    "--output", "r.h5", samples=400)
    assert names(results) == ["stated", "scale", "chi2-filter"]
    dense, errors, covered = Dense(TINY), [], []
    with h5py.File(abic.folder / "r.h5") as file:
        samples = zip(file["samples/residual"][()], file["samples/true_shift"][:, 0])
    for d, truth in samples:
        left = [0, 1, 2]
        while True:
            inverse = np.linalg.inv(dense.total[np.ix_(left, left)])
            solved = inverse @ d[left]
            if len(left) == 1 or solved @ d[left] <= 1.2 * len(left):
                break
            del left[np.argmax(solved**2 / np.diag(inverse))]
        c = dense.cross[left, 0]
        errors.append(c @ solved - truth)
        covered.append(errors[-1] ** 2 < 1.959964**2 * (dense.target_prior[0, 0] - c @ inverse @ c))
    row = results["rows"][2]
    assert row["u"] + row["coverage95"] == approx([np.var(errors, ddof=1), np.mean(covered)])
    assert row["mean_abic"] is None


def test_a_study_that_ignored_the_table_adjust_is_not_mixed_with_one_that_honours_it(abic):
    shutil.copytree(ROOT / "tests" / "format_1", abic.folder, dirs_exist_ok=True)
    write_problem(abic.folder / "problem.h5", STORED_PROBLEM)
    words = ("study", "study.toml", "--output", "finished.h5", "--samples")
    for samples in (1700, 1800):
        for setting in ('adjust.exclude=["experiment 1"]', "adjust.filter=delta_chi"):
            assert "take it out of the job" in abic.refusal(*words, samples, "--set", setting)
        assert abic.json(*words, samples, "--set", "adjust.adopt=x")["resumed_from"] > 0
