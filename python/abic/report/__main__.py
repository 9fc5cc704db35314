"""What `abic report` runs: RESULTS FOLDER FORMAT TARGET, of which the last two may be empty.

It writes page.html and figures/ in the folder or, if it cannot, the cause on standard output. An
old Python must be able to parse this file, so that it can say that it is too old.
"""

import importlib
import logging
import os
import signal
import sys
from pathlib import Path

BAD_INPUT = 2
UNFIT_PYTHON = 3
UNWRITABLE = 4


def require_libraries() -> None:
    if sys.version_info < (3, 9):
        raise ImportError("it is older than 3.9")
    if importlib.import_module("matplotlib").__version_info__ < (3, 6):
        raise ImportError("its matplotlib is older than 3.6")
    importlib.import_module("h5py")


def fail(cause: object, status: int) -> int:
    sys.stdout.buffer.write(str(cause).encode(errors="replace"))
    return status


def main(source: str, folder: str, figure_format: str, target: str) -> int:
    try:
        require_libraries()
    except Exception as cause:  # Libraries that do not match each other raise all kinds.
        return fail(cause, UNFIT_PYTHON)

    from . import pages, results

    try:
        pages.page_of(results.in_file(source, target)).write(folder, figure_format)
    except results.InputError as cause:
        return fail(cause, BAD_INPUT)
    except OSError as cause:
        return fail(cause.strerror or cause, UNWRITABLE)
    except Exception as cause:  # Values that no run of abic gives, or too little memory.
        return fail(repr(cause), 1)
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # On a full disk matplotlib complains of its cache of fonts, which it can do without.
    logging.disable(logging.WARNING)
    # Results are replaced whole and never changed, and some cluster file systems have no locks.
    os.environ.update(HDF5_USE_FILE_LOCKING="FALSE", MPLBACKEND="agg", OPENBLAS_NUM_THREADS="1")
    # As a package of its own, since this Python may be unable to load the rest of abic.
    sys.path[0] = str(Path(__file__).absolute().parent.parent)
    __package__ = "report"
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4]))
