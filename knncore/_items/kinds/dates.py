"""Dates and times."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Stored
from ..._base.values import unwrapped
from ..frames import one_column
from ..times import NANOSECONDS, as_times
from .kind import Kind


@dataclass(frozen=True)
class Dates(Kind):
    """Stored as the day, counted from 1970, and the nanosecond of that day. Both are exact."""

    label = "dates"

    @property
    def n_features(self) -> int:
        return 2

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        data = one_column(name, data)
        data = unwrapped(data)
        single = isinstance(data, str | datetime.date | np.datetime64)
        times = as_times(name, [data] if single else data)
        if (missing := np.isnat(times)).any():
            raise ValueError(
                f"{name} has NaT at position {missing.argmax()}. Fill it in, or drop it."
            )
        if times.dtype.kind != "M" or np.datetime_data(times.dtype)[0] in ("ps", "fs", "as"):
            raise TypeError(f"{name} has dtype {times.dtype}, but must hold dates, to nanoseconds.")
        unit = np.datetime_data(times.dtype)[0]
        unit = "D" if unit in ("Y", "M", "W", "generic") else unit
        size, rows = int(NANOSECONDS[unit]), np.empty((len(times), 2))
        # NumPy's own rounding to days overflows near the ends of its range.
        ticks = times.astype(f"datetime64[{unit}]").astype(np.int64)
        days, rest = np.divmod(ticks, int(NANOSECONDS["D"]) // size)
        rows[:, 0], rows[:, 1] = days, rest * size
        return rows, single

    def empty(self) -> Stored:
        return np.empty((0, 2))

    def restore(self, rows: Stored) -> Any:
        days, nanoseconds = rows.astype(np.int64).T
        unit = next(
            u for u in ("D", "s", "us", "ns") if not (nanoseconds % int(NANOSECONDS[u])).any()
        )
        size = int(NANOSECONDS[unit])
        if len(rows) > 1 and (int(np.abs(days).max()) + 1) * NANOSECONDS["D"] / size >= 2**63:
            # No one unit holds both the finest and the most distant.
            return np.fromiter((self.restore(row[None])[0] for row in rows), object, len(rows))
        return (days * (int(NANOSECONDS["D"]) // size) + nanoseconds // size).astype(
            f"datetime64[{unit}]"
        )
