"""Models that add to Vm, scale M or correlate Ve, against dense formulas and many starts."""

import h5py
import numpy as np
import pytest
from dense_models import (MT, NAMES, RISE_95, ZAID, Model, labelled_problem, models_of, run,
                          toml_of)
from problems import write_problem
from pytest import approx

DATA = labelled_problem()
MODELS = models_of(DATA)
TARGETS = DATA["target_sensitivity"]


def job_of(*names):
    return "".join(toml_of(name, MODELS[name][0]) for name in names)


def stored_covariance(path):
    with h5py.File(path) as file:
        prior = np.zeros((8, 8))
        for block in file["prior_covariance"].values():
            row, col, (height, width) = block.attrs["row"], block.attrs["col"], block.shape
            prior[row:row + height, col:col + width] = block[()]
            prior[col:col + width, row:row + height] = block[()].T
        h, kernel, w, d = (file[f"posterior/{name}"][()]
                           for name in ("cross_covariance", "kernel", "whitener", "spread"))
        assert w.T @ w - d.T @ d == approx(kernel, abs=1e-12)
        return file["parameters/shift"][()], file["parameters/sd"][()], prior - h.T @ kernel @ h


def check_effects(results, path, shift, covariance):
    stored_shift, sd, stored = stored_covariance(path)
    assert stored_shift == approx(shift, abs=1e-9)
    assert sd**2 == approx(np.diag(covariance), abs=1e-9)
    assert stored == approx(covariance, abs=1e-9)
    assert [target["shift"] for target in results["targets"]] == approx(TARGETS @ shift, abs=1e-9)
    joint = TARGETS @ covariance @ TARGETS.T
    assert np.array(results["target_covariance"]) == approx(joint, abs=1e-9)
    g, experiments = DATA["sensitivity"], results["experiments"]
    assert [e["residual_after"] for e in experiments] == approx(DATA["residual"] - g @ shift)
    assert [e["data_sd_after"] ** 2 for e in experiments] == approx(np.diag(g @ covariance @ g.T))
    assert len(results["uncertainty_by_reaction"]) >= 15
    for share in results["uncertainty_by_reaction"]:
        row = TARGETS[results["target_names"].index(share["target"])]
        part = row * ((ZAID == share["zaid"]) & (MT == share["mt"]))
        assert share["variance"] == approx(part @ covariance @ row, abs=1e-9)
        assert share["prior_variance"] == approx(part @ DATA["prior_covariance"] @ row, abs=1e-9)


@pytest.mark.parametrize("optimizer", ["auto", "nlopt"])
@pytest.mark.parametrize("name", NAMES)
def test_a_fit_is_the_best_and_reaches_every_result(abic, name, optimizer):
    job = f'optimizer = "{optimizer}"\n' + job_of(name)
    results = run(abic, "adjust", DATA, job, "--output", "r.h5")
    (row,), model = results["rows"], MODELS[name][1]
    theta = np.array(row["theta"])
    assert row["converged"] and row["abic"] == approx(model.likelihood(theta) + 2 * model.q)
    assert model.likelihood(theta) < model.fit()[0] + 1e-5
    check_effects(results, abic.folder / "r.h5", *model.posterior(theta))


def test_an_average_mixes_its_members_priors(abic):
    names = ["u238", "plus", "all", "groups", "together"]
    job = job_of(*names) + f'[[ensemble]]\nname = "e"\nmodels = {names}\n'
    job += '[adjust]\nexclude = ["experiment 2"]\n'
    results = run(abic, "adjust", DATA, job, "--output", "r.h5")
    weights, used = np.array(results["rows"][-1]["mixture"]), np.arange(12) != 1
    assert np.sort(weights)[-2] > 0.05
    shifts, covariances = map(np.array, zip(*(
        MODELS[name][1].posterior(np.array(row["theta"]), rows=used)
        for name, row in zip(names, results["rows"]))))
    spread = np.cov(shifts.T, aweights=weights, ddof=0)
    check_effects(results, abic.folder / "r.h5", weights @ shifts,
                  np.tensordot(weights, covariances, 1) + spread)


@pytest.mark.parametrize("name", NAMES)
def test_an_interval_ends_where_the_profile_has_risen(abic, name):
    (row,), model = run(abic, "adjust", DATA, job_of(name))["rows"], MODELS[name][1]
    least = model.likelihood(np.array(row["theta"]))
    assert row["interval"] == "profile"
    for k, meaning in enumerate(row["theta_meanings"]):
        power = 1 if meaning == "correlation" else 2
        assert row["theta_low"][k] <= row["theta"][k] <= row["theta_high"][k]
        for end in ("", "_low", "_high"):
            assert row["size" + end][k] ** power == approx(row["theta" + end][k])
        for end in (row["theta_low"][k], row["theta_high"][k]):
            rise = (model.fit(held=(k, end), starts=3, first=row["theta"])[0] if model.q > 1
                    else model.likelihood([end])) - least
            assert rise < RISE_95 if end in (0, 0.99) else rise == approx(RISE_95, abs=0.01)


def test_with_many_theta_an_interval_holds_the_others(abic):
    rng, r = np.random.default_rng(2), 120
    groups = np.arange(r) // 2 + (np.arange(r) == 1) * 100
    data = {"sensitivity": rng.normal(size=(r, 3)), "target_sensitivity": np.ones((1, 3)),
            "prior_covariance": np.eye(3), "experiment_covariance": np.eye(r),
            "residual": 3 * rng.normal(size=r), "experiment_groups": groups.astype("S")}
    (row,) = run(abic, "adjust", data, toml_of("m", {"kind": "diagonal", "by": "group"}))["rows"]
    model = Model(data, terms=[np.diag(1.0 * (groups == int(g))) for g in row["theta_labels"]])
    assert row["interval"] == "conditional" and max(row["theta_low"]) > 0
    least = model.likelihood(row["theta"])
    for k in range(0, model.q, 3):
        for end in (row["theta_low"][k], row["theta_high"][k]):
            rise = model.likelihood(np.where(np.arange(model.q) == k, end, row["theta"])) - least
            assert rise < RISE_95 if end == 0 else rise == approx(RISE_95, abs=0.01)


def test_theta_is_printed_as_what_it_means(abic):
    (row,) = run(abic, "adjust", DATA, job_of("together"), "--csv", "tables")["rows"]
    assert row["theta_labels"] == ["I", "M of U-238 MT 18", "Ve within groups"]
    assert row["theta_meanings"] == ["sd", "factor", "correlation"]
    printed = " ".join(abic.run("adjust", "job.toml").stdout.split())
    sizes = " ".join(f"{row[key][1]:.3g}" for key in ("size", "size_low", "size_high"))
    assert f"together M of U-238 MT 18 factor on sds {sizes}" in printed
    lines = (abic.folder / "tables/theta.csv").read_text().splitlines()
    assert lines[0] == ("model,term,theta,theta_low,theta_high,size,size_low,size_high,meaning,"
                        "interval")
    assert lines[3].endswith(",correlation,profile")


@pytest.mark.parametrize("name", NAMES)
def test_a_study_finds_the_best_minima(abic, name):
    results = run(abic, "study", DATA, "samples = 16\n" + job_of(name), "--output", "r.h5",
                  "--keep-samples")
    model = MODELS[name][1]
    assert results["rows"][0]["failed"] == 0
    with h5py.File(abic.folder / "r.h5") as file:
        kept = [file[path][()] for path in ("samples/residual", "samples/true_shift")]
        kept += [file[f"models/{name}/{key}"][()] for key in ("theta", "abic", "error")]
    for d, true_shift, theta, criterion, error in zip(*kept):
        assert criterion == approx(model.likelihood(theta, d) + 2 * model.q)
        assert model.likelihood(theta, d) < model.fit(d, starts=3)[0] + 1e-4
        assert error == approx(TARGETS @ model.posterior(theta, d)[0] - true_shift, abs=1e-8)


@pytest.mark.parametrize("name", ["u238", "rho"])
def test_a_study_seldom_misses_the_lowest_point_of_a_fine_grid(abic, name):
    job = "samples = 3000\n" + job_of(name)
    run(abic, "study", DATA, job, "--output", "r.h5", "--keep-samples")
    with h5py.File(abic.folder / "r.h5") as file:
        d, found = file["samples/residual"][()], file[f"models/{name}/abic"][()] - 2
    grid = np.linspace(0, 0.99, 500) if name == "rho" else np.r_[0, np.geomspace(1e-6, 300, 500)]
    totals = np.array([MODELS[name][1].total([theta]) for theta in grid])
    squares = np.linalg.inv(totals).reshape(len(grid), -1) @ np.einsum("si,sj->ijs", d, d).reshape(
        144, -1)
    lowest = (np.linalg.slogdet(2 * np.pi * totals)[1][:, None] + squares).min(0)
    assert np.mean(found > lowest + 1e-4) <= 0.002


@pytest.mark.parametrize("sampling", ["projected", "full"])
def test_a_truth_may_have_its_own_m_and_ve(abic, sampling):
    job = f'truth = "together"\nsampling = "{sampling}"\nsamples = 2000\n' + job_of("together")
    theta = np.array(run(abic, "adjust", DATA, job)["rows"][0]["theta"])
    results = abic.json("study", "job.toml", "--output", "r.h5", "--keep-samples")
    model = MODELS["together"][1]
    covariance = TARGETS @ model.posterior(theta)[1] @ TARGETS.T
    assert results["reference_variance"] == approx(np.diag(covariance), rel=1e-6)
    with h5py.File(abic.folder / "r.h5") as file:
        d, shifts = file["samples/residual"][()], file["samples/true_shift"][()]
    whitened = np.linalg.solve(np.linalg.cholesky(model.total(theta)), d.T)
    assert np.cov(whitened) == approx(np.eye(12), abs=0.12)
    assert shifts.var(0) == approx(np.diag(TARGETS @ model.prior(theta) @ TARGETS.T), rel=0.12)


def test_a_scan_adds_to_the_fixed_part(abic):
    scan = '[[scan]]\nmodel = "{}"\nfrom = 0.1\nto = 10\npoints = 3\n'
    found = run(abic, "study", DATA, "samples = 16\n" + job_of("plus") + scan.format("plus"))
    model = MODELS["plus"][1]
    expected = [np.linalg.slogdet(2 * np.pi * model.total([theta]))[1] + 2
                + np.trace(np.linalg.solve(model.total([theta]), model.total([0])))
                for theta in (0.1, 1, 10)]
    assert found["scans"][0]["mean_abic"] == approx(expected)
    abic.write("job.toml", 'problem = "p.h5"\n' + job_of("rho") + scan.format("rho"))
    assert "a model of Vm alone" in abic.refusal("study", "job.toml")


@pytest.mark.parametrize("change", ['prior_factors=["Ni"]', 'plus="I"', "group_correlation=true"])
def test_a_stored_study_knows_its_models_doubts(abic, change):
    run(abic, "study", DATA, "samples = 16\n" + job_of("u238"), "--output", "r.h5")
    again = ("study", "job.toml", "--output", "r.h5", "--samples", 32)
    assert "prior_factors" in abic.refusal(*again, "--set", f"model.u238.{change}")
    assert abic.json(*again)["samples"] == 32


def test_a_factor_on_all_of_m_undoes_any_width(abic):
    (plain,) = run(abic, "adjust", DATA, job_of("all"))["rows"]
    wide = {**DATA, "prior_covariance": 1e14 * DATA["prior_covariance"]}
    (row,) = run(abic, "adjust", wide, job_of("all"))["rows"]
    assert row["theta"][0] * 1e14 == approx(plain["theta"][0], rel=1e-5)
    assert row["shift"] + row["sd"] == approx(plain["shift"] + plain["sd"], rel=1e-5)
    abic.write("job.toml", 'problem = "p.h5"\n' + job_of("rho"))
    assert "lost in rounding" in abic.refusal("adjust", "job.toml")


def test_a_factor_that_no_experiment_sees_stays_at_one(abic):
    blind = {**DATA, "sensitivity": DATA["sensitivity"] * (ZAID != 92238)}
    job = job_of("u238") + toml_of("s", {"kind": "fixed"})
    row, stated = run(abic, "adjust", blind, job)["rows"]
    assert row["theta"] + row["theta_low"] + row["theta_high"] == [1, 0, None]
    assert row["shift"] + row["sd"] == approx(stated["shift"] + stated["sd"])


@pytest.mark.parametrize("keys, words", [
    ({"prior_factors": ["Pu-239"]}, "job.toml:5: \"Pu-239\" is no nuclide, reaction or parameter "
                                    "of the problem, which has Ni-58, Ni-60, U-235, U-238"),
    ({"prior_factors": ["U-235 elastic"]}, "which has U-235 fission, U-235 (n,gamma)"),
    ({"prior_factors": ["U", "U-238"]}, 'shares parameters with the earlier factor on "U"'),
    ({"prior_factors": [[]]}, "must name what it scales"),
    ({"plus": "Vx"}, 'no matrix "Vx"'),
    ({"group_correlation": True}, "needs /experiment_groups"),
])
def test_a_doubt_that_makes_no_sense_is_refused(abic, keys, words):
    write_problem(abic.folder / "p.h5", DATA, experiment_groups=None)
    abic.write("job.toml", 'problem = "p.h5"\n' + toml_of("m", {"kind": "fixed", **keys}))
    assert words in abic.refusal("adjust", "job.toml")


def test_a_factor_on_u234_explains_the_fast_metal_benchmarks(abic, shared):
    abic.write("job.toml", "repair = false\n" + toml_of("stated", {"kind": "fixed"})
               + toml_of("u234", {"kind": "fixed", "prior_factors": ["U-234"]}))
    problem = shared / "data/nuclear/problems/fast-metal/problem.h5"
    stated, factor = abic.json("adjust", "job.toml", "--problem", problem)["rows"]
    assert factor["abic"] == approx(stated["abic"], abs=1)
    assert factor["shift"] + factor["sd"] == approx([-0.004e-2, 0.221e-2], abs=0.001e-2)
