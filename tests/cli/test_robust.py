"""The robust model in abic adjust, against importance sampling from its prior."""

import h5py
import numpy as np
import pytest
from problems import Dense, write_problem
from pytest import approx
from robust_reference import Reference
from scipy.linalg import block_diag

ROBUST = '[[model]]\nname = "robust"\nkind = "robust"\n'
SMALL = {
    "sensitivity": np.array([[1, 0.2], [0.9, 0.3], [0.5, 0.6], [0.1, 0.9], [0.3, 1]]),
    "target_sensitivity": np.array([[0.6, 0.7], [1, 0]]),
    "prior_covariance": np.array([[4, -1], [-1, 2.25]]),
    "experiment_covariance": block_diag([[0.09, 0.04], [0.04, 0.16]], np.diag([0.04, 0.25, 0.09])),
    "method_covariance": np.diag([0.01, 0.02, 0.01, 0.03, 0.01]),
    "residual": np.array([1.0, 1.3, -0.9, 0.6, 0.8]),
}
GROUPS = ["a", "a", "b", "c", "c"]
# Of an sd: the chain's error and the reference's are each about 1%.
TOLERANCE = 0.05


def adjust(abic, *options, job=ROBUST, datasets=SMALL, **changes):
    write_problem(abic.folder / "p.h5", datasets, **changes)
    abic.write("job.toml", job)
    return abic.json("adjust", "job.toml", "--problem", "p.h5", *options)


def column(records, key):
    return np.array([record[key] for record in records], float)


def stated_sds(problem):
    return np.sqrt(np.diag(problem["experiment_covariance"] + problem["method_covariance"]))


def scale_of(sds):
    return np.sqrt(np.median(sds**2))


def assert_agrees(shift, sd, mean, covariance):
    expected_sd = np.sqrt(np.diag(covariance))
    assert (np.array(shift) - mean) / expected_sd == approx(0 * mean, abs=TOLERANCE)
    assert sd == approx(expected_sd, rel=TOLERANCE)


def assert_row_agrees(row, reference, dense, own_variance=0):
    assert_agrees(row["shift"], row["sd"], *reference.moments(dense.cross, dense.target_prior))
    assert_agrees(row["predicted_shift"], row["predicted_sd"],
                  *reference.moments(dense.cross, dense.target_prior + own_variance, True))


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_the_whole_posterior(abic, groups):
    results = adjust(abic, "--output", "r.h5", experiment_groups=groups)
    dense, (row,) = Dense(SMALL), results["rows"]
    reference = Reference(dense.total, SMALL["residual"], [scale_of(stated_sds(SMALL))] * 7,
                          groups and groups + [None, None])
    assert_row_agrees(row, reference, dense)
    assert [row[key] for key in ("abic", "weight", "chi2", "q")] == [None, None, None, 0]
    assert column(results["experiments"], "outlier_probability") == approx(
        [reference.probability(i) for i in range(5)], abs=0.025)

    found = results["robust"]
    assert found["relative_numerical_error"] < 0.03 and results["notes"] == []
    assert found["kinds"][0]["scatter_probability"] == approx(
        reference.probability("scatter", ""), abs=0.04)
    for group in found["groups"]:
        for term in ("scatter", "offset"):
            assert group[f"{term}_probability"] == approx(
                reference.probability(term, "", group["name"]), abs=0.03)
    added = column(found["targets"], "added_sd") ** 2
    assert column(found["targets"], "stated_sd") ** 2 == approx(dense.reference)
    assert dense.reference + added == approx(row["variance"])
    if groups:
        assert column(found["groups"], "added_variance").sum(axis=0) == approx(added)

    prior, g = SMALL["prior_covariance"], SMALL["target_sensitivity"]
    with h5py.File(abic.folder / "r.h5") as file:
        h, shift = file["posterior/cross_covariance"][()], file["parameters/shift"][()]
        adjusted = prior - h.T @ file["posterior/kernel"][()] @ h
        assert file["parameters/sd"][()] ** 2 == approx(np.diag(adjusted))
    assert_agrees(shift, np.sqrt(np.diag(adjusted)), *reference.moments(h, prior))
    assert g @ shift == approx(row["shift"])
    assert g @ adjusted @ g.T == approx(np.array(results["target_covariance"]))
    shares = column(results["uncertainty_by_reaction"], "variance")
    assert shares.sum() == approx(sum(row["variance"]))
    method = np.diag(SMALL["method_covariance"] + reference.weights.dot(
        reference.extra.swapaxes(0, 1))[:5, :5])
    assert column(results["experiments"], "method_sd_after") == approx(np.sqrt(method), rel=0.2)


@pytest.mark.parametrize("target_groups", [["c", ""], ["new", "a"]])
def test_a_target_shares_the_errors_of_the_group_that_it_names(abic, target_groups):
    (row,) = adjust(abic, experiment_groups=GROUPS, target_groups=target_groups,
                    target_method_sd=[0.5, np.nan])["rows"]
    dense = Dense(SMALL)
    reference = Reference(dense.total, SMALL["residual"], [scale_of(stated_sds(SMALL))] * 7,
                          GROUPS + [name or None for name in target_groups])
    assert_row_agrees(row, reference, dense, np.diag([0.25, 0]))


def test_kinds_of_response_have_their_own_scales_and_share_no_term(abic):
    kinds, units = ["k", "k", "k", "ratio", "ratio"], np.array([1, 1, 1, 5, 5])
    problem = {**SMALL, "experiment_covariance": SMALL["experiment_covariance"] * units**2}
    groups = ["a", "a", "b", "b", "c"]
    changes = dict(datasets=problem, experiment_groups=groups, experiment_kinds=kinds)
    (row,) = adjust(abic, target_kinds=["ratio", "k"], **changes)["rows"]
    k, ratio = scale_of(stated_sds(problem)[:3]), scale_of(stated_sds(problem)[3:])
    dense = Dense(problem)
    reference = Reference(dense.total, SMALL["residual"], [k, k, k, ratio, ratio, ratio, k],
                          groups + [None, None], kinds + ["ratio", "k"])
    assert_row_agrees(row, reference, dense)
    (unknown,) = adjust(abic, target_kinds=["worth", "k"], **changes)["rows"]
    assert unknown["predicted_sd"][0] is None and unknown["predicted_shift"][0] is None
    assert unknown["sd"] == approx(row["sd"], rel=TOLERANCE)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_chain_in_blocks_has_the_same_posterior(abic, grouped):
    """Each of the many further experiments has a wide parameter of its own, and tells nothing."""
    r, real = 150, [3, 140, 70, 40, 110]
    problem = {
        "sensitivity": np.c_[np.zeros((r, 2)), np.eye(r)],
        "target_sensitivity": np.c_[SMALL["target_sensitivity"], np.zeros((2, r))],
        "prior_covariance": block_diag(SMALL["prior_covariance"], 1e8 * np.eye(r)),
        "experiment_covariance": 0.1 * np.eye(r),
        "method_covariance": np.zeros((r, r)),
        "residual": np.zeros(r),
    }
    problem["sensitivity"][real] = np.c_[SMALL["sensitivity"], np.zeros((5, r))]
    problem["residual"][real] = SMALL["residual"]
    for name in ("experiment_covariance", "method_covariance"):
        problem[name][np.ix_(real, real)] = SMALL[name]
    groups = np.array(["a", "a", "a", "b", "c"] * 30, "S")
    groups[real] = GROUPS
    results = adjust(abic, datasets=problem, experiment_groups=groups if grouped else None)
    dense = Dense(SMALL)
    reference = Reference(dense.total, SMALL["residual"], [0.1**0.5] * 7,
                          GROUPS + [None, None] if grouped else None)
    assert_row_agrees(results["rows"][0], reference, dense)


def test_a_chain_in_the_low_rank_form_has_the_same_posterior(abic):
    """The many further experiments are of another kind, and measure another parameter."""
    r, real = 300, [3, 140, 170, 240, 280]
    problem = {
        "sensitivity": np.tile([0.0, 0, 1], (r, 1)),
        "target_sensitivity": np.c_[SMALL["target_sensitivity"], np.zeros(2)],
        "prior_covariance": block_diag(SMALL["prior_covariance"], 1),
        "experiment_covariance": np.eye(r),
        "method_covariance": np.zeros((r, r)),
        "residual": np.random.default_rng(0).normal(size=r),
    }
    problem["sensitivity"][real] = np.c_[SMALL["sensitivity"], np.zeros(5)]
    problem["residual"][real] = SMALL["residual"]
    for name in ("experiment_covariance", "method_covariance"):
        problem[name][np.ix_(real, real)] = SMALL[name]
    groups, kinds = np.full(r, "z", "S"), np.full(r, "z", "S")
    groups[real], kinds[real] = GROUPS, "k"
    results = adjust(abic, "--output", "r.h5", datasets=problem, experiment_groups=groups,
                     experiment_kinds=kinds, target_kinds=["k", "k"])
    dense, (row,) = Dense(SMALL), results["rows"]
    reference = Reference(dense.total, SMALL["residual"], [scale_of(stated_sds(SMALL))] * 7,
                          GROUPS + [None, None])
    assert_row_agrees(row, reference, dense)
    assert column(results["experiments"], "outlier_probability")[real] == approx(
        [reference.probability(i) for i in range(5)], abs=0.025)
    added = column(results["robust"]["groups"], "added_variance").sum(axis=0)
    assert dense.reference + added == approx(row["variance"])
    g = problem["target_sensitivity"]
    with h5py.File(abic.folder / "r.h5") as file:
        h, shift = file["posterior/cross_covariance"][()], file["parameters/shift"][()]
        adjusted = problem["prior_covariance"] - h.T @ file["posterior/kernel"][()] @ h
    assert g @ shift == approx(row["shift"])
    assert np.diag(g @ adjusted @ g.T) == approx(row["variance"])


def test_both_forms_agree_where_all_experiments_act_together(abic):
    """Parameters that nothing measures keep a problem in the dense form."""
    rng, r = np.random.default_rng(1), 260
    groups = rng.integers(0, 5, r)
    rows = rng.normal(1, 0.5, (r + 2, 6))
    residual = rng.normal(size=r) * np.array([1, 3, 1.5, 1.5, 1.5])[groups] + 3 * (groups == 2)

    def found(n):
        padded = np.c_[rows, np.zeros((r + 2, n - 6))]
        return adjust(abic, experiment_groups=groups.astype("S"), datasets={
            "sensitivity": padded[:r], "target_sensitivity": padded[r:], "residual": residual,
            "prior_covariance": np.eye(n), "experiment_covariance": np.eye(r)})

    low_rank, dense = found(6), found(r)
    (row,), (expected,) = low_rank["rows"], dense["rows"]
    assert row["shift"] != expected["shift"]
    assert_agrees(row["shift"], row["sd"], np.array(expected["shift"]),
                  np.diag(expected["variance"]))
    assert column(low_rank["experiments"], "data_sd_after") == approx(
        column(dense["experiments"], "data_sd_after"), rel=TOLERANCE)
    # One experiment's rests on the few draws in which it is an outlier.
    ratios = (column(low_rank["experiments"], "left_out_sd_after")
              / column(dense["experiments"], "left_out_sd_after"))
    assert ratios.mean() == approx(1, abs=0.03) and np.median(abs(ratios - 1)) < 0.07
    assert column(low_rank["robust"]["groups"], "shared_error_sd") == approx(
        column(dense["robust"]["groups"], "shared_error_sd"), rel=0.15)


def alike(residuals, variance=1.0):
    """Measurements of one parameter, each with an sd of one."""
    r = len(residuals)
    return {"sensitivity": np.ones((r, 1)), "target_sensitivity": [[1.0]],
            "prior_covariance": [[variance]], "experiment_covariance": np.eye(r),
            "residual": np.array(residuals, float)}


def test_of_two_that_contradict_each_other_either_may_be_the_outlier(abic):
    # Forty others fix the scatter, and measure another parameter.
    problem = {**alike([10, -10, *np.tile([1, -1], 20)]), "target_sensitivity": [[1.0, 0]],
               "prior_covariance": 1e4 * np.eye(2), "sensitivity": np.eye(2)[[0] * 2 + [1] * 40]}
    results = adjust(abic, datasets=problem)
    (row,), (first, second) = results["rows"], results["experiments"][:2]
    assert first["outlier_probability"] == approx(second["outlier_probability"], abs=0.05)
    assert abs(row["shift"][0]) < TOLERANCE * row["sd"][0] and row["sd"][0] > 9


@pytest.mark.parametrize("size", [1e2, 1e5, 1e10])
def test_a_huge_outlier_is_as_good_as_excluded(abic, size):
    problem = alike([size, *np.tile([1.5, -0.5], 6)])
    results = adjust(abic, datasets=problem)
    (without,) = adjust(abic, datasets=problem,
                        job=ROBUST + '[adjust]\nexclude = ["experiment 1"]')["rows"]
    assert results["experiments"][0]["outlier_probability"] == 1
    assert_agrees(results["rows"][0]["shift"], results["rows"][0]["sd"],
                  np.array(without["shift"]), np.diag(without["variance"]))


@pytest.mark.parametrize("variance", [1e10, 1e20])
def test_a_wide_prior_changes_nothing_once_it_is_flat(abic, variance):
    def found(width):
        results = adjust(abic, "--output", "r.h5", "--overwrite",
                         datasets=alike([1, 3, -1, 0.5, 7], width), experiment_groups=GROUPS)
        (row,), (moved,) = results["rows"], results["largest_shifts"]
        assert [moved["shift"], moved["sd"]] == approx(row["shift"] + row["sd"], rel=1e-4)
        assert column(results["experiments"], "data_sd_after") == approx(row["sd"] * 5, rel=1e-4)
        return row

    flat, wide = found(1e5), found(variance)
    assert_agrees(wide["shift"], wide["sd"], np.array(flat["shift"]), np.diag(flat["variance"]))


def test_two_experiments_far_more_precise_than_the_others_are_taken(abic):
    def row_at(variance):
        problem = {**alike([0.1, 0.1, 1, -1, 0, 0.5]),
                   "experiment_covariance": np.diag([variance] * 2 + [1] * 4)}
        return adjust(abic, datasets=problem, experiment_groups=list("aabbcc"))["rows"][0]

    precise, finer = row_at(1e-8), row_at(1e-14)
    assert_agrees(finer["shift"], finer["sd"], np.array(precise["shift"]),
                  np.diag(precise["variance"]))


def test_each_group_is_predicted_as_a_target_of_the_others(abic):
    results = adjust(abic, experiment_groups=GROUPS)
    total, d = Dense(SMALL).total, SMALL["residual"]
    reference = Reference(total[:3, :3], d[:3], [scale_of(stated_sds(SMALL)[:3])] * 5,
                          GROUPS[:3] + [None, None])
    mean, covariance = reference.moments(total[:3, 3:], total[3:, 3:], True)
    sd, held_out = np.sqrt(np.diag(covariance)), results["experiments"][3:]
    # Such a chain is short.
    assert (column(held_out, "held_out_prediction") - mean) / sd == approx([0, 0], abs=0.15)
    assert column(held_out, "held_out_sd") == approx(sd, rel=0.25)
    assert (results["validation"]["experiments"], results["validation"]["folds"]) == (5, 3)


@pytest.mark.parametrize("names, groups", [
    (["HEU-MET-FAST-003-12", "hmf003_01", "HMF3", "pu_sol_therm_011 case 2", "Godiva"],
     ["HEU-MET-FAST-003"] * 3 + ["PU-SOL-THERM-011", "Godiva"]),
    (["lct008001", "LCT-008.2", "U233-SOL-INTER-001", "mix-met-mixed-1", "mmm001"],
     ["LEU-COMP-THERM-008"] * 2 + ["U233-SOL-INTER-001"] + ["MIX-MET-MIXED-001"] * 2),
    (["hmf003", "hmf004", "hmf", "pmf2024", "hmfx1"], [""] * 5),
])
def test_icsbep_names_give_groups(abic, names, groups):
    results = adjust(abic, experiment_names=names)
    assert [experiment["group"] for experiment in results["experiments"]] == groups
    assert any("ICSBEP" in note for note in results["notes"]) == any(groups)
    stated = adjust(abic, experiment_names=names, experiment_groups=GROUPS)
    assert [experiment["group"] for experiment in stated["experiments"]] == GROUPS


def test_it_is_the_default_and_repeats_itself(abic):
    results = adjust(abic, job="", experiment_groups=GROUPS)
    assert results["adopted"] == "robust"
    assert results == abic.json("adjust", "--problem", "p.h5")
    weights = column(results["rows"], "weight")
    assert weights[:3].sum() == approx(1) and np.isnan(weights[3:]).all()
    other = adjust(abic, job='[adjust]\nadopt = "stated"', experiment_groups=GROUPS)
    assert other["robust"] == results["robust"]


def test_the_summary_and_the_report_name_what_it_doubts(abic):
    adjust(abic, "--output", "r.h5", datasets=alike([9, *np.tile([1.5, -0.5], 6)]))
    summary = abic.run("adjust", "job.toml", "--problem", "p.h5").stdout
    (line,) = (line for line in summary.splitlines() if " outlier " in line)
    assert line.startswith("experiment 1 ") and "added sd" in summary
    abic.run("report", "r.h5", "--output", "r.html")
    assert "“experiment 1” (outlier, 1" in (abic.folder / "r.html").read_text()


def test_it_cannot_join_an_ensemble(abic):
    abic.write("job.toml", ROBUST + '[[ensemble]]\nname = "all"\nmodels = ["robust"]')
    message = abic.refusal("adjust", "job.toml", "--problem", "synthetic")
    assert "job.toml:6" in message and "cannot join an ensemble" in message


def test_without_stated_uncertainties_it_says_that_it_adds_nothing(abic):
    problem = {**alike([1, 2]), "sensitivity": np.eye(2), "prior_covariance": np.eye(2),
               "target_sensitivity": [[1.0, 1]], "experiment_covariance": np.zeros((2, 2))}
    results = adjust(abic, datasets=problem)
    assert results["rows"][0]["shift"] == approx([3]) and "adds none" in results["notes"][0]
