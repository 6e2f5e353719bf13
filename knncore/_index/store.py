"""Keeps an index's rows in a few segments through additions and removals.

Each segment is several times the size of the next, so a row is copied into a larger one only a
logarithmic number of times. Updates keep a structure on the first, which has most rows. The others
get theirs, or are merged, once queries have lost as much time as that costs.

Every change makes a new snapshot and publishes it in one assignment. So an update that an interrupt
or a fork cuts short has changed nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.process import Lock
from .._base.progress import with_progress
from .._base.types import Ids, Progress, Report, RowsLike, Stored
from .._items.ids import IdTable, checked_ids
from .._items.storage import own_copy
from .._measures.metric import MetricLike, read_first
from .._search.costs import merge_cost
from .._search.planner import QUERIES_OF_AN_INDEX, Planner
from .._search.segment import Segment, find_ids, merged
from .snapshot import Snapshot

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
        first: Segment,
        next_id: int,
        check: Callable[[], None] | None = None,
        verify: Callable[[], None] | None = None,
    ) -> None:
        """`check` must pass before the rows are first used, and `verify` before they are stored."""
        self.planner = planner
        self.latest = Snapshot(planner, (first,) if len(first) else (), planner.measure, next_id)
        self._check, self._verify = check, verify
        self._damage: str | None = None  # What `verify` found.
        self._writing = Lock()
        self._is_removing = False  # It stays set if a removal is cut short.
        self._unweighed = 0  # Queries since compaction was last considered.
        self._losses: dict[int, float] = {}  # By queries, because segments[i:] are not one.

    @classmethod
    def of(
        cls,
        name: str,
        data: RowsLike,
        metric: MetricLike,
        algorithm: str,
        threads: int | None,
        ids: Any = None,
        copy: bool = True,
        progress: Progress = False,
    ) -> "Store":
        """Read the first rows, which messages call `name`, and build their structure."""
        measure, rows = read_first(metric, name, data, copy=copy, threads=threads)
        planner = Planner(measure, algorithm)
        table = IdTable(None, len(rows)) if ids is None else checked_ids(ids, len(rows))
        next_id = len(rows) if table.ids is None else int(table.ids.max(initial=-1)) + 1
        store = cls(planner, Segment(rows, table, borrowed=not copy), next_id)
        with_progress(progress, len(rows), "row", lambda report: store.build(threads, report))
        return store

    def read(self) -> Snapshot:
        """Return the latest snapshot."""
        if check := self._check:
            check()
            self._check = None
        return self.latest

    def read_verified(self) -> Snapshot:
        """Return the latest snapshot, to be stored. A new checksum would hide damage for good."""
        snapshot = self.read()
        self._verify_once()
        if self._damage:
            raise ValueError(self._damage)
        return snapshot

    def attach(self, attached: Any) -> None:
        """Give a new store's rows what later updates keep in step with them."""
        self.latest.attached = attached

    def build(self, threads: int | None, report: Report = None) -> None:
        """Give the largest segment its structure, if that has not been decided on."""

        def work() -> None:
            if segments := self.latest.segments:
                self._publish(
                    self._with((self._planned(segments[0], threads, report), *segments[1:]))
                )

        if not all(segment.planned for segment in self.read().segments[:1]):
            self._writing.run(work)

    def read_for(self, n_queries: int, threads: int | None) -> Snapshot:
        """Return the latest snapshot, compacted once queries have lost what compaction costs."""
        if not self.read().is_settled:
            self._unweighed += n_queries
            if self._unweighed >= _QUERIES_PER_WEIGHING:
                self._writing.run(lambda: self._compact(threads), wait=False)
        return self.latest

    def frozen(self, n_queries: int, threads: int | None) -> "Store":
        """Return a store of the rows as they are now, for one query that comes in chunks."""
        self.read_for(n_queries, threads)
        return copy(self)

    def ask(self, name: str, given: RowsLike, threads: int | None) -> tuple[Snapshot, Stored, bool]:
        """Read queries. Return the snapshot to put them to, the rows, and whether one was given."""
        before = self.read()
        rows, single = before.measure.read(name, given, threads)
        latest = self.read_for(len(rows), threads)
        # Rows that were added meanwhile may have changed what the queries had to be read as.
        return latest if latest.measure is before.measure else before, rows, single

    def add(
        self,
        name: str,
        given: RowsLike,
        given_ids: Any,
        threads: int | None,
        extend: Callable[[Any, Ids], Any] | None = None,
    ) -> Ids:
        """Add a copy of the rows, and return their ids. `extend` updates what is attached."""
        given = list(given) if isinstance(given, Iterator) else given  # It might use the index.
        given_ids = list(given_ids) if isinstance(given_ids, Iterator) else given_ids

        def work() -> Ids:
            before = self.read()
            measure, rows, _ = before.measure.admit(name, given, threads)
            table = _new_ids(before, given_ids, len(rows))
            ids, segments = table.at(None), before.segments
            attached = extend(before.attached, ids) if extend else None
            if len(ids):
                rows = own_copy(rows, segments[0].rows if segments else rows)
                arranged = self._arranged([*segments, Segment(rows, table)], threads)
                next_id = max(before.next_id, int(ids.max()) + 1)
                self._publish(Snapshot(self.planner, tuple(arranged), measure, next_id, attached))
            elif extend:
                self._publish(
                    Snapshot(self.planner, segments, before.measure, before.next_id, attached)
                )
            return ids.copy()

        return self._writing.run(work)

    def remove(
        self, ids: Ids, threads: int | None, shrink: Callable[[Snapshot], Any] | None = None
    ) -> None:
        """Remove the rows with these distinct ids. `shrink` gives what is attached to the rest."""

        def work() -> None:
            before = self.read()
            removed = {segment: positions for segment, _, positions in before.locate("ids", ids)}
            for segment in before.segments if self._is_removing else ():
                segment.restore()
            self._is_removing = True
            segments = [s.without(removed[s]) if s in removed else s for s in before.segments]
            after = self._with(self._arranged(segments, threads))
            after.attached = shrink(after) if shrink else None
            self._publish(after)
            self._is_removing = False

        self._writing.run(work)

    def _with(self, segments: Sequence[Segment]) -> Snapshot:
        latest = self.latest
        return Snapshot(
            self.planner, tuple(segments), latest.measure, latest.next_id, latest.attached
        )

    def _publish(self, snapshot: Snapshot) -> None:
        if self._verify:
            file_rows = self.latest.segments[0].rows if self.latest.segments else None
            if not any(segment.rows is file_rows for segment in snapshot.segments):
                self._verify_once()  # Or it would keep the whole file alive.
        self.latest = snapshot

    def _verify_once(self) -> None:
        if verify := self._verify:
            try:
                verify()
            except ValueError as error:
                self._damage = str(error)
            self._verify = None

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
        structure = self.planner.build(
            rows, ids, QUERIES_OF_AN_INDEX, threads=threads, report=report
        )
        return replace(segment, structure=structure, planned=True)

    def _compact(self, threads: int | None) -> None:
        """Make one planned segment of the longest run of last segments for which that is due."""
        segments, n_queries, self._unweighed = self.latest.segments, self._unweighed, 0
        due, later_loss = None, 0.0
        for first in reversed(range(len(segments))):
            # Rows in a file or in the caller's array are not copied for a query's sake.
            alone = segments[first].borrowed
            span = slice(first, first + 1 if alone else len(segments))
            loss, price = self._weigh(segments[span])
            # What compacting a shorter run would save is no reason to compact this one.
            own_loss, later_loss = max(loss - (0 if alone else later_loss), 0), loss
            self._losses[first] = self._losses.get(first, 0) + n_queries * own_loss
            if own_loss and self._losses[first] >= price:
                due = span
        if due is not None:
            run = segments[due]
            whole = self._planned(run[0] if len(run) == 1 else merged(run), threads)
            self._publish(self._with((*segments[: due.start], whole, *segments[due.stop :])))
            self._losses = {i: loss for i, loss in self._losses.items() if i < due.start}

    def _weigh(self, run: Sequence[Segment]) -> tuple[float, float]:
        """Return what a query loses because the run is not one planned segment, and its price."""
        if len(run) == 1 and run[0].planned:
            return 0, 0
        planner, size = self.planner, sum(map(len, run))
        _, best = planner.cheapest(size, QUERIES_OF_AN_INDEX)
        now = sum(planner.query_cost(s.algorithm, len(s.rows)) for s in run)
        copying = merge_cost(size, planner.width) if len(run) > 1 else 0
        price = copying + best.build_cost(size, planner.width)
        return max(now - planner.query_cost(best, size), 0), price


def _is_wasteful(segment: Segment) -> bool:
    return segment.n_removed > _MOST_REMOVED * len(segment.rows)


def _new_ids(before: Snapshot, given: Any, n_rows: int) -> IdTable:
    if given is None:
        if before.next_id + n_rows - 1 > _LARGEST_ID:
            raise ValueError("The index has counted ids up to 2**63 - 1. Pass your own.")
        return IdTable(np.arange(n_rows) + min(before.next_id, _LARGEST_ID), n_rows)
    table = checked_ids(given, n_rows)
    ids = table.at(None)
    if (
        n_rows
        and int(ids.min()) < before.next_id
        and (clash := next(find_ids(before.segments, ids), None))
    ):
        raise ValueError(f"ids has {ids[clash[1][0]]}, which is in the index already.")
    return table
