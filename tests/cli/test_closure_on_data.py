"""abic closure on an averaging job as it stands, against closed forms."""

import h5py
import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, chain, draw
from pytest import approx
from scipy.stats import norm, t

JOB = 'data = "samples.csv"\n' + MODEL
CONSTANT = '[[model]]\nname = "c"\nformula = "c"\npriors = { c = [0, 1e9] }\n'
OBSERVABLE = '[observables]\nc = "c"\n'


def leading_row(abic, job, samples, *options):
    rows = abic.json("closure", job, "--samples", samples, *options)["rows"]
    assert all(row["failed"] == 0 for row in rows)
    return next(row for row in reversed(rows) if row["criterion"] != "BPIC")


def near(row, key, value):
    return abs(row[key] - value) < 4 * row[key + "_se"]


def test_the_truth_is_the_best_candidate_or_the_best_of_a_named_model(abic):
    abic.write("samples.csv", as_table(X, *draw()))
    other = MODEL[:MODEL.index("[obs")].replace("one state", "early").replace("[3, 6, 9]", "[1, 2]")
    job = abic.write("job.toml", JOB + other + "[grid]\nx = 1\n")
    fits = abic.json("average", job)["candidates"]
    for options, among in [((), fits), (("--set", "truth=early"), fits[3:])]:
        best = min(among, key=lambda fit: fit["PPIC"])
        results = abic.json("closure", job, "--samples", 3, *options)
        assert results["truth_candidate"] == best["label"]
        assert results["rows"][0]["truth"] == approx(best["observables"]["E"]["mean"])
        assert {row["size"] for row in results["rows"]} == {60}


def test_outside_its_range_the_truth_is_the_data_less_their_predicted_noise(abic):
    covariance = np.array([[1, 0.6, -0.2], [0.6, 1, 0], [-0.2, 0, 1]])
    job = f"data = {{ x = [1, 2, 3], mean = [9, 1, -1], covariance = {covariance.tolist()} }}\n"
    job += CONSTANT + "x_min = 2\nprobability = 1e-200\n"
    job += CONSTANT.replace('name = "c"', 'name = "first"') + "x_max = 1\n" + OBSERVABLE
    row = leading_row(abic, abic.write("job.toml", job), 4000, "--set", "truth=c")
    assert row["truth"] == approx(0, abs=1e-9) and near(row, "bias", 9 - 0.6 - 0.2)


@pytest.mark.parametrize("stated", ["", ", samples = 5"])
def test_means_are_drawn_with_or_without_their_samples(abic, stated):
    job = f"data = {{ x = [1], mean = [3], sd = [0.5]{stated} }}\n" + CONSTANT + OBSERVABLE
    row = leading_row(abic, abic.write("job.toml", job), 4000)
    assert (row["size"], row["criterion"]) == (5 if stated else 0, "BAIC")
    assert near(row, "rms_error", 0.5) and near(row, "error_coverage95", 0.95)
    assert near(row, "coverage95", 2 * t.cdf(norm.ppf(0.975), 4) - 1 if stated else 0.95)


@pytest.mark.parametrize("decay, share, keys", [(0.7, 1, ""), (0.9, 0.3, ""), (0.7, 1, "bin = 4")])
def test_the_noise_has_the_datas_covariance_and_autocorrelation(abic, decay, share, keys):
    samples = chain(1200, decay, share)[:, :4]
    samples += 1 - samples.mean(axis=0)
    abic.write("samples.csv", as_table(X[:4], *samples))
    job = abic.write("job.toml", f'data = "samples.csv"\n{keys}\n' + CONSTANT + OBSERVABLE)
    time = abic.json("average", job)["autocorrelation"]["tau_int"]
    assert abic.json("closure", job, "--samples", 1)["tau_int"] == approx(time)
    row = leading_row(abic, job, 600)
    assert near(row, "rms_error", (2 * time / 1200 / np.linalg.inv(np.cov(samples.T)).sum()) ** 0.5)
    assert row["error_coverage95"] > 0.92 and row["mean_stated_error"] < 1.2 * row["rms_error"]
    ignored = leading_row(abic, job, 200, "--set", "autocorrelation=false")
    assert ignored["error_coverage95"] < 0.88


def test_a_made_up_truth_may_be_autocorrelated(abic):
    job = 'sizes = [2000]\n[truth]\nformula = "2"\nx = [1]\nnoise = 0.5\nautocorrelation = 0.6\n'
    job += "observables = { c = 2 }\n" + CONSTANT + OBSERVABLE
    row = leading_row(abic, abic.write("job.toml", job), 1000)
    assert near(row, "rms_error", (4 / 2000) ** 0.5) and near(row, "error_coverage95", 0.95)


@pytest.mark.parametrize("name, options", [
    ("simultaneous", ()), ("continuum", ()), ("correlator", ("--set", "sizes=[60, 200]")),
    ("correlator", ("--set", "svd_cut=1e-3", "--set", "bin=10")),
])
def test_the_example_jobs_run_as_they_stand(abic, jobs, name, options):
    words = ("closure", jobs / "average" / f"{name}.toml", "--samples", 5, *options)
    rows = abic.json(*words)["rows"]
    assert all(row["failed"] == 0 for row in rows)
    assert all(row["rms_error"] < 3 * row["mean_stated_error"] for row in rows
               if row["criterion"] != "BPIC")
    assert abic.json(*words, ranks=2)["rows"] == rows


def test_a_run_is_known_by_the_values_of_its_data(abic):
    samples = chain(200, 0.5)
    samples[3, 0] = np.nan
    abic.write("samples.csv", as_table(X, *samples))
    words = ("closure", abic.write("job.toml", JOB), "--output", "run.h5", "--samples")
    abic.run(*words, 5)
    with h5py.File(abic.folder / "moved.h5", "w") as file:
        file["y"] = samples * (1 + 2e-16)
    moved = ("--set", 'data={ file = "moved.h5", x = { from = 1, to = 12 } }')
    assert abic.json(*words, 9, *moved)["resumed_from"] == 5
    for setting in ("bin=2", "autocorrelation=false", "sizes=[100]", "model.0.start={ A = 1 }"):
        assert "another job" in abic.refusal(*words, 20, "--set", setting)
    abic.write("samples.csv", as_table(X, *samples + 1e-9))
    assert "its data differ" in abic.refusal(*words, 20)
    assert "input" in abic.refusal("closure", "job.toml", "--output", "samples.csv", "--overwrite")


@pytest.mark.parametrize("job, cause", [
    ('truth = "other"\n' + JOB, '"truth" names no model'),
    (JOB + '[truth]\nformula = "1"', '"truth" must be the name of a model'),
    ('truth = "one state"\nsizes = [50]\n' + MODEL, 'the job has no "data"'),
    ("sizes = [8]\n" + JOB, "8 samples are too few"),
    ("sizes = [5]\nbin = 3\n" + JOB, "whole number from 6"),
    (JOB.replace("A*exp(-E*x)", "log(-1 - A^2) + E"), "no fit succeeded"),
    ("sizes = [9]\ndata = { x = [1], mean = [3], sd = [1] }\n" + CONSTANT + OBSERVABLE,
     "needs the number of samples"),
    ('fits = "fits.csv"', "needs the models and the data"),
])
def test_a_bad_job_is_refused_with_its_cause(abic, job, cause):
    abic.write("samples.csv", as_table(X, *draw()))
    assert cause in abic.refusal("closure", abic.write("job.toml", job))
