"""Takes queries to the ranks that can hold their neighbours, in batches of bounded size.

A query first goes to the shard whose outline is nearest. It then goes, with its k-th distance as a
limit, to the others whose outlines are within that limit. Without outlines, that is all others.
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Ids, Neighbors, Report, Stored
from .._items.kinds.kind import Kind
from .._items.storage import bytes_per_row, gather
from .._kernels.geometry.outlines import gaps_to, outline_of
from .._kernels.geometry.points import PointMap
from .._search.filters import IdLists
from .._search.merge import joined
from .._search.planner import Planner
from .._search.scope import Scope
from .._search.searcher import Queries, Searcher
from ._shard import Shard, by_rank

_BYTES_PER_ROUND = 1 << 26  # What one rank receives if all others send it their whole batches.
_WIDEST_OUTLINE = 1024

_Search = Callable[[Searcher | Scope, Queries, Floats], tuple[Any, ...]]


class Request(NamedTuple):
    """One rank's queries, with all that travels with them."""

    kind: Kind  # Which can restore them for any rank.
    rows: Stored
    picks: Ids
    own_ids: Ids  # To leave out, or -1.
    limits: Floats
    allowed: IdLists | None

    def only(self, some: Ids) -> "Request":
        """Return the queries at these places."""
        each = self.picks[some], self.own_ids[some], self.limits[some]
        return Request(self.kind, self.rows, *each, self.allowed and self.allowed.only(some))


class Router:
    """A shard made ready for queries, with the outlines of all shards."""

    def __init__(self, shard: Shard, algorithm: str, n_queries: int, k: int, threads: int) -> None:
        self.shard, group, measure = shard, shard.group, shard.measure
        self._farthest = -np.inf if measure.metric.larger_is_nearer else np.inf
        planner = Planner(measure, algorithm)
        rows, ids = shard.segment.rows, shard.segment.table.at(None)
        self.searcher = Searcher.of(planner, rows, ids, n_queries, k, threads)
        self._has_rows = np.diff(shard.ends, prepend=0) > 0
        self._id_ranges = group.gather((ids.min(), ids.max()) if len(ids) else (0, 0))
        self._point_map = None
        if measure.tree and planner.width <= _WIDEST_OUTLINE and group.size > 1:
            self._point_map = PointMap(measure.tree, planner.width)
            each = group.gather(outline_of(self._point_map, rows))
            self._outlines, self._drifts = map(np.array, zip(*each, strict=True))

    def through(self, searcher: Searcher) -> "Router":
        """Return a router whose queries meet only this searcher's part of the shard."""
        router = copy(self)
        router.searcher = searcher
        return router

    def request(
        self,
        kind: Kind,
        queries: Queries,
        limits: float | Floats | None = None,
        allowed: IdLists | None = None,
    ) -> Request:
        """Return the queries with a position, an own id and a limit for each."""
        picks = np.arange(queries.size) if queries.picks is None else queries.picks
        own_ids = np.full(len(picks), -1) if queries.own_ids is None else queries.own_ids
        each = np.full(len(picks), self._farthest if limits is None else limits, np.float64)
        return Request(kind, queries.rows, picks, own_ids, each, allowed)

    def batches(self, rows: Stored, n_queries: int, k: int, report: Report) -> Iterator[Ids]:
        """Cut the queries into as many batches as any rank needs. The last ones may be empty."""
        group = self.shard.group
        step = max(_BYTES_PER_ROUND // (group.size * (bytes_per_row(rows) + 16 * k + 32)), 1)
        n_rounds = group.most(-(-n_queries // step))
        for done in range(n_rounds):
            yield np.arange(done * step, min((done + 1) * step, n_queries))
            if report:
                report((done + 1) / n_rounds)

    def nearest(self, batch: Request, k: int, threads: int) -> Neighbors:
        """Return the neighbours of one batch."""
        shape = len(batch.picks), k
        best = Neighbors(np.full(shape, self._farthest), np.full(shape, -1))

        def search(searcher: Searcher | Scope, queries: Queries, limits: Floats) -> Neighbors:
            return searcher.nearest(queries, k, threads, None, limits)

        homes = self._homes(self._gaps(batch))
        each = by_rank(homes, self.shard.group.size)
        for places, found in self._visit(batch, each, search):
            best.distances[places], best.ids[places] = found
        is_full = best.ids[:, -1] >= 0
        batch = batch._replace(limits=np.where(is_full, best.distances[:, -1], batch.limits))
        gaps = self._gaps(batch)
        gaps[np.arange(len(homes)), homes] = np.inf
        for places, found in self._visit(batch, _within_limits(gaps), search):
            parts = [Neighbors(best.distances[places], best.ids[places]), Neighbors(*found)]
            best.distances[places], best.ids[places] = joined(parts, self._farthest < 0, threads)
        return best

    def count(self, batch: Request, threads: int) -> Ids:
        """Return the number of rows within each limit of one batch."""

        def search(searcher: Searcher | Scope, queries: Queries, limits: Floats) -> tuple[Ids]:
            return (searcher.count(queries, limits, threads),)

        counts, each = np.zeros(len(batch.picks), np.int64), _within_limits(self._gaps(batch))
        for places, (some,) in self._visit(batch, each, search):
            counts[places] += some
        return counts

    def count_by_bin(self, batch: Request, edges: Floats, above_own: bool, threads: int) -> Ids:
        """Return the pairs in each bin that this rank's rows form with all ranks' batches."""
        bins = np.zeros(len(edges), np.int64)

        def search(searcher: Searcher | Scope, queries: Queries, limits: Floats) -> tuple[()]:
            queries = queries._replace(above_own=above_own)
            bins[:] += self.searcher.count_by_bin(queries, edges, threads)
            return ()

        self._visit(batch, _within_limits(self._gaps(batch)), search)
        return bins

    def _gaps(self, batch: Request) -> Floats:
        """Return how far each query is from each shard: infinitely, if that cannot matter."""
        if self._point_map is None:
            return np.tile(np.where(self._has_rows, 0, np.inf), (len(batch.picks), 1))
        rows = batch.rows.take(batch.picks, 0)
        return gaps_to(self._point_map, self._outlines, self._drifts, rows, batch.limits)

    def _homes(self, gaps: Floats) -> Ids:
        """Prefer our own rank among equals. If all are equal, share the work out."""
        rank, holders = self.shard.group.rank, np.flatnonzero(self._has_rows)
        least = gaps.min(axis=1)
        homes = np.where(gaps[:, rank] == least, rank, gaps.argmin(axis=1))
        anywhere = np.flatnonzero(gaps[:, holders].max(axis=1) == least)
        homes[anywhere] = holders[(anywhere + rank) % len(holders)]
        return homes

    def _visit(
        self, batch: Request, each: list[Ids], search: _Search
    ) -> list[tuple[Ids, tuple[Any, ...]]]:
        """Send each rank the queries at its places, and return the places with its answers."""
        group = self.shard.group
        outgoing = [
            (
                some.kind.restore(some.rows.take(some.picks, 0)),
                some.own_ids,
                some.limits,
                some.allowed and some.allowed.between(*id_range),
            )
            if len(some.picks)
            else None
            for some, id_range in zip(map(batch.only, each), self._id_ranges, strict=True)
        ]
        incoming = group.exchange(outgoing)
        senders = [rank for rank, sent in enumerate(incoming) if sent]
        # Queries without a filter are searched together, whoever sent them.
        together = [rank for rank in senders if incoming[rank][-1] is None]
        replies: list[Any] = [None] * group.size
        for ranks in filter(None, [together, *([r] for r in senders if incoming[r][-1])]):
            items, own_ids, limits, (allowed, *_) = zip(*(incoming[r] for r in ranks), strict=True)
            rows = gather([(self.shard.measure.kind.read("queries", q)[0], None) for q in items])
            searcher = Scope.allowing(self.searcher, allowed) if allowed else self.searcher
            queries = Queries(rows, None, np.concatenate(own_ids))
            answers, first = search(searcher, queries, np.concatenate(limits)), 0
            for rank, some in zip(ranks, limits, strict=True):
                replies[rank] = tuple(answer[first : first + len(some)] for answer in answers)
                first += len(some)
        received = group.exchange(replies)
        return [(places, reply) for places, reply in zip(each, received, strict=True) if reply]


def _within_limits(gaps: Floats) -> list[Ids]:
    return [np.flatnonzero(column) for column in np.ascontiguousarray((gaps < np.inf).T)]
