"""The paper's formulas in 100 digits, where nothing cancels, and problems on which doubles do."""

import mpmath
import numpy as np

mpmath.mp.dps = 100

EXPERIMENTS = 6
GROUPS = ["a", "a", "a", "b", "b", "c"]
MODELS = """
model = [
  {name = "stated", kind = "fixed"},
  {name = "scale", kind = "scale"},
  {name = "offset", kind = "scale", matrix = "common"},
  {name = "modes", kind = "eigen", rank = 2},
  {name = "each", kind = "diagonal"},
  {name = "groups", kind = "diagonal", by = "group"},
  {name = "parts", kind = "components", matrices = ["Vm", "I"]},
]
ensemble = [{name = "all", models = ["stated", "scale", "modes", "each", "groups", "parts"]}]
"""


def exact(values):
    return np.vectorize(mpmath.mpf, otypes=[object])(np.asarray(values, float))


def inverse_and_log_determinant(matrix):
    """By Gauss-Jordan elimination, for a positive definite matrix."""
    size = len(matrix)
    both, determinant = np.hstack([matrix, exact(np.eye(size))]), 1
    for k in range(size):
        determinant *= both[k, k]
        row = both[k] / both[k, k]
        both = both - np.outer(both[:, k], row)
        both[k] = row
    return both[:, size:], mpmath.log(determinant)


def random_covariance(rng, size, condition):
    basis = np.linalg.qr(rng.normal(size=(size, size)))[0]
    covariance = basis * np.geomspace(1, 1 / condition, size) @ basis.T
    return (covariance + covariance.T) / 2


def hard_problem(seed, parameters, wide, width, condition=10, residual=1, from_prior=True):
    """The first `wide` parameters have `width` times the variance of Ve, which is of order 1e-6.

    `condition` is that of M's correlations, and `residual` multiplies the experiments' errors.
    """
    rng = np.random.default_rng(seed)
    sds = 1e-3 * np.where(np.arange(parameters) < wide, np.sqrt(width), 1)
    correlation = random_covariance(rng, parameters, condition)
    sensitivity = rng.normal(size=(EXPERIMENTS, parameters))
    noise = 1e-6 * random_covariance(rng, EXPERIMENTS, 10)
    errors = residual * 2e-3 * rng.normal(size=EXPERIMENTS)
    shift = from_prior * sds * (np.linalg.cholesky(correlation) @ rng.normal(size=parameters))
    return {
        "sensitivity": sensitivity,
        "target_sensitivity": rng.normal(size=(2, parameters)),
        "prior_covariance": correlation * np.outer(sds, sds),
        "experiment_covariance": noise,
        "method_covariance": 1e-6 * random_covariance(rng, EXPERIMENTS, 100),
        "matrices/common": np.full((EXPERIMENTS, EXPERIMENTS), 1e-6),
        "experiment_groups": np.array(GROUPS, "S"),
        "residual": sensitivity @ shift + errors,
    }


def terms_of(name, datasets, used):
    """The matrices that θ multiplies in each of MODELS, for the experiments in use."""
    among = np.ix_(used, used)
    method, unit = datasets["method_covariance"][among], np.eye(len(used))
    groups = np.array(GROUPS)[used]
    modes = exact(np.linalg.eigh(method)[1].T[::-1][:2])
    if name == "modes":
        return [np.outer(mode, mode) for mode in modes]
    terms = {
        "stated": [method],
        "scale": [method],
        "offset": [datasets["matrices/common"][among]],
        "each": [np.diag(row) for row in unit],
        "groups": [np.diag(groups == group) for group in dict.fromkeys(groups)],
        "parts": [method, unit],
    }
    return [exact(term) for term in terms[name]]


class ExactFit:
    """One model at one θ."""

    def __init__(self, datasets, used, name, theta):
        self.terms = terms_of(name, datasets, used)
        self.theta = exact(theta if len(theta) else [1])
        self.sensitivity = exact(datasets["sensitivity"][used])
        self.prior = exact(datasets["prior_covariance"])
        self.residual = exact(datasets["residual"][used])
        self.total = (
            self.sensitivity @ self.prior @ self.sensitivity.T
            + exact(datasets["experiment_covariance"][np.ix_(used, used)])
            + sum(term * size for size, term in zip(self.theta, self.terms))
        )
        self.inverse, log_determinant = inverse_and_log_determinant(self.total)
        self.solved = self.inverse @ self.residual
        self.chi2 = self.residual @ self.solved
        self.abic = log_determinant + self.chi2 + len(used) * np.log(2 * np.pi) + 2 * len(theta)

    def parameters(self):
        """Their shifts and their covariance."""
        cross = self.sensitivity @ self.prior
        return cross.T @ self.solved, self.prior - cross.T @ self.inverse @ cross

    def steepest(self):
        """The largest relative gradient that the bound θ ≥ 0 leaves free: zero at a minimum."""
        gradients = []
        for size, term in zip(self.theta, self.terms):
            trace = (term * self.inverse).sum()
            gradients.append(min(1 - self.solved @ term @ self.solved / trace, size * trace))
        return float(max(map(abs, gradients)))

    def left_out(self):
        """Each residual's prediction from the others, and its covariance as a diagonal matrix."""
        variance = 1 / np.diag(self.inverse)
        return self.residual - self.solved * variance, np.diag(variance)


def mixture(weights, parts):
    """The mean and covariance of weighted pairs (mean, covariance)."""
    mean = sum(center * weight for weight, (center, _) in zip(weights, parts))
    return mean, sum(
        (covariance + np.outer(center - mean, center - mean)) * weight
        for weight, (center, covariance) in zip(weights, parts)
    )
