"""A problem given as arrays in the job, and problems too large to read."""

import json
import resource

import h5py
import numpy as np
import pytest
from conftest import IS_SANITIZED
from problems import TINY, TWO_MODELS, random_problem, write_problem

LABELS = {
    "experiment_names": ["a", "b", "c", "d"], "experiment_groups": [1, 2, 1, 2],
    "target_calculated": [1.0, 1.2], "group_boundaries": [1, 2, 3],
    "parameters/zaid": [92235] * 6, "parameters/mt": [2, 2, 18, 18, 102, 102],
    "parameters/group": [1, 2] * 3, "matrices/Own/x": np.diag([1.0, 2, 3, 4]),
}
OWN_MODEL = '[[model]]\nname = "own"\nkind = "scale"\nmatrix = "Own/x"\n'


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(item)}' for key, item in value.items()) + "}"
    if isinstance(value, (list, np.ndarray)):
        return "[" + ", ".join(toml(item) for item in value) + "]"
    return json.dumps(value) if isinstance(value, str) else str(value)


def write_job(abic, arrays, models=""):
    lines = [f'"{key}" = {toml(value)}' for key, value in arrays.items() if value is not None]
    abic.write("arrays.toml", "\n".join(["[problem]", *lines, models]))


@pytest.mark.parametrize("form", ["dense", "list of blocks", "named blocks"])
def test_arrays_give_the_bits_of_the_file(abic, form):
    problem = {**random_problem(4, 6), "residual": [3.0, -1, 2, 0.5], **LABELS}
    prior, blocks, arrays = problem["prior_covariance"], None, dict(problem)
    if form != "dense":
        blocks = [(2, 2, prior[2:, 2:]), (0, 2, prior[:2, 2:]), (0, 0, prior[:2, :2])]
        tables = [{"row": row, "col": col, "values": values} for row, col, values in blocks]
        arrays["prior_covariance"] = dict(zip("zyx", tables)) if "named" in form else tables
        labels = ("zaid", "mt", "group")
        arrays["Parameters"] = {key: arrays.pop(f"parameters/{key}") for key in labels}
        arrays["matrices"] = {"Own": {"x": arrays.pop("matrices/Own/x")}}
    write_problem(abic.folder / "p.h5", problem, blocks=blocks)
    write_job(abic, arrays, TWO_MODELS + OWN_MODEL)
    from_file = ("arrays.toml", "--problem", "p.h5")
    assert abic.json("adjust", "arrays.toml") == abic.json("adjust", *from_file)
    assert (abic.json("study", "arrays.toml", "--samples", 50)["rows"]
            == abic.json("study", *from_file, "--samples", 50)["rows"])


@pytest.mark.parametrize("change, cause", [
    ({"residuals": [1, 2, 3]}, ':8: unknown key "residuals"'),
    ({"parameters": {"zaids": [1, 2]}}, ':8: unknown key "parameters/zaids"'),
    ({"parameters": {"mt": [1, 2]}, "parameters/mt": [1, 2]}, ':9: "parameters/mt" is given twice'),
    ({"sensitivity": None}, ":1: /sensitivity is missing"),
    ({"sensitivity": [[1, 2], [3], [5, 6]]}, ':2: "sensitivity" has rows of unequal shape'),
    ({"sensitivity": "G.csv"}, ':2: "sensitivity" must hold numbers'),
    ({"residual": [1, 2]}, ":7: /residual: is 2, but 3 experiments"),
    ({"residual": [1, np.nan, 3]}, ":7: /residual: entry [1] is NaN"),
    ({"prior_covariance": []}, ":4: /prior_covariance: is 0"),
    ({"prior_covariance": [[1, 0.5], [0.4, 1]]}, ":4: /prior_covariance: is not symmetric"),
    ({"prior_covariance": [{"row": 1, "col": 1, "values": np.eye(2)}]}, "lies outside M"),
    ({"prior_covariance": [{"row": 0, "values": np.eye(2)}]}, 'lacks the key "col"'),
    ({"method_covariance": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]}, ":6: /method_covariance: is indef"),
    ({"experiment_names": ["a", "b", "a"]}, ':8: /experiment_names: the name "a" stands twice'),
    ({"parameters/mt": [18, 2.5]}, "not a whole number"),
])
def test_bad_arrays_are_refused_with_their_line(abic, change, cause):
    write_job(abic, {**TINY, **change})
    message = abic.refusal("adjust", "arrays.toml")
    assert message.startswith("abic: arrays.toml") and cause in message


def little_memory():
    """The options of a run with 700 MiB."""
    if IS_SANITIZED:
        pytest.skip("AddressSanitizer cannot start under a limit on memory")
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20)),
            "env": {"OPENBLAS_NUM_THREADS": "1"}}


def write_unfilled_problem(path, experiments, matrices=0):
    """A file of a few kilobytes, whose arrays would take gigabytes."""
    shapes = {"sensitivity": (experiments, 2), "residual": (experiments,)}
    for name in ["experiment_covariance", *(f"matrices/m{i}" for i in range(matrices))]:
        shapes[name] = (experiments, experiments)
    with h5py.File(path, "w") as file:
        file.update(target_sensitivity=[1, 1], prior_covariance=np.eye(2))
        for name, shape in shapes.items():
            file.create_dataset(name, shape, "f8", chunks=True)


@pytest.mark.parametrize("command", ["adjust", "study"])
@pytest.mark.parametrize("matrices, cause", [
    (6, "p.h5: /matrices/m5: has 600000000 entries"),
    (0, "p.h5: fitting the models to 10000 experiments with 2 parameters needs about"),
])
def test_what_cannot_fit_is_refused_before_it_is_read(abic, command, matrices, cause):
    write_unfilled_problem(abic.folder / "p.h5", 10_000, matrices)
    # Eigenvectors leave adjust no way around r by r matrices.
    modes = '[[model]]\nname = "modes"\nkind = "eigen"\nrank = 1\n'
    abic.write("job.toml", 'problem = "p.h5"\n' + TWO_MODELS + modes)
    assert cause in abic.refusal(command, "job.toml", **little_memory())


def test_only_the_low_rank_form_fits_the_most_experiments_in_little_memory(abic):
    rng, size = np.random.default_rng(0), 10_000
    abic.write("job.toml", 'problem = "p.h5"\nmodel = [{ name = "stated", kind = "fixed" }]')
    g, d = rng.normal(size=(size, 2)), rng.normal(size=size)
    with h5py.File(abic.folder / "p.h5", "w") as file:
        file.update(sensitivity=g, residual=d, target_sensitivity=[1, 1])
        file["prior_covariance"] = np.eye(2)
        noise = file.create_dataset("experiment_covariance", (size, size), "f8", chunks=(200, 200),
                                    compression="gzip")
        for first in range(0, size, 200):
            noise[first:first + 200, first:first + 200] = np.eye(200)
    shift = abic.json("adjust", "job.toml", **little_memory())["rows"][0]["shift"]
    assert shift == pytest.approx([np.linalg.solve(np.eye(2) + g.T @ g, g.T @ d).sum()])

    # An exact experiment calls for the dense form.
    with h5py.File(abic.folder / "p.h5", "r+") as file:
        file["experiment_covariance"][0, 0] = 0
    assert "10000 experiments with 2 parameters needs about" in abic.refusal(
        "adjust", "job.toml", **little_memory())
