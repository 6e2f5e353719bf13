"""Rows with their ids, and whatever has been built to search them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.cached import cached
from .._base.types import Ids, Stored
from .._items.ids import IdTable
from .._items.keys import KeyTable
from .._items.storage import gather
from .._kernels.search.source import Source
from .algorithms import Algorithm, algorithm_of


@dataclass(eq=False)  # A frozen one is slow to make, and each update makes two.
class Segment:
    """At least one row. What a holder sees of it never changes.

    Versions of a segment share `removed_at`, where each row has 0 or the number of the version
    that removed it. So removing costs nothing for the other rows, and older versions stay true.
    """

    rows: Stored
    table: IdTable
    structure: Any = None  # What an algorithm has built.
    planned: bool = False  # Whether `structure` has been decided on.
    borrowed: bool = False  # Whether the rows are a file's or the caller's.
    removed_at: NDArray[np.uint32] | None = field(default=None, repr=False)
    version: int = 0
    n_removed: int = 0
    keys: KeyTable | None = None
    groups: NDArray[np.int32] | None = None  # Each row's, as the searcher's `labels` number them.

    def __len__(self) -> int:
        return len(self.rows) - self.n_removed

    @property
    def algorithm(self) -> Algorithm:
        """The one that searches these rows."""
        return algorithm_of(self.structure)

    @property
    def nbytes(self) -> int:
        """The size of all its arrays."""
        from .prepared import arrays_of

        tables = [*vars(self.table).values(), *(vars(self.keys).values() if self.keys else ())]
        built = arrays_of(self.structure).values()
        arrays = [self.rows, self.removed_at, self.groups, *tables, *built]
        return sum(getattr(array, "nbytes", 0) for array in {id(a): a for a in arrays}.values())

    @cached
    def source(self) -> Source:
        """The segment as the kernels search it."""
        return self.source_of(self.structure)

    def source_of(
        self, structure: Any, listed: Ids | None = None, allowed: NDArray[np.uint8] | None = None
    ) -> Source:
        """Return a source of the `listed` rows or of all, which hides those that lack a bit."""
        arrays = self.rows, self.table.ids, structure, self.removed_at
        return algorithm_of(structure).source(*arrays, self.version, self.groups, listed, allowed)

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

    def removed_since(self, later: "Segment | None") -> Ids:
        """Return the ids that a later version lacks. None stands for one with no rows."""
        if later is None:
            return self.table.at(self.live_positions())
        if later.removed_at is None or later.version == self.version:
            return np.empty(0, np.int64)
        stamped = np.flatnonzero(later.removed_at > self.version)
        return self.table.at(stamped[~later.are_live(stamped)])

    def ready(self) -> "Segment":
        """Return it with the tables made that the first update would otherwise wait for."""
        _ = self.table.ascending, self.keys and self.keys.slots
        return self

    def restore(self) -> None:
        """Undo the stamps of an abandoned next version."""
        if self.removed_at is not None:
            self.removed_at[self.removed_at > self.version] = 0


def find_ids(segments: Sequence[Segment], ids: Ids) -> Iterator[tuple[Segment, Ids, Ids]]:
    """For each segment that has some of `ids`: their places in `ids`, and their positions."""
    for segment in segments:
        positions = segment.find(ids)
        if (places := np.flatnonzero(positions >= 0)).size:
            yield segment, places, positions[places]


def gathered(parts: Sequence[tuple[Segment, Ids | None]]) -> Segment:
    """Copy some rows of each segment into a new one; None takes all, removed or not."""
    ids = np.concatenate([segment.table.at(some) for segment, some in parts])
    rows = gather([(segment.rows, some) for segment, some in parts])
    keys = groups = None
    if parts[0][0].keys:
        keys = KeyTable(gather([(s.keys.keys, some) for s, some in parts if s.keys]))
    if parts[0][0].groups is not None:
        each = [(s.groups, some) for s, some in parts if s.groups is not None]
        groups = np.concatenate([codes if some is None else codes[some] for codes, some in each])
    return Segment(rows, IdTable(ids, len(ids)), keys=keys, groups=groups)


def merged(segments: Sequence[Segment]) -> Segment:
    """Return the live rows of all as one segment. A new one has no structure."""
    if len(segments) == 1 and not segments[0].n_removed:
        return segments[0]
    return gathered([(s, s.live_positions() if s.n_removed else None) for s in segments])
