"""Jobs that take their numbers from the results of others."""

import abic
import numpy as np
import pytest
from conftest import ROOT
from pytest import approx

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(3)
COMMON = RANDOM.normal(size=(300, 1))
PION, KAON = (level + COMMON + RANDOM.normal(size=(300, 1)) for level in (1, 3))
OTHER = 2 + RANDOM.normal(size=(300, 1))


def fit(formula="c", priors=None, observables=None, **keys):
    model = {"name": "m", "formula": formula, "priors": priors or {"c": [0, 1e4]}}
    return abic.average(model=[model], observables=observables or {"c": "c"}, progress=False,
                        **keys)


def level(samples, **keys):
    return fit(data={"samples": samples}, **keys)


def made_up(means, covariance):
    names = list("uvw")[:len(means)]
    return {"criterion": "BAIC", "observables": names, "observable_covariance": covariance,
            "averages": {"BAIC": {name: {"mean": mean} for name, mean in zip(names, means)}}}


def as_constants(one, other, **keys):
    """A job whose observables are just the two results' c."""
    return fit(data={"x": [0], "mean": [0.0], "sd": [1.0]}, observables={"p": "p", "q": "q"},
               constants={name: {"result": result, "observable": "c"}
                          for name, result in zip("pq", (one, other))}, **keys)


def correlation(result):
    covariance = result.observable_covariance
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def test_a_mean_keeps_its_correlation_with_its_variable():
    """With a known slope, the points are just the numbers v - 2 u."""
    roots = RANDOM.normal(size=(5, 2, 2)) * 0.2
    covariances, means = roots @ roots.transpose(0, 2, 1), RANDOM.normal(size=(5, 2)) * 0.3
    results = list(map(made_up, means, covariances))
    ours = fit("c + 2*u", data={"mean": {"result": results, "observable": "v"},
                                "u": {"result": results}})
    sds = np.sqrt(covariances @ [-2, 1] @ [-2, 1])
    theirs = fit(data={"x": range(5), "mean": means @ [-2, 1], "sd": sds})
    for key in ("chi2", "k", "dof", "Q", "log_evidence", "BAIC", "BPIC"):
        assert ours.candidates[key] == approx(theirs.candidates[key])
    assert ours.averages["BAIC"]["c"] == approx(theirs.averages["BAIC"]["c"])
    assert ours.data["standard_error"][0] == approx(np.sqrt(covariances[:, 1, 1]))
    sources = ours.budget["sources"]
    assert sources["observables"]["c"][sources["group"] == "result"] == approx(
        theirs.budget["sources"]["observables"]["c"][:5])


def test_one_result_gives_correlated_points_priors_or_constants():
    covariance = np.array([[0.04, 0.03, 0], [0.03, 0.09, -0.02], [0, -0.02, 0.01]])
    result = made_up([1.0, 1.2, 0.9], covariance)
    points = fit(data={"name": list("uvw"), "x": [1, 2, 3],
                       "mean": {"result": result, "observable": "{name}"}})
    weights = np.linalg.solve(covariance, np.ones(3))
    assert points.averages["BAIC"]["c"]["mean"] == approx(weights @ [1, 1.2, 0.9] / weights.sum())

    taken = {name: {"result": result} for name in "uvw"}
    keys = {"data": {"x": [0], "mean": [2.0], "sd": [0.1]}, "observables": dict(zip("uvw", "uvw"))}
    gain = covariance @ [1, 1, 0]
    expected = covariance - np.outer(gain, gain) / (gain @ [1, 1, 0] + 0.01)
    assert fit("u + v + 0*w", taken, **keys).observable_covariance == approx(expected)
    assert fit("u + v + 0*c", constants=taken, **keys).observable_covariance == approx(expected)
    with pytest.raises(abic.InputError, match="give it among the constants"):
        fit("u + v", {"u": taken["u"]}, constants={"v": taken["v"], "w": taken["w"]}, **keys)
    with pytest.raises(abic.InputError, match='needs the observable "c"'):
        fit(priors={"c": {"result": result}}, data=keys["data"])


def test_results_of_the_same_samples_are_correlated(program):
    pion, kaon, other = map(level, (PION, KAON, OTHER))
    pion.save("pion.h5")
    for one in (pion, "pion.h5", abic.load("pion.h5")):
        both = as_constants(one, kaon)
        assert correlation(both) == approx(np.corrcoef(PION.T, KAON.T)[0, 1])
        assert "the correlation is allowed for" in " ".join(both.notes)
    assert correlation(as_constants(pion, pion)) == approx(1)

    for apart in (as_constants(pion, other), as_constants(pion.to_dict(), kaon.to_dict())):
        assert correlation(apart) == 0 and "taken as independent" in " ".join(apart.notes)
    assert "independent" not in " ".join(as_constants(pion, other, same_samples=False).notes)
    assert correlation(as_constants(pion, other, same_samples=True)) == approx(
        np.corrcoef(PION.T, OTHER.T)[0, 1])


def test_results_with_the_same_constant_are_correlated():
    one, other = (fit("c - Z", data={"x": [0], "mean": [mean], "sd": [0.4]},
                      constants={"Z": "0.0(3)"}) for mean in (1.0, 2.0))
    assert correlation(as_constants(one, other)) == approx(0.3**2 / 0.5**2)


def test_unknown_correlations_are_refused():
    pion = level(PION)
    with pytest.raises(abic.InputError, match="the same bin"):
        as_constants(pion, level(PION, bin=2))
    with pytest.raises(abic.InputError, match="a dict lacks"):
        as_constants(pion.to_dict(), level(PION, formula="2*c"), same_samples=True)
    with pytest.raises(abic.InputError, match="own data"):
        level(PION, priors={"c": {"result": pion}})
    means = [fit(formula, data={"x": [0], "mean": {"result": result, "observable": "c"}})
             for formula, result in (("c", pion), ("2*c", level(PION, formula="c/2")))]
    with pytest.raises(abic.InputError, match="come from the same data"):
        as_constants(*means)
    assert "as many samples" in " ".join(level(KAON, priors={"c": {"result": pion}}).notes)


def test_the_example_covers_the_truth_over_both_stages(monkeypatch):
    """scripts/bench two-stages does the same with more data sets."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    import two_stages

    pulls = np.array([two_stages.pull(two_stages.draw(seed)) for seed in range(1, 101)])
    assert np.mean(np.abs(pulls) < 1.96) >= 0.92
    assert pulls.std() > 0.6
