"""SCALE's covariance libraries, in each of their forms."""

import gzip

import numpy as np
import pytest
from nuclear_files import Coverx, prior_blocks, sdf

ENERGIES = [1e-5, 0.625, 1e5, 2e7]
U235_FISSION, U235_CAPTURE = (92235, 18), (92235, 102)
FISSION = np.array([[4e-4, 1e-4, 0], [1e-4, 9e-4, 0], [0, 0, 1e-6]])
CAPTURE = np.array([[1e-6, 0, 0], [0, 4e-2, -1e-3], [0, -1e-3, 1e-2]])
# Turned over, it would have correlations of 20.
CROSS = np.array([[0, -1e-3, -2e-5], [0, 0, -5e-4], [0, 0, 0]])
BLOCKS = {U235_FISSION * 2: FISSION, U235_FISSION + U235_CAPTURE: CROSS, U235_CAPTURE * 2: CAPTURE}
FORMS = {
    "big-endian": Coverx.binary, "little-endian": lambda library: library.binary("<"),
    "cards": Coverx.cards, "dense": Coverx.dense,
    "packed capitals": lambda library: gzip.compress(library.cards().upper().encode()),
    "dense with the lowest energy": lambda library: library.dense(True).replace("\n", "\r\n"),
}
IMPORT = ("import", "job.toml", "--output", "p.h5")


def write_job(abic, library, reactions=(U235_FISSION, U235_CAPTURE), keys=""):
    abic.write("library", library)
    abic.write("s", sdf(ENERGIES, {reaction: [0.1, 0.2, 0.3] for reaction in reactions}))
    abic.write("job.toml", f'targets = "s"\ncovariances = "library"\nmissing_sd = 0\n{keys}')


def check_import(abic, library, expected=BLOCKS, **job):
    write_job(abic, library, **job)
    results = abic.json(*IMPORT)
    found = prior_blocks(abic.folder / "p.h5")
    assert found.keys() == expected.keys()
    for key, block in expected.items():
        np.testing.assert_allclose(found[key], block, rtol=1e-6)
    return results


@pytest.mark.parametrize("by_first", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_matrices_whichever_way_they_lie(abic, form, by_first):
    # The identifier of Fm-255 fills its field, and negative numbers fill theirs.
    unused = {(100255, 2) * 2: FISSION, (92238, 2) * 2: np.zeros((3, 3))}
    library = Coverx(ENERGIES, {**BLOCKS, **unused}, by_first, parts=1 + by_first)
    assert check_import(abic, FORMS[form](library))["notes"] == []


def test_nuclides_that_are_not_in_use_decide_which_way_matrices_lie(abic):
    weak = {**BLOCKS, U235_FISSION + U235_CAPTURE: CROSS * 1e-4}
    assert "do not show which way" in check_import(
        abic, Coverx(ENERGIES, weak).binary(), weak)["notes"][0]
    others = {(94239, key[1], 94239, key[3]): block for key, block in BLOCKS.items()}
    others[8016, 2, 8016, 2] = np.full((3, 3), np.nan)
    library = Coverx(ENERGIES, {**weak, **others}, by_first=True)
    assert check_import(abic, library.binary(), weak)["notes"] == []


@pytest.mark.parametrize("kind", [1, 3])
def test_absolute_covariances_and_correlations_are_made_relative(abic, kind):
    barns = {U235_FISSION: np.array([500, 20, 2]), U235_CAPTURE: np.array([90, 8, 0.1])}
    sds = {key: np.sqrt(BLOCKS[key * 2].diagonal()) for key in barns}
    scales = barns if kind == 1 else {key: 1 / sds[key] for key in barns}
    blocks = {key: block * np.outer(scales[key[:2]], scales[key[2:]])
              for key, block in BLOCKS.items()}
    values = {key: [barns[key], barns[key] * sds[key]] for key in barns}
    check_import(abic, Coverx(ENERGIES, blocks, kind=kind, values=values).binary())


def test_identifiers_of_isomers_and_bound_nuclides(abic):
    factors = {1001: 1, 8001001: 1, 9001001: 1, 95242: 2, 1095242: 3, 14028: 4, 3004009: 5}
    library = Coverx(ENERGIES, {(zaid, 2) * 2: factors[zaid] * FISSION for zaid in factors})
    used = [(zaid, 2) for zaid in (1001, 9001001, 1901, 1095242, 14728, 3004009)]
    expected = {(zaid, 2) * 2: factor * FISSION
                for zaid, factor in {1001: 1, 95242: 3, 14028: 4, 3004009: 5}.items()}
    for form in (Coverx.binary, Coverx.dense):
        results = check_import(abic, form(library), expected, reactions=used)
        assert "Am-242m" in results["nuclides"] and results["without_covariance"] == []


def test_material_numbers_of_converters_from_njoy(abic):
    names = {125: "H-1", 600: "C", 2631: "Fe-56", 2722: "Co-58", 6152: "Pm-148", 9228: "U-235",
             9437: "Pu-239", 9547: "Am-242m", 9861: "Cf-252"}
    library = Coverx(ENERGIES, {(mat, 181) * 2: FISSION for mat in names})
    blocks = abic.json("inspect", abic.write("library", library.cards()))["blocks"]
    assert [block["name"] for block in blocks] == [f"{name} chi" for name in names.values()]


def test_an_alias_brings_its_nuclide_into_use(abic):
    check_import(abic, Coverx(ENERGIES, BLOCKS).binary(), reactions=[(92233, 18), (92233, 102)],
                 keys="aliases = { 92233 = 92235 }")


@pytest.mark.parametrize("form, damage, cause", [
    (Coverx.binary, lambda data: data[:-5], "library: byte 446: the COVERX library ends within"),
    (Coverx.binary, lambda data: data[:-1] + b"\1", "does not end with its length"),
    (Coverx.binary, lambda data: data[:34] + b"\0\1\0\0" * 2 + data[42:], "from 1 to 5000"),
    (Coverx.cards, lambda text: text.replace("8d      1     1", "8d      1     2"),
     "library:11: group 1 has 1 values from group 0"),
    (Coverx.cards, lambda text: text.replace("7d  92235", "7d ******"), "a whole number of a mat"),
    (Coverx.cards, lambda text: text.replace("6.25000E-01", "6.25000E+05"), "must fall"),
    (Coverx.dense, lambda text: text[:text.rindex("       92235         102       92235")],
     "it is cut short"),
    (Coverx.dense, lambda text: text.replace("4.000000E-04", "NaN"), "not a finite number"),
])
def test_a_damaged_library_is_refused(abic, form, damage, cause):
    write_job(abic, damage(form(Coverx(ENERGIES, BLOCKS))))
    assert cause in abic.refusal(*IMPORT)
