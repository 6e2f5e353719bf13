"""Names for the types that the layers share."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .public import public

Floats: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
# C-contiguous float64, float32 or uint8: what the kernels read in place.
Matrix: TypeAlias = NDArray[Any]
# A Matrix, a column of objects or Ragged rows. The kind of input says which.
Stored: TypeAlias = Any
# Arrays, nested lists and DataFrames. The last have no type that we could name without an import.
RowsLike: TypeAlias = Any
Columns: TypeAlias = tuple[Hashable, ...] | None
Normalize: TypeAlias = str | tuple[float, float] | None
Progress: TypeAlias = bool | Callable[[int, int], object]
# What the kernels call with the share of the work that is done.
Report: TypeAlias = Callable[[float], object] | None


@public
class Neighbors(NamedTuple):
    """The nearest rows to each query, sorted by distance and then by id.

    Attributes
    ----------
    distances : ndarray of float64, shape (n_queries, k), or (k,) for a single query
    ids : ndarray of int64, of the same shape

    Examples
    --------
    >>> distances, ids = knncore.search([[0.0], [5.0]], [4.0], k=1)
    >>> distances, ids
    (array([1.]), array([1]))
    """

    distances: Floats
    ids: Ids


@public
class RadiusNeighbors(NamedTuple):
    """The rows within a radius of each query, one query after another.

    Those of query i lie at ``offsets[i]:offsets[i + 1]``, sorted by distance and then by id.

    Attributes
    ----------
    distances : ndarray of float64, shape (n_found,)
    ids : ndarray of int64, shape (n_found,)
    offsets : ndarray of int64, shape (n_queries + 1,)

    Examples
    --------
    >>> found = knncore.Index([[0], [1], [5]]).query_radius([[1], [9], [4]], 1)
    >>> [ids.tolist() for ids in np.split(found.ids, found.offsets[1:-1])]
    [[1, 0], [], [2]]
    """

    distances: Floats
    ids: Ids
    offsets: Ids


@public
class Pairs(NamedTuple):
    """Pairs of ids i < j, sorted by i, then by distance, then by j.

    Attributes
    ----------
    distances : ndarray of float64, shape (n_pairs,)
    ids : ndarray of int64, shape (n_pairs, 2)

    Examples
    --------
    >>> knncore.Index([[0], [9], [1]]).query_pairs(2)
    Pairs(distances=array([1.]), ids=array([[0, 2]]))
    """

    distances: Floats
    ids: Ids


def only_row(found: Neighbors) -> Neighbors:
    """Return the result for a single query."""
    return Neighbors(found.distances[0], found.ids[0])
