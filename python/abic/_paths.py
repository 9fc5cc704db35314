"""Files' names, as the extension takes them."""

from __future__ import annotations

import os
from typing import Any, NamedTuple, Union

from . import _core
from ._errors import InputError

Path = Union[str, bytes, "os.PathLike[Any]"]


def encoded_path(path: Path, place: str) -> bytes:
    try:
        name = os.fsencode(path)
    except (TypeError, UnicodeError):
        name = b""
    if not name or b"\0" in name:
        raise InputError(place, f"must be a path, not {path!r:.60}")
    return name


def switch(value: Any, place: str) -> bool:
    """Text such as "no" would count as true."""
    if not (isinstance(value, int) or getattr(value, "shape", None) == ()) or value not in (0, 1):
        raise InputError(place, "must be True or False")
    return bool(value)


def output_of(path: Path, overwrite: bool) -> _core.Output:
    return _core.Output(encoded_path(path, "output"), switch(overwrite, "overwrite"))


class StoredFile(NamedTuple):
    """A file as it was at one time."""

    path: bytes
    stamp: tuple[int, ...]

    @classmethod
    def now(cls, path: Path) -> StoredFile:
        name = os.path.realpath(os.fsencode(path))
        try:
            status = os.stat(name)
        except OSError:
            return cls(name, ())
        return cls(name, (status.st_ino, status.st_size, status.st_mtime_ns))

    def unchanged_path(self) -> bytes:
        if self != self.now(self.path):
            raise InputError(os.fsdecode(self.path),
                             "has changed or gone since this result was in it; load it again")
        return self.path
