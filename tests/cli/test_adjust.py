"""abic adjust, against a worked example and against dense formulas."""

import csv

import h5py
import numpy as np
import pytest
from problems import TINY, TWO_MODELS, Dense, random_problem, write_problem
from pytest import approx

ADJUST = ("adjust", "job.toml", "--problem", "p.h5")


def adjust(abic, keys="", *options, models=TWO_MODELS, datasets=TINY, **changes):
    write_problem(abic.folder / "p.h5", datasets, **changes)
    abic.write("job.toml", f"{models}\n[adjust]\n{keys}\n")
    return abic.json(*ADJUST, *options)


def column(records, key):
    return np.array([record[key] for record in records])


def close(values):
    return approx(values, rel=1e-5)


def adjusted_covariance(path, prior):
    with h5py.File(path) as file:
        h = file["posterior/cross_covariance"][()]
        return prior - h.T @ file["posterior/kernel"][()] @ h


def test_the_worked_example(abic):
    diagonal = '[[model]]\nname = "each"\nkind = "diagonal"\n'
    results = adjust(abic, 'adopt = "stated"', "--output", "r.h5", models=TWO_MODELS + diagonal)
    stated, scale, each = results["rows"]
    assert [stated[key] for key in ("chi2", "abic")] == close([39.9888, 46.4441])
    assert stated["p_value"] * 1e8 == close(1.07134)
    assert stated["shift"] + stated["variance"] == close([0.217178, 0.151454])
    assert results["prior_variance"] == close([1.7025])
    assert scale["theta"] + [scale["abic"]] == close([61.1822, 14.9382])
    assert each["theta"] == close([5.18642, 4.41061, 1.03838])
    assert [each["abic"], each["chi2"]] == close([18.8144, 2.19370])
    assert each["weight"] / scale["weight"] == approx(np.exp((14.9382 - 18.8144) / 2), rel=1e-4)
    assert np.ravel(results["similarity"]) == close([0.756053, 0.929101, 0.618918])
    assert np.ravel(results["similarity_e"]) == close([0.787056, 0.954275, 0.826481])
    for key, expected in {
        "individual_chi2": [1.00503, 0.874636, 1.08043],
        "diagonal_chi2": [7.86347, 7.26122, 1.78156],
        "delta_chi2": [37.4089, 37.8166, 22.0434],
        "chi2_share": [3 * 5.71706, 3 * 5.52363, 3 * 2.08890],
        "residual_sd": np.sqrt([3.98, 2.5725, 2.0825]),
        "residual_after": [1.38220, -1.90426, 1.67112],
        "left_out_prediction": [-2.36225, 1.92317, -3.77631],
        "left_out_prediction_after": [-2.36225, 1.92317, -3.77631],
        "left_out_sd": [0.713219, 0.556655, 1.12381],
    }.items():
        assert column(results["experiments"], key) == close(expected), key
    assert column(results["uncertainty_by_pair"], "signed_sd") == close([1.2, 1.05, -0.916515])
    assert column(results["uncertainty_by_reaction"], "prior_variance") == close([1.02, 0.6825])
    assert column(results["largest_shifts"], "shift") == close([0.670736, -0.264663])
    assert column(results["largest_shifts"], "shift_in_sigmas") == close([0.335368, -0.176442])
    assert adjusted_covariance(abic.folder / "r.h5", TINY["prior_covariance"]).ravel() == close(
        [0.274942, -0.152096, -0.152096, 0.367826])


@pytest.mark.parametrize("name, removed, chi2", [
    ("independent", [3, 1], 0.874636), ("diagonal", [1, 2], 1.08043),
    ("iter_diag", [1, 3], 0.874636), ("delta_chi", [2], 1.08609),
])
def test_the_four_filters(abic, name, removed, chi2):
    results = adjust(abic, f'filter = "{name}"')
    assert results["filtered"] == [f"experiment {number}" for number in removed]
    assert results["rows"][0]["chi2"] / results["degrees_of_freedom"] == close(chi2)
    assert list(column(results["experiments"], "status")).count("filtered") == len(removed)


def test_a_filter_leaves_one_experiment(abic):
    assert adjust(abic, "target_chi2 = 1e-9")["degrees_of_freedom"] == 1
    assert adjust(abic, "target_chi2 = 14")["degrees_of_freedom"] == 3


def test_an_excluded_experiment_is_predicted_and_not_fitted(abic):
    excluded = adjust(abic, 'exclude = ["experiment 2"]')
    kept = [0, 2]
    smaller = {name: np.array(TINY[name])[kept] for name in ("sensitivity", "residual")}
    for name in ("experiment_covariance", "method_covariance"):
        smaller[name] = np.array(TINY[name])[np.ix_(kept, kept)]
    for row, other in zip(excluded["rows"], adjust(abic, **smaller)["rows"], strict=True):
        assert [row["abic"], *row["shift"]] == approx([other["abic"], *other["shift"]])
    passive = excluded["experiments"][1]
    assert passive["status"] == "excluded"
    assert [passive["left_out_prediction"], passive["delta_chi2"]] == close([1.92317, 37.8166])


def test_default_models_follow_the_problem(abic):
    results = adjust(abic, models="", experiment_groups=["b", "a", "b"])
    names = ["stated", "scale", "per-group", "robust", "all.select", "all.average"]
    assert list(column(results["rows"], "name")) == names and results["adopted"] == "robust"
    assert results["rows"][2]["theta_labels"] == ["b", "a"]
    assert results == abic.json("adjust", "--problem", "p.h5")
    with_identity = adjust(abic, models="", method_covariance=np.eye(3))["rows"]
    with_none = adjust(abic, models="", method_covariance=None)["rows"]
    assert len(with_none) == 5 and with_none[1]["theta"] == approx(with_identity[1]["theta"])
    assert adjust(abic)["adopted"] == "scale"


def test_the_adjusted_data_of_an_average_are_those_of_the_mixture(abic):
    problem = random_problem(6, 240)
    d = problem["residual"] = 4 * np.random.default_rng(1).normal(size=6)
    zaid, mt = np.repeat([92235, 92238], 120), np.tile(np.arange(200, 320), 2)
    labels = {"parameters/zaid": zaid, "parameters/mt": mt}
    g, prior = problem["sensitivity"], problem["prior_covariance"]
    blocks = [(0, 0, prior[:50, :50]), (0, 50, prior[:50, 50:]), (50, 50, prior[50:, 50:])]
    results = adjust(abic, 'adopt = "all.average"', "--output", "r.h5", models="",
                     datasets=problem, blocks=blocks, **labels)
    stated, scale, _, _, average = results["rows"]
    assert 0.01 < stated["weight"] < 0.99

    dense, mean, second = Dense(problem), 0, 0
    for row, theta in ((stated, 1), (scale, scale["theta"][0])):
        gain = prior @ g.T @ np.linalg.inv(dense.base + theta * dense.method)
        mean += row["weight"] * gain @ d
        second += row["weight"] * (prior - gain @ g @ prior + np.outer(gain @ d, gain @ d))
    posterior = second - np.outer(mean, mean)
    assert np.allclose(adjusted_covariance(abic.folder / "r.h5", prior), posterior, atol=1e-10)
    with h5py.File(abic.folder / "r.h5") as file:
        assert file["parameters/shift"][()] == approx(mean)
        assert file["parameters/sd"][()] == approx(np.sqrt(np.diag(posterior)))
        assert file["rows/weight"][:2] == approx([stated["weight"], scale["weight"]])
    assert column(results["experiments"], "residual_after") == approx(d - g @ mean)
    data_sd = np.sqrt(np.diag(g @ posterior @ g.T))
    assert column(results["experiments"], "data_sd_after") == approx(data_sd)
    for j, target in enumerate(problem["target_sensitivity"]):
        assert average["variance"][j] == approx(target @ posterior @ target)
        nuclides, reactions, pairs = (
            [r for r in results[f"uncertainty_by_{kind}"] if r["target"] == f"target {j + 1}"]
            for kind in ("nuclide", "reaction", "pair"))
        assert {n["zaid"]: n["variance"] for n in nuclides} == approx(
            {z: (target * (posterior @ target))[zaid == z].sum() for z in (92235, 92238)})
        assert reactions[-1]["name"] == "others"
        assert column(reactions, "variance").sum() == approx(average["variance"][j])
        terms = np.triu(np.outer(target, target) * prior * (2 - np.eye(240))).ravel()
        assert column(pairs, "prior_variance") == approx(sorted(terms, key=abs)[:-101:-1])


def test_a_negative_adjusted_variance_is_flagged(abic):
    write_problem(abic.folder / "p.h5", sensitivity=[[1, 0, 0]] * 3, target_sensitivity=[1, 0, 0],
                  prior_covariance=[[1, 2, 0], [2, 1, 0], [0, 0, -1e-9]], residual=[0.1, 0, 0.2])
    as_given = ("adjust", "--problem", "p.h5", "--set", "repair=false")
    notes = abic.run(*as_given, "--output", "r.h5").stderr
    assert "2 adjusted parameters" in notes
    assert [f"abic: {note}" for note in abic.json(*as_given)["notes"]] == notes.splitlines()
    with h5py.File(abic.folder / "r.h5") as file:
        assert list(file["parameters/has_negative_variance"]) == [0, 1, 1]
        assert list(np.isnan(file["parameters/sd"])) == [False, True, True]


def test_tables_are_written_as_csv_and_names_stay_text(abic):
    results = adjust(abic, "", "--csv", "out", experiment_names=["=1+1", "a,b", "c"],
                     target_calculated=[2.0])
    with open(abic.folder / "out/experiments.csv") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=1+1", "a,b", "c"]
    assert float(rows[1]["delta_chi2"]) == results["experiments"][1]["delta_chi2"]
    assert results["targets"][0]["adjusted"] == approx(2 * (1 + results["rows"][1]["shift"][0]))
    assert "--overwrite" in abic.refusal(*ADJUST, "--csv", "out")
    assert "Targets, adjusted with scale" in abic.run(*ADJUST, "--csv", "out", "--overwrite").stdout
    assert all(path.suffix == ".csv" for path in (abic.folder / "out").iterdir())


@pytest.mark.parametrize("keys, changes, cause", [
    ("margin = 0.05", {"residual": None}, "p.h5: has no /residual"),
    ('exclude = ["x"]', {}, 'job.toml:2: "exclude" names "x"'),
    ('exclude = ["experiment 1", "experiment 2", "experiment 3"]', {}, "every experiment"),
    ('filter = "chi"', {}, '"delta_chi"'),
    ('adopt = "best"', {}, '"all.average"'),
    ("limit = 1", {}, 'job.toml:2: unknown key "limit"'),
    ("", {"residual": [1e200, 0, 0]}, "check the units"),
])
def test_bad_input_is_refused(abic, keys, changes, cause):
    write_problem(abic.folder / "p.h5", **changes)
    abic.write("job.toml", f"[adjust]\n{keys}\n")
    assert cause in abic.refusal(*ADJUST)


def test_the_example_finds_the_method_error_that_it_was_made_with(abic, jobs):
    abic.run("import", jobs / "criticality/import.toml", "--output", "p.h5")
    assert "is an input" in abic.refusal("adjust", "--problem", "p.h5", "--output", "p.h5")
    selected = abic.json("adjust", "--problem", "p.h5")["rows"][-2]
    assert selected["theta_labels"][np.argmax(selected["theta"])] == "intermediate"


def test_a_fault_of_the_job_does_not_blame_the_problem(abic):
    write_problem(abic.folder / "p.h5")
    for job in ('[[model]]\nname = "m"\nkind = "eigen"\nrank = 50',
                '[[model]]\nname = "m"\nkind = "scale"\nmatrix = "X"',
                '[adjust]\nexclude = ["experiment 1", "experiment 2", "experiment 3"]'):
        abic.write("job.toml", job)
        assert abic.refusal(*ADJUST).startswith("abic: job.toml:")


def test_set_overrides_keys_of_the_job(abic):
    stated = adjust(abic, "", "--set", "adjust.adopt=stated", "--set", "model.stated.factor=2")
    doubled = adjust(abic, 'adopt = "stated"', method_covariance=2 * TINY["method_covariance"])
    assert stated["adopted"] == "stated" and stated["targets"] == doubled["targets"]


def test_the_types_of_results_do_not_depend_on_their_values(abic):
    results = adjust(abic, "", "--output", "r.h5", "--csv", "out", residual=[0, 0, 0],
                     models='[[model]]\nname = "stated"\nkind = "fixed"\n')
    assert results["notes"] == results["filtered"] == results["largest_shifts"] == []
    with h5py.File(abic.folder / "r.h5") as file:
        for path in ("filtered", "notes", "rows/theta_labels", "uncertainty_by_nuclide/name"):
            assert h5py.check_string_dtype(file[path].dtype), path
        assert file["job"].asstr()[()] == (abic.folder / "job.toml").read_text()
        assert file["rows/theta"].dtype == file["largest_shifts/shift"].dtype == float
    assert (abic.folder / "out/theta.csv").read_text().split() == [
        "model,term,theta,theta_low,theta_high,size,size_low,size_high,meaning,interval"]
    abic.run("report", "r.h5", "--output", "r.html")


def test_the_default_scale_model_needs_no_stated_vm_among_the_experiments_in_use(abic):
    write_problem(abic.folder / "p.h5", method_covariance=np.diag([0, 0, 0.04]))
    abic.write("job.toml", '[adjust]\nexclude = ["experiment 3"]')
    rows = abic.json("adjust", "job.toml", "--problem", "p.h5")["rows"]
    assert (rows[1]["name"], rows[1]["theta_labels"]) == ("scale", ["I"])
