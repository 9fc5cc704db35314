"""Sums, definitions, lists of constants, kinds of prior, bounds and cuts. Each short job is
compared with one that spells it out, or with a closed form."""

import h5py
import numpy as np
import pytest
from averaging_support import CRITERIA, X, as_table, draw
from pytest import approx
from scipy.optimize import least_squares
from scipy.stats import chi2

SAMPLES = draw(noise=0.003)
DATA = 'data = "samples.csv"\n'
STATES = """
[[model]]
name = "fit"
formula = "sum(A[n]*exp(-E[n]*x) for n in range(N))"
definitions = { "E[n]" = "E[n - 1] + dE[n]", "E[0]" = "dE[0]" }
priors = { "A[n]" = "2(3)", "dE[n]" = { log_normal = "0.8(4)" }, "dE[0]" = "0.5 +- 0.4" }
constants.N = [1, 2]
x_min = [2, 5, 8]
[observables]
E = "E[0]"
"""
SPELT_OUT = f"""
[[model]]
name = "one"
formula = "A0*exp(-E0*x)"
priors = {{ A0 = [2, 3], E0 = [0.5, 0.4] }}
x_min = [2, 5, 8]
[[model]]
name = "two"
formula = "A0*exp(-E0*x) + A1*exp(-(E0 + exp(d))*x)"
priors = {{ A0 = [2, 3], A1 = [2, 3], E0 = [0.5, 0.4], d = [{np.log(0.8)}, 0.5] }}
x_min = [2, 5, 8]
[observables]
E = "E0"
"""
# Twelve points in two variables, with unit errors.
A, M = np.repeat([1.0, 2, 3, 4], 3), np.tile([3.0, 1, 2], 4)
Y = 5 + A - 2 * M + np.random.default_rng(2).normal(size=12)
POINTS = f"data = {{ a = {A.tolist()}, m = {M.tolist()}, mean = {Y.tolist()}, sd = {[1] * 12} }}\n"


@pytest.fixture
def average(abic):
    abic.write("samples.csv", as_table(X, *SAMPLES))
    return lambda job, *options: abic.json("average", abic.write("job.toml", job), *options)


def model(keys, observables='c = "c[0]"'):
    return f'[[model]]\nname = "fit"\n{keys}\n[observables]\n{observables}\n'


def column(results, key):
    return [row[key] for row in results["candidates"]]


def assert_same_fits(results, expected):
    for key in ("k", "cut", "chi2", "chi2_prior", "Q", "log_evidence", *CRITERIA):
        assert column(results, key) == approx(column(expected, key), rel=1e-6, abs=1e-6), key
    for name, average in expected["averages"]["PPIC"].items():
        assert results["averages"]["PPIC"][name] == approx(average, rel=1e-6)


def ridge(design, keep=slice(None), width=10):
    """Of POINTS: the best parameters, their covariance and chi2, under priors 0(width)."""
    design, y = np.array(design).T[keep], Y[keep]
    covariance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]) / np.square(width))
    best = covariance @ design.T @ y
    return best, covariance, np.sum((y - design @ best) ** 2)


def test_a_list_of_states_is_its_models_spelt_out(abic, average):
    results, expected = average(DATA + STATES, "--output", "out.h5"), average(DATA + SPELT_OUT)
    assert_same_fits(results, expected)
    assert column(results, "constants") == [{"N": 1}] * 3 + [{"N": 2}] * 3
    assert results["candidates"][3]["label"] == "fit [N: 2] [2, 12]"
    ours, theirs = (fits["candidates"][3]["parameters"] for fits in (results, expected))
    gap = np.exp(theirs["d"]["mean"])
    assert ours["dE[1]"] == approx(
        {"mean": gap, "sd": gap * theirs["d"]["sd"], "pull": theirs["d"]["pull"]})
    with h5py.File(abic.folder / "out.h5") as file:
        shares = file["variations/alternatives"]
        assert shares["name"].asstr()[:].tolist() == ["1", "2"]
        assert shares["weight"][1] == approx(file["candidates/weights/PPIC"][3:].sum())


def test_repeated_parts_labels_and_symmetric_parameters(abic, average):
    for seed, name in enumerate(["pp", "pq", "qp", "qq"]):
        abic.write(f"{name}.csv", as_table(X, *draw(seed=seed)))
    data = 'data = ["pp.csv", "pq.csv", "qp.csv", "qq.csv"]\n'
    short = model("""
        priors = { "Z[s,t]" = "2(3)", "Z[s,s]" = "1(2)", "Z[q,q]" = "3(1)", E = "0.5(4)" }
        symmetric = "Z"
        [[model.part]]
        each = [{ s = "p", t = ["p", "q"], T = 12 }, { s = "q", t = ["p", "q"], T = 15 }]
        data = "{s}{t}"
        formula = "Z[s,t]*exp(-E*x)"
        x_min = [4, 5]
        x_max = "T - x_min"
        """, 'Z = "Z[q,p]"\nat = "model[qq](x = 2)"')
    parts = [("pp", "Zpp", 12), ("pq", "Zpq", 12), ("qp", "Zpq", 15), ("qq", "Zqq", 15)]
    long = "".join(
        f'[[model]]\nname = "{first}"\nx_min = {first}\n'
        "priors = { Zpp = [1, 2], Zpq = [2, 3], Zqq = [3, 1], E = [0.5, 0.4] }\n"
        + "".join(f'[[model.part]]\ndata = "{name}"\nformula = "{z}*exp(-E*x)"\n'
                  f"x_max = {end - first}\n" for name, z, end in parts)
        for first in (4, 5))
    results = average(data + short)
    long += '[observables]\nZ = "Zpq"\nat = "Zqq*exp(-2*E)"'
    assert_same_fits(results, average(data + long))
    assert [part["x_max"] for part in results["candidates"][1]["ranges"]] == [7, 7, 10, 10]


def test_a_window_that_slides_needs_samples_only_for_its_own_points(abic, average):
    abic.write("samples.csv", as_table(X, *SAMPLES[:8]))
    keys = 'formula = "A*exp(-E*x)"\npriors = { A = [2, 3], E = [0.5, 0.4] }\n'
    slides = model(keys + 'x_min = [9, 3, 6]\nx_max = "x_min + 3"', 'E = "E"')
    apart = "".join(f'[[model]]\nname = "m"\n{keys}x_min = {first}\nx_max = {first + 3}\n'
                    for first in (9, 3, 6))
    assert_same_fits(average(DATA + slides), average(DATA + apart + '[observables]\nE = "E"'))


def test_rounding_in_a_bound_cuts_no_point(average):
    data = "data = { x = [0.1, 0.2, 0.3], mean = [1, 2, 3], sd = [1, 1, 1] }\n"
    keys = 'formula = "c[0]"\npriors."c[0]" = "0(9)"\nx_min = "0.4 - 0.3"\nx_max = "0.3 - x_min"'
    (row,) = average(data + model(keys))["candidates"]
    assert (row["x_min"], row["x_max"], row["cut"]) == (0.1, 0.2, 1)


def test_cuts_in_any_variable_are_charged_as_cut_points(average):
    results = average(POINTS + "constants.most = [3, 2]\n" + model("""
        formula = "c[0] + c[1]*a + c[2]*m"
        priors."c[n]" = "0(10)"
        keep = "0 < m <= most and (a != 2 or m == 1)"
        x_max = [4, 3]
        """, 'c = "model(m = 0.5, a = 0)"'))
    assert len(results["candidates"]) == 4
    for row in results["candidates"]:
        keep = (M <= row["constants"]["most"]) & ((A != 2) | (M == 1)) & (A <= row["x_max"])
        best, covariance, misfit = ridge([A**0, A, M], keep)
        at = np.array([1, 0, 0.5])
        assert row["BAIC"] == approx(misfit + 2 * 3 + 2 * np.sum(~keep))
        assert row["observables"]["c"] == approx(
            {"mean": at @ best, "sd": np.sqrt(at @ covariance @ at)})
        # No two keep the same points, so the evidence has no say.
        assert row["evidence_weight"] == approx(row["weights"]["BAIC"])


def test_probabilities_and_priors_follow_constants_and_alternatives(average):
    results = average(POINTS + model("""
        formula = "sum(c[n]*a^n for n in range(K + 1)) + mass"
        definitions.linear = "b*m"
        variations.mass = ["linear", { formula = "linear + c[9]*m^2", probability = 0.25 }]
        constants.K = { from = 0, to = 2 }
        priors = { "c[n]" = [0, "10/(n + 1)"], b = [0, 10] }
        probability = "3^-K"
        """))
    weights = []
    for order in range(3):
        for is_bent in (0, 1):
            design = [A**n for n in range(order + 1)] + [M] + [M**2] * is_bent
            widths = [10 / (n + 1) for n in range(order + 1)] + [10] + [1] * is_bent
            misfit = ridge(design, width=widths)[2]
            weights.append(3.0**-order * 0.25**is_bent * np.exp(-misfit / 2 - len(design)))
    assert column(results, "k") == [2, 3, 3, 4, 4, 5]
    assert [row["BAIC"] for row in column(results, "weights")] == approx(weights / np.sum(weights))


def test_flat_and_fixed_parameters(average):
    keys = 'formula = "c[0] + c[1]*a + c[2]*m"\n'
    keys += 'priors = { "c[n]" = "flat", "c[2]" = { fixed = 0 } }'
    results = average(POINTS + model(keys))
    (row,) = results["candidates"]
    best, covariance, misfit = ridge([A**0, A], width=np.inf)
    assert row["parameters"]["c[1]"] == approx({"mean": best[1], "sd": covariance[1, 1] ** 0.5})
    assert (row["k"], row["effective_dof"], row["chi2_prior"]) == approx((2, 10, 0))
    assert (row["BAIC"], row["BPIC"]) == approx((misfit + 4, misfit + 6))
    assert row["Q"] == approx(chi2.sf(misfit, 10)) and row["Q"] == approx(row["p_value"])
    assert row["log_evidence"] is row["evidence_weight"] is None
    assert results["evidence_averages"]["c"]["mean"] is None

    (row,) = average(POINTS + model(keys.replace('"flat"', "{ fixed = 1 }")))["candidates"]
    assert (row["k"], row["chi2"]) == approx((0, np.sum((Y - 1 - A) ** 2)))


@pytest.mark.parametrize("unit", [1, 1e-12, 1e9])
def test_flat_priors_need_no_start_in_any_units(abic, average, unit):
    abic.write("samples.csv", as_table(X, *(unit * SAMPLES)))
    keys = 'formula = "A*exp(-E*x)"\npriors = { A = "flat", E = "flat" }\nx_min = 8'
    (row,) = average(DATA + model(keys, 'E = "E"'))["candidates"]
    kept = SAMPLES[:, 7:]
    white = np.linalg.inv(np.linalg.cholesky(np.cov(kept.T) / len(kept)))
    mean = kept.mean(axis=0)
    fit = least_squares(lambda p: white @ (p[0] * np.exp(-p[1] * X[7:]) - mean), [2, 0.6])
    sd = np.linalg.inv(fit.jac.T @ fit.jac)[1, 1] ** 0.5
    assert row["observables"]["E"] == approx({"mean": fit.x[1], "sd": sd}, rel=1e-5)


def test_many_flat_priors_are_the_limit_of_wide_ones(average):
    x = np.arange(1.0, 7)
    noise = np.random.default_rng(3).normal(size=(10, 300, 6))
    series = {f"c{i}": (i + 1) * np.exp(-(0.3 + i / 20) * x) * (1 + z / 20)
              for i, z in enumerate(noise)}
    job = "".join(f"data.{name} = {rows.round(6).tolist()}\n" for name, rows in series.items())
    job += model("""
        each.i = { from = 0, to = 9 }
        data = "c{i}"
        formula = "A[i]*exp(-E[i]*x)"
        priors = { "A[i]" = "flat", "E[i]" = "flat", "E[0]" = "0.3(1)" }
        """, 'E = "E[9]"')
    (flat,) = average(job)["candidates"]
    (wide,) = average(job.replace("flat", "1(9999)"))["candidates"]
    for key in ("chi2", "effective_dof", "BAIC", "PPIC"):
        assert flat[key] == approx(wide[key], abs=1e-5)
    assert flat["observables"]["E"] == approx(wide["observables"]["E"])


def test_closure_and_ranks(abic, average):
    assert average(DATA + STATES) == abic.json("average", "job.toml", ranks=2)
    words = ["closure", "job.toml", "--samples", 4]
    short = abic.json(*words, "--set", "truth=fit [N: 2]", "--output", "run.h5")
    for setting in ['definitions."E[0]"="2*dE[0]"', "constants.N=[2, 3]", 'keep="x != 9"']:
        assert "--overwrite" in abic.refusal(*words, "--set", "truth=fit [N: 2]", "--output",
                                             "run.h5", "--set", "model.0." + setting)
    abic.write("job.toml", DATA + SPELT_OUT)
    for ours, theirs in zip(short["rows"], abic.json(*words, "--set", "truth=two")["rows"]):
        assert ours == approx(theirs, rel=1e-5)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("range(N)", "range(M, N)", 'job.toml:5: the formula has "M" at character 38, which'),
        ("range(N)", "range(N/2)", "which is 0.5, where a whole number"),
        (" for n in range(N)", ", N", 'where "for n in range(...)" must come'),
        ("for n in", "for N in", 'sums over "N", which is a constant'),
        ("range(N)", "range(1e9*N)", "above the limit of 64 MiB"),
        ("range(N)", "range(N*20000)", "more than the limit of 10000 indexed parameters"),
        ("exp(-E[n]*x) for n in range(N)", "E[0] for n in range(500*N)", "limit of 500"),
        ("for n in range(N)", "for n in range(N)" + " for i in range(99)" * 9, "limit of 64 MiB"),
        ('"dE[0]" = "0.5', '"de[0]" = "0.5', '"de[0]" is not in the formula'),
        ('"dE[0]" = "0.5', '"dE[0,0]" = "0.5', "another number of indices"),
        ("A[n]*", "A[n]*B[n]*", 'has B[0], which no definition and no key of priors matches'),
        ("A[n]*", "A[n,0]*", 'the key "A[n1,n2]" would'),
        ("A[n]*", "(A[n] > 0)*", "a condition on a parameter"),
        ("A[n]*", "A[n]*model(x = 1)*", "only an observable"),
        (', "E[0]" = "dE[0]"', "", ':6: the formula has "n - 1" at character 3, which is -1'),
        ("E[n - 1]", "E[n]", "uses itself without end"),
        ("-E[n]*x", "-E*x", 'has "E", which matches no definition; there is "E[n]"'),
        ('"E[0]" = ', '"exp(x)" = ', "is the name of a function"),
        ('"E[0]" = ', '"A[0]" = ', "is the name of a parameter"),
        ('"E[0]" = ', '"E[n+1]" = ', "must be a name, as"),
        ('"2(3)"', '"2(3)", "A[m]" = "1(1)"', '"A[n]" and "A[m]" match A[0] equally well'),
        ('"2(3)"', '"2(3"', 'such as "0.5(5)"'),
        ('"A[n]" =', '"log(A)" =', "log_normal"),
        ('"0.8(4)"', '"-0.8(4)"', "must be positive, since it is log-normal"),
        ('"2(3)"', '"2(3)", spare = "flat"', "say nothing of a parameter that has a flat prior"),
        ("[1, 2]", "[1, 2]\nconstants.M = [1, 2]", '"M" is a list, but the model does not use it'),
        ("[1, 2]", "[2, 2]", "several that differ"),
        ("[1, 2]", '[1, 2]\nsymmetric = "A"', "no parameter with pairs of indices"),
        ("[1, 2]", '[1, 2]\nkeep = "x"', "must be a condition"),
        ("[1, 2]", '[1, 2]\nkeep = "x > 12"', 'that meet "keep"'),
        ("[1, 2]", "[1, 2]\neach = { i = { from = 1, to = 99 }, j = { from = 1, to = 99 } }",
         "limit of 5000 parts"),
        ("[2, 5, 8]", '"x_max - 3"\nx_max = "x_min + 3"', "depends on a bound that depends on it"),
        ("[2, 5, 8]", '[2, 5]\nx_max = ["x_min + 3", 12]', "can be a list or follow one list"),
        ("[2, 5, 8]", '"T"', 'unknown name "T"; only constants may stand here'),
        ('E = "E[0]"\n', 'E = "A[1]"\n', 'model "fit [N: 1]" lacks the observable "E"'),
        ('E = "E[0]"\n', 'E = "model()"\n', "to which model(...) gives no value"),
        ('E = "E[0]"\n', 'E = "model(t = 1)"\n', "where a variable (x)"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_model_is_refused_with_its_cause(abic, old, new, cause):
    abic.write("samples.csv", as_table(X, *SAMPLES))
    assert cause in abic.refusal("average", abic.write("job.toml", DATA + STATES.replace(old, new)))


def test_a_prior_that_hides_a_definition_is_named(abic):
    abic.write("samples.csv", as_table(X, *draw()))
    job = abic.write("job.toml", """
        data = "samples.csv"
        observables.E0 = "E[0]"
        definitions."E[n]" = "sum(dE[i] for i in range(n + 1))"
        [[model]]
        name = "fit"
        formula = "A*exp(-E[0]*x)"
        priors = { A = "2(3)", "dE[n]" = "0.6(4)", "E[0]" = "0.5(4)" }
    """)
    assert 'the prior "E[0]" hides the definition of E' in abic.refusal("average", job)
