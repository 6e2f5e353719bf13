"""Queries that may each find only the rows of one group, however many groups there are."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .._base.progress import share_of
from .._base.types import Ids, Report
from .._kernels.search.source import ListSource
from .._search.algorithms import SCAN
from .._search.costs import NANOSECONDS
from .._search.scope import Scope
from .._search.searcher import Queries, Searcher


@dataclass
class OwnGroups(Scope):
    """The searcher has one segment, whose ids are its positions. `rule_of` has the queries' groups.

    One search scans all groups that are small or have few queries. Only a group whose structure
    would repay building it is searched on its own.
    """

    rule_of: Ids = field(kw_only=True)

    def _parts(
        self, queries: Queries, k: int, threads: int | None, report: Report
    ) -> Iterator[tuple[Ids, Searcher, Queries, Report]]:
        (segment,), planner = self.searcher.segments, self.searcher.planner
        assert segment.groups is not None
        n_groups = int(self.rule_of.max(initial=0)) + 1
        members, spans = _by_group(segment.groups, n_groups)
        askers, asker_spans = _by_group(self.rule_of, n_groups)
        sizes, counts = np.diff(spans).ravel(), np.diff(asker_spans).ravel()
        apart, done = NANOSECONDS["group: search apart"], 0
        scans = counts * (sizes * planner.query_cost(SCAN, 1 << 20) / (1 << 20))
        is_scanned = np.ones(n_groups, bool)
        for group in np.flatnonzero(scans > apart):
            cost, algorithm = planner.cheapest(int(sizes[group]), int(counts[group]), k)
            if algorithm is not SCAN and cost + apart < planner.query_cost(
                SCAN, int(sizes[group]), k
            ) * int(counts[group]):
                ids, places = members[slice(*spans[group])], askers[slice(*asker_spans[group])]
                own = Searcher.of(planner, segment.rows.take(ids, 0), ids, len(places), k, threads)
                part = share_of(report, done, len(places), queries.size)
                yield places, own, queries.only(places), part
                is_scanned[group], done = False, done + len(places)
        places = askers[is_scanned.repeat(counts)]
        lists = spans[is_scanned].repeat(counts[is_scanned], axis=0)
        source = ListSource(segment.rows, None, lists, None, 0, None, members, None)
        part = share_of(report, done, len(places), max(queries.size, 1))
        yield places, self.searcher.among([source]), queries.only(places), part


def _by_group(groups: NDArray[np.signedinteger], n_groups: int) -> tuple[Ids, Ids]:
    """Return the positions by group, and the start and the end of each of the first groups."""
    # A plain sort of one key is several times as quick as a stable one.
    order = np.sort(groups.astype(np.int64) * len(groups) + np.arange(len(groups))) % max(
        len(groups), 1
    )
    counts = np.bincount(groups, minlength=n_groups)[:n_groups]
    return order, np.column_stack([counts.cumsum() - counts, counts.cumsum()])
