"""Finds the directions along which a sample varies most. Any directions give the same answer."""

import numpy as np

from .._base.types import Floats
from .._kernels.screen.orthonormal import orthonormalize
from .._measures.all_pairs import DOT, EUCLIDEAN, all_pairs

_ITERATIONS = 2


def principal_axes(points: Floats, count: int, threads: int | None) -> tuple[Floats, Floats]:
    """Return the centre of the points and `count` orthonormal axes, the widest first."""
    # A few huge rows would claim the centre and the first axes.
    middle = np.median(points[:: len(points) // 32 + 1], axis=0)
    radii = all_pairs(EUCLIDEAN, middle[None], points, threads)[0]
    limit = 8 * np.median(radii)
    centred = points[radii <= limit]
    centre = centred.mean(axis=0)
    centred -= centre
    centred /= limit or 1
    columns = np.ascontiguousarray(centred.T)
    # Subspace iteration, which starts from points of the sample.
    axes = np.resize(centred[:: max(len(centred) // count, 1)], (count, centred.shape[1]))
    for _ in range(_ITERATIONS):
        axes = all_pairs(DOT, all_pairs(DOT, axes, centred, threads), columns, threads)
        orthonormalize(axes)
    return centre, axes


def through_zero(centre: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Return the like for rows that are not centred: the last axis then points to the centre."""
    axes = np.vstack([axes[:-1], centre])
    orthonormalize(axes)
    return np.zeros_like(centre), axes


def mixed(axes: Floats) -> Floats:
    """Return other orthonormal axes of the same subspace, along which rows vary about equally."""
    count = len(axes)
    signs = np.sign(np.sin(np.arange(count * count, dtype=float) ** 2 + 1)).reshape(count, count)
    rotation = np.pad(signs, ((0, 0), (0, -count % 8)))
    orthonormalize(rotation)
    turned = all_pairs(DOT, rotation[:, :count], axes.T, 1)
    orthonormalize(turned)  # In case the signs were dependent.
    return turned
