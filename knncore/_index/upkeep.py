"""Decides which of an index's segments are merged, and when one gets its structure.

Each segment is several times the size of the next, so a row is copied into a larger one only a
logarithmic number of times. Updates keep a structure on the first, which has most rows. The others
get theirs, or are merged, once queries have lost as much time as that costs. Under manual upkeep,
only a few of the newest rows are ever merged.
"""

from collections.abc import Sequence

from .._items.storage import bytes_per_row
from .._search.costs import merge_cost
from .._search.planner import QUERIES_OF_AN_INDEX, Planner
from .._search.segment import Segment, merged

TAIL_ROWS = 256  # The newest rows gather in one segment until there are this many.
_GROWTH = 6  # A segment is merged with the next unless it is this many times as large.
_MOST_REMOVED = 1 / 8  # Of a segment's rows, before it is rewritten.
_MOST_MANUAL_BYTES = 1 << 22  # Merged in one update, counting 8 for a value and 256 for a row.


def is_wasteful(segment: Segment) -> bool:
    """Return whether it should be rewritten without its removed rows."""
    return segment.n_removed > _MOST_REMOVED * len(segment.rows)


def arranged(segments: Sequence[Segment], is_manual: bool) -> list[Segment]:
    """Return the segments as an update should leave them."""
    runs: list[tuple[list[Segment], int]] = []
    for segment in segments:
        run, size = [segment], len(segment)
        if not size:
            continue
        while runs and runs[-1][1] < (_GROWTH * size if size >= TAIL_ROWS else TAIL_ROWS):
            if is_manual and not _is_cheap([*runs[-1][0], *run]):
                break
            older, older_size = runs.pop()
            run, size = older + run, older_size + size
        runs.append((run, size))
    return [
        merged(run)
        if len(run) > 1 or (is_wasteful(run[0]) and (not is_manual or _is_cheap(run)))
        else run[0]
        for run, _ in runs
    ]


def _is_cheap(run: list[Segment]) -> bool:
    size = sum(len(s.rows) * (bytes_per_row(s.rows) + 256) for s in run)
    return size <= _MOST_MANUAL_BYTES and all(s.structure is None for s in run)


class Losses:
    """The time that queries have lost because the segments from each on are not yet merged."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._by_first: dict[int, float] = {}

    def due(self, segments: Sequence[Segment], n_queries: int) -> slice | None:
        """Count more queries. Return the longest run of last segments that is now worth merging."""
        due, later_loss, losses = None, 0.0, self._by_first
        for first in reversed(range(len(segments))):
            # Rows in a file or in the caller's array are not copied for a query's sake.
            alone = segments[first].borrowed
            span = slice(first, first + 1 if alone else len(segments))
            loss, price = self._weigh(segments[span])
            # What compacting a shorter run would save is no reason to compact this one.
            own_loss, later_loss = max(loss - (0 if alone else later_loss), 0), loss
            losses[first] = losses.get(first, 0) + n_queries * own_loss
            if own_loss and losses[first] >= price:
                due = span
        return due

    def forget(self, first: int) -> None:
        """Note that the segments from this one on have been merged."""
        self._by_first = {i: loss for i, loss in self._by_first.items() if i < first}

    def _weigh(self, run: Sequence[Segment]) -> tuple[float, float]:
        """Return what a query loses because the run is not one planned segment, and its price."""
        if len(run) == 1 and run[0].planned:
            return 0, 0
        planner, size = self._planner, sum(map(len, run))
        _, best = planner.cheapest(size, QUERIES_OF_AN_INDEX)
        now = sum(planner.query_cost(s.algorithm, len(s.rows)) for s in run)
        copying = merge_cost(size, planner.width) if len(run) > 1 else 0
        price = copying + best.build_cost(size, planner.width)
        return max(now - planner.query_cost(best, size), 0), price
