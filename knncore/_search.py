"""A search that is made once."""

from numpy.typing import ArrayLike

from ._arguments import checked_k, checked_threads
from ._kernels.search import find
from ._kernels.source import Source
from ._metric import MetricLike, scheme_for
from ._plan import Planner
from ._progress import with_progress
from ._queries import require_room_for_nearest
from ._segment import checked_ids
from ._types import Neighbors, Progress, Report, RowsLike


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
    fitted, scheme, rows = scheme_for(metric, "data", data, threads=threads, queries=queries)
    planner = Planner(fitted, scheme, algorithm)
    asked, single = scheme.read("queries", queries, threads)
    k = checked_k(k, len(rows))
    require_room_for_nearest(len(asked), k)
    given = None if ids is None else checked_ids(ids, len(rows)).ids

    def work(report: Report) -> Neighbors:
        source = Source(rows, given, planner.build(rows, given, len(asked), k, threads))
        return Neighbors(
            *find(planner.recipe.kernel, [source], asked, None, k, None, threads, report)[:2]
        )

    found = with_progress(progress, len(asked), "query", work)
    return Neighbors(found.distances[0], found.ids[0]) if single else found
