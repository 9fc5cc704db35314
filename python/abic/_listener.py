"""What Python does while the extension works: it shows progress and passes on notes."""

from __future__ import annotations

import atexit
import contextlib
import sys
import threading
import time
import warnings
from typing import Any, Callable, NamedTuple, Union

from ._errors import AbicWarning, with_keywords

FIRST_LINE_SECONDS = 1
FIRST_LOG_SECONDS = 5
LONGEST_LOG_SECONDS = 600


class Progress(NamedTuple):
    """How far a stage of the work is, such as the drawing of samples."""

    unit: str
    done: int
    total: int
    seconds: float
    text: str


ProgressChoice = Union[bool, Callable[[Progress], object]]

_listening: dict[Listener, threading.Thread] = {}
_python_is_ending = threading.Event()


class Listener:
    """For one call of the extension, which it must enclose as a context manager."""

    def __init__(self, progress: ProgressChoice = True) -> None:
        self._progress = progress
        self._line_width = 0
        self._logged_seconds = 0.0
        self._raised_note: AbicWarning | None = None

    def __enter__(self) -> Listener:
        _listening[self] = threading.current_thread()
        try:
            self.poll()
        except BaseException:
            del _listening[self]
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        del _listening[self]

    def poll(self) -> None:
        """Raises whatever should stop the work."""
        if _python_is_ending.is_set() and threading.current_thread().daemon:
            raise SystemExit

    def note(self, text: str) -> None:
        try:
            warnings.warn(with_keywords(text), AbicWarning, stacklevel=_levels_to_caller())
        except AbicWarning as note:
            self._raised_note = self._raised_note or note

    def raise_note(self, result: Any) -> None:
        """Where warnings are errors."""
        if self._raised_note is not None:
            self._raised_note.result = result
            raise self._raised_note

    def show(self, unit: str, done: int, total: int, seconds: float, text: str) -> None:
        if callable(self._progress):
            self._progress(Progress(unit, done, total, seconds, text))
        elif self._progress and not _can_rewrite_a_line():
            self._log(seconds, text)
        elif self._progress and seconds >= FIRST_LINE_SECONDS:
            self._line_width = max(self._line_width, len(text))
            _write("\r" + text.ljust(self._line_width))

    def clear(self) -> None:
        if self._line_width:
            _write("\r" + " " * self._line_width + "\r")
        self._line_width = 0
        self._logged_seconds = 0

    def _log(self, seconds: float, text: str) -> None:
        interval = min(max(self._logged_seconds, FIRST_LOG_SECONDS), LONGEST_LOG_SECONDS)
        if seconds >= self._logged_seconds + interval:
            self._logged_seconds = seconds
            _write(f"abic: {text}\n")


def _levels_to_caller() -> int:
    """The stacklevel, for our own caller, of the first frame outside abic."""
    frame, levels = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, levels = frame.f_back, levels + 1
    return levels


# A standard error that is closed or absent must not end the work.
_UNUSABLE_STREAM = (AttributeError, OSError, ValueError)


def _can_rewrite_a_line() -> bool:
    with contextlib.suppress(*_UNUSABLE_STREAM):
        return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    return False


def _write(text: str) -> None:
    with contextlib.suppress(*_UNUSABLE_STREAM):
        sys.stderr.write(text)
        sys.stderr.flush()


@atexit.register
def _stop_daemon_threads() -> None:
    """Python would end them in the middle of the extension, which aborts the process."""
    _python_is_ending.set()
    while any(thread.daemon and thread.is_alive() for thread in list(_listening.values())):
        time.sleep(0.01)
