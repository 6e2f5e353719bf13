"""Names for the types that the layers share."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int64]
# C-contiguous float64, float32 or uint8: what the kernels read in place.
Stored: TypeAlias = NDArray[Any]
# Arrays, nested lists and DataFrames. The last have no type that we could name without an import.
RowsLike: TypeAlias = Any
Columns: TypeAlias = tuple[Hashable, ...] | None
Progress: TypeAlias = bool | Callable[[int, int], object]
# What the kernels call with the share of the work that is done.
Report: TypeAlias = Callable[[float], object] | None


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
