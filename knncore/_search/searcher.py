"""The one caller of the kernels' search. Its arguments have been checked."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import require_memory, require_room_for_nearest
from .._base.cached import cached
from .._base.resources import memory_limit
from .._base.types import Floats, Ids, Neighbors, Pairs, RadiusNeighbors, Report, Stored
from .._items.ids import IdTable
from .._items.numbering import Numbering
from .._kernels.memory.value_checks import zero_rows
from .._kernels.screen.regions import sample_positions
from .._kernels.search.find import find
from .._kernels.search.source import ListSource, Source
from .planner import Planner
from .segment import Segment

_BYTES_PER_HIT = 32  # Those within a radius are gathered first, and then copied to the result.
_SAMPLED_QUERIES = 256
_TRUSTED_SAMPLE = 64
_QUERIES_PER_COUNT = 1024
_FEW = 24  # Neighbours, for which no structure loses enough to be worth the check.


class Queries(NamedTuple):
    """Stored rows to search for: those at `picks`, or all."""

    rows: Stored
    picks: Ids | None = None
    own_ids: Ids | None = None  # For each query, an id to leave out, or -1.
    above_own: bool = False  # Whether to leave out all lower ids too.
    excluded: Ids | None = None  # More ids to leave out.
    spans: Ids | None = None  # For each query, the start and the end of its own among those.
    own_groups: NDArray[np.int32] | None = None  # For each query, a group to leave out.
    per_group: int = 0  # The most nearest rows to take from any group, unless 0.

    @property
    def size(self) -> int:
        """The number of queries."""
        return len(self.rows if self.picks is None else self.picks)

    def only(self, some: Ids) -> "Queries":
        """Return the queries at these places."""
        return self._replace(
            picks=some if self.picks is None else self.picks[some],
            own_ids=None if self.own_ids is None else self.own_ids[some],
            spans=None if self.spans is None else self.spans[some],
            own_groups=None if self.own_groups is None else self.own_groups[some],
        )

    @property
    def are_plain(self) -> bool:
        """Whether each leaves out no more than its own id."""
        return self.spans is None and self.own_groups is None and not self.per_group


class Searcher:
    """Searches rows that do not change. Any number of threads may use it at once."""

    labels = Numbering()  # Of the segments' groups.

    def __init__(
        self, planner: Planner, segments: tuple[Segment, ...], only: list[Source] | None = None
    ) -> None:
        """`only` holds some of the segments' rows, to be searched in the place of all."""
        self.planner = planner
        self.segments = segments
        self._only = only
        is_shared = not any(isinstance(source, ListSource) for source in only or ())
        self._zero_ties = planner.zero_ties and is_shared
        self._nearest_to_zero: Neighbors | None = None

    @staticmethod
    def of(
        planner: Planner, rows: Stored, ids: Ids | None, n_queries: int, k: int, threads: int | None
    ) -> "Searcher":
        """Return a searcher of the rows, with as much built as so many queries repay."""
        if not len(rows):
            return Searcher(planner, ())
        structure = planner.build(rows, ids, n_queries, min(k, len(rows)), threads)
        return Searcher(planner, (Segment(rows, IdTable(ids, len(rows)), structure, True),))

    @cached
    def sources(self) -> list[Source]:
        """The rows as the kernels search them."""
        return [segment.source for segment in self.segments] if self._only is None else self._only

    def among(self, sources: list[Source]) -> "Searcher":
        """Return a searcher of just these rows."""
        return Searcher(self.planner, self.segments, sources)

    def nearest(
        self,
        queries: Queries,
        k: int,
        threads: int | None,
        report: Report = None,
        limit: float | Floats | None = None,
    ) -> Neighbors:
        """Return each query's `k` nearest rows within the limit, with padding where too few are."""
        require_room_for_nearest(queries.size, k)
        is_shortened = self._zero_ties and queries.are_plain
        if is_shortened and (is_zero := zero_rows(queries.rows, queries.picks)) is not None:
            return self._nearest_with_zeros(queries, is_zero, k, threads, report, limit)
        return self._nearest(queries, k, threads, report, limit)

    def _nearest_with_zeros(
        self,
        queries: Queries,
        is_zero: NDArray[np.bool_],
        k: int,
        threads: int | None,
        report: Report,
        limit: float | Floats | None,
    ) -> Neighbors:
        """No bound helps a zero query, since nearly all rows tie. But all such have one answer."""
        zeros, others = np.flatnonzero(is_zero), np.flatnonzero(~is_zero)
        require_room_for_nearest(2 * queries.size, k)
        found = Neighbors(np.empty((queries.size, k)), np.empty((queries.size, k), np.int64))
        limits = None if limit is None else np.broadcast_to(limit, queries.size)
        found.distances[others], found.ids[others] = self._nearest(
            queries.only(others), k, threads, report, None if limits is None else limits[others]
        )
        if (known := self._nearest_to_zero) is None or known.ids.size <= k:
            one = queries.only(zeros[:1])._replace(own_ids=None)
            known = self._nearest_to_zero = self._nearest(one, k + 1, threads, None, None)
        places = np.arange(k)[None]
        if queries.own_ids is not None:
            is_own = known.ids[:, :k] == queries.own_ids[zeros, None]
            places = places + np.logical_or.accumulate(is_own, axis=1)
        distances, ids = known.distances[0, places], known.ids[0, places]
        if limits is not None:
            sign = self.planner.measure.kernel.sign
            inside = sign * distances <= sign * limits[zeros, None]
            distances, ids = np.where(inside, distances, sign * np.inf), np.where(inside, ids, -1)
        found.distances[zeros], found.ids[zeros] = distances, ids
        return found

    def _nearest(
        self,
        queries: Queries,
        k: int,
        threads: int | None,
        report: Report,
        limit: float | Floats | None,
    ) -> Neighbors:
        sources = self.sources
        if k > _FEW and self.planner.asked == "auto" and self._only is None:
            sources = [
                s.source if s.algorithm.suits_k(k, len(s)) else s.source_of(None)
                for s in self.segments
            ]
        kernel = self.planner.measure.kernel
        collector: Any = "per group" if queries.per_group else "nearest"
        distances, ids, _ = find(kernel, sources, collector, k, queries, limit, threads, report)
        return Neighbors(distances, ids)

    def within(
        self,
        queries: Queries,
        radius: float | Floats,
        threads: int | None,
        report: Report = None,
        by_id: bool = False,
    ) -> RadiusNeighbors:
        """Return all rows within the radius of each query, nearest first or by id below 2^53."""
        memory = self._room(queries, radius, threads)
        collector = "within by id" if by_id else "within"
        return RadiusNeighbors(*self._find(collector, queries, radius, threads, report, memory))

    def pairs(
        self,
        queries: Queries,
        radius: float,
        threads: int | None,
        report: Report,
        source: Source | None = None,
    ) -> Pairs:
        """Like `within`, as pairs with the queries' own ids. A `source` may stand for all rows."""
        memory = self._room(queries, radius, threads)
        searcher = self if source is None else self.among([source])
        return Pairs(*searcher._find("pairs", queries, radius, threads, report, memory)[:2])

    def count(
        self, queries: Queries, radius: float | Floats, threads: int | None, report: Report = None
    ) -> Ids:
        """Return the number of rows within the radius of each query."""
        return np.asarray(np.diff(self._find("count", queries, radius, threads, report)[2]))

    def count_by_bin(
        self, queries: Queries, edges: Floats, threads: int | None, report: Report = None
    ) -> Ids:
        """Return how many pairs of a query and a row are within each radius, but no earlier one."""
        return np.asarray(self._find("binned", queries, edges, threads, report)[..., 0].sum(axis=0))

    def weigh_by_bin(self, queries: Queries, edges: Floats, threads: int | None) -> Ids:
        """Likewise, but for each query, the two sums of the weights that its source was given."""
        return np.asarray(self._find("binned", queries, edges, threads, None))

    def _room(self, queries: Queries, radius: float | Floats, threads: int | None) -> int:
        # Each query's own list is in memory already, and its result is no longer.
        shared = [source for source in self.sources if not isinstance(source, ListSource)]
        memory = memory_limit()
        if _BYTES_PER_HIT * queries.size * sum(map(len, shared)) > memory:
            _require_room_for_hits(self.among(shared), queries, radius, threads)
        return memory

    def _find(self, collector: Any, *arguments: Any) -> Any:
        return find(self.planner.measure.kernel, self.sources, collector, 0, *arguments)


def _require_room_for_hits(
    searcher: Searcher, queries: Queries, radius: float | Floats, threads: int | None
) -> None:
    """Refuse before memory has filled up. If the sample misses the excess, the kernel refuses."""
    n_queries = queries.size

    def counts_of(some: Ids) -> Ids:
        limit = radius if isinstance(radius, float) else radius[some]
        return searcher.count(queries.only(some), limit, threads)

    def require_room(how_many: str, n_hits: int) -> None:
        way_out = "Lower the radius, pass the queries in batches, or use count_radius."
        require_memory(
            f"Finding {how_many} {n_hits:,} neighbours", _BYTES_PER_HIT * n_hits, way_out
        )

    counts = counts_of(sample_positions(n_queries, min(n_queries // 64 + 1, _SAMPLED_QUERIES)))
    if _BYTES_PER_HIT * counts.mean() * n_queries <= memory_limit():
        return
    # A few crowded queries can spoil the mean, but three in four reach about the first quartile.
    if len(counts) >= _TRUSTED_SAMPLE:
        require_room("over", int(np.sort(counts)[len(counts) // 4]) * n_queries // 2)
    total = 0
    for first in range(0, n_queries, _QUERIES_PER_COUNT):
        total += int(counts_of(np.arange(first, min(first + _QUERIES_PER_COUNT, n_queries))).sum())
        require_room("at least", total)
