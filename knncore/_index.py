"""Exact search: an index that is kept, and a search that is made once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import as_ids, checked_k, checked_threads, choice, require_memory
from ._frames import columns_of
from ._kernels.matrix import fill_paired
from ._kernels.search import nearest
from ._metric import Metric, as_metric, recipe_for
from ._pickling import require_readable, stamped
from ._plan import QUERIES_OF_AN_INDEX, WIDEST_SCREEN, build_screen, screen_pays
from ._progress import with_progress
from ._rows import as_queries, as_rows, require_within
from ._segment import Segment, checked_ids
from ._types import Ids, Neighbors, Progress, Report, RowsLike, Stored

ALGORITHMS = ("auto", "scan", "screen")


class Index:
    """Rows made ready for exact nearest-neighbour queries.

    Parameters
    ----------
    data : array-like of shape (n_rows, n_features)
    metric : str or Metric, default "euclidean"
    algorithm : {"auto", "scan", "screen"}, default "auto"
        Changes the speed and never the answer. "scan" measures every pair; "screen" first rules
        out most rows by proven bounds.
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
        metric: str | Metric = "euclidean",
        *,
        algorithm: str = "auto",
        ids: ArrayLike | None = None,
        copy: bool = True,
        threads: int | None = None,
        progress: Progress = False,
    ) -> None:
        threads = checked_threads(threads)
        self._read(data, metric, algorithm, ids, copy, threads)
        with_progress(
            progress,
            len(self),
            "row",
            lambda report: self._build(QUERIES_OF_AN_INDEX, 10, threads, report),
        )

    @property
    def metric(self) -> Metric:
        """The measure that orders the neighbours."""
        return self._metric

    @property
    def algorithm(self) -> str:
        """The algorithm in use: what "auto" chose, if it was asked to."""
        return "scan" if self._segment.screen is None and self._asked != "screen" else "screen"

    @property
    def ids(self) -> Ids:
        """The ids of all rows, ascending."""
        return self._segment.by_id[0].copy()

    def __len__(self) -> int:
        return len(self._segment.rows)

    def __repr__(self) -> str:
        return (
            f"<knncore.Index of {len(self):,} rows x {self._width}, metric={self._metric!r}, "
            f"algorithm={self.algorithm!r}>"
        )

    def rows(self, ids: ArrayLike) -> Stored:
        """Return a copy of the rows that have these ids; for a single id, one 1-D row.

        Examples
        --------
        >>> knncore.Index([[1.0, 2.0], [3.0, 4.0]], ids=[7, 5]).rows([5])
        array([[3., 4.]])
        """
        rows = self._segment.rows[self._segment.positions_of("ids", as_ids("ids", ids))]
        return rows[0] if isinstance(ids, int | np.integer) else rows

    def query(
        self, queries: RowsLike, k: int, *, threads: int | None = None, progress: Progress = False
    ) -> Neighbors:
        """Find the `k` nearest rows to each query, nearest first; ties go to the lower id.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or (n_features,) for one query
        k : int
            From 1 to the number of rows.
        threads : int, optional
            By default, as many as the environment allows.
        progress : bool or callable, default False
            True draws a bar. A callable gets ``(done, total)`` in queries.

        Returns
        -------
        Neighbors
            Arrays of shape (n_queries, k), or (k,) for one query.

        Examples
        --------
        >>> knncore.Index([[0], [10], [20]]).query([[4], [19]], k=1).distances
        array([[4.],
               [1.]])
        """
        threads = checked_threads(threads)
        rows, single = self._read_queries(queries, threads)
        found = self._nearest(rows, None, None, checked_k(k, len(self)), threads, progress)
        return Neighbors(found[0][0], found[1][0]) if single else found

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
        segment = self._segment
        if include_self:
            others = checked_k(k, len(self)) - 1
        else:
            others = checked_k(k, max(len(self) - 1, 0), "other rows")
        ids = segment.by_id[0] if of is None else as_ids("of", of)
        positions = segment.positions_of("of", ids)
        found = self._nearest(segment.rows, positions, ids, others, threads, progress)
        if include_self:
            own = np.empty(len(ids))
            kernel = self._recipe.kernel
            fill_paired(kernel, segment.rows, segment.rows, own, threads, None, positions)
            found = Neighbors(np.column_stack([own, found[0]]), np.column_stack([ids, found[1]]))
        return Neighbors(found[0][0], found[1][0]) if isinstance(of, int | np.integer) else found

    def __getstate__(self) -> dict[str, Any]:
        return stamped(
            rows=self._segment.rows,
            ids=self._segment.ids,
            metric=self._metric,
            algorithm=self._asked,
            columns=self._columns,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        self._read(state["rows"], state["metric"], state["algorithm"], state["ids"], False, None)
        self._columns = state["columns"]
        self._build(QUERIES_OF_AN_INDEX, 10, None, None)

    def _read(
        self,
        data: RowsLike,
        metric: str | Metric,
        algorithm: str,
        ids: ArrayLike | None,
        copy: bool,
        threads: int | None,
    ) -> None:
        self._metric = as_metric(metric)
        self._asked = choice("algorithm", algorithm, ALGORITHMS)
        self._columns = columns_of(data)
        rows = as_rows("data", data, copy=copy, threads=threads)
        self._width: int = rows.shape[1]
        self._recipe = recipe_for(self._metric, self._width)
        if self._asked == "screen" and self._width > WIDEST_SCREEN:
            raise ValueError(
                f"data has {self._width:,} columns, but the screen takes at most "
                f"{WIDEST_SCREEN:,}. Use algorithm='scan'."
            )
        require_within("data", rows, self._recipe.limits, threads)
        self._segment = Segment(rows, checked_ids(ids, len(rows)), None)

    def _build(self, n_queries: int, k: int, threads: int | None, report: Report) -> None:
        rows, geometry = self._segment.rows, self._recipe.geometry
        if self._asked == "scan" or len(rows) == 0:
            return
        if self._asked == "screen" or screen_pays(geometry, rows.shape, n_queries, k):
            screen = build_screen(geometry, rows, n_queries, threads, report)
            self._segment = Segment(rows, self._segment.ids, screen)

    def _read_queries(self, queries: RowsLike, threads: int | None) -> tuple[Stored, bool]:
        rows, single = as_queries("queries", queries, self._width, self._columns)
        require_within("queries", rows, self._recipe.limits, threads)
        return rows, single

    def _nearest(
        self,
        queries: Stored,
        picks: Ids | None,
        skips: Ids | None,
        k: int,
        threads: int | None,
        progress: Progress,
    ) -> Neighbors:
        count = len(queries if picks is None else picks)
        require_memory("The result", 16 * count * k, "Lower k, or pass the queries in batches.")
        segment = self._segment
        # Rescoring a large share of the rows one by one is slower than a scan.
        screen = None if self._asked == "auto" and 32 * k > len(self) else segment.screen
        job = (self._recipe.kernel, segment.rows, segment.ids, screen, queries, picks, skips, k)
        if progress is False:
            return Neighbors(*nearest(*job, threads, None))
        return Neighbors(
            *with_progress(progress, count, "query", lambda report: nearest(*job, threads, report))
        )


def search(
    data: RowsLike,
    queries: RowsLike,
    k: int,
    *,
    metric: str | Metric = "euclidean",
    algorithm: str = "auto",
    ids: ArrayLike | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> Neighbors:
    """Find the `k` rows of `data` nearest to each query, nearest first; ties go to the lower id.

    The result is the stable argsort of ``pairwise(queries, data)``, bit for bit. `data` is not
    copied, and only as much is built as these queries repay.

    Parameters
    ----------
    data, metric, algorithm, ids
        As for `Index`.
    queries, k, threads, progress
        As for `Index.query`.

    Returns
    -------
    Neighbors
        Arrays of shape (n_queries, k), or (k,) for one query.

    Examples
    --------
    >>> knncore.search([[0, 0], [3, 4], [6, 8]], [[3, 4]], k=2)
    Neighbors(distances=array([[0., 5.]]), ids=array([[1, 0]]))
    """
    threads = checked_threads(threads)
    index = Index.__new__(Index)
    index._read(data, metric, algorithm, ids, False, threads)
    rows, single = index._read_queries(queries, threads)
    k = checked_k(k, len(index))
    index._build(len(rows), k, threads, None)
    found = index._nearest(rows, None, None, k, threads, progress)
    return Neighbors(found[0][0], found[1][0]) if single else found
