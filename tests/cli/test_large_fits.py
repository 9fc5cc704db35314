"""Fits to hundreds of experiments, against SciPy on the dense formulas."""

import h5py
import numpy as np
import pytest
from problems import Dense, write_problem
from pytest import approx
from scipy import linalg, optimize

BY_GROUP = '[[model]]\nname = "m"\nkind = "diagonal"\nby = "group"\n'
SCALE = '[[model]]\nname = "m"\nkind = "scale"\n'


def similar_experiments(r, groups, seed=0):
    """G M G' has a low rank, and Ve and Vm are diagonals plus a few systematic errors."""
    rng, labels = np.random.default_rng(seed), np.arange(r) * groups // r
    rows = rng.normal(size=(r + 1, 12)) * 0.5 ** np.arange(12) @ rng.normal(size=(12, r))
    sds, modes = np.exp(rng.normal(0, 0.3, r)), rng.normal(size=(r, 3))
    half = np.arange(r) % 2
    extra = (2 * rng.random(groups) * (rng.random(groups) < 0.6))[labels]
    return labels, {
        "sensitivity": rows[:r], "target_sensitivity": rows[r:], "prior_covariance": np.eye(r) / r,
        "experiment_covariance": np.outer(sds, sds) * (np.eye(r) + (half[:, None] == half)),
        "method_covariance": 0.1 * np.eye(r) + modes @ modes.T,
        "residual": np.hypot(sds, extra) * rng.normal(size=r) + modes.sum(axis=1),
        "experiment_groups": labels.astype("S"),
    }


def likelihood(total, d):
    """L, and its slope in each diagonal entry."""
    factor = linalg.cholesky(total, lower=True)
    white = linalg.lapack.dtrtri(factor, lower=True)[0]
    z = white.T @ (white @ d)
    constant = len(d) * np.log(2 * np.pi)
    return 2 * np.log(factor.diagonal()).sum() + d @ z + constant, (white**2).sum(axis=0) - z**2


def least_likelihood(base, d, labels, starts):
    def objective(u):
        value, slopes = likelihood(base + np.diag(np.expm1(u)[labels]), d)
        return value, np.bincount(labels, slopes) * np.exp(u)

    return min(optimize.minimize(objective, u, jac=True, bounds=[(0, 30)] * len(u)).fun
               for u in starts)


def adjust(abic, problem, job):
    write_problem(abic.folder / "p.h5", problem)
    abic.write("job.toml", job)
    return abic.json("adjust", "job.toml", "--problem", "p.h5")


@pytest.mark.parametrize("r, q", [(170, 4), (170, 40), (170, 170), (700, 14), (700, 200)])
def test_group_variances_reach_a_minimum(abic, r, q):
    labels, problem = similar_experiments(r, q)
    (row,) = adjust(abic, problem, BY_GROUP)["rows"]
    base, d, theta = Dense(problem).base, problem["residual"], np.array(row["theta"])
    total = base + np.diag(theta[labels])
    value, slopes = likelihood(total, d)
    assert row["abic"] == approx(value + 2 * q, abs=1e-7)
    gradient = np.bincount(labels, slopes)
    assert np.minimum(gradient, 1e6 * theta) == approx(np.zeros(q), abs=1e-4)
    if r < 200:
        assert value < least_likelihood(base, d, labels, [np.zeros(q), np.ones(q)]) + 1e-6
    high = row["theta_high"][1]
    rise = likelihood(total + np.diag((labels == 1) * (high - theta[1])), d)[0] - value
    assert rise == approx(3.84, abs=0.01)


def test_a_scaled_dense_matrix_and_its_held_out_groups(abic):
    labels, problem = similar_experiments(700, 2)
    results = adjust(abic, problem, SCALE)
    (row,), dense, d = results["rows"], Dense(problem), problem["residual"]

    def fit(used):
        base, method = (matrix[np.ix_(used, used)] for matrix in (dense.base, dense.method))
        sizes, basis = linalg.eigh(method, base)
        squares = (d[used] @ basis) ** 2
        return optimize.brentq(
            lambda x: (sizes / (1 + x * sizes) * (1 - squares / (1 + x * sizes))).sum(), 0.01, 100)

    assert row["theta"] == approx([fit(labels >= 0)], rel=1e-5)
    assert row["variance"] == approx(dense.variance(row["theta"][0] * dense.method))
    known, total = labels == 0, dense.base + fit(labels == 0) * dense.method
    expected = total[~known][:, known] @ np.linalg.solve(total[known][:, known], d[known])
    predicted = np.array([one["held_out_prediction"] for one in results["experiments"]])
    assert predicted[~known] == approx(expected, abs=1e-4)


@pytest.mark.parametrize("precise", [30, 90])
def test_of_two_groups_that_contradict_each_other_the_likelier_is_trusted(abic, precise):
    rng, labels = np.random.default_rng(0), (np.arange(180) < precise) * 1
    sds = np.where(labels, 0.1, 1)
    problem = {"sensitivity": np.ones((180, 1)), "target_sensitivity": [[1.0]],
               "prior_covariance": [[100.0]], "experiment_covariance": np.diag(sds**2),
               "residual": sds * rng.normal(size=180) + 5 * labels,
               "experiment_groups": labels.astype("S")}
    (row,) = adjust(abic, problem, BY_GROUP)["rows"]
    least = least_likelihood(100 + np.diag(sds**2), problem["residual"], labels, 3 * np.eye(2))
    assert row["abic"] - 4 == approx(least, abs=1e-4)


def test_one_start_finds_the_basin_beyond_the_precise_experiments(abic):
    """In each group the precise experiments want no variance, and the others a large one."""
    r = 180
    labels, is_precise = np.arange(r) % 2, np.arange(r) < 80
    write_problem(abic.folder / "p.h5", {
        "sensitivity": np.ones((r, 1)), "target_sensitivity": [[1.0]], "prior_covariance": [[1.0]],
        "experiment_covariance": np.diag(np.where(is_precise, 1, 1e3)),
        "method_covariance": np.diag(np.where(is_precise, 0, 1e4)),
        "experiment_groups": labels.astype("S")})
    abic.write("job.toml", BY_GROUP)
    results = abic.json("study", "job.toml", "--problem", "p.h5", "--samples", "12",
                        "--keep-samples", "--output", "s.h5")
    assert results["fits"][0]["starts"] == 1
    with h5py.File(abic.folder / "s.h5") as file:
        residuals, abic_values, theta = (
            file[name][()] for name in ("samples/residual", "models/m/abic", "models/m/theta"))
    assert (theta < 10).any() and (theta > 1e3).any()
    base = 1 + np.diag(np.where(is_precise, 1, 1e3))
    starts = np.array([[0, 0], [0, 8], [8, 0], [8, 8]], float)
    for d, found in zip(residuals, abic_values):
        assert found - 4 < least_likelihood(base, d, labels, starts) + 1e-4
