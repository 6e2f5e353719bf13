"""Cuts arrays into chunks of whole rows, and totals what each chunk gives.

Query planning has no `delayed` bridge, so all goes through `blockwise` and `reduction`. A *value*
here is a Dask array of no dimensions, whose one chunk is any object.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np

from .._base.public import in_default_float_state

PARTS_PER_JOIN = 8


def is_lazy(given: Any) -> bool:
    """Return whether this is one of Dask's collections."""
    return hasattr(type(given), "dask")


def in_whole_rows(name: str, given: Any) -> Any:
    """Return a Dask array that is cut along its first axis only."""
    if hasattr(type(given), "to_dask_array"):
        raise TypeError(f"{name} is a Dask DataFrame. Pass {name}.to_dask_array(lengths=True).")
    if not isinstance(given, da.Array):
        raise TypeError(
            f"{name} is a {type(given).__name__}, but must be a Dask array with a row for each "
            "item. Make one with dask.array.from_array."
        )
    if given.ndim == 0:
        raise ValueError(f"{name} is a single value, but must have a row for each item.")
    if np.isnan(given.shape).any():
        raise ValueError(f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes().")
    if (across := math.prod(given.numblocks[1:])) == 1:
        return given
    # As many values in a chunk as before.
    rows = max(max(given.chunks[0]) // across, 1)
    return given.rechunk((rows, *[-1] * (given.ndim - 1)), method="tasks")


def boxed(items: Sequence[Any]) -> Any:
    """Return a 1-D Dask array that has one of the objects in each chunk."""
    return da.from_array(np.fromiter(items, object, len(items)), 1, name=False)


def located(axis: str, array: Any, sizes: Sequence[int]) -> tuple[Any, ...]:
    """Return arguments for `blockwise` that give each chunk, and a box with its rows' slice."""
    spans = [slice(*span) for span in pairwise(accumulate(map(int, sizes), initial=0))]
    return array, (axis, *(f"{axis}{i}" for i in range(1, array.ndim))), boxed(spans), (axis,)


def total_over(array: Any, summarise: Callable[..., Any], *others: Any) -> Any:
    """Return the value that sums ``summarise(chunk, first_row, *others)`` over the chunks.

    The others are values, or 1-D arrays that are cut alike. The order of the sums depends only on
    the number of chunks.
    """
    parts = da.blockwise(
        partial(_summary, summarise),
        ("rows",),
        *located("rows", array, array.chunks[0]),
        *(each for other in others for each in (other, ("rows",) * other.ndim)),
        align_arrays=False,
        concatenate=True,
        meta=np.empty(0, object),
        token="knncore-summary",
    )
    return da.reduction(
        parts,
        as_it_is,
        _added,
        dtype=object,
        split_every=PARTS_PER_JOIN,
        concatenate=False,
        name="knncore-total",
        meta=np.empty((), object),
    )


def derived(
    function: Callable[..., Any], *values: Any, shape: tuple[int, ...] = (), dtype: Any = object
) -> Any:
    """Return the function of some values as a value, or as an array of one chunk."""
    return da.blockwise(
        partial(_result_of, function),
        tuple(range(len(shape))),
        *(each for value in values for each in (value, ())),
        new_axes=dict(enumerate(shape)),
        meta=np.empty((0,) * len(shape), dtype),
    )


def as_it_is(chunk: Any, **_: Any) -> Any:
    """Return the chunk, as the first step of a reduction."""
    return chunk


@in_default_float_state  # A task runs on one of Dask's threads, in whatever state that has.
def _summary(summarise: Callable[..., Any], chunk: Any, span: Any, *others: Any) -> Any:
    return summarise(chunk, span[0].start, *others)


@in_default_float_state
def _added(parts: Any, **_: Any) -> Any:
    # Dask may try it on an empty array, to learn the type of the result.
    return reduce(operator.add, parts) if isinstance(parts, list) else np.empty(0)


@in_default_float_state
def _result_of(function: Callable[..., Any], *values: Any) -> Any:
    return function(*values)
