"""Numbers the distinct values of a column: categories, groups or classes."""

import datetime
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._base.types import Ids
from .._base.values import all_unwrapped, objects, unfolded
from .._kernels.histograms.numbering import numbered, present_below
from .columns import Codes, Column
from .numbers import slices_of


def numbered_values(
    label: str, column: Column, threads: int | None = 1
) -> tuple[NDArray[Any], Codes]:
    """Return a column's distinct values, and each row's place among them.

    Each is listed once, but that equal values may differ in their bytes, as 0.0 and -0.0 do.
    """
    if (array := column.keys()) is not None and array.dtype.kind in "biufUSMm":
        keys = array = np.asarray(array)
        if array.itemsize % 4:  # The kernel reads whole words.
            keys = array.astype(
                f"S{array.itemsize + -array.itemsize % 4}" if array.dtype.kind == "S" else "f4"
            )
        codes, firsts = numbered(keys, threads)
        return array[firsts], codes
    places: dict[Any, int] = {}
    codes = np.empty(len(column), np.int32)
    for some in slices_of(codes, 1 << 20):  # A library's own codes may be twice as wide.
        try:
            distinct, own = column[some].factorized()
            known = [places.setdefault(value, len(places)) for value in distinct]
        except (TypeError, NotImplementedError) as error:
            if column.is_nested or isinstance(column[some].to_list()[0], list | np.ndarray):
                raise TypeError(
                    f"{label} holds vectors, but must hold plain values. Give each of their "
                    "elements a column of its own."
                ) from None
            raise TypeError(f"{label} must hold plain values, but has an {error}.") from None
        np.array(known, np.int32).take(own, out=codes[some], mode="clip")
    return objects(places), codes


def slotted_values(
    label: str, column: Column, threads: int | None
) -> tuple[NDArray[Any], Ids, NDArray[Any]]:
    """Return `values`, `places` and `slots`, such that the column is ``values[places[slots]]``.

    Small natural numbers are their own slots, which saves hashing and copying them.
    """
    array = column.keys() if len(column) else None
    if array is not None and array.dtype in (np.int64, np.int32, np.uint8) and array.flags.aligned:
        array = np.asarray(array)
        present = present_below(array, min(len(array), 1 << 20), threads)
        if present is not None:
            values = np.flatnonzero(present)
            places = np.zeros(values[-1] + 1, np.int64)
            places[values] = np.arange(len(values))
            return values.astype(array.dtype), places, array
    values, codes = numbered_values(label, column, threads)
    return values, np.arange(len(values)), codes


def plain_values(values: Any) -> list[Any]:
    """Return Python's own values, in which equal dates are equal whatever their type and unit.

    Only NumPy's types hold nanoseconds.
    """
    return [
        value if type(value) in (str, int) else _plain(value) for value in all_unwrapped(values)
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.datetime | datetime.timedelta):
        if getattr(value, "nanosecond", 0) > 0 or getattr(value, "nanoseconds", 0) > 0:
            return cast(Any, value).to_numpy()
        return unfolded(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        coarse = value.astype(f"{value.dtype.kind}8[us]")
        return coarse.item() if coarse.astype(value.dtype) == value or np.isnat(value) else value
    if type(value).__name__ == "Interval":  # What pandas.cut gives. A file could not hold it.
        return str(value)
    if type(value) is datetime.date:
        return datetime.datetime(value.year, value.month, value.day)
    return value.item() if isinstance(value, np.generic) else value
