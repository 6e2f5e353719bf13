"""Each chunk is counted by itself, and a tree of sums joins the counts."""

import copy
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from .._arguments import checked_threads
from .._histogramdd import Grid, as_density, columns_and_type, counted
from .._numbers import as_numbers
from .._types import Floats
from ._chunks import anew, firsts_of, in_whole_rows, total_over, tree_sum


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    threads: int | None = 1,
) -> tuple[Any, list[Any]]:
    """Count the points of a Dask array in a grid of bins, lazily.

    Computed, counts and edges are those of `knncore.histogramdd`. Weighted sums agree to rounding.

    Parameters
    ----------
    sample : Dask array of shape (n_points, n_dimensions), or a sequence of 1-D ones
    bins, range, density
        As for `knncore.histogramdd`. A range that is left open takes one more pass over `sample`.
    weights : Dask array or array-like of shape (n_points,), optional
    threads : int or None, default 1
        For each task.

    Returns
    -------
    counts : Dask array of float64, in one chunk
    edges : list of Dask arrays

    Examples
    --------
    >>> import dask.array as da
    >>> counts, edges = knncore.dask.histogramdd(da.arange(10, chunks=4), bins=2)
    >>> counts.compute(), edges[0].compute()
    (array([5., 5.]), array([0. , 4.5, 9. ]))
    """
    threads = checked_threads(threads)
    if isinstance(sample, list | tuple) and sample:
        # Stacking would round large integers that stand beside floats.
        checked = [_as_numbers(f"sample[{j}]", column) for j, column in enumerate(sample)]
        sample = da.stack(checked, axis=1).rechunk({1: -1}, method="tasks")
    else:
        sample = _as_numbers("sample", sample)
    columns, dtype = columns_and_type(np.empty((0, *sample.shape[1:]), sample.dtype))
    grid = copy.deepcopy(Grid.of(bins, range, len(columns)))
    stand_ins = grid.edges([np.full(len(grid.open_dimensions), 0.0)] * bool(len(sample)), dtype)
    edges = delayed(partial(grid.edges, dtype=dtype), pure=True)(
        total_over(sample, partial(_extremes, grid, threads)) if grid.open_dimensions else []
    )
    masses = None if weights is None else _weights(weights, sample)
    if grid.open_dimensions:
        sample, masses = anew(sample, edges), None if masses is None else anew(masses, edges)
    each = [None] * sample.numblocks[0] if masses is None else masses.to_delayed()
    chunks = zip(sample.to_delayed().ravel(), each, firsts_of(sample), strict=True)
    counts = tree_sum([delayed(_count, pure=True)(*chunk, edges, threads) for chunk in chunks])
    counts = delayed(_density, pure=True)(counts, edges) if density else counts
    return da.from_delayed(counts, grid.shape, np.float64), [
        da.from_delayed(edges[j], some.shape, some.dtype) for j, some in enumerate(stand_ins)
    ]


def _as_numbers(name: str, given: Any) -> Any:
    """Return the array, with each chunk checked under a name that says where it lies."""
    array = in_whole_rows(name, given)
    return array.map_blocks(partial(_checked_chunk, name), meta=array._meta)


def _checked_chunk(name: str, chunk: Any, block_info: Any = None) -> Any:
    first, end = block_info[0]["array-location"][0]
    as_numbers(f"{name}[{first}:{end}]", chunk)
    return chunk


def _weights(weights: Any, sample: Any) -> Any:
    if not hasattr(weights, "dask"):
        # An array may be on disk, as Zarr's are, so it is not read here. A Series is in memory.
        is_array = hasattr(weights, "dtype") and not hasattr(weights, "to_numpy")
        weights = da.asanyarray(weights if is_array else as_numbers("weights", weights))
    masses = _as_numbers("weights", weights)
    if masses.shape != sample.shape[:1]:
        raise ValueError(f"weights has shape {masses.shape}, but there are {len(sample)} points.")
    return masses.rechunk(sample.chunks[:1], method="tasks")


def _extremes(grid: Grid, threads: int | None, chunk: Any, first: int) -> list[Floats]:
    return grid.extremes(columns_and_type(chunk)[0], threads, first)


def _count(
    chunk: Any, weights: Any, first: int, edges: list[NDArray[Any]], threads: int | None
) -> Floats:
    return counted(columns_and_type(chunk)[0], edges, weights, threads, False, first)


def _density(counts: Floats, edges: list[NDArray[Any]]) -> Floats:
    return as_density(counts.copy(), edges)  # A task may be run again on the same input.
