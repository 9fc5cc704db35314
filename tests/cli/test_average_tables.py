"""Data with gaps, complex samples, named covariances, and arrays in place of files."""

import h5py
import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, draw
from pytest import approx

SAMPLES = draw()
AXIS = "x = { from = 1, to = 12 }"
NAMES = ["coarse", "medium", "fine"]
POINTS = [("name", "a", "mean"), *zip(NAMES, (0.15, 0.1, 0.05), (1.0, 2.0, 3.5))]
COVARIANCE = np.array([[0.04, 0.01, 0], [0.01, 0.25, 0.02], [0, 0.02, 1]])
WITH_MATRIX = '{ points = "points.csv", covariance = "matrix.csv" }'
LINE = """
[[model]]
name = "line"
formula = "c + s*a"
priors = { c = [0, 10], s = [0, 50] }
[observables]
c = "c"
"""


def job(abic, data, rest):
    return abic.write("job.toml", f"data = {data}\n{rest}")


def averages(abic, data, rest=MODEL):
    return abic.json("average", job(abic, data, rest))["averages"]


def refusal(abic, data, rest=MODEL):
    return abic.refusal("average", job(abic, data, rest))


def notes(abic, data, rest=LINE):
    return " ".join(abic.json("average", job(abic, data, rest))["notes"])


def intercept(abic, data, rest=LINE):
    return averages(abic, data, rest)["BAIC"]["c"]["mean"]


def dense_intercept(covariance=COVARIANCE):
    design = np.array([(1, a) for _, a, _ in POINTS[1:]])
    weighted = design.T @ np.linalg.inv(covariance)
    normal = weighted @ design + np.diag([10.0**-2, 50.0**-2])
    return approx(np.linalg.solve(normal, weighted @ [row[2] for row in POINTS[1:]])[0])


@pytest.fixture
def clean(abic):
    abic.write("samples.csv", as_table(X, *SAMPLES))
    abic.write("points.csv", as_table(*POINTS))
    return averages(abic, '"samples.csv"')


@pytest.mark.parametrize("tag", ["C[0]", "pi.p0,0,0", "pi#1", "f(1)"])
def test_a_gvar_tag_is_the_first_word_whatever_it_holds(abic, clean, tag):
    for form in (tuple, list, lambda row: " ".join(map(str, row))):
        abic.write("x.data", "".join(f"cfg\n{tag} {form(row)}\n" for row in SAMPLES.tolist()))
        source = f'{{ file = "x.data", tag = "{tag}", {AXIS} }}'
        assert averages(abic, source) == clean
    assert 'such as "cfg", are skipped: 60' in notes(abic, source, MODEL)


@pytest.mark.parametrize("name", ["cfg {}", "{}0"])
def test_a_first_column_may_name_or_number_the_samples(abic, clean, name):
    rows = [(name.format(i), *row) for i, row in enumerate(SAMPLES)]
    abic.write("named.csv", as_table(["t", *X], *rows))
    assert averages(abic, '"named.csv"') == clean


@pytest.mark.parametrize("gap", ["nan", "", "-inf", "#N/A"])
def test_a_gap_matters_only_at_a_kept_point(abic, clean, gap):
    rows = [[gap, *row[1:], gap] for row in SAMPLES]
    rows[5][1] = gap
    abic.write("gaps.csv", as_table([*X, 13], *rows))
    inner = MODEL.replace("x_min", "x_max = 12\nx_min")
    for criterion, found in averages(abic, '"gaps.csv"', inner).items():
        assert found["E"] == approx(clean[criterion]["E"], rel=1e-7)
    message = refusal(abic, '"gaps.csv"', inner.replace("[3, 6", "[2, 6"))
    assert "keeps the point at x = 2" in message and "gaps.csv:7: column 2 holds no" in message


def test_gaps_in_gvar_and_hdf5_files(abic, clean):
    samples = SAMPLES.copy()
    samples[3, 1] = np.nan
    abic.write("x.data", as_table(*[("pi", *row) for row in samples], separator=" "))
    with h5py.File(abic.folder / "x.h5", "w") as file:
        file["pi"] = samples
    for name, place in {"x.data": "x.data:4: column 3", "x.h5": "/pi: entry [3, 1]"}.items():
        source = f'{{ file = "{name}", {AXIS} }}'
        assert averages(abic, source) == clean
        assert place in refusal(abic, source, MODEL.replace("[3, 6", "[2, 6"))


def test_samples_that_were_never_written_are_refused(abic):
    with h5py.File(abic.folder / "x.h5", "w") as file:
        file.create_dataset("pi", (100, 12), "f8", chunks=(10, 12))[:60] = SAMPLES
    assert "4 of its 10 chunks were never written" in refusal(abic, '"x.h5"')


def test_gaps_among_points_and_in_their_covariance(abic):
    inner = LINE.replace("priors", "x_max = 0.2\npriors")
    abic.write("points.csv", as_table(*POINTS, ("rough", 0.3, "")))
    abic.write("matrix.csv", as_table(*np.pad(COVARIANCE, (0, 1), constant_values=np.nan)))
    assert intercept(abic, WITH_MATRIX, inner) == dense_intercept()
    assert "points.csv:5: column 3 (mean) holds no" in refusal(abic, WITH_MATRIX, LINE)
    abic.write("points.csv", as_table(*POINTS, ("rough", 0.3, 1)))
    assert "matrix.csv:4: column 4 holds no" in refusal(abic, WITH_MATRIX, LINE)


def test_complex_samples_need_their_part(abic, clean):
    samples = SAMPLES[::-1] + 1j * SAMPLES
    with h5py.File(abic.folder / "x.h5", "w") as file:
        file["z"], file["pairs"] = samples, np.stack([samples.real, samples.imag], axis=-1)
        file["named"] = np.rec.fromarrays([samples.imag, samples.real], names="im,re")
    np.savetxt(abic.folder / "z.txt", np.vstack([X, samples]))
    sources = [f'file = "x.h5", dataset = "{name}", {AXIS}' for name in ("z", "pairs", "named")]
    for source in [*sources, 'file = "z.txt"']:
        assert averages(abic, f'{{ {source}, part = "imaginary" }}') == clean
        real = averages(abic, f'{{ {source}, part = "real" }}')
        assert real["PPIC"]["E"] == approx(clean["PPIC"]["E"]) and real != clean
        assert "part" in refusal(abic, f"{{ {source} }}")
    assert "no imaginary part" in refusal(abic, '{ file = "samples.csv", part = "imaginary" }')


def test_a_table_may_lack_its_row_of_x_only_if_the_job_gives_x(abic, clean):
    outlier = SAMPLES[0] * np.r_[9, np.ones(11)]
    for rows in (SAMPLES[:, ::-1], [outlier, *SAMPLES], np.round(1e6 * SAMPLES), SAMPLES):
        abic.write("bare.csv", as_table(*rows))
        assert "looks like a sample" in refusal(abic, '"bare.csv"')
    for name in ("bare.csv", "samples.csv"):
        assert averages(abic, f'{{ file = "{name}", {AXIS} }}') == clean
    assert "other x values" in refusal(abic, '{ file = "samples.csv", x = { from = 0, to = 11 } }')
    abic.write("twice.csv", as_table(X, *SAMPLES, X, *SAMPLES))
    assert "twice.csv:62: repeats the row of x" in refusal(abic, '"twice.csv"')


def test_x_values_that_lie_among_the_samples_are_still_x(abic):
    x = np.array([0.1, 0.2, 0.5, 0.9])
    abic.write("near.csv", as_table(x, *(x + np.random.default_rng(1).normal(size=(400, 4)) / 9)))
    assert intercept(abic, '"near.csv"', LINE.replace("s*a", "s*x")) == approx(0, abs=0.02)


def write_named(abic, names, order=(2, 0, 1)):
    matrix = COVARIANCE[np.ix_(order, order)]
    abic.write("matrix.csv", as_table(["", *names], *[(n, *row) for n, row in zip(names, matrix)]))


def test_a_covariance_follows_its_names_or_is_refused(abic, clean):
    for names in (["FINE", "Coarse", "medium"], ["0.050", "0.15", "1e-1"]):
        write_named(abic, names)
        assert intercept(abic, WITH_MATRIX) == dense_intercept()
    for names in (["fine", "coarse1", "medium"], ["0.05", "0.151", "0.1"], ["f", "c", "m"]):
        write_named(abic, names)
        assert "matrix.csv: has no row named" in refusal(abic, WITH_MATRIX, LINE)
    write_named(abic, ["V1", "V2", "V3"], order=(0, 1, 2))
    assert intercept(abic, WITH_MATRIX) == dense_intercept()
    assert "taken in their order" in notes(abic, WITH_MATRIX)


def test_no_column_of_points_is_passed_over_silently(abic):
    def write(name, *cells):
        rows = [(*row, sd, cell) for row, sd, cell in zip(POINTS[1:], (1, 1, 1), cells)]
        abic.write("points.csv", as_table((*POINTS[0], "sd", name), *rows))

    source = '{ points = "points.csv" }'
    write("da", 0.01, 0.01, 0.02)
    with_errors = intercept(abic, '{ points = "points.csv", errors.a = "da" }')
    assert with_errors != dense_intercept(np.eye(3))
    for name in ("a_sd", "A err", "sigma_a"):
        write(name, 0.01, 0.01, 0.02)
        assert intercept(abic, source) == with_errors
    assert intercept(abic, source, LINE.replace("s*a", "s*a + 0*sigma_a")) == dense_intercept(
        np.eye(3)
    )
    assert "a is taken as exact" in notes(abic, '{ points = "points.csv", variables = "a" }')
    assert "not used: sigma_a" in notes(abic, '{ points = "points.csv", errors.a = false }')
    write("volume", 3, "", 5)
    assert "not used: volume" in notes(abic, source)
    write("m", '"1,234"', 2, 3)
    assert "decimals or thousands" in refusal(abic, source, LINE.replace("s*a", "s*m"))
    abic.write("points.csv", "a_sd,a,mean,sd\n0.1,1,2,1\n0.2,2,3,1\n0.3,3,3,1\n")
    assert abic.json("average", job(abic, source, LINE))["variables"] == ["a"]
    abic.write("points.csv", "id,a,mean,sd\n1,1,2,1\n2,2,3,1\n3,3,3,1\n")
    assert "No formula uses the column id" in notes(abic, source)
    abic.write("points.csv", "m,a,mean,sd\nO.1,1,2,1\n0.2,2,3,1\n0.3,3,3,1\n")
    assert "points.csv:2: column 1 (m) must be a number" in refusal(abic, source, LINE)


def test_arrays_of_samples_give_the_bits_of_the_file(abic, clean):
    y, kaon = SAMPLES.tolist(), MODEL.replace("priors", 'data = "kaon"\npriors')
    columns = ", ".join(f'"{x}" = {column}' for x, column in zip(X, SAMPLES.T.tolist()))
    assert averages(abic, f"{{ x = {X.tolist()}, samples = {y} }}") == clean
    assert averages(abic, f"{{ {columns} }}") == clean
    for data in (
        f"{{ {AXIS}, samples = {{ pion = [1, 2], kaon = {y} }} }}",
        f"{{ pion = [[1, 2]], kaon = {{ {AXIS}, samples = {y} }} }}",
        f'["samples.csv", {{ name = "kaon", {AXIS}, file = {y} }}]',
    ):
        assert averages(abic, data, kaon) == clean
    shifted = MODEL.replace("*x)", "*(x + 1))").replace("[3, 6, 9]", "[2, 5, 8]")
    assert averages(abic, y, shifted) == clean
    assert "looks like a row of x" in refusal(abic, [X.tolist(), *y])


def test_arrays_of_means_give_the_bits_of_the_file(abic, clean):
    abic.write("matrix.csv", as_table(*COVARIANCE))
    expected = averages(abic, WITH_MATRIX, LINE)
    columns = f"name = {NAMES}, a = [0.15, 0.1, 0.05], mean = [1, 2, 3.5]"
    triangle = [row[: i + 1] for i, row in enumerate(COVARIANCE.tolist())]
    by_name = "{ fine = [1, 0.02, 0], medium = [0.02, 0.25, 0.01], coarse = [0, 0.01, 0.04] }"
    for data in (
        f"{{ {columns}, covariance = {COVARIANCE.tolist()} }}",
        f"{{ {columns}, covariance = {triangle} }}",
        f"{{ points = {{ {columns} }}, covariance = {by_name} }}",
    ):
        assert averages(abic, data, LINE) == expected
    variances = np.diag([0.04, 0.25, 1])
    assert intercept(abic, f"{{ {columns}, sd = [0.2, 0.5, 1] }}") == dense_intercept(variances)


def test_finished_fits_as_columns(abic):
    abic.write("fits.csv", "chi2,k,cut,E,E_sd\n1.5,2,0,0.125,0.1\n3,1,1,0.3,0.2\n")
    columns = "chi2 = [1.5, 3], k = [2, 1], cut = [0, 1], E = [0.125, 0.3], E_sd = [0.1, 0.2]"
    found = [
        abic.json("average", abic.write("job.toml", f"fits = {fits}"))
        for fits in ('"fits.csv"', f"{{ {columns} }}")
    ]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "data, cause",
    [
        ("{ samples = [1, 2, 3] }", '"samples" must be a file\'s name, or have one sample to a'),
        ("{ samples = [[1, 2], [3]] }", "unequal shape"),
        ('{ samples = [[1, "2"], [3, 4]] }', "must hold numbers"),
        ("{ samples = [[], []] }", "is 2×0"),
        ("{ x = [1, 2, 3], samples = [[1, 2], [3, 5]] }", '"x" has 3 values'),
        ("{ x = [1, 2], sample = [[1, 2], [3, 5]] }", 'unknown key "sample"'),
        ("{}", "must name a file"),
        ("true", "must hold numbers"),
        ("{ x = [1, 2], mean = [1], sd = [1, 1] }", '"mean" has 1 values, but "x" has 2'),
        ("{ x = [1, 2], mean = [1, 2] }", "no column is named sd"),
        ("{ x = [1, 2], mean = [1, 2], sd = [1, -1] }", "row [1]: column 3 (sd) must be positive"),
        ("{ x = [1, 2], mean = [1, 2], covariance = [1, 1] }", "must be square"),
        ("{ x = [1, 2], mean = [1, 2], covariance = [[1, 0], [0.5, 1]] }", "not symmetric"),
        ("{ points = [[1, 2], [3, 4]] }", "a table of named columns"),
    ],
)
def test_arrays_of_a_wrong_shape_or_type(abic, data, cause):
    assert cause in refusal(abic, data)
