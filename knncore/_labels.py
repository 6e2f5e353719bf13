"""Numbers the distinct values of a column: categories, groups or classes."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kernels.histograms.numbering import numbered, present_below
from ._numbers import stretches
from ._types import Ids

Codes = NDArray[np.int32]


def numbered_values(label: str, column: Any, threads: int | None = 1) -> tuple[NDArray[Any], Codes]:
    """Return the values of an array or a series, and each row's place among them.

    Each is listed once, but that equal values may differ in their bytes, as 0.0 and -0.0 do.
    """
    dtype = column.dtype
    if hasattr(column, "factorize") and not isinstance(dtype, np.dtype):
        return _factorized(column)
    is_plain = isinstance(dtype, np.dtype) or (dtype.is_numeric() and not column.null_count())
    if is_plain and not np.ma.is_masked(column) and np.asarray(column).dtype.kind in "biufUSMm":
        array = keys = np.asarray(column)
        if array.itemsize % 4:  # The kernel reads whole words.
            keys = array.astype(
                f"S{array.itemsize + -array.itemsize % 4}" if array.dtype.kind == "S" else "f4"
            )
        codes, firsts = numbered(keys, threads)
        return array[firsts], codes
    values = column.tolist() if isinstance(column, np.ndarray) else column.to_list()
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise TypeError(f"{label} must hold plain values, but has an {error}.") from None
    return _objects(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def slotted_values(
    label: str, column: Any, threads: int | None
) -> tuple[NDArray[Any], Ids, NDArray[Any]]:
    """Return `values`, `places` and `slots`, such that the column is ``values[places[slots]]``.

    Small natural numbers are their own slots, which saves hashing and copying them.
    """
    dtype = column.dtype
    is_plain = isinstance(dtype, np.dtype) or (hasattr(column, "null_count") and dtype.is_integer())
    if is_plain and not np.ma.is_masked(column) and len(column):
        array = np.asarray(column)
        if array.dtype in (np.int64, np.int32, np.uint8) and array.flags.aligned:
            present = present_below(array, min(len(array), 1 << 20), threads)
            if present is not None:
                values = np.flatnonzero(present)
                places = np.zeros(values[-1] + 1, np.int64)
                places[values] = np.arange(len(values))
                return values.astype(array.dtype), places, array
    values, codes = numbered_values(label, column, threads)
    return values, np.arange(len(values)), codes


def _factorized(column: Any) -> tuple[NDArray[Any], Codes]:
    """Let pandas number a stretch at a time, since its codes are twice as wide as ours."""
    places: dict[Any, int] = {}
    codes = np.empty(len(column), np.int32)
    for some in stretches(codes, 1 << 20):
        own, distinct = getattr(column, "iloc", column)[some].factorize(use_na_sentinel=False)
        known = [places.setdefault(value, len(places)) for value in distinct.tolist()]
        np.array(known, np.int32).take(own, out=codes[some], mode="clip")
    return _objects(places), codes


def plain_values(values: Any) -> list[Any]:
    """Return Python's own values, in which equal dates are equal whatever their type and unit."""
    return [value if type(value) in (str, int) else _plain(value) for value in values]


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if type(value).__name__ == "Interval":  # What pandas.cut gives. A file could not hold it.
        return str(value)
    if type(value) is datetime.date:
        return datetime.datetime(value.year, value.month, value.day)
    return value.item() if isinstance(value, np.generic) else value


def _objects(values: Any) -> NDArray[Any]:
    return np.fromiter(values, object, len(values))
