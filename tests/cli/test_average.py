"""abic average against dense formulas and the reference's cases."""

import itertools
import json

import h5py
import numpy as np
import pytest
from averaging_support import CRITERIA, MODEL, X, as_table, dense_fit, draw, exponentials, one_state
from pytest import approx
from scipy.stats import chi2

CASES = ["etas", "exp-noisy", "exp-subset", "f-p", "linear-subset", "polynomial"]


def average(abic, job, samples=None, **options):
    abic.write("samples.csv", as_table(X, *(draw() if samples is None else samples)))
    return abic.json("average", abic.write("job.toml", 'data = "samples.csv"\n' + job), **options)


def second_model(formula, priors="{ E = [1, 1] }", more=""):
    return f'[[model]]\nname = "other"\nformula = "{formula}"\npriors = {priors}\n{more}\n'


@pytest.mark.parametrize("case", CASES)
def test_the_reference_cases(abic, shared, case):
    for job in (shared / "data/averaging" / case).glob("job*.toml"):
        expected = json.loads(job.with_name(f"expected{job.stem[3:]}.json").read_text())
        results = abic.json("average", job)
        for found, wanted in zip(results["candidates"], expected["candidates"], strict=True):
            for name, estimate in wanted.pop("observables").items():
                assert found["observables"][name] == approx(estimate, abs=1e-6 * estimate["sd"])
            assert {key: found[key] for key in wanted} == approx(wanted, abs=1e-5)
        for criterion, averages in expected["averages"].items():
            for name, parts in averages.items():
                found = results["averages"][criterion][name]
                published = {key: found[key] for key in parts}
                assert published == approx(parts, abs=1e-6 * parts["total"])


@pytest.mark.parametrize("subset", ["perfect", "subspace"])
@pytest.mark.parametrize("floor", [0, 0.03])
def test_criteria_follow_the_dense_formulas(abic, subset, floor):
    samples = draw(floor=floor)
    charges = [2, 3, 1 + 60 * np.log1p(1 / 60)] if subset == "perfect" else [1, 1, 1]
    for found in average(abic, f'subset = "{subset}"\n' + MODEL, samples)["candidates"]:
        keep = X >= found["x_min"]
        a, covariance, values = one_state(samples, keep)
        assert (found["k"], found["cut"], found["x_max"]) == (2, (~keep).sum(), 12)
        for criterion, charge in zip(CRITERIA, charges):
            assert found[criterion] == approx(values[criterion] + charge * found["cut"], abs=1e-7)
        dof = keep.sum() - 2 + covariance[0, 0] / 3**2 + covariance[1, 1] / 0.4**2
        assert found["p_value"] == approx(chi2.sf(values["chi2"], dof))
        assert found["observables"]["E"] == approx({"mean": a[1], "sd": covariance[1, 1] ** 0.5})


def test_model_priors_the_error_split_and_the_band(abic):
    other = second_model("A*exp(-E*x)", "{ A = [2, 3], E = [0.5, 0.4] }", "x_min = 7")
    job = other + "probability = 5\n" + MODEL + 'life = "1/E"\n[grid]\nx = [0, 4.5, 20]\n'
    results, grid = average(abic, job), np.array([0, 4.5, 20])
    means, variances = [], []
    for x_min in (7, 3, 6, 9):
        a, covariance, _ = one_state(draw(), X >= x_min)
        f, slopes = exponentials(a, grid, [0, 0, 0])[:2]
        slopes = np.vstack([[0, -a[1] ** -2], slopes])
        means.append(np.r_[1 / a[1], f])
        variances.append(np.einsum("xa,ab,xb->x", slopes, covariance, slopes))
    assert results["functions"][0]["x"] == grid.tolist()
    for criterion in CRITERIA:
        weights = np.exp([-row[criterion] / 2 for row in results["candidates"]]) * [5, 1, 1, 1]
        weights /= weights.sum()
        assert [row["weights"][criterion] for row in results["candidates"]] == approx(weights)
        mean = weights @ means
        within, between = weights @ variances, weights @ (means - mean) ** 2
        expected = {"mean": mean, "statistical": within**0.5, "systematic": between**0.5}
        for key, values in {**expected, "total": (within + between) ** 0.5}.items():
            assert results["averages"][criterion]["life"][key] == approx(values[0])
            assert results["functions"][0][criterion][key] == approx(values[1:])


@pytest.mark.parametrize("samples", [60, 8])
def test_an_svd_cut_raises_the_kept_points_small_eigenvalues(abic, samples):
    for found in average(abic, "svd_cut = 0.1\n" + MODEL, draw(samples))["candidates"]:
        keep = X >= found["x_min"]
        kept = draw(samples)[:, keep]
        values, vectors = np.linalg.eigh(np.corrcoef(kept.T))
        vectors *= kept.std(axis=0, ddof=1)[:, None]
        raised = vectors * np.maximum(values, 0.1 * values[-1]) @ vectors.T
        expected = one_state(draw(samples), keep, covariance=raised)[2]
        assert found["BAIC"] == approx(expected["BAIC"] + 2 * (~keep).sum())


@pytest.mark.parametrize(
    "shared_range, own_ranges, starts",
    [
        ("", ("x_min = [4, 7]", "x_min = [5, 8]"), [(4, 5), (4, 8), (7, 5), (7, 8)]),
        ("x_min = [7, 4]", ("", ""), [(7, 7), (4, 4)]),
    ],
)
def test_simultaneous_fits_use_the_correlations_between_series(
    abic, shared_range, own_ranges, starts
):
    first, second = draw(), draw(amplitude=1) + draw(seed=2, amplitude=0.5)
    abic.write("first.csv", as_table(X, *first))
    abic.write("b.csv", as_table(X, *second))
    # The second formula is not finite at the first series' last points.
    job = f"""
        data = ["first.csv", {{ file = "b.csv", name = "second" }}]
        observables.E = "E"
        [[model]]
        name = "joint"
        priors = {{ A = [2, 3], B = [1, 3], E = [0.5, 0.4] }}
        {shared_range}
        [[model.part]]
        data = "first"
        formula = "A*exp(-E*x)"
        {own_ranges[0]}
        [[model.part]]
        data = "second"
        formula = "B*exp(-E*x)*sqrt(11 - x)/sqrt(11 - x)"
        x_max = 10
        {own_ranges[1]}
    """
    results = abic.json("average", abic.write("job.toml", job))
    for found, start in zip(results["candidates"], starts, strict=True):
        keep = np.r_[X >= start[0], (X >= start[1]) & (X <= 10)]
        x, owner = np.r_[X, X][keep], np.repeat([0, 1], len(X))[keep]
        a, _, values = dense_fit(
            lambda a: exponentials(a, x, owner),
            np.hstack([first, second])[:, keep],
            [[2, 3], [1, 3], [0.5, 0.4]],
        )
        assert tuple(part["x_min"] for part in found["ranges"]) == start
        assert found["BPIC"] == approx(values["BPIC"] + 3 * (~keep).sum(), abs=1e-7)
        assert found["PPIC"] == approx(values["PPIC"] + (1 + 60 * np.log1p(1 / 60)) * found["cut"])
        assert found["observables"]["E"]["mean"] == approx(a[2])


def test_variations_are_the_models_written_out(abic):
    priors = {"A": [2, 3], "E": [0.5, 0.4], "B": [2, 3], "c": [0, 0.1], "d": [0, 0.1]}
    excited, drift = {"0": "", "B*exp(-3*E*x)": "B"}, {"0": "", "c/x": "c", "c/x - d": "cd"}

    def model(formula, names):
        listed = ", ".join(f"{name} = {priors[name]}" for name in names)
        return second_model(formula, f"{{ {listed} }}", "x_min = [2, 5]")

    varied = model("A*exp(-E*x)*(1 - drift) + excited", priors)
    varied += f"variations = {{ excited = {list(excited)}, drift = {list(drift)} }}\n"
    written = "".join(
        model(f"A*exp(-E*x)*(1 - ({second})) + {first}", "AE" + excited[first] + drift[second])
        for first, second in itertools.product(excited, drift)
    )
    found, wanted = (average(abic, 'observables.E = "E"\n' + job) for job in (varied, written))
    for key in ("k", "x_min", *CRITERIA):
        assert [row[key] for row in found["candidates"]] == approx(
            [row[key] for row in wanted["candidates"]]
        )
    assert found["candidates"][2]["model"] == "other [excited: 0, drift: c/x]"


def test_a_model_may_have_its_own_formula_for_an_observable(abic):
    other = second_model("2*exp(-x*T/tau)", "{ tau = [4, 2] }", 'observables.E = "T/tau"')
    results = average(abic, "constants.T = 3\n" + other + "x_min = 9\n" + MODEL)
    assert results["candidates"][0]["observables"]["E"]["mean"] == approx(0.6, abs=0.01)


def test_failed_fits_are_named_and_get_no_weight(abic):
    job = second_model("log(-1 - E^2)") + second_model("E", more='observables.E = "log(-E^2)"')
    results = average(abic, job + MODEL)
    assert results["failed"] == 2
    assert results["averages"] == average(abic, MODEL)["averages"]
    for row, cause in zip(results["candidates"], ("derivatives are not finite", "observable")):
        assert cause in row["failure"] and row["BAIC"] is None and row["weights"]["PPIC"] == 0
    path = abic.write("job.toml", 'data = "samples.csv"\n' + job + MODEL)
    assert "2 of 5 fits failed" in abic.run("average", path, "--output", "results.h5").stdout
    abic.write("job.toml", 'data = "samples.csv"\nobservables.E = "E"\n' + job)
    assert "every fit failed" in abic.refusal("average", path)


def test_the_table_leads_with_ppic_and_says_what_is_amiss(abic):
    average(abic, MODEL)
    table = abic.run("average", "job.toml").stdout
    assert table.splitlines()[1].split()[:2] == ["E", "PPIC"] and "one state [6, 12]" in table
    assert "all the weight" not in table and "None of" not in table
    average(abic, MODEL.replace("[3, 6, 9]", "[1, 2]"))
    table = abic.run("average", "job.toml").stdout
    assert "one state [2, 12], carries all the weight" in table and "None of the cand" in table


@pytest.mark.parametrize("name", ["correlator", "simultaneous", "continuum", "fits"])
def test_the_examples_find_their_truth_on_any_number_of_ranks(abic, jobs, name):
    results = abic.json("average", jobs / "average" / f"{name}.toml")
    found = results["averages"][results["criterion"]][results["observables"][0]]
    truth = {"simultaneous": 0.5, "continuum": 206}.get(name, 0.8)
    assert abs(found["mean"] - truth) < 2 * found["total"] < 0.02 * truth
    assert abic.json("average", jobs / "average" / f"{name}.toml", ranks=3) == results


def test_a_fault_that_one_rank_finds_stops_them_all(abic):
    many = MODEL.replace("[3, 6, 9]", "{ from = 1, to = 9, points = 200 }")
    abic.write("samples.csv", as_table(X, *draw()))
    job = 'data = "samples.csv"\n' + many + second_model("E*y")
    assert 'name "y"' in abic.refusal("average", abic.write("job.toml", job), ranks=3)


def test_a_setting_is_the_job_written_out(abic):
    expected = average(abic, "svd_cut = 0.1\n" + MODEL.replace("[3, 6, 9]", "[1, 2]"))
    average(abic, MODEL)
    settings = ("--set", "svd_cut=0.1", "--set", "model.0.x_min=[1, 2]")
    run = abic.run("average", "job.toml", *settings, "--json")
    assert json.loads(run.stdout) == expected
    assert run.stderr.splitlines() == [f"abic: {note}" for note in expected["notes"]] != []
    assert abic.run("average", "job.toml", *settings).stderr == ""
    assert '"svd_cut" must be below 1' in abic.refusal("average", "job.toml", "--set", "svd_cut=1")


def test_bounds_between_the_points_give_the_fits_of_the_points_that_they_keep(abic):
    for cut in (0, 0.1):
        found, wanted = (
            average(abic, f"svd_cut = {cut}\n" + MODEL.replace("[3, 6, 9]", bounds))["candidates"]
            for bounds in ("[2.5, 3, 3.5]\nx_max = [9.5, 9, 10]", "[3, 3, 4]\nx_max = [9, 9, 10]")
        )
        assert [row["PPIC"] for row in found] == [row["PPIC"] for row in wanted]
        assert len({row["PPIC"] for row in found}) == 4


def test_the_results_file(abic):
    printed = average(abic, MODEL.replace('E = "E"', '"E/ground state" = "E"'))
    assert abic.json("average", "job.toml", "--output", "results.h5") == printed
    with h5py.File(abic.folder / "results.h5") as file:
        stored = file["averages/PPIC/E%2Fground state/total"][()]
        assert stored == printed["averages"]["PPIC"]["E/ground state"]["total"]
        assert file["candidates/label"].asstr()[1] == "one state [6, 12]"
        assert file["candidates/weights/BPIC"][:].sum() == approx(1)
        assert list(file["candidates/failure"].asstr()) == [""] * 3
        assert list(file["notes"].asstr()) == []
        assert file["data/mean"][0] == approx(draw().mean(axis=0))
        assert file["data/standard_error"][0] == approx(draw().std(axis=0, ddof=1) / 60**0.5)
        assert file["functions/x"][0] == approx(np.linspace(1, 12, 101))
        assert file["functions/PPIC/mean"][0, -1] == approx(2 * np.exp(-0.6 * 12), rel=0.05)
        assert file["job"].asstr()[()] == (abic.folder / "job.toml").read_text()
    assert "input" in abic.refusal("average", "job.toml", "--output", "samples.csv", "--overwrite")
