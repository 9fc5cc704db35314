"""Adjustments with far more experiments than parameters, which take the low-rank form."""

import json

import h5py
import numpy as np
import pytest
from scipy import linalg

from problems import write_problem

R, N = 280, 14
MODELS = """
problem = "problem.h5"
model = [
    { name = "stated", kind = "fixed" },
    { name = "scatter", kind = "scale", matrix = "I", plus = "Vm" },
    { name = "norms", kind = "scale", matrix = "norms" },
    { name = "both", kind = "components", matrices = ["norms", "I"] },
    { name = "groups", kind = "diagonal", by = "group" },
]
ensemble = [{ name = "all", models = ["stated", "scatter", "norms"] }]
"""


def many_experiments(seed, prior, groups):
    """Data sets of up to 12 correlated points, in no order, each of which sees a few parameters."""
    rng = np.random.default_rng(seed)
    sets = rng.integers(0, R // 5, R)
    same = sets[:, None] == sets
    sd = 0.02 * np.exp(0.5 * rng.normal(size=R))
    root = rng.normal(size=(N, N)) * 0.1
    priors = {
        "wide": np.eye(N),
        "correlated": root @ root.T + 0.01 * np.eye(N),
        "singular": linalg.block_diag(root[:8, :3] @ root[:8, :3].T, 0, 0.01 * np.eye(N - 9)),
    }
    problem = {
        "sensitivity": rng.normal(size=(R, N)) * (rng.random((R, N)) < 0.2),
        "target_sensitivity": rng.normal(size=(2, N)),
        "prior_covariance": priors[prior],
        "experiment_covariance": np.outer(sd, sd) * (0.4 * same + 0.6 * np.eye(R)),
        "method_covariance": np.diag(1e-4 * rng.random(R)),
        "matrices/norms": 1.0 * ((sets // 2)[:, None] == sets // 2),
        "experiment_names": [f"e{i}" for i in range(R)],
        "experiment_groups": [f"g{i}" for i in rng.choice(len(groups), R, p=groups)],
    }
    noise = problem["experiment_covariance"] + 3e-5 * problem["matrices/norms"] + 2e-4 * np.eye(R)
    truth = rng.multivariate_normal(np.zeros(N), problem["prior_covariance"])
    errors = np.linalg.cholesky(noise) @ rng.normal(size=R)
    return problem | {"residual": problem["sensitivity"] @ truth + errors}


def stored_results(abic, problem, *words, **options):
    write_problem(abic.folder / "problem.h5", problem, **options)
    abic.run("adjust", abic.write("job.toml", MODELS), "--output", "out.h5", "--overwrite", *words)
    found = {}
    with h5py.File(abic.folder / "out.h5") as file:
        file.visititems(lambda path, item: found.update(
            {path: item[()]} if isinstance(item, h5py.Dataset) and item.dtype.kind in "fi" else {}))
    return found


@pytest.mark.parametrize("seed, prior, groups, settings", [
    (1, "wide", [0.8, 0.1, 0.1], []),
    (2, "correlated", [0.25] * 4, ["adopt=both", 'exclude=["e3", "e4", "e200"]']),
    (3, "singular", [0.5, 0.5], ["adopt=groups", "target_chi2=1.25"]),
])
def test_the_two_forms_give_the_same_results(abic, seed, prior, groups, settings):
    problem = many_experiments(seed, prior, groups) | {"planned_names": ["e7", "e90"]}
    problem["residual"][[7, 90]] = np.nan
    words = [word for setting in settings for word in ("--set", f"adjust.{setting}")]
    low_rank = stored_results(abic, problem, *words)
    # Entries far below rounding join Ve into one block, which leaves only the dense form.
    joined = problem["experiment_covariance"] + 1e-100
    dense = stored_results(abic, problem | {"experiment_covariance": joined}, *words)

    whitener, spread = low_rank.pop("posterior/whitener"), low_rank.pop("posterior/spread")
    kernel = dense["posterior/kernel"]
    assert np.abs(whitener.T @ whitener - spread.T @ spread - kernel).max() < 1e-4 * kernel.max()
    if settings:
        # Only the dense form has a triangular whitener.
        assert np.triu(whitener, 1).any() and not np.triu(dense["posterior/whitener"], 1).any()
    for path, values in low_rank.items():
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
        np.testing.assert_allclose(values, dense[path], rtol=0, atol=2e-4 * size, err_msg=path)


def test_a_stated_adjustment_follows_the_plain_formulas(abic):
    problem = many_experiments(4, "correlated", [0.1] * 10)
    chunks = {"chunks": True, "compression": "gzip"}
    found = stored_results(abic, problem, "--set", "adjust.adopt=stated", options=chunks)
    g, prior, d = (problem[name] for name in ("sensitivity", "prior_covariance", "residual"))
    noise = problem["experiment_covariance"] + problem["method_covariance"]
    total = g @ prior @ g.T + noise
    precision = np.linalg.inv(total)
    pulls = np.linalg.solve(noise, g).T
    after = np.linalg.inv(np.linalg.inv(prior) + pulls @ g)
    group = np.array(problem["experiment_groups"]) == "g0"
    held_out = np.linalg.inv(precision[np.ix_(group, group)])
    abic_value = np.linalg.slogdet(total)[1] + d @ precision @ d + R * np.log(2 * np.pi)
    for ours, exact in [
        (found["rows/abic"][0], abic_value),
        (found["parameters/shift"], after @ pulls @ d),
        (found["parameters/sd"] ** 2, np.diag(after)),
        (found["experiments/data_sd_after"] ** 2, np.diag(g @ after @ g.T)),
        (found["experiments/left_out_sd"] ** -2, np.diag(precision)),
        (found["experiments/held_out_sd"][group] ** 2, np.diag(held_out)),
        (found["experiments/held_out_prediction"][group],
         d[group] - held_out @ (precision @ d)[group]),
    ]:
        np.testing.assert_allclose(ours, exact, rtol=1e-7, atol=1e-12)


def test_a_fault_is_named_by_its_place_in_the_whole_matrix(abic):
    problem = many_experiments(5, "wide", [1])
    problem["experiment_covariance"][250, 70] = 1
    chunks = {"chunks": True, "compression": "gzip"}
    path = write_problem(abic.folder / "problem.h5", problem, options=chunks)
    assert "is not symmetric: entry [70, 250]" in abic.refusal("adjust", "--problem", path)


def test_the_neutron_standards_match_their_reference(abic, shared):
    folder = shared / "data/nuclear/problems/standards"
    found = abic.json("adjust", folder / "job.toml", "--problem", folder / "problem.h5")
    expected = json.loads((folder / "expected.json").read_text())
    for ours, exact in zip(found["rows"], expected["rows"], strict=True):
        assert ours["abic"] == pytest.approx(exact["abic"], abs=1e-4)
        assert ours["theta"] == pytest.approx(exact["theta"], rel=1e-4)
        assert ours["variance"] == pytest.approx(exact["variance"], rel=1e-4)
        assert ours["shift"] == pytest.approx(exact["shift"], abs=1e-6)


def test_experiments_that_see_no_parameter_leave_the_targets_alone(abic):
    problem = many_experiments(6, "wide", [0.5, 0.5])
    write_problem(abic.folder / "problem.h5", problem, sensitivity=np.zeros((R, N)))
    found = abic.json("adjust", abic.write("job.toml", MODELS))
    for row in found["rows"]:
        assert row["shift"] == [0, 0]
        assert row["variance"] == pytest.approx(found["prior_variance"])
