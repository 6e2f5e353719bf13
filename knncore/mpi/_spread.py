"""Takes queries to the ranks that can hold their neighbours, in batches of bounded size.

A query first goes to the shard whose outline is nearest. It then goes, with its k-th distance as a
limit, to the others whose outlines are within that limit. Without outlines, that is all others.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Ids, Neighbors, Report, Stored
from .._items.kinds.kind import Kind
from .._items.storage import bytes_per_row, gather
from .._kernels.geometry.outlines import gaps_to, outline_of
from .._kernels.geometry.points import PointMap
from .._kernels.search.find import find
from .._kernels.search.source import Source
from .._search.merge import joined
from .._search.planner import Planner
from .._search.searcher import count
from ._group import Group
from ._shard import Shard, by_rank

_BYTES_PER_ROUND = 1 << 26  # What one rank receives if all others send it their whole batches.
_WIDEST_OUTLINE = 1024


class Asking(NamedTuple):
    """One rank's queries: the `rows` at `picks`, with limits, and ids to leave out or -1."""

    kind: Kind
    rows: Stored
    picks: Ids
    limits: Floats
    own_ids: Ids

    def only(self, some: Any) -> "Asking":
        """Return some of the queries."""
        return Asking(self.kind, self.rows, self.picks[some], self.limits[some], self.own_ids[some])


class Spread:
    """A shard made ready for queries, with the outlines of all shards."""

    def __init__(
        self, group: Group, shard: Shard, algorithm: str, n_queries: int, k: int, threads: int
    ) -> None:
        self.group, self.shard = group, shard
        self.size = int(shard.ends[-1])
        self.farthest = -np.inf if shard.metric.larger_is_nearer else np.inf
        self.planner = planner = Planner(shard.metric, shard.scheme, algorithm)
        rows, ids = shard.segment.rows, shard.segment.table.ids
        self._sources = []
        if len(rows):
            structure = planner.build(rows, ids, n_queries, min(k, len(rows)), threads)
            self._sources.append(Source(rows, ids, structure))
        self._has_rows = np.diff(shard.ends, prepend=0) > 0
        self._point_map = None
        if planner.recipe.tree and planner.width <= _WIDEST_OUTLINE and group.size > 1:
            self._point_map = PointMap(planner.recipe.tree, planner.width)
            each = group.gather(outline_of(self._point_map, rows))
            self._outlines, self._drifts = map(np.array, zip(*each, strict=True))

    def asking(self, kind: Kind, rows: Stored, limits: float | Floats | None) -> Asking:
        """Return all rows as queries."""
        each = np.full(len(rows), self.farthest if limits is None else limits, np.float64)
        return Asking(kind, rows, np.arange(len(rows)), each, np.full(len(rows), -1))

    def batches(self, asking: Asking, k: int, report: Report) -> Iterator[slice]:
        """Cut the queries into as many batches as any rank needs. The last ones may be empty."""
        size, n_queries = bytes_per_row(asking.rows), len(asking.picks)
        step = max(_BYTES_PER_ROUND // (self.group.size * (size + 16 * k + 32)), 1)
        n_rounds = self.group.most(-(-n_queries // step))
        for done in range(n_rounds):
            yield slice(done * step, (done + 1) * step)
            if report:
                report((done + 1) / n_rounds)

    def nearest(self, batch: Asking, k: int, threads: int) -> Neighbors:
        """Return the neighbours of one batch."""
        group, shape = self.group, (len(batch.picks), k)
        best = Neighbors(np.full(shape, self.farthest), np.full(shape, -1))

        def search(rows: Stored, limits: Floats, own_ids: Ids) -> tuple[Any, ...]:
            kernel = self.planner.recipe.kernel
            return find(kernel, self._sources, rows, None, k, limits, threads, None, own_ids)[:2]

        homes = self._homes(self._gaps(batch))
        for places, found in self._visit(batch, by_rank(homes, group.size), search):
            best.distances[places], best.ids[places] = found
        is_full = best.ids[:, -1] >= 0
        batch = batch._replace(limits=np.where(is_full, best.distances[:, -1], batch.limits))
        gaps = self._gaps(batch)
        gaps[np.arange(len(homes)), homes] = np.inf
        for places, found in self._visit(batch, _within_reach(gaps), search):
            parts = [Neighbors(best.distances[places], best.ids[places]), Neighbors(*found)]
            best.distances[places], best.ids[places] = joined(parts, self.farthest < 0, threads)
        return best

    def count(self, batch: Asking, threads: int) -> Ids:
        """Return the number of rows within each limit of one batch."""

        def search(rows: Stored, limits: Floats, _: Ids) -> tuple[Any, ...]:
            return (count(self.planner.recipe.kernel, self._sources, rows, limits, threads, None),)

        counts = np.zeros(len(batch.picks), np.int64)
        for places, (some,) in self._visit(batch, _within_reach(self._gaps(batch)), search):
            counts[places] += some
        return counts

    def _gaps(self, batch: Asking) -> Floats:
        """Return how far each query is from each shard: infinitely, if that cannot matter."""
        if self._point_map is None:
            return np.tile(np.where(self._has_rows, 0, np.inf), (len(batch.picks), 1))
        rows = batch.rows.take(batch.picks, 0)
        return gaps_to(self._point_map, self._outlines, self._drifts, rows, batch.limits)

    def _homes(self, gaps: Floats) -> Ids:
        """Prefer our own rank among equals. If all are equal, share the work out."""
        rank, holders = self.group.rank, np.flatnonzero(self._has_rows)
        least = gaps.min(axis=1)
        homes = np.where(gaps[:, rank] == least, rank, gaps.argmin(axis=1))
        anywhere = np.flatnonzero(gaps[:, holders].max(axis=1) == least)
        homes[anywhere] = holders[(anywhere + rank) % len(holders)]
        return homes

    def _visit(
        self,
        batch: Asking,
        each: list[Ids],
        search: Callable[[Stored, Floats, Ids], tuple[Any, ...]],
    ) -> list[tuple[Ids, tuple[Any, ...]]]:
        """Send each rank the queries at its places, and return the places with its answers."""
        outgoing = [
            (some.kind.restore(some.rows.take(some.picks, 0)), some.limits, some.own_ids)
            if len(some.picks)
            else None
            for some in map(batch.only, each)
        ]
        guests = {rank: sent for rank, sent in enumerate(self.group.exchange(outgoing)) if sent}
        replies: list[Any] = [None] * self.group.size
        if guests:
            queries, limits, own_ids = zip(*guests.values(), strict=True)
            rows = gather([(self.shard.scheme.kind.read("queries", q)[0], None) for q in queries])
            target_set, first = search(rows, np.concatenate(limits), np.concatenate(own_ids)), 0
            for rank, some in zip(guests, limits, strict=True):
                replies[rank] = tuple(answer[first : first + len(some)] for answer in target_set)
                first += len(some)
        received = self.group.exchange(replies)
        return [(places, reply) for places, reply in zip(each, received, strict=True) if reply]


def _within_reach(gaps: Floats) -> list[Ids]:
    return [np.flatnonzero(column) for column in np.ascontiguousarray((gaps < np.inf).T)]
