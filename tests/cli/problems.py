"""Problem files as users write them, and the paper's formulas in plain NumPy."""

import h5py
import numpy as np

# Three experiments and two parameters, in percent.
TINY = {
    "sensitivity": [[1, 0.2], [0.8, 0.5], [0.1, 0.9]],
    "target_sensitivity": [[0.6, 0.7]],
    "prior_covariance": [[4, -1], [-1, 2.25]],
    "experiment_covariance": [[0.25, 0.1, 0], [0.1, 0.16, 0], [0, 0, 0.36]],
    "method_covariance": np.diag([0.04, 0.09, 0.04]),
    "residual": [2, -1.5, 1.5],
}
TWO_MODELS = """
[[model]]
name = "stated"
kind = "fixed"

[[model]]
name = "scale"
kind = "scale"
"""


def write_problem(path, datasets=TINY, blocks=None, options=None, **changes):
    """A change to None leaves a dataset out. `blocks` are (row, col, values) in place of M."""
    with h5py.File(path, "w") as file:
        for name, values in {**datasets, **changes}.items():
            if values is not None and not (blocks and name == "prior_covariance"):
                file.create_dataset(name, data=values, **(options or {}))
        for number, (row, col, values) in enumerate(blocks or []):
            block = file.create_dataset(f"prior_covariance/b{number}", data=values)
            block.attrs.update(row=row, col=col)
    return path


def random_problem(experiments, parameters, targets=2, seed=0):
    rng = np.random.default_rng(seed)

    def covariance(size, decay):
        root = rng.normal(size=(size, size)) * decay ** np.arange(size)
        return root @ root.T + 0.01 * np.eye(size)

    return {
        "sensitivity": rng.normal(size=(experiments, parameters)) / np.sqrt(parameters),
        "target_sensitivity": rng.normal(size=(targets, parameters)) / np.sqrt(parameters),
        "prior_covariance": covariance(parameters, 0.8),
        "experiment_covariance": 0.1 * covariance(experiments, 0.5),
        "method_covariance": covariance(experiments, 0.6),
    }


class Dense:
    def __init__(self, datasets):
        g, target, prior = (
            np.array(datasets[name], float)
            for name in ("sensitivity", "target_sensitivity", "prior_covariance")
        )
        self.base = g @ prior @ g.T + datasets["experiment_covariance"]
        self.cross = g @ prior @ target.T
        self.target_prior = target @ prior @ target.T
        self.method = np.array(datasets["method_covariance"])
        self.total = self.base + self.method
        self.reference = self.variance(self.method)

    def gain(self, method):
        return np.linalg.solve(self.base + method, self.cross)

    def variance(self, method):
        return np.diag(self.target_prior - self.cross.T @ self.gain(method))

    def mean_likelihood(self, method):
        held = self.base + method
        trace = np.trace(np.linalg.solve(held, self.total))
        return np.linalg.slogdet(held)[1] + trace + len(held) * np.log(2 * np.pi)

    def u(self, method):
        miss = self.gain(method) - self.gain(self.method)
        return self.reference + np.diag(miss.T @ self.total @ miss)
