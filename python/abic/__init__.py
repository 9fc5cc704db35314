"""Model choice by information criteria, tested by Monte Carlo.

Each function does what the command of its name does. It takes a job as a path or as a dict of the
job's keys, in which arrays may stand for files, and keywords that replace those keys:

    result = abic.adjust(problem="problem.h5")
    result.targets["shift"]

docs/python.md is the manual.
"""

from . import _core
from ._columns import Columns
from ._commands import adjust, average, closure, export, import_problem, load, study
from ._errors import AbicWarning, InputError, RunError
from ._listener import Progress
from ._result import Result

__version__: str = _core.VERSION
__all__ = ["adjust", "study", "average", "closure", "import_problem", "export", "load", "Result",
           "Columns", "Progress", "InputError", "RunError", "AbicWarning"]

# Tracebacks and pickles then have the public names.
for _class in (Result, Columns, Progress, InputError, RunError, AbicWarning):
    _class.__module__ = __name__
