"""The rows of an index at one moment. A query holds one snapshot from start to end."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._base.cached import cached
from .._base.types import Ids, Mask, Stored
from .._items.numbering import Numbering
from .._items.numbers import slices_of
from .._items.ragged import Ragged
from .._items.storage import gather, is_numeric_matrix
from .._items.storage_types import Dtype, common_type, converted
from .._kernels.selection.lookup import order_by_id
from .._measures.measure import Measure
from .._search.planner import Planner
from .._search.searcher import Searcher
from .._search.segment import Segment, find_ids


class Snapshot(Searcher):
    """Its segments run from the oldest and largest to the newest."""

    def __init__(
        self,
        planner: Planner,
        segments: tuple[Segment, ...],
        measure: Measure,
        next_id: int,
        labels: Numbering,
        attached: Any = None,
    ) -> None:
        super().__init__(planner, segments)
        self.measure = measure  # The planner's, with the categories of all rows since.
        self.next_id = next_id  # Above every id that the index has ever had.
        self.labels = labels
        self.attached = attached  # What the index's owner keeps in step with the rows.
        self.is_settled = len(segments) <= 1 and all(s.planned for s in segments)

    @cached
    def size(self) -> int:
        """The number of rows."""
        return sum(map(len, self.segments))

    def having(self, segments: tuple[Segment, ...]) -> "Snapshot":
        """Return the same, but for its segments."""
        others = self.measure, self.next_id, self.labels, self.attached
        return Snapshot(self.planner, segments, *others)

    def without_unused_labels(self) -> "Snapshot":
        """Return it with its groups numbered anew, if most labels can have no row left."""
        n_labels = self.labels.size
        if not n_labels or n_labels <= 2 * sum(len(segment.rows) for segment in self.segments):
            return self
        each = [segment.groups for segment in self.segments if segment.groups is not None]
        used = np.unique(np.concatenate([np.empty(0, np.int32), *each]))
        segments = tuple(
            s if s.groups is None else replace(s, groups=used.searchsorted(s.groups).astype("i4"))
            for s in self.segments
        )
        labels = Numbering(self.labels.values_of(used.tolist()))
        return Snapshot(self.planner, segments, self.measure, self.next_id, labels, self.attached)

    @property
    def dtype(self) -> Dtype:
        """The narrowest type that holds every row."""
        return common_type(
            [s.rows.dtype for s in self.segments] or [self.measure.kind.empty().dtype]
        )

    @property
    def has_keys(self) -> bool:
        """Whether its rows have keys. Either all do, or none."""
        return bool(self.segments and self.segments[0].keys)

    @property
    def has_groups(self) -> bool:
        """Likewise."""
        return bool(self.segments) and self.segments[0].groups is not None

    def require(self, what: Literal["keys", "groups"]) -> None:
        """Refuse rows that have none."""
        if self.size and not (self.has_keys if what == "keys" else self.has_groups):
            raise ValueError(f"The index's rows have no {what}. Build it with {what}=.")

    def has_ids(self, ids: Ids) -> Mask:
        """Return whether each id is there."""
        found = np.zeros(len(ids), bool)
        for _, places, _ in find_ids(self.segments, ids):
            found[places] = True
        return found

    def ids_of(self, keys: Ragged) -> Ids:
        """Return the id of each key, or -1."""
        ids = np.full(len(keys), -1)
        for segment in self.segments:
            if segment.keys:
                positions = segment.keys.find(keys)
                places = np.flatnonzero((positions >= 0) & segment.are_live(positions))
                ids[places] = segment.table.at(positions[places])
        return ids

    def keys_of(self, ids: Ids) -> NDArray[np.object_]:
        """Return the keys of the rows that have these ids."""
        keys = np.empty(len(ids), object)
        for segment, places, positions in self.locate("ids", ids):
            keys[places] = segment.keys and segment.keys.at(positions)
        return keys

    def groups_of(self, ids: Ids) -> NDArray[np.int32]:
        """Return the numbers of their groups."""
        groups = np.empty(len(ids), np.int32)
        for segment, places, positions in self.locate("ids", ids):
            groups[places] = -1 if segment.groups is None else segment.groups[positions]
        return groups

    def ids(self) -> Ids:
        """Return all ids in a new array, ascending."""
        parts = [segment.table.at(segment.live_positions()) for segment in self.segments]
        ids = np.concatenate([np.empty(0, np.int64), *parts])
        order = order_by_id(ids)
        return ids if order is None else ids[order]

    def locate(self, name: str, ids: Ids) -> list[tuple[Segment, Ids, Ids]]:
        """Like `find_ids`, but every id must be there."""
        found = list(find_ids(self.segments, ids))
        if sum(len(places) for _, places, _ in found) < len(ids):
            missing = ~self.has_ids(ids)
            raise ValueError(
                f"{name} has {ids[missing.argmax()]}, which is not an id in the index."
            )
        return found

    def rows(self, ids: Ids) -> Stored:
        """Return a copy of the rows that have these ids."""
        located, empty = self.locate("ids", ids), self.measure.kind.empty()
        if not is_numeric_matrix(empty):
            taken = gather([(empty, None), *((s.rows, positions) for s, _, positions in located)])
            places = np.concatenate([ids[:0], *(places for _, places, _ in located)])
            return taken.take(places.argsort(), 0)
        rows = np.empty((len(ids), empty.shape[1]), self.dtype)
        for segment, places, positions in located:
            for some in slices_of(rows[: len(places)]):
                rows[places[some]] = converted(segment.rows.take(positions[some], 0), rows.dtype)
        return rows
