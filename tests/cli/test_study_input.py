"""Problem files and jobs in the forms that users write, and what is refused."""

import h5py
import numpy as np
import pytest
from problems import TINY, TWO_MODELS, Dense, random_problem, write_problem
from pytest import approx

STUDY = ("study", "job.toml", "--problem", "p.h5", "--samples", 100)
EYE = np.eye(2)


@pytest.fixture(autouse=True)
def files(abic):
    abic.write("job.toml", TWO_MODELS)
    write_problem(abic.folder / "p.h5")


@pytest.mark.parametrize("options", [
    {"dtype": "f4"}, {"dtype": ">f8"}, {"dtype": np.longdouble},
    {"compression": "gzip", "shuffle": True}, {"compression": "lzf"}, {"fletcher32": True},
])
def test_any_float_type_and_compression_will_do(abic, options):
    problem = random_problem(4, 60)
    problem["prior_covariance"] = np.eye(60)
    write_problem(abic.folder / "p.h5", problem, options=options)
    assert abic.json(*STUDY)["reference_variance"] == approx(Dense(problem).reference, rel=1e-5)


@pytest.mark.parametrize("names, expected", [
    (np.array([b"k-eff"], "S12"), "k-eff"), (["Δk/k"], "Δk/k"), ("one", "one"), ([7], "7"),
])
def test_any_string_type_will_do(abic, names, expected):
    write_problem(abic.folder / "p.h5", target_names=names, target_sensitivity=[0.6, 0.7])
    assert abic.json(*STUDY)["target_names"] == [expected]


def test_dense_and_blocked_priors_of_several_tiles_agree_with_numpy(abic):
    problem = random_problem(4, 2100)
    prior, cut = problem["prior_covariance"], 1030
    blocks = [(cut, cut, prior[cut:, cut:]), (0, cut, prior[:cut, cut:]), (0, 0, prior[:cut, :cut])]
    for form in (None, blocks):
        write_problem(abic.folder / "p.h5", problem, blocks=form)
        assert abic.json(*STUDY)["reference_variance"] == approx(Dense(problem).reference, rel=1e-9)
    for value, cause in ((prior[2050, 3] + 0.01, "not symmetric"), (np.nan, "[2050, 3] is NaN")):
        prior[2050, 3] = value
        write_problem(abic.folder / "p.h5", problem)
        assert cause in abic.refusal(*STUDY)


def test_synth_writes_the_same_prior_dense_or_blocked(abic):
    variances = []
    for options in ((), ("--dense",)):
        abic.run("synth", "--output", "p.h5", "--overwrite", "--parameters", 2500,
                 "--experiments", 5, "--targets", 2, *options)
        variances.append(abic.json(*STUDY)["reference_variance"])
    assert variances[0] == approx(variances[1], rel=1e-10)


@pytest.mark.parametrize("change, cause", [
    ({"sensitivity": None}, "/sensitivity is missing"),
    ({"sensitivity": [1, 2]}, "/sensitivity: is 2, not a matrix"),
    ({"sensitivity": [["a", "b"]] * 3}, "/sensitivity: must hold real numbers"),
    ({"sensitivity": [[1, 2], [3, np.nan], [5, 6]]}, "/sensitivity: entry [1, 1] is NaN"),
    ({"target_sensitivity": [[1, 2, 3]]}, "/target_sensitivity: is 1×3"),
    ({"target_sensitivity": np.empty((0, 2))}, "has no targets"),
    ({"prior_covariance": np.eye(3)}, "/prior_covariance: is 3×3"),
    ({"prior_covariance": [[1, 0.5], [0.4, 1]]}, "/prior_covariance: is not symmetric"),
    ({"prior_covariance": [[1, 0], [0, -1e-4]]}, "/prior_covariance: entry [1, 1] is a negative"),
    ({"experiment_covariance": np.diag([1, -1, 1])}, "[1, 1] is a negative variance"),
    ({"experiment_covariance": 9 * np.ones((3, 3)) - 8.9 * np.eye(3)}, "not positive definite"),
    ({"experiment_covariance": EYE}, "/experiment_covariance: is 2×2"),
    ({"experiment_covariance": np.diag([1, np.inf, 1])}, "[1, 1] is infinite"),
    ({"method_covariance": None}, "/method_covariance is missing"),
    ({"method_covariance": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]}, "/method_covariance: is indefinite"),
    ({"experiment_names": ["a", "b", "a"]}, '"a" stands twice'),
    ({"experiment_groups": ["a"]}, "/experiment_groups: is 1"),
    ({"residual": [0, np.nan, 0]}, "/residual: entry [1] is NaN"),
    ({"matrices/Vm": np.eye(3)}, "/matrices/Vm"),
    ({"blocks": [(0, 0, EYE), (1, 1, [[1]])]}, "overlaps"),
    ({"blocks": [(0, 0, EYE), (0, 1, [[1]])]}, "overlaps"),
    ({"blocks": [(1, 1, EYE)]}, "lies outside M"),
    ({"blocks": [(0, 0, [[1]]), (1, 0, [[1]])]}, "wholly above"),
    ({"blocks": [(0.5, 0, [[1]])]}, "whole number"),
])
def test_a_bad_problem_is_refused_with_its_file_and_cause(abic, change, cause):
    write_problem(abic.folder / "p.h5", **change)
    message = abic.refusal(*STUDY, "--output", "r.h5")
    assert message.startswith("abic: p.h5: ") and cause in message
    assert not list(abic.folder.glob("r.h5*"))


@pytest.mark.parametrize("shape, cause", [
    ((20_000, 2), "20000 experiments, above"), ((3, 10**9), "parameters, above"),
])
def test_a_problem_past_the_limits_is_refused_unread(abic, shape, cause):
    with h5py.File(write_problem(abic.folder / "p.h5", sensitivity=None), "r+") as file:
        file.create_dataset("sensitivity", shape, "f8", chunks=(1, 2))
    assert cause in abic.refusal(*STUDY)


def test_a_file_that_is_missing_cut_short_or_no_hdf5_is_refused(abic):
    whole = (abic.folder / "p.h5").read_bytes()
    for content, cause in ((whole[:len(whole) // 2], "truncated"), (b"1,2\n", "not an HDF5 file")):
        abic.write("p.h5", content)
        assert cause in abic.refusal(*STUDY)
    (abic.folder / "p.h5").unlink()
    assert "p.h5: cannot be read: No such file" in abic.refusal(*STUDY)


MODEL = '[[model]]\nname = "m"\n'
SCAN = '[[scan]]\nmodel = "m"\nfrom = 1\nto = 2\npoints = 3\n'


@pytest.mark.parametrize("job, cause", [
    ("sampels = 5\n" + TWO_MODELS, ':1: unknown key "sampels"'),
    (MODEL + 'knid = "fixed"', ':3: unknown key "knid"'),
    (MODEL + 'kind = "scale"\nfactor = 2', ':4: unknown key "factor"'),
    (MODEL + 'kind = "scaled"', ':3: "kind" must be "fixed" or'),
    (MODEL + 'kind = "fixed"\nfactor = -1', ':4: "factor" must not be negative'),
    (MODEL + 'kind = "fixed"\nfactor = nan', ':4: "factor" must be a finite number'),
    (MODEL + 'kind = "fixed"\nfactor = 0,5', ":4: not valid TOML"),
    (MODEL + 'kind = "fixed"\nmatrix = "X"', ':1: model "m": the problem has no matrix "X"'),
    (MODEL + 'kind = "eigen"', 'lacks the key "rank"'),
    (MODEL + 'kind = "eigen"\nrank = 4', "above the number of experiments"),
    (MODEL + 'kind = "eigen"\nrank = 2', "rank 1 or rank 3 works"),
    (MODEL + 'kind = "eigen"\nrank = [1, 1]', 'the name "m1" is taken'),
    (MODEL + 'kind = "diagonal"\nby = "group"', "needs /experiment_groups"),
    (MODEL + 'kind = "fixed"\n' + SCAN, ":4: a scan needs a model with one parameter"),
    (TWO_MODELS + SCAN, '"m", which is no model'),
    (TWO_MODELS + TWO_MODELS, ':10: the name "stated" is taken already, at job.toml:2'),
    (TWO_MODELS + '[[ensemble]]\nname = "e"\nmodels = []', '"models" must not be empty'),
    ('truth = "x"\n' + TWO_MODELS, ':1: "truth": "x" is neither'),
    ("samples = 2.5\n" + TWO_MODELS, ':1: "samples" must be a whole number'),
    ("a" + ".a" * 100_000 + " = 1", "nested more than"),
    ('[adjust]\nexclude = ["x"]', ":2: \"exclude\" names"),
], ids=lambda text: text[-30:])
def test_a_bad_job_is_refused_with_its_line_and_cause(abic, job, cause):
    abic.write("job.toml", job)
    message = abic.refusal(*STUDY)
    assert message.startswith("abic: job.toml") and cause in message


@pytest.mark.parametrize("words, cause", [
    (("--seed", "x"), "--seed must be a whole number"),
    (("--optimizer", "fast"), "auto or nlopt"),
    (("--keep",), "unrecognised option"),
    (("--keep-samples",), "needs --output"),
    (("--output", "no/such/r.h5"), "no/such/r.h5: cannot be written"),
    (("--output", "p.h5", "--overwrite"), "is an input"),
    (("--output", "job.toml", "--overwrite"), "is an input"),
])
def test_bad_options_are_refused(abic, words, cause):
    assert cause in abic.refusal(*STUDY, *words)


def test_bad_input_gets_one_message_on_several_ranks(abic):
    abic.write("job.toml", MODEL + 'kind = "eigen"\nrank = 2')
    assert "tied" in abic.refusal(*STUDY, ranks=3)
    write_problem(abic.folder / "p.h5", residual=[1])
    assert "/residual" in abic.refusal(*STUDY, ranks=3)


def test_a_job_as_windows_saves_it_gives_the_same_rows(abic):
    clean = abic.json(*STUDY)["rows"]
    typed = TWO_MODELS.replace("kind", "Kind").replace('"fixed"', '"FIXED"').replace("\n", "\r\n")
    abic.write("job.toml", "\ufeff" + typed)
    assert abic.json(*STUDY)["rows"] == clean


def test_paths_are_relative_to_the_job(abic):
    abic.write("jobs/job.toml", 'problem = "../p.h5"\n' + TWO_MODELS)
    results = abic.json("study", "jobs/job.toml")
    assert results["reference_variance"] == approx(Dense(TINY).reference)


def test_model_names_are_free_text(abic):
    names = ["a", "a/b", "a/theta", ".", "/", "50% <θ>", "\\u001b[2J"]
    abic.write("job.toml", "".join(f'[[model]]\nname = "{n}"\nkind = "scale"\n' for n in names))
    assert "\x1b" not in abic.run(*STUDY, "--keep-samples", "--output", "r.h5").stdout
    with h5py.File(abic.folder / "r.h5") as file:
        assert list(file["rows/name"].asstr())[:-1] == names[:-1]
        for path in ("models/a/b", "models/50% <θ>", "models_by_number/2", "models_by_number/3"):
            assert np.array_equal(file[path]["abic"], file["models/a/abic"])


def test_a_matrix_of_the_problem_comes_before_a_built_in_name_in_another_case(abic):
    write_problem(abic.folder / "p.h5", **{"matrices/VM": 9 * TINY["method_covariance"]})
    models = [("VM", 1), ("Vm", 9), ("vm", 9)]
    abic.write("job.toml", "".join(
        f'[[model]]\nname = "{name}"\nkind = "fixed"\nmatrix = "{name}"\nfactor = {factor}\n'
        for name, factor in models
    ))
    assert len({row["mean_abic"] for row in abic.json(*STUDY)["rows"]}) == 1


def test_the_truth_takes_a_built_in_matrix_in_any_letter_case(abic):
    write_problem(abic.folder / "p.h5")
    abic.write("job.toml", 'samples = 10\ntruth = "vE"\n' + TWO_MODELS)
    result = abic.json("study", "job.toml", "--problem", "p.h5")
    expected = Dense(TINY).variance(np.array(TINY["experiment_covariance"]))
    assert result["reference_variance"] == approx(expected)
