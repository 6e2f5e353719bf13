"""Reads dates and durations, whatever their type."""

import datetime
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.values import is_missing
from .columns import as_column, library_column
from .frames import as_list

NANOSECONDS = {
    "Y": 31_556_952e9,
    "M": 2_629_746e9,
    "W": 604_800e9,
    "D": 86_400e9,
    "h": 3600e9,
    "m": 60e9,
    "s": 1e9,
    "ms": 1e6,
    "us": 1e3,
    "ns": 1.0,
}
# NumPy would also take '20240131' for a year, and 'today'.
_ISO = re.compile(r"\s*(NaT|\d{4}(?:-\d\d){0,2}(?:[T ][\d:.]+)?)(Z|[+-]\d\d:?\d\d)?\s*")


def as_times(name: str, data: Any, *, to_utc: bool = False) -> NDArray[Any]:
    """Return datetime64 or timedelta64 values, with NaT for missing values."""
    column = library_column(data)
    if column is None:
        is_flat = isinstance(data, np.ndarray) and data.ndim == 1
        column = as_column(data if is_flat else as_list(name, data))
    if column.has_zone and not to_utc:
        raise _has_a_zone(name)
    array = column.native()
    if array is not None and array.dtype.kind in "Mm":
        return np.asarray(array, array.dtype.newbyteorder("="))
    items = [_time(name, place, item, to_utc) for place, item in enumerate(column.to_list())]
    present = [item for item in items if item is not None]
    family = present[0].dtype.kind if present else "M"
    if any(item.dtype.kind != family for item in present):
        raise TypeError(f"{name} has both dates and durations, but must have one or the other.")
    known = np.array(present, f"{family}8" if present else "datetime64[D]")
    times = np.full(len(items), "NaT", known.dtype)
    times[np.array([item is not None for item in items], bool)] = known
    # One value in nanoseconds puts all in that unit, where distant ones wrap round.
    if np.datetime_data(times.dtype)[0] == "ns":
        seconds = np.array(present, f"{family}8[s]")
        if not np.array_equal(known.astype(seconds.dtype), seconds, equal_nan=True):
            raise ValueError(f"{name} has nanoseconds beside a date outside 1678 to 2262.")
    return times


def _has_a_zone(name: str) -> ValueError:
    return ValueError(
        f"{name} has a time zone, but must have none. Convert it to UTC, and drop it."
    )


def _time(name: str, place: int, item: Any, to_utc: bool) -> Any:
    if is_missing(item):
        return None
    if getattr(item, "tzinfo", None) is not None:
        if not to_utc:
            raise _has_a_zone(name)
        item = item.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(item, datetime.date | datetime.timedelta) and hasattr(item, "to_numpy"):
        return item.to_numpy()  # pandas's keep their nanoseconds.
    if isinstance(item, datetime.timedelta) and abs(item.days) > 10**8:
        raise ValueError(f"{name} has {item} at position {place}, but the limit is 10**8 days.")
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return np.timedelta64(item)
    if isinstance(item, datetime.date | np.datetime64):
        return np.datetime64(item)
    complaint = (
        f"{name} has {item!r:.80} at position {place}, but must hold dates, as '2024-01-31'."
    )
    if not isinstance(item, str):
        raise TypeError(complaint)
    if not (parts := _ISO.fullmatch(item)):
        raise ValueError(complaint)
    if parts[2] and not to_utc:
        raise _has_a_zone(name)
    try:
        time = np.datetime64(parts[1])
    except ValueError:
        raise ValueError(complaint) from None
    if parts[2] in (None, "Z"):
        return time
    minutes = 60 * int(parts[2][1:3]) + int(parts[2][-2:])
    return time - np.timedelta64(minutes if parts[2][0] == "+" else -minutes, "m")
