"""Experiments and targets that are made of two files, or listed by folders and wildcards."""

import gzip

import h5py
import numpy as np
import pytest
from nuclear_files import Tape, sdf, serpent, serpent_array, write_sdf_hdf5
from pytest import approx

ENERGIES = [1e-5, 1, 2e7]
FISSION = np.array([[4e-4, 1e-4], [1e-4, 9e-4]])
TAPE = Tape(92235, 9228, ENERGIES).section(18, {(0, 18): FISSION}).text()
# Each state's k-eff, and its sensitivities to two groups of fission and to a reaction with no tape.
VOIDED = 0.9952, np.array([0.3, 0.1, -0.01])
FLOODED = 1.0, np.array([0.31, 0.08, -0.03])
RELATIONS = {"worth": lambda k, k0: 1 / k0 - 1 / k, "difference": lambda k, k0: k - k0,
             "ratio": lambda k, k0: k / k0}
IMPORT = ("import", "job.toml", "--output", "p.h5")


def write_states(abic):
    abic.write("tape", TAPE)
    for name, (k, s) in {"voided": VOIDED, "flooded": FLOODED}.items():
        abic.write(name, sdf(ENERGIES, {(92235, 18): s[:2], (11023, 2): [s[2], 0]}, k))


def write_pair(abic, keys):
    write_states(abic)
    abic.write("job.toml", f'covariances = "tape"\ntargets = [{{ file = "voided", {keys} }}]')


def stored(abic, *names):
    with h5py.File(abic.folder / "p.h5") as file:
        return [file[name][()] for name in names]


def by_differences(relation):
    """The relation's value, its relative sensitivities, and its sd from those of the two k-eff."""
    def value(changes, errors=(0, 0)):
        return RELATIONS[relation](*(k * (1 + s @ changes) + error
                                     for (k, s), error in zip((VOIDED, FLOODED), errors)))

    step, none = 1e-20, np.zeros(3)
    slopes = np.array([value(1j * step * unit).imag / step for unit in np.eye(3)])
    sd = 1e-4 * np.hypot(*(value(none, 1j * step * unit).imag / step for unit in np.eye(2)))
    return value(none), slopes / value(none), sd


@pytest.mark.parametrize("relation", RELATIONS)
def test_a_response_of_two_files(abic, relation):
    value, slopes, sd = by_differences(relation)
    write_pair(abic, f'reference_file = "flooded", relation = "{relation}"')
    abic.write("table.csv", "name,sensitivity,reference file,relation,measured,measured_sd\n"
               f"one,voided,flooded,{relation.upper()},{1.1 * value},1e-4")
    abic.run(*IMPORT, "--set", "experiments=table.csv")
    found = stored(abic, "sensitivity", "target_sensitivity", "residual", "method_covariance",
                   "target_calculated", "target_method_sd")
    wanted = [slopes, slopes, [0.1], [(sd / value)**2], [value], [sd / abs(value)]]
    for one, other in zip(found, wanted):
        np.testing.assert_allclose(one.ravel(), other, rtol=1e-9)
    kind = b"ratio" if relation == "ratio" else b"reactivity"
    assert np.ravel(stored(abic, "experiment_kinds", "target_kinds")).tolist() == [kind, kind]


def test_the_two_files_may_differ_in_format_and_groups(abic):
    write_pair(abic, 'reference_file = "fine", relation = "worth", reference_value = 1')
    abic.write("fine", serpent([1e-5, 0.1, 1, 2e7], [922350, 110230], ["fission xs", "mt 2 xs"],
                               [[[0.3, 0.01, 0.08], [0, 0, 0]], [[0, 0, 0], [0, 0, -0.03]]]))
    abic.run(*IMPORT)
    assert stored(abic, "target_sensitivity")[0][0] == approx(by_differences("worth")[1])


def test_a_ratio_of_two_responses_in_one_file(abic):
    write_pair(abic, 'response = "rate", reference_response = "keff", relation = "ratio"')
    abic.write("voided", serpent(ENERGIES, [922350], ["fission xs"], [0.3, 0.1])
               + serpent_array("ADJ_PERT_rate_SENS", [1, 0.5]))
    abic.run(*IMPORT)
    assert stored(abic, "target_sensitivity")[0][0] == approx([0.7, 0.4])


@pytest.mark.parametrize("keys, cause", [
    ('reference_file = "flooded"', "one of worth, difference, ratio"),
    ('relation = "worth"', "needs a reference_file"),
    ('reference_file = "voided", relation = "worth"', "nothing can be relative"),
    ('reference_file = "flooded", relation = "worth", calculated = 480', "two files give -0.0048"),
    ('reference_file = "flooded", relation = "worth", state_value = 40', "made of two k-eff"),
    ('reference_file = "serpent", relation = "difference"', "give it as reference_value"),
])
def test_a_doubtful_pair_is_refused(abic, keys, cause):
    write_pair(abic, keys)
    abic.write("serpent", serpent(ENERGIES, [922350], ["fission xs"], [0.3, 0.1]))
    message = abic.refusal(*IMPORT)
    assert "job.toml:2" in message and cause in message


def test_a_worth_that_is_measured_in_another_unit(abic):
    write_states(abic)
    abic.write("job.toml", 'covariances = "tape"\nexperiments = "table.csv"\ntargets = "flooded"')
    table = ("name,sensitivity,reference_file,relation,measured,measured_sd,calculated\n"
             "one,voided,flooded,worth,-528,10,")
    abic.write("table.csv", table)
    assert "table.csv:2: the measured value is -528" in abic.refusal(*IMPORT)
    abic.write("table.csv", table + "-480")
    abic.run(*IMPORT)
    sensitivity, residual = stored(abic, "sensitivity", "residual")
    assert sensitivity[0] == approx(by_differences("worth")[1]) and residual == approx(0.1)


def test_folders_and_wildcards(abic):
    def text(size):
        return sdf(ENERGIES, {(92235, 18): [size, 0]})

    # The job's own folder is no wildcard.
    abic.write("run[1]/job.toml", 'experiments = "cases"\ntargets = "*/design?.sdf"\n'
               'covariances = ["tapes/"]')
    for name, content in {
        "cases/case10.gz": gzip.compress(text(0.1).encode()), "cases/case2.sdf": text(0.2),
        "cases/case3": serpent(ENERGIES, [922350], ["fission xs"], [0.3, 0]),
        "cases/.hidden": text(1), "cases/README": "words", "cases/old/case4": text(1),
        "a/design1.sdf": text(0.4), "b/design1.sdf": text(0.5), "b/design2.sdf": text(0.6),
        "tapes/u235": TAPE, "tapes/stray.sdf": text(1),
    }.items():
        abic.write(f"run[1]/{name}", content)
    write_sdf_hdf5(abic.folder / "run[1]/cases/case2.sdf.h5", ENERGIES, {(92235, 18): [0.2, 0]})
    job = ("import", "run[1]/job.toml", "--output", "p.h5")
    results = abic.json(*job)
    assert results["experiment_names"] == ["case2.sdf", "case3", "case10.gz"]
    assert results["target_names"] == ["a/design1.sdf", "b/design1.sdf", "design2.sdf"]
    assert np.vstack(stored(abic, "sensitivity", "target_sensitivity"))[:, 0] == approx(
        [0.2, 0.3, 0.1, 0.4, 0.5, 0.6])
    assert "left out: README, case2.sdf.h5" in results["notes"][0]
    assert "left out: stray.sdf" in results["notes"][1]
    assert "none*: fits no file" in abic.refusal(*job, "--set", "targets=none*")
    assert "has no file of covariances" in abic.refusal(*job, "--set", "covariances=run[1]/a")

    table = abic.write("run[1]/table.csv", "name,sensitivity\none,cases/case1*")
    abic.run(*job, "--set", "experiments=run[1]/table.csv")
    assert stored(abic, "sensitivity")[0].tolist() == [[0.1, 0]]
    table.write_text("name,sensitivity\none,cases/case*")
    assert "must stand for one file" in abic.refusal(*job, "--set", "experiments=run[1]/table.csv")


def test_only_uncovered_reactions_that_matter_are_printed(abic):
    write_pair(abic, 'name = "design"')
    abic.write("voided", sdf(ENERGIES, {(92235, 18): [1, 0], (8016, 2): [0.01, 0],
                                        (8016, 4): [1e-5, 0], (8016, 16): [3e-17, 0]}))
    printed = abic.run(*IMPORT).stdout
    assert "O-16 elastic" in printed and "inelastic" not in printed and "2 reactions" in printed
    assert len(abic.json(*IMPORT)["without_covariance"]) == 3
