"""Independent ensembles in one fit, and uncorrelated fits, against dense formulas."""

import numpy as np
import pytest
from averaging_support import MODEL, X, bootstrap, chain, draw, exponentials
from pytest import approx
from scipy import stats
from scipy.linalg import block_diag

SMALL, LARGE = draw(24, seed=3), draw(90, seed=4, amplitude=1.0, noise=0.15)
KEPT = X >= 6
BOTH = """
[[model]]
name = "both"
priors = { A = [2, 3], B = [1, 3], E = [0.5, 0.4] }
x_min = 6
part = [{ data = "a", formula = "A*exp(-E*x)" }, { data = "b", formula = "B*exp(-E*x)" }]
[observables]
E = "E"
B = "B"
"""
PRIOR_MEANS, PRIOR_WIDTHS = np.array([[2, 1, 0.5], [3, 3, 0.4]])


def source(name, samples, keys=""):
    return f'{{ name = "{name}", samples = {samples.tolist()}, x = {X.tolist()}{keys} }}'


def job(abic, first, second, rest=BOTH, keys=("", "")):
    data = [source(name, samples, f', ensemble = "{name.upper()}"{own}')
            for name, samples, own in zip("ab", (first, second), keys)]
    return abic.write("job.toml", f"data = [{', '.join(data)}]\n{rest}")


def parameters_of(candidate):
    return np.array([parameter["mean"] for parameter in candidate["parameters"].values()])


def test_criteria_and_errors_take_each_ensembles_own_samples(abic):
    found = abic.json("average", job(abic, SMALL, LARGE))
    assert [(one["name"], one["samples"]) for one in found["ensembles"]] == [("A", 24), ("B", 90)]
    fit = found["candidates"][0]
    a, prior = parameters_of(fit), np.diag(PRIOR_WIDTHS**-2.0)
    gradients, hessians, third, parts = [], [], 0, []
    for owner, samples in enumerate((SMALL[:, KEPT], LARGE[:, KEPT])):
        f, f1, f2, f3 = exponentials(a, X[KEPT], np.full(7, owner))
        n, inverse = len(samples), np.linalg.inv(np.cov(samples.T))
        pulls = (samples - f) @ inverse
        gradients.append(-2 * pulls @ f1)
        hessians.append(2 * (f1.T @ inverse @ f1 - np.einsum("ix,xab->iab", pulls, f2)))
        cross = n * np.einsum("xa,xy,ybc->abc", f1, inverse, f2)
        third += cross + cross.transpose(1, 0, 2) + cross.transpose(1, 2, 0)
        third -= np.einsum("ix,xabc->abc", pulls, f3)
        white = np.linalg.cholesky(n * inverse).T
        parts.append((n, white @ f1, white @ (samples.mean(axis=0) - f),
                      (samples - samples.mean(axis=0)) @ white.T))
    g, h = np.concatenate(gradients), np.concatenate(hessians)
    assert g.sum(axis=0) / 2 == approx(prior @ (PRIOR_MEANS - a), abs=1e-6)
    sigma = np.linalg.inv(h.sum(axis=0) / 2 + prior)
    s = np.einsum("ia,ib,ab->i", g, g, sigma) / 8 - np.einsum("iab,ab->i", h, sigma) / 4
    s += g @ np.einsum("cba,ab,cd->d", third, sigma, sigma) / 4
    cut = sum(5 * (1 + n * np.log1p(1 / n)) for n in (24, 90))
    chi2 = sum(r @ r for _, _, r, _ in parts)
    assert fit["PPIC"] == approx(chi2 + 6 - 2 * np.log1p(s).sum() + cut, rel=1e-9)

    c = np.linalg.inv(sum(j.T @ j for _, j, _, _ in parts) + prior)
    variances, bias = c @ prior @ c, 0
    for n, j, r, z in parts:
        hat = j @ c @ j.T
        left = n - 1 - (7 - np.trace(hat))
        f = np.sqrt((n - 1 + r @ r) / left) * stats.t.ppf(0.975, left) / 1.96
        variances += f**2 * c @ j.T @ j @ c
        leverage = np.einsum("ix,xy,iy->i", z, np.eye(7) - hat, z) / (n - 1) ** 2
        bias -= c @ j.T @ z.T @ (leverage / (1 - leverage)) / n
    errors = np.sqrt(np.diag(variances) + bias**2)
    assert [found["averages"]["PPIC"][name]["error"] for name in "BE"] == approx(errors[1:])


@pytest.mark.parametrize("keys", ["", "svd_cut = 0.06\n"])
def test_ensembles_that_share_no_parameter_are_as_if_alone(abic, keys):
    slow = chain(800, 0.8)
    apart = BOTH.replace("B*exp(-E", "B*exp(-F").replace("B = [1, 3]", "B = [2, 3], F = [0.5, 0.4]")
    path = job(abic, SMALL, slow, keys + apart + 'F = "F"', ("", ", bin = 2"))
    found = abic.json("average", path)
    assert found["ensembles"][0]["factor"] == 1 and found["ensembles"][1]["factor"] > 3
    assert found["notes"][0].startswith('Ensemble "B": Neighbouring')
    for name, samples, bin in (("E", SMALL, 1), ("F", slow, 2)):
        rest = f"bin = {bin}\n{keys}" + MODEL.replace("[3, 6, 9]", "6")
        abic.write("one.toml", f"data = {source('c', samples)}\n{rest}")
        alone = abic.json("average", "one.toml")
        assert found["averages"]["PPIC"][name] == approx(alone["averages"]["PPIC"]["E"], rel=2e-3)
    assert abic.json("average", path, ranks=2) == found


def test_series_that_cannot_be_one_ensemble_or_two_are_refused(abic):
    for keys, rest, cause in [
        ("", BOTH, 'give each its own "ensemble"'),
        (', ensemble = "B"', BOTH, 'needs its "ensemble"'),
    ]:
        data = f"data = [{source('a', SMALL)}, {source('b', LARGE, keys)}]\n"
        assert cause in abic.refusal("average", abic.write("job.toml", data + rest))
    path = job(abic, SMALL, LARGE, 'series.a = "a/b"' + BOTH)
    assert 'mixes the ensembles "A" and "B"' in abic.refusal("average", path)
    path = job(abic, SMALL[:7], LARGE)
    assert '7 samples of "A" are too few' in abic.refusal("average", path)


@pytest.mark.parametrize("is_bootstrap", [False, True])
def test_closure_draws_each_ensemble_at_its_own_size(abic, is_bootstrap):
    first, keys = SMALL, ""
    if is_bootstrap:
        first, keys = bootstrap(SMALL, 500), ', resampled = "bootstrap", drawn_from = 24'
    path = job(abic, first, LARGE, keys=(keys, ""))
    sd = abic.json("average", path)["averages"]["BAIC"]["E"]["statistical"]
    rows = abic.json("closure", path, "--samples", 400, "--set", "sizes=[90, 360]")["rows"]
    assert any(row["criterion"] == "PPIC" for row in rows) != is_bootstrap
    small, large = (row for row in rows if row["criterion"] == "BAIC" and row["observable"] == "E")
    assert large["mean_statistical"] == approx(sd / 2, rel=0.04)
    assert 0.92 < small["error_coverage95"] < 0.98 and 0.92 < large["error_coverage95"] < 0.98


def test_an_uncorrelated_fit_has_the_sandwich_error_and_the_expected_chi2(abic):
    # There are fewer samples than points.
    first, second = SMALL[:6], LARGE[:40]
    found = abic.json("average", job(abic, first, second, "correlated = false" + BOTH))
    fit = found["candidates"][0]
    assert list(found["averages"]) == ["BAIC"] and "Q" not in fit and "log_evidence" not in fit
    a = parameters_of(fit)
    f, f1, _, _ = exponentials(a, np.tile(X[KEPT], 2), np.repeat([0, 1], 7))
    covariance = block_diag(*(np.cov(one[:, KEPT].T) / len(one) for one in (first, second)))
    sd = np.sqrt(np.diag(covariance))
    r = (np.r_[first.mean(axis=0)[KEPT], second.mean(axis=0)[KEPT]] - f) / sd
    j = np.r_[f1 / sd[:, None], np.diag(1 / PRIOR_WIDTHS)]
    assert j.T @ np.r_[r, (PRIOR_MEANS - a) / PRIOR_WIDTHS] == approx(0, abs=1e-6)
    noise, gain = block_diag(covariance / np.outer(sd, sd), np.eye(3)), np.linalg.pinv(j)
    sds = np.sqrt(np.diag(gain @ noise @ gain.T))
    assert [one["sd"] for one in fit["parameters"].values()] == approx(sds)
    assert fit["observables"]["E"]["sd"] == approx(sds[2])
    shares = [gain[2, own] @ noise[own, own] @ gain[2, own]
              for own in (slice(7), slice(7, 14), slice(14, 17))]
    factors = [stats.t.ppf(0.975, 5) / 1.96, stats.t.ppf(0.975, 39) / 1.96, 1]
    assert found["averages"]["BAIC"]["E"]["error"] == approx(np.sqrt(np.square(factors) @ shares))

    beyond = np.eye(17) - j @ gain
    left = (beyond @ noise @ beyond)[:14, :14]
    assert fit["chi2"] == approx(r @ r) and fit["effective_dof"] == approx(np.trace(left))
    draws = np.random.default_rng(1).chisquare(1, (40_000, 14)) @ np.linalg.eigvalsh(left)
    assert fit["p_value"] == approx(np.mean(draws > r @ r), abs=0.025)


def test_without_correlations_an_uncorrelated_fit_is_the_correlated_one(abic):
    means = LARGE.mean(axis=0)
    data = f"data = {{ x = {X.tolist()}, mean = {means.tolist()}, sd = {(means / 50).tolist()} }}"
    path = abic.write("job.toml", data + MODEL.replace("[3, 6, 9]", "[3, 6, 9, 11]"))
    found, expected = (abic.json("average", path, "--set", f"correlated={is_correlated}")
                       for is_correlated in ("false", "true"))
    assert found["averages"]["BAIC"]["E"] == approx(expected["averages"]["BAIC"]["E"])
    for key in ("BAIC", "p_value", "effective_dof"):
        assert ([fit[key] for fit in found["candidates"]]
                == approx([fit[key] for fit in expected["candidates"]], rel=1e-5))


def test_uncorrelated_fits_cover_the_truth_with_few_samples(abic):
    rest = "correlated = false" + MODEL.replace("[3, 6, 9]", "[1, 3, 5, 7]")
    path = abic.write("job.toml", f"data = {source('c', SMALL[:10])}\n{rest}")
    (row,) = abic.json("closure", path, "--samples", 500)["rows"]
    assert row["failed"] == 0 and 0.92 < row["error_coverage95"] < 0.995
    assert "χ²  expected" in abic.run("average", path, "--output", "out.h5").stdout
    assert "no meaning" in abic.refusal("average", path, "--set", "svd_cut=0.1")
