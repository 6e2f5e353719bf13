"""A search that is made once."""

from functools import partial

from numpy.typing import ArrayLike

from .._base.arguments import checked_k, checked_threads
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Neighbors, Progress, Report, RowsLike
from .._items.views import by_pieces, is_large_view
from .._kernels.search.find import find
from .._kernels.search.source import Source
from .._measures.metric import MetricLike, as_metric, scheme_for
from .out_of_core import MappedRows
from .planner import Planner
from .searcher import only_row, require_room_for_nearest
from .segment import checked_ids


@public
def search(
    data: RowsLike,
    queries: RowsLike,
    k: int,
    *,
    metric: MetricLike = "euclidean",
    algorithm: str = "auto",
    ids: ArrayLike | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> Neighbors:
    """Find the `k` rows of `data` nearest to each query, nearest first; ties go to the lower id.

    The result is the stable argsort of ``pairwise(queries, data)``, bit for bit. `data` is not
    copied, and only as much is built as these queries repay. A memory-mapped array is read a piece
    at a time, so it may be larger than memory. So are sliding windows.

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
    if is_large_view(queries):
        call = partial(
            search, data, k=k, metric=metric, algorithm=algorithm, ids=ids, threads=threads
        )
        return Neighbors(*by_pieces("queries", queries, progress, call))
    if mapped := MappedRows.of(data):
        return mapped.search(queries, k, as_metric(metric), algorithm, ids, threads, progress)
    fitted, scheme, rows = scheme_for(metric, "data", data, threads=threads, queries=queries)
    planner, n_rows = Planner(fitted, scheme, algorithm), len(rows)
    asked, single = scheme.read("queries", queries, threads)
    k = checked_k(k, n_rows)
    require_room_for_nearest(len(asked), k)
    given = None if ids is None else checked_ids(ids, n_rows).ids

    def work(report: Report) -> Neighbors:
        source = Source(rows, given, planner.build(rows, given, len(asked), k, threads))
        return Neighbors(
            *find(planner.recipe.kernel, [source], asked, None, k, None, threads, report)[:2]
        )

    found = with_progress(progress, len(asked), "query", work)
    return only_row(found) if single else found
