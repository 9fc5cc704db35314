"""A small labelled problem, and models that doubt its M and Ve, in plain NumPy."""

import json

import numpy as np
from problems import write_problem
from scipy.optimize import minimize

GROUPS = np.array(list("aaaabbbccccd"))
ZAID = np.array([92235] * 4 + [92238] * 2 + [28058, 28060])
MT = np.array([18, 18, 102, 102, 18, 18, 2, 2])
RISE_95 = 1.959964**2


def labelled_problem(seed=0):
    """Synthetic: 12 experiments in 4 groups and 3 targets. All of its parameters are correlated."""
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(8, 10)) / 3
    g, sd = rng.normal(size=(12, 8)), rng.uniform(0.4, 0.8, 12)
    correlation = np.eye(12)
    correlation[0, 1] = correlation[1, 0] = 0.3
    correlation[3, 4] = correlation[4, 3] = -0.2
    shifts = root @ rng.normal(size=10) * np.where(ZAID == 92238, 4, 1)
    offsets = rng.normal(size=4)[np.unique(GROUPS, return_inverse=True)[1]]
    return {
        "sensitivity": g, "target_sensitivity": rng.normal(size=(3, 8)),
        "prior_covariance": root @ root.T,
        "experiment_covariance": correlation * np.outer(sd, sd),
        "method_covariance": np.diag(rng.uniform(0.02, 0.1, 12)),
        "residual": g @ shifts + sd * (offsets + 0.7 * rng.normal(size=12)),
        "experiment_groups": GROUPS.astype("S"), "parameters/zaid": ZAID, "parameters/mt": MT,
    }


def toml_of(name, keys):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in {"name": name, **keys}.items())
    return "[[model]]\n" + "".join(lines)


def run(abic, command, datasets, job, *options):
    write_problem(abic.folder / "p.h5", datasets)
    abic.write("job.toml", 'problem = "p.h5"\n' + job)
    return abic.json(command, "job.toml", *options)


class Model:
    """Vm is fixed + sum(theta * terms). Each of `parts` is a mask of the parameters."""

    def __init__(self, datasets, fixed=0, terms=(), parts=(), correlated=False):
        self.data, self.fixed, self.terms = datasets, fixed, list(terms)
        self.parts, self.correlated = list(parts), correlated
        self.g = datasets["sensitivity"]
        self.q = len(self.terms) + len(self.parts) + correlated

    def prior(self, theta):
        scales = np.ones(self.g.shape[1])
        for part, factor in zip(self.parts, theta[len(self.terms):]):
            scales[part] = np.sqrt(factor)
        return self.data["prior_covariance"] * np.outer(scales, scales)

    def total(self, theta):
        noise = self.data["experiment_covariance"]
        if self.correlated:
            sd = np.sqrt(np.diag(noise))
            full = np.outer(sd, sd) * (GROUPS[:, None] == GROUPS)
            noise = (1 - theta[-1]) * noise + theta[-1] * full
        method = self.fixed + sum(size * term for size, term in zip(theta, self.terms))
        return self.g @ self.prior(theta) @ self.g.T + noise + method

    def likelihood(self, theta, d=None, rows=slice(None)):
        d = (self.data["residual"] if d is None else d)[rows]
        total = self.total(theta)[rows][:, rows]
        return np.linalg.slogdet(2 * np.pi * total)[1] + d @ np.linalg.solve(total, d)

    def posterior(self, theta, d=None, rows=slice(None)):
        """The parameters' shift and covariance."""
        d = (self.data["residual"] if d is None else d)[rows]
        prior = self.prior(theta)
        h = self.g[rows] @ prior
        gain = np.linalg.solve(self.total(theta)[rows][:, rows], h).T
        return gain @ d, prior - gain @ h

    def fit(self, d=None, rows=slice(None), starts=8, held=None, first=None):
        """The best (L, theta) from random starts, in the roots of theta. `held` is (k, value)."""
        rng = np.random.default_rng(1)
        bounds = [(0, 300)] * self.q
        if self.correlated:
            bounds[-1] = (0, 0.99**0.5)
        if held:
            bounds[held[0]] = (held[1] ** 0.5,) * 2
        points = [np.sqrt(first)] if first is not None else []
        points += list(np.exp(rng.uniform(-3, 2, (starts, self.q))))
        ends = [minimize(lambda root: self.likelihood(root**2, d, rows),
                         np.clip(point, *np.transpose(bounds)), bounds=bounds,
                         options={"ftol": 1e-13, "gtol": 1e-8}) for point in points]
        best = min(ends, key=lambda end: end.fun)
        return best.fun, best.x**2


def models_of(datasets):
    """Each name's job keys, and its dense model."""
    vm, identity = datasets["method_covariance"], np.eye(12)
    groups = [np.diag(1.0 * (GROUPS == name)) for name in "abcd"]
    modes = [np.outer(u, u) for u in np.linalg.eigh(datasets["experiment_covariance"])[1].T[::-1]]
    fission, nickel = (ZAID == 92235) & (MT == 18), ZAID // 1000 == 28
    table = {
        "all": ({"kind": "fixed", "prior_factors": "all"}, {"fixed": vm, "parts": [ZAID > 0]}),
        "u238": ({"kind": "fixed", "prior_factors": ["U-238"]},
                 {"fixed": vm, "parts": [ZAID == 92238]}),
        "three": ({"kind": "fixed", "prior_factors": [["u235 fission", "Ni"], "92238", "all"]},
                  {"fixed": vm, "parts": [fission | nickel, ZAID == 92238, MT == 102]}),
        "rho": ({"kind": "fixed", "group_correlation": True}, {"fixed": vm, "correlated": True}),
        "plus": ({"kind": "scale", "matrix": "I", "plus": "Vm"},
                 {"fixed": vm, "terms": [identity]}),
        "groups": ({"kind": "diagonal", "by": "group", "plus": "Vm"},
                   {"fixed": vm, "terms": groups}),
        "modes": ({"kind": "eigen", "matrix": "Ve", "rank": 2, "plus": "Vm"},
                  {"fixed": vm, "terms": modes[:2]}),
        "together": ({"kind": "scale", "matrix": "I", "plus": "Vm", "group_correlation": True,
                      "prior_factors": ["U-238 MT 18"]},
                     {"fixed": vm, "terms": [identity], "parts": [ZAID == 92238],
                      "correlated": True}),
    }
    return {name: (keys, Model(datasets, **dense)) for name, (keys, dense) in table.items()}


NAMES = list(models_of(labelled_problem()))
