"""One function for each command."""

from __future__ import annotations

import math
import numbers
import os
import tempfile
from collections.abc import Mapping
from typing import Any, Union

from . import _core
from ._errors import InputError
from ._job import job_of, with_keys
from ._listener import Listener, ProgressChoice
from ._paths import Path, StoredFile, encoded_path, output_of, switch
from ._result import Result

Job = Union[Path, Mapping[str, Any], None]

# The commands have options for these keys, and with those still store a job's file as it is.
OPTIONS = {"samples", "seed", "optimizer", "sampling", "problem"}


def adjust(job: Job = None, *, output: Path | None = None, overwrite: bool = False,
           comm: Any = None, progress: ProgressChoice = True, **keys: Any) -> Result:
    """Chooses the method covariance by ABIC, and adjusts to the measured residuals.

    Args:
        job: The path of a TOML file, or a dict of its keys. Arrays may stand for files.
        output: A results file to write. It is checked before the work starts.
        overwrite: Whether to replace an output that the same command did not write.
        comm: An mpi4py communicator, all of whose ranks make this call. Only rank 0's other
            arguments count, and the other ranks get None.
        progress: Whether long work shows progress on stderr, or a function that takes a Progress.
        **keys: They replace the job's keys, and None removes one. A key may be dotted, as in
            **{"model.scale.nugget": 0}. `problem` is a path, a dict of arrays under the problem
            file's names, or what import_problem() returned.

    Raises:
        InputError: A key, an array or a file is wrong.
        RunError: The machine failed, as with a full disk.
    """
    return _run("adjust", job, keys, output, overwrite, comm, progress)


def study(job: Job = None, *, output: Path | None = None, overwrite: bool = False,
          keep_samples: bool = False, checkpoint_seconds: float | None = None, comm: Any = None,
          progress: ProgressChoice = True, **keys: Any) -> Result:
    """Measures by Monte Carlo how well each model of the method covariance adjusts.

    It takes the arguments of adjust(), and:

    Args:
        output: It also gets checkpoints, one of them on Ctrl-C. A run goes on from what it holds.
        overwrite: Whether to start again, whatever the output holds.
        keep_samples: Whether the output gets every sample and its fits.
        checkpoint_seconds: The time between checkpoints; by default a minute.
    """
    return _run("study", job, keys, output, overwrite, comm, progress, keep_samples,
                checkpoint_seconds)


def average(job: Job = None, *, output: Path | None = None, overwrite: bool = False,
            comm: Any = None, progress: ProgressChoice = True, **keys: Any) -> Result:
    """Fits many models on many ranges, and averages them by BAIC, BPIC and PPIC.

    It takes the arguments of adjust(). `data` may be {"x": x, "samples": y}, with a sample in each
    row of y.
    """
    return _run("average", job, keys, output, overwrite, comm, progress)


def closure(job: Job = None, *, output: Path | None = None, overwrite: bool = False,
            checkpoint_seconds: float | None = None, comm: Any = None,
            progress: ProgressChoice = True, **keys: Any) -> Result:
    """Tests an average on many synthetic data sets from a known truth.

    It takes the arguments of study(), but for keep_samples.
    """
    return _run("closure", job, keys, output, overwrite, comm, progress, False, checkpoint_seconds)


def import_problem(job: Job = None, *, output: Path | None = None, overwrite: bool = False,
                   comm: Any = None, progress: ProgressChoice = True, **keys: Any) -> Result:
    """Makes a problem of sensitivities, covariances and a table of benchmarks.

    It takes the arguments of adjust(). The result may be the `problem` of adjust() and study().
    """
    return _run("import", job, keys, output, overwrite, comm, progress)


def export(source: Any, output: Path, *, ace: Any = None, covariance: Any = None,
           overwrite: bool = False, progress: ProgressChoice = True) -> Result:
    """Writes an adjustment's factors, ACE files and covariance, and says what they lack.

    Args:
        source: What adjust() returned, or its results file. Or factors to apply to ACE files: a
            CSV file, a dict of its columns, or a DataFrame.
        output: The folder to write into.
        ace: The ACE files to adjust: a path, a folder or a wildcard, or a list of them.
        covariance: The nuclides of the ERRORR tape, as ["U-235", "U-238"], or "all".
        overwrite: Whether to replace files that exist. An input is never replaced.
    """
    encoded_path(output, "output")
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(source, Result):
            source = source._adjustment_file(os.path.join(scratch, "adjusted.h5"))
        if source is None:
            raise InputError("source", "must be an adjustment, a path or a table, not None")
        keys = {"source": source, "ace": ace, "covariance": covariance}
        return _run("export", None, keys, output, overwrite, None, progress)


def load(path: Path) -> Result:
    """Reads a results file, a checkpoint or a problem file, of this release or an earlier one."""
    name = encoded_path(path, "path")
    file = StoredFile.now(name)
    with Listener() as listener:
        return Result(_core.load(name, listener), file, is_loaded=True)


def _run(command: str, job: Job, keys: Mapping[str, Any], output: Path | None, overwrite: bool,
         comm: Any, progress: ProgressChoice, keep_samples: bool = False,
         checkpoint_seconds: float | None = None) -> Any:
    # The extension calls this on the root, and passes what it raises to all ranks.
    def make_request() -> _core.Request:
        whole, text = _job_with_text(job, keys)
        return _core.Request(whole, text, None if output is None else output_of(output, overwrite),
                             switch(keep_samples, "keep_samples"), _seconds(checkpoint_seconds))

    with Listener(progress) as listener:
        native = _core.run(command, make_request, _handle_of(comm), listener)
    if native is None:
        return None
    result = Result(native, None if output is None else StoredFile.now(output), is_loaded=False)
    listener.raise_note(result)
    return result


def _job_with_text(job: Job, keys: Mapping[str, Any]) -> tuple[_core.JobValue, str | None]:
    """The text is what the results record as the job, where that is not the whole job's."""
    single = (str, os.PathLike, numbers.Real)
    options = {key: value for key, value in keys.items()
               if key in OPTIONS and isinstance(value, single) and isinstance(job, single)}
    stated = with_keys(job_of(job), {key: keys[key] for key in keys if key not in options})
    return with_keys(stated, options), stated.source_text() if options else None


def _seconds(value: Any) -> float | None:
    if value is None:
        return None
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
        raise InputError("checkpoint_seconds", "must be a number that is not negative")
    return float(value)


def _handle_of(comm: Any) -> int | None:
    if comm is None:
        return None
    if not (hasattr(comm, "py2f") and hasattr(comm, "Barrier")) or isinstance(comm, type):
        raise InputError("comm", "must be a communicator of mpi4py")
    # mpi4py ends the process if it is asked for a handle while MPI is not running.
    from mpi4py import MPI
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise InputError("comm", "cannot be used, since MPI is not running")
    return comm.py2f()
