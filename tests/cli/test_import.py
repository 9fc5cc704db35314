"""abic import: matching, regrouping, and the tables that users type."""

import h5py
import numpy as np
import pytest
from nuclear_files import Tape, sdf, sdf_header, sdf_profile, serpent
from problems import TINY, write_problem
from pytest import approx

ENERGIES = [1e-5, 1, 2e7]
FISSION = np.array([[4e-4, 1e-4], [1e-4, 9e-4]])
CROSS = np.array([[-1e-3, 0], [-5e-4, 0]])
CAPTURE = np.diag([1e-2, 4e-2])
PROFILE = [0.3, 0.1]
# PROFILE with FISSION. Reversed groups would give 9.1e-5.
VARIANCE = 5.1e-5
TABLE = "name,sensitivity,measured,measured_sd,calculated\none,s,1.0,0.002,0.99\n"
IMPORT = ("import", "import.toml", "--output", "p.h5")


def u235():
    return Tape(92235, 9228, ENERGIES)


TAPE = u235().section(18, {(0, 18): FISSION, (0, 102): CROSS}).section(102, {(0, 102): CAPTURE})


def write_job(abic, system, tapes=(TAPE,), keys="", options=""):
    """One system is both the experiment and the target."""
    abic.write("s", system if isinstance(system, str) else sdf(ENERGIES, system))
    abic.write("table.csv", TABLE)
    names = [abic.write(f"tape{i}", tape.text()).name for i, tape in enumerate(tapes)]
    items = ", ".join(f'{{ file = "{name}"{options} }}' for name in names)
    abic.write("import.toml",
               f'experiments = "table.csv"\ntargets = ["s"]\ncovariances = [{items}]\n{keys}')


def variance(abic, *job, **options):
    write_job(abic, *job, **options)
    abic.run(*IMPORT)
    return abic.json("adjust", "--problem", "p.h5")["prior_variance"][0]


def refusal(abic, *job, **options):
    write_job(abic, *job, **options)
    return abic.refusal(*IMPORT)


def stored(abic, *names):
    with h5py.File(abic.folder / "p.h5") as file:
        return [file[name][()] for name in names]


def test_both_group_orders_give_the_same(abic):
    assert variance(abic, {(92235, 18): PROFILE}) == approx(VARIANCE)
    assert variance(abic, serpent(ENERGIES, [922350], ["fission xs"], PROFILE)) == approx(VARIANCE)


def test_the_mirror_block_is_the_transpose(abic):
    g = np.array([0.3, 0.1, -0.05, -0.2])
    prior = np.block([[FISSION, CROSS], [CROSS.T, CAPTURE]])
    assert variance(abic, {(92235, 18): g[:2], (92235, 102): g[2:]}) == approx(g @ prior @ g)


def test_an_absolute_tape_must_be_declared(abic):
    tape = u235().values(18, [500, 2]).section(18, {(0, 18): [[100, 0.1], [0.1, 0.0036]]})
    job = ({(92235, 18): PROFILE}, [tape])
    message = refusal(abic, *job)
    assert all(part in message for part in ("tape0", "U-235 fission", "absolute = true"))
    assert variance(abic, *job, options=", absolute = true") == approx(VARIANCE)
    assert variance(abic, *job, options=", absolute = false") == approx(9.006036)


def test_an_isomer_is_kept_apart(abic):
    tapes = [Tape(95242, 9546, ENERGIES).variances(18, [0.01, 0]),
             Tape(95242, 9547, ENERGIES).variances(18, [0.04, 0])]
    from_serpent = serpent(ENERGIES, [952420, 952421], ["fission xs"], [[0.1, 0], [0.2, 0]])
    from_scale = sdf_header(ENERGIES, 2) + sdf_profile(95242, 18, [0.1, 0])
    for system in (from_serpent, from_scale + sdf_profile(1095242, 18, [0.2, 0]),
                   from_scale + sdf_profile(95242, 18, [0.2, 0], name="am-242m")):
        assert variance(abic, system, tapes) == approx(1.7e-3)
    assert "isomer = 1" in refusal(abic, from_serpent, tapes, options=", isomer = 0")


@pytest.mark.parametrize("on_tape, in_file", [
    ([1, 18], {0: 1, 1: 1, 18: 1, 101: 0}),
    ([4, 51, 91], {4: 1, 51: 0.25, 91: 0.75}),
    ([4], {51: 0.25, 91: 0.75}),
    ([51], {4: 1, 51: 1}),
    ([18, 19], {18: 1, 19: 1}),
    ([107, 800], {101: 1, 107: 1, 800: 1}),
    ([102], {101: 1}),
    ([102], {-2: 1}),
    ([456], {452: 1}),
    ([452], {455: 0.01, 456: 0.99}),
    ([452, 455, 456], {452: 1, 455: 0.01, 456: 0.99}),
])
def test_a_reaction_counts_once_under_any_of_its_numbers(abic, on_tape, in_file):
    tape = u235()
    for mt in on_tape:
        tape.section(mt, {(0, mt): FISSION})
    system = {(92235, mt): share * np.array(PROFILE) for mt, share in in_file.items()}
    assert variance(abic, system, [tape]) == approx(VARIANCE)
    assert abic.json(*IMPORT)["without_covariance"] == []


def test_what_has_no_covariance_is_listed_largest_first(abic):
    write_job(abic, {
        (92235, 51): [0, 0.1], (92235, 52): [0, 0.05], (92235, 4): [0, 0.15],
        (26056, 1): [0.3, -0.3], (26056, 2): [0.3, -0.3], (8016, 1): [0.01, 0], (6000, 2): [0, 0],
    }, [u235().variances(51, [0, 1e-2])])
    listed = abic.json(*IMPORT)["without_covariance"]
    assert [entry["name"] for entry in listed] == ["Fe-56 elastic", "U-235 inelastic", "O-16 total"]
    assert [entry["sensitivity"] for entry in listed] == approx([0.6, 0.05, 0.01])
    assert "Fe-56 elastic" in abic.run(*IMPORT).stdout


def test_bound_nuclides_and_aliases(abic):
    half = np.array(PROFILE) / 2
    tapes = [Tape(6000, 600, ENERGIES).section(2, {(0, 2): FISSION})]
    system = {(3006000, 2): half, (6012, 2): half}
    assert variance(abic, system, tapes, keys="missing_sd = 0") == approx(VARIANCE / 4)
    assert variance(abic, system, tapes, keys="aliases = { 6012 = 6000 }") == approx(VARIANCE)


def test_a_block_between_nuclides_is_used_once(abic):
    system = {(92235, 18): PROFILE, (92238, 18): [0.1, 0.2]}
    u238 = Tape(92238, 9237, ENERGIES).section(18, {(0, 18): CAPTURE, (9228, 18): CROSS.T})
    g = np.concatenate(list(system.values()))
    expected = g @ np.block([[FISSION, CROSS], [CROSS.T, CAPTURE]]) @ g
    both = u235().section(18, {(0, 18): FISSION, (9237, 18): CROSS})
    for tapes in ([TAPE, u238], [u238, both], [both, u238, u238]):
        assert variance(abic, system, tapes) == approx(expected)
    write_job(abic, system, [u238])
    assert "MAT 9228 are left out" in abic.run(*IMPORT).stderr


def test_sensitivities_move_to_the_groups_of_the_tapes(abic):
    fine = sdf([1e-5, 0.01, 1, 1e3, 2e7], {(92235, 18): [0.1, 0.2, 0.04, 0.06]})
    assert variance(abic, fine) == approx(VARIANCE)
    assert abic.run(*IMPORT).stderr == ""
    write_job(abic, sdf([0, 1e-5, 1e5, 1e9], {(92235, 18): [0.1, 0.4, 0.2]}))
    notes = abic.run(*IMPORT).stderr
    assert stored(abic, "sensitivity")[0][0] == approx([0.2, 0.4])
    assert "approximation" in notes and "outside the tapes' energies" in notes


@pytest.mark.parametrize("system, other, cause", [
    (None, Tape(92238, 9237, [1, 2, 3, 4]).variances(2, [1, 1, 1]), "tape1:2: has 3 groups"),
    (None, Tape(92238, 9237, [1e-5, 2, 2e7]).variances(2, [1, 1]), "a boundary at 2 eV"),
    (None, u235().variances(18, [1e-4, 1e-4]), "differs from that of tape0:2"),
    ({(92235, 2): PROFILE}, u235().section(2, {(0, 2): [[.01, .005], [0, .01]]}), "not symmetric"),
    (sdf([1e-11, 1e-6, 20], {(92235, 18): PROFILE}), TAPE, "not MeV"),
    ({(94239, 18): PROFILE}, TAPE, "no sensitivity has a covariance"),
    (TAPE.text(), TAPE, "it is a covariance tape"),
], ids=range(7))
def test_files_that_do_not_fit_together_are_refused(abic, system, other, cause):
    assert cause in refusal(abic, system or {(92235, 18): PROFILE}, [TAPE, other])
    assert not list(abic.folder.glob("p.h5*"))


CLEAN = (
    "name,sensitivity,measured,measured_sd,calculated,calculated_sd,group\n"
    "a,s,1.0,0.002,0.8,0.0004,x\nb,s,1.0,0.003,1.25,0.0005,x\n"
)


def write_two(abic, table=CLEAN, **matrices):
    keys = "".join(f'{key} = "{abic.write(key, text).name}"\n' for key, text in matrices.items())
    write_job(abic, sdf(ENERGIES, {(92235, 18): PROFILE}, k=0.5), keys=keys)
    abic.write("table.csv", table)


@pytest.mark.parametrize("table", [
    CLEAN,
    "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n"),
    "Benchmarks, 2nd set\n\n" + CLEAN.replace("measured_sd", "Measured SD").replace("\n", "\n\n"),
    CLEAN.replace(",", "\t")[:-2] + "X",
], ids=range(4))
def test_uncertainties_are_relative_to_the_calculated_values(abic, table):
    write_two(abic, table, experiment_correlation=",B,a\na,0.5,1\nB,1,0.5\n")
    abic.run(*IMPORT)
    d, ve, vm, groups = stored(
        abic, "residual", "experiment_covariance", "method_covariance", "experiment_groups")
    assert d == approx([0.25, -0.2]) and list(groups) == [b"x", b"x"]
    assert ve == approx(np.array([[0.0025**2, 3e-6], [3e-6, 0.0024**2]]))
    assert vm == approx(np.diag([0.0005, 0.0004]) ** 2)


def test_calculated_values_default_to_those_of_the_sdf(abic):
    write_two(abic, "name,sensitivity,measured,measured_sd,remark\na,s,0.6,0.002,new\n")
    assert '"remark" are not used' in abic.run(*IMPORT).stderr
    d, vm, k = stored(abic, "residual", "method_covariance", "target_calculated")
    assert (d[0], vm[0, 0], k[0]) == approx((0.2, 4e-8, 0.5))


@pytest.mark.parametrize("table, matrices, cause", [
    (CLEAN.replace("b,s", "a,s"), {}, 'table.csv:3: the name "a" is taken'),
    (CLEAN.replace("0.003", "-0.003"), {}, "table.csv:3: measured_sd must not be negative"),
    (CLEAN.replace("0.003", "0.3%"), {}, "table.csv:3: column 4 (measured_sd) must be a number"),
    (CLEAN.replace("0.003", ""), {}, "table.csv:3: has no value for measured_sd"),
    (CLEAN.replace("measured_sd", "error"), {}, "column named measured_sd"),
    (CLEAN.replace("1.25", "0"), {}, "table.csv:3: the calculated value is zero"),
    (CLEAN[:-2], {}, "table.csv:3: the group is empty"),
    (CLEAN.replace("b,s", "b,absent"), {}, "absent: cannot be read"),
    (CLEAN, {"experiment_correlation": "100,50\n50,100"}, "with itself is 100"),
    (CLEAN, {"experiment_correlation": "1,0.5\n0.4,1"}, "not symmetric"),
    (CLEAN, {"experiment_correlation": "1,2\n2,1"}, "outside -1 to 1"),
    (CLEAN, {"experiment_correlation": "a,c\n1,0.5\n0.5,1"}, 'has no row for "b"'),
    (CLEAN, {"experiment_covariance": "0.04,0\n0,0.09"}, "units of the measured value"),
], ids=range(13))
def test_a_bad_table_is_refused(abic, table, matrices, cause):
    write_two(abic, table, **matrices)
    assert cause in abic.refusal(*IMPORT)


def test_an_input_is_never_replaced(abic):
    write_two(abic)
    for name in ("s", "tape0", "table.csv", "import.toml"):
        assert "is an input" in abic.refusal(*IMPORT[:3], name, "--overwrite")


def test_plain_matrices_are_matched_by_name(abic):
    files = {
        "experiments": "name,residual,calculated_sd\na,2,0.2\nb,-1.5,0.3\nc,1.5,0.2\n",
        "sensitivity": ",y,x\nc,0.9,0.1\na,0.2,1\nb,0.5,0.8\n",
        "target_sensitivity": "0.6,0.7\n",
        "prior_covariance": "x;y\n4;-1\n-1;2,25\n",
        "experiment_covariance": "0.25 0.1 0\n0.1 0.16 0\n0 0 0.36\n",
    }
    keys = "".join(f'{key} = "{abic.write(key, text).name}"\n' for key, text in files.items())
    abic.write("import.toml", keys + '[matrices]\nshared = "experiment_covariance"\n')
    abic.run(*IMPORT)
    assert stored(abic, "matrices/shared")[0] == approx(np.array(TINY["experiment_covariance"]))
    results = abic.json("adjust", "--problem", "p.h5")
    expected = abic.json("adjust", "--problem", write_problem(abic.folder / "q.h5"))
    for row, other in zip(results["rows"], expected["rows"], strict=True):
        assert (row["abic"], *row["shift"]) == approx((other["abic"], *other["shift"]))
    assert {shift["name"] for shift in results["largest_shifts"]} == {"x", "y"}
    abic.write("sensitivity", files["sensitivity"].replace("y", "z"))
    assert 'sensitivity: has no column named "y"' in abic.refusal(*IMPORT)


def test_a_job_may_hold_the_contents_of_its_tables(abic):
    abic.write("import.toml", f"""
        experiments = {{ name = ["a", "b", "c"], residual = {TINY["residual"]} }}
        sensitivity = {TINY["sensitivity"]}
        target_sensitivity = {np.ravel(TINY["target_sensitivity"]).tolist()}
        prior_covariance = {TINY["prior_covariance"]}
        experiment_covariance = {TINY["experiment_covariance"]}
    """)
    abic.run(*IMPORT)
    names = ("residual", "sensitivity", "prior_covariance/0_0", "experiment_covariance")
    for name, array in zip(names, stored(abic, *names)):
        assert array.tolist() == TINY[name.split("/")[0]]
    assert "has 2 rows" in abic.refusal(*IMPORT, "--set", "sensitivity=[[1, 0], [0, 1]]")


def test_paths_in_a_table_of_columns_are_relative_to_the_job(abic):
    abic.write("job/s", sdf(ENERGIES, {(92235, 18): PROFILE}, k=0.5))
    abic.write("job/tape", TAPE.text())
    abic.write("job/import.toml", """
        targets = ["s"]
        covariances = ["tape"]
        experiment_correlation = [[1, 0.5], [0.5, 1]]
        [experiments]
        name = ["a", "b"]
        sensitivity = ["s", "s"]
        measured = [0.6, 0.4]
        measured_sd = [0.1, 0.2]
    """)
    abic.run("import", "job/import.toml", "--output", "p.h5")
    d, ve = stored(abic, "residual", "experiment_covariance")
    assert d == approx([0.2, -0.2]) and ve == approx(np.array([[0.04, 0.04], [0.04, 0.16]]))
