"""Keeps an index's rows in a few segments through additions and removals.

Every change makes a new snapshot and publishes it in one assignment. So an update that an interrupt
or a fork cuts short has changed nothing.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.process import Lock
from .._base.progress import share_of, with_progress
from .._base.types import Ids, Progress, Report, RowsLike, Stored
from .._items.ids import IdTable
from .._items.kinds.numbers import Numbers, require_numbers
from .._items.numbering import Numbering
from .._items.numbers import as_type, narrowed
from .._items.storage import own_copy
from .._items.storage_types import COMPACT_TYPES, Dtype, compact_type_of
from .._measures.measure import Measure
from .._measures.metric import MetricLike, read_first
from .._search.planner import QUERIES_OF_AN_INDEX, Planner
from .._search.segment import Segment, merged
from .additions import Names, first_rows, more_rows
from .snapshot import Snapshot
from .upkeep import TAIL_ROWS, Losses, arranged, is_wasteful

_QUERIES_PER_WEIGHING = 16


class Settings(NamedTuple):
    """What the caller has fixed for good."""

    dtype: Dtype | None = None  # That all rows are rounded to.
    is_manual: bool = False  # Whether only `optimize` builds.


class Checks(NamedTuple):
    """What is still to be checked of rows from a file. Each raises ValueError."""

    before_use: Callable[[], None] | None = None
    before_building: Callable[[Stored], None] | None = None  # On these rows.
    before_storing: Callable[[], None] | None = None


class Store:
    """Any number of threads may read and update it at once."""

    def __init__(
        self,
        planner: Planner,
        first: Segment,
        next_id: int,
        labels: Numbering | None = None,
        settings: Settings = Settings(),  # noqa: B008  These two cannot change.
        checks: Checks = Checks(),  # noqa: B008
    ) -> None:
        self.planner, self.settings = planner, settings
        self.identity = object()  # By which its filters know it.
        segments = (first,) if len(first) else ()
        self.latest = Snapshot(planner, segments, planner.measure, next_id, labels or Numbering())
        self._check, self._check_values, self._verify = checks
        self._damage: str | None = None  # What `_verify` found.
        self._writing, self._optimizing = Lock(), Lock()
        self._sealed: set[IdTable] = set()  # Of the segments that `optimize` is merging, if it is.
        self._is_removing = False  # It stays set if a removal is cut short.
        self._unweighed = 0  # Queries since compaction was last considered.
        self._losses = Losses(planner)

    @classmethod
    def of(
        cls,
        name: str,
        data: RowsLike,
        metric: MetricLike,
        algorithm: str,
        threads: int | None,
        names: Names = Names(),  # noqa: B008  These two cannot change.
        copy: bool = True,
        progress: Progress = False,
        settings: Settings = Settings(),  # noqa: B008
    ) -> "Store":
        """Read the first rows, which messages call `name`, and build their structure."""
        storage = {"compact": True, "dtype": settings.dtype}
        measure, rows = read_first(metric, name, data, copy=copy, threads=threads, **storage)
        require_numbers(measure.kind, settings.dtype)
        planner = Planner(measure, algorithm)
        first, labels, next_id, _ = first_rows(rows, names)
        borrowed = not copy and (settings.dtype is not None or rows.dtype not in COMPACT_TYPES)
        store = cls(planner, replace(first, borrowed=borrowed), next_id, labels, settings)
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
        for segment in snapshot.segments:
            self._require_values(segment)
        return snapshot

    def attach(self, attached: Any) -> None:
        """Give a new store's rows what later updates keep in step with them."""
        self.latest.attached = attached

    def build(self, threads: int | None, report: Report = None) -> None:
        """Give the largest segment its structure, if that has not been decided on."""

        def work() -> None:
            if segments := self.latest.segments:
                first = self.planned(segments[0], threads, report)
                self._publish(self.latest.having((first, *segments[1:])))

        if not all(segment.planned for segment in self.read().segments[:1]):
            self._writing.run(work)

    def planned(self, segment: Segment, threads: int | None, report: Report = None) -> Segment:
        """Return the segment with its structure."""
        if segment.planned:
            return segment
        self._require_values(segment)
        rows, ids = segment.rows, segment.table.ids
        structure = self.planner.build(
            rows, ids, QUERIES_OF_AN_INDEX, threads=threads, report=report
        )
        return replace(segment, structure=structure, planned=True)

    def read_for(self, n_queries: int, threads: int | None) -> Snapshot:
        """Return the latest snapshot, compacted once queries have lost what compaction costs."""
        if not (self.read().is_settled or self.settings.is_manual):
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
        names: Names,
        threads: int | None,
        extend: Callable[[Any, Ids], Any] | None = None,
        may_replace: bool = False,
        progress: Progress = False,
    ) -> Ids:
        """Add a copy of the rows, and return their ids. `extend` updates what is attached."""
        # An iterator might use the index.
        given, *listed = [list(x) if hasattr(x, "__next__") else x for x in (given, *names)]

        def work() -> Ids:
            before = self.read()
            measure, rows, _ = before.measure.admit(name, given, threads)

            def grow(report: Report) -> tuple[Snapshot, Ids, Ids]:
                own = self._own_copy(name, given, rows, measure, threads) if len(rows) else rows
                if report:
                    report(1 / 4)
                added = more_rows(before, own, Names(*listed), may_replace)
                segment, labels, next_id, replaced = added
                if report:
                    report(1 / 2)
                ids = segment.table.at(None)
                attached = extend(before.attached, ids) if extend else None
                if len(ids):
                    segments = [*self._without(before, replaced), segment]
                    kept = self._arranged(segments, threads, share_of(report, 1, 1, 2))
                    after = Snapshot(self.planner, kept, measure, next_id, labels)
                else:
                    after = before.having(before.segments)
                after.attached = attached
                return after, ids, replaced

            after, ids, replaced = with_progress(progress, len(rows), "row", grow)
            may_renumber = not (self.settings.is_manual or self._optimizing.is_held)
            self._publish(after.without_unused_labels() if may_renumber else after)
            self._is_removing &= not len(replaced)
            return ids.copy()

        return self._writing.run(work)

    def remove(
        self,
        ids: Ids,
        threads: int | None,
        shrink: Callable[[Snapshot], Any] | None = None,
        ignore_missing: bool = False,
    ) -> None:
        """Remove the rows with these distinct ids. `shrink` gives what is attached to the rest."""

        def work() -> None:
            before = self.read()
            known = ids[before.has_ids(ids)] if ignore_missing else ids
            after = before.having(self._arranged(self._without(before, known), threads))
            after.attached = shrink(after) if shrink else None
            self._publish(after)
            self._is_removing &= not len(known)

        self._writing.run(work)

    def optimize(self, threads: int | None, progress: Progress) -> None:
        """Merge the segments and build their structure, while updates go on beside them."""

        def seal() -> tuple[Segment, ...]:
            self._sealed = {segment.table for segment in self.latest.segments}
            return self.latest.segments

        def work(report: Report) -> None:
            old = self._writing.run(seal)
            # Rows in a file or in the caller's array stay there.
            n_apart = int(bool(old) and old[0].borrowed and not is_wasteful(old[0]))
            runs, new, done = [run for run in (old[:n_apart], old[n_apart:]) if run], [], 0
            for run in runs:
                whole = run[0] if run is runs[0] and n_apart else merged(run)
                part = share_of(report, done, len(whole), sum(map(len, old)))
                new.append(self.planned(whole, threads, part).ready())
                done += len(whole)
            if not n_apart:
                self._verify_once()  # Or updates would wait while `_publish` does it.
            self._writing.run(lambda: self._exchange(runs, new))

        self.read()
        self._optimizing.run(lambda: with_progress(progress, self.latest.size, "row", work))

    def _exchange(self, runs: list[tuple[Segment, ...]], new: list[Segment]) -> None:
        """Publish what `optimize` has made of each run, less the rows that were removed since."""
        now, segments = {segment.table: segment for segment in self.latest.segments}, []
        for run, whole in zip(runs, new, strict=True):
            if whole.table is not run[0].table:
                gone = np.concatenate([old.removed_since(now.get(old.table)) for old in run])
                segments.append(whole.without(whole.table.find(gone)) if len(gone) else whole)
            elif latest := now.get(whole.table):
                segments.append(replace(latest, structure=whole.structure, planned=True))
        newer = [segment for table, segment in now.items() if table not in self._sealed]
        self._publish(self.latest.having((*filter(len, segments), *newer)).without_unused_labels())
        self._sealed = set()

    def _own_copy(
        self, name: str, given: RowsLike, rows: Stored, measure: Measure, threads: int | None
    ) -> Stored:
        if self.settings.dtype is not None:
            rows = as_type(name, rows, self.settings.dtype, copy=True, threads=threads)
            measure.require_usable(name, rows, threads)
            return rows
        if segments := self.latest.segments:
            return own_copy(rows, segments[0].rows)
        dtype = compact_type_of(given) if isinstance(measure.kind, Numbers) else None
        return own_copy(rows, rows) if dtype is None else narrowed(rows, dtype)

    def _without(self, before: Snapshot, ids: Ids) -> list[Segment]:
        """Stamp rows as removed. Publishing the result must be followed by clearing the flag."""
        if not len(ids):
            return list(before.segments)
        removed = {segment: positions for segment, _, positions in before.locate("ids", ids)}
        for segment in before.segments if self._is_removing else ():
            segment.restore()
        self._is_removing = True
        return [s.without(removed[s]) if s in removed else s for s in before.segments]

    def _arranged(
        self, segments: list[Segment], threads: int | None, report: Report = None
    ) -> tuple[Segment, ...]:
        fixed = []
        if self._optimizing.is_held and (sealed := self._sealed):
            fixed = [segment for segment in segments if segment.table in sealed and len(segment)]
            segments = [segment for segment in segments if segment.table not in sealed]
        free = arranged(segments, self.settings.is_manual)
        may_build = not (fixed or self.settings.is_manual)
        if may_build and free and len(free[0]) >= TAIL_ROWS and not free[0].borrowed:
            free[0] = self.planned(free[0], threads, report)
        return (*fixed, *free)

    def _compact(self, threads: int | None) -> None:
        segments, n_queries, self._unweighed = self.latest.segments, self._unweighed, 0
        if not self._optimizing.is_held and (due := self._losses.due(segments, n_queries)):
            run = segments[due]
            whole = self.planned(run[0] if len(run) == 1 else merged(run), threads)
            self._publish(
                self.latest.having((*segments[: due.start], whole, *segments[due.stop :]))
            )
            self._losses.forget(due.start)

    def _publish(self, snapshot: Snapshot) -> None:
        if self._verify:
            file_rows = self.latest.segments[0].rows if self.latest.segments else None
            if not any(segment.rows is file_rows for segment in snapshot.segments):
                self._verify_once()  # Or it would keep the whole file alive.
        self.latest = snapshot

    def _require_values(self, segment: Segment) -> None:
        if self._check_values:
            self._check_values(segment.rows)

    def _verify_once(self) -> None:
        if verify := self._verify:
            try:
                verify()
            except ValueError as error:
                self._damage = str(error)
            self._verify = None
