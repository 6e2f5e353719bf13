"""Cuts arrays into chunks of whole rows, and totals what each chunk gives."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import dask.array as da
import numpy as np
from dask import delayed
from dask.graph_manipulation import bind, clone

PARTS_PER_JOIN = 8


def in_whole_rows(name: str, given: Any) -> Any:
    """Return a Dask array that is cut along its first axis only."""
    if hasattr(given, "to_dask_array"):
        raise TypeError(f"{name} is a Dask DataFrame. Pass {name}.to_dask_array(lengths=True).")
    if not isinstance(given, da.Array) or given.ndim == 0:
        raise TypeError(
            f"{name} is a {type(given).__name__}, but must be a Dask array with a row for each "
            "item. Make one with dask.array.from_array."
        )
    if np.isnan(given.shape).any():
        raise ValueError(f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes().")
    if all(count == 1 for count in given.numblocks[1:]):
        return given
    # As many values in a chunk as before.
    rows = max(given.chunksize[0] * given.numblocks[0] // given.npartitions, 1)
    return given.rechunk((rows, *[-1] * (given.ndim - 1)))


def firsts_of(array: Any) -> list[int]:
    """Return the number of each chunk's first row."""
    return [0, *np.cumsum(array.chunks[0][:-1]).tolist()]


def total_over(array: Any, summarise: Callable[..., Any], *arguments: Any) -> Any:
    """Return the delayed sum of ``summarise(chunk, first_row, *arguments)``.

    It computes chunks of its own, or Dask would keep them all for whatever waits for the sum.
    """
    chunks = after(array, arguments).to_delayed().ravel()
    parts = [
        delayed(summarise, pure=True)(chunk, first, *arguments)
        for chunk, first in zip(chunks, firsts_of(array), strict=True)
    ]
    return tree_sum(parts)


def tree_sum(parts: list[Any]) -> Any:
    """Return the delayed sum, in an order that depends only on the number of parts."""
    while len(parts) > 1:
        groups = (parts[i : i + PARTS_PER_JOIN] for i in range(0, len(parts), PARTS_PER_JOIN))
        parts = [delayed(_added, pure=True)(*group) for group in groups]
    return parts[0]


def after(array: Any, earlier: Any) -> Any:
    """Return the same array, with chunks that are made anew once `earlier` has been computed."""
    waits = [one for one in earlier if hasattr(one, "dask")]
    return bind(array, waits) if waits else clone(array)


def _added(*parts: Any) -> Any:
    return reduce(operator.add, parts)
