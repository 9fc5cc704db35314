"""Every job under jobs/ gives in Python what the command gives, from files and from arrays."""

import tomllib

import h5py
import numpy as np
import pandas as pd
import pytest
from python_support import JOBS, timeless

import abic

pytestmark = pytest.mark.filterwarnings("ignore::abic.AbicWarning")
# A second stage needs the results of a first; test_python_stages.py runs it.
NAMES = sorted(str(path.relative_to(JOBS)) for path in JOBS.glob("**/*.toml")
               if "result =" not in path.read_text())
FUNCTIONS = {"study": abic.study, "adjust": abic.adjust, "average": abic.average,
             "closure": abic.closure, "import": abic.import_problem}


def command_of(keys):
    if "sizes" in keys:
        return "closure"
    if "data" in keys or "fits" in keys:
        return "average"
    return "import" if "experiments" in keys else "study"


def contents_of(path):
    """Of a table, as a user would read it. Nuclear data stay in their files."""
    if path.suffix == ".data":
        rows = pd.read_csv(path, comment="#", header=None, sep=" ", float_precision="round_trip")
        return {tag: own.iloc[:, 1:].to_numpy() for tag, own in rows.groupby(0, sort=False)}
    if path.suffix != ".csv":
        return path
    if "covariance" in path.name:
        return np.loadtxt(path, delimiter=",")
    frame = pd.read_csv(path, comment="#", float_precision="round_trip",
                        index_col=0 if "correlation" in path.name else None)
    if "sensitivity" in frame:
        frame["sensitivity"] = [path.parent / name for name in frame["sensitivity"]]
    return frame


def with_arrays(value, folder):
    if isinstance(value, dict):
        return {key: with_arrays(member, folder) for key, member in value.items()}
    if isinstance(value, list):
        is_numbers = all(type(item) in (int, float) for item in value)
        return np.array(value) if is_numbers else [with_arrays(item, folder) for item in value]
    is_file = isinstance(value, str) and len(value) < 100 and (folder / value).is_file()
    return contents_of(folder / value) if is_file else value


def without_file_names(results):
    """A note begins with the file that it is about, and a lone series is named after its file."""
    functions = results.get("functions", [])
    return {**results, "notes": [note.split(": ")[-1] for note in results["notes"]],
            "functions": {**functions[0], "series": ""} if len(functions) == 1 else functions}


def arrays_in(group):
    if isinstance(group, h5py.Group):
        return {name: arrays_in(member) for name, member in group.items()}
    return {**group.attrs, "values": group[()]} if "row" in group.attrs else group[()]


@pytest.mark.parametrize("name", NAMES)
def test_job_gives_the_commands_json_summary_and_file(program, name):
    job = JOBS / name
    keys = tomllib.loads(job.read_text())
    command = command_of(keys)
    few = {"samples": 20} if command in ("study", "closure") else {}
    words = [command, job, *(["--samples", 20] if few else [])]
    expected = timeless(program.json(*words, "--output", "command.h5"))

    result = FUNCTIONS[command](job, **few)
    assert timeless(result.to_dict()) == expected
    result.save("saved.h5")
    assert (program.folder / "saved.h5").read_bytes() == (
        program.folder / "command.h5").read_bytes()
    if not few:
        assert repr(result) + "\n" == program.run(*words, "--output", "command.h5").stdout

    from_arrays = FUNCTIONS[command](with_arrays(keys, job.parent), **few)
    assert without_file_names(timeless(from_arrays.to_dict())) == without_file_names(expected)

    expected.pop("resumed_from", None)
    assert abic.load("saved.h5").to_dict() == expected


def test_problem_may_be_a_file_arrays_an_import_or_loaded(program):
    job = JOBS / "criticality/import.toml"
    program.run("import", job, "--output", "p.h5")
    expected = program.json("adjust", "--problem", "p.h5", "--output", "command.h5")
    with h5py.File("p.h5") as file:
        arrays = {name: arrays_in(member) for name, member in file.items()
                  if name not in ("import", "library", "notes")}
    for problem in ("p.h5", abic.import_problem(job), abic.load("p.h5")):
        assert abic.adjust(problem=problem).to_dict() == expected
    # That list is the import's own record, which arrays do not have.
    assert abic.adjust(problem=arrays).to_dict() == {**expected, "without_covariance": []}
    abic.adjust(problem="p.h5").save("saved.h5")
    assert arrays_in(h5py.File("saved.h5")["parameters"])["sd"].tolist() == arrays_in(
        h5py.File("command.h5")["parameters"])["sd"].tolist()


def test_study_of_arrays_is_that_of_their_file(program):
    program.run("synth", "--parameters", 40, "--output", "p.h5")
    job = JOBS / "paper.toml"
    expected = timeless(program.json("study", job, "--problem", "p.h5", "--samples", 100))
    with h5py.File("p.h5") as file:
        result = abic.study(job, problem=arrays_in(file), samples=100)
    assert timeless(result.to_dict()) == {**expected, "problem": "arrays"}


def test_series_and_ensembles_from_arrays():
    random = np.random.default_rng(1)
    x = np.arange(12)
    truth = np.cosh(0.3 * (x - 6))
    sets = {name: truth * (1 + 0.02 * random.normal(size=(size, 2, 12)))
            for name, size in (("coarse", 30), ("fine", 50))}
    job = {"model": [{"name": "plateau", "priors": {"E": [0, 10]}, "x_max": 4,
                      "part": [{"data": f"mass_{name}", "formula": "E"} for name in sets]}],
           "series": {"mass_{c}": "acosh(({c}(x - 1) + {c}(x + 1))/(2*{c}))"},
           "observables": {"E": "E"}, "correlated": False}

    def average(keys_of):
        data = {name: {"ensemble": name, **keys_of(samples)} for name, samples in sets.items()}
        return abic.average(job, data=data).to_dict()["averages"]["BAIC"]["E"]

    def folded(samples):
        return {"samples": (samples[:, 1, :7] + samples[:, 1, -x[:7]]) / 2}

    def resampled(samples):
        replicas = (samples.sum(axis=0) - samples) / (len(samples) - 1)
        return {"samples": replicas, "resampled": "jackknife", "slice": (":", 1), "fold": 12}

    assert average(resampled) == pytest.approx(average(folded))
    assert average(folded)["mean"] == pytest.approx(0.3, abs=3 * average(folded)["error"])


def test_problems_with_no_measurements_or_no_target(program):
    g, m = np.array([[1.0, 0], [1, 2], [0, 3]]), np.diag([1e-4, 4e-4])
    arrays = {"sensitivity": g, "prior_covariance": m}
    imported = abic.import_problem({"experiments": {"name": ["a", "b", "c"]}, **arrays})
    for one in (abic.adjust(problem=imported, output="r.h5"), abic.load("r.h5")):
        assert one.experiments["data_sd"] == pytest.approx(np.sqrt(np.diag(g @ m @ g.T)))
        assert one.similarity.shape == (3, 0) and "sd %" in str(one)
    measured = {"experiment_covariance": 1e-5 * np.eye(3), "residual": [0.01, 0.02, -0.01],
                "target_sensitivity": np.empty((0, 2))}
    assert abic.adjust(problem={**arrays, **measured}).degrees_of_freedom == 3
