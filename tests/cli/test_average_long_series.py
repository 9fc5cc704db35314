"""Many ranges of hundreds of points, whose windows share a core, against each range on its own."""

import numpy as np
import pytest
from averaging_support import CRITERIA, dense_fit, exponentials
from pytest import approx

PRIORS = [[2, 3], [0.01, 0.02]]
MODEL = """
[[model]]
name = "decay"
formula = "A*exp(-E*x)"
priors = { A = [2, 3], E = [0.01, 0.02] }
"""


def long_series(abic, name, points, samples, seed=1):
    """With one sample to a row, and x from 0."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(samples, points)) + random.normal(size=(samples, 1))
    values = 2 * np.exp(-0.01 * np.arange(points)) * (1 + 0.05 * z)
    np.save(abic.folder / f"{name}.npy", values)
    return values


def candidates(abic, head, bounds):
    job = abic.write("job.toml", f'observables.E = "E"\n{head}{bounds}\n')
    return abic.json("average", job)["candidates"]


def assert_same_fit(found, alone):
    for key in ("chi2", "log_evidence", *CRITERIA):
        assert found[key] == approx(alone[key], abs=1e-6), key
    for key in ("mean", "sd"):
        assert found["observables"]["E"][key] == approx(alone["observables"]["E"][key], rel=1e-8)


# From 400 points on, the Jacobian is whitened along with the residuals.
@pytest.mark.parametrize("points", [170, 430])
def test_ranges_that_share_most_points_follow_the_dense_formulas(abic, points):
    samples = long_series(abic, "c", points, 3 * points)
    x_min, x_max = [0, 7], [points - 18, points - 5, points - 1]
    found = candidates(abic, f'data = "c.npy"\n{MODEL}', f"x_min = {x_min}\nx_max = {x_max}")
    ranges = [(low, high) for low in x_min for high in x_max]
    for candidate, (low, high) in zip(found, ranges, strict=True):
        x = np.arange(low, high + 1.0)
        owner = np.zeros(len(x), dtype=int)
        a, _, values = dense_fit(lambda a: exponentials(a, x, owner), samples[:, low:high + 1],
                                 PRIORS)
        cut, n = points - len(x), len(samples)
        assert candidate["observables"]["E"]["mean"] == approx(a[1], rel=1e-9)
        for criterion, charge in zip(CRITERIA, (2, 3, 1 + n * np.log1p(1 / n))):
            assert candidate[criterion] == approx(values[criterion] + charge * cut, abs=1e-6)


def test_tied_bounds_give_the_fits_of_each_range_alone(abic):
    long_series(abic, "c", 200, 500)
    head, x_min = f'data = "c.npy"\n{MODEL}x_max = "199 - x_min"\n', [0, 9, 20]
    for found, low in zip(candidates(abic, head, f"x_min = {x_min}"), x_min, strict=True):
        assert_same_fit(found, candidates(abic, head, f"x_min = {low}")[0])


def test_two_ensembles_give_the_fits_of_each_range_alone(abic):
    long_series(abic, "a", 100, 300)
    long_series(abic, "b", 90, 200, seed=2)
    data = ", ".join(f'{{ name = "{s}", file = "{s}.npy", ensemble = "{s}" }}' for s in "ab")
    parts = ", ".join(f'{{ data = "{s}", formula = "A*exp(-E*x)" }}' for s in "ab")
    head = f"data = [{data}]\n" + MODEL.replace('formula = "A*exp(-E*x)"', f"part = [{parts}]")
    ranges = [(low, high) for low in (0, 4, 11) for high in (85, 99)]
    all_found = candidates(abic, head, "x_min = [0, 4, 11]\nx_max = [85, 99]")
    for found, (low, high) in zip(all_found, ranges, strict=True):
        assert_same_fit(found, candidates(abic, head, f"x_min = {low}\nx_max = {high}")[0])


@pytest.mark.parametrize("point", [2, 100], ids=["in one range", "in all ranges"])
@pytest.mark.parametrize("fault, cause", [("copy", "repeats others"), ("constant", "variance at")])
def test_a_singular_covariance_names_its_point(abic, point, fault, cause):
    samples = long_series(abic, "c", 200, 500)
    samples[:, point] = samples[:, 150] if fault == "copy" else 1
    np.save(abic.folder / "c.npy", samples)
    job = abic.write("job.toml", f'data = "c.npy"\nobservables.E = "E"\n{MODEL}x_min = [0, 5]\n')
    message = abic.refusal("average", job)
    assert cause in message and f"x = {point}" in message and 'model "decay"' in message


def test_too_few_samples_for_the_widest_range_are_named(abic):
    long_series(abic, "c", 200, 190)
    job = abic.write("job.toml", f'data = "c.npy"\nobservables.E = "E"\n{MODEL}x_min = [0, 30]\n')
    message = abic.refusal("average", job)
    assert "190 samples are too few for the covariance of 200 points" in message
