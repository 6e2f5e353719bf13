"""Turns `allow=` into a searcher of just the allowed rows."""

from collections.abc import Collection, Iterator, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import require_memory
from .._base.messages import warn
from .._base.types import Ids
from .._base.values import is_scalar, unwrapped
from .._items.columns import library_column
from .._items.ids import as_ids
from .._kernels.search.source import ListSource, Source
from .algorithms import SCAN
from .costs import NANOSECONDS
from .planner import Planner
from .searcher import Searcher
from .segment import Segment, find_ids, gathered

_BYTES_PER_ID = 56  # Of temporaries, for a filter for each query.
_MOST_BYTES_TO_COPY = 32 << 20


class Filter(NamedTuple):
    """Allowed ids, which may repeat and need not be in the index."""

    ids: Ids
    owners: Ids | None  # The query that each id is for, ascending; None if all are for all.

    def only(self, queries: Ids) -> "Filter":
        """Return the filter of some queries, which are then numbered from 0."""
        if self.owners is None:
            return self
        starts = np.searchsorted(self.owners, queries)
        lengths = np.searchsorted(self.owners, queries, "right") - starts
        owners = np.arange(len(queries)).repeat(lengths)
        places = np.arange(len(owners)) + (starts - lengths.cumsum() + lengths)[owners]
        return Filter(self.ids[places], owners)

    def between(self, lowest: int, highest: int) -> "Filter":
        """Return the filter without the ids that lie outside this range."""
        kept = (self.ids >= lowest) & (self.ids <= highest)
        return Filter(self.ids[kept], None if self.owners is None else self.owners[kept])


def as_filter(allow: Any, n_queries: int, n_rows: int) -> Filter:
    """Read one collection of ids, or one for each query."""
    if isinstance(allow, Iterator):
        allow = list(allow)
    allow = unwrapped(allow) if (column := library_column(allow)) is None else column.values()
    if isinstance(allow, Collection) and not isinstance(allow, Set | list | tuple):
        allow = np.asanyarray(allow)
    if isinstance(allow, np.ndarray) and allow.ndim == 2:
        ids, lengths = _ids("allow", allow.ravel()), [allow.shape[1]] * len(allow)
    elif _is_nested(allow):
        lists = [_ids(f"allow[{query}]", some) for query, some in enumerate(allow)]
        ids, lengths = np.concatenate(lists), [len(some) for some in lists]
    else:
        return Filter(wanted_ids("allow", allow, n_rows, -1), None)
    if len(lengths) != n_queries:
        raise ValueError(
            f"allow has {len(lengths)} collections of ids, but there are {n_queries} queries. "
            "Pass one for each, or one flat collection for all."
        )
    _warn_if_mask("allow", ids, min(lengths, default=0), n_rows)
    require_memory("Applying allow", _BYTES_PER_ID * len(ids), "Pass the queries in batches.")
    return Filter(ids, np.repeat(np.arange(n_queries), lengths))


def wanted_ids(name: str, given: Any, n_rows: int, lowest: int = 0) -> Ids:
    """Read ids that choose among `n_rows` rows, and may repeat."""
    ids = as_ids(name, given, lowest)
    _warn_if_mask(name, ids, len(ids), n_rows)
    return ids


def filtered(
    searcher: Searcher, allowed: Filter, n_queries: int, k: int, threads: int | None
) -> Searcher:
    """Return a searcher that takes the cheapest way to each segment's allowed rows."""
    sources, planner = [], searcher.planner
    for segment, places, positions in find_ids(searcher.segments, allowed.ids):
        if allowed.owners is None:
            sources.append(
                source_of_some(segment, _distinct(positions), planner, n_queries, k, threads)
            )
        else:
            n_rows = len(segment.rows)
            pairs = _distinct(allowed.owners[places] * n_rows + positions)
            starts = np.searchsorted(pairs, np.arange(n_queries + 1) * n_rows)
            sources.append(ListSource(segment.rows, segment.table.ids, pairs % n_rows, starts))
    return searcher.among(sources)


def _ids(name: str, given: Any) -> Ids:
    """Read ids among which -1, the padding of an earlier result, allows nothing."""
    return as_ids(name, given, lowest=-1)


def _warn_if_mask(name: str, ids: Ids, length: int, n_rows: int) -> None:
    if length >= max(n_rows, 3) and ids.max() <= 1 and ids.min() >= 0:
        warn(
            f"{name} has only 0 and 1, and is read as those two ids. If it is a mask, pass "
            "index.ids[mask == 1]."
        )


def _is_nested(allow: Any) -> bool:
    ordered = isinstance(allow, list | tuple) or (isinstance(allow, np.ndarray) and allow.ndim == 1)
    return ordered and len(allow) > 0 and not is_scalar(allow[0])


def _distinct(values: Ids) -> Ids:
    if (values[1:] > values[:-1]).all():
        return values
    values.sort()
    return values.compress(np.append(True, values[1:] != values[:-1]))


def source_of_some(
    segment: Segment, positions: Ids, planner: Planner, n_queries: int, k: int, threads: int | None
) -> Source:
    """Scan the allowed rows, hide the others from the structure, or build a structure for them."""
    n_rows, n_allowed = len(segment.rows), len(positions)
    scanning = (n_queries + 2) * planner.query_cost(SCAN, n_allowed, k)
    # Among hidden rows, a query has to go as far as one for more neighbours would.
    as_far = segment.algorithm.k_among_hidden(k, k * n_rows // n_allowed)
    hiding = n_queries * planner.query_cost(segment.algorithm, n_rows, as_far)
    hiding += NANOSECONDS["filter: mask a row"] * n_rows
    building = 2 * scanning / (n_queries + 2) + planner.cheapest(n_allowed, n_queries, k)[0]
    if (
        building < 0.9 * min(scanning, hiding)
        and isinstance(segment.rows, np.ndarray)
        and n_allowed * segment.rows[0].nbytes <= _MOST_BYTES_TO_COPY
    ):
        some = gathered([(segment, positions)])
        return replace(
            some, structure=planner.build(some.rows, some.table.ids, n_queries, k, threads)
        ).source
    if hiding < scanning:
        hidden = np.ones(n_rows, np.uint32)
        hidden[positions] = 0
        source = replace(segment, removed_at=hidden, version=1).source
        source.expect(n_rows)  # Hidden rows often lie together, and the mask took as long.
        return source
    return Source(segment.rows, segment.table.ids, listed=positions)
