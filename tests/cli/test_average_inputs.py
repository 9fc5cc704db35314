"""Correlated priors, errors in constants and variables, and the budget, against dense formulas."""

import json

import h5py
import numpy as np
import pytest
from averaging_support import as_table
from pytest import approx
from scipy import stats
from scipy.optimize import least_squares

X = np.array([1.0, 1, 2, 2, 3, 4])
X_SD = np.array([0.05, 0.05, 0.08, 0.08, 0.1, 0.1])
Y = np.array([1.9, 2.2, 3.3, 3.0, 4.1, 5.8])
SD = np.array([0.1, 0.2, 0.1, 0.15, 0.1, 0.2])
POINTS = f"data = {{ x = {X.tolist()}, mean = {Y.tolist()}, sd = {SD.tolist()} }}\n"
DESIGN = np.c_[X**0, X, X**2]
QUALITY = ("k", "cut", "dof", "chi2", "chi2_prior", "effective_dof", "p_value", "Q", "log_evidence",
           "BAIC", "BPIC")


def model(formula, priors='c = "1(2)", s = "0(3)"', more="", observable="c"):
    return (f'[[model]]\nname = "m"\nformula = "{formula}"\npriors = {{ {priors} }}\n{more}\n'
            f'[observables]\nO = "{observable}"\n')


def average(abic, text, *words, **options):
    return abic.json("average", abic.write("job.toml", text), *words, **options)


def budget(results, part="groups", name="O"):
    return {line["name"]: line["observables"][name] for line in results["budget"][part]}


def test_correlated_priors_give_the_dense_fit(abic):
    means, widths = np.array([1, 0.5, 0.2]), np.array([0.3, 0.4, 0.1])
    correlation = np.array([[1, 0.6, -0.5], [0.6, 1, 0.2], [-0.5, 0.2, 1]])
    names = ["c", "q", "s"]
    body = model("c + s*x + more", 'c = "1.0(3)", q = "0.5(4)", s = "0.2(1)"',
                 'variations.more = ["0", "q*x^2"]', "c + 2*s")
    table = f"{{ names = {names}, matrix = {correlation.tolist()} }}"
    results = average(abic, f"{POINTS}correlations = {table}\n{body}")
    for fit, own in zip(results["candidates"], ([0, 2], [0, 1, 2])):
        design, prior = DESIGN[:, [0, 2, 1]][:, own], np.outer(widths, widths) * correlation
        prior, centre = prior[np.ix_(own, own)], means[own]
        total = design @ prior @ design.T + np.diag(SD**2)
        gain = prior @ design.T @ np.linalg.inv(total)
        best, covariance = centre + gain @ (Y - design @ centre), prior - gain @ design @ prior
        for i, position in enumerate(own):
            assert fit["parameters"][names[position]] == approx({
                "mean": best[i], "sd": covariance[i, i]**0.5,
                "pull": (best[i] - centre[i]) / widths[position]})
        gradient = np.array([1, 0, 2])[own]
        assert fit["observables"]["O"] == approx(
            {"mean": gradient @ best, "sd": (gradient @ covariance @ gradient)**0.5})
        trace = np.trace(np.linalg.solve(prior, covariance))
        assert fit["chi2"] == approx(np.sum(((Y - design @ best) / SD)**2))
        assert fit["effective_dof"] == approx(6 - len(own) + trace)
        assert fit["BPIC"] == approx(fit["chi2"] + 3 * len(own) - trace)
        assert fit["log_evidence"] == approx(
            stats.multivariate_normal(design @ centre, total).logpdf(Y))

    abic.write("matrix.csv", as_table(["", *names], *([n, *r] for n, r in zip(names, correlation))))
    for form in ('"matrix.csv"', '[["c", "q", 0.6], ["s", "c", -0.5], ["q", "s", 0.2]]'):
        assert average(abic, f"{POINTS}correlations = {form}\n{body}") == results


def test_inputs_of_a_linear_model_are_a_wider_covariance(abic):
    """Also where points are cut, and with them the inputs that only they have."""
    cuts = "x_min = [1, 2]\nx_max = [3, 4]"
    with_inputs = average(abic, POINTS.replace("mean", f"x_sd = {X_SD.tolist()}, mean") + (
        'constants = { u = "0.3(2)", v = "0.0(1)" }\ncorrelations = [["u", "v", -0.4]]\n'
    ) + model("c + s*w + 1.2*x + u + v*w", more=cuts), "--set", "data.w=[0, 1, 0, 2, 1, 3]")
    slopes = np.c_[X**0, [0, 1, 0, 2, 1, 3]] * [0.2, 0.1]
    covariance = (np.diag(SD**2) + slopes @ [[1, -0.4], [-0.4, 1]] @ slopes.T
                  + 1.2**2 * np.outer(X_SD, X_SD) * (X[:, None] == X))
    points = POINTS.replace(f"sd = {SD.tolist()}", f"covariance = {covariance.tolist()}")
    wider = average(abic, points + model("c + s*w + 1.2*x + 0.3", more=cuts),
                    "--set", "data.w=[0, 1, 0, 2, 1, 3]")
    for ours, theirs in zip(with_inputs["candidates"], wider["candidates"], strict=True):
        assert [ours[key] for key in QUALITY] == approx([theirs[key] for key in QUALITY])
    assert with_inputs["averages"]["BAIC"]["O"] == approx(wider["averages"]["BAIC"]["O"])
    assert "share one measurement of it: 4 for 6 points" in " ".join(with_inputs["notes"])


@pytest.mark.parametrize("setting, owners", [
    ("", [0, 0, 1, 1, 2, 3]),
    ("shared.x = false", range(6)),
    ('shared.x = "run"', [0, 0, 0, 1, 1, 1]),
])
def test_errors_of_variables_give_the_fit_of_all_unknowns(abic, setting, owners):
    rows = zip("ABCDEF", X, X_SD, Y, SD, "pppqqq")
    abic.write("points.csv", as_table(("name", "x", "x_err", "mean", "sd", "run"), *rows))
    results = average(abic, f'constants.Z = "1.00(3)"\n[data]\npoints = "points.csv"\n{setting}\n'
                      + model("Z*c*exp(s*x)", observable="Z*s"))
    owners = list(owners)

    def residuals(p):
        x = X + X_SD * p[3:][owners]
        return np.r_[(p[2] * p[0] * np.exp(p[1] * x) - Y) / SD, (p[0] - 1) / 2, p[1] / 3,
                     (p[2] - 1) / 0.03, p[3:]]

    best = least_squares(residuals, np.r_[1, 0.3, 1, np.zeros(max(owners) + 1)], "3-point",
                         xtol=1e-15, ftol=1e-15, gtol=1e-15)
    gradient = np.r_[0, best.x[2], best.x[1], 0 * best.x[3:]]
    parts = (gradient @ np.linalg.pinv(best.jac))**2
    (fit,) = results["candidates"]
    assert (fit["k"], fit["dof"]) == (2, 4)
    assert fit["observables"]["O"] == approx(
        {"mean": best.x[1] * best.x[2], "sd": parts.sum()**0.5}, rel=1e-6)
    assert fit["chi2_prior"] == approx(np.sum(best.fun[6:8]**2), rel=1e-5)
    assert fit["Q"] == approx(stats.chi2.sf(2 * best.cost, 6), rel=1e-5)
    assert fit["parameters"]["Z"]["mean"] == approx(best.x[2])
    expected = {"data": parts[:6], "prior": parts[6:8], "constant": parts[8:9], "x": parts[9:]}
    assert budget(results) == approx(
        {name: part.sum()**0.5 for name, part in expected.items()}, rel=1e-5)
    sources = budget(results, "sources")
    assert [sources[name] for name in "ABCDEF"] == approx(parts[:6]**0.5, rel=1e-5)


def test_cells_may_have_their_errors(abic):
    body = model("c + s*x")
    typed = average(abic, 'data = { x = ["1.0(1)", "2 +- 0.2", 3], '
                    'mean = ["1.9(1)", "3.3(2)", "4.1(1)"] }\n' + body)
    assert typed == average(abic, "data = { x = [1, 2, 3], x_sd = [0.1, 0.2, 0], "
                            "mean = [1.9, 3.3, 4.1], sd = [0.1, 0.2, 0.1] }\n" + body)


def test_a_derived_series_takes_no_constant_with_an_error(abic):
    job = ('data.C = [[1, 2], [2, 5], [3, 1]]\nseries.D = "Z*C"\nconstants.Z = "1.0(1)"\n'
           + model("c + s*x", more='data = "D"'))
    assert 'would lose the error of "Z"' in abic.refusal("average", abic.write("job.toml", job))


def test_an_uncorrelated_fit_of_uncorrelated_points_is_the_same(abic):
    job = f'{POINTS}constants.Z = "0.10(5)"\n' + model("c + s*x + Z*x^2", more="x_min = [1, 2]")
    usual, uncorrelated = average(abic, job), average(abic, job, "--set", "correlated=false")
    for ours, theirs in zip(uncorrelated["candidates"], usual["candidates"]):
        for key in ("chi2", "effective_dof"):
            assert ours[key] == approx(theirs[key])
    assert budget(uncorrelated) == approx(budget(usual), rel=1e-2)


def test_ensembles_give_the_fit_and_the_budget_of_lsqfit(abic, shared):
    folder = shared / "data" / "averaging" / "correlators"
    expected = json.loads((folder / "expected.json").read_text())["ensembles"]
    results = average(abic, f'data.points = "{folder}/ensembles.csv"\n' + model(
        "f0*(1 + cm*mpi^2/0.25 + ca*a^2)", 'f0 = "0.13(5)", cm = "0(2)", ca = "0(5)"',
        observable="f0*(1 + cm*0.135^2/0.25)"))
    assert results["candidates"][0]["observables"]["O"] == approx(expected["phys"], rel=1e-5)
    assert results["candidates"][0]["Q"] == approx(expected["Q"], rel=1e-5)
    assert {name: budget(results)[name] for name in expected["budget"]} == approx(
        expected["budget"], rel=1e-4)


@pytest.mark.parametrize("job", ["correlator", "simultaneous", "continuum"])
def test_a_budget_adds_up_to_the_error(abic, jobs, job):
    results = abic.json("average", jobs / "average" / f"{job}.toml", "--output", "out.h5")
    with h5py.File(abic.folder / "out.h5") as file:
        for name, result in results["averages"][results["criterion"]].items():
            for part in ("groups", "sources"):
                sds = [line["observables"][name] for line in results["budget"][part]]
                assert np.linalg.norm(sds) == approx(result["error"], rel=1e-9)
                assert file[f"budget/{part}/observables/{name}"][:].tolist() == sds
    assert "error budget" in abic.run("average", jobs / "average" / f"{job}.toml").stdout


def test_a_budget_names_the_choices_that_matter(abic):
    """The offsets add, and all fits are equally good, so each choice has its own variance."""
    results = average(abic, POINTS + model(
        "c + 1.2*x + large + small + idle + N", 'c = "0(1000)"',
        'variations = { large = ["-3e-4", "3e-4"], small = ["-1e-4", "1e-4"], '
        'idle = ["0", "0*x"] }\n'
        "constants.N = [-2e-4, 2e-4]"))
    parts = budget(results, "sources")
    assert [parts["large"], parts["N"], parts["small"]] == approx([3e-4, 2e-4, 1e-4], rel=1e-3)
    assert parts.get("idle", 0) < 1e-9 and "model" not in parts


def test_the_budget_of_many_candidates_is_that_of_few(abic):
    body = model("c + s*x + Z*x^2", more="x_min = [1, 2]\nx_max = MAX")
    job = f'{POINTS}constants.Z = "0.10(5)"\n{body}'
    few = average(abic, job.replace("MAX", "[3, 4]"))
    job = job.replace("MAX", str([3, 4] * 600))
    many = average(abic, job)
    assert budget(many, "sources") == approx(budget(few, "sources"), rel=0.02)
    assert average(abic, job, ranks=2)["budget"] == many["budget"]


def test_closure_draws_the_inputs_anew(abic):
    """They make most of the error here, so it would be far too wide if they stayed."""
    job = abic.write("job.toml", POINTS.replace("mean", f"x_sd = {(3 * X_SD).tolist()}, mean")
                     + 'constants.Z = "1.0(1)"\n' + model("(c + s*x)/Z", observable="s"))
    row = abic.json("closure", job, "--samples", 1500, "--output", "out.h5")["rows"][0]
    assert row["rms_error"] == approx(row["mean_stated_error"], rel=0.08)
    assert row["error_coverage95"] == approx(0.95, abs=0.025)
    assert "another job" in abic.refusal("closure", job, "--samples", 1600, "--output", "out.h5",
                                         "--set", "constants.Z=1.0(2)")


@pytest.mark.parametrize("keys, cause", [
    ('correlations = [["c", "t", 0.5]]', '"t" is neither a prior nor a constant with an error'),
    ('correlations = [["c", "s", 1.5]]', "between -1 and 1"),
    ('correlations = [["c", "s", 1]]', "fully correlated"),
    ('correlations = ["c", "s", 0.5]', "must be a list of pairs"),
    ('correlations = [["c", "s", 0.5], ["s", "c", 0.5]]', "given twice"),
    ('correlations = [["c", "s", 0.9], ["s", "q", 0.9]]', "contradict each other"),
    ('correlations = { names = ["c", "s"], matrix = [[4, 1], [1, 9]] }', "ones on its diagonal"),
    ('correlations = [["c", "Z", 0.5]]\nconstants.Z = "1(1)"', "joins a prior and a constant"),
    ('constants.Z = "one"', "text such as"),
    ("data.x_sd = [1, 1, 1, 1, 1, -1]", "must not be negative"),
    ("data.x_sd = [1, 1, 1, 1, 1, nan]", "holds no finite number"),
    ("data.shared.x = true", "has no errors to share"),
    ('data.errors.y = "sd"', "none of the table's variables"),
])
def test_bad_inputs_are_refused(abic, keys, cause):
    points = f"data.x = {X.tolist()}\ndata.mean = {Y.tolist()}\ndata.sd = {SD.tolist()}\n"
    body = model("c + s*x + q*x^2", 'c = "1(2)", s = "0(3)", q = "0(1)"')
    assert cause in abic.refusal("average", abic.write("job.toml", f"{points}{keys}\n{body}"))
