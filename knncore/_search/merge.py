"""Joins the neighbours that were found in several shards of the rows."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from .._base.arguments import checked_threads, positive_integer, require_room_for_nearest
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Floats, Ids, Neighbors, Progress
from .._base.values import is_masked
from .._items.ids import as_ids
from .._items.numbers import as_array, as_numbers
from .._kernels.selection.merge import merge_parts


@public
def merge(
    parts: Iterable[Any],
    k: int,
    *,
    largest: bool = False,
    threads: int | None = None,
    progress: Progress = False,
) -> Neighbors:
    """Join the neighbours that the same queries have in several shards, and keep the `k` nearest.

    If each shard gave its own nearest `k`, or all its rows, the result is that of one search.

    Parameters
    ----------
    parts : iterable of Neighbors, or of pairs (distances, ids)
        Each is sorted by distance, has a row for each query and any width, and numbers the rows
        across all shards. The id -1 is padding. A row that two shards share counts once.
    k : int
        Where the parts have fewer, the result is padded as by `Index.query`.
    largest : bool, default False
        Whether larger is nearer, as ``metric.larger_is_nearer`` says.
    threads, progress
        As for `pairwise`.

    Returns
    -------
    Neighbors
        Arrays of shape (n_queries, k), or (k,) if the parts are 1-D.

    Examples
    --------
    >>> left = knncore.search([[0], [10]], [4], k=2)
    >>> right = knncore.search([[3], [8]], [4], k=2, ids=[2, 3])
    >>> knncore.merge([left, right], k=3)
    Neighbors(distances=array([1., 4., 4.]), ids=array([2, 0, 3]))
    """
    k, threads = positive_integer("k", k), checked_threads(threads)
    if isinstance(parts, Neighbors) or not isinstance(parts, Iterable):
        raise TypeError("parts must be a sequence of Neighbors. Put a single one in a list.")
    given = [_checked(f"parts[{place}]", part) for place, part in enumerate(parts)]
    if len(shapes := {ids.shape[:-1] for _, ids in given}) != 1:
        raise ValueError(
            f"parts has the shapes {[ids.shape for _, ids in given]}, but needs at least one part, "
            "and the same queries in each."
        )
    pairs = [(np.atleast_2d(distances), np.atleast_2d(ids)) for distances, ids in given]
    n_queries = len(pairs[0][0])
    require_room_for_nearest(n_queries, k)
    distances, ids, fault = with_progress(
        progress,
        n_queries,
        "query",
        lambda report: merge_parts(pairs, k, bool(largest), threads, report),
    )
    if fault >= 0:
        _refuse(pairs, fault, bool(largest))
    return Neighbors(distances[0], ids[0]) if shapes == {()} else Neighbors(distances, ids)


def joined(parts: list[Neighbors], largest: bool, threads: int | None) -> Neighbors:
    """Merge our own results, which have one shape and need no checks."""
    return Neighbors(*merge_parts(parts, parts[0].ids.shape[1], largest, threads, None)[:2])


def _checked(name: str, part: Any) -> tuple[Floats, Ids]:
    if not isinstance(part, Sequence | np.ndarray) or len(part) != 2:
        raise TypeError(f"{name} must be a pair (distances, ids), as query and search return.")
    distances, ids = as_numbers(f"{name}.distances", part[0]), as_array(f"{name}.ids", part[1])
    if distances.shape != ids.shape or ids.ndim not in (1, 2):
        raise ValueError(
            f"{name} has distances of shape {distances.shape} and ids of shape {ids.shape}, but "
            "both must be (n_queries, width)."
        )
    if ids.dtype != np.int64 or is_masked(ids) or ids.min(initial=0) < -1:
        ids = as_ids(f"{name}.ids", ids.ravel(), -1).reshape(ids.shape)
    return np.require(distances, np.float64, ["C", "A", "E"]), np.require(
        ids, np.int64, ["C", "A", "E"]
    )


def _refuse(pairs: list[tuple[Floats, Ids]], query: int, largest: bool) -> NoReturn:
    for place, (distances, ids) in enumerate(pairs):
        keys = distances[query][ids[query] >= 0] * (-1 if largest else 1)
        if np.isnan(keys).any():
            raise ValueError(f"parts[{place}] has NaN for query {query}, which has no order.")
        if (keys[1:] < keys[:-1]).any():
            raise ValueError(
                f"parts[{place}] is not sorted nearest first for query {query}. Where larger is "
                "nearer, and only there, pass largest=True."
            )
    raise ValueError(
        f"parts has one id at two distances from query {query}. Ids must count across all shards: "
        "pass ids= to each search."
    )
