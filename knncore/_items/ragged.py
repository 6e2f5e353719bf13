"""Stored rows of unequal lengths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._kernels.memory.copy import copy_runs


class Ragged:
    """Row i is ``values[offsets[i]:offsets[i + 1]]``. Neither array ever changes."""

    __slots__ = ("mean_length", "offsets", "values")

    def __init__(self, values: NDArray[Any], offsets: NDArray[np.int64]) -> None:
        self.values = values
        self.offsets = offsets
        self.mean_length = len(values) // max(len(self), 1) + 1

    @classmethod
    def of_lengths(cls, values: NDArray[Any], lengths: ArrayLike) -> "Ragged":
        """Cut `values` into rows."""
        return cls(values, np.append(np.int64(0), np.cumsum(lengths, dtype=np.int64)))

    @classmethod
    def joined(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """Return the rows of all parts in turn."""
        values = np.concatenate([part.values for part in parts])
        return cls.of_lengths(values, np.concatenate([part.lengths for part in parts]))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values."""
        return self.values.dtype

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The length of each row."""
        return np.diff(self.offsets)

    @property
    def nbytes(self) -> int:
        """The size of both arrays."""
        return self.values.nbytes + self.offsets.nbytes

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> "Ragged":
        first, end, _ = rows.indices(len(self))
        offsets = self.offsets[first : end + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, positions: NDArray[np.int64], axis: int = 0) -> "Ragged":
        """Return a copy of these rows, as a matrix's method would."""
        starts = self.offsets[positions]
        return self.pieces(starts, self.offsets[positions + 1] - starts)

    def pieces(self, starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> "Ragged":
        """Return a row for each of these runs of the values."""
        taken = Ragged.of_lengths(np.empty(lengths.sum(), self.dtype), lengths)
        copy_runs(taken.values, taken.offsets, self.values, starts)
        return taken

    def split(self) -> list[NDArray[Any]]:
        """Return a view of each row."""
        return np.split(self.values, self.offsets[1:-1]) if len(self) else []

    def place_of(self, flat: int) -> tuple[int, int]:
        """Return the row that has this value, and its position there."""
        row = int(np.searchsorted(self.offsets, flat, "right")) - 1
        return row, flat - int(self.offsets[row])

    def is_sound(self) -> bool:
        """Return whether the offsets cut all of the values into rows."""
        offsets = self.offsets
        in_order = (offsets[1:] >= offsets[:-1]).all()
        return bool(offsets[0] == 0 and offsets[-1] == len(self.values) and in_order)
