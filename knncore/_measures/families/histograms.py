"""One less the generalised cosine of two histograms.

Each function imports what it needs, so that other measures do not pay for that.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.types import Floats
from ..measure import Geometry, Measure

if TYPE_CHECKING:
    from ..._kernels.histograms.likeness import Layout

# An axis's shape, how many of its bins are related to one another, all its bins, and its spread.
Likeness = tuple[str, int, int, float]
Parts = tuple[tuple[tuple[Likeness, ...], float], ...]  # Each space's axes, and its weight.
MOST_BINS = 1 << 24


def histogram(width: int | None, axes: tuple[Likeness, ...], power: float) -> Measure:
    """Embed dense rows as they are compared, or pair the occupied cells of sparse ones."""
    from ..._items.kinds.histograms import AMOUNTS
    from ..._kernels.histograms.embedding import EmbeddedCosine

    if width is None or not axes:
        return of_occupied_cells(width, axes, power, False)
    kernel = EmbeddedCosine(dense_layout(axes, power), 3 + len(axes))
    sphere = Geometry("unit sphere", prepared_by=kernel)
    return Measure(kernel, AMOUNTS, sphere, sphere)


def of_occupied_cells(
    width: int | None, axes: tuple[Likeness, ...], power: float, as_similarity: bool = True
) -> Measure:
    """Pair the occupied cells."""
    from ..._items.kinds.histograms import AMOUNTS
    from ..._kernels.histograms.occupied import OccupiedCosine

    if not axes:
        raise TypeError("This measure comes from a space: use space.metric().")
    return Measure(OccupiedCosine(sparse_layout(axes, power), as_similarity), AMOUNTS)


def joined(width: int, parts: Parts, power: float, as_similarity: bool = False) -> Measure:
    """Embed each space's part of dense rows as they are compared."""
    from ..._items.kinds.histograms import AMOUNTS
    from ..._kernels.histograms.embedding import EmbeddedCosine

    if not parts:
        raise TypeError("This measure comes from joined spaces: use their metric().")
    kernel = EmbeddedCosine(dense_layout((), power, parts), 8, as_similarity)
    sphere = None if as_similarity else Geometry("unit sphere", prepared_by=kernel)
    return Measure(kernel, AMOUNTS, sphere, sphere)


def sparse_layout(axes: tuple[Likeness, ...], power: float) -> "Layout":
    """Return the axes as pairs of cells take them."""
    from ..._kernels.histograms.likeness import Layout

    powers = [_powers(spread, related + 1) if spread else None for _, related, _, spread in axes]
    return Layout(axes, powers, power)


def dense_layout(axes: tuple[Likeness, ...] = (), power: float = 1, parts: Parts = ()) -> "Layout":
    """Return the axes, or the parts of joined spaces, as the embedding takes them."""
    from ..._kernels.histograms.likeness import Layout

    following = None
    for own, weight in reversed(parts):
        layout = dense_layout(own, power)
        layout.join(math.prod(axis[2] for axis in own), weight, following)
        following = layout
    if following:
        return following
    roots = [
        _root_of_circle(related, spread) if shape == "circular" and spread else None
        for shape, related, _, spread in axes
    ]
    return Layout(axes, roots, power)


def kind_of(data: Any, params: Mapping[str, Any]) -> str:
    """Return how `data` is held. A space too large for dense rows is sparse from the start."""
    from ..._items.kinds.histograms import is_occupied_only

    too_large = math.prod(axis[2] for axis in params["axes"]) > 1 << 32
    return "OccupiedCells" if too_large or is_occupied_only(data) else "DenseCounts"


def checked_axes(name: str, given: Any) -> tuple[Likeness, ...]:
    """Check the description of a space."""
    from ..._kernels.histograms.embedding import MOST_SPREAD_CIRCULAR_BINS

    axes = tuple((str(a), int(b), int(c), float(d)) for a, b, c, d in given or ())
    for shape, related, size, spread in axes:
        most = MOST_SPREAD_CIRCULAR_BINS if shape == "circular" and spread else MOST_BINS + 1
        known = shape in ("ordered", "circular", "categories")
        if not (
            known and 1 <= related <= most and related <= size <= related + 2 and 0 <= spread <= 1
        ):
            raise ValueError(f"{name} describes no space. Use space.metric().")
    return axes


def checked_parts(name: str, given: Any) -> Parts:
    """Check the description of joined spaces."""
    parts = tuple((checked_axes(name, axes), float(weight)) for axes, weight in given or ())
    if not all(axes and 0 < weight <= 1 for axes, weight in parts):
        raise ValueError(f"{name} describes no joined spaces. Use their metric().")
    return parts


def _powers(base: float, count: int) -> Floats:
    """Multiply in turn, since the maths library's powers differ between platforms."""
    return np.append(1, np.full(count - 1, base)).cumprod()


def _root_of_circle(n: int, spread: float) -> Floats:
    """Return the first row of the circulant's symmetric square root, twice over."""
    steps = np.minimum(np.arange(n), n - np.arange(n))
    eigenvalues = np.fft.rfft(_powers(spread, n)[steps]).real
    return np.tile(np.fft.irfft(np.sqrt(np.maximum(eigenvalues, 0)), n), 2)
