"""The peer of abic average: the same fits and criteria in NumPy and SciPy.

Its derivatives are written by hand, nested ranges share one Cholesky factor, and each fit takes one
start. The symbols are those of docs/averaging-method.md.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

Array = np.ndarray


@dataclass
class Model:
    formula: str
    priors: dict[str, tuple[float, float]]
    # Takes the parameters, x and an order, and gives that derivative with x along its first axis.
    derivative: Callable[[Array, Array, int], Array]


@dataclass
class Fit:
    model: Model
    x: Array
    mean: Array
    whitener: Array
    best: Array


def exponentials(priors: dict[str, tuple[float, float]]) -> Model:
    """The priors are those of A0, E0, A1, E1 and so on."""
    def derivative(a: Array, x: Array, order: int) -> Array:
        decays = np.exp(-x[:, None] * a[1::2])
        if order == 0:
            return np.asarray(decays @ a[::2])
        result = np.zeros((len(x), *[len(a)] * order))
        by_amplitude = decays * (-x[:, None]) ** (order - 1)
        energies = np.arange(1, len(a), 2)
        result[(slice(None), *[energies] * order)] = -x[:, None] * by_amplitude * a[::2]
        for axis in range(order):
            result[(slice(None), *(energies - (i == axis) for i in range(order)))] = by_amplitude
        return result

    formula = " + ".join(f"A{n}*exp(-E{n}*x)" for n in range(len(priors) // 2))
    return Model(formula, priors, derivative)


def polynomial(terms: int) -> Model:
    def derivative(a: Array, x: Array, order: int) -> Array:
        if order > 1:
            return np.zeros((len(x), *[terms] * order))
        powers = np.vander(x / 16, terms, increasing=True)
        return powers if order == 1 else np.asarray(powers @ a)

    formula = " + ".join(f"A{n}*(x/16)^{n}" for n in range(terms))
    return Model(formula, {f"A{n}": (0, 10) for n in range(terms)}, derivative)


def minimum(model: Model, x: Array, mean: Array, whitener: Array) -> Array:
    centre, width = np.array(list(model.priors.values()), float).T
    prior_rows = np.diag(1 / width)

    def residuals(a: Array) -> Array:
        return np.concatenate([whitener @ (model.derivative(a, x, 0) - mean), (a - centre) / width])

    def jacobian(a: Array) -> Array:
        return np.concatenate([whitener @ model.derivative(a, x, 1), prior_rows])

    with np.errstate(all="ignore"):
        return np.asarray(optimize.leastsq(residuals, centre, Dfun=jacobian, ftol=1e-12)[0])


def nested_fits(model: Model, x: Array, mean: Array, covariance: Array,
                lengths: Iterable[int]) -> Iterator[Fit]:
    """A fit to the first d points, for each d of `lengths`."""
    whitener = linalg.lapack.dtrtri(linalg.cholesky(covariance, lower=True), lower=True)[0]
    for d in lengths:
        kept = x[:d], mean[:d], whitener[:d, :d]
        yield Fit(model, *kept, minimum(model, *kept))


def criteria(fit: Fit, samples: Array) -> dict[str, float]:
    """The columns of `samples` begin with the fit's points, and the rest are cut."""
    a, w = fit.best, fit.whitener
    n, d, k = len(samples), len(fit.x), len(a)
    centre, width = np.array(list(fit.model.priors.values()), float).T
    f, f1, f2, f3 = (fit.model.derivative(a, fit.x, order) for order in range(4))
    r, j = w @ (fit.mean - f), w @ f1
    q, big_k, normal = r @ w, w.T @ j, j.T @ j
    f2_rows = f2.reshape(d, -1)
    sigma = np.linalg.inv(normal + np.diag(width**-2) - (q @ f2_rows).reshape(k, k))
    cross = (big_k.T @ f2_rows).reshape(k, k, k)
    t = cross + cross.transpose(1, 0, 2) + cross.T - (q @ f3.reshape(d, -1)).reshape(k, k, k)
    u = sigma @ (t.reshape(k, -1) @ sigma.ravel()) / 3

    pulls = (a - centre) / width
    b = 3 * (pulls / width) @ u - sigma.diagonal() @ width**-2
    if f2.any() and abs(b) >= pulls @ pulls:
        b = 0
    deviations = samples[:, :d] - f
    g = deviations @ big_k * (-2 / n)
    traces = (np.vdot(normal, sigma) - deviations @ (w @ (f2_rows @ sigma.ravel()) @ w)) * (2 / n)
    s = np.einsum("ia,ia->i", g @ sigma, g) / 8 - traces / 4 + g @ u * (3 / 4)
    chi2, cut = r @ r, samples.shape[1] - d
    return {
        "BAIC": chi2 + 2 * k + 2 * cut,
        "BPIC": chi2 + 3 * k + b + 3 * cut,
        "PPIC": chi2 + 2 * k - 2 * np.log1p(s[abs(s) < 1]).sum() + (1 + n * np.log1p(1 / n)) * cut,
    }
