"""Histograms of the records of all ranks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.types import Floats, Progress
from .._histograms.histogramdd import Grid, as_density, columns_and_type, counted
from .._items.columns import is_frame
from .._items.frames import columns_of, in_order
from ..ensembles import Histograms
from ._group import Group
from ._shard import is_nothing


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: ArrayLike | None = None,
    *,
    threads: int | None = None,
    progress: Progress = False,
    comm: Any = None,
) -> tuple[Floats, list[NDArray[Any]]]:
    """Count the points of all ranks in one grid, and give every rank the result.

    Counts and edges are those of `knncore.histogramdd` on all points. Weighted sums agree with it
    to rounding.

    Parameters
    ----------
    sample, weights
        This rank's, as for `knncore.histogramdd`. A rank that has no points may pass None.
    bins, range, density, progress
        As there. The first two are the same on every rank.
    threads, comm
        As for `Index`.

    Returns
    -------
    counts : ndarray of float64
    edges : list of ndarray

    Examples
    --------
    >>> knncore.mpi.histogramdd(np.array([0, 1, 1]), bins=2)[0]  # Here on a single rank.
    array([1., 2.])
    """
    group = Group(comm)
    with group.call("histogramdd"):
        count = group.threads(threads)
        columns, dtype = _agreed_columns(group, sample)
        grid = Grid.of(bins, range, len(columns))
        _require_same_grid(group, grid, dtype)
        edges = grid.edges(group.total(grid.extremes(columns, count)), dtype)
        group.require_same(edges=[some.tolist() for some in edges])
        if len(set(group.gather(weights is None if len(columns[0]) else None)) - {None}) > 1:
            raise ValueError("weights is given on some ranks and None on others.")
        counts = counted(grid, columns, edges, weights, count, progress)
        group.add_up(counts)
        return as_density(counts, edges) if density else counts, edges


def sum_histograms(histograms: Histograms | None, *, comm: Any = None) -> Histograms:
    """Add the histograms of all ranks, as ``+`` does, and give every rank the sum.

    Parameters
    ----------
    histograms : Histograms or None
        What `Space.encode` made of this rank's records, dense or sparse.
    comm
        As for `Index`.

    Returns
    -------
    Histograms

    Examples
    --------
    >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
    >>> knncore.mpi.sum_histograms(space.encode([0, 1, 1], ["a", "a", "b"])).counts
    array([[1., 1.],
           [0., 1.]])
    """
    group = Group(comm)
    with group.call("sum_histograms"):
        if not isinstance(histograms, Histograms | None):
            raise TypeError(f"histograms is {histograms!r:.80}, but must be what encode returns.")
        total: Histograms | None = group.total(histograms)
        if total is None:
            raise ValueError("histograms is None on every rank.")
        return total


def _require_same_grid(group: Group, grid: Grid, dtype: np.dtype[Any]) -> None:
    grid.edges([], dtype)  # A range that is wrong in itself has a better message.
    group.require_same(
        **{
            f"{name}[{j}]": np.asarray(entry).tolist()
            for name, entries in (("bins", grid.bins), ("range", grid.ranges))
            for j, entry in enumerate(entries)
        }
    )


def _agreed_columns(group: Group, sample: Any) -> tuple[list[NDArray[Any]], np.dtype[Any]]:
    """Return our columns, in the first frame's order, and the type of all ranks' together."""
    offered = group.gather(columns_of(sample) if is_frame(sample) else None)
    if is_frame(sample) and not is_nothing(sample):
        sample = in_order("sample", sample, next(filter(None, offered), None))
    columns, dtype = ([], None) if sample is None else columns_and_type(sample)
    forms = group.gather((len(columns[0]) > 0, len(columns), dtype) if columns else None)
    if not any(forms):
        raise ValueError("sample is None on every rank.")
    # An empty array's type and width are often just NumPy's defaults.
    forms = [form for form in forms if form and form[0]] or [next(filter(None, forms))]
    if len(widths := {width for _, width, _ in forms}) > 1:
        raise ValueError(f"sample has {sorted(widths)} dimensions on different ranks.")
    columns = columns if columns and len(columns[0]) else [np.empty(0)] * widths.pop()
    return columns, np.result_type(*(dtype for _, _, dtype in forms))
