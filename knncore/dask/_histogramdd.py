"""Each chunk is counted by itself, and a tree of sums joins the counts."""

import copy
import operator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from numpy.typing import NDArray

from .._base.arguments import checked_threads
from .._base.types import Floats
from .._histograms.histogramdd import Grid, as_density, columns_and_type, counted
from .._items.numbers import as_numbers
from ._chunks import derived, in_whole_rows, is_lazy, total_over
from ._passes import anew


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
    arrays = [sample] if weights is None else [sample, _weights(weights, sample)]
    if grid.open_dimensions:
        extremes = total_over(sample, partial(_extremes, grid, threads))
        edges = derived(partial(grid.edges, dtype=dtype), extremes)
        arrays = [anew(array, edges) for array in arrays]
    else:
        edges = derived(partial(grid.edges, [], dtype))
    counts = total_over(arrays[0], partial(_count, grid, threads), edges, *arrays[1:])
    finish = partial(_finished, bool(density))
    return derived(finish, counts, edges, shape=grid.shape, dtype=np.float64), [
        derived(operator.itemgetter(j), edges, shape=some.shape, dtype=some.dtype)
        for j, some in enumerate(stand_ins)
    ]


def _as_numbers(name: str, given: Any) -> Any:
    """Return the array, with each chunk checked under a name that says where it lies."""
    array = in_whole_rows(name, given)
    return array.map_blocks(partial(_checked_chunk, name), meta=meta_from_array(array))


def _checked_chunk(name: str, chunk: Any, block_info: Any = None) -> Any:
    first, end = block_info[0]["array-location"][0]
    if chunk.dtype.kind not in "Mm":
        as_numbers(f"{name}[{first}:{end}]", chunk)
    return chunk


def _weights(weights: Any, sample: Any) -> Any:
    if not is_lazy(weights):
        # An array may be on disk, as Zarr's are, so it is not read here. A Series is in memory.
        is_array = hasattr(weights, "dtype") and not hasattr(type(weights), "to_numpy")
        weights = da.asanyarray(weights if is_array else as_numbers("weights", weights))
    masses = _as_numbers("weights", weights)
    if masses.shape != sample.shape[:1]:
        raise ValueError(f"weights has shape {masses.shape}, but there are {len(sample)} points.")
    return masses.rechunk(sample.chunks[:1], method="tasks")


def _extremes(grid: Grid, threads: int | None, chunk: Any, first: int) -> list[Floats]:
    return grid.extremes(columns_and_type(chunk)[0], threads, first)


def _count(
    grid: Grid,
    threads: int | None,
    chunk: Any,
    first: int,
    edges: list[NDArray[Any]],
    weights: Any = None,
) -> Floats:
    return counted(grid, columns_and_type(chunk)[0], edges, weights, threads, False, first)


def _finished(density: bool, counts: Floats, edges: list[NDArray[Any]]) -> Floats:
    # A task may be run again on the same input.
    return as_density(counts.copy(), edges) if density else counts
