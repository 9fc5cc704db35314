"""The study's peers, in NumPy and SciPy. Each gives CPU seconds a sample, on one core.

The yardstick is numpy_seconds: the ten fitted models of the paper's job, with abic's own algebra
vectorised over samples, one start and no statistics. Its method is fixed, so that ratios measured
at different times compare. Do not tune it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from scipy import linalg, optimize

Array = np.ndarray


@dataclass
class Projected:
    base: Array  # G M G' + Ve
    experiment: Array  # Ve
    method: Array  # Vm
    groups: Array

    def scale_terms(self) -> list[Array]:
        nugget = np.linalg.eigvalsh(self.method)[-1]
        return [self.method, self.method + nugget * np.eye(len(self.method))]

    def modes(self) -> Array:
        return np.linalg.eigh(self.method)[1][:, :-9:-1]

    def seconds(self, fits: Callable[[Array], object], samples: int, repeats: int = 1) -> float:
        factor = np.linalg.cholesky(self.base + self.method)
        rng = np.random.default_rng(0)
        times = []
        for _ in range(repeats):
            start = time.process_time()
            fits(rng.standard_normal((samples, len(factor))) @ factor.T)
            times.append((time.process_time() - start) / samples)
        return float(np.median(times))


def project(path: Path) -> Projected:
    with h5py.File(path) as file:
        rows, prior = file["sensitivity"][()], file["prior_covariance"]
        base = file["experiment_covariance"][()]
        if isinstance(prior, h5py.Dataset):
            base += rows @ prior[()] @ rows.T
        else:
            for block in prior.values():
                part = rows[:, block.attrs["row"]:][:, :len(block)]
                base += part @ block[()] @ part.T
        names = ("experiment_covariance", "method_covariance", "experiment_groups")
        return Projected(base, *(file[name][()] for name in names))


def fit_scale(base: Array, term: Array, residuals: Array) -> Array:
    spectrum, basis = linalg.eigh(term, base)
    squares = (residuals @ basis) ** 2
    grid = np.r_[0, np.logspace(-4, 4, 47)]
    factor = 1 + grid[:, None] * spectrum
    theta = grid[(np.log(factor).sum(1) + squares @ (1 / factor).T).argmin(1)]
    for _ in range(5):
        inverse = 1 / (1 + theta[:, None] * spectrum)
        slope, ratio = spectrum * inverse, squares * inverse
        step = (slope * (1 - ratio)).sum(1) / abs((slope**2 * (2 * ratio - 1)).sum(1))
        theta = np.maximum(0, theta - step)
    factor = 1 + theta[:, None] * spectrum
    return (np.log(factor) + squares / factor).sum(1)


def fit_nested_ranks(base: Array, vectors: Array, residuals: Array) -> Array:
    solved = np.linalg.solve(base, vectors)
    all_s = np.repeat((vectors.T @ solved)[:, :, None], len(residuals), 2)
    all_q: Array = (residuals @ solved).T.copy()
    all_theta = np.zeros_like(all_q)
    for rank in range(1, vectors.shape[1] + 1):
        active = np.arange(len(residuals))
        s, q, theta = all_s, all_q, all_theta
        while len(active):
            moved = np.zeros(len(active))
            for k in reversed(range(rank)):
                column, q_k = s[:, k].copy(), q[k].copy()
                step = np.maximum(-theta[k], (q_k**2 - column[k]) / column[k] ** 2)
                update = column * (step / (1 + step * column[k]))
                theta[k] += step
                s -= update[:, None] * column
                q -= update * q_k
                moved = np.maximum(moved, abs(step * column[k]))
            if s is not all_s:
                all_s[..., active], all_q[:, active], all_theta[:, active] = s, q, theta
            active = active[moved > 1e-5]
            s, q, theta = all_s[..., active].copy(), all_q[:, active], all_theta[:, active]
    return all_theta


def numpy_seconds(problem: Projected) -> float:
    terms = problem.scale_terms()

    def fits(residuals: Array) -> None:
        for term in terms:
            fit_scale(problem.base, term, residuals)
        fit_nested_ranks(problem.base, problem.modes(), residuals)

    return problem.seconds(fits, 10_000, repeats=7)


def scipy_seconds(problem: Projected) -> float:
    """The paper's method: slogdet under scipy.optimize.minimize, one sample at a time."""
    dyads = [np.outer(mode, mode) for mode in problem.modes().T]
    models = [[term] for term in problem.scale_terms()] + [dyads[:rank] for rank in range(1, 9)]

    def objective(p: Array, d: Array, terms: Array) -> float:
        total = problem.base + np.tensordot(p * p, terms, 1)
        return np.linalg.slogdet(total)[1] + d @ np.linalg.solve(total, d)

    def fits(residuals: Array) -> None:
        for model in models:
            size = np.linalg.norm(problem.method, 2) / np.linalg.norm(model[0], 2)
            terms = np.array(model) * size
            for d in residuals:
                optimize.minimize(objective, np.ones(len(terms)), args=(d, terms))

    return problem.seconds(fits, 30)


def gradient_seconds(problem: Projected, terms: Array, starts: int) -> float:
    """L-BFGS-B with analytic gradients, on variables scaled as abic scales them."""
    terms = terms / np.tensordot(terms, np.linalg.inv(problem.base), 2)[:, None, None]
    rng = np.random.default_rng(0)
    points = [np.zeros(len(terms)), *10 ** rng.uniform(-1, 2, (starts - 1, len(terms)))]

    def objective(x: Array, d: Array) -> tuple[float, Array]:
        total = problem.base + np.tensordot(x, terms, 1)
        inverse = np.linalg.inv(total)
        z = inverse @ d
        return np.linalg.slogdet(total)[1] + d @ z, np.tensordot(terms, inverse - np.outer(z, z), 2)

    def fits(residuals: Array) -> None:
        for d in residuals:
            for x in points:
                optimize.minimize(objective, x, args=(d,), jac=True, bounds=[(0, None)] * len(x))

    return problem.seconds(fits, 40)


def full_sampling_seconds(path: Path) -> float:
    """The draws alone: every parameter, block by block."""
    with h5py.File(path) as file:
        rows = np.vstack([file["sensitivity"], file["target_sensitivity"]])
        blocks = [
            (rows[:, block.attrs["row"]:][:, :len(block)].T.copy(), np.linalg.cholesky(block).T)
            for block in file["prior_covariance"].values()
        ]
    rng, samples = np.random.default_rng(0), 2000
    start = time.process_time()
    responses = np.zeros((samples, len(rows)))
    for sensitivity, factor in blocks:
        responses += rng.standard_normal((samples, len(factor))) @ factor @ sensitivity
    return (time.process_time() - start) / samples
