"""Splits the similarity of two histograms among their cells."""

from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._items.numbers import slices_of
from .._items.sparse_counts import Bins, SparseCounts, summed
from .._measures.families.histograms import Likeness


class SharedCell(NamedTuple):
    """A cell's part in making two ensembles alike.

    Attributes
    ----------
    bins : tuple of int
    description : str
    contribution : float
        Those of all cells add up to the similarity.

    Examples
    --------
    >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
    >>> space.explain([3, 4], [1, 0])
    [SharedCell(bins=(0,), description='x 0 to 1', contribution=0.6)]
    """

    bins: tuple[int, ...]
    description: str
    contribution: float


def contributions(
    axes: tuple[Likeness, ...], a: SparseCounts, b: SparseCounts, power: float
) -> SparseCounts:
    """Return half of each term of f'Sg at its cell of f, and half at that of g, normalised."""
    f, g = ((side.values / side.values.max(initial=0)) ** power for side in (a, b))
    squares = [x @ _reached(axes, side.bins, side.bins, x) for side, x in [(a, f), (b, g)]]
    terms = np.append(f * _reached(axes, a.bins, b.bins, g), g * _reached(axes, b.bins, a.bins, f))
    terms /= 2 * np.sqrt(squares[0] * squares[1]) or 1
    return summed(a.sizes, 1, np.zeros(len(terms), np.int64), np.vstack([a.bins, b.bins]), terms)


def _reached(axes: tuple[Likeness, ...], cells: Bins, others: Bins, masses: Floats) -> Floats:
    """Return S times the masses, at these cells."""
    reached = np.empty(len(cells))
    for some in slices_of(np.broadcast_to(0, (len(cells), len(others))), 1 << 18):
        alike = np.ones((len(cells[some]), len(others)))
        for (shape, related, _, spread), i, j in zip(axes, cells[some].T, others.T, strict=True):
            steps = np.abs(i[:, None] - j)
            apart = (steps > 0) & (np.maximum(i[:, None], j) >= related) & (spread < 1)
            steps = np.minimum(steps, np.abs(related - steps)) if shape == "circular" else steps
            alike *= np.where(apart, 0, spread ** (steps > 0 if shape == "categories" else steps))
        reached[some] = (alike * masses).sum(axis=1)
    return reached
