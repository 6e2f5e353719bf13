"""Rows with their ids, and whatever has been built to search them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import as_ids
from .._base.cached import cached
from .._base.types import Ids, Stored
from .._items.storage import gather
from .._kernels.search.source import Source
from .._kernels.selection.lookup import order_by_id, positions_of
from .planner import Structure


class IdTable:
    """The ids of some rows, by position. Without `ids`, a row's id is its position."""

    def __init__(self, ids: Ids | None, n_rows: int) -> None:
        self.ids = ids
        self.n_rows = n_rows

    @cached
    def order(self) -> Ids | None:
        """The positions in the order of their ids; None if that is their own."""
        return None if self.ids is None else order_by_id(self.ids)

    @cached
    def ascending(self) -> Ids | None:
        """The ids, sorted; None if they are positions."""
        return self.ids if self.ids is None or self.order is None else self.ids[self.order]

    def at(self, positions: Ids | None) -> Ids:
        """Return the ids at these positions, or at all."""
        if positions is None:
            return np.arange(self.n_rows) if self.ids is None else self.ids
        return positions if self.ids is None else self.ids[positions]

    def find(self, ids: Ids) -> Ids:
        """Return the position of each id, or -1."""
        return positions_of(self.ascending, self.order, self.n_rows, ids)


def checked_ids(ids: Any, n_rows: int) -> IdTable:
    """Return the caller's ids, if there is a distinct one for each row."""
    if isinstance(ids, set | frozenset):
        raise TypeError(
            "ids is a set, which has no order. Pass a sequence with an id for each row."
        )
    table = IdTable(as_ids("ids", ids), n_rows)
    ordered = table.ascending
    assert ordered is not None
    if len(ordered) != n_rows:
        raise ValueError(f"ids has {len(ordered)} values, but there are {n_rows} rows.")
    if table.order is not None and (repeated := ordered[1:][ordered[1:] == ordered[:-1]]).size:
        raise ValueError(f"ids has {repeated[0]} more than once, but ids must be distinct.")
    return table


@dataclass(frozen=True, eq=False)
class Segment:
    """At least one row. What a holder sees of it never changes.

    Versions of a segment share `removed_at`, where each row has 0 or the number of the version
    that removed it. So removing costs nothing for the other rows, and older versions stay true.
    """

    rows: Stored
    table: IdTable
    structure: Structure = None
    planned: bool = False  # Whether `structure` has been decided on.
    borrowed: bool = False  # Whether the rows are a file's or the caller's.
    removed_at: NDArray[np.uint32] | None = field(default=None, repr=False)
    version: int = 0
    n_removed: int = 0

    def __len__(self) -> int:
        return len(self.rows) - self.n_removed

    @cached
    def source(self) -> Source:
        """The segment as the kernels search it."""
        return Source(self.rows, self.table.ids, self.structure, self.removed_at, self.version)

    def are_live(self, positions: Ids) -> NDArray[np.bool_]:
        """Return whether each of these rows is still there."""
        if self.removed_at is None:
            return np.ones(len(positions), bool)
        stamps = self.removed_at[positions]
        return np.asarray((stamps == 0) | (stamps > self.version))

    def live_positions(self) -> Ids:
        """Return the positions of the rows that are still there, in the order of their ids."""
        order = self.table.order
        positions = np.arange(len(self.rows)) if order is None else order
        return positions[self.are_live(positions)] if self.n_removed else positions

    def find(self, ids: Ids) -> Ids:
        """Return the position of each id, or -1 if it is not there."""
        positions = self.table.find(ids)
        if self.n_removed:
            positions[~self.are_live(positions)] = -1
        return positions

    def without(self, positions: Ids) -> "Segment":
        """Return the next version. If that is abandoned, `restore` must come before another."""
        stamps = np.zeros(len(self.rows), np.uint32) if self.removed_at is None else self.removed_at
        stamps[positions] = self.version + 1
        n_removed = self.n_removed + len(positions)
        return replace(self, removed_at=stamps, version=self.version + 1, n_removed=n_removed)

    def restore(self) -> None:
        """Undo the stamps of an abandoned next version."""
        if self.removed_at is not None:
            self.removed_at[self.removed_at > self.version] = 0


def gathered(parts: Sequence[tuple[Segment, Ids | None]]) -> Segment:
    """Copy some rows of each segment into a new one; None takes all, removed or not."""
    ids = np.concatenate([segment.table.at(some) for segment, some in parts])
    rows = gather([(segment.rows, some) for segment, some in parts])
    return Segment(rows, IdTable(ids, len(ids)))


def merged(segments: Sequence[Segment]) -> Segment:
    """Return the live rows of all as one segment, which has no structure unless it is one of them."""
    if len(segments) == 1 and not segments[0].n_removed:
        return segments[0]
    return gathered([(s, s.live_positions() if s.n_removed else None) for s in segments])
