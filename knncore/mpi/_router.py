"""Takes queries to the ranks that can hold their neighbours, in batches of bounded size.

A query first goes to the shard whose outline is nearest. It then goes, with its k-th distance as a
limit, to the others whose outlines are within that limit. Without outlines, that is all others.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Ids, Neighbors, Report, Stored
from .._items.kinds.kind import Kind
from .._items.storage import bytes_per_row, gather
from .._kernels.geometry.outlines import Outlines, outline_of
from .._kernels.geometry.points import PointMap
from .._kernels.memory.copy import copy_rows
from .._search.filters import IdLists
from .._search.merge import joined
from .._search.planner import Planner
from .._search.scope import Scope
from .._search.searcher import Queries, Searcher
from ._shard import Shard, by_rank

_BYTES_PER_ROUND = 1 << 26  # The most that a rank receives from the others at once.
_WIDEST_OUTLINE = 1024
_WIDEST_QUICK_SEARCH = 16

_Search = Callable[[Searcher | Scope, Queries, Floats], tuple[Any, ...]]
_Reply = tuple[Ids, tuple[Any, ...]]


class Request(NamedTuple):
    """One rank's queries, with all that travels with them."""

    kind: Kind  # Which can restore them for any rank.
    rows: Stored
    picks: Ids
    own_ids: Ids  # To leave out, or -1.
    limits: Floats
    allowed: IdLists | None

    def only(self, some: Ids | slice) -> "Request":
        """Return the queries at these places."""
        each = self.picks[some], self.own_ids[some], self.limits[some]
        allowed = self.allowed and self.allowed.only(np.r_[some])
        return Request(self.kind, self.rows, *each, allowed)


class Router:
    """A shard made ready for queries, with the outlines of all shards."""

    def __init__(self, shard: Shard, algorithm: str, n_queries: int, k: int, threads: int) -> None:
        self.shard, group, measure = shard, shard.group, shard.measure
        self._farthest = -np.inf if measure.metric.larger_is_nearer else np.inf
        planner = Planner(measure, algorithm)
        rows, ids = shard.segment.rows, shard.segment.table.at(None)
        self.searcher = Searcher.of(planner, rows, ids, n_queries, k, threads)
        self._holders = np.flatnonzero(np.diff(shard.ends, prepend=0)).tolist()  # Ranks with rows.
        self._id_ranges = group.gather((ids.min(), ids.max()) if len(ids) else (0, 0))
        self._outlines = None
        if measure.tree and planner.width <= _WIDEST_OUTLINE and group.size > 1:
            point_map = PointMap(measure.tree, planner.width)
            each = group.gather(outline_of(point_map, rows))
            self._outlines = Outlines(point_map, [each[rank] for rank in self._holders])
        self._is_quick = bool(self._outlines) and planner.width <= _WIDEST_QUICK_SEARCH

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

    def batches(self, rows: Stored, n_queries: int, k: int, report: Report) -> Iterator[slice]:
        """Cut the queries into as many batches as any rank needs. The last ones may be empty."""
        group, step = self.shard.group, self.most_sent(rows, k)
        if self._is_quick:  # Threads need many such queries at once, and in regions few travel.
            step = max(step, _BYTES_PER_ROUND // (_bytes_per_query(rows, k) + 9 * group.size))
        yield from self.slices(n_queries, step, report)

    def most_sent(self, rows: Stored, k: int) -> int:
        """Return how many queries a rank may send to each other in one round."""
        return max(_BYTES_PER_ROUND // (self.shard.group.size * _bytes_per_query(rows, k)), 1)

    def slices(self, count: int, step: int, report: Report) -> Iterator[slice]:
        """Yield as many slices as any rank needs."""
        n_slices = self.shard.group.most(-(-count // step))
        for done in range(n_slices):
            yield slice(min(done * step, count), min((done + 1) * step, count))
            if report:
                report((done + 1) / n_slices)

    def nearest(self, batch: Request, best: Neighbors, threads: int) -> None:
        """Fill `best` with the neighbours of one batch."""
        (n_queries, k), largest = best.ids.shape, self._farthest < 0

        def search(searcher: Searcher | Scope, queries: Queries, limits: Floats) -> Neighbors:
            return searcher.nearest(queries, k, threads, None, limits)

        homes, each = self._homes(batch, threads)
        for places, found in self._visit(batch, each, k, search):
            _copy(best, places, found, None, threads)
        last = np.empty((n_queries, 1))  # Padding is farthest, so it leaves a limit as it is.
        copy_rows(last, None, best.distances[:, -1:], None, threads)
        batch = batch._replace(
            limits=(np.maximum if largest else np.minimum)(batch.limits, last[:, 0])
        )
        for places, found in self._visit(batch, self._within(batch, homes, threads), k, search):
            so_far = Neighbors(np.empty_like(found[0]), np.empty_like(found[1]))
            _copy(so_far, None, best, places, threads)
            _copy(
                best, places, joined([so_far, Neighbors(*found)], largest, threads), None, threads
            )

    def count(self, batch: Request, threads: int) -> Ids:
        """Return the number of rows within each limit of one batch."""

        def search(searcher: Searcher | Scope, queries: Queries, limits: Floats) -> tuple[Ids]:
            return (searcher.count(queries, limits, threads),)

        counts = np.zeros(len(batch.picks), np.int64)
        for places, (some,) in self._visit(batch, self._within(batch, None, threads), 1, search):
            counts[places] += some
        return counts

    def count_by_bin(self, batch: Request, edges: Floats, above_own: bool, threads: int) -> Ids:
        """Return the pairs in each bin that this rank's rows form with all ranks' batches."""
        bins = np.zeros(len(edges), np.int64)

        def search(searcher: Searcher | Scope, queries: Queries, limits: Floats) -> tuple[()]:
            queries = queries._replace(above_own=above_own)
            bins[:] += self.searcher.count_by_bin(queries, edges, threads)
            return ()

        list(self._visit(batch, self._within(batch, None, threads), 1, search))
        return bins

    def _homes(self, batch: Request, threads: int) -> tuple[Ids, list[Ids]]:
        """Return which of the holders each query goes to first, and each one's queries."""
        own = bisect_left(self._holders, self.shard.group.rank) % len(self._holders)
        if self._outlines is None:
            homes = (np.arange(len(batch.picks)) + own) % len(self._holders)
            return homes, by_rank(homes, len(self._holders))
        homes = np.empty(len(batch.picks), np.int64)
        return homes, self._outlines.nearest(batch.rows, batch.picks, own, homes, threads)

    def _within(self, batch: Request, homes: Ids | None, threads: int) -> list[Ids]:
        """Return the queries for which each holder, unless it is their home, may have a row."""
        if self._outlines is not None:
            return self._outlines.within(batch.rows, batch.picks, batch.limits, homes, threads)
        if homes is None:
            return [np.arange(len(batch.picks))] * len(self._holders)
        return [np.flatnonzero(homes != holder) for holder in range(len(self._holders))]

    def _visit(self, batch: Request, each: list[Ids], k: int, search: _Search) -> Iterator[_Reply]:
        """Send each holder the queries at its places, and yield the places with its answers."""
        group = self.shard.group
        others = dict(zip(self._holders, each, strict=True))
        own = {group.rank: others.pop(group.rank)} if group.rank in others else {}
        longest = max([1, *map(len, others.values())])
        for some in self.slices(longest, self.most_sent(batch.rows, k), None):
            places = {rank: its[some] for rank, its in others.items()} | own
            yield from self._round(batch, {r: p for r, p in places.items() if len(p)}, search)
            own = {}

    def _round(self, batch: Request, each: dict[int, Ids], search: _Search) -> list[_Reply]:
        group = self.shard.group
        outgoing: list[Any] = [None] * group.size
        for rank, places in each.items():
            some = batch.only(places)
            allowed = some.allowed and some.allowed.between(*self._id_ranges[rank])
            items = some.kind.restore(some.rows.take(some.picks, 0))
            outgoing[rank] = items, some.own_ids, some.limits, allowed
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
        return [(places, received[rank]) for rank, places in each.items()]


def _bytes_per_query(rows: Stored, k: int) -> int:
    return bytes_per_row(rows) + 16 * k + 32


def _copy(
    target: Neighbors, places: Ids | None, source: Any, picks: Ids | None, threads: int
) -> None:
    for to, of in zip(target, source, strict=True):
        copy_rows(to, places, of, picks, threads)
