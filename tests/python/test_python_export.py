"""abic.export gives the command's files, from results and tables that are in memory."""

import pandas as pd
import pytest
from python_support import JOBS

import abic

pytestmark = pytest.mark.filterwarnings("ignore::abic.AbicWarning")
# One table of two energies, with elastic scattering alone.
ACE = "\n".join([" 92235.80c  233.025000  2.5300E-08", "synthetic", *["0 0."] * 4,
                 "10 92235 2 0 0 0 0 0", "0 " * 8, "1" + " 0" * 7, *["0 " * 8] * 3,
                 "1e-11 20 3 3", "0 0 3 3", "0 0", ""])


def test_a_result_in_memory_gives_the_files_of_the_command(program):
    result = abic.adjust(problem=abic.import_problem(JOBS / "criticality/import.toml"))
    program.write("u.ace", ACE)
    exported = abic.export(result, "python", ace="*.ace", covariance=["U-235", 92238])
    result.save("a.h5")
    report = program.json("export", "a.h5", "--ace", "u.ace", "--covariance", "u235", "u238",
                          "--output", "cli")
    assert {**exported.to_dict(), "files": []} == {**report, "files": []}
    assert "U-238" in str(exported) and exported.not_applied["share"].shape[1] == 1
    for ours, theirs in zip(exported.files, report["files"], strict=True):
        assert (program.folder / ours).read_bytes() == (program.folder / theirs).read_bytes()
    with pytest.raises(abic.InputError, match="overwrite=True"):
        abic.export(abic.load("a.h5"), "python")
    with pytest.raises(abic.InputError, match="no results file"):
        exported.save("e.h5")
    with pytest.raises(abic.InputError, match="not of adjust"):
        abic.export(exported, "other")


def test_a_data_frame_of_factors(program):
    factors = pd.DataFrame({"zaid": [92235], "mt": [2], "lower_eV": [1e6], "upper_eV": [None],
                            "factor": [1.5]})
    abic.export(factors, "out", ace=program.write("u.ace", ACE))
    words = (program.folder / "out/ace/u.ace").read_text().split()[-10:]
    assert list(map(float, words)) == [1e-11, 20, 3, 4.5, 0, 0, 3, 4.5, 0, 0]
