"""The search for each candidate's best minimum, against SciPy from many starts."""

import itertools
import json

import numpy as np
import pytest
from averaging_support import as_table
from scipy.optimize import least_squares

T = np.arange(1.0, 25)


def correlator(seed=3, count=150):
    """Synthetic samples of three states, with noise that is correlated along x."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(count, len(T))) + 3 * random.normal(size=(count, 1))
    truth = 0.05 * np.exp(-0.42 * T) + 0.04 * np.exp(-1.0 * T) + 0.1 * np.exp(-1.6 * T)
    return truth * (1 + 0.002 * noise)


def states_job(abic, samples, ground, amplitude="a{}", counts=(1, 2, 3), gap=0.5):
    text = f"data = {{ x = {T.tolist()}, samples = {samples.tolist()} }}\n"
    text += 'observables.E0 = "exp(d0)"\n'
    for count in counts:
        energies = itertools.accumulate([f"exp(d{i})" for i in range(count)], "{} + {}".format)
        terms = [f"{amplitude.format(i)}*exp(-({energy})*x)" for i, energy in enumerate(energies)]
        priors = [f"a{i} = [0.1, 1], d{i} = [{np.log(gap if i else ground)}, 1]"
                  for i in range(count)]
        text += (f'[[model]]\nname = "{count}"\nformula = "{" + ".join(terms)}"\n'
                 f'priors = {{ {", ".join(priors)} }}\nx_min = [9, 3, 7, 5, 11]\n')
    return abic.write("job.toml", text)


def one_fit(abic, formula, priors, x, mean, sd, observable, more=""):
    sd = np.broadcast_to(sd, x.shape)
    abic.write("points.csv", as_table(["x", "mean", "sd"], *zip(x, mean, sd)))
    listed = ", ".join(f"{name} = {prior}" for name, prior in priors.items())
    return abic.json("average", abic.write("job.toml", f"""
        data.points = "points.csv"
        observables.O = "{observable}"
        [[model]]
        name = "fit"
        formula = "{formula}"
        priors = {{ {listed} }}
        {more}
    """))


def lowest_by_scipy(model, mean, covariance, priors, starts, counts=lambda a: True):
    centre, width = np.array(priors, dtype=float).T
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    draws = centre + width * np.random.default_rng(0).normal(size=(starts, len(centre)))

    def residuals(a):
        return np.nan_to_num(np.r_[white @ (model(a) - mean), (a - centre) / width], nan=1e9,
                             posinf=1e9, neginf=1e9)

    with np.errstate(all="ignore"):
        fits = [least_squares(residuals, a, method="lm", max_nfev=400) for a in draws]
    return min(2 * fit.cost for fit in fits if counts(fit.x))


def objective(fit):
    return fit["chi2"] + fit["chi2_prior"]


@pytest.mark.parametrize("amplitude, power", [("a{}", 1), ("a{}^2", 2)])
def test_candidates_with_weight_are_no_higher_than_scipys_lowest(abic, amplitude, power):
    samples = correlator()
    results = abic.json("average", states_job(abic, samples, 0.3, amplitude))
    heavy = [fit for fit in results["candidates"] if fit["weights"]["BAIC"] > 0.02]
    assert len(heavy) > 2 and results["failed"] == 0
    for fit in heavy:
        keep, count = T >= fit["x_min"], fit["k"] // 2
        priors = [[0.1, 1], [np.log(0.3), 1]] + [[0.1, 1], [np.log(0.5), 1]] * (count - 1)
        lowest = lowest_by_scipy(
            lambda a: a[::2]**power @ np.exp(-np.outer(np.cumsum(np.exp(a[1::2])), T[keep])),
            samples[:, keep].mean(axis=0), np.cov(samples[:, keep].T) / len(samples), priors, 8,
            # A ground state with no amplitude is a needle, which abic passes over.
            counts=lambda a: a[0]**power > 1e-3)
        assert objective(fit) < lowest + 1e-4, fit["label"]


@pytest.mark.parametrize("ground, gap", [(0.1, 0.3), (0.3, 0.2), (0.3, 0.5), (0.3, 1), (1, 0.5)])
def test_the_ground_state_does_not_depend_on_ordinary_priors(abic, ground, gap):
    job = states_job(abic, correlator(), ground, gap=gap)
    average = abic.json("average", job)["averages"]["BAIC"]["E0"]
    assert abs(average["mean"] - 0.42) < 3 * average["total"] < 3e-4


def test_the_search_gives_the_same_bits_on_any_number_of_ranks(abic):
    job = states_job(abic, correlator(), 0.1)
    assert abic.json("average", job) == abic.json("average", job, ranks=3)


def test_a_frequency_is_found_among_many_minima(abic):
    x = np.linspace(0, 6, 25)
    mean = 2 * np.cos(4.3 * x) + 0.1 * np.random.default_rng(1).normal(size=len(x))
    results = one_fit(abic, "A*cos(w*x)", dict(A=[1, 3], w=[2, 2]), x, mean, 0.1, "abs(w)")
    assert results["averages"]["BAIC"]["O"]["mean"] == pytest.approx(4.3, abs=0.02)
    assert not any("Rival" in note for note in results["notes"])


def test_a_fit_leaves_a_flat_spot_even_if_it_is_good_there(abic):
    x = np.arange(1.0, 21)
    results = one_fit(abic, "a*b*c*x", dict(a=[0, 1], b=[0, 1], c=[0, 1]), x, 0.1 * x, 1.1, "a*b*c")
    lowest = lowest_by_scipy(lambda a: a.prod() * x, 0.1 * x, 1.21 * np.eye(20), [[0, 1]] * 3, 10)
    assert objective(results["candidates"][0]) == pytest.approx(lowest, abs=1e-6) and lowest < 2


@pytest.mark.parametrize("observable, is_noted", [("a", True), ("a^2", False)])
def test_a_rival_is_noted_unless_it_only_relabels(abic, observable, is_noted):
    x = np.arange(1.0, 6)
    results = one_fit(abic, "a^2*x", dict(a=[0.1, 3]), x, 4 * x, 0.1, observable)
    assert results["candidates"][0]["parameters"]["a"]["mean"] == pytest.approx(2, abs=1e-4)
    notes = [note for note in results["notes"] if "Rival" in note]
    assert len(notes) == is_noted
    # The prior gives the two minima odds of exp(0.4/9).
    assert all("49%" in note and "O = -2 in place of 2" in note for note in notes)


def test_states_that_can_change_places_are_noted(abic):
    x = np.arange(1.0, 15)
    mean = np.exp(-0.3 * x) + np.exp(-x)
    priors = dict(A=[1, 2], E=[0.5, 1], B=[1, 2], F=[0.7, 1])
    results = one_fit(abic, "A*exp(-E*x) + B*exp(-F*x)", priors, x, mean, mean / 1000, "E")
    assert results["averages"]["BAIC"]["O"]["mean"] == pytest.approx(0.3, abs=1e-4)
    assert any("Rival" in note for note in results["notes"])


def test_a_lower_minimum_with_no_probability_is_passed_over_with_a_note(abic):
    # At a = 1 the formula is 1000 times as steep as at a = -1, and the prior favours it a little.
    x = np.ones(1)
    results = one_fit(abic, "(a^2 - 1)*exp(3.5*a)", dict(a=[0.2, 1]), x, [0], 1e-4, "a")
    assert results["averages"]["BAIC"]["O"]["mean"] == pytest.approx(-1, abs=1e-4)
    assert any("passed over" in note and "O = 1 " in note for note in results["notes"])


def test_a_start_reaches_what_the_search_cannot_and_decides_ties(abic):
    x = np.linspace(0, 1000, 30)**1.01
    peak = dict(formula="exp(-(x - c)^2)", x=x, mean=np.exp(-(x - x[20] - 0.5)**2), sd=0.01)
    results = one_fit(abic, priors=dict(c=[0, 1e6]), observable="c", **peak,
                      more=f"start.c = {x[20] + 0.4}")
    assert results["averages"]["BAIC"]["O"]["mean"] == pytest.approx(x[20] + 0.5)
    for side in (-1, 1):
        results = one_fit(abic, "a^2*x", dict(a=[0, 3]), x, 4 * x, 1, "a", f"start.a = {side}")
        assert results["averages"]["BAIC"]["O"]["mean"] == pytest.approx(2 * side)
    message = abic.refusal("average", "job.toml", "--set", "model.0.start.b=1")
    assert "\"b\" is not one of the model's parameters" in message


def test_real_correlators_end_in_their_best_minima(abic, shared):
    folder = shared / "data/averaging/correlators"
    expected = json.loads((folder / "expected.json").read_text())["best_minimum"]["etas-lin"]
    results = abic.json("average", folder / "etas-lin.toml")
    for key, value in expected.items():
        assert results["averages"]["BAIC"]["E0"][key] == pytest.approx(value, abs=2e-7)
    hopeless = abic.json("average", folder / "etas-hopeless.toml")
    assert hopeless["averages"]["PPIC"]["E0"]["mean"] == pytest.approx(0.41624, abs=1e-5)
