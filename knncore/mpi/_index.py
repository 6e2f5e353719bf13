"""The public face of a search across ranks, which checks arguments and hands the work on."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import checked_k, positive_integer, require_room_for_nearest
from .._base.progress import with_progress
from .._base.types import Ids, Neighbors, Progress, Report, RowsLike, Stored, only_row
from .._items.ids import as_ids
from .._items.kinds.kind import Kind
from .._items.storage_types import checked_dtype
from .._kernels.distances.matrix import fill_paired
from .._measures.metric import Metric, MetricLike, as_metric, checked_radius, checked_threshold
from .._search.filters import IdLists, as_id_lists
from .._search.pair_counts import Radii, at_zero, items_for, pairs_either_way
from .._search.planner import QUERIES_OF_AN_INDEX, USUAL_K
from .._search.searcher import Queries
from ._group import Group
from ._router import Request, Router
from ._shard import is_nothing, read_shard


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
    algorithm, copy, dtype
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
        dtype: Any = None,
    ) -> None:
        self._group = group = Group(comm)
        with group.call("Index"):
            count, metric = group.threads(threads), as_metric(metric)
            given = local_data, metric, ids, copy, count
            storage: dict[str, Any] = {"compact": True, "dtype": checked_dtype(dtype)}
            self._shard = read_shard(group, "local_data", *given, **storage)
            self._router = Router(self._shard, algorithm, QUERIES_OF_AN_INDEX, USUAL_K, count)

    @property
    def metric(self) -> Metric:
        """The measure, with all that it has learned."""
        return self._shard.measure.metric

    @property
    def algorithm(self) -> str:
        """The algorithm that was asked for, or what "auto" chose for this rank's rows."""
        searcher = self._router.searcher
        if searcher.planner.asked != "auto":
            return searcher.planner.asked
        return searcher.segments[0].algorithm.name if searcher.segments else "scan"

    @property
    def ids(self) -> Ids:
        """The ids of this rank's rows, ascending."""
        return self._shard.segment.table.at(self._shard.segment.live_positions())

    def __len__(self) -> int:
        return self._shard.size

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
        allow: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Neighbors:
        """Find the `k` nearest rows of all ranks to each of this rank's queries.

        The arguments and the result are those of `knncore.Index.query`. `k` is the same on every
        rank, and a rank that has no queries may pass None. `allow` applies to this rank's queries,
        and may name the rows of any rank.
        """
        with self._group.call("query"):
            asked = self._shard.read("queries", queries)
            return _query(self._router, *asked, k, threads, progress, max_distance, allow)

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
            first, measure, segment = (
                int(bool(include_self)),
                self._shard.measure,
                self._shard.segment,
            )
            k = checked_k(k, len(self) - 1 + first, "rows" if first else "other rows")
            self._group.require_same(k=k, include_self=bool(include_self))
            own = self.ids if of is None else as_ids("of", of)
            picks = segment.find(own) if len(segment) else np.full(len(own), -1)
            if (picks < 0).any():
                raise ValueError(f"of has {own[picks.argmin()]}, which is no id on this rank.")
            request = self._router.request(measure.kind, Queries(segment.rows, picks, own))
            found = _nearest(self._router, request, k, first, threads, progress)
            if first:
                distances, rows = np.empty(len(own)), segment.rows
                fill_paired(measure.kernel, rows, rows, distances, 1, None, picks)
                found.distances[:, 0], found.ids[:, 0] = distances, own
            return only_row(found) if isinstance(of, int | np.integer) else found

    def count_radius(
        self,
        queries: RowsLike,
        radius: ArrayLike | None = None,
        *,
        min_similarity: ArrayLike | None = None,
        allow: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Count the rows of all ranks within `radius` of each of this rank's queries.

        The arguments and the result are those of `knncore.Index.count_radius`.
        """
        with self._group.call("count_radius"):
            kind, rows, single = self._shard.read("queries", queries)
            router, count = self._router, self._group.threads(threads)
            limits = checked_threshold(self.metric, "radius", radius, min_similarity, len(rows))
            request = router.request(kind, Queries(rows), limits, _filter(router, allow, len(rows)))
            counts = np.empty(len(rows), np.int64)

            def work(report: Report) -> None:
                for some in router.batches(rows, len(rows), 1, report):
                    counts[some] = router.count(request.only(some), count)

            with_progress(progress, len(rows), "query", work)
            return counts[0] if single else counts

    def count_pairs(
        self,
        radii: ArrayLike,
        other: Any = None,
        *,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Count the pairs of rows, on all ranks, within each radius. Every rank gets the totals.

        The arguments and the result are those of `knncore.Index.count_pairs`. `radii` is the same
        on every rank. `other` is another index across these ranks, or this rank's part of some
        rows, which may be ``[]``.
        """
        with self._group.call("count_pairs"):
            router, count, shard = self._router, self._group.threads(threads), self._shard
            checked, is_own = Radii.of(self.metric, radii), other is None
            self._group.require_same(radii=checked.edges.tolist(), **{"other is None": is_own})
            if isinstance(other, Index):
                other = items_for(shard.measure, other._shard.measure, other._shard.segment.rows)
            if is_own:
                kind, rows = shard.measure.kind, shard.segment.rows
            else:
                kind, rows, _ = shard.read("other", None if is_nothing(other) else other)
            both_ways = is_own and pairs_either_way(shard.measure)
            above_own = is_own and not both_ways
            queries = Queries(rows, None, shard.segment.table.at(None) if above_own else None)
            request = router.request(kind, queries, checked.edges[-1])
            bins = np.zeros(len(checked.edges), np.int64)

            def work(report: Report) -> None:
                for some in router.batches(rows, len(rows), 1, report):
                    batch = request.only(some)
                    bins[:] += router.count_by_bin(batch, checked.edges, above_own, count)

            with_progress(progress, len(rows), "row", work)
            self._group.add_up(bins)
            once = (bins - at_zero(checked.edges, len(self))) // 2 if both_ways else bins
            return checked.within_each(once)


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
    group = Group(comm)
    with group.call("search"):
        count = group.threads(threads)
        shard = read_shard(group, "local_data", local_data, as_metric(metric), ids, False, count)
        asked = shard.read("queries", queries)
        n_queries = sum(group.gather(len(asked[1])))
        router = Router(shard, algorithm, n_queries, positive_integer("k", k), count)
        return _query(router, *asked, k, threads, progress)


def _filter(router: Router, allow: Any, n_queries: int) -> IdLists | None:
    return None if allow is None else as_id_lists("allow", allow, n_queries, router.shard.size)


def _query(
    router: Router,
    kind: Kind,
    rows: Stored,
    single: bool,
    k: int,
    threads: int | None,
    progress: Progress,
    limit: Any = None,
    allow: Any = None,
) -> Neighbors:
    k = checked_k(k, router.shard.size)
    router.shard.group.require_same(k=k)
    if limit is not None:
        limit = checked_radius(router.shard.measure.metric, "max_distance", limit, len(rows))
    request = router.request(kind, Queries(rows), limit, _filter(router, allow, len(rows)))
    found = _nearest(router, request, k, 0, threads, progress)
    return only_row(found) if single else found


def _nearest(
    router: Router, request: Request, k: int, first: int, threads: int | None, progress: Progress
) -> Neighbors:
    """Leave the columns before `first` for the caller."""
    n_queries, count = len(request.picks), router.shard.group.threads(threads)
    require_room_for_nearest(n_queries, k)
    found = Neighbors(np.empty((n_queries, k)), np.empty((n_queries, k), np.int64))

    def work(report: Report) -> None:
        for some in router.batches(request.rows, n_queries, k, report) if k > first else ():
            best = Neighbors(found.distances[some, first:], found.ids[some, first:])
            router.nearest(request.only(some), best, count)

    with_progress(progress, n_queries, "query", work)
    return found
