"""NumPy's histogram of many dimensions, faster."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import checked_threads, require_memory
from ._columns import as_table, readable
from ._frames import is_frame
from ._kernels.histograms.count import FAULT, LEFT_OUT, count_into, extremes_of
from ._kernels.histograms.locate import Binned
from ._numbers import as_numbers, stretches
from ._progress import with_progress
from ._types import Floats, Progress

_MOST_DIMENSIONS = 32


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: ArrayLike | None = None,
    *,
    threads: int | None = None,
    progress: Progress = False,
) -> tuple[Floats, list[NDArray[Any]]]:
    """Count points in a grid of bins, with the arguments and the result of `numpy.histogramdd`.

    Counts and edges are NumPy's exactly, for values on the edges too. Weighted sums agree with
    NumPy's to rounding, and do not depend on the number of threads. NaN is an error.

    Parameters
    ----------
    sample : array or DataFrame of shape (n_points, n_dimensions), or a sequence of columns
        As in NumPy, a list is a list of columns and not of points.
    bins : int, or for each dimension an int or the edges, default 10
        A bin includes its lower edge, and the last its upper edge too.
    range : sequence of (low, high) or None, optional
        For dimensions without edges; by default, the sample's. Points outside are left out.
    density : bool, default False
        Divide by the total and by each bin's volume.
    weights : array-like of shape (n_points,), optional
    threads, progress
        As for `pairwise`.

    Returns
    -------
    counts : ndarray of float64
    edges : list of ndarray

    Examples
    --------
    >>> counts, edges = knncore.histogramdd(np.array([[0, 0], [1, 1], [2, 0]]), bins=2)
    >>> counts
    array([[1., 0.],
           [1., 1.]])
    """
    threads = checked_threads(threads)
    given = _columns(sample)
    columns = [readable(f"column {j} of sample", column) for j, column in enumerate(given)]
    bins, ranges = _for_each("bins", bins, len(columns)), _for_each("range", range, len(columns))
    shape = tuple(_number_of_bins(j, some) for j, some in enumerate(bins))
    size = 8 * (math.prod(shape) + 4 * sum(shape))
    require_memory("The histogram", size, "Use fewer bins, or ensembles.Space with sparse=True.")
    edges = _edges(columns, np.result_type(*given), bins, ranges, threads)
    masses = None if weights is None else _weights(weights, len(columns[0]))
    counts = np.zeros(shape)
    if counts.size:
        axes = [
            Binned(column, _offsets(shape[j], math.prod(shape[j + 1 :])), _as_doubles(edges[j]))
            for j, column in enumerate(columns)
        ]
        n_points = len(columns[0])
        fault = with_progress(
            progress,
            n_points,
            "point",
            lambda report: count_into(counts, axes, masses, n_points, threads, report),
        )
        if fault >= 0:
            raise _has_nan(fault, next(j for j, x in enumerate(columns) if np.isnan(x[fault])))
    if density:
        total = counts.sum()
        for j, some in enumerate(edges):
            counts /= np.diff(some).reshape(-1, *[1] * (len(edges) - j - 1))
        counts /= total
    return counts, edges


def _has_nan(row: int, column: int) -> ValueError:
    return ValueError(
        f"sample has NaN in row {row}, column {column}, which no bin holds. Drop such rows, or use "
        "ensembles.Space, which has policies for gaps."
    )


def _columns(sample: Any) -> list[NDArray[Any]]:
    if is_frame(sample):
        columns = as_table("sample", sample).columns
    elif isinstance(sample, list | tuple) and sample and all(map(np.ndim, sample)):
        columns = list(sample)
    else:
        array = as_numbers("sample", sample)
        columns = list(array.T) if array.ndim > 1 else [np.atleast_1d(array)]
    if not 0 < len(columns) <= _MOST_DIMENSIONS:
        raise ValueError(
            f"sample has {len(columns)} dimensions, but must have 1 to {_MOST_DIMENSIONS}. As in "
            "NumPy, a list holds columns: pass points as an array, with a row for each."
        )
    columns = [as_numbers(f"column {j} of sample", column) for j, column in enumerate(columns)]
    if len(shapes := {column.shape for column in columns}) > 1 or columns[0].ndim != 1:
        raise ValueError(f"sample's columns must be flat and equally long, but have {shapes}.")
    return columns


def _for_each(name: str, given: Any, count: int) -> list[Any]:
    if given is None or (name == "bins" and not np.iterable(given)):
        return [given] * count
    if not hasattr(given, "__len__") or len(given) != count:
        raise ValueError(f"{name} must have an entry for each of the sample's {count} dimensions.")
    return list(given)


def _number_of_bins(j: int, bins: Any) -> int:
    if np.ndim(bins) == 0:
        if not hasattr(bins, "__index__"):
            raise TypeError(f"bins[{j}] is {bins!r}, but must be an integer or the edges.")
        if bins < 1:
            raise ValueError(f"bins[{j}] is {bins}, but must be positive.")
        return operator.index(bins)
    edges = as_numbers(f"bins[{j}]", bins)
    if edges.ndim != 1 or not edges.size or not (edges[:-1] <= edges[1:]).all():
        raise ValueError(f"bins[{j}] must be a flat array of monotonically increasing edges.")
    return len(edges) - 1


def _edges(
    columns: list[NDArray[Any]],
    dtype: np.dtype[Any],
    bins: list[Any],
    ranges: list[Any],
    threads: int | None,
) -> list[NDArray[Any]]:
    """NumPy's own steps, on scalars of NumPy's types: float32 ends give float32 edges."""
    unknown = [j for j, some in enumerate(bins) if np.ndim(some) == 0 and ranges[j] is None]
    if unknown and len(columns[0]):
        least, greatest = extremes_of([columns[j] for j in unknown], threads)
        for j, low, high in zip(unknown, least, greatest, strict=True):
            if low > high:
                raise _has_nan(0, j)
            ranges[j] = dtype.type(low), dtype.type(high)
    edges = []
    for j, (some, ends) in enumerate(zip(bins, ranges, strict=True)):
        if np.ndim(some):
            edges.append(np.asarray(some))
            continue
        if ends is not None and np.shape(ends) != (2,):
            raise ValueError(f"range[{j}] is {ends!r}, but must be a pair (low, high) or None.")
        low, high = (0, 1) if ends is None else ends
        if not (low <= high and math.isfinite(float(high) - float(low))):
            raise ValueError(
                f"The range of dimension {j}, {low} to {high}, must rise and be finite."
            )
        low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
        edges.append(np.linspace(low, high, operator.index(some) + 1))
    return edges


def _as_doubles(edges: NDArray[Any]) -> Floats:
    """Round long doubles so that each float64 value stays on its side of them."""
    near = edges.astype(np.float64)
    inner = np.where(near < edges, np.nextafter(near, np.inf), near)
    inner[-1] = np.nextafter(near[-1], -np.inf) if near[-1] > edges[-1] else near[-1]
    return np.maximum.accumulate(inner)


def _weights(weights: ArrayLike, n_points: int) -> NDArray[Any]:
    masses = readable("weights", as_numbers("weights", weights))
    if masses.shape != (n_points,):
        raise ValueError(f"weights has shape {masses.shape}, but there are {n_points} points.")
    for some in stretches(masses):
        if (gaps := np.isnan(masses[some])).any():
            raise ValueError(f"weights has NaN at position {some.start + gaps.argmax()}.")
    return masses


def _offsets(n_bins: int, stride: int) -> NDArray[np.int64]:
    return np.concatenate([[LEFT_OUT], stride * np.arange(n_bins), [LEFT_OUT, FAULT]])
