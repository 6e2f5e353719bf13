"""Dates and times."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._frames import one_column
from .._times import as_times
from .._types import Stored
from .kind import Kind

_NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "us": 1000, "ns": 1}


@dataclass(frozen=True)
class Dates(Kind):
    """Stored as the day, counted from 1970, and the nanosecond of that day. Both are exact."""

    label = "dates"

    @property
    def n_features(self) -> int:
        return 2

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        data = one_column(name, data)
        data = data[()] if isinstance(data, np.ndarray) else data
        single = isinstance(data, str | datetime.date | np.datetime64)
        times = as_times(name, [data] if single else data)
        if (gaps := np.isnat(times)).any():
            raise ValueError(f"{name} has NaT at position {gaps.argmax()}. Fill it in, or drop it.")
        if times.dtype.kind != "M" or np.datetime_data(times.dtype)[0] in ("ps", "fs", "as"):
            raise TypeError(f"{name} has dtype {times.dtype}, but must hold dates, to nanoseconds.")
        days = times.astype("datetime64[D]")
        rows = np.empty((len(times), 2))
        rows[:, 0] = days.astype(np.int64)
        rows[:, 1] = (times - days).astype("timedelta64[ns]").astype(np.int64)
        return rows, single

    def empty(self) -> Stored:
        return np.empty((0, 2))

    def restore(self, rows: Stored) -> Any:
        days, nanoseconds = rows.astype(np.int64).T
        unit, size = next(
            item for item in _NANOSECONDS.items() if not (nanoseconds % item[1]).any()
        )
        return days.astype("datetime64[D]") + (nanoseconds // size).astype(f"timedelta64[{unit}]")
