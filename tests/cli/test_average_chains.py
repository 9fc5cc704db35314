"""Autocorrelated samples, bins and replicas, against autoregressive chains' closed forms."""

import h5py
import numpy as np
import pytest
from averaging_support import CRITERIA, MODEL, X, as_table, chain, draw
from pytest import approx


def average(abic, samples, keys="", model=MODEL):
    abic.write("samples.csv", as_table(X, *samples))
    return abic.json("average", abic.write("job.toml", f'data = "samples.csv"\n{keys}\n{model}'))


@pytest.mark.parametrize("decay, share", [(0.3, 1), (0.8, 1), (0.95, 0.1)])
def test_the_integrated_time_is_found(abic, decay, share):
    found = average(abic, chain(6000, decay, share))["autocorrelation"]
    time = 0.5 + share * decay / (1 - decay)
    assert abs(found["tau_int"] - time) < 3 * found["tau_int_se"] < 0.45 * time
    assert found["factor"] == 2 * found["tau_int"]


def test_the_time_is_the_sum_over_the_window_within_replicas(abic):
    replicas = [chain(length, 0.6, seed=length)[:, :1] for length in (300, 7, 150)]
    job = f"data = {{ x = 3, replicas = {[part.tolist() for part in replicas]} }}\n"
    job += MODEL.replace("[3, 6, 9]", "3")
    found = abic.json("average", abic.write("job.toml", job))["autocorrelation"]
    joined = np.concatenate(replicas)
    scaled = [(part[:, 0] - joined.mean()) / joined.std() for part in replicas]
    products = np.concatenate([part[lag:] * part[:-lag] for part in scaled
                               for lag in range(1, found["window"] + 1)])
    n = len(joined)
    expected = (0.5 + products.sum() / n) * (n - 1) / (n - 1 - 2 * len(products) / n)
    assert found["tau_int"] == approx(expected, rel=1e-10)


def wolffs_factor(replicas):
    """What his estimate of the variance of the mean is to the plain one."""
    joined = np.concatenate(replicas)
    n, lags = len(joined), np.arange(1, 40)
    scaled = [(part - joined.mean()) / joined.std() for part in replicas]
    rho = [np.concatenate([part[lag:] * part[:-lag] for part in scaled]).mean() for lag in lags]
    times = np.maximum(0.5 + np.cumsum(rho), 0.5 + 1e-15)
    slowest = 2 / np.log((2 * times + 1) / (2 * times - 1))
    last = np.argmax(np.exp(-lags / slowest) < slowest / np.sqrt(lags * n))
    return 2 * times[last] * (1 + (2 * lags[last] + 1) / n) * (n - 1) / n


@pytest.mark.parametrize("size", [1, 2])
def test_each_point_may_have_its_own_allowance(abic, size):
    samples = np.hstack([chain(400, 0.7)[:, :6], chain(400, 0, seed=2)[:, 6:]])
    replicas = [part.tolist() for part in np.split(samples, [260])]
    job = f"data = {{ x = {X.tolist()}, replicas = {replicas} }}\n"
    job += f'bin = {size}\nautocorrelation = "each point"\n{MODEL}'
    allowed = abic.json("average", abic.write("job.toml", job))
    bins = samples.reshape(-1, size, len(X)).mean(axis=1)
    factors = np.array([wolffs_factor(np.split(point, [260 // size])) for point in bins.T])
    assert allowed["autocorrelation"]["factor"] == approx(factors[2:].max())
    assert factors[:6].min() > 1.5 * factors[6:].max()
    mean = bins.mean(axis=0)
    plain = average(abic, mean + (bins - mean) * factors**0.5, "autocorrelation = false")
    for ours, theirs in zip(allowed["candidates"], plain["candidates"]):
        assert [ours[key] for key in CRITERIA] == approx([theirs[key] for key in CRITERIA])
    assert '"each point"' in abic.refusal("average", "job.toml", "--set", "autocorrelation=each")


def test_the_allowance_is_that_of_wider_independent_samples(abic):
    samples = chain(400, 0.6)
    allowed = average(abic, samples)
    assert "multiplied by" in allowed["notes"][0]
    mean = samples.mean(axis=0)
    wider = mean + (samples - mean) * allowed["autocorrelation"]["factor"] ** 0.5
    plain = average(abic, wider, "autocorrelation = false")
    assert plain["autocorrelation"]["factor"] == 1 and "does not allow" in plain["notes"][0]
    for ours, theirs in zip(allowed["candidates"], plain["candidates"]):
        assert [ours[key] for key in CRITERIA] == approx([theirs[key] for key in CRITERIA])
    # The covariance of a chain is less well known.
    assert allowed["averages"]["PPIC"]["E"]["error"] > plain["averages"]["PPIC"]["E"]["error"]


@pytest.mark.parametrize("size", [2, 5, 10, 40])
def test_bins_neither_hide_the_time_nor_shrink_the_error(abic, size):
    samples = chain(4000, 0.8)
    raw, binned = average(abic, samples), average(abic, samples, f"bin = {size}")
    assert binned["autocorrelation"]["tau_int"] == raw["autocorrelation"]["tau_int"]
    errors = [results["averages"]["PPIC"]["E"]["error"] for results in (raw, binned)]
    assert 0.85 < errors[1] / errors[0] < 1.3


def test_a_slow_mode_under_a_large_common_one_is_found(abic):
    common = 1 + 0.5 * np.random.default_rng(2).normal(size=(1000, 1))
    found = average(abic, chain(1000, 0.7, noise=0.01) * common)["autocorrelation"]
    assert found["factor"] > 3


def test_points_that_no_candidate_keeps_do_not_count(abic):
    samples = draw(300)
    plain = average(abic, samples)
    samples[:, :2] = chain(300, 0.9)[:, :2]
    assert average(abic, samples) == plain


@pytest.mark.parametrize("size, correlation", [(6, 0), (24, 0.999), (300, 0.5)])
def test_independent_samples_are_left_alone(abic, size, correlation):
    job = abic.write("job.toml", f"""
        samples = 300
        sizes = [{size}]
        model = [{{ name = "c", formula = "c", priors = {{ c = [0, 10] }} }}]
        observables = {{ c = "c" }}
        [truth]
        formula = "1"
        x = [1, 2, 3, 4]
        noise = 0.1
        correlation = {correlation}
        observables = {{ c = 1 }}""")
    plain = abic.json("closure", job, "--set", "autocorrelation=false")["rows"]
    assert abic.json("closure", job)["rows"] == plain


def test_replicas_come_from_files_datasets_or_arrays(abic):
    parts = [chain(length, 0.5, seed=length) for length in (103, 62)]
    with h5py.File(abic.folder / "run.h5", "w") as file:
        for i, part in enumerate(parts):
            file[f"r{i}"] = part
            abic.write(f"r{i}.csv", as_table(X, *part))
            abic.write(f"r{i}.data", as_table(*(["pion", *row] for row in part), separator=" "))
    x = "x = { from = 1, to = 12 }"
    forms = ['replicas = ["r0.csv", "r1.csv"]',
             f'replicas = ["r0.data", "r1.data"], {x}',
             f'file = "run.h5", replicas = [{{ dataset = "r0" }}, {{ dataset = "r1" }}], {x}',
             f"replicas = {[part.tolist() for part in parts]}, {x}"]
    found = [abic.json("average", abic.write("job.toml", f"bin = 4\ndata = {{ {form} }}\n{MODEL}"))
             for form in forms]
    assert all(results == found[0] for results in found)
    assert "5 of 165 samples" in found[0]["notes"][0]
    # No bin crosses the join.
    abic.write("job.toml", f"bin = 4\nautocorrelation = false\ndata = {{ {forms[0]} }}\n{MODEL}")
    bins = np.r_[parts[0][:100], parts[1][:60]].reshape(40, 4, -1).mean(axis=1)
    ours = abic.json("average", "job.toml")["averages"]["PPIC"]["E"]
    assert ours == approx(average(abic, bins, "autocorrelation = false")["averages"]["PPIC"]["E"])


@pytest.mark.parametrize("data, cause", [
    ('{ replicas = ["a.csv", "short.csv"] }', "short.csv: has 11 points, but the replica in"),
    ('{ replicas = ["a.csv", "moved.csv"] }', "moved.csv: has other values of x"),
    ('{ replicas = [] }', '"replicas" must be a list'),
    ('{ replicas = "a.csv" }', '"replicas" must be a list'),
    ('{ file = "a.csv", replicas = ["a.csv"] }', "must hold tables"),
    ('{ replicas = [{ replicas = ["a.csv"] }] }', "replicas of replicas"),
])
def test_bad_replicas_are_refused(abic, data, cause):
    abic.write("a.csv", as_table(X, *draw()))
    abic.write("short.csv", as_table(X[1:], *draw()[:, 1:]))
    abic.write("moved.csv", as_table(X + 1, *draw()))
    assert cause in abic.refusal("average", abic.write("job.toml", f"data = {data}\n{MODEL}"))
