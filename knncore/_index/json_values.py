"""Writes parameters, names and categories as JSON's values, and reads them back as they were."""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from .._measures.metric import Metric

_MICROSECOND = datetime.timedelta(microseconds=1)
_READERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "time": datetime.time.fromisoformat,
    "microseconds": lambda count: int(count) * _MICROSECOND,
    "datetime64": np.datetime64,
    "mapping": lambda pairs: dict(from_plain(pairs)),
    "metric": lambda parts: Metric(parts[0], **from_plain(parts[1])),
    "nanoseconds": lambda count: np.timedelta64(int(count), "ns"),
}


def to_plain(value: Any) -> Any:
    """Return `value` in JSON's types. One that JSON lacks becomes an object that names its type."""
    if isinstance(value, np.ndarray) and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, tuple | list | np.ndarray):
        return [to_plain(part) for part in value]
    if isinstance(value, Mapping):
        return {"mapping": to_plain(list(value.items()))}
    if isinstance(value, Metric):
        return {"metric": [value.name, to_plain(value.params)]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Decimal | bytes):
        return {"bytes": value.hex()} if isinstance(value, bytes) else {"decimal": str(value)}
    if isinstance(value, datetime.timedelta) and not getattr(value, "nanoseconds", 0):
        return {"microseconds": value // _MICROSECOND}
    if isinstance(value, datetime.date) and not getattr(value, "nanosecond", 0):
        return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, np.datetime64):
        return {"datetime64": str(value)}
    if isinstance(value, np.timedelta64) and value == (fine := value.astype("m8[ns]")):
        return {"nanoseconds": int(fine.view(np.int64))}
    if isinstance(value, datetime.time):
        return {"time": value.isoformat()}
    raise TypeError(
        "save stores only text, numbers and dates as names and categories, but one is "
        f"{value!r:.80}. Convert them, or use pickle."
    )


def from_plain(plain: Any) -> Any:
    """Return what `to_plain` was given, with tuples for all sequences."""
    if isinstance(plain, dict):
        ((kind, content),) = plain.items()
        return _READERS[kind](content)
    return tuple(map(from_plain, plain)) if isinstance(plain, list) else plain
