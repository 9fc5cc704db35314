"""The questions of docs/criticality.md, against closed forms and dense formulas."""

import csv
import shutil

import h5py
import numpy as np
import pytest
from problems import TWO_MODELS, Dense, random_problem, write_problem
from pytest import approx
from scipy import stats

STATED = '[[model]]\nname = "stated"\nkind = "fixed"\n'
ROBUST = '[[model]]\nname = "robust"\nkind = "robust"\n'
NAMES = ["hmf-1", "hmf-2", "HMF-3", "lct-1", "lct-2", "lct[1]", "pst-1"]
GROUPS = ["fast", "fast", "fast", "lattice", "lattice", "lattice", "solution"]


def benchmarks():
    """Seven k-effs and two targets, with correlated errors of some tenths of a percent."""
    problem = random_problem(7, 5, seed=3)
    for name in ("prior_covariance", "experiment_covariance", "method_covariance"):
        problem[name] *= 1e-5
    return {**problem, "residual": 0.008 * np.random.default_rng(1).normal(size=7),
            "experiment_names": NAMES, "experiment_groups": GROUPS, "target_names": ["a", "b"],
            "experiment_kinds": ["k-eff"] * 7, "target_kinds": ["k-eff"] * 2,
            "target_method_sd": [1e-3, 2e-3]}


SEVEN = benchmarks()


def only(rows, problem=SEVEN):
    """The problem with just these experiments."""
    part = dict(problem)
    for name in ("sensitivity", "residual", "experiment_names", "experiment_groups",
                 "experiment_kinds"):
        part[name] = np.array(problem[name])[rows].tolist()
    for name in ("experiment_covariance", "method_covariance"):
        part[name] = problem[name][np.ix_(rows, rows)]
    return part


def planning(rows, problem=SEVEN):
    residual = np.array(problem["residual"])
    residual[rows] = np.nan
    return {**problem, "residual": residual, "planned_names": [NAMES[i] for i in rows]}


def command(abic, keys="", problem=SEVEN, models=STATED, verb="adjust"):
    write_problem(abic.folder / "p.h5", problem)
    abic.write("job.toml", f'problem = "p.h5"\n{models}\n[adjust]\n{keys}\n')
    return verb, "job.toml"


def adjust(abic, *arguments, **keywords):
    return abic.json(*command(abic, *arguments, **keywords))


def used(results):
    return [one["name"] for one in results["experiments"] if one["status"] == "used"]


def similarity(problem=SEVEN):
    dense = Dense(problem)
    variances = np.diag(dense.base - problem["experiment_covariance"])
    return dense.cross / np.sqrt(np.outer(variances, np.diag(dense.target_prior)))


@pytest.mark.parametrize("keys, names", [
    ('include = "hmf-*"', NAMES[:3]),
    ('include = ["lct[1]", "???-2"]', ["hmf-2", "lct-2", "lct[1]"]),
    ('exclude = [{ group = "FAST" }, "pst-1"]', NAMES[3:6]),
    ('include = { group = "*t*", name = "*1" }\nexclude = "p*"', ["hmf-1", "lct-1"]),
])
def test_experiments_are_chosen_by_name_and_group(abic, keys, names):
    results = adjust(abic, keys)
    assert used(results) == names
    dense = Dense(only([NAMES.index(name) for name in names]))
    assert results["rows"][0]["variance"] == approx(dense.reference)


@pytest.mark.parametrize("target, columns", [(', target = "b"', [1]), ("", [0, 1])])
def test_experiments_are_chosen_by_similarity_in_adjust_and_study(abic, target, columns):
    c_k = similarity()[:, columns].max(axis=1)
    cut = np.sort(c_k)[3:5].mean()
    names = list(np.array(NAMES)[c_k > cut])
    keys = f"include = {{ min_ck = {cut}{target} }}"
    assert used(adjust(abic, keys)) == names
    study = abic.json(*command(abic, keys, verb="study"), "--samples", 10, "--output", "s.h5")
    assert study["reference_variance"] == approx(Dense(only(np.flatnonzero(c_k > cut))).reference)
    # A run is known by its experiments, and not by how they were chosen.
    words = command(abic, f"include = {list(map(str, names))}", verb="study")
    assert abic.json(*words, "--samples", 20, "--output", "s.h5")["samples"] == 20


@pytest.mark.parametrize("keys, changes, message", [
    ('include = ["hmf*",\n"x*"]', {}, 'job.toml:8: "include" names "x*", which is no experiment'),
    ('exclude = "fast"', {}, 'for a group write { group = "fast" }'),
    ('exclude = { group = "slow" }', {}, 'the group "slow", which no experiment has'),
    ('exclude = { group = "*" }', {"experiment_groups": None, "experiment_names": None},
     "has no groups"),
    ('include = { name = "hmf*", group = "lattice" }', {}, "no one experiment meets"),
    ("include = { min_ck = 90 }", {}, f"the largest is {similarity().max():.4f}"),
    ('include = { min_ck = 0, target = "c" }', {}, "no such target"),
    ("include = []", {}, "must not be empty"),
    ("exclude = {}", {}, 'needs a "name"'),
    ("margin = 5", {}, "in units of k-eff"),
    ("margin = 0.05\nconfidence = 95", {}, "such as 0.95"),
    ("confidence = 0.95", {}, 'needs "margin"'),
    ("margin = 0.05", {"target_kinds": ["ratio", "reactivity"]}, "no target is a k-eff"),
    ("", {**planning([1, 2]), "planned_names": ["hmf-2"]}, '"HMF-3" is not yet measured'),
    ("", {"planned_names": ["hmf-2"]}, "not an experiment whose residual is NaN"),
    ('include = "hmf-2"', planning([1]), "excluded or planned"),
    ('compare = "p.h5"', {}, "in the comparison already"),
])
def test_refusals(abic, keys, changes, message):
    assert message in abic.refusal(*command(abic, keys, {**SEVEN, **changes}))


# The experiment is the target itself, which takes 3/4 of its residual and keeps a variance of 3e-6.
TWIN = {"sensitivity": [[1.0]], "target_sensitivity": [[1.0]], "prior_covariance": [[12e-6]],
        "experiment_covariance": [[4e-6]], "target_method_sd": [1e-3], "target_calculated": [0.93]}


@pytest.mark.parametrize("residual, bias", [(0.004, -300), (-0.004, 300)])
def test_a_calculation_that_is_too_low_lowers_the_limit_and_one_too_high_earns_nothing(
        abic, residual, bias):
    results = adjust(abic, "margin = 0.05\nconfidence = 0.99", {**TWIN, "residual": [residual]})
    (found,) = results["criticality"]
    limit = 0.95 - 0.003 * (bias < 0) - 0.002 * stats.norm.ppf(0.99)
    assert (found["bias_pcm"], found["bias_sd_pcm"]) == approx((bias, 200))
    assert (found["limit"], found["headroom_pcm"]) == approx((limit, 1e5 * (limit - 0.93)))
    assert found["trend_c_over_e"] is None and results["notes"] == []


@pytest.mark.parametrize("models, confidence, factor", [
    (ROBUST, 0.95, np.sqrt(71) / 3), (TWO_MODELS, 0.8, np.sqrt(1.5))])
def test_a_prediction_that_is_not_normal_gets_a_wider_bound(abic, models, confidence, factor):
    adopted = "robust" if models == ROBUST else "scale"
    results = adjust(abic, f'margin = 0\nconfidence = {confidence}\nadopt = "{adopted}"',
                     models=models)
    for found, target in zip(results["criticality"], results["targets"], strict=True):
        assert found["limit"] == approx(
            1 - max(target["predicted_shift"], 0) - factor * target["predicted_sd"], abs=1e-12)


def test_only_a_k_eff_has_a_bias_and_a_doubtful_limit_has_notes(abic):
    assert adjust(abic, "", {**TWIN, "residual": [0.0]})["criticality"] == []
    mixed = {**SEVEN, "target_kinds": ["ratio", "k-eff"], "residual": 9 * SEVEN["residual"]}
    (found,) = adjust(abic, "", mixed)["criticality"]
    assert (found["target"], found["limit"]) == ("b", None)
    unlike = [name for name, c_k in zip(NAMES, similarity()[:, 1]) if c_k < 0.8]
    notes = " ".join(adjust(abic, f"margin = 0.05\ninclude = {unlike}", mixed)["notes"])
    assert "has a c_k of 0.8" in notes and "does not describe the residuals" in notes
    results = adjust(abic, "margin = 0.05", {**SEVEN, "target_method_sd": None})
    assert results["criticality"][0]["limit"] is None and "no limit for" in results["notes"][0]


@pytest.mark.parametrize("size", [0.1, 3])
def test_the_trend_is_generalised_least_squares_of_the_k_effs_in_use(abic, size):
    problem = {**SEVEN, "residual": size * SEVEN["residual"],
               "experiment_kinds": ["k-eff"] * 6 + ["ratio"]}
    results = adjust(abic, 'exclude = "hmf-1"', problem)
    assert [one["in_trend"] for one in results["experiments"]] == [False, *[True] * 5, False]
    part = only([1, 2, 3, 4, 5], problem)
    ratio = 1 / (1 + np.array(part["residual"]))
    errors = (part["experiment_covariance"] + part["method_covariance"]) * np.outer(ratio, ratio)**2
    assert [one["c_over_e_sd"] for one in results["experiments"][1:6]] == approx(
        np.sqrt(np.diag(errors)))
    for found, c_k in zip(results["criticality"], similarity(part).T, strict=True):
        design = np.column_stack([np.ones(5), c_k - 1])
        covariance = np.linalg.inv(design.T @ np.linalg.solve(errors, design))
        line = covariance @ design.T @ np.linalg.solve(errors, ratio)
        chi2 = (ratio - design @ line) @ np.linalg.solve(errors, ratio - design @ line)
        assert (chi2 > 3) == (size > 1)
        covariance *= max(1, chi2 / 3)
        keys = ("c_over_e", "slope", "chi2", "sd", "slope_sd", "covariance")
        assert [found[f"trend_{key}"] for key in keys] == approx(
            [*line, chi2, *np.sqrt(np.diag(covariance)), covariance[0, 1]])
        assert found["largest_ck"] == approx(c_k.max())


def group_variances(row, problem):
    variances = dict(zip(row["theta_labels"], row["theta"]))
    return np.diag([variances[group] for group in problem["experiment_groups"]])


@pytest.mark.parametrize("keys, method_of", [
    ('kind = "fixed"', lambda row, problem: problem["method_covariance"]),
    ('kind = "scale"', lambda row, problem: row["theta"][0] * problem["method_covariance"]),
    ('kind = "diagonal"\nby = "group"', group_variances),
])
def test_worth_is_what_adding_or_removing_the_experiment_does(abic, keys, method_of):
    problem = planning([0, 4], {**SEVEN, "residual": 3 * SEVEN["residual"]})
    models = f'[[model]]\nname = "m"\n{keys}\n'
    results = adjust(abic, 'exclude = "lct[1]"', problem, models)
    row, in_use = results["rows"][0], {1, 2, 3, 6}
    assert row["q"] == 0 or max(row["theta"]) > 0
    alone = adjust(abic, "", only(sorted(in_use), {**problem, "planned_names": None}), models)
    assert row["shift"] == approx(alone["rows"][0]["shift"])

    def sd(rows, target):
        part = only(sorted(rows), problem)
        return np.sqrt(Dense(part).variance(method_of(row, part))["ab".index(target)])

    assert [entry["status"] for entry in results["worth"]] == (["planned"] * 2 + ["used"] * 4) * 2
    for entry in results["worth"]:
        own = {NAMES.index(entry["experiment"])}
        without, with_it = sd(in_use - own, entry["target"]), sd(in_use | own, entry["target"])
        assert (entry["sd_without"], entry["sd_with"]) == approx((without, with_it))
        assert entry["variance_removed"] == approx(1 - (with_it / without)**2)
    removed = [entry["variance_removed"] for entry in results["worth"][2:6]]
    assert removed == sorted(removed, reverse=True)


def test_a_planned_experiment_whose_method_error_is_unknown_has_no_worth(abic):
    for keys, known in [('by = "group"', [True, False]), ("", [False, False])]:
        models = f'[[model]]\nname = "m"\nkind = "diagonal"\n{keys}\n'
        worth = adjust(abic, "", planning([0, 6]), models)["worth"]
        assert [entry["sd_with"] is not None for entry in worth[:2]] == known


def test_under_robust_the_unstated_errors_have_their_mean_variances(abic):
    # One planned experiment joins a group, and the other is the first of its own.
    results = adjust(abic, "", planning([1, 6]), ROBUST)
    (kind,), groups = results["robust"]["kinds"], results["robust"]["groups"]

    def mean(record, term):
        return record[f"{term}_probability"] * record[f"{term}_sd"]**2

    def of_groups(term):
        prior = 0.1 * 9 * np.exp(2) * kind["scale"]**2
        return np.repeat([*(mean(group, term) for group in groups), prior], [3, 3, 1])

    same = np.array(GROUPS)[:, None] == np.array(GROUPS)
    method = (SEVEN["method_covariance"] + np.diag(mean(kind, "scatter") + of_groups("scatter"))
              + mean(kind, "series") * (same + 0.25) + same * of_groups("offset"))
    in_use = [0, 2, 3, 4, 5]
    method[in_use, in_use] = [results["experiments"][i]["method_sd_after"]**2 for i in in_use]
    before, *after = (Dense(only(rows)).variance(method[np.ix_(rows, rows)])[0]
                      for rows in (in_use, [*in_use, 1], [*in_use, 6]))
    removed = {entry["experiment"]: entry["variance_removed"] for entry in results["worth"][:2]}
    assert [removed["hmf-2"], removed["pst-1"]] == approx(1 - np.array(after) / before)


def test_worth_holds_under_a_wide_prior(abic):
    problem = {"sensitivity": np.eye(2), "target_sensitivity": [[1.0, 1]],
               "prior_covariance": 1e12 * np.eye(2), "experiment_covariance": np.diag([9.0, 16]),
               "residual": [1, np.nan], "planned_names": ["experiment 2"]}
    planned, measured = adjust(abic, "", problem)["worth"]
    assert (planned["sd_with"], measured["sd_without"]) == approx((5, np.sqrt(2e12)))


def test_an_empty_measurement_in_the_table_is_planned_and_never_silent(abic, jobs):
    folder = shutil.copytree(jobs / "criticality", abic.folder / "c")
    table = folder / "benchmarks.csv"
    table.write_text(table.read_text().replace("thermal-2.sdf,1.0,", "thermal-2.sdf,,"))
    note = 'no measurement is given for "thermal-2"'
    assert note in abic.run("import", "c/import.toml", "--output", "p.h5").stderr
    results = abic.json("adjust", "--problem", "p.h5", "--output", "r.h5", "--csv", "t")
    assert note in results["notes"][0] and results["degrees_of_freedom"] == 11
    assert [results["experiments"][9][key] for key in ("status", "residual")] == ["planned", None]
    with open(abic.folder / "t/worth.csv") as file:
        assert next(csv.DictReader(file))["experiment"] == "thermal-2"
    with h5py.File(abic.folder / "r.h5") as file:
        assert np.isfinite(file["parameters/sd"]).all()
    abic.run("study", "--problem", "p.h5", "--samples", 2, "--output", "s.h5")
    with h5py.File(abic.folder / "s.h5") as file:
        assert len(file["experiment_names"]) == 11


def test_libraries_are_compared_on_the_experiments_that_the_first_chooses(abic):
    other = {**SEVEN, "prior_covariance": 1e-5 * np.diag([9, 1, 1, 1, 30])}
    write_problem(abic.folder / "q.h5", only([6, 5, 4, 3, 2, 1, 0], other))
    results = adjust(abic, 'compare = "q.h5"\ninclude = { min_ck = 0.3 }\nmargin = 0.05')
    rows = [NAMES.index(name) for name in used(results)]
    assert rows != list(np.flatnonzero(similarity(other).max(axis=1) >= 0.3))
    parts = [only(rows), only(rows, other)]
    evidence = np.array([stats.multivariate_normal(cov=Dense(part).total).pdf(part["residual"])
                         for part in parts])
    assert [one["abic"] for one in results["libraries"]] == approx(-2 * np.log(evidence))
    assert [one["weight"] for one in results["libraries"]] == approx(evidence / evidence.sum())
    assert [one["sd"]**2 for one in results["library_targets"]] == approx(
        np.concatenate([Dense(part).reference for part in parts]))
    assert results["library_targets"][0]["limit"] == results["criticality"][0]["limit"]
    assert "is an input" in abic.refusal("adjust", "job.toml", "--output", "q.h5", "--overwrite")


@pytest.mark.parametrize("other, message", [
    (only([0, 1, 2, 3, 4, 5]), 'it lacks "pst-1"'),
    ({**SEVEN, "residual": SEVEN["residual"] + 1e-5 * np.eye(7)[3]}, 'its residual of "lct-1" is'),
    (planning([1]), 'its residual of "hmf-2" is'),
    ({**SEVEN, "residual": None}, "it has no residual"),
    ({**SEVEN, "experiment_covariance": np.diag(np.diag(SEVEN["experiment_covariance"]))}, "Ve"),
    ({**SEVEN, "method_covariance": None}, "its Vm differs"),
    ({**SEVEN, "experiment_groups": None}, "its group"),
])
def test_libraries_on_other_experiments_are_refused(abic, other, message):
    write_problem(abic.folder / "q.h5", other)
    refusal = abic.refusal(*command(abic, 'compare = ["q.h5"]'))
    assert "q.h5: cannot be compared with" in refusal and message in refusal


def test_real_libraries_give_what_each_gives_alone(abic, shared):
    first, second = (shared / "data/nuclear/problems" / name
                     for name in ("fast-metal", "fast-metal-endf71"))
    words = ("adjust", first / "job.toml", "--problem")
    both = abic.json(*words, first / "problem.h5", "--set", f"adjust.compare={second}/problem.h5")
    alone = abic.json(*words, second / "problem.h5")
    assert [one["abic"] for one in both["library_models"]] == [
        row["abic"] for row in both["rows"] + alone["rows"]]
    assert both["library_targets"][1]["shift"] == alone["targets"][0]["shift"]
