"""The readers, through abic inspect: each dialect of each format, and damaged files."""

import fcntl
import gzip
import re

import h5py
import numpy as np
import pytest
from nuclear_files import (
    Tape, sdf, sdf_header, sdf_profile, serpent, serpent_array, write_sdf_hdf5,
)
from problems import write_problem
from pytest import approx

ENERGIES = [1e-5, 1, 2e7]
SDF = sdf(ENERGIES, {(92235, 18): [0.3, 0.1], (92235, 102): [-0.05, -0.01]}, k=1.005)
SERPENT = serpent(ENERGIES, [922350], ["fission xs"], [0.3, 0.1])
TAPE = (
    Tape(92235, 9228, ENERGIES).values(18, [500, 2])
    .section(18, {(0, 18): [[4e-4, 1e-4], [1e-4, 9e-4]], (0, 102): [[-1e-3, 0], [-5e-4, 0]]})
    .variances(102, [1e-2, 4e-2]).text()
)


def inspect(abic, text):
    return abic.json("inspect", abic.write("file", text))


def integrals(abic, text):
    profiles = inspect(abic, text)["profiles"]
    return {(p["zaid"] * 10 + p["isomer"], p["mt"]): p["integral"] for p in profiles}


def sums(abic, text):
    blocks = inspect(abic, text)["blocks"]
    return {(b["zaid"], b["mt"], b["zaid2"], b["mt2"]): b["sum"] for b in blocks}


@pytest.mark.parametrize("text", [SDF, SERPENT, TAPE], ids=["sdf", "serpent", "errorr"])
def test_line_ends_do_not_matter(abic, text):
    for variant in (text.replace("\n", "\r\n"), text.rstrip(), "\ufeff" + text + "\n\n"):
        assert inspect(abic, variant) == inspect(abic, text)
    assert "U-235 fission" in abic.run("inspect", "file").stdout
    assert "CR alone" in abic.refusal("inspect", abic.write("file", text.replace("\n", "\r")))


def test_sdf_totals_are_added_and_their_repeats_and_trailer_are_not(abic):
    one = sdf_profile(92235, 18, [0.3, 0.1])
    region = one.replace("      0      0\n", "      1      27 mm shell\n", 1)
    commented = one.replace("      0      0\n", "      0      01st comment\n", 1)
    mixture = sdf_profile(92235, 18, [0.3, 0.1], unit=-1)
    text = sdf_header(ENERGIES, 4) + one + mixture + region + "\n" + commented + one + "trailer"
    assert integrals(abic, text) == approx({(922350, 18): 0.8})


def test_sdf_names_a_profile_that_has_no_total(abic):
    text = sdf_header(ENERGIES, 2) + sdf_profile(92235, 18, [0.3, 0.1])
    text += sdf_profile(92238, 18, [0.1, 0.1], unit=-1)
    assert inspect(abic, text)["passed_over"] == ["U-238 fission (in single regions only)"]


def test_a_title_need_not_be_utf8_but_a_name_must(abic):
    title = SDF.replace("synthetic", "synthétique")
    assert inspect(abic, title.encode("latin-1")) == inspect(abic, SDF)
    name = SERPENT.replace("fission xs", "réaction").encode("latin-1")
    assert "file:17: a name is not UTF-8" in abic.refusal("inspect", abic.write("file", name))


def test_sdf_of_the_one_dimensional_sequence(abic):
    header = re.sub(r"\+/- +\S+", "", sdf_header(ENERGIES, 2, k=0.99))
    profile = "u-235 fission 92235 18 {} 1.000E+00\n 4.0E-01 4.0E-01 0.0E+00\n 1.0e-01 3.0D-01\n"
    text = header + profile.format(0) + profile.format(-1)
    assert integrals(abic, text) == approx({(922350, 18): 0.4})
    assert (inspect(abic, text)["k"], inspect(abic, text)["k_sd"]) == (0.99, None)


def test_sdf_exponents_of_three_digits_and_deviations_that_are_nan(abic):
    text = sdf(ENERGIES, {(92235, 18): [0.3, 0]}).replace("0.000000E+00  3.0", "1.000000-100  3.0")
    assert integrals(abic, text.replace("3.000000E-03", "NaN")) == approx({(922350, 18): 0.3})


def test_serpent_latent_generations_and_other_responses_are_passed_over(abic):
    others = ("ADJ_PERT_KEFF_SENS_0_GEN", "ADJ_PERT_BEFF_SENS")
    text = SERPENT + "".join(serpent_array(name, [0.7, 0.2]) for name in others)
    assert integrals(abic, text) == approx({(922350, 18): 0.4})


def test_serpent_shows_the_response_that_is_asked_for(abic):
    text = SERPENT + serpent_array("ADJ_PERT_BEFF_SENS", [0.7, 0.2])
    found = abic.json("inspect", abic.write("file", text), "--response", "beff")
    assert (found["response"], found["responses"]) == ("BEFF", ["KEFF", "BEFF"])
    assert found["profiles"][0]["integral"] == approx(0.9)


@pytest.mark.parametrize("listed, indices, expected", [
    (["ela scatt xs", "capture xs", "fission xs"], {"ELA_XS": 2, "CAPT_XS": 3, "FISS_XS": 1},
     [18, 2, 102]),
    (["mt 2 xs", "mt 18 xs", "nubar total"],
     {"MT_2_XS": 2, "MT_18_XS": 1, "MT_452_XS": 3, "NUBAR_TOT": 3}, [18, 2, 452]),
    (["mt 2 xs", "chi total"], {"MT_2_XS": 2, "MT_800_XS": 1, "CHI_TOT": 3}, [800, 2, 1018]),
    (["mt 2 xs", "mt 4 xs", "mt 18 xs"], {"MT_18_XS": 1}, [18, 2, 4]),
], ids=range(4))
def test_serpent_perturbations_are_where_their_indices_say(abic, listed, indices, expected):
    text = serpent(ENERGIES, [922350], listed, [[1, 0], [2, 0], [3, 0]])
    text = text.replace("SENS_N_PERT = 2", "SENS_N_PERT = 3")
    text += "".join(f"iSENS_PERT_{name} = {index};\n" for name, index in indices.items())
    assert integrals(abic, text) == {(922350, mt): i for i, mt in enumerate(expected, 1)}


def test_serpent_materials_sums_and_isomers(abic):
    values = np.arange(1, 33).reshape(2, 4, 2, 2) / 100
    text = serpent([0, 1, 1e43], [0, 1, 952420, 952421], ["mt 18 xs", "mine"], values,
                   materials=["fuel", "total"]).replace("\n1\n", "\n1  % sum ]\n")
    assert integrals(abic, text) == approx({(952420, 18): 0.51, (952421, 18): 0.59})
    assert inspect(abic, text)["passed_over"] == ["mine", "nuclides outside SENS_ZAI_LIST"]


def test_serpent_counts_a_reaction_under_two_names_once(abic):
    names = ["fission xs", "mt 18 xs", "capture xs", "mt 107 xs", "mt 800 xs"]
    values = [[0.3, 0.1], [0.3, 0.1], [-0.5, 0], [-0.2, 0], [-0.2, 0]]
    found = integrals(abic, serpent(ENERGIES, [922350], names, values))
    assert [found[922350, mt] for mt in (18, 102, 107)] == approx([0.4, -0.3, -0.2])


@pytest.mark.parametrize("groups", [2, 5, 13])
def test_a_block_ends_at_its_last_row_whatever_its_last_column(abic, groups):
    first_column = np.zeros((groups, groups))
    first_column[:, 0] = -1e-3
    tape = Tape(92235, 9228, np.geomspace(1e-5, 2e7, groups + 1))
    tape.section(18, {(0, 18): 1e-11 * np.eye(groups), (0, 102): first_column})
    assert sums(abic, tape.variances(102, [1e-2] * groups).text()) == approx({
        (92235, 18, 92235, 18): 1e-11 * groups,
        (92235, 18, 92235, 102): -1e-3 * groups,
        (92235, 102, 92235, 102): 1e-2 * groups,
    }, rel=1e-12, abs=0)


def test_a_tape_of_several_materials_and_files(abic):
    first = Tape(92235.01, 9228, ENERGIES).values(18, [0.1, 0.9], mf=5)
    first.section(18, {(9237, 18): np.eye(2), (9437, 18): np.eye(2)}).section(52, {})
    first.section(251, {(251, 1): 2 * np.eye(2)}, mf=34).variances(18, [3, 3], mf=35)
    text = first.text() + Tape(92238, 9237, [1, 2, 3, 4]).variances(2, [1, 2, 4]).text()
    assert sums(abic, text) == {
        (92235, 18, 92238, 18): 2, (92235, 251, 92235, 251): 4,
        (92235, 1018, 92235, 1018): 6, (92238, 2, 92238, 2): 7,
    }
    contents = inspect(abic, text)
    assert [block["mat2"] for block in contents["cross_material"]] == [9437]
    assert contents["groups"] is None and [m["groups"] for m in contents["materials"]] == [2, 3]


@pytest.mark.parametrize("text, ending", [
    (SDF, "no such text"), (SERPENT, r"KEFF_SENS = \[.*?\]"), (TAPE, "33102.*9228 0  0"),
], ids=range(3))
def test_a_file_cut_after_any_line_is_refused_with_a_line_or_is_whole(abic, text, ending):
    whole, lines = inspect(abic, text), text.splitlines(keepends=True)
    for count in range(3, len(lines)):
        cut = "".join(lines[:count])
        path = abic.write("cut", cut).name
        if re.search(ending, cut, re.DOTALL) and cut.count("[") == cut.count("]"):
            assert abic.json("inspect", path) == whole
        else:
            assert re.match(r"abic: cut:\d+: ", abic.refusal("inspect", path))


@pytest.mark.parametrize("text, old, new, cause", [
    (SDF, "3.000000E-01\n", "3.0000X0E-01\n", "file:11: expected a sensitivity"),
    (SDF, "3.000000E-01\n", "8.000000E-01\n", "file:7: this profile's groups sum to 0.9"),
    (SDF, "3.000000E-01\n", "NaN\n", "file:11:"),
    (SDF, "3.000000E-03\n", "3.0?\n", "file:12: expected the standard deviation"),
    (SDF, "E+00      0      0", "E+0?      0      0", "file:9: expected a number"),
    (SDF, "2.000000E+07  1.000000E+00  1.000000E-05", "1E-05 1 2E+07", "must fall"),
    (SDF, " 2 number of neutron", " 999999999 number of neutron", "the limit"),
    (SDF, "      0      0\n  0.0", "     -1      0\n  0.0", "only for single mixtures"),
    (SERPENT, "3.00000E-01", "9.00000E-01", "is damaged"),
    (SERPENT, "3.00000E-01", "NaN", "is not finite"),
    (SERPENT, "3.00000E-01 1.0E-02", "", "has 2 entries"),
    (SERPENT, "SENS_E =", "iSENS_PERT_FISS_XS = 2;\nSENS_E =", "iSENS_PERT_FISS_XS is 2"),
    (SERPENT, "'total", "'fuel", "no material is named total"),
    (SERPENT, "1.00000E-06", "1.00000E+06", "must rise"),
    (SERPENT, "% Synthetic", SERPENT + "%", "a second time"),
    (TAPE, "9.000000-4", "9.00#000-4", "file:16: expected a number"),
    (TAPE, "        -11", "         -1", "a GENDF file"),
    (TAPE, "        -11", "          0", "an ENDF file"),
    (TAPE, "          2922833 18   14", "          7922833 18   14", "file:15: row 7"),
    (TAPE, "          2922833 18   10", "          1922833 18   10", "one more than"),
], ids=lambda value: value[:12])
def test_damage_is_refused_with_its_cause(abic, text, old, new, cause):
    assert old in text
    assert cause in abic.refusal("inspect", abic.write("file", text.replace(old, new)))


@pytest.mark.parametrize("start, cause", [
    (b"\x50\0\0\0 a tape", "NJOY's tapes must be text"),
    (b"          Code Name & Version = MCNP6, 1.0\n", "KSENTAL=TSUNAMI-B"),
    (gzip.compress(b"\x89HDF\r\n"), "under gzip; unpack it"),
])
def test_unread_formats_are_refused_by_name(abic, start, cause):
    assert cause in abic.refusal("inspect", abic.write("file", start))


def test_files_that_mcnp_writes_end_to_end(abic):
    first = sdf(ENERGIES, {(92235, -6): [0.3, 0.1], (92235, -7): [0.5, 0.5]})
    zoned = sdf_header(ENERGIES, 1) + sdf_profile(92235, 18, [0.1, 0.1], unit=1)
    second = sdf(ENERGIES, {(92235, 18): [0.3, 0.1], (92238, -1018): [0.25, 0]})
    profiles = abic.json("inspect", abic.write("file", zoned + first + second))["profiles"]
    assert {profile["name"]: profile["integral"] for profile in profiles} == approx(
        {"U-235 fission": 0.4, "U-235 nu-bar": 1, "U-238 chi": 0.25})
    other = abic.write("file", first + sdf([1e-5, 2e7], {(92238, 2): [1]}))
    assert "file:20: a second file begins here, with other groups" in abic.refusal("inspect", other)


def test_hdf5_sensitivities_equal_the_text(abic):
    profiles = {(92235, 18): [0.3, 0.1], (1095242, 102): [-0.25, 0]}
    path = abic.folder / "file"
    write_sdf_hdf5(path, ENERGIES, {**profiles, (92238, 2): [1, 1]}, 0.99, units=[0, 0, -1])
    found = abic.json("inspect", path)
    text = abic.json("inspect", abic.write("text", sdf(ENERGIES, profiles, 0.99)))
    assert all(found[key] == text[key] for key in ("profiles", "k", "k_sd", "group_boundaries"))
    assert found["passed_over"] == ["U-238 elastic (in single regions only)"]
    with h5py.File(path, "r+") as file:
        file["profile_values"][1, 0] = 1
    assert "/profile_values: row 1: this profile's groups sum" in abic.refusal("inspect", path)
    with h5py.File(path, "r+") as file:
        file.attrs["list_energies"] = [2e7, 1e-5]
    assert "list_energies has 2 boundaries" in abic.refusal("inspect", path)


def test_tables_problems_and_results(abic, jobs):
    assert abic.json("inspect", jobs / "criticality/benchmarks.csv")["experiments"] == 12
    matrix = abic.json("inspect", jobs / "criticality/correlations.csv")
    assert (matrix["rows"], matrix["symmetric"], matrix["sum"]) == (2, True, 3)
    problem = abic.json("inspect", write_problem(abic.folder / "p.h5"))
    assert [problem[key] for key in ("experiments", "targets", "parameters")] == [3, 1, 2]
    abic.run("adjust", "--problem", "p.h5", "--output", "r.h5")
    results = abic.json("inspect", "r.h5")
    assert results["command"] == "adjust" and results["row_names"][0] == "stated"
    assert "/posterior/kernel" in abic.run("inspect", "r.h5").stdout


def test_a_locked_file_is_read(abic):
    with write_problem(abic.folder / "p.h5").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        result = abic.run("inspect", "p.h5")
    assert "experiments" in result.stdout and result.stderr == ""


def test_files_under_gzip_are_read_unless_damaged_or_too_large(abic):
    # It packs far more than tenfold.
    text = sdf([1e-5, 1, 2e7], {(92235, mt): [0.3, 0.1] for mt in range(2, 300)}).encode()
    packed = gzip.compress(text[:5000]) + gzip.compress(text[5000:])
    plain = abic.json("inspect", abic.write("plain", text))
    assert abic.json("inspect", abic.write("case_SENS.gz", packed)) == plain
    for damaged, cause in [(packed[:-1], "cut short"), (packed[:-8] + bytes(8), "damaged")]:
        assert f"a: is a gzip archive that is {cause}" in abic.refusal(
            "inspect", abic.write("a", damaged))
    abic.write("job.toml", gzip.compress(b"\n" * (2**24 + 1), 1))
    assert "unpacks to more than the limit of 16 MiB" in abic.refusal("adjust", "job.toml")
