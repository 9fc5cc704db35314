"""Turns what users hold, from dicts to data frames, into the extension's JobValue."""

from __future__ import annotations

import decimal
import numbers
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, ValuesView
from typing import Any

import numpy as np

from ._core import JobValue, require_memory
from ._errors import InputError
from ._paths import encoded_path
from ._result import Result

# A job's own keys nest five deep.
DEEPEST = 32
# Up to here a double holds every whole number.
EXACT_INTEGERS = 2**53
# About what an item of a list takes as a JobValue.
BYTES_PER_ITEM = 400
# What a second stage reads of an average's results.
FIRST_RESULT_KEYS = ("criterion", "observables", "averages", "observable_covariance", "samples",
                     "autocorrelation", "data_checksums", "influences")


def job_of(job: Any) -> JobValue:
    """Of a path, a mapping or None."""
    if job is None or isinstance(job, Mapping):
        return _table(({} if job is None else job).items(), "job", 0)
    if not isinstance(job, (str, bytes, os.PathLike)):
        raise InputError("job", f"must be a path or a dict, not {_kind(job)}")
    return JobValue.read(encoded_path(job, "job"))


def with_keys(job: JobValue, keys: Mapping[str, Any]) -> JobValue:
    for key, value in keys.items():
        place = _text(key, "a keyword")
        job = job.with_key(key, None if value is None else _entry(key, value, place, 1))
    return job


def _entry(key: str, value: Any, place: str, depth: int) -> JobValue:
    if depth == 1 and key.lower() == "problem" and isinstance(value, Mapping):
        value = _without_labels(value, place, {}, depth)
    if key.lower() in ("compare", "adjust.compare") and isinstance(value, (Mapping, list, tuple)):
        value = [_without_labels(one, place, {}, depth) if isinstance(one, Mapping) else one
                 for one in ([value] if isinstance(value, Mapping) else value)]
    if key.lower().rpartition(".")[2] == "result":
        value = _first_result(value, place)
    return _value(value, place, depth)


def _first_result(value: Any, place: str) -> Any:
    """An average's results, without the candidates, of which there may be a million."""
    if isinstance(value, (list, tuple, ValuesView)):
        return [item if isinstance(item, (list, tuple)) else _first_result(item, place)
                for item in value]
    if isinstance(value, Result):
        return value._as_first_result(FIRST_RESULT_KEYS, place)
    if isinstance(value, Mapping) and "averages" in value:
        return {key: value[key] for key in FIRST_RESULT_KEYS if key in value}
    return value


def _value(value: Any, place: str, depth: int) -> JobValue:
    _require_shallow(place, depth)
    if isinstance(value, (str, bytes, os.PathLike)):
        return JobValue.text(_text(value, place), place)
    if isinstance(value, (bool, np.bool_)):
        return JobValue.boolean(bool(value), place)
    if isinstance(value, (int, np.integer)) and -2**63 <= int(value) < 2**63:
        return JobValue.integer(int(value), place)
    if isinstance(value, (float, numbers.Real, decimal.Decimal)):
        return JobValue.number(_float(value, place), place)
    if isinstance(value, Result):
        return value._as_problem(place)
    if isinstance(value, Mapping):
        return _table(value.items(), place, depth)
    if isinstance(value, (Sequence, MappingView)):
        return _list(value, place, depth)
    if _is_pandas(value, "DataFrame"):
        return _frame(value, place, depth)
    if isinstance(value, numbers.Complex):
        raise InputError(place, "must be a real number")
    if hasattr(value, "__array__") or hasattr(value, "toarray"):
        return _array(_as_array(value, place), place, depth)
    raise InputError(place, f"must be text, a number, an array or a dict, not {_kind(value)}")


def _table(entries: Iterable[tuple[Any, Any]], place: str, depth: int) -> JobValue:
    table: dict[str, JobValue] = {}
    for key, value in entries:
        if not isinstance(key, (str, bytes, numbers.Real)):
            raise InputError(place, f"has a key that is {_kind(key)}, not text or a number")
        name = str(key) if isinstance(key, numbers.Real) else _text(key, place)
        if name in table:
            raise InputError(place, f'has the key "{name}" twice')
        if value is not None:
            table[name] = _entry(name, value, f'{place}["{name}"]', depth + 1)
    return JobValue.table(list(table.items()), place)


def _list(items: Any, place: str, depth: int) -> JobValue:
    """None in a list is a missing value, as NaN is."""
    try:
        require_memory(BYTES_PER_ITEM * len(items), place)
    except OverflowError:
        raise InputError(place, "is too long") from None
    if len(items) > 0 and all(isinstance(item, (float, complex, np.inexact)) for item in items):
        return JobValue.array(np.array(list(items)), place)
    return JobValue.items([_value(np.nan if item is None else item, f"{place}[{i}]", depth + 1)
                           for i, item in enumerate(items)], place)


def _as_array(value: Any, place: str) -> np.ndarray:
    """Of an array, a series, an h5py dataset, a sparse matrix and the like."""
    try:
        # A dataset or a broadcast array can be far larger than the memory.
        require_memory(8 * np.prod(getattr(value, "shape", ()), dtype=float), place)
        if _is_pandas(value, "Series", "Index", "DataFrame"):
            array, is_missing = value.to_numpy(), np.asarray(value.isna())
            return np.where(is_missing, np.nan, array) if array.dtype == object else array
        return np.asanyarray(value.toarray() if hasattr(value, "toarray") else value)
    except InputError:
        raise
    except (TypeError, ValueError, OSError, RuntimeError) as cause:
        raise InputError(place, f"cannot be read as an array: {cause}") from cause


def _array(array: np.ndarray, place: str, depth: int) -> JobValue:
    kind = array.dtype.kind
    if array.dtype.names:
        return _table(((name, array[name]) for name in array.dtype.names), place, depth)
    if kind in "MmV":
        raise InputError(place, f"must hold numbers or text, not {array.dtype}")
    is_inexact = kind in "iu" and array.size > 0 and (
        array.max() > EXACT_INTEGERS or array.min() < -EXACT_INTEGERS)
    if kind not in "iufc" or array.ndim == 0 or is_inexact:
        require_memory(BYTES_PER_ITEM * array.size, place)
        return _value(array.tolist(), place, depth + 1)
    if np.ma.isMaskedArray(array):
        array = np.where(np.ma.getmaskarray(array), np.nan, np.asarray(array))
    return JobValue.array(np.asarray(array), place)


def _frame(frame: Any, place: str, depth: int) -> JobValue:
    """A table of its columns, after its index if that says something; or, with no labels, rows."""
    labels = list(frame.columns)
    columns = [(label, frame.iloc[:, i]) for i, label in enumerate(labels)]
    if not all(isinstance(label, numbers.Real) for label in labels):
        index = frame.index
        name = "name" if index.name is None else index.name
        if name not in labels and (index.name is not None or _are_texts(index)):
            columns.insert(0, (name, index))
    elif _is_pandas(frame.columns, "RangeIndex") and labels == list(range(len(labels))):
        return _array(_as_array(frame, place), place, depth)
    return _table(columns, place, depth)


def _without_labels(problem: Mapping[Any, Any], place: str,
                    orders: dict[frozenset[str], tuple[list[str], str]], depth: int) -> Any:
    """A problem's arrays go by position, so the same labels must be in one order everywhere."""
    _require_shallow(place, depth)
    plain = dict(problem)
    for key, value in plain.items():
        here = f'{place}["{key}"]'
        for labels in _labels_of(key, value):
            order, first = orders.setdefault(frozenset(labels), (labels, here))
            if labels != order:
                raise InputError(here, f"has its labels in another order than {first}")
        if isinstance(value, Mapping):
            plain[key] = _without_labels(value, here, orders, depth + 1)
        elif _is_pandas(value, "DataFrame") and key != "parameters":
            plain[key] = _as_array(value, here)
    return plain


def _labels_of(key: Any, value: Any) -> Iterator[list[str]]:
    axes = value.axes if _is_pandas(value, "Series", "DataFrame") else []
    if str(key).endswith(("_names", "name")) and isinstance(value, (list, tuple, np.ndarray)):
        axes = [np.ravel(value) if isinstance(value, np.ndarray) else value]
    return (list(axis) for axis in axes if _are_texts(axis))


def _are_texts(labels: Iterable[Any]) -> bool:
    return all(isinstance(label, str) for label in labels)


def _is_pandas(value: Any, *classes: str) -> bool:
    """Whoever holds one has imported pandas, so we need not."""
    pandas = sys.modules.get("pandas")
    return any(isinstance(value, getattr(pandas, name, ())) for name in classes)


def _text(value: str | bytes | os.PathLike[Any], place: str) -> str:
    text = os.fspath(value)
    try:
        return (text if isinstance(text, bytes) else text.encode()).decode()
    except UnicodeError:
        raise InputError(place, f"{text!a} is not UTF-8 text") from None


def _float(value: Any, place: str) -> float:
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError):
        raise InputError(place, "must be a finite number") from None


def _require_shallow(place: str, depth: int) -> None:
    if depth > DEEPEST:
        raise InputError(place, f"is nested more than {DEEPEST} deep; does it hold itself?")


def _kind(value: Any) -> str:
    return "None" if value is None else f"of the type {type(value).__name__}"
