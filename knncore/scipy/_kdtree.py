"""SciPy's k-d tree: its methods' arguments and shapes, around an index for each norm."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import require_room_for_nearest
from .._base.cached import cached
from .._base.pickling import require_readable, stamped
from .._base.types import Floats, Ids, Matrix, Neighbors, RadiusNeighbors
from .._index.self_join import count_own_pairs, pairs_within
from .._index.snapshot import Snapshot
from .._index.store import Store
from .._kernels.memory.lists import lists_of
from .._measures.metric import Metric
from .._search.pair_counts import Radii, at_zero, weigh_pairs
from .._search.searcher import Queries
from ._arguments import (
    as_box,
    as_floats,
    as_radii,
    as_radius,
    as_ranks,
    as_threads,
    as_weights,
    below,
)

_MOST_NORMS = 4  # Each has an index of its own.
_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)
_SPARSE_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array")


class cKDTree:
    """Finds the neighbours of points, with the interface of `scipy.spatial.cKDTree`.

    See docs/drop-in-differences.md. The answer is exact whatever `eps` is.

    Parameters
    ----------
    data : array-like of shape (n, m)
        A contiguous float64 array is read where it is, and must not change, unless `copy_data`.
    leafsize, compact_nodes, balanced_tree
        These have no effect.
    copy_data : bool, default False
    boxsize : float, or one for each column, optional
        The sides of a periodic box, in which the data must lie. A side of 0 leaves its axis open.

    Attributes
    ----------
    data : ndarray of float64, shape (n, m)
    n, m, leafsize : int
    mins, maxes, boxsize : ndarray of float64, shape (m,)

    Examples
    --------
    >>> from knncore.scipy import cKDTree
    >>> cKDTree([[0, 0], [3, 4]]).query([3, 3])
    (1.0, 1)
    """

    _index_type: Any = int  # Of the one neighbour of one point.

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        points = as_floats("data", data)
        if points.ndim != 2:
            raise ValueError(f"data has shape {points.shape}, but must be of shape (n, m).")
        if leafsize < 1:
            raise ValueError(f"leafsize is {leafsize}, but must be at least 1.")
        self.data = points.copy() if copy_data else points
        self.n, self.m = points.shape
        self.leafsize = int(leafsize)
        self.boxsize = None if boxsize is None else as_box(boxsize, points)
        self._snapshots = {2.0: self._new_snapshot(self.data, 2.0)}

    @cached
    def mins(self) -> Floats:
        """The least value in each column."""
        return self.data.min(axis=0) if self.n else np.zeros(self.m)

    @cached
    def maxes(self) -> Floats:
        """The greatest value in each column."""
        return self.data.max(axis=0) if self.n else np.zeros(self.m)

    def query(
        self,
        x: ArrayLike,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int | None = 1,
    ) -> tuple[Any, Any]:
        """Find the nearest points. Ties go to the lower index.

        Parameters
        ----------
        x : array-like of shape (..., m)
        k : int or sequence of int, default 1
            How many neighbours, or which ones, counting from 1.
        eps : float, default 0
        p : float, default 2
            The Minkowski norm, from 1 to infinity.
        distance_upper_bound : float, default infinity
            Only nearer points count.
        workers : int, default 1
            The number of threads; -1 for all.

        Returns
        -------
        distances, indices : ndarray of shape (..., k), or (...) for ``k=1``
            A missing neighbour has an infinite distance and the index `n`.
        """
        threads, limit = as_threads(workers), below(distance_upper_bound)
        if p < 1:
            raise ValueError(f"p is {p}, but must be from 1 to infinity.")
        is_plain = type(k) is int and 1 <= k <= self.n  # One point feels every step that it saves.
        ranks = k if is_plain else as_ranks(k)
        snapshot, rows, shape = self._read(x, p, threads)
        if is_plain:
            distances, indices = snapshot.nearest(Queries(rows), k, threads, None, limit)
        else:
            distances, indices = _at_ranks(snapshot, rows, ranks, threads, limit)
        if limit is not None or not is_plain:
            indices[indices < 0] = self.n
        if indices.shape[1] > 1 or not (is_plain or np.ndim(k) == 0):
            shape += indices.shape[1:]
        if shape:
            return distances.reshape(shape), indices.reshape(shape)
        return distances.item(), self._index_type(indices.item())

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """Find the points within `r` of each point of `x`, in the order of their indices.

        Parameters
        ----------
        x, p, eps, workers
            As for `query`.
        r : float, or an array that broadcasts to the points of `x`
        return_sorted : bool, optional
            This has no effect.
        return_length : bool, default False
            Only count them.

        Returns
        -------
        A list for one point, or else an array of lists; or their lengths.

        Examples
        --------
        >>> knncore.scipy.cKDTree([[0], [1], [5]]).query_ball_point([1], 1)
        [0, 1]
        """
        threads, radii = as_threads(workers), as_radii("r", r)
        snapshot, rows, shape = self._read(x, p, threads)
        limit = np.full(shape, radii).ravel() if radii.ndim else float(radii)
        if return_length:
            return snapshot.count(Queries(rows), limit, threads).reshape(shape)[()]
        lists = lists_of(*snapshot.within(Queries(rows), limit, threads, by_id=True)[1:])
        return np.fromiter(lists, object, len(lists)).reshape(shape) if shape else lists[0]

    def query_ball_tree(
        self, other: "cKDTree", r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """Return, for each of these points, the list of those of `other` within `r`.

        Examples
        --------
        >>> tree = knncore.scipy.cKDTree([[0], [1], [5]])
        >>> tree.query_ball_tree(tree, 1)
        [[0, 1], [0, 1], [2]]
        """
        return lists_of(*self._within(other, as_radius("r", r), p)[1:])

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> Any:
        """Return each pair i < j of points within `r`, in a "set" or an "ndarray".

        Examples
        --------
        >>> knncore.scipy.cKDTree([[0], [1], [5]]).query_pairs(1)
        {(0, 1)}
        """
        _require_output_type(output_type, ("set", "ndarray"))
        pairs = pairs_within(self._snapshot(p), as_radius("r", r), None, None).ids
        return set(zip(*pairs.T.tolist(), strict=True)) if output_type == "set" else pairs

    def count_neighbors(
        self,
        other: "cKDTree",
        r: ArrayLike,
        p: float = 2.0,
        weights: Any = None,
        cumulative: bool = True,
    ) -> Any:
        """Count the pairs of one of these points and one of `other` that lie within each radius.

        Parameters
        ----------
        other : cKDTree or KDTree
        r : float or 1-D array-like
        p : float, default 2
        weights : tuple of two arrays or Nones, optional
            For these points and for those of `other`. A pair then counts as the product of its
            weights. One array will do if `other` is this tree.
        cumulative : bool, default True
            If False, `r` ascends, and a pair counts only for the first radius that it is within.

        Returns
        -------
        A number for each radius: integers, unless there are weights.

        Examples
        --------
        >>> tree = knncore.scipy.cKDTree([[0], [1], [5]])
        >>> tree.count_neighbors(tree, [0, 1, 4])
        array([3, 5, 7])
        """
        snapshot, queries = self._join(other, p)
        given = as_radii("r", r)
        if given.ndim > 1:
            raise ValueError(f"r has shape {given.shape}, but must be a number or 1-D.")
        if not cumulative and given.ndim and (given[1:] < given[:-1]).any():
            raise ValueError("r must be non-decreasing, unless the counts are cumulative.")
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise ValueError("These are two trees, so weights must be a tuple of two.")
            weights = weights, weights
        radii, (ours, theirs) = Radii.sorted(given), weights
        if ours is None and theirs is None:
            bins: Any = self._count(other, snapshot, queries, radii.edges)
        else:
            ours = np.ones(self.n) if ours is None else as_weights(ours, self.n)
            theirs = np.ones(other.n) if theirs is None else as_weights(theirs, other.n)
            bins = weigh_pairs(snapshot, queries, radii.edges, ours, theirs)
        if cumulative or not given.ndim:
            counts = radii.within_each(bins)
            return int(counts) if isinstance(counts, np.integer) else counts
        return np.where(np.diff(radii.places, prepend=-1), bins[radii.places], 0)

    def sparse_distance_matrix(
        self, other: "cKDTree", max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """Return the distances from these points to those of `other`, up to `max_distance`.

        `output_type` is "dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", or "ndarray"
        for records of i, j and v.

        Examples
        --------
        >>> tree = knncore.scipy.cKDTree([[0], [1], [5]])
        >>> tree.sparse_distance_matrix(knncore.scipy.cKDTree([[4]]), 3, output_type="dict")
        {(1, 0): 3.0, (2, 0): 1.0}
        """
        _require_output_type(output_type, (*_SPARSE_TYPES, "dict", "ndarray"))
        values, j, offsets = self._within(other, as_radius("max_distance", max_distance), p)
        i = np.arange(self.n).repeat(np.diff(offsets))
        if output_type == "dict":
            return dict(zip(zip(i.tolist(), j.tolist(), strict=True), values.tolist(), strict=True))
        if output_type == "ndarray":
            return np.asarray(np.rec.fromarrays([i, j, values], dtype=_ENTRY)).view(_ENTRY)
        import scipy.sparse

        layout, family = output_type.split("_")
        matrix = getattr(scipy.sparse, f"coo_{family}")((values, (i, j)), shape=(self.n, other.n))
        return matrix.asformat(layout)

    def __getstate__(self) -> dict[str, Any]:
        return stamped(attributes={k: v for k, v in vars(self).items() if k != "_snapshots"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        vars(self).update(state["attributes"], _snapshots={})

    def _periods(self) -> list[float | None] | None:
        sides = [] if self.boxsize is None else self.boxsize.tolist()
        periods = [side if 0 < side < math.inf else None for side in sides]
        return periods if any(periods) else None

    def _new_snapshot(self, data: Floats, p: float) -> Snapshot:
        metric = Metric("minkowski", p=p, period=self._periods())
        return Store.of("data", data, metric, "auto", None, copy=False).latest

    def _snapshot(self, p: float) -> Snapshot:
        p = p if type(p) is float else as_radius("p", p)
        if (snapshot := self._snapshots.get(p)) is None:
            snapshot = self._new_snapshot(self.data, p)
            self._snapshots = dict([*self._snapshots.items(), (p, snapshot)][-_MOST_NORMS:])
        return snapshot

    def _read(
        self, x: ArrayLike, p: float, threads: int | None
    ) -> tuple[Snapshot, Matrix, tuple[int, ...]]:
        """Return what to search, the points as rows, and the shape of the points."""
        points, snapshot = as_floats("x", x), self._snapshot(p)
        shape = points.shape or (1,)
        if shape[-1] != self.m:
            raise ValueError(
                f"x must consist of vectors of length {self.m}, but has shape {points.shape}."
            )
        rows, _ = snapshot.measure.read("x", points.reshape(-1, self.m), threads)
        return snapshot, rows, shape[:-1]

    def _join(self, other: Any, p: float) -> tuple[Snapshot, Queries]:
        """Return the points of `other` in this tree's box, and these points as their queries."""
        if not all(hasattr(other, name) for name in ("data", "n", "m", "mins", "maxes")):
            raise TypeError(f"other is a {type(other).__name__}, but must be a KDTree.")
        if other.m != self.m:
            raise ValueError(f"The trees have different dimensionality: {self.m} and {other.m}.")
        if isinstance(other, cKDTree) and self._periods() == other._periods():
            snapshot = other._snapshot(p)
        else:
            snapshot = self._new_snapshot(other.data, as_radius("p", p))
        return snapshot, Queries(snapshot.measure.read("data", self.data, None)[0])

    def _count(self, other: Any, snapshot: Snapshot, queries: Queries, edges: Floats) -> Ids:
        """Return the pairs in each bin. A radius that spans all points needs no search."""
        corners = np.minimum(self.mins, other.mins), np.maximum(self.maxes, other.maxes)
        diameter = Metric("minkowski", p=snapshot.measure.metric.params["p"])(*corners)
        bins, near = np.zeros(len(edges), np.int64), edges[edges < diameter * (1 + 1e-9)]
        if len(near) and other is self:
            once = count_own_pairs(snapshot, near, None, None)
            bins[: len(near)] = 2 * once + at_zero(near, self.n)
        elif len(near):
            bins[: len(near)] = snapshot.count_by_bin(queries, near, None)
        bins[len(near) :][:1] = self.n * other.n - bins.sum()
        return bins

    def _within(self, other: Any, radius: float, p: float) -> RadiusNeighbors:
        snapshot, queries = self._join(other, p)
        return snapshot.within(queries, radius, None, by_id=True)


class KDTree(cKDTree):
    """Finds the neighbours of points, with the interface of `scipy.spatial.KDTree`.

    Its parameters, attributes and methods are those of `cKDTree`.

    Examples
    --------
    >>> from knncore.scipy import KDTree
    >>> KDTree([[0, 0], [3, 4], [6, 8]]).query([[3, 3]], k=2)
    (array([[1.        , 4.24264069]]), array([[1, 0]]))
    """

    _index_type = np.intp

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize)


def _at_ranks(
    snapshot: Snapshot, rows: Matrix, ranks: Ids, threads: int | None, limit: float | None
) -> Neighbors:
    require_room_for_nearest(len(rows), len(ranks))
    most = max(min(int(ranks.max()), snapshot.size), 1)
    found = snapshot.nearest(Queries(rows), most, threads, None, limit)
    distances = found.distances.take(ranks - 1, 1, mode="clip")
    ids = found.ids.take(ranks - 1, 1, mode="clip")
    distances[:, ranks > most], ids[:, ranks > most] = np.inf, -1
    return Neighbors(distances, ids)


def _require_output_type(given: Any, options: tuple[str, ...]) -> None:
    if given not in options:
        raise ValueError(f"Invalid output type {given!r:.80}: it must be one of {options}.")
