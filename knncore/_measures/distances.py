"""Distances that are wanted whole."""

from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from .._base.arguments import checked_threads, require_memory
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Floats, Progress, RowsLike, Stored
from .._items.frames import columns_of
from .._items.views import by_chunks, is_large_view
from .._kernels.distances.matrix import fill_paired, fill_pairwise
from .catalogue import NAMES
from .measure import Measure
from .metric import Metric, MetricLike, as_metric, is_fitted, read_first


@public
def pairwise(
    a: RowsLike,
    b: RowsLike | None = None,
    *,
    metric: MetricLike = "euclidean",
    out: Floats | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> Floats:
    """Compute the distance from every row of `a` to every row of `b`.

    Parameters
    ----------
    a : array-like of shape (n_a, n_features), or (n_features,) for one row
    b : array-like of shape (n_b, n_features), default `a`
        Or the items that `metric` takes, such as strings. What it learns, it learns from `b`.
    metric : str, Metric or callable, default "euclidean"
    out : ndarray of float64, optional
        Receives the result. A C-contiguous one, such as a memory map, is written in place.
    threads : int, optional
        By default, as many as the environment allows.
    progress : bool or callable, default False
        True draws a bar. A callable gets ``(done, total)`` in rows of `a`.

    Returns
    -------
    ndarray of float64, shape (n_a, n_b), or (n_b,) for one row

    Examples
    --------
    >>> knncore.pairwise([[0, 0], [3, 4]], [[0, 0], [6, 8]])
    array([[ 0., 10.],
           [ 5.,  5.]])
    """
    threads = checked_threads(threads)
    call = partial(pairwise, metric=metric, threads=threads)
    if out is None and b is not None and is_large_view(a):
        return by_chunks("a", a, progress, lambda some: [call(some, b)])[0]
    if out is None and is_large_view(b) and is_fitted(as_metric(metric)):
        return by_chunks("b", np.asanyarray(b), progress, lambda some: [call(a, some)], -1)[0]
    queries, rows, measure, single = _read_both(a, b, metric, threads)
    shape = (len(rows),) if single else (len(queries), len(rows))
    if out is not None and _can_write_in_place(out, shape, queries, rows):
        result = out
    else:
        require_memory(
            f"A result of {len(queries):,} x {len(rows):,} distances",
            8 * len(queries) * len(rows),
            "Use search for the nearest rows, work in batches, or pass a memory map as out.",
        )
        result = np.empty(shape)
    with_progress(
        progress,
        len(queries),
        "row",
        lambda report: fill_pairwise(measure.kernel, queries, rows, result, threads, report),
    )
    if out is None or out is result:
        return result
    out[...] = result
    return out


@public
def paired(
    a: RowsLike,
    b: RowsLike,
    *,
    metric: MetricLike = "euclidean",
    threads: int | None = None,
    progress: Progress = False,
) -> Floats:
    """Compute the distance from each row of `a` to the same row of `b`.

    Parameters
    ----------
    a, b : array-like of shape (n_rows, n_features)
    metric, threads, progress
        As for `pairwise`.

    Returns
    -------
    ndarray of float64, shape (n_rows,)

    Examples
    --------
    >>> knncore.paired([[0, 0], [1, 1]], [[3, 4], [1, 2]], metric="manhattan")
    array([7., 1.])
    """
    threads = checked_threads(threads)
    if b is None:
        raise TypeError("b is None, but must have a row for each row of a.")
    queries, rows, measure, _ = _read_both(a, b, metric, threads)
    if len(queries) != len(rows):
        raise ValueError(
            f"a has {len(queries)} rows and b has {len(rows)}, but they must have equally many. "
            "For every pair, use pairwise."
        )
    result = np.empty(len(rows))
    with_progress(
        progress,
        len(rows),
        "row",
        lambda report: fill_paired(measure.kernel, queries, rows, result, threads, report),
    )
    return result


def _read_both(
    a: RowsLike, b: RowsLike | None, metric: MetricLike, threads: int | None
) -> tuple[Stored, Stored, Measure, bool]:
    if b is None:
        measure, rows = read_first(metric, "a", a, threads=threads)
        return rows, rows, measure, False
    if isinstance(b, Metric | FunctionType) or (isinstance(b, str) and b.lower() in NAMES):
        raise TypeError(f"b is {b!r:.80}, but must be rows. Pass a measure as metric={b!r:.80}.")
    measure, rows = read_first(metric, "b", b, threads=threads, queries=a)
    if (named := columns_of(a)) and len(named) > len(columns_of(b) or named):
        raise ValueError(
            f"a has {len(named)} columns and b has {len(columns_of(b) or ())}, but they must match."
        )
    queries, single = measure.read("a", a, threads)
    return queries, rows, measure, single


def _can_write_in_place(out: Any, shape: tuple[int, ...], *inputs: Stored) -> bool:
    if not isinstance(out, np.ndarray) or out.dtype.type is not np.float64:
        found = f"an array of {out.dtype}" if isinstance(out, np.ndarray) else type(out).__name__
        raise TypeError(f"out is {found}, but must be a float64 array.")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}.")
    if not out.flags.writeable:
        raise ValueError("out is read-only, but must be writeable.")
    overlaps = any(
        np.may_share_memory(out, rows) for rows in inputs if isinstance(rows, np.ndarray)
    )
    return out.flags.carray and out.dtype.isnative and not overlaps
