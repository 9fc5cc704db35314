"""Bare spheres in OpenMC, with ACE files that abic exported. scripts/test-openmc runs this."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openmc
import openmc.data

RADIUS_CM, ATOMS_PER_BARN_CM = 8.7407, 0.044994
EDGES_EV = [1e-5, 1e3, 1e5, 1e6, 3e6, 1e8]


def exported(program, ace, folder, factors):
    """`factors` has those of each MT in the groups of EDGES_EV."""
    given = openmc.data.IncidentNeutron.from_ace(ace)
    zaid = 1000 * given.atomic_number + given.mass_number
    rows = [f"{zaid},{given.metastable},{mt},{low},{high},{value}\n"
            for mt, values in factors.items()
            for low, high, value in zip(EDGES_EV, EDGES_EV[1:], values)]
    table = folder / "factors.csv"
    table.write_text("zaid,isomer,mt,lower_eV,upper_eV,factor\n" + "".join(rows))
    subprocess.run([program, "export", table, "--ace", ace, "--output", folder, "--overwrite"],
                   check=True, stdout=subprocess.DEVNULL)
    return openmc.data.IncidentNeutron.from_ace(folder / "ace" / ace.name)


def k_of(nuclide, folder, density=1.0):
    nuclide.export_to_hdf5(folder / "nuclide.h5", "w")
    library = openmc.data.DataLibrary()
    library.register_file(folder / "nuclide.h5")
    library.export_to_xml(folder / "library.xml")
    metal = openmc.Material(temperature=float(nuclide.temperatures[0][:-1]))
    metal.add_nuclide(nuclide.name, 1.0)
    metal.set_density("atom/b-cm", density * ATOMS_PER_BARN_CM)
    materials = openmc.Materials([metal])
    materials.cross_sections = folder / "library.xml"
    cell = openmc.Cell(fill=metal, region=-openmc.Sphere(r=RADIUS_CM, boundary_type="vacuum"))
    settings = openmc.Settings(particles=4000, batches=45, inactive=5, seed=1)
    model = openmc.Model(openmc.Geometry([cell]), materials, settings)
    with openmc.StatePoint(model.run(cwd=folder, output=False, threads=1)) as state:
        return state.keff


def check(program, ace, folder):
    given = openmc.data.IncidentNeutron.from_ace(ace)
    channels = {mt: [1.02] * 5 for mt in given.reactions if not given[mt].redundant}
    plain, dense = k_of(given, folder), k_of(given, folder, density=1.02)
    scaled = k_of(exported(program, ace, folder, channels), folder)
    print(f"{ace.name}: k is {plain:.5f}; with the density times 1.02 it is {dense.n:.12f}, "
          f"and with the cross sections {scaled.n:.12f}")
    assert dense.n - plain.n > 4 * plain.s
    # With one seed the histories are the same, unless a rounding turns one of them.
    assert abs(scaled.n - dense.n) < 3 * dense.s

    # Steps in nu-bar move all the blocks behind it.
    steps = np.array([1.03, 1.029, 1.031, 1.03, 1.029])
    stepped = exported(program, ace, folder, {452: steps})
    inside = np.array([1, 1e4, 5e5, 2e6, 1.4e7])
    fission = 18 if 19 not in given else 19
    for before, after in zip(given[fission].products, stepped[fission].products):
        if before.particle == "neutron":
            np.testing.assert_allclose(after.yield_(inside), steps * before.yield_(inside), 1e-6)
    ratio = k_of(stepped, folder) / plain
    print(f"{ace.name}: nu-bar times about 1.03 gives k times {ratio:.4f}")
    assert abs(ratio.n - 1.03) < 4 * ratio.s


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as scratch:
            check(sys.argv[1], Path(name).resolve(), Path(scratch))
    print("OpenMC agrees.")
