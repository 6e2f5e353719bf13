"""Names for the types that the layers share."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .public import public

Floats: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
# C-contiguous, and of a storage type: what the kernels read in place.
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

    def to_sparse(self, n_columns: int | None = None) -> Any:
        """Return a SciPy CSR array of the distances, by query and id, without the padding.

        A distance of 0 is stored. `n_columns` is by default one more than the greatest id.

        Examples
        --------
        >>> knncore.search([[0], [5]], [[4]], 2, max_distance=3).to_sparse().toarray()
        array([[0., 1.]])
        """
        from .conversions import sparse_matrix

        return sparse_matrix(*self._entries(), len(np.atleast_2d(self.ids)), n_columns)

    def to_frame(self, library: str = "pandas") -> Any:
        """Return a frame of "pandas", "polars" or "pyarrow", with a row for each neighbour.

        Examples
        --------
        >>> knncore.search([[0], [5]], [[4]], 2, max_distance=3).to_frame()
           query  id  distance
        0      0   1       1.0
        """
        from .conversions import frame

        return frame(library, dict(zip(("query", "id", "distance"), self._entries(), strict=True)))

    def _entries(self) -> tuple[Ids, Ids, Floats]:
        distances, ids = np.atleast_2d(self.distances), np.atleast_2d(self.ids)
        found = ids >= 0
        return found.nonzero()[0].astype(np.int64), ids[found], distances[found]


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

    def to_sparse(self, n_columns: int | None = None) -> Any:
        """Return a SciPy CSR array of the distances, by query and id.

        A distance of 0 is stored. `n_columns` is by default one more than the greatest id.

        Examples
        --------
        >>> knncore.Index([[0], [5]]).query_radius([[4]], 3).to_sparse().toarray()
        array([[0., 1.]])
        """
        from .conversions import sparse_matrix

        return sparse_matrix(*self._entries(), len(self.offsets) - 1, n_columns)

    def to_frame(self, library: str = "pandas") -> Any:
        """Return a frame of "pandas", "polars" or "pyarrow", with a row for each neighbour.

        Examples
        --------
        >>> knncore.Index([[0], [5]]).query_radius([[4]], 3).to_frame()
           query  id  distance
        0      0   1       1.0
        """
        from .conversions import frame

        return frame(library, dict(zip(("query", "id", "distance"), self._entries(), strict=True)))

    def _entries(self) -> tuple[Ids, Ids, Floats]:
        queries = np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))
        return queries, self.ids, self.distances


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

    def to_sparse(self, n_columns: int | None = None) -> Any:
        """Return a SciPy CSR array of the distances, square, with each pair above the diagonal.

        A distance of 0 is stored. Pass the number of rows as `n_columns`. Otherwise the array ends
        at the greatest id that is in a pair.

        Examples
        --------
        >>> knncore.Index([[4], [5]]).query_pairs(3).to_sparse().toarray()
        array([[0., 1.],
               [0., 0.]])
        """
        from .conversions import sparse_matrix

        return sparse_matrix(*self._entries(), None, n_columns)

    def to_frame(self, library: str = "pandas") -> Any:
        """Return a frame of "pandas", "polars" or "pyarrow", with a row for each pair.

        Examples
        --------
        >>> knncore.Index([[4], [5]]).query_pairs(3).to_frame()
           i  j  distance
        0  0  1       1.0
        """
        from .conversions import frame

        return frame(library, dict(zip(("i", "j", "distance"), self._entries(), strict=True)))

    def _entries(self) -> tuple[Ids, Ids, Floats]:
        return self.ids[:, 0], self.ids[:, 1], self.distances


def only_row(found: Neighbors) -> Neighbors:
    """Return the result for a single query."""
    return Neighbors(found.distances[0], found.ids[0])
