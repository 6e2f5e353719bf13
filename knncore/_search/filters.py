"""Reads `allow=` and `exclude=`."""

from collections.abc import Collection, Iterator, Set
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import require_memory
from .._base.messages import warn
from .._base.types import Ids
from .._base.values import is_scalar, unwrapped
from .._items.columns import library_column
from .._items.ids import as_ids

_BYTES_PER_ID = 56  # Of temporaries, for a list for each query.
_ID_TYPES = int, np.int64


class IdLists(NamedTuple):
    """Ids for all queries or for each, which may repeat and need not be in the index."""

    ids: Ids
    owners: Ids | None  # The query that each id is for, ascending; None if all are for all.

    def only(self, queries: Ids) -> "IdLists":
        """Return the lists of some queries, which are then numbered from 0."""
        if self.owners is None:
            return self
        starts = np.searchsorted(self.owners, queries)
        lengths = np.searchsorted(self.owners, queries, "right") - starts
        owners = np.arange(len(queries)).repeat(lengths)
        places = np.arange(len(owners)) + (starts - lengths.cumsum() + lengths)[owners]
        return IdLists(self.ids[places], owners)

    def between(self, lowest: int, highest: int) -> "IdLists":
        """Return the lists without the ids that lie outside this range."""
        kept = (self.ids >= lowest) & (self.ids <= highest)
        return IdLists(self.ids[kept], None if self.owners is None else self.owners[kept])


def as_id_lists(name: str, given: Any, n_queries: int, n_rows: int) -> IdLists:
    """Read one collection of ids, or one for each query."""
    if isinstance(given, Iterator):
        given = list(given)
    given = unwrapped(given) if (column := library_column(given)) is None else column.values()
    if isinstance(given, Collection) and not isinstance(given, Set | list | tuple):
        given = np.asanyarray(given)
    if isinstance(given, np.ndarray) and given.ndim == 2:
        ids, lengths = _ids(name, given.ravel()), [given.shape[1]] * len(given)
    elif _is_nested(given):
        ids, lengths = _joined(name, given)
    else:
        return IdLists(wanted_ids(name, given, n_rows, -1), None)
    require_one_for_each_query(name, len(lengths), n_queries)
    _warn_if_mask(name, ids, min(lengths, default=0), n_rows)
    require_memory(f"Applying {name}", _BYTES_PER_ID * len(ids), "Pass the queries in batches.")
    return IdLists(ids, np.repeat(np.arange(n_queries), lengths))


def only_id(given: Any) -> Ids | None:
    """Return the id if `given` is plainly just one, and otherwise None."""
    if type(given) is np.ndarray and given.size == 1 and given.ndim <= 2:
        given = given.item() if given.dtype.kind in "iu" else None
    elif type(given) is list and len(given) == 1:
        given = given[0]
    return np.array([given], np.int64) if type(given) in _ID_TYPES and 0 <= given < 2**63 else None


def require_one_for_each_query(name: str, count: int, n_queries: int) -> None:
    """Refuse another number of collections."""
    if count != n_queries:
        raise ValueError(
            f"{name} has {count} collections of ids, but there are {n_queries} queries. "
            "Pass one for each, or one flat collection for all."
        )


def wanted_ids(name: str, given: Any, n_rows: int, lowest: int = 0) -> Ids:
    """Read ids that choose among `n_rows` rows, and may repeat."""
    ids = as_ids(name, given, lowest)
    _warn_if_mask(name, ids, len(ids), n_rows)
    return ids


def _ids(name: str, given: Any) -> Ids:
    """Read ids among which -1, the padding of an earlier result, names nothing."""
    return as_ids(name, given, lowest=-1)


def _joined(name: str, lists: Any) -> tuple[Ids, list[int]]:
    """Return the ids of all lists, and the length of each."""
    kinds = set(map(type, lists))
    with suppress(TypeError, ValueError):  # The long way, below, names the list at fault.
        if kinds <= {list, tuple, set, range}:
            flat = [*chain.from_iterable(lists)]
            if bool not in set(map(type, flat)):
                return _ids(name, flat), list(map(len, lists))
        elif kinds == {np.ndarray} and len({some.dtype for some in lists}) == 1:
            return _ids(name, np.concatenate(list(lists))), list(map(len, lists))
    each = [_ids(f"{name}[{query}]", some) for query, some in enumerate(lists)]
    return np.concatenate(each), list(map(len, each))


def _warn_if_mask(name: str, ids: Ids, length: int, n_rows: int) -> None:
    if length >= max(n_rows, 3) and ids.max() <= 1 and ids.min() >= 0:
        warn(
            f"{name} has only 0 and 1, and is read as those two ids. If it is a mask, pass "
            "index.ids[mask == 1]."
        )


def _is_nested(given: Any) -> bool:
    ordered = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 1)
    return ordered and len(given) > 0 and not is_scalar(given[0])
