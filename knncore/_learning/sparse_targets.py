"""Many targets of which most are 0 in each row, as in multi-label data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Ids
from .._items.ragged import Ragged
from .._items.storage import appended


@dataclass(frozen=True, eq=False)
class SparseTargets:
    """Stands in for a table's matrix. A row has a column and a value in turn, for some columns."""

    usual: NDArray[Any]  # What each target is in a row that has no value for it.
    entries: Floats
    offsets: Ids  # Both may have room to spare.

    @classmethod
    def of(
        cls, usual: NDArray[Any], n_rows: int, rows: Ids, columns: Ids, values: Any
    ) -> "SparseTargets":
        """Return the targets that have these entries, in any order."""
        order = np.argsort(rows, kind="stable")
        entries = np.column_stack([columns, values])[order].astype(np.float64).ravel()
        return cls(usual, entries, 2 * np.searchsorted(rows[order], np.arange(n_rows + 1)))

    @property
    def shape(self) -> tuple[int, int]:
        """The rows that there is room for, and the targets."""
        return len(self.offsets) - 1, len(self.usual)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the rows in full."""
        return self.usual.dtype

    def only(self, places: Ids) -> "SparseTargets":
        """Return these rows."""
        rows = Ragged(self.entries, self.offsets).take(places)
        return SparseTargets(self.usual, rows.values, rows.offsets)

    def unpacked(self) -> tuple[Ids, Ids, NDArray[Any]]:
        """Return each entry's row, column and value. There must be no spare room."""
        rows = np.arange(self.shape[0]).repeat(np.diff(self.offsets) // 2)
        return rows, self.entries[::2].astype(np.int64), self.entries[1::2].astype(self.usual.dtype)

    def take(self, places: Ids, axis: int = 0) -> NDArray[Any]:
        """Return these rows in full, as a matrix's method would."""
        rows, columns, values = self.only(places.ravel()).unpacked()
        dense = np.tile(self.usual, (places.size, 1))
        dense[rows, columns] = values
        return dense.reshape(*places.shape, len(self.usual))

    def extended(self, size: int, more: "SparseTargets") -> "SparseTargets":
        """Return the first `size` rows, and then `more`."""
        used = int(self.offsets[size])
        entries = appended(self.entries, used, more.entries)
        return replace(
            more, entries=entries, offsets=appended(self.offsets, size + 1, used + more.offsets[1:])
        )
