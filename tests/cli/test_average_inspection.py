"""What abic average says of each fit, against closed forms for linear models."""

import json

import h5py
import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, draw, one_state
from scipy import stats

POINTS = np.arange(1.0, 9)
SD = 0.1 + POINTS / 50
MEAN = 1 + 0.02 * POINTS + SD * np.random.default_rng(2).normal(size=len(POINTS))
PRIORS = {"a": (0.5, 2), "b": (0.01, 0.03), "c": (0, 0.001)}


def polynomials(abic, unit=1.0):
    text = (f"data = {{ x = {POINTS.tolist()}, mean = {(unit * MEAN).tolist()}, "
            f'sd = {(unit * SD).tolist()} }}\nobservables.a = "a"\n')
    for count in (1, 2, 3):
        names = list(PRIORS)[:count]
        formula = " + ".join(f"{name}*x^{power}" for power, name in enumerate(names))
        priors = ", ".join(f"{name} = {list(PRIORS[name])}" for name in names)
        text += (f'[[model]]\nname = "{count}"\nformula = "{unit}*({formula})"\n'
                 f"priors = {{ {priors} }}\nx_min = [1, 3]\nprobability = {count}\n")
    return abic.write("job.toml", text)


def test_the_diagnostics_and_parameters_of_linear_fits_are_exact(abic):
    for fit in abic.json("average", polynomials(abic))["candidates"]:
        keep, names = POINTS >= fit["x_min"], list(PRIORS)[:fit["k"]]
        centre, width = np.array([PRIORS[name] for name in names]).T
        design, y, sd = np.vander(POINTS[keep], len(names), increasing=True), MEAN[keep], SD[keep]
        covariance = np.linalg.inv((design.T / sd**2) @ design + np.diag(width**-2))
        best = covariance @ (design.T @ (y / sd**2) + centre / width**2)
        chi2, pulls = (((y - design @ best) / sd)**2).sum(), (best - centre) / width
        dof = len(y) - len(names) + (np.diag(covariance) / width**2).sum()
        marginal = stats.multivariate_normal(design @ centre,
                                             np.diag(sd**2) + (design * width**2) @ design.T)
        expected = {"chi2_prior": pulls @ pulls, "effective_dof": dof, "dof": len(y) - len(names),
                    "p_value": stats.chi2.sf(chi2, dof), "log_evidence": marginal.logpdf(y),
                    "Q": stats.chi2.sf(chi2 + pulls @ pulls, len(y))}
        assert {key: fit[key] for key in expected} == pytest.approx(expected, rel=1e-9)
        assert set(fit["parameters"]) == set(names)
        for name, mean, variance, pull in zip(names, best, np.diag(covariance), pulls):
            assert fit["parameters"][name] == pytest.approx(
                {"mean": mean, "sd": np.sqrt(variance), "pull": pull}, rel=1e-8)


def test_the_evidence_shares_out_each_ranges_weight_in_any_units(abic):
    results = abic.json("average", polynomials(abic))
    fits = results["candidates"]
    for own in (fits[::2], fits[1::2]):
        odds = np.exp([fit["log_evidence"] for fit in own]) * [1, 2, 3]
        expected = odds / odds.sum() * sum(fit["weights"]["BAIC"] for fit in own)
        assert [fit["evidence_weight"] for fit in own] == pytest.approx(expected)
    mean = sum(fit["evidence_weight"] * fit["observables"]["a"]["mean"] for fit in fits)
    assert results["evidence_averages"]["a"]["mean"] == pytest.approx(mean)
    scaled = abic.json("average", polynomials(abic, unit=1e6))
    assert scaled["evidence_averages"]["a"] == pytest.approx(results["evidence_averages"]["a"])
    printed = abic.run("average", "job.toml").stdout
    assert "with evidence weights" in printed and "pull from its prior" in printed


def test_the_modes_that_an_svd_cut_raises_are_counted(abic):
    samples = draw()
    abic.write("samples.csv", as_table(X, *samples))
    job = abic.write("job.toml", 'data = "samples.csv"\nsvd_cut = 0.1\n' + MODEL)
    results = abic.json("average", job)
    for fit in results["candidates"]:
        values = np.linalg.eigvalsh(np.corrcoef(samples[:, X >= fit["x_min"]].T))
        assert fit["svd_modes"] == (values < 0.1 * values.max()).sum()
    assert any("The SVD cut raised" in note for note in results["notes"])


@pytest.mark.parametrize("models", [1500, 3000])
def test_very_many_names_of_parameters(abic, models):
    text = 'data = { x = [1, 2], mean = [1, 1], sd = [1, 1] }\nobservables.level = "0"\n'
    text += "".join(f'[[model]]\nname = "m"\nformula = "p{i}"\npriors.p{i} = [1, 1]\n'
                    f"probability = {1e-9 if i % 10 == 0 else 1}\n" for i in range(models))
    results = abic.json("average", abic.write("job.toml", text))
    fits = results["candidates"]
    assert "parameters" not in fits[0] and list(fits[1]["parameters"]) == ["p1"]
    # Beyond 2,000 names there is a list.
    listed = {entry["candidate"]: entry for entry in results.get("parameters", [])}
    assert bool(listed) == (models == 3000)
    assert all(entry["name"] == f"p{row}" and entry["sd"] == pytest.approx(3**-0.5)
               for row, entry in listed.items())
    covered = [fit for row, fit in enumerate(fits) if "parameters" in fit or row in listed]
    assert sum(fit["weights"]["BAIC"] for fit in covered) > 0.989


def test_residuals_and_the_effective_mass(abic):
    samples = draw()
    abic.write("samples.csv", as_table(X, *samples))
    results = abic.json("average", abic.write("job.toml", 'data = "samples.csv"\n' + MODEL),
                        "--output", "r.h5")
    heaviest = max(results["candidates"], key=lambda fit: fit["weights"]["PPIC"])
    keep, mean = X >= heaviest["x_min"], samples.mean(axis=0)
    (amplitude, energy), _, _ = one_state(samples, keep)
    ratios = -np.diff(samples / mean)
    with h5py.File(abic.folder / "r.h5") as file:
        data, average = file["data"], results["averages"]["PPIC"]["E"]
        assert list(data["is_kept"][0]) == list(keep)
        assert data["residual"][0] == pytest.approx(
            (mean - amplitude * np.exp(-energy * X)) / stats.sem(samples), abs=1e-6)
        assert data["effective_mass/mean"][0, :-1] == pytest.approx(-np.diff(np.log(mean)))
        assert data["effective_mass/standard_error"][0, :-1] == pytest.approx(stats.sem(ratios))
        # That of one state is its energy.
        for key in ("mean", "total"):
            assert data["effective_mass/function"][key][0, :-1] == pytest.approx(average[key])
        assert file["candidates/parameters/E/mean"][:] == pytest.approx(
            [fit["observables"]["E"]["mean"] for fit in results["candidates"]])


def test_data_are_shifted_to_the_grid_and_weights_are_split_by_variation(abic):
    a, m = np.repeat([1.0, 2, 3], 3), np.tile([1.0, 2, 4], 3)
    abic.write("points.csv", as_table(["a", "m", "mean", "sd"],
                                      *zip(a, m, 5 + a + 2 * m, np.full(9, 1e-3))))
    results = abic.json("average", abic.write("job.toml", """
        data.points = "points.csv"
        observables.c = "c"
        grid = { a = [0, 3], m = 0.5 }
        [[model]]
        name = "fit"
        formula = "c + spacing + e*m"
        priors = { c = [0, 100], d = [0, 100], d2 = [0, 100], e = [0, 100] }
        variations.spacing = { line = "d*a", square = "d*a + d2*a^2" }
    """), "--output", "r.h5")
    with h5py.File(abic.folder / "r.h5") as file:
        assert file["data/shifted_mean"][0] == pytest.approx(6 + a)
        split = file["variations/alternatives"]
        assert list(split["name"].asstr()) == ["line", "square"]
        weights = [fit["weights"]["BAIC"] for fit in results["candidates"]]
        assert split["weight"][:] == pytest.approx(weights)
        assert split["observables/c/histogram"][:].sum(axis=1) == pytest.approx(weights)
        assert split["observables/c/total"][:] == pytest.approx(
            [fit["observables"]["c"]["sd"] for fit in results["candidates"]])


def test_real_fits_equal_lsqfits(abic, shared):
    folder = shared / "data/averaging/correlators"
    for name, expected in json.loads((folder / "expected.json").read_text())["lsqfit"].items():
        fit = abic.json("average", folder / f"{name}.toml")["candidates"][0]
        augmented = fit["chi2"] + fit["chi2_prior"]
        assert augmented == pytest.approx(expected["chi2_augmented"], abs=1e-4)
        assert fit["Q"] == pytest.approx(expected["Q"], abs=1e-5)
        assert fit["log_evidence"] == pytest.approx(expected["logGBF"], abs=1e-3)
        assert fit.get("svd_modes", 0) == expected["svd_modes"]
        for parameter, (mean, sd) in expected["parameters"].items():
            assert fit["parameters"][parameter]["mean"] == pytest.approx(mean, abs=1e-3 * sd)
            assert fit["parameters"][parameter]["sd"] == pytest.approx(sd, rel=1e-3)
