"""What may stand in a job, and what is refused."""

import pickle
import types
from collections import OrderedDict
from fractions import Fraction

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from python_support import JOBS, LEVEL, PAPER, PROBLEM, SAMPLES, STATED

import abic

pytestmark = pytest.mark.filterwarnings("ignore::abic.AbicWarning")


def adjusted(**changes):
    return abic.adjust(problem={**PROBLEM, **changes}, model=STATED)


def averaged(data):
    return abic.average(LEVEL, data=data).averages["BAIC"]["a"]


def refusal(function, *arguments, **keys):
    with pytest.raises(abic.InputError) as caught:
        function(*arguments, **keys)
    return caught.value


def test_shift_is_the_closed_form():
    g, target, m, ve, vm, d = PROBLEM.values()
    expected = target @ m @ g.T @ np.linalg.solve(g @ m @ g.T + ve + vm, d)
    assert adjusted().rows["shift"][0] == pytest.approx(expected, rel=1e-13)


def test_planned_experiments_and_compared_libraries_may_be_arrays():
    problem = {**PROBLEM, "residual": [*PROBLEM["residual"][:2], None],
               "planned_names": ["experiment 3"]}
    wider = {**problem, "prior_covariance": pd.DataFrame(4 * PROBLEM["prior_covariance"],
                                                         ["a", "b"], ["a", "b"])}
    result = abic.adjust(problem=problem, model=STATED, adjust={"compare": wider})
    assert result.worth["sd_with"][0] == pytest.approx(adjusted().targets["sd"][0])
    assert list(result.libraries["name"]) == ["arrays", "arrays 2"]
    assert result.library_targets["prior_sd"][1] == pytest.approx(2 * result.targets["prior_sd"][0])


@pytest.mark.parametrize("form", [
    np.ndarray.tolist, np.asfortranarray, np.ma.array, pd.DataFrame, scipy.sparse.csr_matrix,
    lambda m: m.view(np.matrix),
    lambda m: tuple(m),
    lambda m: m[::-1].copy()[::-1],
    lambda m: np.repeat(m, 2, axis=1)[:, ::2],
    lambda m: [[Fraction(entry) for entry in row] for row in m],
    lambda m: pd.DataFrame(m, index=["u", "v"], columns=["u", "v"]),
    *[lambda m, kind=kind: m.astype(kind) for kind in ("i1", ">i8", "f2", ">f4", "g", object)],
])
def test_any_form_of_an_array_gives_the_same_bits(form):
    result = adjusted(prior_covariance=form(PROBLEM["prior_covariance"]))
    assert result.to_dict() == adjusted().to_dict()


def test_any_mapping_and_h5py(tmp_path):
    with h5py.File(tmp_path / "p.h5", "w") as file:
        file.update(PROBLEM, experiment_names=["a", "é", "c"])
        expected = adjusted(experiment_names=np.array(["a", "é", "c"])).to_dict()
        assert expected["experiment_names"] == ["a", "é", "c"]
        for problem in (file, OrderedDict(file), types.MappingProxyType(dict(file))):
            assert abic.adjust({"problem": problem, "model": tuple(STATED)}).to_dict() == expected


def test_forms_of_samples():
    x = [1, 2, 3, 4]
    expected = averaged({"x": x, "samples": SAMPLES})
    assert averaged({"x": range(1, 5), "samples": SAMPLES.tolist(), "name": None}) == expected
    assert averaged(pd.DataFrame(SAMPLES, columns=x).rename(index=str)) == expected
    assert averaged({"x": pd.Series(x), "samples": 1j * SAMPLES, "part": "imaginary"}) == expected
    # No candidate keeps x = 0.
    gap = np.ma.masked_equal(np.c_[np.zeros(40), SAMPLES], 0)
    assert averaged({"x": range(5), "samples": gap})["mean"] == pytest.approx(expected["mean"])
    assert "finite" in refusal(averaged, {"x": range(1, 6), "samples": gap}).cause


def test_structured_array_and_missing_cells():
    path = JOBS / "average/fits.csv"
    expected = abic.average(fits=path).to_dict()
    frame = pd.read_csv(path, comment="#", float_precision="round_trip")
    for table in (frame.to_records(index=False), frame.convert_dtypes(), frame.set_index("model")):
        assert abic.average(fits=table).to_dict() == expected
    frame = frame.convert_dtypes()
    frame.loc[0, "k"] = pd.NA
    assert "k" in str(refusal(abic.average, fits=frame))


def test_keywords_replace_remove_and_reach_inside():
    job = {"problem": PROBLEM, "model": [{"name": "a", "kind": "fixed"}], "nonsense": 1}
    result = abic.adjust(job, nonsense=None, **{"model.a.factor": np.float32(2)})
    twice = adjusted(method_covariance=2 * PROBLEM["method_covariance"])
    assert result.rows["shift"] == pytest.approx(twice.rows["shift"])
    assert job["model"] == [{"name": "a", "kind": "fixed"}]
    assert abic.study(PAPER, samples=np.array(5), seed=np.uint64(2**63 - 1)).seed == 2**63 - 1


def test_error_has_its_place_and_cause():
    error = refusal(abic.adjust, {"problem": PROBLEM, "model": [{"name": "a"}]})
    assert error.place == 'job["model"][0]' and error.cause.endswith('lacks the key "kind"')
    assert isinstance(error, ValueError) and str(error) == f"{error.place}: {error.cause}"
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)
    assert refusal(adjusted, residual=[1, 2]).place.startswith('problem["residual"]')
    assert 'unknown key "sample"' in refusal(abic.study, PAPER, sample=1).cause


def test_labels_in_two_orders_are_refused():
    residual = pd.Series(PROBLEM["residual"], index=["b", "a", "c"])
    assert "another order" in refusal(adjusted, experiment_names=list("abc"),
                                      residual=residual).cause


def cyclic():
    items = []
    items.append({"again": items})
    return items


@pytest.mark.parametrize("value", [
    object(), {1, 2}, iter([1]), print, 1j, np.array(1j), [1j, 1, 2], 10**400, "text", b"\xff",
    "\ud800", True, [], {}, {(1, 2): 3}, {1: 1, "1": 1}, [[1], [2, 3]], [None] * 3, cyclic(),
    np.zeros((3, 0)), np.zeros((1,) * 30), np.array([True] * 3), np.array(["a"] * 3),
    np.zeros(3, "M8[s]"), np.full(3, np.inf), np.ma.masked, np.ma.masked_all(3), range(10**13),
    range(10**30), np.broadcast_to(0.0, (10**7, 10**7)), pd.DataFrame(), np.ndarray,
], ids=lambda value: type(value).__name__)
def test_nonsense_is_refused_anywhere(value):
    assert refusal(adjusted, residual=value).cause
    assert refusal(adjusted, prior_covariance=value).cause
    assert refusal(abic.adjust, problem=value).cause
    assert refusal(abic.study, problem=PROBLEM, model=STATED, samples=value).cause
    assert refusal(abic.average, LEVEL, data=value).cause
    assert refusal(abic.average, LEVEL, data=SAMPLES, model=value).cause
    assert refusal(abic.import_problem, experiments=value).cause
    assert refusal(abic.closure, value).cause


@pytest.mark.parametrize("keys", [
    {"output": 3}, {"output": ""}, {"output": "a\0b"}, {"output": "r.h5", "overwrite": "no"},
    {"keep_samples": "no"}, {"checkpoint_seconds": -1}, {"checkpoint_seconds": "1"}, {"comm": 0},
])
def test_bad_keyword_of_the_call(program, keys):
    assert refusal(abic.study, PAPER, samples=1, **keys).place == list(keys)[-1]


def test_messages_name_keywords_and_not_options(program):
    program.write("mine.txt", "mine")
    assert "with overwrite=True" in str(refusal(abic.study, PAPER, output="mine.txt"))
    assert "keep_samples=True needs output=" in str(refusal(abic.study, PAPER, keep_samples=True))
    assert "absent\N{REPLACEMENT CHARACTER}" in str(refusal(abic.study, b"absent\xff"))


def test_lists_of_constants_and_parts_may_be_arrays_and_ranges():
    model = {"name": "mean", "each": {"i": range(2)}, "data": "run{i}",
             "priors": {"c[i,n]": "flat"},
             "formula": "sum(c[i,n]*x^n for n in range(N))", "constants": {"N": np.array([1, 2])}}
    result = abic.average({"data": {"run0": SAMPLES[:, :2], "run1": SAMPLES[:, 2:]},
                           "model": [model], "observables": {"first": "model[run1](x = 0)"}})
    assert result.candidates["constants"]["N"].tolist() == [1, 2]
    # A line goes through both points.
    assert result.candidates["observables"]["first"]["mean"][1] == pytest.approx(
        SAMPLES[:, 2].mean())
