"""NumPy's histogram of many dimensions, faster."""

import math
import operator
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import checked_threads, require_memory
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Floats, Progress
from .._base.values import is_masked, is_scalar
from .._items.columns import Column, as_column, is_frame, library_column
from .._items.numbers import as_array, as_numbers, holds_vectors, slices_of
from .._items.tables import as_table, readable, role_of
from .._items.times import as_times
from .._kernels.histograms.count import FAULT, LEFT_OUT, count_into, extremes_of
from .._kernels.histograms.locate import Binned

MOST_DIMENSIONS = 32


@public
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

    Counts and edges are NumPy 2's exactly, for values on the edges too. Weighted sums agree with
    NumPy's to rounding, and do not depend on the number of threads. A point with a missing
    value is left out, unless that dimension's range has to come from the sample.

    Parameters
    ----------
    sample : array or DataFrame of shape (n_points, n_dimensions), or a sequence of columns
        As in NumPy, a list is a list of columns and not of points. Dates and durations need edges.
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
    columns, dtype = columns_and_type(sample)
    grid = Grid.of(bins, range, len(columns))
    edges = grid.edges(grid.extremes(columns, threads), dtype)
    counts = counted(grid, columns, edges, weights, threads, progress)
    return as_density(counts, edges) if density else counts, edges


class Grid(NamedTuple):
    """The checked `bins` and `range`, with an entry for each dimension."""

    bins: list[Any]
    ranges: list[Any]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, bins: Any, ranges: Any, n_dimensions: int) -> "Grid":
        """Check the arguments."""
        each = _for_each("bins", bins, n_dimensions)
        shape = tuple(_number_of_bins(j, some) for j, some in enumerate(each))
        size = 8 * (math.prod(shape) + 4 * sum(shape))
        way_out = "Use fewer bins, or ensembles.Space with sparse=True."
        require_memory("The histogram", size, way_out)
        return cls(each, _for_each("range", ranges, n_dimensions), shape)

    @property
    def open_dimensions(self) -> list[int]:
        """Those whose range comes from the sample."""
        pairs = enumerate(zip(self.bins, self.ranges, strict=True))
        return [j for j, (some, ends) in pairs if np.ndim(some) == 0 and ends is None]

    def extremes(
        self, columns: list[NDArray[Any]], threads: int | None, first_row: int = 0
    ) -> list[Floats]:
        """Return the least and greatest values in the open dimensions, if there are any.

        Such lists, from parts of a sample, can be joined.
        """
        if not (self.open_dimensions and len(columns[0])):
            return []
        for j in self.open_dimensions:
            _require_alike(j, columns[j], np.empty(0))
        least, greatest = extremes_of([columns[j] for j in self.open_dimensions], threads)
        if (missing := least > greatest).any():
            raise _has_nan(first_row, self.open_dimensions[missing.argmax()])
        return [least, greatest]

    def edges(self, extremes: list[Floats], dtype: np.dtype[Any]) -> list[NDArray[Any]]:
        """Take NumPy's own steps, on scalars of NumPy's types: float32 ends give float32 edges."""
        ranges = list(self.ranges)
        for j, values in zip(self.open_dimensions, np.transpose(extremes), strict=False):
            ranges[j] = dtype.type(values.min()), dtype.type(values.max())
        return [_edges(j, *given) for j, given in enumerate(zip(self.bins, ranges, strict=True))]


def columns_and_type(sample: Any) -> tuple[list[NDArray[Any]], np.dtype[Any]]:
    """Return the columns as the kernels read them, and the type that NumPy would give them all."""
    given = _columns(sample)
    columns = [
        c if _are_times(c) else readable(f"column {j} of sample", Column(c))
        for j, c in enumerate(given)
    ]
    dtypes = [column.dtype for column in given if not _are_times(column)]
    return columns, np.result_type(*dtypes or [np.dtype(float)])


def binned(
    columns: list[Any], edges: list[NDArray[Any]], refusing_nan: Collection[int] = ()
) -> list[Binned]:
    """Return the axes, which number their cells in C order."""
    shape = [len(some) - 1 for some in edges]
    return [
        Binned(
            column,
            _offsets(shape[j], math.prod(shape[j + 1 :]), j in refusing_nan),
            _as_doubles(edges[j]),
        )
        for j, column in enumerate(columns)
    ]


def counted(
    grid: Grid,
    columns: list[NDArray[Any]],
    edges: list[NDArray[Any]],
    weights: ArrayLike | None,
    threads: int | None,
    progress: Progress = False,
    first_row: int = 0,
) -> Floats:
    """Return the counts. `first_row` is for messages."""
    n_points = len(columns[0])
    masses = None if weights is None else _weights(weights, n_points, first_row)
    counts = np.zeros([len(some) - 1 for some in edges])
    if counts.size:
        ranked = [_ranked(j, *pair) for j, pair in enumerate(zip(columns, edges, strict=True))]
        axes = binned(
            [column for column, _ in ranked], [some for _, some in ranked], grid.open_dimensions
        )
        count = partial(count_into, counts, axes, masses, n_points, threads)
        if (row := with_progress(progress, n_points, "point", count)) >= 0:
            j = next(j for j in grid.open_dimensions if np.isnan(columns[j][row]))
            raise _has_nan(first_row + row, j)
    return counts


def as_density(counts: Floats, edges: list[NDArray[Any]]) -> Floats:
    """Divide, in place, by the total and by each bin's volume."""
    if any(map(_are_times, edges)):
        raise TypeError("density needs each bin's volume, which dates and durations do not give.")
    total = counts.sum()
    for j, some in enumerate(edges):
        counts /= np.diff(some).reshape(-1, *[1] * (len(edges) - j - 1))
    counts /= total
    return counts


def _has_nan(row: int, j: int) -> ValueError:
    return ValueError(
        f"sample has NaN in row {row}, column {j}, so its range is unknown. Pass range or edges "
        "to leave such rows out, or use ensembles.Space, which has policies for gaps."
    )


def _are_times(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "Mm"


def _require_alike(j: int, column: NDArray[Any], edges: NDArray[Any]) -> None:
    if (
        (_are_times(column) or _are_times(edges))
        and column.dtype.kind != edges.dtype.kind
        and len(column)
    ):
        raise TypeError(
            f"column {j} of sample has dtype {column.dtype}, so bins[{j}] must be such edges."
        )


def _ranked(j: int, column: NDArray[Any], edges: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Replace times by their bins' numbers, since float64 would round their nanoseconds."""
    _require_alike(j, column, edges)
    if not _are_times(edges):
        return column, edges
    ranks = np.empty(len(column), np.int32)
    for some in slices_of(column, 1 << 20):
        ranks[some] = np.searchsorted(edges, column[some], "right") - (column[some] == edges[-1])
    return ranks, np.arange(len(edges)) + 0.5


def _numbers_or_times(name: str, values: Any) -> NDArray[Any]:
    column = as_column(values)
    native = column.native()
    if role_of(column if native is None else Column(native), name) in ("date", "duration"):
        return as_times(name, column, to_utc=True)
    # NumPy would count the values under a mask, so a masked array is in doubt.
    return as_numbers(name, values if native is None else native, not is_masked(column.source))


def _columns(sample: Any) -> list[NDArray[Any]]:
    columns: list[Any]
    if is_frame(sample) and not holds_vectors(sample):
        columns = as_table("sample", sample).columns
    elif library_column(sample) is not None and not holds_vectors({0: sample}):
        columns = [sample]
    elif isinstance(sample, list | tuple) and sample and not any(map(is_scalar, sample)):
        columns = list(sample)
    else:
        array = (
            as_numbers("sample", sample, True) if is_frame(sample) else as_array("sample", sample)
        )
        columns = list(array.T) if array.ndim > 1 else [np.atleast_1d(array)]
    if not 0 < len(columns) <= MOST_DIMENSIONS:
        raise ValueError(
            f"sample has {len(columns)} dimensions, but must have 1 to {MOST_DIMENSIONS}. As in "
            "NumPy, a list holds columns: pass points as an array, with a row for each."
        )
    columns = [
        _numbers_or_times(f"column {j} of sample", column) for j, column in enumerate(columns)
    ]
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
            raise TypeError(f"bins[{j}] is {bins!r:.80}, but must be an integer or the edges.")
        if bins < 1:
            raise ValueError(f"bins[{j}] is {bins}, but must be positive.")
        return operator.index(bins)
    edges = _numbers_or_times(f"bins[{j}]", bins)
    if edges.ndim != 1 or not edges.size or not (edges[:-1] <= edges[1:]).all():
        raise ValueError(f"bins[{j}] must be a flat array of monotonically increasing edges.")
    return len(edges) - 1


def _edges(j: int, bins: Any, ends: Any) -> NDArray[Any]:
    if np.ndim(bins):
        return _numbers_or_times(f"bins[{j}]", bins)
    if ends is not None and np.shape(ends) != (2,):
        raise ValueError(f"range[{j}] is {ends!r:.80}, but must be a pair (low, high) or None.")
    low, high = (0, 1) if ends is None else ends
    if not (low <= high and math.isfinite(float(high) - float(low))):
        raise ValueError(f"The range of dimension {j}, {low} to {high}, must rise and be finite.")
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    return np.asarray(np.linspace(low, high, operator.index(bins) + 1))


def _as_doubles(edges: NDArray[Any]) -> Floats:
    """Round long doubles so that each float64 value stays on its side of them."""
    near = edges.astype(np.float64)
    inner = np.where(near < edges, np.nextafter(near, np.inf), near)
    inner[-1] = np.nextafter(near[-1], -np.inf) if near[-1] > edges[-1] else near[-1]
    return np.maximum.accumulate(inner)


def _weights(weights: ArrayLike, n_points: int, first_row: int) -> NDArray[Any]:
    masses = readable("weights", Column(as_numbers("weights", weights)))
    if masses.shape != (n_points,):
        raise ValueError(f"weights has shape {masses.shape}, but there are {n_points} points.")
    for some in slices_of(masses):
        if (missing := np.isnan(masses[some])).any():
            raise ValueError(
                f"weights has NaN at position {first_row + some.start + missing.argmax()}."
            )
    return masses


def _offsets(n_bins: int, stride: int, refuses_nan: bool) -> NDArray[np.int64]:
    return np.concatenate(
        [[LEFT_OUT], stride * np.arange(n_bins), [LEFT_OUT, FAULT if refuses_nan else LEFT_OUT]]
    )
