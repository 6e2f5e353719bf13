"""Euclidean distance in a periodic cell of any shape.

The cell's vectors are reduced in exact arithmetic, so the result is the same on every machine.
"""

import math
from fractions import Fraction
from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats
from ..._items.rows import ValueRange
from ..._kernels.distances.kernel import Kernel
from ..measure import Geometry, Measure

Exact = NDArray[Any]  # Of fractions.

_FLAT = Fraction(1, 10**15)
_MOST_CELLS = 2.0**40  # From the origin to a row. The kernel rounds heights below 2^51.


def in_cell(width: int, cell: Floats, squared: bool) -> Measure:
    """Bound the measure by a point's heights above the cell's faces.

    A lattice vector changes each height by whole periods. So the shorter way round each period is
    no longer than that height of the nearest image, and the gap no longer than F times that image,
    where the rows of F are the faces' unit normals.
    """
    if len(cell) != width:
        raise ValueError(f"cell has {len(cell)} vectors, but the rows have {width} columns.")
    return _measure(cell.tobytes(), width, squared)


@lru_cache(maxsize=4)  # A Metric checks its cell, and then prepares it.
def _measure(cell: bytes, width: int, squared: bool) -> Measure:
    basis = _exact(reduced(np.frombuffer(cell).reshape(width, width)).astype(float))
    layers = _layers(basis)
    thinnest = float(min(layer @ layer for layer in layers))
    weights = np.zeros((2, 3, 3))
    weights[:, :width, :width] = basis, [layer / (layer @ layer) for layer in layers]
    name = "sqeuclidean_in_cell" if squared else "euclidean_in_cell"
    kernel = Kernel(name, thinnest / 4, weights=weights.ravel(), cost=6)
    heights = np.array([_layers(np.roll(basis, -1 - i, axis=0))[-1] for i in range(width)])
    periods = np.sqrt((heights * heights).sum(axis=1).astype(float))
    normals = heights.astype(float) / periods[:, None]
    stretch = float(np.linalg.norm(normals, 2)) * (1 + 1e-9)
    tree = Geometry(
        "lattice", 2, squared, stretch=stretch, faithful=False, periods=periods, factors=normals
    )
    return Measure(kernel, ValueRange("this cell", largest=_MOST_CELLS * periods.min()), None, tree)


def reduced(cell: Floats) -> Exact:
    """Return the same lattice's LLL-reduced basis, for delta = 0.99. Refuse a degenerate cell."""
    basis, k = _exact(cell), 1
    # Its volume is lost in the rounding of the products that make it up, or beside its own sides.
    products = sum(abs(basis[range(len(cell)), p].prod()) for p in permutations(range(len(cell))))
    cube = min(vector @ vector for vector in basis) ** len(cell)
    if math.prod(layer @ layer for layer in _layers(basis)) <= _FLAT**2 * max(products**2, cube):
        raise ValueError(
            f"cell is degenerate: its vectors {cell.tolist()} enclose no volume. For an open "
            "direction, give a vector that is over twice as long as the rows are wide."
        )
    while k < len(basis):
        layers = _layers(basis)
        for j in reversed(range(k)):
            basis[k] -= round(basis[k] @ layers[j] / (layers[j] @ layers[j])) * basis[j]
        before = layers[k - 1] @ layers[k - 1]
        if layers[k] @ layers[k] + (basis[k] @ layers[k - 1]) ** 2 / before < before * 99 / 100:
            basis[[k - 1, k]], k = basis[[k, k - 1]], max(k - 1, 1)
        else:
            k += 1
    if not all(1e-60 <= vector @ vector <= 1e60 for vector in basis):
        raise ValueError("cell must have sides between 1e-30 and 1e30.")
    return basis


def _exact(matrix: Floats) -> Exact:
    return np.array([list(map(Fraction, row)) for row in matrix.tolist()], object)


def _layers(basis: Exact) -> list[Exact]:
    """Return each vector's part that is perpendicular to those before it."""
    layers: list[Exact] = []
    for vector in basis:
        along = (layer * (vector @ layer / (layer @ layer)) for layer in layers if layer.any())
        layers.append(vector - sum(along))
    return layers
