"""Folding, series from formulas, and resampled rows, against the same steps in NumPy."""

import h5py
import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, bootstrap, draw, jackknife
from pytest import approx

SAMPLES = draw()
AXIS = "x = { from = 1, to = 12 }"
PLATEAU = """
[[model]]
name = "plateau"
data = "mass"
formula = "E"
priors = { E = [0, 1e6] }
x_min = 5
[observables]
E = "E"
"""


def job(abic, data, rest):
    return abic.write("job.toml", f"data = {data}\n{rest}")


def average(abic, rows, keys="", rest=MODEL, x=X):
    abic.write("C.csv", as_table(x, *rows))
    return abic.json("average", job(abic, f'{{ file = "C.csv"{keys} }}', rest))


def assert_same(found, expected):
    assert found["averages"].keys() == expected["averages"].keys()
    for criterion, averages in expected["averages"].items():
        assert found["averages"][criterion]["E"] == approx(averages["E"], rel=1e-7)


@pytest.mark.parametrize("sign", [1, -1])
def test_folding(abic, sign):
    # The points are x = 0 to 25, of which 0 has no mirror image and 13 is its own.
    mirrored, edge = draw(seed=2), SAMPLES[::-1, :1]
    rows = np.c_[1 + edge, SAMPLES, 1e-3 * edge, sign * mirrored[:, ::-1]]
    model = MODEL.replace("[3, 6, 9]", "[0, 3, 6]\nx_max = 12")
    found = average(abic, rows, f", fold = {sign * 26}", model, range(26))
    folded = np.c_[1 + edge, (SAMPLES + mirrored) / 2, 1e-3 * edge][:, :14 if sign > 0 else 13]
    assert found == average(abic, folded, "", model, range(folded.shape[1]))
    for period in (-sign * 26, sign * 27):
        notes = average(abic, rows, f", fold = {period}", model, range(26))["notes"]
        assert "Check the period" in notes[0]
    source = '{ file = "C.csv", fold = 13 }'
    assert "x = 14, outside the period" in abic.refusal("average", job(abic, source, model))


def test_a_matrix_is_made_symmetric_exactly(abic):
    with h5py.File(abic.folder / "m.h5", "w") as file:
        for seed, name in enumerate(("ll", "lg", "gl", "gg")):
            file[f"1s-0.{name}"] = draw(seed=seed)
    expected = average(abic, (draw(seed=1) + draw(seed=2)) / 2)
    for series, name in [('"{a}{b}"', "lg"), ('"1s-0.{a}{b}"', "1s-0.gl")]:
        rest = f"series.{series} = \"('1s-0.{{a}}{{b}}' + '1s-0.{{b}}{{a}}')/2\"\n"
        rest += MODEL.replace("x_min", f'data = "{name}"\nx_min')
        found = abic.json("average", job(abic, f'{{ file = "m.h5", {AXIS} }}', rest))
        assert found["averages"] == expected["averages"]


@pytest.mark.parametrize("kind", ["raw", "jackknife", "bootstrap"])
def test_an_effective_mass_has_the_covariance_of_its_replicas(abic, kind):
    def mass(means):
        return np.log(means[..., 4:-1] / means[..., 5:])

    replicas = bootstrap(SAMPLES, 300) if kind == "bootstrap" else jackknife(SAMPLES)
    covariance = np.cov(mass(replicas).T) * (1 if kind == "bootstrap" else 59**2 / 60)
    weights = np.linalg.solve(covariance, np.ones(7))
    rest = '[constants]\nstep = 1\n[series]\nratio = "C/C[x + step]"\nmass = "log(ratio(x))/1e-0"\n'
    keys = "" if kind == "raw" else f', resampled = "{kind}"'
    found = average(abic, SAMPLES if kind == "raw" else replicas, keys, rest + PLATEAU)
    assert found["points"] == 11
    assert ("PPIC" in found["averages"]) == (kind != "bootstrap")
    # A formula of a formula centres the replicas once more.
    fit = found["averages"]["BAIC"]["E"]
    assert fit["mean"] == approx(weights @ mass(replicas.mean(axis=0)) / weights.sum(), rel=1e-5)
    assert fit["statistical"] == approx(weights.sum() ** -0.5, rel=1e-3)


@pytest.mark.parametrize("formula, cause", [
    ("log(D/C)", "has the unknown name D; the series are C, mass"),
    ("C(x + 12)", "has no x at which all its values exist"),
    ("log(C - 0.05)", "x = 12, but job.toml:2: mass: the formula is not finite"),
    ("C(x", "never closed"),
    ("2*x", "has no series"),
])
def test_bad_formulas_of_series(abic, formula, cause):
    abic.write("C.csv", as_table(X, *SAMPLES))
    job(abic, '"C.csv"', f'series.mass = "{formula}"' + PLATEAU.replace("5", "12"))
    assert cause in abic.refusal("average", "job.toml")


def test_a_jackknife_gives_all_that_the_samples_give(abic):
    rest = "bin = 2\n" + MODEL
    found = average(abic, jackknife(SAMPLES), ', resampled = "jackknife"', rest)
    assert_same(found, average(abic, SAMPLES, "", rest))
    source = f'{{ samples = {SAMPLES.tolist()}, resampled = "jackknife", slice = "5:" }}'
    assert "leaves out replicas" in abic.refusal("average", job(abic, source, MODEL))


def test_a_bootstrap_gives_what_its_mean_and_covariance_give(abic):
    replicas = bootstrap(SAMPLES, 237)
    found = average(abic, replicas, ', resampled = "bootstrap", drawn_from = 60')
    # 1/59 + 1/236 is 1/47.2.
    means = (f"{{ x = {X.tolist()}, mean = {replicas.mean(axis=0).tolist()}, samples = 48, "
             f"covariance = {(np.cov(replicas.T) * 60 / 59).tolist()} }}")
    assert_same(found, abic.json("average", job(abic, means, MODEL)))
    assert found["notes"] == ["PPIC is absent: it needs samples, and these data are a bootstrap."]
    source = '{ file = "C.csv", resampled = "bootstrap" }'
    assert "cannot be binned" in abic.refusal("average", job(abic, source, "bin = 2" + MODEL))


def test_rows_of_another_kind_than_stated_are_named(abic):
    rows = {"raw": SAMPLES, "jackknife": jackknife(SAMPLES), "bootstrap": bootstrap(SAMPLES, 200)}
    for actual, stated in [(one, other) for one in rows for other in rows]:
        keys = "" if stated == "raw" else f', resampled = "{stated}"'
        notes = " ".join(average(abic, rows[actual], keys)["notes"])
        assert (f"if they are {actual}" in notes) == (actual != stated), (actual, stated)
        assert ("χ² is far" in notes) == (actual != stated)
        assert "None of" not in notes or "bootstrap" in (actual, stated)


def test_a_jackknife_of_real_samples(abic, shared):
    folder = shared / "data/averaging/etas"
    x, *samples = np.loadtxt(folder / "samples.csv", delimiter=",")
    abic.write("samples.csv", as_table(x, *jackknife(np.array(samples))))
    path = abic.write("job.toml", (folder / "job.toml").read_text())
    assert 'give resampled = "jackknife"' in " ".join(abic.json("average", path)["notes"])
    found = abic.json("average", path, "--set", 'data={file="samples.csv", resampled="jackknife"}')
    expected = abic.json("average", folder / "job.toml")["averages"]["BAIC"]["E0"]
    assert found["averages"]["BAIC"]["E0"] == approx(expected, rel=1e-6)


@pytest.mark.parametrize("x_min", [1, 6])
def test_a_wrong_model_with_a_chi2_of_that_size_is_not_taken_for_replicas(abic, shared, x_min):
    data = f'"{shared}/data/averaging/etas/samples.csv"'
    model = MODEL.replace("[3, 6, 9]", f"{x_min}\nx_max = 32")
    model = model.replace("exp(-E*x)", "(exp(-E*x) + exp(-E*(64 - x)))")
    found = abic.json("average", job(abic, data, model))
    assert found["candidates"][0]["chi2"] > 20 * 225 and "resampled" not in " ".join(found["notes"])
