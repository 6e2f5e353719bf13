"""Finds the directions along which a sample varies most. Any directions give the same answer."""

import numpy as np

from ._kernels.matrix import fill_pairwise
from ._kernels.measure import Measure
from ._kernels.screen.orthonormal import orthonormalize
from ._types import Floats

_DOT = Measure("inner_product")
_EUCLIDEAN = Measure("euclidean")
_ITERATIONS = 2


def dot_products(a: Floats, b: Floats, threads: int | None) -> Floats:
    """Return ``a @ b.T`` from our own kernels, since BLAS would ignore `threads`."""
    products = np.empty((len(a), len(b)))
    fill_pairwise(_DOT, np.ascontiguousarray(a), np.ascontiguousarray(b), products, threads, None)
    return products


def principal_axes(points: Floats, count: int, threads: int | None) -> tuple[Floats, Floats]:
    """Return the centre of the points and `count` orthonormal axes, the widest first."""
    # A few huge rows would claim the centre and the first axes.
    middle, radii = np.median(points[:: len(points) // 32 + 1], axis=0), np.empty(len(points))
    fill_pairwise(_EUCLIDEAN, middle[None], points, radii, threads, None)
    limit = 8 * np.median(radii)
    centred = points[radii <= limit]
    centre = centred.mean(axis=0)
    centred -= centre
    centred /= limit or 1
    columns = np.ascontiguousarray(centred.T)
    # Subspace iteration, which starts from points of the sample.
    axes = np.resize(centred[:: max(len(centred) // count, 1)], (count, centred.shape[1]))
    for _ in range(_ITERATIONS):
        axes = dot_products(dot_products(axes, centred, threads), columns, threads)
        orthonormalize(axes)
    return centre, axes


def mixed(axes: Floats) -> Floats:
    """Return other orthonormal axes of the same subspace, along which rows vary about equally."""
    count = len(axes)
    signs = np.sign(np.sin(np.arange(count * count, dtype=float) ** 2 + 1)).reshape(count, count)
    rotation = np.pad(signs, ((0, 0), (0, -count % 8)))
    orthonormalize(rotation)
    turned = dot_products(rotation[:, :count], axes.T, 1)
    orthonormalize(turned)  # In case the signs were dependent.
    return turned
