"""The forms of data that abic average reads, and the jobs that it refuses."""

import h5py
import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, draw
from pytest import approx

SAMPLES = draw()
JOB = 'data = "samples.csv"\n' + MODEL
POINTS = [("48I", 0.1, 1, 5.2), ("64I", 0.2, 3, 6.1), ("32c", 0.3, 2, 5.0), ("24c", 0.4, 5, 7.7)]
COVARIANCE = np.diag([0.04, 0.09, 0.01, 0.16]) + 0.01
PLANE = """
[[model]]
name = "plane"
formula = "c + p*a + q*m"
priors = { c = [0, 10], p = [0, 10], q = [0, 10] }
[observables]
c = "c"
"""


def average(abic, data, rest=MODEL):
    return abic.json("average", abic.write("job.toml", f"data = {data}\n{rest}"))


@pytest.fixture
def clean(abic):
    abic.write("samples.csv", as_table(X, *SAMPLES))
    return average(abic, '"samples.csv"')


def test_samples_as_a_spreadsheet_saves_them(abic, clean):
    text = as_table(X, [], *SAMPLES, separator=";").replace(".", ",").replace("\n", "\r\n")
    abic.write("saved.csv", "\ufeffPion correlator\r\n" + text)
    abic.write("blanks.txt", as_table(X, *SAMPLES, separator="  "))
    assert average(abic, '"saved.csv"') == average(abic, '"blanks.txt"') == clean


def test_a_first_column_without_an_x_may_only_number_the_samples(abic, clean):
    abic.write("indexed.csv", as_table(["", *X], *[(i, *row) for i, row in enumerate(SAMPLES)]))
    assert average(abic, '"indexed.csv"') == clean
    abic.write("indexed.csv", as_table(["", *X[1:]], *SAMPLES))
    assert "has no x above it" in abic.refusal("average", "job.toml")


def test_gvar_datasets(abic, clean):
    lines = [f"other 1 2\r\n\npion {' '.join(map(str, row))} # note\n" for row in SAMPLES]
    abic.write("plain.data", "# comment\n" + "".join(lines))
    abic.write("lists.csv", "".join(f"pion {row.tolist()}\r" for row in SAMPLES))
    source = '{ file = "plain.data", tag = "pion", x = { from = 1, to = 12 } }'
    assert average(abic, source) == clean
    assert average(abic, f'{{ file = "lists.csv", x = {X.tolist()} }}') == clean
    # Without x, it counts from zero.
    shifted = MODEL.replace("*x)", "*(x + 1))").replace("[3, 6, 9]", '[2, 5, 8]\ndata = "pion"')
    assert average(abic, '"plain.data"', shifted)["averages"] == clean["averages"]
    job = abic.write("job.toml", 'data = "plain.data"\n' + MODEL)
    assert "other, pion, so each model must name" in abic.refusal("average", job)
    abic.write("plain.data", "pion 1 2\npion 1 2 3\n")
    assert "plain.data:2: has 3 numbers" in abic.refusal("average", job)
    abic.write("plain.data", "pion 1 2\npion 1 2,5\n")
    assert 'plain.data:2: "2,5" is not a number' in abic.refusal("average", job)


def test_the_real_gvar_dataset(abic, shared):
    folder = shared / "data/averaging/etas"
    job = (folder / "job.toml").read_text().replace("samples.csv", str(folder / "etas.data"))
    found = abic.json("average", abic.write("job.toml", job))
    assert found == abic.json("average", folder / "job.toml")


def test_hdf5_datasets(abic, clean):
    with h5py.File(abic.folder / "run.h5", "w") as file:
        file.create_dataset("mesons/pion", data=SAMPLES, compression="gzip")
        file["cube"] = np.ones((2, 2, 2))
    source = '{ file = "run.h5", dataset = "mesons/pion", x = { from = 1, to = 12 } }'
    assert average(abic, source) == clean
    for data, cause in {
        '"run.h5"': "has the series cube, mesons/pion, so each model must name",
        source.replace("mesons/pion", "cube"): "has the shape 2×2×2",
        source.replace("12", "11"): "has 11 values",
    }.items():
        assert cause in abic.refusal("average", abic.write("job.toml", f"data = {data}\n{MODEL}"))


def test_binning_and_the_notes_on_samples(abic, clean):
    assert clean["notes"] == []
    abic.write("chain.csv", as_table(X, *np.repeat(SAMPLES, 4, axis=0), SAMPLES[0]))
    assert "correlation of 0.7" in average(abic, '"chain.csv"')["notes"][0]
    binned = average(abic, '"chain.csv"\nbin = 4')
    assert binned["averages"]["PPIC"]["E"] == approx(clean["averages"]["PPIC"]["E"])
    assert binned["notes"] == ["The last 1 of 241 samples fill no bin, and are left out."]


def test_samples_without_a_row_of_x_are_refused(abic):
    abic.write("bare.csv", as_table(*SAMPLES))
    job = abic.write("job.toml", 'data = "bare.csv"\n' + MODEL)
    assert "bare.csv: the first row must hold the x values" in abic.refusal("average", job)


@pytest.mark.parametrize("form", ["sd", "covariance", "named covariance"])
def test_a_table_of_points(abic, form):
    covariance = np.diag(COVARIANCE.diagonal()) if form == "sd" else COVARIANCE
    rows = [(*point, sd) for point, sd in zip(POINTS, COVARIANCE.diagonal() ** 0.5)]
    abic.write("points.csv", "Ensembles\n" + as_table(["name", "a", "m", "Mean", "SD"], *rows))
    abic.write("matrix.csv", as_table(*COVARIANCE))
    if form == "named covariance":
        names = [point[0] for point in POINTS[::-1]]
        rows = [(name, *row) for name, row in zip(names, COVARIANCE[::-1, ::-1])]
        abic.write("matrix.csv", as_table(["", *names], *rows))
    more = "" if form == "sd" else ', covariance = "matrix.csv"'
    grid = "[grid]\nm = 2\na = [0, 1]"
    results = average(abic, f'{{ points = "points.csv"{more} }}', PLANE + grid)

    design = np.array([(1, a, m) for _, a, m, _ in POINTS])
    mean, inverse = np.array([point[3] for point in POINTS]), np.linalg.inv(covariance)
    sigma = np.linalg.inv(design.T @ inverse @ design + np.eye(3) / 100)
    best = sigma @ design.T @ inverse @ mean
    chi2 = (mean - design @ best) @ inverse @ (mean - design @ best)
    (found,) = results["candidates"]
    assert found["observables"]["c"] == approx({"mean": best[0], "sd": sigma[0, 0] ** 0.5})
    assert (found["BAIC"], found["BPIC"]) == approx((chi2 + 6, chi2 + 9 - np.trace(sigma) / 100))
    assert results["functions"][0]["BAIC"]["mean"] == approx([[1, 0, 2], [1, 1, 2]] @ best)
    assert list(results["averages"]) == ["BAIC", "BPIC"] and results["criterion"] == "BAIC"
    assert "PPIC is absent: it needs samples" in abic.run("average", "job.toml").stdout


@pytest.mark.parametrize(
    "matrix, cause",
    [
        (COVARIANCE[:3, :3], "is 3×3, but there are 4 points"),
        (np.tril(COVARIANCE), "matrix.csv:2: column 1 is 0.01 and its mirror image is 0"),
        (np.eye(4) - 0.5, "singular or indefinite"),
    ],
)
def test_a_bad_covariance(abic, matrix, cause):
    abic.write("points.csv", as_table(["name", "a", "m", "mean"], *POINTS))
    abic.write("matrix.csv", as_table(*matrix))
    job = 'data = { points = "points.csv", covariance = "matrix.csv" }' + PLANE
    assert cause in abic.refusal("average", abic.write("job.toml", job))


def test_evenly_spaced_bounds_keep_the_points_that_they_meet(abic):
    rows = [(i / 10, -i, 5, 1) for i in range(1, 10)]
    abic.write("points.csv", as_table(["m", "M", "mean", "sd"], *rows))
    model = PLANE.replace("p*a", "p*M").replace("priors", "x_min = BOUNDS\npriors")
    model = model.replace("BOUNDS", "{ from = 0.1, to = 0.9, points = 9 }")
    results = average(abic, '{ points = "points.csv" }', model)
    assert [row["cut"] for row in results["candidates"]] == list(range(9))
    assert "The ranges are in the first variable, m." in results["notes"]


@pytest.mark.parametrize("subset", ["perfect", "subspace"])
def test_fits_made_elsewhere_give_the_same_baic_average(abic, clean, subset):
    own = average(abic, f'"samples.csv"\nsubset = "{subset}"')
    rows = [
        (row["chi2"], row["k"], row["cut"], *row["observables"]["E"].values(), row["x_min"])
        for row in own["candidates"]
    ]
    abic.write("fits.csv", as_table(["Chi2", "k", "cut", "E", "E err", "tmin"], *rows))
    job = abic.write("job.toml", f'fits = "fits.csv"\nsubset = "{subset}"')
    results = abic.json("average", job, "--output", "results.h5")
    # The error to quote has more to go on where there are samples.
    del results["averages"]["BAIC"]["E"]["error"], own["averages"]["BAIC"]["E"]["error"]
    assert results["averages"] == {"BAIC": own["averages"]["BAIC"]}
    assert "not used: tmin" in results["notes"][0]
    for text, cause in {
        "chi2,k,E,E_sd\n1,2,3,4\n": "cut",
        "chi2,k,cut,E\n1,2,3,4\n": "has no observable",
        "chi2,k,cut,E,E_sd\n1,2.5,3,4,5\n": "whole number",
        "chi2,k,cut,E,E_sd\n1,2,3,4,-5\n": "must not be negative",
    }.items():
        abic.write("fits.csv", text)
        assert cause in abic.refusal("average", job)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("-E*x", "-E1*x", 'job.toml:5: the formula has the unknown name "E1"'),
        ('E = "E"', 'E = "E1"', 'model "one state" lacks the observable "E"'),
        ('E = "E"', 'E = "E*x"', 'unknown name "x"'),
        ("x_min", "t_min", 'job.toml:7: unknown key "t_min"'),
        ("[3, 6, 9]", "[3, 13]", "keeps no points"),
        ("[3, 6, 9]", "[]", "must have from 1 to"),
        ("[2, 3]", "[2, 0]", "positive width"),
        ("[2, 3]", "2", "must be [mean, width]"),
        ("A = [2, 3]", "A = [2, 3], x = [0, 1]", "is the name of a variable"),
        ("x_min =", "probability = 0\nx_min =", "must be positive"),
        ("x_min =", 'variations.t = ["1", "2"]\nx_min =', '"t" is not in the formula'),
        ("x_min =", 'data = "kaon"\nx_min =', 'has no series "kaon"'),
        ('.csv"', '.csv"\nbin = 6', "10 samples are too few for the covariance of 10 points"),
        ('.csv"', '.csv"\nbin = 60', "too few samples"),
        ('.csv"', '.csv"\nsubset = "some"', '"perfect" or "subspace"'),
        ("samples.csv", "absent.csv", "absent.csv: cannot be read"),
        ("[3, 6, 9]", "{ from = 1, to = 9e5 }\nx_max = [11, 12]", "limit of 1000000 candidates"),
        ("A = [2, 3]", ", ".join(f"p{i} = [0, 1]" for i in range(500)), "limit of 500"),
        ('E = "E"', "\n".join(f'o{i} = "E"' for i in range(1001)), "from 1 to 1000"),
        ('E = "E"', 'E = "E"\n[grid]\nx = { from = 0, to = 1, points = 1e9 }', "to 100000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_job_is_refused_with_its_cause(abic, old, new, cause):
    abic.write("samples.csv", as_table(X, *SAMPLES))
    assert cause in abic.refusal("average", abic.write("job.toml", JOB.replace(old, new)))


def test_sizes_beyond_the_limits_are_refused_before_the_memory_is_taken(abic):
    terms = [f"t{i}" for i in range(70)]
    varied = "".join(f'variations.{term} = ["0", "1"]\n' for term in terms)
    job = JOB.replace("x_min", varied + "x_min").replace("A*", "+".join(terms) + "+A*")
    abic.write("samples.csv", as_table(X, *SAMPLES))
    assert "1000000 candidates" in abic.refusal("average", abic.write("job.toml", job))
    abic.write("job.toml", JOB)
    abic.write("samples.csv", as_table(*[range(5001)] * 3))
    assert "5001 points are above the limit" in abic.refusal("average", "job.toml")
    with open(abic.folder / "samples.csv", "wb") as file:
        file.truncate(3 << 30)
    assert "above the limit of 2048 MiB" in abic.refusal("average", "job.toml")


def test_slips_that_would_pass_in_silence(abic):
    def job(tail, data="", samples=60, model=MODEL):
        abic.write("samples.csv", as_table(X, *draw(samples)))
        return abic.write("job.toml", f'data = {{ file = "samples.csv"{data} }}\n{model}\n{tail}')

    def notes(*parts, **keys):
        return " ".join(abic.json("average", job(*parts, **keys))["notes"])

    for tail in ("bin = 2", "[constants]\nsvd_cut = 0.01"):
        assert "move it above the first table" in abic.refusal("average", job(tail))
    scaled = MODEL.replace("A*exp", "Z*A*exp")
    assert 'write "0.95 +- 0.01"' in notes("[constants]\nZ = [0.95, 0.01]", model=scaled)
    assert "alternatives" not in notes("[constants]\nZ = [2, 1]", model=scaled)
    own = scaled.replace("x_min", "constants.Z = 2\nx_min")
    assert "each has its own" in notes("[constants]\nZ = 3", model=own)
    assert "averages no points" in notes("", ", fold = 24")
    found = abic.json("average", job("", model=MODEL.replace("[3, 6, 9]", '"20/3"')))
    assert "[6.66667, 12]" in found["candidates"][0]["label"]


def test_few_samples_are_named_as_the_cause_of_a_large_chi2(abic):
    x = np.arange(60)
    noise = np.random.default_rng(1).normal(size=(100, len(x)))
    for bend, is_named in ((0, True), (0.005, False)):
        samples = 2 * np.exp(-0.5 * x) * (1 + 0.01 * noise + bend * np.sin(x))
        job = abic.write("job.toml", f"data.samples = {samples.tolist()}\n{MODEL}")
        (note,) = (note for note in abic.json("average", job)["notes"] if "fits the data" in note)
        assert ("so few samples" in note) == is_named
