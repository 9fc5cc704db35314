"""Reads a results file as arrays and as groups of them."""

from __future__ import annotations

from typing import Any, Sequence
from urllib.parse import unquote

import h5py
import numpy as np

Array = np.ndarray


class InputError(Exception):
    """Something that the user can mend. abic puts the file's name before the message."""


class Group:
    """An HDF5 group whose members are read when they are first asked for."""

    def __init__(self, group: h5py.Group) -> None:
        self._group = group
        # abic percent-encodes the names that HDF5 cannot hold, and writes the empty one as "%".
        self._links = {"" if link == "%" else unquote(link): link for link in group}
        self._members: dict[str, Any] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._links

    def __getitem__(self, name: str) -> Any:
        if name not in self._members:
            try:
                self._members[name] = _value_of(self._group[self._links[name]])
            except (KeyError, OSError, RuntimeError) as cause:
                path = f"{self._group.name.rstrip('/')}/{name}"
                raise InputError(f"{path} is missing or damaged") from cause
        return self._members[name]

    def records(self, name: str) -> Group | None:
        """A list of records, with an array for each key; or nothing if it is empty or absent."""
        if name not in self or not isinstance(self[name], Group):
            return None
        return None if self[name]._group.attrs.get("records") == 0 else self[name]

    def texts(self, name: str) -> list[str]:
        return list(self[name])

    def names(self) -> list[str]:
        return list(self._links)


class Results(Group):
    def __init__(self, path: str, target: str) -> None:
        try:
            file = h5py.File(path, "r")
            super().__init__(file)
            self.attributes = {name: _decoded(value) for name, value in file.attrs.items()}
        except (KeyError, OSError, RuntimeError) as cause:
            raise InputError(f"cannot be read: {cause}") from cause
        self.path = path
        self.is_finished = self.attributes.get("finished", 1) == 1
        self._target = target

    def in_detail(self, names: Sequence[str], most: int) -> list[int]:
        """The positions of the targets or observables that get figures of their own."""
        if not self._target:
            return list(range(min(most, len(names))))
        if self._target not in names:
            known = ", ".join(f'"{name}"' for name in names[:20])
            raise InputError(f'has no target or observable "{self._target}"; it has {known}')
        return [list(names).index(self._target)]


def smallest(values: Array, most: int) -> Array:
    """The positions of at most so many of the smallest values, in their own order."""
    return np.sort(np.argsort(values, kind="stable")[:most])


def _decoded(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _value_of(member: h5py.Group | h5py.Dataset) -> Any:
    if isinstance(member, h5py.Group):
        return Group(member)
    if h5py.check_string_dtype(member.dtype):
        return member.asstr("utf-8", "replace")[()]
    return member[()]
