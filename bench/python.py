"""Benchmarks of the Python package. Each runs a script, so that its memory is its own."""

import sys
from collections.abc import Iterator
from pathlib import Path

from common import ROOT, Bench, Line, Timing, duration

JOBS = ROOT / "jobs"
SMALL_CALLS = {
    "`adjust` of 12 experiments and 40 parameters, with `stated`": """
random = numpy.random.default_rng(0).normal
problem = dict(sensitivity=random(size=(12, 40)), target_sensitivity=random(size=(1, 40)),
               prior_covariance=numpy.cov(random(size=(40, 200))), residual=random(size=12),
               experiment_covariance=numpy.eye(12), method_covariance=numpy.eye(12))
call = lambda: abic.adjust(problem=problem, model=[{"name": "stated", "kind": "fixed"}]).rows
""",
    "`average` of 10 candidates on 120 samples": f"""
table = numpy.loadtxt("{JOBS}/average/correlator.csv", delimiter=",")
model = dict(name="one state", formula="A*exp(-E*x)", priors=dict(A=[2, 5], E=[0.8, 0.5]),
             x_min=range(4, 14))
call = lambda: abic.average(data=dict(x=table[0], samples=table[1:]), model=[model],
                            observables=dict(E="E")).averages
""",
}
MANY_CANDIDATES = """
model = dict(name="level", formula="a", priors=dict(a=[0, 10]),
             x_min={"from": 0, "to": 1, "points": 1000}, x_max={"from": 2, "to": 3, "points": 500})
points = dict(x=range(4), mean=[1] * 4, sd=[1] * 4)
abic.average(data=dict(points=points), model=[model], observables=dict(a="a"),
             progress=False).save("many.h5")
"""


def script(bench: Bench, text: str) -> Timing:
    package = Path(bench.program).parent / "python"
    return bench.time(["env", f"PYTHONPATH={package}", sys.executable, "-W", "ignore", "-c",
                       f"import abic, numpy, timeit\n{text}"])


def python(bench: Bench) -> Iterator[Line]:
    for work, text in SMALL_CALLS.items():
        timing = script(bench, text + "print(min(timeit.repeat(call, number=5, repeat=100)) / 5)")
        seconds = duration(float(timing.output))
        yield Line(f"From Python, {work}", seconds, "", seconds)

    job, few, many = JOBS / "paper.toml", 10_000, 2_000_000
    ours = bench.marginal(
        lambda n: script(bench, f"abic.study('{job}', samples={n}, progress=False)"), few, many)
    command = bench.marginal(lambda n: bench.run("study", job, "--samples", n), few, many)
    yield Line("From Python, a sample of the paper's job", duration(ours),
               f"The command: {duration(command)}", f"{ours / command:.2f} times the time")

    peak = f"{script(bench, MANY_CANDIDATES).peak_mib:.0f} MiB"
    yield Line("From Python, 500,000 candidates, saved", peak, "", peak)


BENCHMARKS = {"python": python}
