"""What abic average and closure do when memory is short, on one rank or on all."""

import os
import resource

import numpy as np
import pytest
from averaging_support import MODEL, X, as_table, draw
from conftest import IS_SANITIZED

LIMIT = 450 << 20
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
LEVEL = """
[[model]]
name = "level"
formula = "a"
priors = { a = [0, 10] }
"""
LARGE_CLOSURE = f"""
sizes = [2e6]
observables.a = "a"
truth = {{ formula = "1", x = {{ from = 1, to = 10 }}, noise = 1, observables.a = 1 }}
{LEVEL}
"""


@pytest.fixture(autouse=True)
def without_sanitizer():
    if IS_SANITIZED:
        pytest.skip("AddressSanitizer cannot start under a limit on memory, and takes its own")


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT, LIMIT))


def write_job(abic, ranges, observables=1, more=""):
    """Of a constant, fitted to four means on so many ranges."""
    abic.write("points.csv", as_table(["x", "mean", "sd"], *[(x, 1, 1) for x in range(4)]))
    bounds = f"x_max = {{ from = 1, to = 3, points = {ranges} }}\n"
    named = "".join(f'observables.a{i} = "a"\n' for i in range(observables))
    return abic.write("job.toml", f'data.points = "points.csv"\n{named}{LEVEL}{bounds}{more}')


def peak_bytes(abic, *words):
    with abic.start(*words, env=ONE_THREAD) as process:
        while process.stdout.buffer.read(1 << 20):
            pass
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return 1024 * usage.ru_maxrss


@pytest.mark.parametrize("form", [(), ("--json",), ("--output", "results.h5")])
def test_a_candidate_takes_a_few_hundred_bytes(abic, form):
    few = peak_bytes(abic, "average", write_job(abic, 2), *form)
    many = peak_bytes(abic, "average", write_job(abic, 100_000), *form)
    assert (many - few) / 100_000 < 450


def test_many_candidates_times_observables_are_refused_with_the_size(abic):
    job = write_job(abic, 1_000_000, observables=10)
    message = abic.refusal("average", job, preexec_fn=limit_memory, env=ONE_THREAD)
    assert "of 1000000 candidates with 10 observables on 4 points, needs about" in message


def test_a_long_formula_on_a_large_grid_takes_little_memory(abic):
    job = write_job(abic, 2, more="[grid]\nx = { from = 0, to = 1, points = 1e5 }").read_text()
    terms = " + ".join(f"a/({i} + x)" for i in range(1, 500))
    abic.write("job.toml", job.replace('formula = "a"', f'formula = "{terms}"'))
    results = abic.json("average", "job.toml", preexec_fn=limit_memory, env=ONE_THREAD)
    (function,) = results["functions"]
    shape = (1 / np.add.outer(function["x"][::9999], range(1, 500))).sum(axis=1)
    means = np.array(function["BAIC"]["mean"][::9999])
    assert means / means[0] == pytest.approx(shape / shape[0], rel=1e-12)


@pytest.mark.parametrize("limited_rank", [0, 1])
@pytest.mark.parametrize("command", ["average", "closure"])
def test_one_rank_that_is_short_of_memory_stops_them_all(abic, command, limited_rank):
    if command == "average":
        abic.write("samples.csv", as_table(range(4000), *[[i] * 4000 for i in range(3)]))
        abic.write("job.toml", f'data = "samples.csv"\nobservables.a = "a"\n{LEVEL}')
    else:
        abic.write("job.toml", LARGE_CLOSURE)
    # Open MPI tells each process its rank.
    abic.write("limited.sh", f"""
        [ "$OMPI_COMM_WORLD_RANK" = {limited_rank} ] && ulimit -d {LIMIT >> 10}
        exec "$@"
    """)
    message = abic.refusal(command, "job.toml", ranks=2, wrapper=("sh", "limited.sh"),
                           env=ONE_THREAD)
    assert "needs about" in message and "MiB can be had here" in message


def test_a_failure_on_the_root_after_the_fits_stops_all_ranks(abic):
    abic.write("samples.csv", as_table(X, *draw()))
    abic.write("job.toml", 'data = "samples.csv"\n' + MODEL.replace("A*exp", "log(-1 - A^2)*exp"))
    assert "every fit failed" in abic.refusal("average", "job.toml", ranks=3)
