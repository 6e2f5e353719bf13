"""The G statistic of a group against all other records, for real groups and for random ones."""

import math

import numpy as np

from .._base.types import Floats, Ids
from .._items.sparse_counts import Bins, SparseCounts, assembled, owners_of
from .._kernels.histograms.numbering import numbered
from .._kernels.histograms.smoothing import smoothed
from .._measures.families.histograms import sparse_layout
from ._space import Space, likenesses_of

# With a spread, one of these two must hold.
_MOST_CELLS, _MOST_OCCUPIED = 1 << 20, 1 << 12
_SIMULATED_CELLS = 400_000  # For each size.


class Pool:
    """The records of all groups, in the cells that any occupies."""

    def __init__(self, space: Space, bins: Bins, totals: Floats, threads: int | None) -> None:
        self._space, self._bins, self._totals, self._threads = space, bins, totals, threads
        has_spread = any(axis.spread for axis in space.axes.values())
        self._layout = sparse_layout(likenesses_of(space), 1) if has_spread else None
        self._n_cells = space.n_cells if space.n_cells <= _MOST_CELLS else 0
        if has_spread and not self._n_cells and len(totals) > _MOST_OCCUPIED:
            raise ValueError(
                f"With a spread, unusual takes a space of up to {_MOST_CELLS:,} cells, or records "
                f"in up to {_MOST_OCCUPIED:,}. Use fewer bins, no spread, or a Joined space."
            )
        offsets = np.array([0, len(totals)])
        self._around = self._smoothed(assembled(space.shape, offsets, bins, totals))
        self._pull = self._smoothed(assembled(space.shape, offsets, bins, totals / self._around))

    @staticmethod
    def of(space: Space, counts: SparseCounts, threads: int | None) -> tuple["Pool", Ids]:
        """Return the pool, and the place in it of each of the groups' cells."""
        keys = np.ascontiguousarray(counts.bins).view(f"S{4 * len(counts.sizes)}").ravel()
        codes, firsts = numbered(keys, threads)
        order = np.lexsort(counts.bins[firsts].T[::-1])  # Or the groups' order would matter.
        cells = order.argsort()[codes]
        totals = np.bincount(cells, counts.values).astype(np.float64)
        return Pool(space, counts.bins[firsts[order]], totals, threads), cells

    def in_whole_records(self) -> "Pool":
        """Return a pool that can be dealt."""
        return Pool(self._space, self._bins, self._totals.round().clip(min=1), self._threads)

    def statistics(self, counts: SparseCounts, cells: Ids) -> Floats:
        """Return 2 Σ f log(S f / S e), where e is the others' counts at the group's size.

        The others get half a record more in each cell. With a spread, that sum has a term of first
        order in f − e. Taking it off leaves the least value at f = e.
        """
        own, owners, sizes = self._smoothed(counts), owners_of(counts), counts.sum(axis=1)
        terms = np.log(own / ((self._around[cells] - own).clip(min=0) + 0.5))
        terms += 1 - self._pull[cells]
        rest = (self._totals.sum() - sizes).clip(min=0) + 0.5
        return np.asarray(
            2 * (np.bincount(owners, counts.values * terms) + sizes * np.log(rest / sizes))
        )

    def simulated(self, size: int, rng: np.random.Generator) -> Floats:
        """Return the statistics of groups that are dealt from the pool without replacement."""
        totals = self._totals.astype(np.int64)
        n_records, width = int(totals.sum()), len(totals)
        size = min(size, n_records)
        work = min(size, width)
        if self._layout:
            work += min(work * work, self._n_cells or work * work) // 10
        count = min(max(_SIMULATED_CELLS // work, 400), 20_000)
        step = max(min(_SIMULATED_CELLS // work, n_records // size if size < width else count), 1)
        found = []
        for _ in range(math.ceil(count / step)):
            found.append(self._dealt(totals, size, min(step, count), rng))
        return np.concatenate(found)

    def _dealt(self, totals: Ids, size: int, count: int, rng: np.random.Generator) -> Floats:
        width = len(totals)
        if size < width:
            records = rng.choice(totals.sum(), (count, size), replace=False)
            drawn = totals.cumsum().searchsorted(np.sort(records), "right")
            keys, values = np.unique(np.arange(count)[:, None] * width + drawn, return_counts=True)
        else:
            dense = rng.multivariate_hypergeometric(totals, size, count).ravel()
            keys, values = np.flatnonzero(dense), dense[dense > 0]
        offsets, cells = keys.searchsorted(np.arange(count + 1) * width), keys % width
        return self.statistics(
            assembled(self._space.shape, offsets, self._bins[cells], values.astype(float)), cells
        )

    def _smoothed(self, counts: SparseCounts) -> Floats:
        if self._layout is None:
            return counts.values
        return smoothed(self._layout, counts, self._n_cells, self._threads)
