"""Finds the cells in which two histograms differ."""

from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._items.sparse_counts import Bins, SparseCounts, summed


class CellContrast(NamedTuple):
    """How far one ensemble exceeds another in a cell, or falls short of it.

    Attributes
    ----------
    bins : tuple of int
    description : str
    observed : float
        The first ensemble's count.
    expected : float
        What that would be with the second's share.
    score : float
        The root of the cell's part of the G statistic, and negative for a shortfall. By chance
        alone it is seldom beyond 3.

    Examples
    --------
    >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
    >>> (cell,) = space.contrast([9, 1], [20, 80], top=1)
    >>> print(cell)
    x 0 to 1: 9 where 2 would be usual
    """

    bins: tuple[int, ...]
    description: str
    observed: float
    expected: float
    score: float

    def __str__(self) -> str:
        observed, expected = (
            f"{float(f'{x:.3g}') if x < 100 else round(x):,.12g}" for x in self[2:4]
        )
        return f"{self.description}: {observed} where {expected} would be usual"


def contrasts(a: SparseCounts, b: SparseCounts) -> tuple[Bins, Floats, Floats, Floats]:
    """Return the cells that either has, with the last three fields of each. Rows are added up."""
    bins = np.vstack([a.bins, b.bins])
    sides = np.append(a.values, 0 * b.values), np.append(0 * a.values, b.values)
    ours, theirs = (summed(a.sizes, 1, np.zeros(len(bins), np.int64), bins, x) for x in sides)
    f, g = ours.values, theirs.values
    if not (a.nnz and b.nnz):
        return ours.bins[:0], f[:0], f[:0], f[:0]
    pooled, expected = (f + g) / (f.sum() + g.sum()), g / g.sum() * f.sum()
    halves = sum(x * np.log(np.where(x > 0, x / x.sum() / pooled, 1)) for x in (f, g))
    differs = abs(f - expected) > 1e-12 * f
    return (
        ours.bins,
        f,
        expected,
        np.sign(f - expected) * differs * np.sqrt(2 * np.maximum(halves, 0)),
    )
