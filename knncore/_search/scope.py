"""The rows that each query of a batch may find. Queries that share them are searched together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base.arguments import require_room_for_nearest
from .._base.progress import share_of
from .._base.types import Floats, Ids, Neighbors, RadiusNeighbors, Report
from .._kernels.search.source import ListSource
from .filters import IdLists
from .planner import USUAL_K
from .searcher import Queries, Searcher
from .segment import find_ids
from .selection import Selection, distinct, of_ids

_FEW_EXCLUDED = 16  # As in collector.pxd: longer lists must ascend.


class Rule(NamedTuple):
    """Leaves the rows of a selection; if `listed`, only those in a query's own list too."""

    selection: Selection | None = None
    listed: bool = False


@dataclass
class Scope:
    """Its methods are those of a searcher."""

    searcher: Searcher
    rules: tuple[Rule, ...] = (Rule(),)
    rule_of: Ids | None = None  # For each query, if there are several.
    allowed: IdLists | None = None  # For each query whose rule is `listed`.
    excluded: IdLists | None = None
    may_build: bool = True

    @staticmethod
    def allowing(searcher: Searcher, lists: IdLists) -> "Scope":
        """Return the scope of these ids alone."""
        if lists.owners is None:
            return Scope(searcher, (Rule(of_ids(lists.ids)),))
        return Scope(searcher, (Rule(None, True),), allowed=lists)

    def only(self, some: Ids) -> "Scope":
        """Return the scope of the queries at these places."""
        return replace(
            self,
            rule_of=None if self.rule_of is None else self.rule_of[some],
            allowed=self.allowed and self.allowed.only(some),
            excluded=self.excluded and self.excluded.only(some),
        )

    def nearest(
        self,
        queries: Queries,
        k: int,
        threads: int | None,
        report: Report = None,
        limit: float | Floats | None = None,
    ) -> Neighbors:
        """Return each query's `k` nearest rows within the limit, with padding where too few are."""
        if self.rule_of is None:
            searcher = self._searcher(self.rules[0], self.allowed, queries.size, k, threads)
            return searcher.nearest(self._excluding(queries), k, threads, report, limit)
        require_room_for_nearest(2 * queries.size, k)
        found = Neighbors(np.empty((queries.size, k)), np.empty((queries.size, k), np.int64))
        for places, searcher, some, part in self._parts(queries, k, threads, report):
            own = limit[places] if isinstance(limit, np.ndarray) else limit
            nearest = searcher.nearest(some, k, threads, part, own)
            found.distances[places], found.ids[places] = nearest
        return found

    def count(
        self, queries: Queries, radius: float | Floats, threads: int | None, report: Report = None
    ) -> Ids:
        """Return the number of rows within the radius of each query."""
        counts = np.empty(queries.size, np.int64)
        for places, searcher, some, part in self._parts(queries, USUAL_K, threads, report):
            own = radius if isinstance(radius, float) else radius[places]
            counts[places] = searcher.count(some, own, threads, part)
        return counts

    def within(
        self, queries: Queries, radius: float | Floats, threads: int | None, report: Report = None
    ) -> RadiusNeighbors:
        """Return all rows within the radius of each query."""
        parts, offsets = [], np.zeros(queries.size + 1, np.int64)
        for places, searcher, some, part in self._parts(queries, USUAL_K, threads, report):
            own = radius if isinstance(radius, float) else radius[places]
            parts.append((places, searcher.within(some, own, threads, part)))
            offsets[places + 1] = np.diff(parts[-1][1].offsets)
        if self.rule_of is None:
            return parts[0][1]
        offsets = offsets.cumsum()
        whole = RadiusNeighbors(np.empty(offsets[-1]), np.empty(offsets[-1], np.int64), offsets)
        for places, found in parts:
            shifts = (offsets[places] - found.offsets[:-1]).repeat(np.diff(found.offsets))
            targets = np.arange(len(shifts)) + shifts
            whole.distances[targets], whole.ids[targets] = found.distances, found.ids
        return whole

    def _parts(
        self, queries: Queries, k: int, threads: int | None, report: Report
    ) -> Iterator[tuple[Ids, Searcher, Queries, Report]]:
        queries, done = self._excluding(queries), 0
        if self.rule_of is None:
            searcher = self._searcher(self.rules[0], self.allowed, queries.size, k, threads)
            yield np.arange(queries.size), searcher, queries, report
            return
        order = np.argsort(self.rule_of, kind="stable")
        for rule, count in zip(self.rules, np.bincount(self.rule_of).tolist(), strict=False):
            if count:
                places = order[done : done + count]
                lists = self.allowed.only(places) if self.allowed and rule.listed else None
                searcher = self._searcher(rule, lists, count, k, threads)
                part = share_of(report, done, count, len(order))
                yield places, searcher, queries.only(places), part
                done += count

    def _excluding(self, queries: Queries) -> Queries:
        if self.excluded is None:
            return queries
        ids, owners = self.excluded
        spans = np.empty((queries.size, 2), np.int64)
        if owners is None:
            spans[:] = 0, len(ids)
            return queries._replace(excluded=np.sort(ids), spans=spans)
        lengths = np.bincount(owners, minlength=queries.size)
        spans[:, 1] = lengths.cumsum()
        spans[:, 0] = spans[:, 1] - lengths
        if lengths.max(initial=0) > _FEW_EXCLUDED:
            ids = ids[np.lexsort((ids, owners))]
        return queries._replace(excluded=ids, spans=spans)

    def _searcher(
        self, rule: Rule, lists: IdLists | None, n_queries: int, k: int, threads: int | None
    ) -> Searcher:
        searcher, selection, sources = self.searcher, rule.selection, []
        if rule.listed:
            assert lists is not None
            assert lists.owners is not None
            for segment, places, positions in find_ids(searcher.segments, lists.ids):
                n_rows = len(segment.rows)
                pairs = distinct(lists.owners[places] * n_rows + positions)
                starts = np.searchsorted(pairs, np.arange(n_queries + 1) * n_rows)
                bits = selection and selection.subset(segment, searcher.labels).bits
                others = None, 0, segment.groups, pairs % n_rows, bits
                spans = np.column_stack([starts[:-1], starts[1:]])
                sources.append(ListSource(segment.rows, segment.table.ids, spans, *others))
            return searcher.among(list(sources))
        if selection is None:
            return searcher
        arguments = searcher.planner, n_queries, k, threads, self.may_build
        subsets = [(s, selection.subset(s, searcher.labels)) for s in searcher.segments]
        return searcher.among([some.source(s, *arguments) for s, some in subsets if some.size])
