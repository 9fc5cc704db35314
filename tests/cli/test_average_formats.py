"""Samples in NumPy's and pyerrors' files, in arrays of more axes, and under many names."""

import gzip
import io
import json

import h5py
import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, draw
from pytest import approx

SAMPLES = draw()
AXIS = "x = { from = 1, to = 12 }"


def job(abic, data, rest=MODEL):
    return abic.write("job.toml", f"data = {data}\n{rest}")


def averages(abic, data, rest=MODEL):
    return abic.json("average", job(abic, data, rest))["averages"]


def of_table(abic, samples=SAMPLES):
    abic.write("table.csv", as_table(X, *np.asarray(samples, dtype=float)))
    return averages(abic, '"table.csv"')


def naming(series):
    return MODEL.replace("x_min", f'data = "{series}"\nx_min')


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def test_npy_files_of_each_type_and_order(abic):
    single = SAMPLES.astype("f4")
    expected = of_table(abic, single)
    for content, keys in [
        (npy(single), ""),
        (npy(np.asfortranarray(single.astype(">f8")), (2, 0)), ""),
        (gzip.compress(npy((1j * single).astype(">c8"), (3, 0))), ', part = "imaginary"'),
        (npy(single.astype("c16").T), ', part = "real", slice = "x, :"'),
    ]:
        abic.write("c.npy", content)
        assert averages(abic, f'{{ file = "c.npy", {AXIS}{keys} }}') == expected


@pytest.mark.parametrize("content, cause", [
    (npy(SAMPLES)[:-8], "takes 5760 bytes, but 5752 follow"),
    (npy(SAMPLES)[:40], "cut short"),
    (npy(SAMPLES).replace(b"(60, 12)", b"(60, -2)"), "no tuple of lengths"),
    (npy(SAMPLES).replace(b"descr", b"dexcr"), 'lacks "descr"'),
    (npy(SAMPLES.astype(object)), "holds the type '|O'"),
    (npy(SAMPLES.reshape(20, 3, 12)), "has the shape 20×3×12"),
], ids=range(6))
def test_bad_npy_files(abic, content, cause):
    abic.write("c.npy", content)
    message = abic.refusal("average", job(abic, '"c.npy"'))
    assert "c.npy: " in message and cause in message


def test_slices_of_datasets_files_and_arrays(abic):
    cube = np.ones((13, 2, 125, 3))
    cube[1:, 1, 5::2, 2] = SAMPLES.T
    with h5py.File(abic.folder / "run.h5", "w") as file:
        file["deep/cube"] = cube
        file["complex"] = 1j * cube.transpose(2, 1, 3, 0)
    abic.write("cube.npy", npy(np.asfortranarray(cube[1:])))
    expected = of_table(abic)
    for source, rest in [
        (f'file = "cube.npy", slice = "[x, 1, 5::2, -1]", {AXIS}', MODEL),
        (f'samples = {cube[1:, 1].tolist()}, slice = ["x", "5::2", 2], {AXIS}', MODEL),
        # x counts along its axis, and each * adds an index to the name.
        ('file = "run.h5", dataset = "c*", slice = "5::2, *, *, 1:", part = "imaginary"',
         naming("complex_1_2")),
    ]:
        assert averages(abic, f"{{ {source} }}", rest) == expected
    for text, cause in {":, 2, :, 0": "nothing to take along axis 1", "0, 0, 0, 0, 0": "5 axes",
                        ":, 0": "leaves two axes", "::-1": 'has "::-1"'}.items():
        source = f'{{ file = "run.h5", dataset = "deep/cube", slice = "{text}" }}'
        assert cause in abic.refusal("average", job(abic, source))


def test_datasets_and_tags_by_list_or_wildcard(abic):
    with h5py.File(abic.folder / "run.h5", "w") as file:
        file["mesons/pion"], file["mesons/kaon"], file["remark"] = SAMPLES, SAMPLES[:9], "text"
        file["mesons/loop"], file["lost"] = file["mesons"], h5py.SoftLink("/nowhere")
    abic.write("run.data", "".join(f"pion {row}\nkaon 1\n" for row in SAMPLES.tolist()))
    expected = of_table(abic)
    for source, series in [
        ('file = "run.h5"', "mesons/pion"),
        ('file = "run.h5", dataset = ["remark", "/mesons/p*"]', "/mesons/pion"),
        ('file = "run.data", tag = ["k*", "pion"], name = "fine *"', "fine pion"),
    ]:
        assert averages(abic, f"{{ {source}, {AXIS} }}", naming(series)) == expected
    message = abic.refusal("average", job(abic, '{ file = "run.h5", dataset = "b*" }'))
    assert 'asks for "b*"' in message and "mesons/kaon, mesons/pion, remark" in message


def structure(kind, replicas, ensemble="A", first=1, **more):
    """As pyerrors writes one. Each replica has its samples along the first axis."""
    mean = np.concatenate(replicas).mean(axis=0)
    runs = [{"name": f"{ensemble}|r{i}",
             "deltas": [[first + 2 * n, *np.ravel(row - mean)] for n, row in enumerate(run)]}
            for i, run in enumerate(replicas)]
    return {"type": kind, "layout": ", ".join(map(str, mean.shape or [1])),
            "value": np.ravel(mean).tolist(), "data": [{"id": ensemble, "replica": runs}], **more}


def dump(abic, *structures, description=""):
    file = {"program": "pyerrors", "description": description, "obsdata": structures}
    abic.write("c.json.gz", gzip.compress(json.dumps(file).encode()))


def test_the_structures_of_pyerrors(abic):
    runs = [SAMPLES[:41], SAMPLES[41:]]
    rest = "bin = 2\n" + MODEL
    expected = averages(abic, f"{{ replicas = {[run.tolist() for run in runs]}, {AXIS} }}", rest)
    padded = [np.pad(run, [(0, 0), (1, 1)], constant_values=np.nan) for run in runs]
    matrices = [run[:, :, None, None] * [[0, 1], [2, 3]] for run in runs]
    other = structure("Obs", [SAMPLES[:, 0]], "B", cdata=[{}])
    tag = {"tag": ['a "NaN"']}
    for structures, description, keys in [
        ([structure("List", runs)], "", AXIS),
        ([structure("Obs", [run[:, i] for run in runs]) for i in range(12)], "", AXIS),
        ([structure("Array", matrices)], "", f'slice = ":, :, 0, 1", {AXIS}'),
        ([other, structure("Corr", [run[..., None] for run in padded], tag=tag)], "",
         "tag = 'a \"NaN\"'"),
        ([other, structure("List", runs)], {"OBSDICT": {"z": "DICTOBS0", "f": {"P": "DICTOBS1"}}},
         f'tag = "f.P", {AXIS}'),
    ]:
        dump(abic, *structures, description=description)
        found = averages(abic, f'{{ file = "c.json.gz", {keys} }}', rest.replace(
            "x_min", "x_max = 12\nx_min"))
        for criterion in ("BAIC", "PPIC"):
            assert found[criterion]["E"] == approx(expected[criterion]["E"], rel=1e-7)
    message = abic.refusal("average", job(abic, '"c.json.gz"', naming("z")))
    assert "z: depends on external" in message


def test_bad_files_of_pyerrors(abic):
    both = '[series]\nsum = "c_0 + c_1"\n' + naming("sum")
    for structures, rest, cause in [
        ([{**structure("List", [SAMPLES]), "layout": "11"}], MODEL, "does not fit its 12 values"),
        ([{**structure("List", [SAMPLES]), "data": [{}]}], MODEL, "not in pyerrors' format"),
        ([structure("List", [SAMPLES], first=n) for n in (1, 3)], both, "the configuration 3"),
    ]:
        dump(abic, *structures)
        assert cause in abic.refusal("average", job(abic, '"c.json.gz"', rest))


def test_the_fits_of_pyerrors(abic, shared):
    folder = shared / "data/averaging/correlators"
    expected = json.loads((folder / "expected.json").read_text())["pyerrors"]
    file = f'{{ file = "{folder}/f_P.json.gz", x = {{ from = 1, to = 22 }} }}'

    def energy(data, bounds, keys=""):
        model = MODEL.replace("[3, 6, 9]", "{}\nx_max = {}".format(*json.loads(bounds)))
        model = model.replace("[2, 3]", "[10, 1000]").replace("0.4]", "100]")
        found = averages(abic, data, keys + model)["BAIC"]["E"]
        return found["mean"], found["statistical"]

    uncorrelated = energy(file, "[9,18]", "correlated = false")
    assert uncorrelated == approx(expected["E_uncorrelated"]["[9,18]"], abs=1.5e-4)

    each_point = 'autocorrelation = "each point"'
    for bounds, (mean, sd) in expected["E_correlated"].items():
        # pyerrors propagates its error through the exact Hessian, and the fit's own τ.
        assert energy(file, bounds, each_point) == (approx(mean, abs=5e-5), approx(sd, rel=0.1))
    abic.json("average", job(abic, file, each_point + MODEL), "--output", "f_P.h5")
    with h5py.File(abic.folder / "f_P.h5") as results:
        assert results["data/standard_error"][0, 11] == approx(expected["x12"]["gamma_error"])
