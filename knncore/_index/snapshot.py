"""The rows of an index at one moment. A query holds one snapshot from start to end."""

from typing import Any

import numpy as np

from .._base.types import Ids, Stored
from .._items.numbers import slices_of
from .._items.storage import gather, is_numeric_matrix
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
        attached: Any = None,
    ) -> None:
        super().__init__(planner, segments)
        self.measure = measure  # The planner's, with the categories of all rows since.
        self.next_id = next_id  # Above every id that the index has ever had.
        self.attached = attached  # What the index's owner keeps in step with the rows.
        self.size = sum(map(len, segments))
        self.is_settled = len(segments) <= 1 and all(s.planned for s in segments)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The narrowest type that holds every row."""
        return np.result_type(
            *[s.rows.dtype for s in self.segments] or [self.measure.kind.empty().dtype]
        )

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
            missing = np.ones(len(ids), bool)
            for _, places, _ in found:
                missing[places] = False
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
                rows[places[some]] = segment.rows.take(positions[some], 0)
        return rows
