"""abic average at the edges of the arithmetic, against the dense formulas in multiprecision."""

import itertools

import mpmath
import numpy as np
import pytest
from averaging_support import as_table
from mpmath import mpf
from pytest import approx

X = np.arange(1.0, 9)


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(60):
        yield


def exact(values):
    return np.vectorize(mpf, otypes=[object])(np.asarray(values, dtype=float))


def inverse(matrix):
    scale = np.array([1 / mpmath.sqrt(abs(entry)) for entry in matrix.diagonal()])
    scales = np.outer(scale, scale)
    return np.array((mpmath.matrix((matrix * scales).tolist()) ** -1).tolist()) * scales


def derivatives(formula, names, a, x, order):
    """The tensor of that order at each point, by differences with many more digits."""
    code = compile(formula.replace("^", "**"), "formula", "eval")
    tensor = np.empty((len(x),) + (len(a),) * order, dtype=object)
    for index in itertools.combinations_with_replacement(range(len(a)), order):
        counts = [index.count(i) for i in range(len(a))]
        for row, at in zip(tensor.reshape(len(x), 1, *tensor.shape[1:]), x):
            value = mpmath.diff(
                lambda *b: eval(code, vars(mpmath), dict(zip(names, b), x=at)), list(a), counts
            )
            for place in itertools.permutations(index):
                row[(0, *place)] = value
    return tensor


def exact_fit(formula, priors, x, samples, start, is_linear):
    """The formulas of docs/averaging-method.md as they stand, at the minimum near `start`."""
    x, samples, a = exact(x), exact(samples), exact(start)
    centre, width = exact(list(priors.values())).T
    n, k, mean = len(samples), len(a), samples.sum(axis=0) / len(samples)
    weight = inverse((samples - mean).T @ (samples - mean) / (n - 1))
    prior, distance = np.diag(width**-2), 1

    def tensor(order):
        if is_linear and order > 1:
            return np.zeros((len(x),) + (k,) * order, dtype=int)
        return derivatives(formula, priors, a, x, order)

    for _ in range(40):
        f, f1, f2 = tensor(0), tensor(1), tensor(2)
        q, normal = n * weight @ (mean - f), n * f1.T @ weight @ f1
        sigma = inverse(normal + prior - np.tensordot(q, f2, 1))
        if distance < 1e-30:
            break
        downhill = f1.T @ q - prior @ (a - centre)
        a, distance = a + sigma @ downhill, abs(downhill @ sigma @ downhill)
    assert distance < 1e-30
    cross = np.tensordot(n * f1.T @ weight, f2, 1)
    t = cross + cross.transpose(1, 0, 2) + cross.transpose(1, 2, 0) - np.tensordot(q, tensor(3), 1)
    u = sigma @ np.tensordot(t, sigma, 2) / 3
    b = 3 * (a - centre) @ prior @ u - np.trace(prior @ sigma)
    if not is_linear and abs(b) >= (a - centre) @ prior @ (a - centre):
        b = 0
    pulls = (samples - f) @ weight
    g = -2 * pulls @ f1
    traces = 2 * (np.sum(normal * sigma) / n - pulls @ np.tensordot(f2, sigma, 2))
    s = np.sum(g @ sigma * g, axis=1) / 8 - traces / 4 + 3 * g @ u / 4
    chi2 = (mean - f) @ q
    ppic = chi2 + 2 * k - 2 * sum(mpmath.log1p(each) for each in s if abs(each) < 1)
    sds = [mpmath.sqrt(variance) for variance in inverse(normal + prior).diagonal()]
    return a, sds, {"chi2": chi2, "BPIC": chi2 + 3 * k + b, "PPIC": ppic}


def draw(truth, noise, seed):
    """Synthetic samples, with a relative noise that is correlated between the points."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(30, len(truth))) + 0.5 * random.normal(size=(30, 1))
    return truth * (1 + noise * z)


def fit(abic, formula, priors, data):
    """The candidate, beside a constant so that the average survives its failure."""

    def model(text):
        listed = ", ".join(f"{name} = {list(prior)}" for name, prior in priors.items())
        return f'[[model]]\nname = "m"\nformula = "{text}"\npriors = {{ {listed} }}\n'

    observables = "".join(f'observables.{name} = "{name}"\n' for name in priors)
    job = f"data = {data}\n{observables}{model(formula)}{model('0')}"
    return abic.json("average", abic.write("job.toml", job))["candidates"][0]


def check(abic, formula, priors, x, samples, is_linear=False, may_fail=False):
    """The fit is right to 1%, or if `may_fail`, it says that rounding is in the way."""
    abic.write("samples.csv", as_table(*samples))
    found = fit(abic, formula, priors, f'{{ file = "samples.csv", x = {np.array(x).tolist()} }}')
    if "failure" in found:
        assert may_fail and "rounding" in found["failure"], found["failure"]
        return
    estimates = [found["observables"][name] for name in priors]
    start = [estimate["mean"] for estimate in estimates]
    means, sds, criteria = exact_fit(formula, priors, x, samples, start, is_linear)
    for estimate, mean, sd in zip(estimates, means, sds):
        assert float((estimate["mean"] - mean) / sd) == approx(0, abs=0.01)
        assert float(estimate["sd"] / sd) == approx(1, abs=0.01)
    # Short of the edge, a criterion is so good that its weight is right to 1% too.
    for name, value in criteria.items():
        assert found[name] == approx(float(value), abs=0.02, rel=0.01 if may_fail else 0)


@pytest.mark.parametrize("seed", range(30))
def test_polynomials_at_any_offset_degree_and_prior_width(abic, seed):
    random = np.random.default_rng(seed)
    degree, points = random.integers(1, 7), random.integers(2, 10)
    offset, width = 10 ** random.uniform(-1, 3), 10 ** random.uniform(0, 14)
    x = offset + np.linspace(0, 1, points)
    formula = " + ".join(f"c{power}*x^{power}" for power in range(degree + 1))
    priors = {f"c{power}": (0, width) for power in range(degree + 1)}
    samples = draw(1 + np.sin(x - offset), 0.05, seed)
    # Roughly the fit's condition number, with each column scaled to a unit norm.
    design = np.vstack([100 * np.vander(x, degree + 1), np.eye(degree + 1) / width])
    condition = np.linalg.cond(design / np.linalg.norm(design, axis=0))
    check(abic, formula, priors, x, samples, is_linear=True, may_fail=condition > 1e12)


@pytest.mark.parametrize("width", [1e0, 1e3, 1e6, 1e9, 1e12, 1e30])
@pytest.mark.parametrize(
    "formula, fixed, widest",
    [
        ("(a + b)*exp(-c*x)", 0.4, 1e9),
        ("c*exp(-(a - 0.75*b)*x)", 2, 1e6),
        ("a*b*exp(-c*x)", 0.4, 1e3),
    ],
)
def test_parameters_that_only_their_priors_tell_apart(abic, formula, fixed, widest, width):
    priors = {"a": (1, width), "b": (0.75, width), "c": (fixed, 1)}
    samples = draw(2 * np.exp(-0.4 * X), 0.05, 1)
    check(abic, formula, priors, X, samples, may_fail=width > widest)


@pytest.mark.parametrize("width", [1e10, 1e150])
def test_a_huge_prior_width_is_a_flat_prior(abic, width):
    samples = draw(2 * np.exp(-0.4 * X), 0.05, 2)
    check(abic, "a*exp(-b*x)", {"a": (1, width), "b": (0.5, width)}, X, samples)
    check(abic, "a", {"a": (1, width), "unused": (0, width)}, X, samples, is_linear=True)


@pytest.mark.parametrize("noise", [1e-6, 1e-9, 1e-11, 5e-12, 1e-13, 1e-14, 1e-15])
def test_precise_data(abic, noise):
    samples = draw(2 * np.exp(-0.4 * X), noise, 3)
    check(abic, "a*exp(-b*x)", {"a": (1, 2), "b": (0.5, 1)}, X, samples, may_fail=noise < 5e-12)


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e10, 1e12, 1e14])
def test_an_error_near_the_last_digit_of_its_parameter(abic, offset):
    samples = draw(np.exp(-((X - 4.3) ** 2) / 8), 0.01, 4)
    priors = {"a": (1, 2), "t": (offset + 4, 2)}
    check(abic, "a*exp(-(x - t)^2/8)", priors, offset + X, samples, may_fail=offset > 1e10)


@pytest.mark.parametrize("energy", [1, 3, 5.4])
def test_quotients_of_huge_numbers(abic, energy):
    priors = {"a": (1, 1), "E": (energy + 0.05, 0.5)}
    samples = draw(np.exp(-energy * X), 0.2, 5)
    check(abic, "a*cosh(E*(x - 128))/cosh(E*128)", priors, X, samples)


@pytest.mark.parametrize("size", ["abs({})", "sqrt(({})^2)"])
@pytest.mark.parametrize("seed", range(3))
def test_a_minimum_on_a_kink(abic, seed, size):
    x = np.arange(1.0, 16)
    y = 1 + 0.5 * np.maximum(x - 8, 0) + 0.05 * np.random.default_rng(seed).normal(size=len(x))
    # A low point holds the break on itself.
    y[7] -= 0.5
    abic.write("points.csv", as_table(["x", "mean", "sd"], *zip(x, y, 0.1 + 0 * x)))
    priors = {"a": (0, 10), "b": (0.3, 10), "c": (7.5, 5)}
    formula = f"a + b*(x - c + {size.format('x - c')})/2"
    found = fit(abic, formula, priors, '{ points = "points.csv" }')["observables"]

    # With c held at 8 the fit is linear.
    design = np.c_[1 + 0 * x, np.maximum(x - 8, 0)] / 0.1
    a, b = np.linalg.lstsq(np.r_[design, np.eye(2) / 10], np.r_[y / 0.1, 0, 0.03], rcond=None)[0]
    assert [found[name]["mean"] for name in "abc"] == approx([a, b, 8], abs=1e-6)
    sides = [np.c_[design, -b * moves / 0.1] for moves in (x > 8, x >= 8)]
    wider = min((j.T @ j + np.diag([0.01, 0.01, 0.04]) for j in sides), key=np.linalg.det)
    sds = np.linalg.inv(wider).diagonal() ** 0.5
    assert [found[name]["sd"] for name in "abc"] == approx(sds, rel=1e-4)


def test_a_cusp_has_no_errors_to_give(abic):
    abic.write("samples.csv", as_table(X, *draw(-1 + 0 * X, 0.1, 6)))
    assert "failure" in fit(abic, "sqrt(abs(a - 1))", {"a": (1.5, 1)}, '"samples.csv"')
