"""Each chunk of queries meets each chunk of rows, and a tree of merges joins what they find."""

from functools import partial
from typing import Any, cast

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from numpy.typing import NDArray

from .._base.arguments import checked_k, checked_threads, require_room_for_nearest
from .._base.public import in_default_float_state
from .._base.types import Neighbors
from .._base.values import is_sparse
from .._items.kinds.kind import Kind
from .._items.meanings import in_order
from .._items.storage import bytes_per_row
from .._items.storage_types import in_place, name_of
from .._measures.metric import (
    Metric,
    MetricLike,
    as_metric,
    definition_of,
    fitter_of,
    is_fitted,
    read_first,
    read_sample,
)
from .._search.chunks import Chunk
from .._search.merge import joined
from .._search.planner import Planner
from ._chunks import (
    PARTS_PER_JOIN,
    as_it_is,
    boxed,
    derived,
    in_whole_rows,
    is_lazy,
    located,
    total_over,
)
from ._passes import anew

_FOUND = np.dtype([("distance", np.float64), ("id", np.int64)])
_BYTES_PER_CHUNK = 1 << 25  # Of queries that come without chunks, with their results.


def search(
    data: Any,
    queries: Any,
    k: int,
    *,
    metric: MetricLike = "euclidean",
    algorithm: str = "auto",
    threads: int | None = 1,
) -> Neighbors:
    """Find the `k` rows of a Dask array nearest to each query, lazily.

    Computed, the result is that of `knncore.search`, bit for bit, for any chunks. A row's id is its
    position in `data`.

    Parameters
    ----------
    data : Dask array of shape (n_rows, n_features)
        Or of the items that `metric` takes, such as strings or images, along its first axis.
    queries : Dask array or array-like of shape (n_queries, n_features), or a single query
    k, metric, algorithm
        As for `knncore.search`. What the metric learns, it learns from all chunks.
    threads : int or None, default 1
        For each task. Dask runs a task on each core already.

    Returns
    -------
    Neighbors
        Two Dask arrays. Compute them together, by ``dask.compute(*found)``, to search just once.

    Examples
    --------
    >>> import dask, dask.array as da
    >>> data = da.from_array(np.array([[0, 0], [3, 4], [6, 8]]), chunks=2)
    >>> dask.compute(*knncore.dask.search(data, [[3, 4]], k=2))
    (array([[0., 5.]]), array([[1, 0]]))
    """
    data, threads, metric = in_whole_rows("data", data), checked_threads(threads), as_metric(metric)
    k = checked_k(k, len(data))
    kind = _kind_of(data, metric, algorithm)
    if are_lazy := is_lazy(queries):
        single = isinstance(queries, da.Array) and queries.ndim == data.ndim - 1
        queries = in_whole_rows("queries", queries[None] if single else queries)
        sizes = queries.chunks[0]
    else:
        queries, sizes, single = _in_chunks(queries, kind, metric, k)
    require_room_for_nearest(max(sizes), k)
    fitted = _fitted(metric, kind, data, threads)
    if fitted is not metric:
        data = anew(data, fitted)
    found = da.blockwise(
        partial(_search_chunk, is_boxed=not are_lazy, algorithm=algorithm, k=k, threads=threads),
        ("queries", "rows", "k"),
        *located("queries", queries, sizes),
        *located("rows", data, data.chunks[0]),
        *(fitted, None if fitted is metric else ()),
        new_axes={"k": k},
        adjust_chunks={"queries": sizes, "rows": 1},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0, 0, 0), _FOUND),
        token="knncore-search",
    )
    found = da.reduction(
        found,
        as_it_is,
        partial(_merge_chunks, metric=metric, threads=threads),
        axis=1,
        keepdims=True,
        dtype=_FOUND,
        split_every=PARTS_PER_JOIN,
        name="knncore-merge",
        meta=np.empty((0, 0, 0), _FOUND),
    )[0 if single else slice(None), 0]
    return Neighbors(
        *(
            found.map_blocks(partial(_field, name), meta=np.empty((0,) * found.ndim, _FOUND[name]))
            for name in ("distance", "id")
        )
    )


def _kind_of(data: Any, metric: Metric, algorithm: str) -> Kind:
    """Check all that the shape and the type of the data can tell."""
    none = np.empty((0, *data.shape[1:]), data.dtype)
    if is_sparse(meta := meta_from_array(data)):
        none = type(meta)(none)
    if is_fitted(metric):
        measure, _ = read_first(metric, "data[:0]", none)
        Planner(measure, algorithm)
        return measure.kind
    if data.dtype.kind not in "fiub" and name_of(data.dtype) != "bfloat16":
        raise TypeError(
            f"{metric.name} learns only from chunks of numbers, but data has dtype {data.dtype}. "
            "Pass metric.fit(rows), or give its parameters."
        )
    return cast(Kind, read_sample(metric, "data[:0]", none).kind)


def _in_chunks(
    queries: Any, kind: Kind, metric: Metric, k: int
) -> tuple[Any, tuple[int, ...], bool]:
    """Read queries as one process does. Each box holds some, in whatever form the kind has."""
    given = in_order(queries, definition_of(metric).meanings, kind)
    kind, rows, single = kind.admit("queries", given)
    step = max(_BYTES_PER_CHUNK // (16 * k + bytes_per_row(rows)), 1)
    parts = [
        np.arange(first, min(first + step, len(rows))) for first in range(0, len(rows) or 1, step)
    ]
    is_plain = isinstance(given, np.ndarray) and len(parts[0]) and not single
    chunks = [given[some] if is_plain else kind.restore(rows.take(some, 0)) for some in parts]
    return boxed(chunks), tuple(map(len, parts)), single


def _fitted(metric: Metric, kind: Kind, data: Any, threads: int | None) -> Any:
    """Return the measure, or the value that it will be once it has learned."""
    if not (fitter := fitter_of(metric, "data", kind)):
        return metric
    return fitter.learn(
        lambda step, *earlier: total_over(
            anew(data, earlier[-1]) if earlier else data,
            partial(_summarise, step, metric, threads),
            *earlier,
        ),
        derived,
    )


def _summarise(
    step: Any, metric: Metric, threads: int | None, chunk: Any, first: int, *totals: Any
) -> Any:
    sample = Chunk(chunk, first).sample(metric, threads)
    fitter_of(metric, sample.name, sample.kind)  # Refuses chunks that prove to be sparse.
    return step(sample, *totals)


@in_default_float_state
def _search_chunk(
    queries: Any,
    query_span: Any,
    rows: Any,
    row_span: Any,
    metric: Metric,
    is_boxed: bool,
    algorithm: str,
    k: int,
    threads: int | None,
) -> NDArray[Any]:
    (asked,), (held,), queries = query_span, row_span, queries[0] if is_boxed else queries
    n_queries = asked.stop - asked.start
    _require_length("data", held, rows.shape[0])
    if rows.shape[0] == 0 or n_queries == 0:
        _require_length("queries", asked, getattr(queries, "shape", [n_queries])[0])
        return _packed(Neighbors(np.zeros((n_queries, k)), np.full((n_queries, k), -1)))
    chunk = Chunk(rows, held.start)
    measure, stored = read_first(metric, chunk.name, rows, threads=threads, **in_place(rows))
    queries, _ = measure.read(f"queries[{asked.start}:{asked.stop}]", queries, threads)
    _require_length("queries", asked, len(queries))
    return _packed(chunk.nearest(Planner(measure, algorithm), stored, queries, k, threads))


def _require_length(name: str, span: slice, found: int) -> None:
    """Ids are counted from the sizes that the array declares."""
    if found != span.stop - span.start:
        raise ValueError(
            f"The chunk {name}[{span.start}:{span.stop}] proves to have {found} rows. "
            f"Call {name}.compute_chunk_sizes() first."
        )


@in_default_float_state
def _merge_chunks(found: NDArray[Any], metric: Metric, threads: int | None, **_: Any) -> Any:
    if found.shape[1] == 0:  # Dask is learning the type of the result.
        return found
    parts = [Neighbors(part["distance"].copy(), part["id"].copy()) for part in found.swapaxes(0, 1)]
    return _packed(joined(parts, metric.larger_is_nearer, threads))


def _field(name: str, found: NDArray[Any]) -> NDArray[Any]:
    return found[name].copy()


def _packed(found: Neighbors) -> NDArray[Any]:
    """Return one array, with an axis for the chunks of rows."""
    packed = np.empty(found.ids.shape, _FOUND)
    packed["distance"], packed["id"] = found
    return packed[:, None]
