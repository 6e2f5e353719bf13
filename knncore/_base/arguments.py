"""Checks of the plain arguments: counts, choices, ids and the size of a result."""

import difflib
from collections.abc import Collection, Iterator, Set, ValuesView
from typing import Any

import numpy as np

from .._items.columns import library_column
from .resources import memory_limit
from .types import Floats, Ids
from .values import all_unwrapped, is_masked, unwrapped

_INTEGERS = (int, np.integer)


def positive_integer(name: str, value: Any) -> int:
    """Return `value` as an int."""
    value = value if type(value) is int else unwrapped(value)
    if not isinstance(value, _INTEGERS) or value is True or value is False:
        raise TypeError(f"{name} is {value!r:.80}, but must be an integer.")
    if value < 1:
        raise ValueError(f"{name} is {value}, but must be at least 1.")
    return int(value)


def checked_k(k: Any, available: int, of_what: str = "rows") -> int:
    """Return `k` as an int from 1 to `available`."""
    count = positive_integer("k", k)
    if count > available:
        raise ValueError(
            f"k is {count!s:.80}, but the number of {of_what} is {available}. Ask for no more than "
            "that."
        )
    return count


def checked_threads(threads: Any) -> int | None:
    """Return a positive count, or None for the default."""
    if threads is None:
        return None
    if isinstance(threads, int | np.integer) and threads < 1:
        raise ValueError(f"threads is {threads}, but must be at least 1, or None for all CPUs.")
    return positive_integer("threads", threads)


def choice(name: str, value: Any, options: Collection[str], advice: str = "") -> str:
    """Return the option that `value` spells, in any letter case. `advice` replaces their list."""
    if isinstance(value, str) and (spelling := value.strip().lower()) in options:
        return spelling
    advice = advice or f"It must be one of {', '.join(map(repr, options))}."
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r:.80}. {advice}")
    close = difflib.get_close_matches(spelling[:80], options, n=1, cutoff=0.7)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"{name} is {value!r:.80}.{hint} {advice}")


def as_ids(name: str, ids: Any, lowest: int = 0) -> Ids:
    """Return a new one-dimensional array of ids."""
    if not isinstance(ids, np.ndarray):
        ids = unwrapped(ids) if (column := library_column(ids)) is None else column.values()
    if is_masked(ids):
        raise ValueError(f"{name} has missing or masked values, but must be integers.")
    try:
        is_listed = isinstance(ids, list | tuple | Set | Iterator | ValuesView)
        given = np.atleast_1d(all_unwrapped(list(ids)) if is_listed else ids)
        given = np.array(given.tolist()) if given.dtype == object else given
    except ValueError as error:
        raise ValueError(f"{name} is ragged, but must be a flat sequence of ids.") from error
    if given.ndim != 1:
        raise ValueError(f"{name} has shape {given.shape}, but must be a flat sequence of ids.")
    if given.size == 0:
        return np.empty(0, np.int64)
    if given.dtype.kind not in "iu":
        remedy = "Turn a mask into ids with index.ids[mask]." if given.dtype == bool else ""
        raise TypeError(
            f"{name} has dtype {given.dtype}, but ids are integers from 0 to 2**63 - 1. {remedy}"
        )
    converted = given.astype(np.int64)
    if converted.min() < (lowest if given.dtype.kind == "i" else 0):
        place = int(converted.argmin())
        raise ValueError(
            f"{name} has {given[place]} at position {place}, but ids run from 0 to 2**63 - 1."
        )
    return converted


def checked_limits(name: str, limits: Any, n_queries: int) -> float | Floats:
    """Return one limit on the distance, or one for each query."""
    limits = unwrapped(limits)
    given = np.asarray(limits)
    if given.dtype.kind not in "fiu":
        raise TypeError(f"{name} is {limits!r:.80}, but must be a number, or one for each query.")
    if given.shape not in ((), (n_queries,), (n_queries, 1)):
        raise ValueError(
            f"{name} has shape {given.shape}, but must be one number, or one for each of "
            f"{n_queries} queries."
        )
    if np.isnan(given).any() or is_masked(limits):
        raise ValueError(f"{name} has a missing value, but must be a number. No limit is np.inf.")
    return given.astype(np.float64).ravel() if given.ndim else float(given)


def require_memory(what: str, size: int, way_out: str) -> None:
    """Refuse a result that is larger than the memory at hand, which would end in a kill."""
    if size > 1 << 20 and size > memory_limit():
        raise MemoryError(
            f"{what} would take {min(size, 2**1000) / 2**30:,.1f} GiB, but this process may use "
            f"{memory_limit() / 2**30:,.1f} GiB. {way_out}"
        )
