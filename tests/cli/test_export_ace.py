"""abic export of ACE files, against the sums that the format defines."""

import csv
import gzip
import json
import os
import resource

import h5py
import numpy as np
import pytest
from ace_files import blocks_of, curve, from_threshold, located, table_text, tables_in
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

E = np.unique([*np.geomspace(1e-11, 20, 200)[1:-1].round(14), 1e-11, 0.01, 0.02, 1.0, 20.0])
HEADER = "zaid,isomer,mt,lower_eV,upper_eV,factor,members\n"
CHANNELS = {2: 0, 16: 6, 19: 0, 20: 5, 51: 0.001, 52: 0.1, 91: 1, 102: 0, 600: 2, 649: 4, 107: 3}
PROMPT = [2, *curve([1e-11, 1, 20], [2.4, 2.5, 5.0])]
DELAYED = [2, *curve([1e-11, 4, 20], [0.016, 0.016, 0.009])]


def with_sums(x):
    x = {**x, 4: x[51] + x[52] + x[91], 103: x[600] + x[649], 207: x[107]}
    x[101], x[203] = x[102] + x[103] + x[107], x[103]
    x[3] = x[4] + x[16] + x[19] + x[20] + x[101]
    x[1] = x[2] + x[3]
    return {**x, 444: 0.01 * x[1]}


def bands_of(x, factors=(1, 1, 1)):
    """At 10 and 20 keV, with two bands."""
    rows = []
    for i in np.searchsorted(E, [0.01, 0.02]):
        own = np.outer(factors, [1, 1]) * [[8, 14], [1, 3], [0.5, 1.5]]
        rows.append([[0.5, 1], own.sum(0) + x[4][i], *own, [7, 9]])
    return np.array(rows)


BEFORE = {mt: np.where(E >= low, 1 + np.sin(mt + np.log(E)) / 2, 0) for mt, low in CHANNELS.items()}


def uranium(name="92235.80c", prompt=PROMPT, are_factors=0, **header):
    x = with_sums(BEFORE)
    main = blocks_of(E, x)
    total = [2, *curve([1e-11, 1, 4, 20], np.interp([0, 1, 4, 20], [0, 1, 20], [2.4, 2.5, 5])
                       + [0.016, 0.016, 0.016, 0.009])]
    twice = curve([1e-11, 20], [2, 2])
    photon_locators, photons = located([[12, 102, *twice], [13, *from_threshold(x[4] / 2)]])
    return table_text(name, 92235, {
        "ESZ": main.pop("ESZ"), "NU": [-len(prompt), *prompt, *total], **main,
        "FIS": from_threshold(x[19] + x[20]),
        "LUNR": [2, 2, 2, 51, -1, are_factors, 0.01, 0.02, *bands_of(x).ravel().tolist()],
        "DNU": DELAYED, "GPD": (2 * x[102] + x[4] / 2).tolist(), "MTRP": [102001, 4001],
        "LSIGP": photon_locators, "SIGP": photons, "NTRO": [1], "IXS": [0] * 10,
        "HPD": from_threshold(2 * x[107]), "MTRH": [107], "LSIGH": [1], "SIGH": [12, 107, *twice],
    }, **header)


def export(abic, rows, text):
    abic.write("factors.csv", HEADER + "".join(f"{row}\n" for row in rows))
    abic.write("in.ace", text)
    report = abic.json("export", "factors.csv", "--ace", "in.ace", "--output", "out", "--overwrite")
    return report, list(tables_in((abic.folder / "out/ace/in.ace").read_text()))


def test_sums_follow_the_reactions(abic):
    report, [table] = export(abic, [
        "92235,,2,,,1.05", "92235,,4,1e3,1e6,0.9", "92235,,4,1e6,2e7,1.2", "92235,,52,5e5,,0.7",
        "92235,,18,1e-5,1e4,0.98", "92235,,18,1e4,1e7,1.03", "92235,,102,,,1.1",
        "92235,,103,,,1.3", "92235,,851,,,0.8,16 107", "92235,,452,1e3,1e6,1.01",
    ], uranium())
    inelastic = np.select([E >= 1, E >= 1e-3], [1.2, 0.9], 1)
    fission = np.select([E > 10, E >= 0.01], [1, 1.03], 0.98)
    factors = {2: 1.05, 16: 0.8, 19: fission, 20: fission, 51: inelastic, 91: inelastic, 107: 0.8,
               52: np.where(E >= 0.5, 0.7, inelastic), 102: 1.1, 600: 1.3, 649: 1.3}
    x = with_sums({mt: BEFORE[mt] * factors[mt] for mt in CHANNELS})
    assert table.sections().keys() == x.keys()
    for mt, values in table.sections().items():
        assert_allclose(values, x[mt], rtol=1e-10, err_msg=f"MT {mt}")
    assert_allclose(table.on_grid(table.jxs[21]), x[19] + x[20], rtol=1e-10)
    assert_allclose(table.block("ESZ", len(E), 4 * len(E)), np.sqrt(E), rtol=1e-10)
    assert_allclose(table.bands()[1], bands_of(x, (1.05, 1.03, 1.1)), rtol=1e-10)
    assert_allclose(table.block("GPD", len(E)), 2 * x[102] + x[4] / 2, rtol=1e-10)
    assert_allclose(table.on_grid(table.jxs[15] + int(table.block("LSIGP", 2)[1])), x[4] / 2)
    # Nu-bar has grown, and so has moved all that follows it.
    assert_allclose(table.on_grid(int(table.block("IXS", 1)[0])), 2 * x[107], rtol=1e-10)
    assert table.jxs[22] == table.nxs[1] > next(tables_in(uranium())).nxs[1]
    assert {loss["cause"] for loss in report["not_applied"]} == {"group edges between grid points"}


@pytest.mark.parametrize("prompt, before", [
    (PROMPT, lambda e: np.interp(e, [0, 1, 20], [2.4, 2.5, 5])),
    ([1, 3, 2.4, 0.1, 0.001], lambda e: 2.4 + 0.1 * e + 0.001 * e**2),
    ([2, *curve([1e-11, 20], [2.4, 4.8], law=5)],
     lambda e: 2.4 * 2**(np.log(e / 1e-11) / np.log(2e12))),
    ([2, *curve([1e-11, 3, 20], [2.4, 2.7, 2.7], law=1)], lambda e: np.where(e < 3, 2.4, 2.7)),
])
def test_nu_bar_steps_at_the_edges_of_groups(abic, prompt, before):
    text = uranium(prompt=prompt)
    _, [table] = export(abic, ["92235,,452,1,2e6,1.01", "92235,,452,2e6,1e7,0.98",
                               "92235,,455,1e5,,1.1"], text)
    e = np.array([1e-9, 1.001e-6, 0.0999, 0.1001, 1.9999, 2.0001, 3.3, 9.999, 10.001, 20])
    of_all = np.select([e > 10, e > 2, e > 1e-6], [1, 0.98, 1.01], 1)
    of_delayed = np.where(e > 0.1, 1.1, of_all)
    [given] = tables_in(text)
    assert_allclose(table.nu(456, e), of_all * before(e), rtol=3e-7)
    assert_allclose(table.nu(455, e), of_delayed * given.nu(455, e), rtol=1e-9)
    assert_allclose(table.nu(452, e) - table.nu(456, e),
                    of_delayed * (given.nu(452, e) - before(e)), atol=3e-6)
    assert_array_equal(table.sections()[19], given.sections()[19])


def test_probability_tables_of_factors_stay(abic):
    _, [table] = export(abic, ["92235,,1,,,1.02"], uranium(are_factors=1))
    assert_allclose(table.bands()[1], bands_of(with_sums(BEFORE)), rtol=1e-10)
    for mt, values in with_sums(BEFORE).items():
        assert_allclose(table.sections()[mt], 1.02 * values, rtol=1e-10)


def test_no_cross_section_turns_negative(abic):
    report, [table] = export(abic, ["92235,,1,,,-0.3", "92235,,1018,,,2", "92235,,104,,,2",
                                    "92238,,2,,,2"], uranium())
    assert max(abs(values).max() for values in table.sections().values()) == 0
    assert 0 <= table.bands()[1][:, 1:5].min() and table.bands()[1][:, 1:5].max() < 1e-9
    assert {loss["name"]: loss["cause"] for loss in report["not_applied"]} == {
        "U-235 total": "negative factor applied as 0", "U-235 (n,d)": "not in the ACE table",
        "U-235 chi": "distributions are not changed", "U-238": "no ACE table given"}
    assert "U-235 chi" in report["notes"][0]


def test_each_table_of_a_file_gets_its_own_factors(abic):
    def plain(name, za, **header):
        ones = np.ones(len(E))
        return table_text(name, za, blocks_of(E, {1: ones, 101: 0 * ones, 2: ones}), **header)

    cases = [(plain("95242.70c", 95242, mat=9547), 3), (plain("95642.70c", 95642), 2),
             (plain("95342.03c", 95342), 3), (plain("95242.03c", 95242), 2),
             (plain("1095242.800nc", 95242, state=1, has_version=True), 3),
             (plain("95242.01p", 95242), 1), (plain("95241.70c", 95241), 1)]
    text = "".join(text for text, _ in cases).replace("\n", "\r\n")
    report, tables = export(abic, ["95242,0,2,,,2", "95242,1,2,,,3"], text)
    assert [table.sections()[1][0] for table in tables] == [factor for _, factor in cases]
    assert [table["changed"] for table in report["tables"]] == [f != 1 for _, f in cases]
    lines = (abic.folder / "out/ace/in.ace").read_bytes().decode().split("\r\n")
    for entry in (abic.folder / "out/xsdir").read_text().splitlines()[1:]:
        name, _, file, _, _, line = entry.split()[:6]
        assert name in lines[int(line) - 1] and file == "ace/in.ace"


def test_factors_of_one_change_no_byte(abic):
    text = uranium().replace("1.00000000000E-11", "   1.0000000000-11") + uranium(has_version=True)
    abic.write("in.ace.gz", gzip.compress(text.encode()))
    abic.write("f.csv", HEADER + "".join(f"92235,0,{mt},1,1e6,1\n" for mt in (1, 2, 4, 18, 452)))
    report = abic.json("export", "f.csv", "--ace", "*.gz", "--output", "out")
    assert (abic.folder / "out/ace/in.ace").read_text() == text
    assert report["not_applied"] == report["notes"] == []


def test_the_lost_share_of_a_shift(abic, jobs):
    abic.run("import", jobs / "criticality/import.toml", "--output", "p.h5")
    shift = abic.json("adjust", "--problem", "p.h5", "--output", "a.h5")["targets"][0]["shift"]
    abic.write("u235.ace", uranium())
    report = abic.json("export", "a.h5", "--ace", "u235.ace", "--output", "out")
    with h5py.File(abic.folder / "p.h5") as problem, open(abic.folder / "out/factors.csv") as file:
        rows = list(csv.DictReader(file))
        parts = problem["target_sensitivity"][0] * [float(row["factor"]) - 1 for row in rows]
    lost = sum(part for part, row in zip(parts, rows) if row["zaid"] == "92238")
    losses = {loss["name"]: loss for loss in report["not_applied"]}
    assert losses["U-238"]["share"] == [approx(lost / shift)]
    [target] = report["targets"]
    assert target["shift"] == approx(shift)
    assert target["lost_share"] == approx(sum(loss["share"][0] for loss in losses.values()))
    abic.run("export", "out/factors.csv", "--ace", "u235.ace", "--output", "again")
    first, again = ((abic.folder / name / "ace/u235.ace").read_text() for name in ("out", "again"))
    assert first == again


def test_a_group_between_grid_points_counts_as_lost(abic):
    report, _ = export(abic, ["92235,,2,1.001e6,1.002e6,1.5"], uranium())
    assert [loss["largest"] for loss in report["not_applied"]] == [approx(0.5)]
    assert "between grid points" in report["notes"][0]


def test_inputs_are_never_replaced(abic):
    given = abic.write("library/ace/u.ace", uranium())
    abic.write("library/ace/xsdir", "directory\n")
    abic.write("f.csv", HEADER + "92235,,2,,,2\n")
    for folder, link in (("soft", os.symlink), ("hard", os.link)):
        (abic.folder / folder / "ace").mkdir(parents=True)
        link(given, abic.folder / folder / "ace/u.ace")
    os.symlink("library", abic.folder / "alias")
    for folder in ("library", "soft", "hard", "alias"):
        assert "is an input" in abic.refusal(
            "export", "f.csv", "--ace", "library/ace", "--output", folder, "--overwrite")
        assert os.listdir(abic.folder / folder) == ["ace"]
    assert given.read_text() == uranium()
    abic.write("other/u.ace", uranium())
    assert "has the name of" in abic.refusal(
        "export", "f.csv", "--ace", given, "other/u.ace", "--output", "out")
    notes = abic.json("export", "f.csv", "--ace", "library/ace", "--output", "out")["notes"]
    assert notes[0].endswith("left out: xsdir")
    assert "--overwrite" in abic.refusal("export", "f.csv", "--ace", given, "--output", "out")


@pytest.mark.parametrize("damage, cause", [
    (lambda text: text[:len(text) // 2], "cut short"),
    (lambda text: text.replace("2.00000000000E+01", "2.0000000x000E+01"), "expected word"),
    (lambda text: text.replace("2.00000000000E+01", "2.00000000000E-01"), "do not rise"),
    (lambda text: text.replace("        1     10", "    99999     10"), "calls for"),
    (lambda text: "\0\0\0" + text, "type 1"),
    (lambda text: "", "cut short"),
])
def test_a_damaged_file_leaves_no_output(abic, damage, cause):
    abic.write("f.csv", HEADER + "92235,,2,,,2\n")
    abic.write("1.ace", uranium())
    abic.write("2.ace", damage(uranium()))
    message = abic.refusal("export", "f.csv", "--ace", "1.ace", "2.ace", "--output", "new/out")
    assert message.startswith("abic: 2.ace") and cause in message
    assert not (abic.folder / "new").exists()


def test_a_full_disk_leaves_no_output(abic):
    abic.write("f.csv", HEADER + "92235,,2,,,2\n")
    abic.write("u.ace", uranium())
    assert "out/ace/u.ace: cannot be written" in abic.refusal(
        "export", "f.csv", "--ace", "u.ace", "--output", "out", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)))
    assert not (abic.folder / "out").exists()


@pytest.mark.parametrize("rows, cause", [
    ("92235,,2,1,10,2\n92235,,2,5,20,2", "f.csv:3: U-235 elastic has a factor at 5 eV already"),
    ("92235,,2,10,1,2", "f.csv:2: column 5 (upper_eV) must be above"),
    ("92235,,2.5,,,2", "(mt) must be a whole number"),
    ("92235,,2,1,2,", "(factor) is empty"),
    ("92235,,4,,,2,51 52", "MTs of a lump"),
])
def test_bad_factors_are_refused(abic, rows, cause):
    abic.write("f.csv", f"{HEADER}{rows}\n")
    abic.write("u.ace", uranium())
    assert cause in abic.refusal("export", "f.csv", "--ace", "u.ace", "--output", "out")


def require_values(table, expected):
    assert table.nxs[3] == expected["points"]
    x, e = table.sections(), np.array(expected["energies_eV"]) / 1e6
    if 19 in x:
        x[18] = x[19] + x[20] + x[21]
    for mt, barns in expected["barns"].items():
        assert_allclose(np.interp(e, table.energies(), x[int(mt)]), barns, rtol=1e-7)
    if "nu_total" in expected:
        assert_allclose(table.nu(452, e), expected["nu_total"], rtol=1e-8)


def test_real_files(abic, shared):
    folder = shared / "data/nuclear"
    expected = json.loads((folder / "expected-more.json").read_text())
    report = abic.json("export", folder / "ace/u235-factors.csv", "--ace", folder / "ace/*.ace",
                       "--output", "out")
    assert [t["nuclide"] for t in report["tables"]] == ["Co-58m", "He-3", "Pu-241", "U-235"]
    for name in ("ace/co58m.ace", "ace/he3.ace", "ace/pu241.ace", "ace/u235.ace"):
        [table] = tables_in((abic.folder / "out" / name).read_text())
        adjusted = expected["ace/u235-factors.csv"]["adjusted"]
        require_values(table, adjusted if name == "ace/u235.ace" else expected[name])

    # With every channel named, nothing is left for a sum to scale by itself.
    abic.write("f.csv", HEADER + "".join(
        f"{nuclide},{mt},,,1.5\n" for nuclide in ("27058,1", "2003,0", "94241,0", "92235,0")
        for mt in (2, 4, 16, 17, 18, 22, 28, 102, 103, 104, 107)))
    abic.run("export", "f.csv", "--ace", folder / "ace/*.ace", "--output", "all")
    for path in folder.glob("ace/*.ace"):
        [given] = tables_in(path.read_text())
        [table] = tables_in((abic.folder / "all/ace" / path.name).read_text())
        for mt, values in given.sections().items():
            assert_allclose(table.sections()[mt], 1.5 * values, rtol=1e-6, err_msg=f"{path} {mt}")
        if given.jxs[12]:
            points = given.nxs[3]
            assert_allclose(table.block("GPD", points), 1.5 * given.block("GPD", points), rtol=1e-4)
        if given.jxs[23]:
            assert_allclose(table.bands()[1][:, 1:5], 1.5 * given.bands()[1][:, 1:5], rtol=1e-9)
