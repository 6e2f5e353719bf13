"""The public face of a search across ranks, which checks arguments and hands the work on."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import as_ids, checked_k, checked_threads, positive_integer
from .._base.progress import with_progress
from .._base.resources import asked_threads
from .._base.types import Ids, Neighbors, Progress, Report, RowsLike
from .._kernels.distances.matrix import fill_paired
from .._measures.metric import Metric, MetricLike, as_metric, checked_reach
from .._search.planner import QUERIES_OF_AN_INDEX, USUAL_K
from .._search.searcher import only_row, require_room_for_nearest
from ._group import Group
from ._shard import read_shard
from ._spread import Asking, Spread


class Index:
    """Rows that are spread across ranks, made ready for queries from any rank.

    Its answers are those of one `knncore.Index` of all rows, bit for bit. Building it and querying
    it are collective. If a call fails on one rank, it raises the same error on all.

    Parameters
    ----------
    local_data : array-like of shape (n_local_rows, n_features), or None
        This rank's rows, or the items that `metric` takes. It may have few, or none.
    metric : str, Metric or callable, default "euclidean"
        The same on every rank. What it learns, it learns from the rows of all.
    algorithm, copy
        As for `knncore.Index`.
    ids : array-like of int, shape (n_local_rows,), optional
        Distinct across all ranks. By default they count through the ranks in order.
    threads : int, optional
        For building. By default what the environment asks for, or else this rank's share of the
        CPUs that it has in common with other ranks.
    comm : mpi4py.MPI.Intracomm, default COMM_WORLD

    Examples
    --------
    >>> index = knncore.mpi.Index([[0, 0], [3, 4], [6, 8]])  # Here on a single rank.
    >>> index.query([3, 3], k=2).ids
    array([1, 0])
    """

    def __init__(
        self,
        local_data: RowsLike,
        metric: MetricLike = "euclidean",
        *,
        algorithm: str = "auto",
        ids: ArrayLike | None = None,
        copy: bool = True,
        threads: int | None = None,
        comm: Any = None,
    ) -> None:
        group = Group(comm)
        with group.call("Index"):
            self._read(group, "local_data", local_data, metric, ids, copy, threads)
            self._build(algorithm, QUERIES_OF_AN_INDEX, USUAL_K, threads)

    @property
    def metric(self) -> Metric:
        """The measure, with all that it has learned."""
        return self._shard.metric

    @property
    def ids(self) -> Ids:
        """The ids of this rank's rows, ascending."""
        return self._shard.segment.table.at(self._shard.segment.live_positions())

    def __len__(self) -> int:
        return int(self._shard.ends[-1])

    def __repr__(self) -> str:
        ranks = f"{len(self):,} rows on {self._group.size} ranks"
        return f"<knncore.mpi.Index of {ranks}, metric={self.metric!r}>"

    def __reduce__(self) -> Any:
        raise TypeError("An index across ranks cannot be pickled. Store each rank's rows instead.")

    def query(
        self,
        queries: RowsLike,
        k: int,
        *,
        max_distance: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Neighbors:
        """Find the `k` nearest rows of all ranks to each of this rank's queries.

        The arguments and the result are those of `knncore.Index.query`, which has `allow` too.
        `k` is the same on every rank, and a rank that has no queries may pass None.
        """
        with self._group.call("query"):
            return self._query(
                self._shard.read("queries", queries), k, max_distance, threads, progress
            )

    def query_self(
        self,
        k: int,
        *,
        include_self: bool = False,
        of: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Neighbors:
        """Find the `k` nearest other rows, of all ranks, to each of this rank's rows.

        The arguments are those of `knncore.Index.query_self`. The result has a row for each id in
        `of`, which must be this rank's own: by default all of them, ascending.
        """
        with self._group.call("query_self"):
            first, (_, scheme, segment, _, _) = int(bool(include_self)), self._shard
            k = checked_k(k, len(self) - 1 + first, "rows" if first else "other rows")
            self._group.require_same(k=k, include_self=bool(include_self))
            own = self.ids if of is None else as_ids("of", of)
            picks = segment.find(own) if len(segment) else np.full(len(own), -1)
            if (picks < 0).any():
                raise ValueError(f"of has {own[picks.argmin()]}, which is no id on this rank.")
            limits = np.full(len(own), self._spread.farthest)
            asking = Asking(scheme.kind, segment.rows, picks, limits, own)
            found = self._nearest(asking, k, first, threads, progress)
            if first:
                distances, rows = np.empty(len(own)), segment.rows
                fill_paired(scheme.recipe.kernel, rows, rows, distances, 1, None, picks)
                found.distances[:, 0], found.ids[:, 0] = distances, own
            return only_row(found) if isinstance(of, int | np.integer) else found

    def count_radius(
        self,
        queries: RowsLike,
        radius: ArrayLike,
        *,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Count the rows of all ranks within `radius` of each of this rank's queries.

        The arguments and the result are those of `knncore.Index.count_radius`.
        """
        with self._group.call("count_radius"):
            kind, rows, single = self._shard.read("queries", queries)
            limits = checked_reach(self.metric, "radius", radius, len(rows))
            asking, counts = self._spread.asking(kind, rows, limits), np.empty(len(rows), np.int64)

            def work(report: Report) -> None:
                for some in self._spread.batches(asking, 1, report):
                    counts[some] = self._spread.count(asking.only(some), self._threads(threads))

            with_progress(progress, len(rows), "query", work)
            return counts[0] if single else counts

    def _read(
        self,
        group: Group,
        name: str,
        data: RowsLike,
        metric: MetricLike,
        ids: ArrayLike | None,
        copy: bool,
        threads: int | None,
    ) -> None:
        group.mark_as_built()
        self._group, self._cpus = group, group.share_of_cpus()
        count = self._threads(threads)
        self._shard = read_shard(group, name, data, as_metric(metric), ids, copy, count)

    def _build(self, algorithm: str, n_queries: int, k: int, threads: int | None) -> None:
        count = self._threads(threads)
        self._spread = Spread(self._group, self._shard, algorithm, n_queries, k, count)

    def _threads(self, threads: int | None) -> int:
        return checked_threads(threads) or asked_threads() or self._cpus

    def _query(
        self, asked: tuple[Any, ...], k: int, limit: Any, threads: int | None, progress: Progress
    ) -> Neighbors:
        (kind, rows, single), k = asked, checked_k(k, len(self))
        self._group.require_same(k=k)
        if limit is not None:
            limit = checked_reach(self.metric, "max_distance", limit, len(rows))
        found = self._nearest(self._spread.asking(kind, rows, limit), k, 0, threads, progress)
        return only_row(found) if single else found

    def _nearest(
        self, asking: Asking, k: int, first: int, threads: int | None, progress: Progress
    ) -> Neighbors:
        """Leave the columns before `first` for the caller."""
        n_queries, count = len(asking.picks), self._threads(threads)
        require_room_for_nearest(n_queries, k)
        found = Neighbors(np.empty((n_queries, k)), np.empty((n_queries, k), np.int64))

        def work(report: Report) -> None:
            for some in self._spread.batches(asking, k, report) if k > first else ():
                nearest = self._spread.nearest(asking.only(some), k - first, count)
                found.distances[some, first:], found.ids[some, first:] = nearest

        with_progress(progress, n_queries, "query", work)
        return found


def search(
    local_data: RowsLike,
    queries: RowsLike,
    k: int,
    *,
    metric: MetricLike = "euclidean",
    algorithm: str = "auto",
    ids: ArrayLike | None = None,
    threads: int | None = None,
    progress: Progress = False,
    comm: Any = None,
) -> Neighbors:
    """Find the `k` nearest rows of all ranks to each of this rank's queries.

    The result is that of `knncore.search` on all rows, bit for bit. `local_data` is not copied.

    Parameters
    ----------
    local_data, metric, algorithm, ids, threads, comm
        As for `Index`.
    queries, k, progress
        As for `Index.query`.

    Returns
    -------
    Neighbors

    Examples
    --------
    >>> knncore.mpi.search([[0, 0], [3, 4], [6, 8]], [[3, 4]], k=2)  # Here on a single rank.
    Neighbors(distances=array([[0., 5.]]), ids=array([[1, 0]]))
    """
    group, index = Group(comm), Index.__new__(Index)
    with group.call("search"):
        index._read(group, "local_data", local_data, metric, ids, False, threads)
        asked = index._shard.read("queries", queries)
        index._build(algorithm, sum(group.gather(len(asked[1]))), positive_integer("k", k), threads)
        return index._query(asked, k, None, threads, progress)
