"""Checks of the plain arguments: counts, choices, limits and the size of a result."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .resources import memory_limit
from .types import Floats
from .values import is_masked, unwrapped

_INTEGERS = (int, np.integer)
_ALWAYS_FITS = 1 << 20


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
    import difflib

    close = difflib.get_close_matches(spelling[:80], options, n=1, cutoff=0.7)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"{name} is {value!r:.80}.{hint} {advice}")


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
    if size > _ALWAYS_FITS and size > memory_limit():
        raise MemoryError(
            f"{what} would take {min(size, 2**1000) / 2**30:,.1f} GiB, but this process may use "
            f"{memory_limit() / 2**30:,.1f} GiB. {way_out}"
        )


def require_room_for_nearest(n_queries: int, k: int) -> None:
    """Refuse neighbours that cannot fit."""
    if (size := 16 * n_queries * k) > _ALWAYS_FITS:
        require_memory("The result", size, "Lower k, or pass the queries in batches.")
