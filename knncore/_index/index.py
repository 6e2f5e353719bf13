"""An index that is kept: its public face, which checks arguments and hands the work on."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import checked_k, checked_threads
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Ids, Neighbors, Pairs, Progress, RadiusNeighbors, RowsLike, only_row
from .._base.values import is_scalar, unwrapped
from .._items.ids import as_ids, checked_ids
from .._items.views import by_chunks, is_large_view
from .._measures.metric import Metric, MetricLike, checked_radius
from .._search.filters import as_filter, filtered, wanted_ids
from .._search.planner import USUAL_K
from .._search.searcher import Queries, Searcher
from .pickled import state_of, store_from
from .self_join import nearest_to_own, pairs_within
from .snapshot import Snapshot
from .store import Store

Found = TypeVar("Found")


@public
class Index:
    """Rows made ready for exact nearest-neighbour queries, updates and storage.

    Any number of threads may use it at once. A query sees all of an update, or none of it.

    Parameters
    ----------
    data : array-like of shape (n_rows, n_features)
        Or the items that `metric` takes, such as strings or a table. May have no rows, as
        ``np.empty((0, n_features))`` or ``[]``.
    metric : str, Metric or callable, default "euclidean"
        What it learns, it learns from `data`, once.
    algorithm : {"auto", "scan", "screen", "kdtree", "inverted"}, default "auto"
        Changes the speed and never the answer. "scan" measures every pair; "screen" rules out
        most rows from integer codes; "kdtree" suits rows of few dimensions; "inverted" suits sparse
        rows under cosine, angular or inner_product.
    ids : array-like of int, shape (n_rows,), default 0, 1, 2...
        Distinct and not negative.
    copy : bool, default True
        If False, a C-contiguous float64, float32 or uint8 array is read where it is, and must not
        change while the index is in use.
    threads : int, optional
        For building. By default, as many as the environment allows.
    progress : bool or callable, default False
        True draws a bar. A callable gets ``(done, total)`` in rows.

    Examples
    --------
    >>> index = knncore.Index([[0, 0], [3, 4], [6, 8]], ids=[10, 20, 30])
    >>> index.query([3, 3], k=2).ids
    array([20, 10])
    """

    def __init__(
        self,
        data: RowsLike,
        metric: MetricLike = "euclidean",
        *,
        algorithm: str = "auto",
        ids: ArrayLike | None = None,
        copy: bool = True,
        threads: int | None = None,
        progress: Progress = False,
    ) -> None:
        threads = checked_threads(threads)
        self._store = Store.of("data", data, metric, algorithm, threads, ids, copy, progress)

    @property
    def metric(self) -> Metric:
        """The measure that orders the neighbours, with all that it has learned."""
        return self._store.latest.measure.metric

    @property
    def algorithm(self) -> str:
        """The algorithm that was asked for, or what "auto" chooses for the rows as they are now."""
        planner = self._store.planner
        if planner.asked != "auto":
            return planner.asked
        self._store.build(None)
        segments = self._store.latest.segments
        return segments[0].algorithm.name if segments else "scan"

    @property
    def ids(self) -> Ids:
        """The ids of all rows, ascending."""
        return self._store.read().ids()

    def __len__(self) -> int:
        return self._store.latest.size

    def __repr__(self) -> str:
        kind = self._store.latest.measure.kind
        items = f"rows x {kind.n_features}" if kind.n_features else kind.label
        return (
            f"<knncore.Index of {len(self):,} {items}, "
            f"metric={self.metric!r}, algorithm={self._store.planner.asked!r}>"
        )

    def rows(self, ids: ArrayLike) -> Any:
        """Return a copy of the rows that have these ids; for a single id, the one item.

        They come in a form that `add` and `query` take: a matrix, a list, or a dict of columns.

        Examples
        --------
        >>> knncore.Index([[1.0, 2.0], [3.0, 4.0]], ids=[7, 5]).rows([5])
        array([[3., 4.]])
        """
        snapshot, ids = self._store.read(), unwrapped(ids)
        rows = snapshot.measure.kind.restore(snapshot.rows(wanted_ids("ids", ids, snapshot.size)))
        return snapshot.measure.kind.only(rows) if isinstance(ids, int | np.integer) else rows

    def query(
        self,
        queries: RowsLike,
        k: int,
        *,
        max_distance: ArrayLike | None = None,
        allow: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Neighbors:
        """Find the `k` nearest rows to each query, nearest first; ties go to the lower id.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or (n_features,) for one query
        k : int
            From 1 to the number of rows.
        max_distance : float, or one for each query, optional
            Leave out rows that are farther; where larger is nearer, rows with a lower value.
        allow : collection of ids, or a sequence with one collection for each query, optional
            Leave out all other rows. Ids that the index does not have are ignored.
        threads : int, optional
            By default, as many as the environment allows.
        progress : bool or callable, default False
            True draws a bar. A callable gets ``(done, total)`` in queries.

        Returns
        -------
        Neighbors
            Arrays of shape (n_queries, k), or (k,) for one query. Places that no row is left for
            hold the id -1 and an infinite distance (minus infinity where larger is nearer).

        Examples
        --------
        >>> index = knncore.Index([[0], [10], [20]])
        >>> index.query([[4], [19]], k=1).ids.ravel()
        array([0, 2])
        >>> index.query([4], k=2, allow=[1, 2], max_distance=10)
        Neighbors(distances=array([ 6., inf]), ids=array([ 1, -1]))
        """
        threads = checked_threads(threads)
        if is_large_view(queries) and allow is None and is_scalar(max_distance):
            fixed = index_of(self._store.frozen(len(queries), threads))
            call = partial(fixed.query, k=k, max_distance=max_distance, threads=threads)
            return Neighbors(*by_chunks("queries", queries, progress, call))
        snapshot, rows, single = self._store.ask("queries", queries, threads)
        count, limit = len(rows), None
        if max_distance is not None:
            limit = checked_radius(self.metric, "max_distance", max_distance, count)
        k = checked_k(k, snapshot.size)
        searcher = snapshot if allow is None else _allowing(snapshot, allow, count, k, threads)
        queries = Queries(rows)
        if progress is False:  # A single query feels every call.
            found = searcher.nearest(queries, k, threads, None, limit)
        else:
            work = partial(searcher.nearest, queries, k, threads, limit=limit)
            found = with_progress(progress, count, "query", work)
        return only_row(found) if single else found

    def query_self(
        self,
        k: int,
        *,
        include_self: bool = False,
        of: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Neighbors:
        """Find the `k` nearest other rows to each row of the index.

        Parameters
        ----------
        k : int
        include_self : bool, default False
            Make each row its own first neighbour, ahead of any duplicate, and find k - 1 others.
        of : array-like of int, default all ids in ascending order
            The ids to answer for.
        threads, progress
            As for `query`.

        Returns
        -------
        Neighbors
            Arrays with a row for each id in `of`, or of shape (k,) for a single id.

        Examples
        --------
        >>> knncore.Index([[7], [7], [7], [9]]).query_self(1).ids.ravel()
        array([1, 0, 0, 0])
        """
        threads = checked_threads(threads)
        of = unwrapped(of)
        asked = None if of is None else wanted_ids("of", of, len(self))
        snapshot = self._store.read_for(len(self) if asked is None else len(asked), threads)
        if include_self:
            k = checked_k(k, snapshot.size)
        else:
            k = checked_k(k, max(snapshot.size - 1, 0), "other rows")
        ids = snapshot.ids() if asked is None else asked
        work = partial(nearest_to_own, snapshot, ids, k, bool(include_self), threads)
        found = with_progress(progress, len(ids), "query", work)
        return only_row(found) if isinstance(of, int | np.integer) else found

    def query_radius(
        self,
        queries: RowsLike,
        radius: ArrayLike,
        *,
        allow: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> RadiusNeighbors:
        """Find all rows within `radius` of each query, nearest first; ties go to the lower id.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or (n_features,) for one query
        radius : float, or one for each query
            Inclusive. Where larger is nearer, the least value to return.
        allow, threads, progress
            As for `query`.

        Returns
        -------
        RadiusNeighbors
            Flat arrays, and where each query's part starts.

        Examples
        --------
        >>> knncore.Index([[0], [1], [5]]).query_radius([[1], [9]], 1)
        RadiusNeighbors(distances=array([0., 1.]), ids=array([1, 0]), offsets=array([0, 2, 2]))
        """
        return self._within(Searcher.within, queries, radius, allow, threads, progress)[0]

    def count_radius(
        self,
        queries: RowsLike,
        radius: ArrayLike,
        *,
        allow: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Count the rows that `query_radius` would find, without holding them.

        Returns
        -------
        ndarray of int64, shape (n_queries,), or one integer for one query

        Examples
        --------
        >>> knncore.Index([[0], [1], [5]]).count_radius([[1], [9]], [1, 4])
        array([2, 1])
        """
        counts, single = self._within(Searcher.count, queries, radius, allow, threads, progress)
        return counts[0] if single else counts

    def query_pairs(
        self, radius: float, *, threads: int | None = None, progress: Progress = False
    ) -> Pairs:
        """Find each pair of ids i < j whose rows lie within `radius` of one another.

        Parameters
        ----------
        radius : float
            Inclusive, so 0 finds duplicates. Where larger is nearer, the least value to return.
        threads, progress
            As for `query`.

        Examples
        --------
        >>> knncore.Index([[7], [1], [7], [7]]).query_pairs(0).ids.tolist()
        [[0, 2], [0, 3], [2, 3]]
        """
        threads = checked_threads(threads)
        if np.ndim(radius):
            raise ValueError(f"radius has shape {np.shape(radius)}, but must be one number.")
        limit = float(checked_radius(self.metric, "radius", radius, 1))
        snapshot = self._store.read_for(len(self), threads)
        work = partial(pairs_within, snapshot, limit, threads)
        return with_progress(progress, snapshot.size, "row", work)

    def add(
        self, rows: RowsLike, ids: ArrayLike | None = None, *, threads: int | None = None
    ) -> Ids:
        """Add a copy of `rows`. If the call fails, nothing has changed.

        Parameters
        ----------
        rows : array-like of shape (n_rows, n_features), or (n_features,) for one row
            Of any real type; storage widens if their values need it.
        ids : array-like of int, shape (n_rows,), optional
            Ids that the index does not have now. By default they count up from above the highest
            that it has ever had.
        threads : int, optional
            As for `query`.

        Returns
        -------
        ndarray of int64, shape (n_rows,)
            The new rows' ids.

        Examples
        --------
        >>> index = knncore.Index(np.empty((0, 2)))
        >>> index.add([[0, 0], [3, 4]])
        array([0, 1])
        """
        return self._store.add("rows", rows, ids, checked_threads(threads))

    def remove(self, ids: ArrayLike, *, threads: int | None = None) -> None:
        """Remove the rows that have these ids. The others keep theirs.

        An id that is unknown or given twice is an error, and then nothing has changed.

        Examples
        --------
        >>> index = knncore.Index([[0], [10], [20]])
        >>> index.remove([0])
        >>> index.query([20], k=1).ids
        array([2])
        """
        removed = as_ids("ids", ids)
        checked_ids(removed, len(removed))
        self._store.remove(removed, checked_threads(threads))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to one file, which any later release opens on any machine.

        An existing file is replaced only once the new one is whole.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     knncore.Index([[0], [10]]).save(f"{folder}/tens.knn")
        ...     knncore.Index.load(f"{folder}/tens.knn").query([9], k=1).ids
        array([1])
        """
        from .file import save

        save(path, self._store)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        mmap: bool = False,
        verify: bool | None = None,
        threads: int | None = None,
    ) -> "Index":
        """Open a file that `save` wrote. A damaged or newer one raises ValueError.

        Parameters
        ----------
        path : str or path-like
        mmap : bool, default False
            Open at once, and read the rows from pages that processes share. A screen or a tree is
            built once queries have made it worth while. Updates never touch the file. While it is
            mapped, replace it only through `save` or by renaming: never write into it.
        verify : bool, default True unless `mmap`
            Whether to compute the checksum of the ids and rows. The header's is always checked.
            Rows that were not verified here are verified before they are saved or pickled.
        threads : int, optional
            For building.
        """
        from .file import load

        threads = checked_threads(threads)
        store = load(path, mmap, not mmap if verify is None else verify)
        if not mmap:
            store.build(threads)
        return index_of(store, cls)

    def __getstate__(self) -> dict[str, Any]:
        return state_of(self._store.read_verified())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._store = store_from(state)

    def _within(
        self,
        search: Callable[..., Found],
        queries: RowsLike,
        radius: ArrayLike,
        allow: Any,
        threads: int | None,
        progress: Progress,
    ) -> tuple[Found, bool]:
        threads = checked_threads(threads)
        snapshot, rows, single = self._store.ask("queries", queries, threads)
        count, limit = len(rows), checked_radius(self.metric, "radius", radius, len(rows))
        searcher = (
            snapshot if allow is None else _allowing(snapshot, allow, count, USUAL_K, threads)
        )
        work = partial(search, searcher, Queries(rows), limit, threads)
        return with_progress(progress, count, "query", work), single


def index_of(store: Store, cls: type[Index] = Index) -> Index:
    """Return the public face of a store."""
    index = cls.__new__(cls)
    index._store = store
    return index


def store_of(index: Index) -> Store:
    """Return the rows behind an index, for the layers that build on it."""
    return index._store


def _allowing(
    snapshot: Snapshot, allow: Any, n_queries: int, k: int, threads: int | None
) -> Searcher:
    return filtered(snapshot, as_filter(allow, n_queries, snapshot.size), n_queries, k, threads)
