"""A search that is made once."""

from collections.abc import Iterator
from functools import partial

from numpy.typing import ArrayLike

from .._base.arguments import checked_k, checked_threads, require_room_for_nearest
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Neighbors, Progress, Report, RowsLike, only_row
from .._base.values import is_scalar
from .._items.ids import checked_ids
from .._items.storage_types import in_place
from .._items.views import by_chunks, is_large_view
from .._measures.metric import MetricLike, as_metric, checked_limit, read_first
from .out_of_core import MappedRows
from .planner import Planner
from .searcher import Queries, Searcher


@public
def search(
    data: RowsLike,
    queries: RowsLike,
    k: int,
    *,
    metric: MetricLike = "euclidean",
    algorithm: str = "auto",
    ids: ArrayLike | None = None,
    max_distance: ArrayLike | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> Neighbors:
    """Find the `k` rows of `data` nearest to each query, nearest first; ties go to the lower id.

    The result is the stable argsort of ``pairwise(queries, data)``, bit for bit. `data` is not
    copied, and only as much is built as these queries repay. A memory-mapped array is read a chunk
    at a time, so it may be larger than memory. So are sliding windows.

    Parameters
    ----------
    data, metric, algorithm, ids
        As for `Index`.
    queries, k, max_distance, threads, progress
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
    if is_large_view(queries) and is_scalar(max_distance):
        data, ids = (list(x) if isinstance(x, Iterator) else x for x in (data, ids))
        call = partial(
            search,
            data,
            k=k,
            metric=metric,
            algorithm=algorithm,
            ids=ids,
            max_distance=max_distance,
            threads=threads,
        )
        return Neighbors(*by_chunks("queries", queries, progress, call))
    if mapped := MappedRows.of(data):
        return mapped.search(
            queries, k, as_metric(metric), algorithm, ids, max_distance, threads, progress
        )
    measure, rows = read_first(
        metric, "data", data, threads=threads, queries=queries, **in_place(data)
    )
    planner, n_rows = Planner(measure, algorithm), len(rows)
    asked, single = measure.read("queries", queries, threads)
    k = checked_k(k, n_rows)
    require_room_for_nearest(len(asked), k)
    limit = checked_limit(measure.metric, max_distance, len(asked))
    given = None if ids is None else checked_ids(ids, n_rows).ids

    def work(report: Report) -> Neighbors:
        searcher = Searcher.of(planner, rows, given, len(asked), k, threads)
        return searcher.nearest(Queries(asked), k, threads, report, limit)

    found = with_progress(progress, len(asked), "query", work)
    return only_row(found) if single else found
