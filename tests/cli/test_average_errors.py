"""The error to quote and its covariance, against their dense formulas and closed forms."""

import json
import subprocess
import sys

import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, draw, exponentials, one_state
from pytest import approx
from scipy.stats import t

GRID = np.array([2.0, 5.5, 11.0])
JOB = 'data = "samples.csv"\n' + MODEL + 'A = "A"\n[grid]\nx = [2, 5.5, 11]\n'
CONSTANT = '[[model]]\nname = "c"\nformula = "c"\npriors = { c = [0, 1e9] }\n'
CONSTANT += '[observables]\nc = "c"\n'


def student(n, surplus, chi2):
    freedom = max(n - 1 - surplus, 1)
    return np.sqrt((n - 1 + chi2) / freedom) * t.ppf(0.975, freedom) / 1.96


def dense_covariance(scores, k, values, within, biases):
    """One candidate to a row. `within` has Student's factor in it."""
    w, v = (np.exp((z.min() - z) / 2) for z in (scores, (scores - 2 * k) / 4))
    w, v = w / w.sum(), v / v.sum()
    offsets = values - w @ values
    moments = within + offsets[:, :, None] * offsets[:, None, :]
    r = np.sqrt(np.einsum("mii->mi", moments))
    c = np.minimum(r, 3 * w @ r)
    u = np.sqrt(v @ c * c) / r
    return np.einsum("m,mi,mj,mij->ij", v, u, u, moments) + np.outer(w @ biases, w @ biases)


def dense_candidate(samples, x_min):
    """E, A and the function on GRID: their values, covariance and bias."""
    keep, n = X >= x_min, len(samples)
    a, covariance, criteria = one_state(samples, keep)
    on_grid = exponentials(a, GRID, np.zeros(len(GRID), dtype=int))
    slopes = np.vstack([[0, 1], [1, 0], on_grid[1]])
    f1 = exponentials(a, X[keep], np.zeros(keep.sum(), dtype=int))[1]
    inverse, bias = np.linalg.inv(np.cov(samples[:, keep].T) / n), 0
    for deviation in samples[:, keep] - samples[:, keep].mean(axis=0):
        pull = f1.T @ inverse @ deviation
        h = (deviation @ inverse @ deviation - pull @ covariance @ pull) / (n - 1) ** 2
        bias = bias - slopes @ covariance @ pull * h / (1 - h) / n
    f = student(n, keep.sum() - 2, criteria["chi2"])
    return np.r_[a[1], a[0], on_grid[0]], f**2 * slopes @ covariance @ slopes.T, bias


def test_errors_and_covariances_follow_their_formulas(abic):
    samples = draw(40) * np.random.default_rng(3).lognormal(0, 0.3, (40, len(X)))
    abic.write("samples.csv", as_table(X, *samples))
    results = abic.json("average", abic.write("job.toml", JOB))
    parts = [np.array(part) for part in zip(*(dense_candidate(samples, x) for x in (3, 6, 9)))]
    for criterion in ("BAIC", "PPIC"):
        scores = np.array([fit[criterion] for fit in results["candidates"]])
        expected = dense_covariance(scores, 2, *parts)
        errors = [results["averages"][criterion][name]["error"] for name in "EA"]
        errors += results["functions"][0][criterion]["error"]
        assert errors == approx(np.sqrt(expected.diagonal()), rel=1e-6)
    assert np.array(results["observable_covariance"]) == approx(expected[:2, :2], rel=1e-6)
    assert np.array(results["function_covariance"]) == approx(expected[2:, 2:], rel=1e-6, abs=0)
    assert "error" not in results["averages"]["BPIC"]["E"]
    assert "error" not in results["functions"][0]["BPIC"]
    assert abic.json("average", "job.toml", ranks=3) == results


def test_the_summary_leads_with_the_error(abic):
    abic.write("job.toml", "data = { x = 1, samples = [[9.0], [10.0], [11.0]] }\n" + CONSTANT)
    # 4.303 / 1.96 / sqrt(3) = 1.27, where the total is 0.58.
    assert "10.0(1.3)" in abic.run("average", "job.toml").stdout.splitlines()[1]


@pytest.mark.parametrize("stated, factor", [("", 1), (", samples = 12", student(12, 1, 2))])
def test_means_may_state_their_number_of_samples(abic, stated, factor):
    abic.write("points.csv", "x,mean,sd\n1,1,1\n2,3,1\n")
    for data in ('points = "points.csv"', "x = [1, 2], mean = [1, 3], sd = [1, 1]"):
        job = abic.write("job.toml", f"data = {{ {data}{stated} }}\n" + CONSTANT)
        results = abic.json("average", job)
        assert results["averages"]["BAIC"]["c"]["error"] == approx(factor / 2**0.5)
        assert results["observable_covariance"] == [[approx(factor**2 / 2)]]


def test_finished_fits_give_errors_but_no_correlations(abic):
    table = np.array([[4, 2, 0, 6, 1.0, 0.1], [1, 3, 1, 4, 1.2, 0.2], [2, 5, 1, 2, 9.0, 50]])
    header = ["chi2", "k", "cut", "dof", "E", "E_sd", "F", "F_sd"]
    abic.write("fits.csv", as_table(header, *np.c_[table, table[:, 4:]]))
    chi2, k, cut, dof, value, sd = table.T
    for key, f in (("", 1), ("samples = 20", np.vectorize(student)(20, dof, chi2))):
        results = abic.json("average", abic.write("job.toml", f'fits = "fits.csv"\n{key}'))
        variance = dense_covariance(chi2 + 2 * k + 2 * cut, k, value[:, None],
                                    (f * sd)[:, None, None] ** 2, np.zeros((3, 1))).item()
        assert results["averages"]["BAIC"]["E"]["error"] == approx(variance**0.5)
        assert results["observable_covariance"][0] == [approx(variance), None]
    abic.write("fits.csv", "chi2,k,cut,E,E_sd\n1,2,0,1,1\n")
    assert 'needs the column "dof"' in abic.refusal("average", "job.toml")


def test_raised_modes_cost_no_degree_of_freedom(abic):
    samples = draw(8)
    abic.write("samples.csv", as_table(X, *samples))
    job = 'data = "samples.csv"\nsvd_cut = 0.01\n' + MODEL.replace("[3, 6, 9]", "3")
    results = abic.json("average", abic.write("job.toml", job))
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(samples[:, 2:].T))
    left = (eigenvalues >= 0.01 * eigenvalues.max()).sum()
    fit = results["candidates"][0]
    expected = student(8, left - 2, fit["chi2"]) * fit["observables"]["E"]["sd"]
    assert results["averages"]["PPIC"]["E"]["error"] == approx(expected)


def test_a_large_grid_has_errors_but_no_covariance(abic):
    abic.write("samples.csv", as_table(X, *draw()))
    job = JOB.replace("[2, 5.5, 11]", "{ from = 1, to = 12, points = 1001 }")
    results = abic.json("average", abic.write("job.toml", job))
    assert "function_covariance" not in results and "too large" in results["notes"][0]
    assert min(results["functions"][0]["PPIC"]["error"]) > 0


@pytest.mark.parametrize(
    "case", ["etas", "exp-noisy", "exp-subset", "f-p", "linear-subset", "polynomial"])
def test_the_independent_reference_agrees(abic, shared, case):
    job = shared / "data" / "averaging" / case / "job.toml"
    oracle = [sys.executable, "-B", shared / "oracle" / "average_errors.py", job]
    expected = json.loads(subprocess.check_output(oracle))
    results = abic.json("average", job)
    assert results["autocorrelation"]["factor"] == 1
    covariance = np.array(results["observable_covariance"])
    assert covariance == approx(np.array(expected["covariance"]), rel=1e-4, abs=0)
