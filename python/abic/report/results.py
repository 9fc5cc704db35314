"""Results as arrays and as groups of them, from a file or from a result in Python."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Mapping, Sequence
from urllib.parse import unquote

import numpy as np

Array = np.ndarray


class InputError(Exception):
    """Something that the user can mend. abic puts the file's name before the message."""


class Group:
    """Members by name. Each is a function that reads it, when it is first asked for."""

    def __init__(self, readers: Mapping[str, Callable[[], Any]], path: str = "",
                 is_empty_list: bool = False) -> None:
        self._readers = readers
        self._path = path
        self._is_empty_list = is_empty_list
        self._members: dict[str, Any] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def __getitem__(self, name: str) -> Any:
        if name not in self._members:
            try:
                self._members[name] = self._readers[name]()
            except (KeyError, OSError, RuntimeError) as cause:
                raise InputError(f"{self._path}/{name} is missing or damaged") from cause
        return self._members[name]

    def records(self, name: str) -> Group | None:
        """A list of records, with an array for each key; or nothing if it is empty or absent."""
        if name not in self or not isinstance(self[name], Group):
            return None
        return None if self[name]._is_empty_list else self[name]

    def texts(self, name: str) -> list[str]:
        return list(self[name])

    def names(self) -> list[str]:
        return list(self._readers)


class Results(Group):
    def __init__(self, readers: Mapping[str, Callable[[], Any]], attributes: Mapping[str, Any],
                 path: str, target: str) -> None:
        super().__init__(readers)
        self.attributes = attributes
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


def in_file(path: str, target: str) -> Results:
    import h5py  # A result in Python is drawn without it.

    def readers(group: h5py.Group) -> dict[str, Callable[[], Any]]:
        # abic percent-encodes the names that HDF5 cannot hold, and writes the empty one as "%".
        return {"" if link == "%" else unquote(link): partial(read, group, link) for link in group}

    def read(group: h5py.Group, link: str) -> Any:
        member = group[link]
        if isinstance(member, h5py.Group):
            return Group(readers(member), member.name, member.attrs.get("records") == 0)
        if h5py.check_string_dtype(member.dtype):
            return member.asstr("utf-8", "replace")[()]
        return member[()]

    try:
        file = h5py.File(path, "r")
        attributes = {name: value.decode(errors="replace") if isinstance(value, bytes) else value
                      for name, value in file.attrs.items()}
        return Results(readers(file), attributes, path, target)
    except (KeyError, OSError, RuntimeError) as cause:
        raise InputError(f"cannot be read: {cause}") from cause


def in_memory(nodes: Mapping[str, Any], attributes: Mapping[str, Any], name: str,
              target: str) -> Results:
    """Of texts and the extension's Nodes, which it gives as their file would."""
    def readers(members: Mapping[str, Any], path: str) -> dict[str, Callable[[], Any]]:
        return {key: partial(read, node, f"{path}/{key}") for key, node in members.items()}

    def read(node: Any, path: str) -> Any:
        if isinstance(node, str):
            return node
        if (members := node.members()) is not None:
            return Group(readers(members, path), path, node.shape()[-1:] == [0])
        array = node.array()
        return array.astype(np.int64 if array.dtype == bool else array.dtype)[()]

    return Results(readers(nodes, ""), attributes, name, target)
