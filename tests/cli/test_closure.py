"""abic closure against a closed form, the talk's findings, and its own undisturbed runs."""

import signal
import time

import h5py
import pytest
from pytest import approx
from scipy.stats import norm, t

JOB = """
samples = 4000
sizes = [5, 50]

[truth]
formula = "3*x"
x = [1]
noise = 0.5
floor = 2
observables = { level = 3 }

[[model]]
name = "constant"
formula = "a"
priors = { a = [0, 1e6] }

[observables]
level = "a"
"""


def rows_of(abic, jobs, name, samples):
    rows = abic.json("closure", jobs / "closure" / f"{name}.toml", "--samples", samples)["rows"]
    assert all(row["failed"] == 0 for row in rows)
    return {(row["size"], row["criterion"]): row for row in rows}


def test_the_mean_of_one_point_follows_students_distribution(abic):
    rows = abic.json("closure", abic.write("job.toml", JOB))["rows"]
    assert [(row["size"], row["criterion"]) for row in rows] == [
        (size, criterion) for size in (5, 50) for criterion in ("BAIC", "BPIC", "PPIC")
    ]
    for row in rows:
        deviation = 2.5 / row["size"] ** 0.5
        coverage = 2 * t.cdf(norm.ppf(0.975), row["size"] - 1) - 1
        assert row["bias_se"] == approx(deviation / 4000**0.5, rel=0.05)
        assert row["rms_error_se"] == approx(deviation / 8000**0.5, rel=0.1)
        assert abs(row["bias"]) < 4 * row["bias_se"]
        assert abs(row["rms_error"] - deviation) < 4 * row["rms_error_se"]
        assert abs(row["coverage95"] - coverage) < 4 * row["coverage95_se"]
        assert row["mean_total"] == approx(deviation * (1 - 0.25 / (row["size"] - 1)), rel=0.02)
        if row["criterion"] == "BPIC":
            assert row["error_coverage95"] is None and row["mean_stated_error"] is None
        else:
            assert abs(row["error_coverage95"] - 0.95) < 4 * row["error_coverage95_se"]
            student = t.ppf(0.975, row["size"] - 1) / 1.96
            assert row["mean_stated_error"] == approx(student * row["mean_total"], rel=1e-3)


@pytest.mark.parametrize("name", ["polynomial", "exponential"])
def test_every_criterion_approaches_the_truth(abic, jobs, name):
    rows = rows_of(abic, jobs, name, 200)
    for criterion in ("BAIC", "BPIC", "PPIC"):
        errors = [row["rms_error"] for (_, own), row in rows.items() if own == criterion]
        assert all(later < 0.8 * earlier for earlier, later in zip(errors, errors[1:]))


def test_the_subspace_penalty_gives_larger_errors(abic, jobs):
    perfect = rows_of(abic, jobs, "subset-perfect", 200)
    for key, row in rows_of(abic, jobs, "subset-subspace", 200).items():
        assert row["mean_total"] > 1.1 * perfect[key]["mean_total"]


def test_near_a_noise_floor_ppic_is_tighter_than_baic_and_covers_better_than_bpic(abic, jobs):
    rows = rows_of(abic, jobs, "noise-floor", 300)
    for size in (80, 320, 1280, 5120):
        assert rows[size, "PPIC"]["mean_total"] < rows[size, "BAIC"]["mean_total"]
        assert rows[size, "PPIC"]["coverage95"] > 0.95 > 0.88 > rows[size, "BPIC"]["coverage95"]


def test_ranks_and_extensions_give_the_same_bits(abic, jobs):
    job = jobs / "closure/subset-perfect.toml"
    straight = abic.json("closure", job, "--samples", 101)["rows"]
    assert abic.json("closure", job, "--samples", 101, ranks=3)["rows"] == straight
    abic.run("closure", job, "--samples", 42, "--output", "run.h5")
    # Another layout of the same job is the same run.
    spaced = abic.write("spaced.toml", "# note\n" + job.read_text().replace(" + ", "+"))
    extended = abic.json("closure", spaced, "--samples", 101, "--output", "run.h5", ranks=2)
    assert extended["resumed_from"] > 0 and extended["rows"] == straight
    with h5py.File(abic.folder / "run.h5") as file:
        assert list(file["rows/bias"]) == [row["bias"] for row in straight]
    for old, new in [("noise = 1", "noise = 2"), ("to = 12", "to = 11"), ("10]", "9]")]:
        other = abic.write("other.toml", job.read_text().replace(old, new))
        assert "another job" in abic.refusal("closure", other, "--output", "run.h5")
    assert "another seed" in abic.refusal("closure", job, "--seed", 2, "--output", "run.h5")


def test_a_signal_saves_the_run(abic):
    job = abic.write("job.toml", JOB)
    words = ("closure", job, "--output", "run.h5", "--checkpoint-seconds", 0, "--samples")
    with abic.start(*words, 1e12) as process:
        while not (abic.folder / "run.h5").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 75
    with h5py.File(abic.folder / "run.h5") as file:
        goal = int(file.attrs["samples"]) + 700
    assert abic.json(*words, goal)["rows"] == abic.json("closure", job, "--samples", goal)["rows"]


def test_precision_stops_the_run(abic):
    job = abic.write("job.toml", "precision = 0.02\n" + JOB.replace("4000", "1e9"))
    results = abic.json("closure", job)
    assert 1000 < results["samples"] < 1800
    assert all(row["rms_error_se"] <= 0.02 * row["rms_error"] for row in results["rows"])
    assert abic.json("closure", job, ranks=2)["rows"] == results["rows"]
    assert abic.json("closure", job, "--dry-run")["samples"] == approx(1250, rel=0.3)


def test_failures_are_counted(abic):
    # The observable is not finite where the mean is negative, as it is half of the time.
    job = JOB.replace("3*x", "0").replace('level = "a"', 'level = "log(a)"')
    for row in abic.json("closure", abic.write("job.toml", job), "--samples", 400)["rows"]:
        assert 160 < row["failed"] < 240 and row["failed_fits"] == 0
    job = JOB + '[[model]]\nname = "bad"\nformula = "log(-1 - a^2)"\npriors = { a = [0, 1] }'
    for row in abic.json("closure", abic.write("job.toml", job), "--samples", 10)["rows"]:
        assert (row["failed"], row["failed_fits"]) == (0, 10)
    job = abic.write("job.toml", JOB.replace('formula = "a"', 'formula = "log(-1 - a^2)"'))
    for row in abic.json("closure", job, "--samples", 10)["rows"]:
        assert (row["failed"], row["bias"]) == (10, None)
    table = abic.run("closure", job, "--samples", 10).stdout
    assert table.splitlines()[-1].split() == ["50", "PPIC", *"------", "10", "0"]


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("x = [1]", "x = [1, 2, 3, 4, 5]", "5 samples are too few"),
        ("3*x", "log(x - 1)", "not finite at x = 1"),
        ("3*x", "a*x", 'unknown name "a"'),
        ("level = 3", "other = 3", "is not one of the job's observables"),
        ("level = 3", "", 'lacks the true value of "level"'),
        ("floor = 2", "correlation = 1", "between -1 and 1"),
        ("[5, 50]", "[5, 1e10]", "whole number from 2 to"),
        ("sizes", 'data = "samples.csv"\nsizes', "must be the name of a model"),
        ("floor = 2", "autocorrelation = 1", "between -1 and 1"),
    ],
)
def test_a_bad_job_is_refused_with_its_cause(abic, old, new, cause):
    assert cause in abic.refusal("closure", abic.write("job.toml", JOB.replace(old, new)))
