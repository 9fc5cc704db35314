"""The parts of a result as NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._core import Node


class Columns(dict[str, Any]):
    """A list of records, as a dict with a read-only array for each key.

    The first axis of each array is the list. Lists within the records add axes, on which the
    shorter ones are padded with NaN, zero or empty text. Records within them are Columns again.
    """

    _node: Node
    # How many axes belong to lists around this one.
    _enclosing: int

    def flat(self) -> dict[str, np.ndarray]:
        """Columns with one cell for each record, which pandas.DataFrame always takes.

        Keys within keys are joined, as in "weights.BAIC". A list within a record is one cell,
        without its padding.
        """
        return dict(self._flat_columns("", []))

    def _flat_columns(self, prefix: str,
                      paddings: list[tuple[int, Node]]) -> Iterator[tuple[str, np.ndarray]]:
        paddings = [*paddings, (self._enclosing, self._node)]
        nodes = self._node.members() or {}
        for key, column in self.items():
            if isinstance(column, Columns):
                yield from column._flat_columns(f"{prefix}{key}.", paddings)
            elif key in nodes and column.ndim > 1:
                own = (len(self._node.shape()), nodes[key])
                yield prefix + key, _cells(column, [*paddings, own])
            else:
                yield prefix + key, column


def _cells(column: np.ndarray, paddings: list[tuple[int, Node]]) -> np.ndarray:
    """Each padding is an axis, and the node that has the true lengths along it."""
    lengths = {axis: np.reshape(node.lengths(), column.shape[:axis])
               for axis, node in paddings if node.lengths()}

    def cell(position: tuple[int, ...]) -> Any:
        axis = len(position)
        values = column[position][:lengths[axis][position] if axis in lengths else None]
        if axis < max(lengths, default=0):
            return [cell((*position, i)) for i in range(len(values))]
        return values

    cells = np.empty(len(column), object)
    for row in range(len(column)):
        cells[row] = cell((row,))
    return cells


def value_of(node: Node, enclosing: int = 0) -> Any:
    """A single value, a list of texts, an array, a dict or Columns."""
    members, axes = node.members(), len(node.shape())
    if members is None:
        array = node.array()
        is_plain = axes == 0 or (axes == 1 and enclosing == 0 and array.dtype == object)
        return array.tolist() if is_plain else array
    values = {key: value_of(member, axes) for key, member in members.items()}
    if axes == 0:
        return values
    columns = Columns(values)
    columns._node, columns._enclosing = node, enclosing
    return columns
