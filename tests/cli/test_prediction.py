"""Predictions of targets, and of each group from the others, against dense formulas."""

import h5py
import numpy as np
import pytest
from dense_models import GROUPS, Model, labelled_problem, models_of, run, toml_of
from problems import write_problem
from pytest import approx

NAN = np.nan
STATED_SD = np.array([0.3, NAN, 0.1])
DATA = {**labelled_problem(), "target_method_sd": STATED_SD, "target_groups": [b"b", b"", b"x"],
        "target_calculated": [2, -4, NAN]}
MODELS = models_of(DATA)


def numbers(values):
    return np.array(values, float)


@pytest.mark.parametrize("keys, own_variance", [
    ({"kind": "fixed", "factor": 4}, lambda theta: 4 * STATED_SD**2),
    ({"kind": "fixed", "factor": 0}, lambda theta: np.zeros(3)),
    ({"kind": "fixed", "prior_factors": "all"}, lambda theta: STATED_SD**2),
    ({"kind": "scale", "nugget": 0.5}, lambda theta: theta[0] * (STATED_SD**2 + 0.5)),
    ({"kind": "scale", "matrix": "I"}, lambda theta: np.full(3, theta[0])),
    ({"kind": "scale", "matrix": "I", "plus": "Vm"}, lambda theta: theta[0] + STATED_SD**2),
    ({"kind": "components", "matrices": ["I", "Vm"]},
     lambda theta: theta[0] + theta[1] * STATED_SD**2),
    ({"kind": "diagonal", "by": "group"}, lambda theta: np.array([theta[1], NAN, NAN])),
    ({"kind": "diagonal"}, lambda theta: np.full(3, NAN)),
    ({"kind": "eigen", "rank": 2}, lambda theta: np.full(3, NAN)),
    ({"kind": "scale", "matrix": "Ve"}, lambda theta: np.full(3, NAN)),
])
def test_a_prediction_takes_the_terms_that_reach_a_target(abic, keys, own_variance):
    results = run(abic, "adjust", DATA, toml_of("m", keys))
    (row,) = results["rows"]
    own = own_variance(row["theta"])
    shift, sd = row["shift"] + 0 * own, np.sqrt(row["variance"] + own)
    assert numbers(row["predicted_shift"]) == approx(shift, nan_ok=True)
    assert numbers(row["predicted_sd"]) == approx(sd, nan_ok=True)
    values = numbers(DATA["target_calculated"])
    for key, expected in [("predicted_shift", shift), ("predicted_sd", sd),
                          ("method_sd", STATED_SD), ("predicted", values * (1 + shift)),
                          ("predicted_value_sd", abs(values) * sd)]:
        assert numbers([t[key] for t in results["targets"]]) == approx(expected, nan_ok=True), key
    assert 'the target "target 3" names the group "x", which no experiment has' in results["notes"]


def test_an_ensemble_predicts_with_its_members(abic):
    job = toml_of("a", MODELS["plus"][0]) + toml_of("b", {"kind": "scale"})
    *members, select, average = run(
        abic, "adjust", DATA, job + '[[ensemble]]\nname = "e"\nmodels = ["a", "b"]\n')["rows"]
    weights = np.array(average["mixture"])
    shifts, sds = (numbers([row[f"predicted_{key}"] for row in members]) for key in ("shift", "sd"))
    variance = weights @ (sds**2 + (shifts - weights @ shifts) ** 2)
    assert numbers(average["predicted_shift"]) == approx(weights @ shifts, nan_ok=True)
    assert numbers(average["predicted_sd"]) ** 2 == approx(variance, nan_ok=True)
    assert select["predicted_sd"] == members[weights.argmax()]["predicted_sd"]


def predicted(model, theta, inside, others):
    total, d = model.total(theta), model.data["residual"]
    gain = np.linalg.solve(total[others][:, others], total[others][:, inside]).T
    return gain @ d[others], np.diag(total[inside][:, inside] - gain @ total[others][:, inside])


@pytest.mark.parametrize("names", [["plus"], ["groups"], ["together"], ["plus", "u238"]])
def test_each_group_is_predicted_by_a_fit_to_the_others(abic, names):
    job = "".join(toml_of(name, MODELS[name][0]) for name in names)
    job += f'[[ensemble]]\nname = "e"\nmodels = {names}\n[adjust]\nexclude = ["experiment 2"]\n'
    results = run(abic, "adjust", DATA, job)
    found = {key: numbers([e[f"held_out_{key}"] for e in results["experiments"]])
             for key in ("prediction", "sd")}
    used = np.arange(12) != 1
    for number, group in enumerate("abcd"):
        inside, others = used & (GROUPS == group), used & (GROUPS != group)
        criteria, moments = [], []
        for model in (MODELS[name][1] for name in names):
            likelihood, theta = model.fit(rows=others, starts=5)
            if names == ["groups"]:
                theta[number] = 0
            criteria.append(likelihood + 2 * model.q)
            moments.append(predicted(model, theta, inside, others))
        weights = np.exp(-np.array(criteria) / 2) / np.exp(-np.array(criteria) / 2).sum()
        means, variances = np.transpose(moments, (1, 0, 2))
        sd = np.sqrt(weights @ (variances + (means - weights @ means) ** 2))
        assert found["prediction"][inside] == approx(weights @ means, abs=2e-3)
        assert found["sd"][inside] == approx(sd, rel=2e-3)
    assert np.isnan(found["sd"][1])
    count = int(np.sum(abs(DATA["residual"] - found["prediction"]) <= 1.959964 * found["sd"]))
    assert results["validation"] == {"groups": 4, "experiments": 11, "inside": count, "folds": 4}
    assert f"{count} of 11 experiments fall inside" in abic.run("adjust", "job.toml").stdout


def test_without_groups_each_experiment_is_left_out(abic):
    results = run(abic, "adjust", {**DATA, "experiment_groups": None},
                  toml_of("m", {"kind": "fixed"}))
    for e in results["experiments"]:
        assert [e["held_out_prediction"], e["held_out_sd"]] == approx(
            [e["left_out_prediction"], e["left_out_sd"]])
    assert (results["validation"]["groups"], results["validation"]["folds"]) == (12, 0)


def test_many_groups_are_fitted_in_folds(abic):
    rng, r = np.random.default_rng(3), 400
    data = {"sensitivity": rng.normal(size=(r, 3)), "target_sensitivity": np.ones((1, 3)),
            "prior_covariance": np.eye(3), "experiment_covariance": np.eye(r),
            "residual": 2 * rng.normal(size=r),
            "experiment_groups": (np.arange(r) // 4).astype("S")}
    results = run(abic, "adjust", data, toml_of("m", {"kind": "scale", "matrix": "I"}))
    counts, model, groups = results["validation"], Model(data, terms=[np.eye(r)]), np.arange(r) // 4
    assert 2 <= counts["folds"] < counts["groups"] == 100 and 365 <= counts["inside"] <= 392
    theta = model.fit(rows=groups % counts["folds"] != 0, starts=0, first=[3])[1]
    mean, variance = predicted(model, theta, groups == 0, groups != 0)
    assert [e["held_out_prediction"] for e in results["experiments"][:4]] == approx(mean, abs=1e-4)
    assert [e["held_out_sd"] ** 2 for e in results["experiments"][:4]] == approx(variance, rel=1e-4)


def test_one_group_has_no_others(abic):
    data = {**DATA, "experiment_groups": [b"b"] * 12}
    results = run(abic, "adjust", data, toml_of("m", {"kind": "scale"}))
    assert results["validation"]["experiments"] == 0
    assert "could be predicted" in abic.run("adjust", "job.toml").stdout


@pytest.mark.parametrize("changes, words", [
    ({"target_method_sd": [0.1, -1, 0]}, "/target_method_sd: entry [1] is -1"),
    ({"target_groups": [b"a"]}, "/target_groups: is 1, but"),
    ({"target_kinds": [b"ratio"] * 3}, "/experiment_kinds is missing"),
])
def test_wrong_facts_of_targets_are_refused(abic, changes, words):
    write_problem(abic.folder / "p.h5", DATA, **changes)
    assert words in abic.refusal("adjust", "--problem", "p.h5")


def imported(abic, *paths):
    with h5py.File(abic.folder / "p.h5") as file:
        return [list(file[path].asstr() if file[path].dtype.kind != "f" else file[path])
                for path in paths]


def test_import_records_a_target_s_group_and_sd(abic, jobs):
    abic.run("import", jobs / "criticality/import.toml", "--output", "p.h5", "--set",
             f'targets=[{{file = "{jobs}/criticality/sensitivities/core.sdf", calculated = 1.25, '
             'calculated_sd = 0.005, group = "Intermediate"}]')
    found = imported(abic, "target_groups", "target_method_sd", "target_kinds", "experiment_kinds")
    assert found == [["intermediate"], [approx(0.004)], ["k-eff"], ["k-eff"] * 12]


PLAIN = """
experiments = { name = ["a", "b", "c"], measured = [1, 0.2, -30], calculated = [1, 0.21, -33], \
measured_sd = [0.01, 0.01, 2], response = ["keff", "F28/F25", "Na"] }
sensitivity = [[1], [2], [3]]
target_sensitivity = [[1], [2]]
prior_covariance = [[1]]
"""


def test_plain_matrices_have_such_targets_too(abic):
    abic.write("job.toml", PLAIN + 'targets = [{ name = "target 2", calculated = -50, '
               'calculated_sd = 1, response = "void worth" }]')
    abic.run("import", "job.toml", "--output", "p.h5")
    assert imported(abic, "experiment_kinds", "target_kinds", "target_method_sd") == [
        ["k-eff", "ratio", "reactivity"], ["k-eff", "reactivity"], approx([NAN, 0.02], nan_ok=True)]
    for target, words in [('name = "core"', "must be a row of target_sensitivity"),
                          ('name = "target 1", calculated_sd = 1', "so it needs that value")]:
        abic.write("job.toml", PLAIN + f"targets = [{{ {target} }}]")
        assert words in abic.refusal("import", "job.toml", "--output", "q.h5")
