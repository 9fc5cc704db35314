"""abic import: which profile meets which covariance, where the files do not simply say."""

import numpy as np
import pytest
from nuclear_files import Tape, sdf, sdf_header, sdf_profile, serpent, serpent_array
from pytest import approx
from test_import import (
    CAPTURE, ENERGIES, FISSION, IMPORT, PROFILE, VARIANCE, refusal, stored, u235, variance,
    write_job,
)

S = np.array(PROFILE)
COVERED = "missing_sd = 0"


def uncovered(abic):
    return {row["name"]: row["sensitivity"] for row in abic.json(*IMPORT)["without_covariance"]}


def of_u235(shares):
    return {(92235, mt): share * S for mt, share in shares.items()}


def tape_of(*own, **lumps):
    """The reactions `own` and the lumps, named as mt851, each with the covariance FISSION."""
    tape = u235()
    for name, members in lumps.items():
        for member in members:
            tape.lump(member, int(name[2:]))
    for mt in (*own, *(int(name[2:]) for name in lumps)):
        tape.section(mt, {(0, mt): FISSION})
    return tape


@pytest.mark.parametrize("tape, in_file, squares, left", [
    (tape_of(mt851=[51, 52, 91]), {4: 1}, 1, {}),
    (tape_of(mt851=[51, 52, 91]), {4: 1, 51: 0.5, 52: 0.3, 91: 0.2}, 1, {}),
    (tape_of(mt851=[51, 52, 91]), {51: 0.5, 91: 0.5}, 1, {}),
    (tape_of(mt851=[51, 52, 91]), {4: 1, 851: 1}, 1, {"U-235 inelastic": 0.4}),
    (tape_of(4, mt851=[51, 52, 91]), {4: 1, 51: 0.5, 91: 0.5}, 1, {}),
    (tape_of(4, mt851=[16, 91]), {4: 1, 16: 0.5, 91: 0.5}, 1.25, {}),
    (tape_of(51, mt851=[52, 91]), {4: 1, 51: 0.4}, 0.4**2 + 0.6**2, {}),
    (tape_of(mt851=[16, 17]), {16: 0.7, 17: 0.3}, 1, {}),
    (tape_of(mt852=[649, 800, 801]), {103: 0.4, 107: 0.6}, 1, {}),
    (tape_of(mt851=[52, 91]), {4: 1, 52: 0.5}, 0.25, {"U-235 inelastic": 0.2}),
    (tape_of(18, mt851=[52, 91]), {4: 1, 18: 1}, 1, {"U-235 inelastic": 0.4}),
    (tape_of(18, 51, mt851=[52, 91]), {4: 1, 18: 1}, 1, {"U-235 inelastic": 0.4}),
], ids=range(12))
def test_a_lump_takes_the_sensitivities_of_its_parts_once(abic, tape, in_file, squares, left):
    assert variance(abic, of_u235(in_file), [tape], keys=COVERED) == approx(squares * VARIANCE)
    assert uncovered(abic) == approx(left)


def test_a_whole_is_shared_among_lumps_by_their_cross_sections(abic):
    tape = u235().values(51, [1, 3]).values(851, [0, 1]).lump(52, 851).lump(91, 851)
    tape.section(51, {(0, 51): FISSION}).section(851, {(0, 851): CAPTURE})
    level, lump = S * [1, 0.75], S * [0, 0.25]
    expected = level @ FISSION @ level + lump @ CAPTURE @ lump
    assert variance(abic, of_u235({4: 1}), [tape]) == approx(expected)
    assert "U-235 inelastic only in parts" in abic.json(*IMPORT)["notes"][0]


@pytest.mark.parametrize("on_tape, in_file, squares, left", [
    ([452], {"nubar prompt": 0.99, "nubar delayed": 0.01}, 1, {}),
    ([456], {"nubar prompt": 1, "nubar delayed": 0.01}, 1, {"U-235 delayed nu-bar": 0.004}),
    ([455, 456], {"nubar prompt": 1, "nubar delayed": 0.1}, 1.01, {}),
    # These two are like beta-eff, whose parts cancel in the total.
    ([455, 456], {"nubar total": 0, "nubar prompt": -1, "nubar delayed": 1}, 2, {}),
    ([452], {"nubar total": 0.1, "nubar prompt": -0.9, "nubar delayed": 1}, 0.01,
     {"U-235 delayed nu-bar": 0.4}),
    ([1018], {"chi prompt": 1}, 1, {}),
    ([1018], {"chi prompt": 1, "chi delayed": 0.01}, 1, {"U-235 delayed chi": 0.004}),
    ([1018], {"chi total": 1, "chi prompt": 0.99, "chi delayed": 0.01}, 1, {}),
], ids=range(8))
def test_prompt_and_delayed_neutrons_are_used_or_listed(abic, on_tape, in_file, squares, left):
    tape = u235()
    for mt in on_tape:
        tape.section(mt % 1000, {(0, mt % 1000): FISSION}, mf=35 if mt > 1000 else 33)
    system = serpent(ENERGIES, [922350], list(in_file), np.outer(list(in_file.values()), S))
    assert variance(abic, system, [tape], keys=COVERED) == approx(squares * VARIANCE)
    assert uncovered(abic) == approx(left)


@pytest.mark.parametrize("name, identifier, zaid, mat", [
    ("febound", 1026000, 26056, 2631), ("febound", 1026000, 26000, 2600),
    ("graphite", 3006000, 6012, 625), ("c-graphite", 6312, 6000, 600),
    ("hfreegas", 8001001, 1001, 125), ("hfreegas", 1801, 1001, 125), ("h-zrh2", 1701, 1001, 125),
    ("dfreegas", 1802, 1002, 128), ("bebound", 4309, 4009, 425), ("albound", 1013027, 13027, 1325),
    ("zr90-zr5h8", 1040090, 40090, 4025), ("u-uo2", 1092238, 92238, 9237),
    ("am-242m", 95601, 95242, 9547), ("co58", 1027058, 27058, 2723),
])
def test_scale_identifiers_find_their_nuclide(abic, name, identifier, zaid, mat):
    system = sdf_header(ENERGIES, 1) + sdf_profile(identifier, 2, S, name=name)
    tape = Tape(zaid, mat, ENERGIES).section(2, {(0, 2): FISSION})
    assert variance(abic, system, [tape]) == approx(VARIANCE)


@pytest.mark.parametrize("options", ["", ", absolute = true"])
def test_an_absolute_spectrum_is_per_electronvolt(abic, options):
    energies, shares = [1e-5, 1e6, 2e7], np.array([0.3, 0.7])
    densities = shares / np.diff(energies)
    tape = Tape(92235, 9228, energies).values(18, shares, mf=5)
    tape.section(18, {(0, 18): FISSION * np.outer(densities, densities)}, mf=35)
    system = sdf(energies, {(92235, 1018): S})
    assert variance(abic, system, [tape], options=options) == approx(VARIANCE, rel=1e-5)
    assert "taken as absolute" in abic.run(*IMPORT).stderr


@pytest.mark.parametrize("orders", [[(2, 2)], [(1, 1), (1, 3), (3, 3)]])
def test_higher_legendre_orders_are_read_and_noted(abic, orders):
    tape = tape_of(18).legendre({order: CAPTURE for order in orders})
    assert variance(abic, of_u235({18: 1}), [tape]) == approx(VARIANCE)
    assert "Legendre orders" in abic.run(*IMPORT).stderr


def test_a_mislabelled_profile_goes_by_its_name(abic):
    def profile(zaid, mt, reaction):
        return sdf_profile(zaid, mt, S).replace(f"mt-{mt}", reaction)

    system = sdf_header(ENERGIES, 4) + "".join([
        profile(92235, 18, "fission"), profile(92235, 18, "n,4n"), profile(92235, 18, "n,5n"),
        profile(10000, 300, "elastic-P1"),
    ])
    assert variance(abic, system, keys=COVERED) == approx(VARIANCE)
    assert uncovered(abic) == approx({"U-235 (n,4n)": 0.4})
    assert "left out: elastic-p1, n,5n" in abic.run(*IMPORT).stderr


def write_row(abic, system, calculated, response="", target='"s"'):
    write_job(abic, system)
    abic.write("table.csv", "name,sensitivity,response,measured,measured_sd,calculated\n"
               f"one,s,{response},{1.1 * calculated},1e-8,{calculated}\n")
    job = abic.folder / "import.toml"
    job.write_text(job.read_text().replace('["s"]', f"[{target}]"))


@pytest.mark.parametrize("rho, calculated, sign", [(-0.01, -0.01, -1), (-0.01, 0.01, -1),
                                                   (0.01, 0.01, 1)])
def test_a_reactivity_is_adjusted_towards_its_measurement(abic, rho, calculated, sign):
    write_row(abic, sdf(ENERGIES, of_u235({18: 1}), k=rho), calculated)
    abic.run(*IMPORT)
    experiment, target, d = stored(abic, "sensitivity", "target_sensitivity", "residual")
    # The file has d(rho) = |rho| S dx/x, and the residual is relative to rho itself.
    assert experiment[0] == approx(sign * S) and target[0] == approx(sign * S)
    assert d == approx([0.1])


RATIOS = serpent(ENERGIES, [922350], ["fission xs"], S) + "".join(
    serpent_array(f"ADJ_PERT_{name}_SENS", factor * S)
    for name, factor in [("f28f25", -2), ("c28_BIN_0", 3), ("axial_BIN_0", 4), ("axial_BIN_1", 5)]
)


@pytest.mark.parametrize("response, factor", [
    ("F28F25", -2), ("c28", 3), ("axial_BIN_1", 5), ("k-eff", 1),
])
def test_a_row_and_a_target_take_the_response_that_they_name(abic, response, factor):
    write_row(abic, RATIOS, 0.16, response, target='"s", { file = "s", response = "f28f25" }')
    assert abic.json(*IMPORT)["target_names"] == ["s", "s f28f25"]
    experiment, targets = stored(abic, "sensitivity", "target_sensitivity")
    assert experiment[0] == approx(factor * S) and targets == approx(np.outer([1, -2], S))


@pytest.mark.parametrize("system, calculated, response, cause", [
    (RATIOS, 0.16, "", "table.csv:2: the calculated value is far from 1"),
    (RATIOS, 0.16, "axial", 'has no response "axial", only KEFF, f28f25'),
    (RATIOS, -0.01, "keff", "not of a reactivity"),
    (RATIOS.replace("KEFF", "BEFF"), 1, "", "the file has no k-eff sensitivities"),
    (sdf(ENERGIES, of_u235({18: 1})), -0.01, "", "the sign of its sensitivities is in doubt"),
    (sdf(ENERGIES, of_u235({18: 1})), 0.16, "f28f25", "has one response, whose value is 1"),
], ids=range(6))
def test_sensitivities_of_another_response_are_refused(abic, system, calculated, response, cause):
    write_row(abic, system, calculated, response)
    assert cause in abic.refusal(*IMPORT)


def test_the_output_is_claimed_before_the_files_are_read(abic):
    abic.write("p.h5", "something else")
    assert "p.h5" in refusal(abic, "not a sensitivity file")


def test_the_file_keeps_the_notes_and_its_types_without_any(abic):
    write_job(abic, of_u235({18: 1}))
    assert abic.json(*IMPORT)["notes"] == []
    names = ("notes", "import/notes", "import/without_covariance/name",
             "import/without_covariance/mt", "import/without_covariance/sensitivity")
    assert [array.dtype.kind for array in stored(abic, *names)] == ["O", "O", "O", "i", "f"]
    write_job(abic, sdf([0, 1e-5, 1e5, 1e9], {(92235, 18): [0.1, 0.4, 0.2]}))
    notes = abic.json(*IMPORT)["notes"]
    assert notes and [note.decode() for note in stored(abic, "notes")[0]] == notes
