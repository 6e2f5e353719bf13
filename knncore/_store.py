"""Keeps an index's rows in a few segments through additions and removals.

Each segment is several times the size of the next, so a row is copied into a larger one only a
logarithmic number of times. Updates keep a finder on the first, which has most rows. The others get
theirs, or are merged, once queries have lost as much time as that costs.

Every change makes a new snapshot and publishes it in one assignment.
"""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ._costs import build_cost
from ._plan import QUERIES_OF_AN_INDEX, Planner, algorithm_of
from ._scheme import Scheme
from ._segment import IdTable, Segment, checked_ids, merged
from ._snapshot import Snapshot
from ._storage import own_copy
from ._types import Ids, Report, RowsLike, Stored

_TAIL_ROWS = 256  # The newest rows gather in one segment until there are this many.
_GROWTH = 6  # A segment is merged with the next unless it is this many times as large.
_MOST_REMOVED = 1 / 8  # Of a segment's rows, before it is rewritten.
_QUERIES_PER_WEIGHING = 16
_LARGEST_ID = 2**63 - 1


class Store:
    """Any number of threads may read and update it at once."""

    def __init__(
        self,
        planner: Planner,
        scheme: Scheme,
        first: Segment,
        next_id: int,
        check: Callable[[], None] | None = None,
    ) -> None:
        """`check`, if given, must pass before the rows are first used."""
        self.planner = planner
        self.latest = Snapshot((first,) if len(first) else (), scheme, next_id)
        self._check = check
        self._writing = threading.Lock()
        _STORES.add(self)
        self._unweighed = 0  # Queries since tidying was last considered.
        self._losses: dict[int, float] = {}  # By queries, because segments[i:] are not one.

    def read(self) -> Snapshot:
        """Return the latest snapshot."""
        if check := self._check:
            check()
            self._check = None
        return self.latest

    def build(self, threads: int | None, report: Report = None) -> None:
        """Give the largest segment its finder, if that has not been decided on."""
        if all(segment.planned for segment in self.read().segments[:1]):
            return  # Without waiting for an update.
        with self._writing:
            before = self.latest
            if before.segments and not before.segments[0].planned:
                largest = self._planned(before.segments[0], threads, report)
                self._publish((largest, *before.segments[1:]), before.next_id)

    def read_for(self, n_queries: int, threads: int | None) -> Snapshot:
        """Return the latest snapshot, tidied once queries have lost what tidying costs."""
        if not self.read().is_settled:
            self._unweighed += n_queries
            if self._unweighed >= _QUERIES_PER_WEIGHING and self._writing.acquire(blocking=False):
                try:
                    n_queries, self._unweighed = self._unweighed, 0
                    self._tidy(n_queries, threads)
                finally:
                    self._writing.release()
        return self.latest

    def ask(self, name: str, given: RowsLike, threads: int | None) -> tuple[Snapshot, Stored, bool]:
        """Read queries. Return the snapshot to put them to, the rows, and whether one was given."""
        before = self.read()
        rows, single = before.scheme.read(name, given, threads)
        latest = self.read_for(len(rows), threads)
        # Rows that were added meanwhile may have changed what the queries had to be read as.
        return latest if latest.scheme is before.scheme else before, rows, single

    def add(
        self,
        name: str,
        given: RowsLike,
        given_ids: Any,
        threads: int | None,
        announce: Callable[[int], object] | None = None,
    ) -> Ids:
        """Add a copy of the rows, and return their ids. `announce` first gets their number."""
        given = list(given) if isinstance(given, Iterator) else given  # It might use the index.
        given_ids = list(given_ids) if isinstance(given_ids, Iterator) else given_ids
        with self._writing:
            before = self.read()
            scheme, rows, _ = before.scheme.admit(name, given, threads)
            if announce:
                announce(len(rows))
            table = None if given_ids is None else checked_ids(given_ids, len(rows))
            rows = own_copy(rows, before.segments[0].rows if before.segments else rows)
            if table is None:
                if before.next_id + len(rows) - 1 > _LARGEST_ID:
                    raise ValueError("The index has counted ids up to 2**63 - 1. Pass your own.")
                table = IdTable(np.arange(len(rows)) + min(before.next_id, _LARGEST_ID), len(rows))
            ids = table.ascending
            assert ids is not None
            assert table.ids is not None
            if len(ids):
                if int(ids[0]) < before.next_id and (clash := next(before.find(ids), None)):
                    _, places, _ = clash
                    raise ValueError(f"ids has {ids[places[0]]}, which is in the index already.")
                segments = self._arranged([*before.segments, Segment(rows, table)], threads)
                self._publish(segments, max(before.next_id, int(ids[-1]) + 1), scheme)
            return table.ids.copy()

    def remove(self, ids: Ids, threads: int | None) -> None:
        """Remove the rows with these distinct ids."""
        with self._writing:
            before = self.read()
            doomed = {segment: positions for segment, _, positions in before.locate("ids", ids)}
            try:
                segments = [s.without(doomed[s]) if s in doomed else s for s in before.segments]
                self._publish(self._arranged(segments, threads), before.next_id)
            finally:
                if self.latest is before:
                    for segment in doomed:
                        segment.restore()

    def abandon_update(self) -> None:
        """Forget an update whose thread is gone, as in a forked child."""
        if self._writing.locked():
            self._writing = threading.Lock()
            for segment in self.latest.segments:
                segment.restore()

    def _publish(
        self, segments: Iterable[Segment], next_id: int, scheme: Scheme | None = None
    ) -> None:
        self.latest = Snapshot(tuple(segments), scheme or self.latest.scheme, next_id)

    def _arranged(self, segments: list[Segment], threads: int | None) -> list[Segment]:
        groups: list[tuple[list[Segment], int]] = []
        for segment in filter(len, segments):
            group, size = [segment], len(segment)
            while groups and groups[-1][1] < (_GROWTH * size if size >= _TAIL_ROWS else _TAIL_ROWS):
                older, older_size = groups.pop()
                group, size = older + group, older_size + size
            groups.append((group, size))
        arranged = [
            group[0] if len(group) == 1 and not _is_wasteful(group[0]) else merged(group)
            for group, _ in groups
        ]
        if arranged and len(arranged[0]) >= _TAIL_ROWS and not arranged[0].borrowed:
            arranged[0] = self._planned(arranged[0], threads)
        return arranged

    def _planned(self, segment: Segment, threads: int | None, report: Report = None) -> Segment:
        if segment.planned:
            return segment
        rows, ids = segment.rows, segment.table.ids
        finder = self.planner.build(rows, ids, QUERIES_OF_AN_INDEX, threads=threads, report=report)
        return replace(segment, finder=finder, planned=True)

    def _tidy(self, n_queries: int, threads: int | None) -> None:
        """Make one planned segment of the longest run of last segments for which that is due."""
        segments, next_id = self.latest.segments, self.latest.next_id
        due, later_loss = None, 0.0
        for first in reversed(range(len(segments))):
            # Rows in a file or in the caller's array are not copied for a query's sake.
            alone = segments[first].borrowed
            span = slice(first, first + 1 if alone else len(segments))
            loss, price = self._weigh(segments[span])
            # What tidying a shorter run would save is no reason to tidy this one.
            own_loss, later_loss = max(loss - (0 if alone else later_loss), 0), loss
            self._losses[first] = self._losses.get(first, 0) + n_queries * own_loss
            if own_loss and self._losses[first] >= price:
                due = span
        if due is not None:
            run = segments[due]
            whole = self._planned(run[0] if len(run) == 1 else merged(run), threads)
            self._publish((*segments[: due.start], whole, *segments[due.stop :]), next_id)
            self._losses = {i: loss for i, loss in self._losses.items() if i < due.start}

    def _weigh(self, run: Sequence[Segment]) -> tuple[float, float]:
        """Return what a query loses because the run is not one planned segment, and its price."""
        if len(run) == 1 and run[0].planned:
            return 0, 0
        planner, size = self.planner, sum(map(len, run))
        _, best = planner.cheapest(size, QUERIES_OF_AN_INDEX)
        now = sum(planner.query_cost(algorithm_of(s.finder), len(s.rows)) for s in run)
        copying = 50_000 + size * (planner.width + 20) if len(run) > 1 else 0
        price = copying + build_cost(best, size, planner.width)
        return max(now - planner.query_cost(best, size), 0), price


def _is_wasteful(segment: Segment) -> bool:
    return segment.n_removed > _MOST_REMOVED * len(segment.rows)


def _after_fork() -> None:
    for store in _STORES:
        store.abandon_update()


_STORES: weakref.WeakSet[Store] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
