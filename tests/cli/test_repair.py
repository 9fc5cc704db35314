"""The repair of an impossible M, against closed forms and optimisers that share no code with it."""

import h5py
import numpy as np
import pytest
from problems import TWO_MODELS, Dense, write_problem
from pytest import approx
from scipy.linalg import block_diag, polar
from scipy.optimize import minimize

MTS = [2, 4, 16, 18, 102, 103]
AS_GIVEN = ("--set", "repair=false")


def problem_with(prior, sizes=None, seed=0):
    """`sizes` are the numbers of groups of U-235's reactions."""
    rng = np.random.default_rng(seed)
    size = len(prior)
    scale = 0.1 / np.sqrt(np.abs(prior).sum(1).max() * size)
    labels = {} if sizes is None else {
        "parameters/zaid": np.full(size, 92235),
        "parameters/mt": np.repeat(MTS[:len(sizes)], sizes),
    }
    return {
        "sensitivity": scale * rng.normal(size=(3, size)),
        "target_sensitivity": scale * rng.normal(size=(2, size)),
        "prior_covariance": prior,
        "experiment_covariance": 0.1 * np.eye(3),
        "method_covariance": 0.01 * np.eye(3),
        "residual": np.array([0.01, -0.02, 0.015]),
        **labels,
    }


def stored_prior(path):
    """Blocks are added, so any overlap shows."""
    with h5py.File(path) as file:
        size = len(file["parameters/shift"])
        prior = np.zeros((size, size))
        for block in file["prior_covariance"].values():
            row, col, values = block.attrs["row"], block.attrs["col"], block[()]
            rows, cols = slice(row, row + values.shape[0]), slice(col, col + values.shape[1])
            prior[rows, cols] += values
            if row != col:
                prior[cols, rows] += values.T
    return prior


def repair(abic, prior, sizes=None, blocks=None, words=()):
    write_problem(abic.folder / "p.h5", problem_with(np.array(prior), sizes), blocks)
    results = abic.json("adjust", "--problem", "p.h5", "--output", "r.h5", "--overwrite", *words)
    return stored_prior(abic.folder / "r.h5"), results


def correlation(covariance):
    sd = np.sqrt(np.diag(covariance))
    scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0)
    return covariance * np.outer(scale, scale)


def random_correlation(rng, size, rank):
    root = rng.normal(size=(size, rank))
    return correlation(root @ root.T)


def faults(results):
    return {(block["first"], block["second"]): block["fault"]
            for block in results["repaired_blocks"] if block["fault"] != "none of its own"}


def test_highams_example(abic):
    given = [[1.0, 1, 0], [1, 1, 1], [0, 1, 1]]
    repaired, results = repair(abic, given)
    # With x = C12 = C23 and y = C13, the boundary is y = 2x² - 1, and x solves 4x³ - x - 1 = 0.
    x = max(np.roots([4, 0, -1, -1]).real)
    assert repaired[np.triu_indices(3, 1)] == approx([x, 2 * x * x - 1, x], abs=1e-7)
    assert faults(results) == {} and "parameter 1 with parameter 2" in results["notes"][0]


def test_a_correlation_of_20_leaves_the_sound_ones_nearly_alone(abic):
    repaired, results = repair(abic, [[1, 20, 0.5], [20, 1, 0.1], [0.5, 0.1, 1]])
    largest_possible = 0.5 * 0.1 + np.sqrt((1 - 0.5**2) * (1 - 0.1**2))
    assert repaired[np.triu_indices(3, 1)] == approx([largest_possible, 0.5, 0.1], abs=2e-4)
    assert faults(results) == {("parameter 1", "parameter 2"): "impossible correlations"}
    assert results["repaired_blocks"][0]["largest_correlation"] == 20


def test_between_uncorrelated_groups_the_singular_values_are_cut_at_one(abic):
    cross = np.random.default_rng(1).uniform(-1, 1, (4, 5))
    repaired, results = repair(abic, np.block([[np.eye(4), cross], [cross.T, np.eye(5)]]), [4, 5])
    left, values, right = np.linalg.svd(cross, full_matrices=False)
    assert repaired[:4, 4:] == approx(left * np.minimum(values, 1) @ right, abs=1e-7)
    assert faults(results) == {("U-235 elastic", "U-235 inelastic"): "impossible correlations"}


def test_fully_correlated_reactions_keep_the_mean_of_their_correlations(abic):
    cross = np.random.default_rng(2).uniform(0, 1, (3, 3))
    ones = np.ones((3, 3))
    repaired, _ = repair(abic, np.block([[ones, cross], [cross.T, ones]]), [3, 3])
    assert repaired[:3, 3:] == approx(cross.mean() * ones, abs=1e-7)


def least_distance(given, roots, rng):
    """Searches over factors whose rows keep the own blocks, so every trial is possible."""
    weights, aim = 1 / np.maximum(1, given**2), np.clip(given, -1, 1)
    edges = np.cumsum([root.shape[1] for root in roots])

    def distance(trial):
        return (weights * (trial - aim)**2).sum()

    def of_factors(x):
        parts = np.split(x.reshape(edges[-1], -1), edges[:-1])
        factor = np.vstack([root @ polar(part)[0] for root, part in zip(roots, parts)])
        return distance(factor @ factor.T)

    return distance, minimize(of_factors, rng.normal(size=edges[-1]**2), method="L-BFGS-B").fun


@pytest.mark.parametrize("seed, ranks", [(0, [2, 2, 2]), (1, [2, 1, 2]), (2, [1, 1, 2])])
def test_no_possible_matrix_is_nearer(abic, seed, ranks):
    rng = np.random.default_rng(seed)
    roots = [rng.normal(size=(2, rank)) for rank in ranks]
    roots = [root / np.linalg.norm(root, axis=1, keepdims=True) for root in roots]
    own = block_diag(*(root @ root.T for root in roots))
    cross = np.triu(rng.uniform(-1.3, 1.3, (6, 6)) * (own == 0))
    given = own + cross + cross.T
    distance, least = least_distance(given, roots, rng)
    assert distance(repair(abic, given, [2, 2, 2])[0]) == approx(least, rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_variances_and_sound_blocks_are_kept_and_the_result_is_a_covariance(abic, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 12, 6)
    parts = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
    given = block_diag(*(random_correlation(rng, size, rng.integers(1, 14)) for size in sizes))
    first = parts[0][0]
    given[first, first + 1] = given[first + 1, first] = rng.uniform(1.5, 30)
    # Reactions 1 and 4 have no block together, and 3 and 5 are a sound set of their own.
    for a, b in [(0, 1), (0, 4), (1, 2)]:
        given[np.ix_(parts[a], parts[b])] = rng.normal(size=(sizes[a], sizes[b]))
    sound = np.concatenate([parts[3], parts[5]])
    given[np.ix_(sound, sound)] = random_correlation(rng, len(sound), 5)
    sd = 10 ** rng.uniform(-4, 1, len(given))
    given = np.triu(given * np.outer(sd, sd))
    given += np.triu(given, 1).T
    blocks = [(a[0], b[0], given[np.ix_(a, b)]) for i, a in enumerate(parts) for b in parts[i:]
              if given[np.ix_(a, b)].any()]

    repaired, results = repair(abic, given, sizes, blocks)
    assert (np.diag(repaired) == np.diag(given)).all() and (repaired == repaired.T).all()
    for part in [*parts[1:], sound]:
        assert (repaired[np.ix_(part, part)] == given[np.ix_(part, part)]).all()
    assert np.linalg.eigvalsh(correlation(repaired))[0] > -1e-11
    assert ("U-235 elastic", "U-235 elastic") in faults(results)
    # How M is stored makes no difference, and a second repair finds nothing to do.
    assert (repair(abic, given, sizes)[0] == repaired).all()
    again, results = repair(abic, repaired, sizes)
    assert (again == repaired).all() and results["repaired_blocks"] == []


def test_the_last_bits_of_m_do_not_steer_the_repair(abic):
    rng = np.random.default_rng(3)
    own = block_diag(*(random_correlation(rng, 20, rank) for rank in (3, 12, 25)))
    cross, noise = np.triu(rng.normal(size=(60, 60)) * (own == 0)), rng.normal(size=(60, 60))
    given = own + cross + cross.T
    nudged = given * (1 + 1e-16 * (noise + noise.T))
    assert repair(abic, nudged, [20] * 3)[0] == approx(repair(abic, given, [20] * 3)[0], abs=1e-11)


@pytest.mark.parametrize("rounded", [
    lambda values: values.astype(np.float32).astype(float),
    np.vectorize(lambda value: float(f"{value:.5e}")),
], ids=["float32", "six digits"])
def test_a_covariance_that_was_only_rounded_keeps_its_bits(abic, rounded):
    rng = np.random.default_rng(4)
    sd = 10 ** rng.uniform(-3, 0, 150)
    given = rounded(random_correlation(rng, 150, 2) * np.outer(sd, sd))
    assert np.linalg.eigvalsh(correlation(given))[0] < -1e-8
    stored, results = repair(abic, given, [50] * 3)
    assert (stored == given).all() and results["repaired_blocks"] == []
    assert results == repair(abic, given, [50] * 3, words=AS_GIVEN)[1]
    abic.write("job.toml", TWO_MODELS)
    abic.run("study", "job.toml", "--problem", "p.h5", "--samples", 10, "--sampling", "full")


def test_a_parameter_with_no_positive_variance_loses_its_covariances(abic):
    given = [[4, 1, 0.5, 0], [1, 1, 0, 0], [0.5, 0, 0, 0], [0, 0, 0, -1e-9]]
    repaired, results = repair(abic, given)
    assert (repaired == block_diag([[4, 1], [1, 1]], np.zeros((2, 2)))).all()
    assert faults(results) == {("parameter 3", "parameter 3"): "covariance without variance",
                               ("parameter 4", "parameter 4"): "negative variance"}


def test_a_set_is_repaired_across_the_tiles_of_a_file(abic):
    rng = np.random.default_rng(5)
    given = np.diag(rng.uniform(1, 2, 2200))
    members = np.ix_(*[[5, 900, 2100]] * 2)
    given[members] = [[1.0, 1, 0], [1, 1, 1], [0, 1, 1]]
    wanted = given.copy()
    wanted[members] = repair(abic, given[members])[0]
    assert (repair(abic, given)[0] == wanted).all()


def test_a_very_large_set_is_screened(abic):
    size = 5100
    blocks = [(i, i, np.eye(100)) for i in range(0, size, 100)]
    blocks += [(i, i + 100, np.full((100, 100), 1e-3)) for i in range(0, size - 100, 100)]
    datasets = {**problem_with(np.eye(1)), "sensitivity": np.full((3, size), 1e-3),
                "target_sensitivity": np.full(size, 1e-3)}
    write_problem(abic.folder / "p.h5", datasets, blocks)
    results = abic.json("adjust", "--problem", "p.h5")
    assert results["repaired_blocks"] == [] and "set of 5100 correlated" in results["notes"][0]


IMPOSSIBLE = 1e-4 * np.array([[1, 3, 0.5], [3, 1, 0.1], [0.5, 0.1, 1]])


def test_the_effect_on_each_target_is_that_of_the_dense_formulas(abic):
    exclusion = ("--set", 'adjust.exclude=["experiment 3"]')
    repaired, results = repair(abic, IMPOSSIBLE, words=exclusion)
    datasets = problem_with(IMPOSSIBLE)
    datasets.update(sensitivity=datasets["sensitivity"][:2], method_covariance=0.01 * np.eye(2),
                    experiment_covariance=0.1 * np.eye(2))
    for prefix, prior in [("given_", IMPOSSIBLE), ("", repaired)]:
        dense = Dense({**datasets, "prior_covariance": prior})
        with np.errstate(invalid="ignore"):
            wanted = {"prior_sd": np.sqrt(np.diag(dense.target_prior)),
                      "shift": datasets["residual"][:2] @ dense.gain(dense.method),
                      "sd": np.sqrt(dense.reference)}
        for key, values in wanted.items():
            assert [effect[prefix + key] for effect in results["repair_effects"]] == approx(values)
    assert results["rows"][0]["shift"] == approx(wanted["shift"])
    assert "Effect of the repair" in abic.run("adjust", "--problem", "p.h5").stdout
    assert (repair(abic, IMPOSSIBLE, words=AS_GIVEN)[0] == IMPOSSIBLE).all()


def test_a_floor_acts_after_the_repair_and_says_what_it_widens(abic):
    repaired, results = repair(abic, IMPOSSIBLE, words=("--set", "floor=0"))
    assert np.diag(repaired) == approx(np.diag(IMPOSSIBLE))
    assert not any("floor" in note for note in results["notes"])
    floored, results = repair(abic, IMPOSSIBLE, words=("--set", "floor=0", *AS_GIVEN))
    sd = 100 * np.sqrt(np.diag(floored)).max()
    assert "2 parameters" in results["notes"][0] and f"from 1% to {sd:.3g}%" in results["notes"][0]


def test_a_study_repairs_too_and_resumes_one_that_did_not_only_when_told(abic):
    _, adjusted = repair(abic, IMPOSSIBLE)
    abic.write("job.toml", TWO_MODELS)
    study = ("study", "job.toml", "--problem", "p.h5", "--samples")
    results = abic.json(*study, 100, "--sampling", "full")
    assert results["prior_variance"] == approx(adjusted["prior_variance"])
    for key in ("repaired_blocks", "repair_effects"):
        assert results[key] == adjusted[key]
    assert results["notes"][0] == adjusted["notes"][0]
    abic.run(*study, 100, "--output", "s.h5", *AS_GIVEN)
    assert "repair = false resumes it" in abic.refusal(*study, 200, "--output", "s.h5")
    assert abic.json(*study, 200, "--output", "s.h5", *AS_GIVEN)["resumed_from"] == 100


def test_the_report_has_the_repair(abic):
    repair(abic, IMPOSSIBLE)
    abic.run("report", "r.h5", "--output", "r.html")
    page = (abic.folder / "r.html").read_text()
    assert "Repair of the prior" in page and "impossible correlations" in page


def test_a_shift_below_minus_one_is_noted(abic):
    datasets = {"sensitivity": [[0.01, 0.01]], "target_sensitivity": [1, 0], "residual": [-0.03],
                "prior_covariance": np.diag([1, 1e-4]), "experiment_covariance": [[1e-8]]}
    write_problem(abic.folder / "p.h5", datasets)
    notes = abic.json("adjust", "--problem", "p.h5", "--set", "adjust.adopt=stated")["notes"]
    assert "the shift of parameter 1 is -299.9%, below -100%" in notes[0]
    assert 'below -100% for the target "target 1"' in notes[1]


def test_the_real_libraries(abic, shared):
    folder = shared / "data/nuclear/problems"
    results = abic.json("adjust", "--problem", folder / "fast-metal/problem.h5",
                        "--set", "adjust.adopt=stated")
    assert abs(results["largest_shifts"][0]["shift_in_sigmas"]) < 1.5
    assert not any("negative variance" in note for note in results["notes"])
    assert ("U-238 chi", "U-238 chi") in faults(results)
    sound = ("adjust", "--problem", folder / "fast-metal-endf71/problem.h5")
    assert abic.json(*sound) == abic.json(*sound, *AS_GIVEN)
