"""A Result: its columns, files, pickles, page and figures."""

import copy
import gc
import io
import json
import os
import pickle
import re
import shutil

import h5py
import matplotlib
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from python_support import JOBS, LEVEL, PAPER, PROBLEM, SAMPLES, STATED, timeless

import abic

pytestmark = pytest.mark.filterwarnings("ignore::abic.AbicWarning")
OLD = ROOT / "tests/format_1"
MODELS = [*STATED, {"name": "each", "kind": "diagonal"}]


def plain(cell):
    return json.loads(json.dumps(cell, default=np.ndarray.tolist), parse_constant=lambda _: None)


def test_columns_are_read_only_arrays_that_outlive_the_result():
    result = abic.adjust(problem=PROBLEM, model=MODELS)
    rows, expected = result.rows, result.to_dict()
    assert rows is result["rows"] and set(expected) < set(result.keys())
    assert rows["shift"].shape == (2, 1) and rows["converged"].dtype == bool
    assert result.degrees_of_freedom == 3 and result.target_names == expected["target_names"]
    assert pd.DataFrame(result.experiments)["residual"].tolist() == [2, -1, 1]
    assert not hasattr(result, "absent") and "absent" not in result and "rows" in dir(result)
    with pytest.raises(ValueError, match="read-only"):
        rows["abic"][0] = 0
    abic_column = rows["abic"]
    del result, rows
    gc.collect()
    assert abic_column.tolist() == [row["abic"] for row in expected["rows"]]


def test_flat_columns_are_the_records_of_the_json():
    result = abic.adjust(problem=PROBLEM, model=MODELS)
    assert plain(pd.DataFrame(result.rows.flat()).to_dict("records")) == result.to_dict()["rows"]
    result = abic.average(JOBS / "average/simultaneous.toml")
    frame, records = pd.DataFrame(result.candidates.flat()), result.to_dict()["candidates"]
    assert frame["weights.BAIC"].tolist() == [record["weights"]["BAIC"] for record in records]
    assert plain(frame["ranges.x_min"][3]) == [part["x_min"] for part in records[3]["ranges"]]


def test_members_that_only_the_file_has(program):
    result = abic.adjust(problem=PROBLEM, model=STATED)
    g, _, m, ve, vm, _ = PROBLEM.values()
    after = m - m @ g.T @ np.linalg.solve(g @ m @ g.T + ve + vm, g @ m)
    assert result.parameters["sd"] == pytest.approx(np.sqrt(np.diag(after)))
    average = abic.average(LEVEL, data={"x": [1, 2, 3, 4], "samples": SAMPLES})
    assert average.data["mean"][0] == pytest.approx(SAMPLES.mean(axis=0))
    assert average.functions["x"].shape == (1, 101)
    assert abic.study(PAPER, samples=30).histograms["error"]["counts"].max() <= 30


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["adjust", "average", "rich-study", "rich-closure"])
def test_files_of_earlier_releases_load_whole(program, name, version):
    stored = ROOT / f"tests/format_{version}/{name}.h5"
    result = abic.load(stored)
    expected = timeless(json.loads(stored.with_suffix(".json").read_text()))
    expected.pop("resumed_from", None)
    assert result.to_dict() == {"notes": [], **expected}
    assert repr(result) and result.figures()
    assert result.job or (name, version) == ("adjust", 2), "only that one was run with no job"
    result.save("copy.h5")
    assert (program.folder / "copy.h5").read_bytes() == stored.read_bytes()


def test_checkpoint_and_problem_load():
    checkpoint = abic.load(OLD / "checkpoint.h5")
    assert not checkpoint.finished and repr(checkpoint).startswith("This run is unfinished")
    problem = abic.load(OLD / "rich-problem.h5")
    assert problem.command == "import" and f"{problem.experiments}" in repr(problem)
    with pytest.raises(abic.InputError, match="no report"):
        problem.figures()
    for path in (PAPER, "absent.h5", JOBS):
        with pytest.raises(abic.InputError):
            abic.load(path)


def test_saving_follows_the_rules_of_output(program):
    with h5py.File("p.h5", "w") as file:
        file.update(PROBLEM)
    result = abic.adjust(problem="p.h5", model=STATED)
    with pytest.raises(abic.InputError, match="is an input"):
        result.save("p.h5", overwrite=True)
    program.write("mine", "text")
    with pytest.raises(abic.InputError, match="overwrite=True"):
        result.save("mine")
    result.save("mine", overwrite=True)
    loaded = abic.load("mine")
    abic.adjust(problem="p.h5", model=MODELS, output="mine")
    with pytest.raises(abic.InputError, match="has changed"):
        loaded.save("other.h5")


def test_saved_study_can_be_extended(program):
    abic.study(PAPER, samples=20_000).save("r.h5")
    extended = abic.study(PAPER, samples=30_000, output="r.h5")
    assert extended.resumed_from > 0
    assert extended.rows["u"].tolist() == abic.study(PAPER, samples=30_000).rows["u"].tolist()
    with pytest.raises(abic.InputError, match="holds a run"):
        abic.load(OLD / "finished.h5").save("r.h5")


def test_pickle_has_all_values_and_saves_from_its_file(program):
    for result in (abic.adjust(problem=PROBLEM), abic.average(JOBS / "average/correlator.toml")):
        twin = pickle.loads(pickle.dumps(result))
        assert twin.to_dict() == result.to_dict() and twin.keys() == result.keys()
        assert repr(twin) == repr(result)
        with pytest.raises(abic.InputError, match="before it is pickled"):
            twin.save("r.h5")
    columns = copy.deepcopy(result.candidates)
    assert list(columns.flat()) == list(result.candidates.flat())
    problem = abic.import_problem(JOBS / "criticality/import.toml", output="p.h5")
    twin = pickle.loads(pickle.dumps(problem))
    assert abic.adjust(problem=twin).to_dict() == abic.adjust(problem=problem).to_dict()


def test_names_stay_text_in_a_notebook():
    shown = abic.adjust(problem=PROBLEM, model=[{"name": "<b>&", "kind": "fixed"}])._repr_html_()
    assert "&lt;b&gt;&amp;" in shown and "<b>" not in shown


@pytest.mark.parametrize("function, keys", [
    (abic.adjust, {"problem": PROBLEM, "model": MODELS}),
    (abic.study, {"problem": PROBLEM, "model": MODELS, "samples": 50}),
    (abic.average, {"job": JOBS / "average/simultaneous.toml"}),
    (abic.closure, {"job": JOBS / "closure/polynomial.toml", "samples": 5}),
])
def test_report_is_the_commands(program, function, keys):
    function(**keys, output="r.h5").report("python.html", figures="python", format="png")
    program.run("report", "r.h5", "--output", "command.html", "--figures", "command",
                "--format", "png")
    assert open("python.html").read() == open("command.html").read()
    assert sorted(os.listdir("python")) == sorted(os.listdir("command"))
    for path in (program.folder / "command").iterdir():
        assert (program.folder / "python" / path.name).read_bytes() == path.read_bytes()


def test_report_replaces_only_a_report(program):
    result = abic.average(JOBS / "average/fits.toml")
    shutil.copy(PAPER, "r.html")
    with pytest.raises(abic.InputError, match="overwrite=True"):
        result.report("r.html")
    with pytest.raises(abic.InputError, match="no target or observable"):
        result.report("r.html", overwrite=True, target="absent")
    assert os.listdir() == ["r.html"]


def test_figures_can_be_relabelled_and_keep_their_look():
    def drawn(figure):
        picture = io.StringIO()
        figure.savefig(picture, format="svg", metadata={"Date": None})
        return picture.getvalue()

    result = abic.adjust(problem={**PROBLEM, "experiment_names": ["$\\frac{$", "b", "c"]})
    usual = drawn(result.figures()["residuals"])
    with matplotlib.rc_context({"font.size": 30, "xtick.color": "red", "text.usetex": True}):
        assert drawn(result.figures()["residuals"]) == usual
    figure = result.figures()["residuals"]
    figure.axes[0].set_xlabel("My residual in $\\sigma$")
    assert re.search(">σ</tspan>", drawn(figure)) and "$\\frac{$" in drawn(figure)
    assert figure._repr_png_().startswith(b"\x89PNG")
