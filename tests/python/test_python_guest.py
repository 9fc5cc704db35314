"""abic in someone else's process: signals, threads, warnings, shared libraries and MPI."""

import io
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from python_support import JOBS, LEVEL, PAPER, PROBLEM, SAMPLES, run, start, timeless

import abic

ENDLESS = 10**12
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", "3"]


class Enough(Exception):
    pass


def stop(progress):
    raise Enough(progress)


def test_import_is_light_and_starts_no_mpi():
    run("""
        import sys
        abic.study(PAPER, samples=10).to_dict()
        assert not {"matplotlib", "h5py", "pandas", "mpi4py", "scipy"} & set(sys.modules)
        import mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        assert not MPI.Is_initialized()
        try:
            abic.study(PAPER, comm=MPI.COMM_WORLD)
        except abic.InputError as error:
            assert "not running" in error.cause
        else:
            sys.exit(1)
    """)


def test_pip_has_the_programs_version():
    assert f'version = "{abic.__version__}"' in (JOBS.parent / "pyproject.toml").read_text()


def test_settings_stay_as_they_were(program):
    run("""
        import ctypes, logging, os, re, warnings
        import matplotlib.figure
        blas = ctypes.CDLL("libopenblas.so.0")
        blas.openblas_set_num_threads(2)
        matplotlib.rcParams["font.size"] = 17

        def settings():
            signals = re.findall("Sig(?:Blk|Ign|Cgt).*", open("/proc/self/status").read())
            return (signals, blas.openblas_get_num_threads(), list(warnings.filters),
                    dict(dict.items(matplotlib.rcParams)), dict(os.environ),
                    logging.getLogger("matplotlib").level, logging.root.manager.disable)

        before = settings()
        abic.study(PAPER, samples=10, output="r.h5")
        result = abic.average(JOBS + "/average/fits.toml")
        result.report("r.html", figures="f", format="png")
        result.figures()["candidates1"].savefig("f.png")
        assert settings() == before
    """)


@pytest.mark.parametrize("first", ["pass", "import h5py"])
def test_h5py_works_whichever_comes_first(program, first):
    import h5py
    with h5py.File("p.h5", "w") as file:
        for name, values in PROBLEM.items():
            file.create_dataset(name, data=values, compression="lzf", chunks=values.shape)
    _, err = run(f"""
        {first}
        abic.adjust(problem="p.h5", output="r.h5")
        import h5py
        with h5py.File("new.h5", "w") as file:
            zeros = file.create_dataset("zeros", data=[0.0] * 10_000, compression="lzf")
            file.flush()
            assert 0 < zeros.id.get_storage_size() < 10_000
            assert file.get("absent") is None
        with h5py.File("p.h5"):
            abic.adjust(problem="p.h5")
    """)
    assert "HDF5-DIAG" not in err


LONG_CALLS = {
    "study": f"abic.study(PAPER, samples={ENDLESS}, output='r.h5', progress=tell)",
    "closure": f"abic.closure(JOBS + '/closure/exponential.toml', samples={ENDLESS}, "
               "output='r.h5', progress=tell)",
    "average": "abic.average(JOBS + '/average/correlator.toml', progress=tell, "
               "**{'model.1.x_max': {'from': 12, 'to': 16, 'points': 50_000}})",
}


@pytest.mark.parametrize("command", LONG_CALLS)
def test_ctrl_c_raises_and_leaves_a_checkpoint(program, command):
    with start(f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def tell(progress):
            print("working", flush=True)
        try:
            {LONG_CALLS[command]}
        except KeyboardInterrupt as interruption:
            print(interruption)
        print(abic.study(PAPER, samples=7).samples)
    """) as process:
        assert process.stdout.readline() == "working\n"
        process.send_signal(signal.SIGINT)
        *_, message, samples = process.communicate(timeout=60)[0].splitlines()
    assert message.startswith("stopped") and samples == "7"
    if command != "average":
        checkpoint = abic.load("r.h5")
        assert not checkpoint.finished and f"with {checkpoint.samples} of" in message


def test_other_threads_run_meanwhile_and_any_exception_stops_the_work(program):
    has_started, has_run = threading.Event(), threading.Event()

    def show(progress):
        has_started.set()
        if has_run.is_set():
            stop(progress)

    with ThreadPoolExecutor() as pool:
        future = pool.submit(abic.study, PAPER, samples=ENDLESS, output="r.h5", progress=show)
        assert has_started.wait(60)
        abic.study(PAPER, samples=10)
        has_run.set()
        (progress,) = future.exception(60).args
    assert (progress.unit, progress.total) == ("samples", ENDLESS)
    assert abic.load("r.h5").samples >= progress.done > 0


@pytest.mark.filterwarnings("ignore::abic.AbicWarning")
def test_threads_get_the_same_bits(program):
    def work(number):
        results = [abic.study(PAPER, samples=3000), abic.adjust(problem=PROBLEM),
                   abic.average(JOBS / "average/correlator.toml")]
        for kind, result in enumerate(results):
            result.save(f"{number}-{kind}.h5")
        return [abic.load(f"{number}-{kind}.h5").to_dict() for kind in range(3)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [work(4)] * 4


def test_python_may_end_while_a_daemon_thread_works():
    assert run(f"""
        import threading
        working = threading.Event()
        keys = dict(samples={ENDLESS}, progress=lambda progress: working.set())
        threading.Thread(target=abic.study, args=[PAPER], kwargs=keys, daemon=True).start()
        working.wait()
    """) == ("", "")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_suits_the_stream(monkeypatch, is_terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

        def flush(self):
            raise Enough

    monkeypatch.setattr(abic._listener, "FIRST_LOG_SECONDS", 0.1)
    monkeypatch.setattr(sys, "stderr", Stream())
    with pytest.raises(Enough):
        abic.study(PAPER, samples=ENDLESS)
    shown = sys.stderr.getvalue()
    assert f"of {ENDLESS} samples" in shown
    assert shown.endswith(" \r") if is_terminal else shown.startswith("abic: ")


def test_notes_are_warnings_at_the_callers_line():
    with pytest.warns(abic.AbicWarning) as caught:
        result = abic.study(PAPER, samples=10, precision=1e-9)
    assert [str(warning.message) for warning in caught] == result.notes
    assert {warning.filename for warning in caught} == {__file__}


def test_warnings_as_errors_lose_no_work(program):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(abic.AbicWarning) as caught:
            abic.study(PAPER, samples=10, precision=1e-9, output="r.h5")
    assert caught.value.result.samples == 10 and abic.load("r.h5").finished


@pytest.mark.parametrize("size", [0, 3000, 20_000])
def test_full_disk_raises_and_leaves_nothing(program, size):
    _, err = run(f"""
        import resource
        import h5py
        result = abic.study(PAPER, samples=10)
        average = abic.average(JOBS + "/average/correlator.toml")
        average.figures()
        resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))
        for write in (result.save, average.save, average.report):
            try:
                write("out")
            except abic.RunError as error:
                assert str(error).startswith("out: cannot be written"), error
                assert "too large" in str(error), error
    """)
    assert list(program.folder.iterdir()) == [] and "HDF5" not in err


def test_communicator_gives_the_same_bits_and_shares_errors(program):
    expected = [timeless(abic.study(PAPER, samples=5000).to_dict()),
                abic.average(LEVEL, data=SAMPLES).to_dict()]
    program.write("inputs", repr((LEVEL, SAMPLES.tolist())))
    run("""
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        level, samples = eval(open("inputs").read())
        for job in ("absent.toml", {"seed": object()}, {"problem": "synthetic", "model": 3}):
            try:
                abic.study(PAPER if world.rank else job, comm=world)
            except abic.InputError as error:
                assert len(set(world.allgather(str(error)))) == 1
            else:
                world.Abort(1)
        # Its root is the last rank.
        comm = world.Split(0, -world.rank)
        results = [abic.study(PAPER, samples=5000, comm=comm),
                   abic.average(level, data=samples, comm=comm),
                   abic.import_problem(JOBS + "/criticality/import.toml", comm=comm)]
        if comm.rank == 0:
            open("results", "w").write(repr([result.to_dict() for result in results[:2]]))
        else:
            assert results == [None] * 3
    """, *MPIRUN)
    assert list(map(timeless, eval(open("results").read()))) == expected
