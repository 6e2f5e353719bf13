"""Rows with their ids, and whatever has been built to search them."""

from functools import cached_property
from typing import Any

import numpy as np

from ._arguments import as_ids
from ._kernels.screen.codes import Screen
from ._types import Ids, Stored


class Segment:
    """Never changes once it is made. Without `ids`, a row's id is its position."""

    def __init__(self, rows: Stored, ids: Ids | None, screen: Screen | None) -> None:
        self.rows = rows
        self.ids = ids
        self.screen = screen

    @cached_property
    def by_id(self) -> tuple[Ids, Ids]:
        """The ids in ascending order, and the position of each."""
        positions = np.arange(len(self.rows)) if self.ids is None else np.argsort(self.ids)
        return (positions if self.ids is None else self.ids[positions]), positions

    def positions_of(self, name: str, ids: Ids) -> Ids:
        """Return where the rows with these ids lie."""
        known, positions = self.by_id
        places = np.searchsorted(known, ids)
        found = places < len(known)
        found[found] = known[places[found]] == ids[found]
        if not found.all():
            raise ValueError(f"{name} has {ids[found.argmin()]}, which is not an id in the index.")
        return positions[places]


def checked_ids(ids: Any, n_rows: int) -> Ids | None:
    """Return a distinct id for each row, or None if none were given."""
    if ids is None:
        return None
    checked = as_ids("ids", ids)
    if len(checked) != n_rows:
        raise ValueError(f"ids has {len(checked)} values, but there are {n_rows} rows.")
    ordered = np.sort(checked)
    if (repeated := ordered[1:][ordered[1:] == ordered[:-1]]).size:
        raise ValueError(f"ids has {repeated[0]} more than once, but ids must be distinct.")
    return checked
