"""Histograms that hold only their occupied cells."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import require_memory
from .._base.pickling import require_readable, stamped
from .._base.types import Floats, Ids

Bins = NDArray[np.int32]


class SparseCounts:
    """The counts of `Space.encode` with ``sparse=True``: a row for each group, keyed by bins.

    Rows are picked as an array's are, but the result always has rows.

    Attributes
    ----------
    sizes : tuple of int
        The number of bins on each axis.
    offsets : ndarray of int64, shape (n_groups + 1,)
        Group i has the cells ``offsets[i]:offsets[i + 1]``, in C order.
    bins : ndarray of int32, shape (nnz, n_axes)
    values : ndarray of float64, shape (nnz,)

    Examples
    --------
    >>> space = ensembles.Space({name: ensembles.Regular(10, 0, 1) for name in "xy"})
    >>> counts = space.encode([[0.1, 0.95], [0.1, 0.9]], ["a", "a"], sparse=True).counts
    >>> counts.shape, counts.cells(0)
    ((1, 100), {(1, 9): 2.0})
    """

    __module__ = "knncore.ensembles"
    sizes: tuple[int, ...]
    offsets: Ids
    bins: Bins
    values: Floats

    def __init__(self) -> None:
        raise TypeError("SparseCounts come from Space.encode with sparse=True.")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of groups and of cells."""
        return len(self), math.prod(self.sizes)

    @property
    def nnz(self) -> int:
        """The number of occupied cells in all groups."""
        return len(self.values)

    def cells(self, row: int) -> dict[tuple[int, ...], float]:
        """Return one group's counts, by the bins of their cells."""
        one = self[row]
        return dict(zip(map(tuple, one.bins.tolist()), one.values.tolist(), strict=True))

    def sum(self, axis: int | None = None) -> Any:
        """Return the total weight; with ``axis=1``, each group's."""
        if axis not in (None, 1, -1):
            raise ValueError(f"axis is {axis}, but must be None or 1.")
        totals = np.bincount(owners_of(self), self.values, len(self))
        return totals.sum() if axis is None else totals

    def toarray(self) -> Floats:
        """Return the dense counts, if memory can hold them."""
        way_out = "Keep them sparse: similarity and space.metric take them as they are."
        require_memory("Dense counts", 8 * max(len(self), 1) * self.shape[1], way_out)
        dense, cells = np.zeros(self.shape), np.zeros(self.nnz, np.int64)
        for size, bins in zip(self.sizes, self.bins.T, strict=True):
            cells = cells * size + bins
        dense[owners_of(self), cells] = self.values
        return dense

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: Any) -> "SparseCounts":
        every = range(len(self)) if isinstance(rows, int | np.integer) else np.arange(len(self))
        picked = np.atleast_1d(every[rows])
        starts, lengths = self.offsets[picked], self.offsets[picked + 1] - self.offsets[picked]
        offsets = np.append(0, lengths.cumsum())
        cells = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
        return assembled(self.sizes, offsets, self.bins[cells], self.values[cells])

    def __repr__(self) -> str:
        return f"<SparseCounts of {len(self):,} groups, with {self.nnz:,} occupied cells>"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(sizes=self.sizes, offsets=self.offsets, bins=self.bins, values=self.values)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        self.sizes = state["sizes"]
        for name, dtype in [("offsets", np.int64), ("bins", np.int32), ("values", np.float64)]:
            setattr(self, name, np.asarray(state[name], dtype))
            getattr(self, name).flags.writeable = False


def assembled(sizes: tuple[int, ...], offsets: Ids, bins: Bins, values: Floats) -> SparseCounts:
    """Return the counts that own these arrays."""
    counts = SparseCounts.__new__(SparseCounts)
    counts.__setstate__(stamped(sizes=sizes, offsets=offsets, bins=bins, values=values))
    return counts


def owners_of(counts: SparseCounts) -> Ids:
    """Return the group of each occupied cell."""
    return np.arange(len(counts)).repeat(np.diff(counts.offsets))


def sorted_cells(owners: NDArray[Any], bins: Bins) -> tuple[Ids, list[Ids]]:
    """Return the stable order by group and then by cell, and keys that equal cells share."""
    keys, room = [owners.astype(np.int64)], 2**62 // (int(owners.max(initial=0)) + 1)
    for column in bins.T:
        radix = int(column.max(initial=0)) + 1
        if radix > room:
            keys.append(np.zeros(len(owners), np.int64))
            room = 2**62
        keys[-1] = keys[-1] * radix + column
        room //= radix
    if len(keys) == 1 and room > len(owners) > 0:  # A plain sort is much quicker than a stable one.
        return np.sort(keys[0] * len(owners) + np.arange(len(owners))) % len(owners), keys
    return np.lexsort(keys[::-1]), keys


def summed(
    sizes: tuple[int, ...], n_groups: int, owners: NDArray[Any], bins: Bins, values: Floats
) -> SparseCounts:
    """Return the counts of cells that come in any order and may repeat."""
    order, keys = sorted_cells(owners, bins)
    is_first = np.arange(len(order)) == 0
    for key in keys:
        is_first[1:] |= np.diff(key[order]) != 0
    totals = np.bincount(is_first.cumsum() - 1, values[order]).astype(np.float64)
    firsts = order[is_first]
    offsets = np.searchsorted(owners[firsts], np.arange(n_groups + 1))
    return assembled(sizes, offsets, bins[firsts], totals)


def added(parts: list[SparseCounts], n_groups: int, rows: list[Ids] | None = None) -> SparseCounts:
    """Return the sum of counts. `rows` says where each part's groups go."""
    owners = [owners_of(part) for part in parts]
    owners = owners if rows is None else [to[own] for to, own in zip(rows, owners, strict=True)]
    bins, values = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("bins", "values")
    )
    return summed(parts[0].sizes, n_groups, np.concatenate(owners), bins, values)


def from_matrix(
    sizes: tuple[int, ...], rows: Any, cells: Any, values: Any, n_groups: int
) -> SparseCounts:
    """Return the counts that a matrix has at these rows and columns."""
    bins = np.empty((len(cells), len(sizes)), np.int32)
    for axis in reversed(range(len(sizes))):
        cells, bins[:, axis] = np.divmod(cells, sizes[axis])
    return summed(sizes, n_groups, rows, bins, values.astype(np.float64))
