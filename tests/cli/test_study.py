"""The study's numbers, against closed forms, its own kept samples and the independent checks."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from problems import TINY, TWO_MODELS, Dense, random_problem, write_problem
from pytest import approx


def rows_of(results):
    return {row["name"]: row for row in results["rows"]}


@pytest.mark.parametrize("sampling", ["projected", "full"])
def test_fixed_models_and_scans_meet_their_closed_forms(abic, jobs, sampling):
    problem = random_problem(9, 30)
    write_problem(abic.folder / "p.h5", problem)
    results = abic.json("study", jobs / "paper.toml", "--problem", "p.h5", "--samples", 50_000,
                        "--sampling", sampling)
    dense, rows = Dense(problem), rows_of(results)
    assert results["reference_variance"] == approx(dense.reference, rel=1e-10)
    for name, factor in (("true", 1), ("under", 0.01), ("over", 100), ("eigen0", 0)):
        row, method = rows[name], factor * dense.method
        assert abs(row["mean_abic"] - dense.mean_likelihood(method)) < 4 * row["mean_abic_se"]
        for key in ("u", "u_conditional"):
            assert np.all(abs(row[key] - dense.u(method)) < 4 * np.array(row[key + "_se"]) + 1e-12)
    assert rows["true"]["coverage95"] == approx([0.95, 0.95], abs=0.004)
    scan = results["scans"][0]
    assert scan["theta"] == approx(np.geomspace(0.01, 100, 41))
    methods = [theta * dense.method for theta in scan["theta"]]
    assert scan["mean_abic"] == approx([dense.mean_likelihood(m) + 2 for m in methods], rel=1e-10)
    assert np.array(scan["u"]) == approx(np.array([dense.u(m) for m in methods]), rel=1e-9)


def test_the_synthetic_problem_shows_the_findings_of_the_paper(abic, jobs):
    results = abic.json("study", jobs / "paper.toml", "--output", "r.h5")
    rows, v = rows_of(results), results["reference_variance"][0]
    u = {name: row["u"][0] for name, row in rows.items()}
    assert u["under"] > u["over"] > u["true"]
    assert u["scale"] == approx(v, rel=0.1)
    assert u["noisy"] > u["scale"] and rows["noisy"]["mean_abic"] > rows["scale"]["mean_abic"]
    gaps = [abs(np.argmin(scan["mean_abic"]) - np.argmin(scan["u"])) for scan in results["scans"]]
    assert gaps[0] == 0 and gaps[1] > 3
    by_abic = np.argmin([rows[f"eigen{rank}"]["mean_abic"] for rank in range(9)])
    assert abs(by_abic - np.argmin([u[f"eigen{rank}"] for rank in range(9)])) <= 1
    with h5py.File(abic.folder / "r.h5") as file:
        assert file["method_eigenvalues"][0] == approx(8.6e-5)
    abic.run("synth", "--output", "p.h5")
    assert abic.json("study", jobs / "paper.toml", "--problem", "p.h5")["rows"] == results["rows"]


def test_the_results_file_agrees_with_its_own_samples(abic, jobs):
    write_problem(abic.folder / "p.h5", random_problem(10, 20))
    results = abic.json("study", jobs / "paper.toml", "--problem", "p.h5", "--samples", 1234,
                        "--keep-samples", "--output", "r.h5")
    assert sorted(path.name for path in abic.folder.iterdir()) == ["p.h5", "r.h5"]
    with h5py.File(abic.folder / "r.h5") as file:
        assert file.attrs["format_version"] == 2 and file["seed"][()] == 1
        assert file["job"].asstr()[()] == (jobs / "paper.toml").read_text()
        assert np.array_equal(file["rows/u"], [row["u"] for row in results["rows"]])
        errors, thetas = file["histograms/error"], file["histograms/theta"]
        models = [file["models"][row["name"]] for row in results["rows"][:-2]]
        for number, (model, row) in enumerate(zip(models, results["rows"])):
            error = model["error"][()]
            assert row["u"] == approx(error.var(0, ddof=1))
            assert row["mean_error"] == approx(error.mean(0))
            assert row["mean_theta"] == approx(model["theta"][()].mean(0))
            counts = np.histogram(error[:, 1], errors["edges"][number, 1])[0]
            assert np.array_equal(errors["counts"][number, 1], counts)
        assert np.all(errors["counts"][()].sum(2) + errors["below"] + errors["above"] == 1234)
        assert thetas["row"][0] == 3 and thetas["below"][0] == (models[3]["theta"][()] == 0).sum()

        members = results["ensembles"][0]["members"]
        abics = np.array([model["abic"] for model in models[5:]])
        squares = np.array([model["error"][:, 0] for model in models[5:]]) ** 2
        assert [m["selected"] for m in members] == list(np.bincount(abics.argmin(0), minlength=9))
        paired = (squares - squares[np.argmin([row["u"][0] for row in results["rows"][5:14]])])
        expected = paired.std(1, ddof=1) / np.sqrt(1234)
        assert [m["u_above_best_se"][0] for m in members] == approx(expected, abs=1e-7)


def test_units_do_not_matter(abic, jobs):
    problem = random_problem(10, 20)
    scaled = {k: v * (1e10 if "covariance" in k else 1) for k, v in problem.items()}
    plain, large = (
        abic.json("study", jobs / "paper.toml", "--problem", write_problem(abic.folder / "p.h5", p))
        for p in (problem, scaled)
    )
    for row, other in zip(plain["rows"], large["rows"]):
        assert other["mean_abic"] - row["mean_abic"] == approx(10 * np.log(1e10), abs=1e-5)
        assert np.array(other["u"]) / 1e10 == approx(row["u"], rel=1e-4)


@pytest.mark.parametrize("sampling", ["projected", "full"])
@pytest.mark.parametrize("change, reference", [
    ({"target_sensitivity": [[1, 0.2]]}, 0.228817),
    ({"prior_covariance": [[1, 1], [1, 1]]}, 0.139559),
    ({"target_sensitivity": [[0, 0]]}, 0),
])
def test_a_singular_joint_covariance_can_be_drawn_from(abic, sampling, change, reference):
    write_problem(abic.folder / "p.h5", **change)
    job = abic.write("job.toml", TWO_MODELS)
    results = abic.json("study", job, "--problem", "p.h5", "--sampling", sampling)
    assert results["reference_variance"] == approx([reference], rel=1e-5)
    assert abs(results["rows"][0]["u"][0] - reference) <= 4 * results["rows"][0]["u_se"][0]


def test_the_floor_raises_all_three_covariances(abic):
    problem = {**TINY, "prior_covariance": [[1, 1.01], [1.01, 1]]}
    write_problem(abic.folder / "p.h5", problem)
    abic.write("job.toml", TWO_MODELS)
    words = ("study", "job.toml", "--problem", "p.h5", "--sampling", "full",
             "--set", "repair=false")
    assert '"floor"' in abic.refusal(*words)
    for name in ("prior_covariance", "experiment_covariance", "method_covariance"):
        values, vectors = np.linalg.eigh(problem[name])
        problem[name] = vectors * values.clip(0.2) @ vectors.T
    abic.write("job.toml", "floor = 0.2\n" + TWO_MODELS)
    assert abic.json(*words)["reference_variance"] == approx(Dense(problem).reference)


@pytest.mark.parametrize("truth, factor", [("wide", 7), ("scale", 61.1822), ("stated", 1)])
def test_the_truth_can_be_a_matrix_or_a_fitted_model(abic, truth, factor):
    write_problem(abic.folder / "p.h5", **{"matrices/wide": 7 * TINY["method_covariance"]})
    job = abic.write("job.toml", f'problem = "p.h5"\ntruth = "{truth}"\n' + TWO_MODELS)
    results = abic.json("study", job)
    dense = Dense({**TINY, "method_covariance": factor * TINY["method_covariance"]})
    assert results["reference_variance"] == approx(dense.reference, rel=1e-5)
    stated = results["rows"][0]
    assert abs(stated["u"][0] - dense.u(TINY["method_covariance"])[0]) < 4 * stated["u_se"][0]


def test_the_table_marks_the_lowest_abic_and_u(abic, jobs):
    lines = abic.run("study", jobs / "paper.toml").stdout.splitlines()
    assert any("synthetic" in line for line in lines[:2])
    assert [line.count("*") for line in lines if line.startswith(("true ", "under "))] == [2, 0]


@pytest.mark.parametrize("job, size, options", [
    ("paper", 11, ()),
    ("paper", 20, ("--optimizer", "nlopt", "--sampling", "full")),
    ("general", 12, ()),
])
def test_the_independent_checks_hold(abic, shared, job, size, options):
    def oracle(script, *words):
        command = [sys.executable, "-B", shared / "oracle" / script, *map(str, words)]
        done = subprocess.run(command, cwd=abic.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    path = shared / "oracle" / f"{job}.toml"
    oracle("make_problem.py", "p.h5", "--experiments", size, "--parameters", 350, "--targets", 2)
    summary = abic.run("study", path, "--problem", "p.h5", "--samples", 2000, "--keep-samples",
                       "--output", "r.h5", "--json", *options).stdout
    oracle("check_study.py", "p.h5", path, "r.h5", abic.write("s.json", summary), "--refits", 10)
    oracle("check_minima.py", "p.h5", path, "r.h5")
