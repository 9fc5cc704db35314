"""Small jobs, and a way to run a script in an interpreter of its own."""

import subprocess
import sys
import textwrap

import numpy as np
from conftest import ROOT

JOBS = ROOT / "jobs"
PAPER = JOBS / "paper.toml"
STATED = [{"name": "stated", "kind": "fixed"}]
# Three experiments and two parameters.
PROBLEM = {
    "sensitivity": np.array([[1, 0.25], [0.75, 0.5], [0.125, 1]]),
    "target_sensitivity": np.array([[0.5, 0.75]]),
    "prior_covariance": np.array([[4.0, -1], [-1, 3]]),
    "experiment_covariance": np.diag([1.0, 2, 1]),
    "method_covariance": np.diag([0.25, 0.5, 0.25]),
    "residual": np.array([2.0, -1, 1]),
}
SAMPLES = 1 + np.random.default_rng(0).normal(size=(40, 4))
LEVEL = {"model": [{"name": "level", "formula": "a", "priors": {"a": [0, 10]}, "x_min": [1, 2]}],
         "observables": {"a": "a"}}


def timeless(results):
    return {key: value for key, value in results.items() if key != "seconds"}


def start(script, *launcher):
    preamble = f"import abic\nJOBS = {str(JOBS)!r}\nPAPER = {str(PAPER)!r}\n"
    return subprocess.Popen([*launcher, sys.executable, "-c", preamble + textwrap.dedent(script)],
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE, text=True)


def run(script, *launcher):
    """Its standard output and error. It must end with status 0."""
    with start(script, *launcher) as process:
        try:
            out, err = process.communicate(timeout=300)
        except subprocess.TimeoutExpired:
            process.terminate()
            raise
    assert process.returncode == 0, err
    return out, err
