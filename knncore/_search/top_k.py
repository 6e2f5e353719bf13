"""Stable selection of the smallest or largest values."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import checked_k, checked_threads, require_memory
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Ids, Progress
from .._items.frames import read_table
from .._items.numbers import place_of, slices_of, to_stored
from .._items.views import by_chunks, is_large_view
from .._kernels.selection.top_k import top_positions


@public
def top_k(
    values: ArrayLike,
    k: int,
    *,
    largest: bool = False,
    threads: int | None = None,
    progress: Progress = False,
) -> tuple[NDArray[Any], Ids]:
    """Find the `k` smallest values along the last axis, in order; ties go to the lower position.

    Parameters
    ----------
    values : array-like of shape (..., n)
        Infinities are ordered like other values. NaN is an error.
    k : int
        From 1 to n.
    largest : bool, default False
        Find the largest values instead, largest first.
    threads, progress
        As for `pairwise`.

    Returns
    -------
    values : ndarray of shape (..., k), of the input's type
    positions : ndarray of int64, shape (..., k)

    Examples
    --------
    >>> knncore.top_k([4.0, 1.0, 3.0, 1.0], 3)
    (array([1., 1., 3.]), array([1, 3, 2]))
    """
    threads = checked_threads(threads)
    if is_large_view(values):
        call = partial(top_k, k=k, largest=largest, threads=threads)
        selected, positions = by_chunks("values", np.asanyarray(values), progress, call)
        return selected, positions
    array = read_table("values", values, None)
    if array.ndim == 0:
        raise ValueError("values is a single number, but must have an axis to select along.")
    k = checked_k(k, array.shape[-1], "values on the last axis")
    rows = to_stored("values", array).reshape(-1, array.shape[-1])
    require_memory("The result", (8 + array.itemsize) * len(rows) * k, "Work in batches.")
    positions, nan = with_progress(
        progress,
        len(rows),
        "row",
        lambda report: top_positions(rows, k, bool(largest), threads, report),
    )
    if nan >= 0:
        raise ValueError(
            f"values has NaN {place_of(nan, array.shape)}, which has no order. "
            f"Replace it, for example by {'-' if largest else ''}np.inf."
        )
    selected, owners = np.empty(positions.shape, array.dtype), np.arange(len(rows))[:, None]
    for some in slices_of(positions.T, 1 << 19):  # Then Ctrl-C is seen soon, even in one long row.
        selected[:, some] = rows[owners, positions[:, some]]
    shape = (*array.shape[:-1], k)
    return selected.reshape(shape), positions.reshape(shape)
