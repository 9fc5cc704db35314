"""Synthetic samples, and the criteria by their dense formulas, for the tests of averaging."""

import numpy as np
from scipy.optimize import least_squares

X = np.arange(1.0, 13)
CRITERIA = ("BAIC", "BPIC", "PPIC")
MODEL = """
[[model]]
name = "one state"
formula = "A*exp(-E*x)"
priors = { A = [2, 3], E = [0.5, 0.4] }
x_min = [3, 6, 9]

[observables]
E = "E"
"""


def draw(samples=60, seed=1, noise=0.1, floor=0.0, amplitude=2.0):
    """Of two states, with one sample to a row."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(samples, len(X))) + random.normal(size=(samples, 1))
    truth = amplitude * np.exp(-0.6 * X) + 3 * np.exp(-1.5 * X)
    return truth * (1 + noise * z) + floor * random.normal(size=z.shape)


def chain(samples, decay, share=1, seed=1, noise=0.1):
    """As draw(), but samples t apart have the correlation share * decay^t."""
    slow, fast = np.random.default_rng(seed).normal(size=(2, samples, len(X) + 1))
    for i in range(1, samples):
        slow[i] = decay * slow[i - 1] + np.sqrt(1 - decay**2) * slow[i]
    z = np.sqrt(share) * slow + np.sqrt(1 - share) * fast
    return draw(1, noise=0) * (1 + noise * (z[:, 1:] + z[:, :1]))


def as_table(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def exponentials(a, x, owner):
    """Point i is a[owner[i]] * exp(-a[-1] * x[i]). Gives f, F1, F2 and F3."""
    amplitude = np.eye(len(a))[owner]
    energy = np.outer(-x, np.eye(len(a))[-1])
    decay = np.exp(-a[-1] * x)
    tensors, power, mixed = [], np.ones(len(x)), np.zeros(len(x))
    for _ in range(4):
        tensors.append(((power.T * a[owner] + mixed.T) * decay).T)
        mixed = np.einsum("x...,xa->x...a", mixed, energy)
        mixed += np.einsum("x...,xa->x...a", power, amplitude)
        power = np.einsum("x...,xa->x...a", power, energy)
    return tensors


def dense_fit(model, samples, priors, covariance=None):
    """The best fit, its covariance, and chi2 and the criteria with no penalty for cut points."""
    n, k = len(samples), len(priors)
    centre, width = np.array(priors, dtype=float).T
    covariance = np.cov(samples.T) if covariance is None else covariance
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    inverse, mean, prior = white.T @ white, samples.mean(axis=0), np.diag(width**-2.0)
    a = least_squares(
        lambda a: np.r_[np.sqrt(n) * white @ (model(a)[0] - mean), (a - centre) / width], centre
    ).x
    for _ in range(8):
        f, f1, f2, f3 = model(a)
        pulls = (samples - f) @ inverse
        g = -2 * pulls @ f1
        h = 2 * (f1.T @ inverse @ f1 - np.einsum("ix,xab->iab", pulls, f2))
        sigma = np.linalg.inv(h.sum(axis=0) / 2 + prior)
        a = a - sigma @ (g.sum(axis=0) / 2 + prior @ (a - centre))
    cross = n * np.einsum("xa,xy,ybc->abc", f1, inverse, f2)
    t = cross + cross.transpose(1, 0, 2) + cross.transpose(1, 2, 0)
    t = (t - np.einsum("ix,xabc->abc", pulls, f3)) / 3
    skew = 3 * np.einsum("cba,ab,cd->d", t, sigma, sigma)
    b = -np.trace(prior @ sigma) + (a - centre) @ prior @ skew
    b *= abs(b) < (a - centre) @ prior @ (a - centre)
    s = np.einsum("ia,ib,ab->i", g, g, sigma) / 8 - np.einsum("iab,ab->i", h, sigma) / 4
    s += g @ skew / 4
    chi2 = n * (mean - f) @ inverse @ (mean - f)
    values = {"chi2": chi2, "BAIC": chi2 + 2 * k, "BPIC": chi2 + b + 3 * k}
    values["PPIC"] = chi2 + 2 * k - 2 * np.log1p(s[abs(s) < 1]).sum()
    return a, np.linalg.inv(n * f1.T @ inverse @ f1 + prior), values


def one_state(samples, keep, **options):
    """The dense fit of MODEL to the kept points."""
    owner = np.zeros(keep.sum(), dtype=int)
    return dense_fit(
        lambda a: exponentials(a, X[keep], owner), samples[:, keep], [[2, 3], [0.5, 0.4]], **options
    )


def jackknife(samples):
    return (samples.sum(axis=0) - samples) / (len(samples) - 1)


def bootstrap(samples, replicas, seed=1):
    picks = np.random.default_rng(seed).integers(len(samples), size=(replicas, len(samples)))
    return samples[picks].mean(axis=1)
