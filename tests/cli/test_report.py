"""abic report: what its page and files hold, and what it refuses."""

import base64
import csv
import json
import os
import re
import signal
import sys
import time
from html.parser import HTMLParser
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from problems import TINY, TWO_MODELS, random_problem, write_problem
from pytest import approx

NAMES = ["<b>$x_1$</b>", "_under", "=1+1", "$\\frac{", "a/b %41 &amp;", "常陽"]


class Page(HTMLParser):
    """Its elements, its text, the rows of its tables, and the texts in each figure."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.rows, self.figures = set(), [], "", [], {}
        self.is_in_cell = False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [attributes[key] for key in ("src", "href") if key in attributes]
        self.is_in_cell = tag == "td"
        if tag == "tr":
            self.rows.append([])
        if tag == "figure":
            self.figure = attributes["id"]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attributes["src"].split(",")[1]))
            self.figures[self.figure] = [node.text for node in svg.findall(".//{*}text")]

    def handle_endtag(self, tag):
        self.is_in_cell = False

    def handle_data(self, data):
        data = data.replace("\N{NO-BREAK SPACE}", " ").replace("−", "-")
        self.text += data
        if self.is_in_cell:
            self.rows[-1].append(data)

    def row(self, *first_cells):
        return next(row for row in self.rows if tuple(row[: len(first_cells)]) == first_cells)


def report(abic, *words):
    result = abic.run("report", "r.h5", "--output", "r.html", *words)
    assert result.stderr == "" and result.stdout.endswith("The report is r.html\n")
    return Page(abic.folder / "r.html")


def columns(path):
    with open(path, newline="", encoding="utf-8") as file:
        heading, *rows = csv.reader(file)
    return dict(zip(heading, map(list, zip(*rows))))


def floats(cells):
    return [float(cell) for cell in cells]


def assert_shows(cell, value, error):
    """That "1.23 ± 0.45" is these two, rounded to the error's second digit."""
    shown, shown_error = floats(cell.split(" ± "))
    assert shown == approx(value, abs=0.06 * error) and shown_error == approx(error, rel=0.06)


@pytest.fixture
def small(abic, jobs):
    """Results that are quick to draw."""
    return abic.json("average", jobs / "average/fits.toml", "--output", "r.h5")


def test_study_has_the_papers_figures_and_numbers(abic, jobs):
    results = abic.json("study", jobs / "paper.toml", "--samples", 2000, "--output", "r.h5")
    page = report(abic, "--figures", "f")
    assert list(page.figures) == ["models", "errors", "scan1", "scan2", "ranks1", "selection1",
                                  "theta", "method-covariance", "method-spectrum"]
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert (jobs / "paper.toml").read_text() in page.text
    assert "synthetic" in page.text and "unfinished" not in page.text
    assert "mean ABIC: lowest at θ = 1" in page.figures["scan1"]
    ranks = [row["mean_abic"] for row in results["rows"] if row["name"].startswith("eigen")]
    assert f"mean ABIC: lowest at K = {np.argmin(ranks)}" in page.figures["ranks1"]
    for row in results["rows"]:
        assert_shows(page.row(row["name"])[2], row["mean_abic"], row["mean_abic_se"])
        assert row["name"] in page.figures["errors"]

    folder = abic.folder / "f"
    assert {path.name for path in folder.iterdir()} == {
        f"{name}.{ending}" for name in page.figures for ending in ("pdf", "csv")}
    assert (folder / "errors.pdf").read_bytes().startswith(b"%PDF")
    assert floats(columns(folder / "models.csv")["u"]) == [row["u"][0] for row in results["rows"]]
    assert floats(columns(folder / "scan2.csv")["mean_abic"]) == results["scans"][1]["mean_abic"]
    assert sum(floats(columns(folder / "errors.csv")["count"])) == 2000 * len(results["rows"])
    assert sum(floats(columns(folder / "selection1.csv")["selected"])) == 2000


def test_models_share_the_panels_of_theta(abic):
    write_problem(abic.folder / "p.h5", random_problem(14, 3, 1), experiment_groups=["a", "b"] * 7)
    abic.write("job.toml", 'model = [{ name = "each", kind = "diagonal" },'
               '{ name = "groups", kind = "diagonal", by = "group" }]')
    abic.run("study", "job.toml", "--problem", "p.h5", "--samples", 5, "--output", "r.h5")
    titles = [text.split(":")[0] for text in report(abic).figures["theta"] if ": " in text]
    assert titles == ["each"] * 10 + ["groups"] * 2


def test_checkpoint_is_marked(abic):
    write_problem(abic.folder / "p.h5")
    abic.write("job.toml", 'problem = "p.h5"\n' + TWO_MODELS)
    words = ["study", "job.toml", "--output", "r.h5", "--checkpoint-seconds", 0, "--samples", 1e12]
    with abic.start(*words) as process:
        while not (abic.folder / "r.h5").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 75
    page = report(abic)
    with h5py.File(abic.folder / "r.h5") as file:
        assert f"checkpoint at {file.attrs['samples']:,} samples" in page.text
    assert page.figures and all("unfinished run" in texts for texts in page.figures.values())


def test_adjustment(abic, jobs):
    abic.run("import", jobs / "criticality/import.toml", "--output", "p.h5")
    abic.run("import", jobs / "criticality/import.toml", "--output", "q.h5",
             "--set", "missing_sd=0.5")
    results = abic.json("adjust", "--problem", "p.h5", "--output", "r.h5",
                        "--set", 'adjust={margin=0.05, compare="q.h5"}')
    page = report(abic, "--figures", "f", "--format", "PNG")
    assert list(page.figures) == ["trend", "libraries", "doubts", "models", "residuals", "c-over-e",
                                  "held-out", "similarity", "worth", "uncertainty-by-nuclide",
                                  "uncertainty-by-reaction", "shifts-by-energy", "largest-shifts"]
    assert page.row("core", "95")[4] == f"{results['criticality'][0]['limit']:.5f}"
    assert "no licensed method" in page.text and {"0.8", "0.9"} <= set(page.figures["similarity"])
    assert floats(columns(abic.folder / "f/similarity.csv")["c_k"]) == sorted(
        np.ravel(results["similarity"]), reverse=True)
    assert "energy (eV)" in page.figures["shifts-by-energy"]
    for experiment in results["experiments"]:
        assert_shows(page.row(experiment["name"])[3], 100 * experiment["residual_after"],
                     100 * experiment["residual_after_sd"])
    assert (abic.folder / "f/residuals.png").read_bytes().startswith(b"\x89PNG")
    curves = columns(abic.folder / "f/shifts-by-energy.csv")
    top = results["uncertainty_by_reaction"][0]
    drawn = [i for i, name in enumerate(curves["reaction"]) if name == top["name"]]
    with h5py.File(abic.folder / "p.h5") as problem, h5py.File(abic.folder / "r.h5") as file:
        own = np.all([file["parameters"][key][()] == top[key] for key in ("zaid", "mt")], axis=0)
        groups, shifts = file["parameters/group"][own], file["parameters/shift"][own]
        weights = np.abs(problem["target_sensitivity"][0][own]) * file["parameters/prior_sd"][own]
    matters = np.isin(groups, floats(curves["group"][i] for i in drawn))
    assert drawn[0] == 0 and floats(curves["shift"][i] for i in drawn) == approx(shifts[matters])
    assert weights[matters].sum() >= 0.98 * weights.sum()


@pytest.mark.parametrize("job, figures", [
    ("correlator", ["budget", "candidates1", "candidates2", "data", "residuals", "effective-mass"]),
    ("continuum", ["budget", "candidates1", "variations1", "data", "residuals"]),
    ("simultaneous",
     ["budget", "candidates1", "variations1", "data", "residuals", "effective-mass"]),
    ("fits", ["candidates1"]),
])
def test_average(abic, jobs, job, figures):
    results = abic.json("average", jobs / f"average/{job}.toml", "--output", "r.h5")
    page = report(abic, "--figures", "f")
    assert list(page.figures) == figures
    for criterion, averages in results["averages"].items():
        for name, average in averages.items():
            assert_shows(page.row(name, criterion)[2], average["mean"],
                         average.get("error", average["total"]))
    assert floats(columns(abic.folder / "f/candidates1.csv")["weight"]) == [
        candidate["weights"][results["criterion"]] for candidate in results["candidates"]]


def test_average_with_labels_and_an_oscillating_formula(abic):
    x = np.arange(1, 13)
    mean = np.exp(-0.4 * x) + 0.5 * (-1.0)**x * np.exp(-0.7 * x)
    job = f"""
        data = {{ x = {x.tolist()}, mean = {mean.tolist()}, sd = {(mean / 100).tolist()} }}
        labels = {{ x = "t / a", value = "C(t)", E = "a m" }}
        observables.E = "E"
        [[model]]
        name = "staggered"
        formula = "A*exp(-E*x) + B*(-1)^x*exp(-F*x)"
        priors = {{ A = [1, 1], E = [0.5, 1], B = [1, 1], F = [0.5, 1] }}
    """
    abic.run("average", abic.write("job.toml", job), "--output", "r.h5")
    page = report(abic, "--figures", "f")
    assert {"t / a", "C(t)"} <= set(page.figures["data"]) and "a m" in page.figures["candidates1"]
    drawn = columns(abic.folder / "f/data.csv")
    curve = [value for value, kind in zip(drawn["mean"], drawn["kind"]) if kind == "average"]
    assert floats(curve) == pytest.approx(mean, rel=1e-3)
    assert "labels" not in abic.json("average", "job.toml")
    assert '"t"' in abic.refusal("average", "job.toml", "--set", "labels.t='time'")


def test_closure(abic, jobs):
    results = abic.json("closure", jobs / "closure/polynomial.toml", "--samples", 20,
                        "--output", "r.h5")
    page = report(abic, "--figures", "f")
    assert {"BAIC", "BPIC", "PPIC", "2560"} <= set(page.figures["closure1"])
    assert floats(columns(abic.folder / "f/closure1.csv")["bias"]) == [
        row["bias"] for row in results["rows"]]


@pytest.mark.parametrize("command", ["study", "adjust"])
def test_names_of_models_experiments_and_targets_stay_text(abic, command):
    write_problem(abic.folder / "p.h5", random_problem(6, 4, targets=6), residual=np.ones(6),
                  experiment_names=NAMES, target_names=NAMES)
    models = "".join(f"[[model]]\nname = '{name}'\nkind = 'scale'\nnugget = {number}\n"
                     for number, name in enumerate(NAMES))
    abic.write("job.toml", f"# </pre><script>\nproblem = 'p.h5'\nsamples = 50\n{models}")
    abic.run(command, "job.toml", "--output", "r.h5")
    page = report(abic, "--figures", "f", "--format", "png", "--target", "=1+1")
    assert "script" not in page.tags and "</pre><script>" in page.text
    labels = page.figures["models-target3" if command == "study" else "residuals"]
    assert all(name in labels and page.row(name) for name in NAMES)
    cells = [cell for path in (abic.folder / "f").glob("*.csv")
             for heading, column in columns(path).items() for cell in [heading, *column]]
    assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


def test_names_of_candidates_and_observables_stay_text(abic):
    abic.write("data.csv", "1,2,3,4\n" + "".join(
        ",".join(map(str, row)) + "\n" for row in np.random.default_rng(0).normal(size=(30, 4))))
    models = "".join(f"[[model]]\nname = {json.dumps(name)}\nformula = 'a'\nx_min = [1, 2]\n"
                     "priors = { a = [0, 1] }\n" for name in [*NAMES, "bell\a"])
    abic.write("job.toml", f"data = 'data.csv'\n{models}[observables]\n'{NAMES[4]}' = 'a'\n")
    abic.run("average", "job.toml", "--output", "r.h5")
    assert {*NAMES, "bell\N{REPLACEMENT CHARACTER}"} <= set(report(abic).figures["candidates1"])


@pytest.mark.parametrize("command", ["study", "adjust"])
def test_nothing_to_find_is_still_drawn(abic, command):
    write_problem(abic.folder / "p.h5", TINY, method_covariance=np.zeros((3, 3)),
                  target_sensitivity=[[0, 0]], residual=np.zeros(3))
    abic.write("job.toml", "problem = 'p.h5'\nsamples = 2\n[[model]]\nname = 'm'\nkind = 'fixed'")
    abic.run(command, "job.toml", "--output", "r.h5")
    page = report(abic)
    assert "models" in page.figures and not re.search(r"\b(nan|inf)\b", page.text)


def test_output_replaces_only_a_report(abic, small):
    words = ["report", "r.h5", "--output", "r.html"]
    page = abic.write("r.html", "<!DOCTYPE html>\n<p>My notes")
    assert "r.html: was not written by abic report" in abic.refusal(*words)
    assert page.read_text().endswith("My notes")
    assert abic.json(*words, "--overwrite") == dict(output="r.html", kind="average", figures=[],
                                                    notes=[])
    first = page.read_bytes()
    abic.run(*words)
    assert page.read_bytes() == first
    assert "is an input" in abic.refusal("report", "r.h5", "--output", "./r.h5", "--overwrite")
    assert sorted(os.listdir(abic.folder)) == ["r.h5", "r.html"]


def test_figures_replace_nothing_unasked(abic, small):
    words = ["report", "r.h5", "--output", "r.html", "--figures", "f"]
    mine = abic.write("f/candidates1.pdf", "mine")
    assert "candidates1.pdf: exists" in abic.refusal(*words)
    assert os.listdir(mine.parent) == [mine.name] and mine.read_text() == "mine"
    assert abic.json(*words, "--overwrite")["figures"] == ["f/candidates1.csv", "f/candidates1.pdf"]


def test_refuses_what_it_cannot_draw(abic, small):
    def refusal(name, *words):
        return abic.refusal("report", name, "--output", "r.html", *words)

    write_problem(abic.folder / "p.h5")
    abic.run("synth", "--parameters", 40, "--experiments", 5, "--output", "synth.h5")
    for name in ("p.h5", "synth.h5", abic.write("job.toml", "a = 1").name):
        assert f"{name}: holds no results" in refusal(name)
    assert "absent.h5" in refusal("absent.h5")
    assert "--format needs --figures" in refusal("r.h5", "--format", "png")
    assert 'no target or observable "E1"; it has "E0"' in refusal("r.h5", "--target", "E1")
    with h5py.File(abic.folder / "r.h5", "a") as file:
        del file["candidates/p_value"]
    assert "r.h5: /candidates/p_value is missing or damaged" in refusal("r.h5")
    assert not list(abic.folder.glob("r.html*"))


def test_python_without_matplotlib(abic, small):
    python = abic.write("bin/python3", f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    python.chmod(0o755)
    words = ["report", "r.h5", "--output", "r.html"]
    message = abic.refusal(*words, status=1, env={"ABIC_PYTHON": str(python)})
    assert "No module named 'matplotlib'" in message and "install python3-matplotlib" in message
    assert "none: not found" in abic.refusal(*words, status=1, env={"ABIC_PYTHON": "none"})
    if sys.executable != "/usr/bin/python3":
        pytest.skip("the libraries are not the system's")
    abic.run(*words, env={"PATH": str(python.parent), "ABIC_PYTHON": ""})
    assert Page(abic.folder / "r.html").figures
