"""Chooses the edges of an axis from data."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import positive_integer
from .._base.types import Floats, Ids
from .._base.values import objects
from .._items.columns import as_column
from .._items.frames import one_column
from .._items.tables import Role, microseconds_of, numbers_of, role_of
from .._items.targets import as_labels, encode_labels
from .._measures.families.histograms import MOST_BINS
from ._axes import TIME_TYPES


def quantile_edges(values: ArrayLike, bins: int) -> NDArray[Any]:
    """Return edges that put about equally many of `values` in each bin, ready for `Edges`.

    Parameters
    ----------
    values : numbers, dates or durations
        Missing values are ignored.
    bins : int
        Repeated values can leave fewer, since no bin is left empty.

    Returns
    -------
    ndarray
        ``[-inf, *cuts, inf]``. Times have no infinity, so they end at the earliest and the latest.

    Examples
    --------
    >>> ensembles.quantile_edges([1, 2, 3, 4, 10, 50], 3)
    array([-inf,  2.5,  7. ,  inf])
    """
    role, positions = _read(values)
    ordered = np.sort(positions[~np.isnan(positions)])
    return _edges(role, ordered, quantile_cuts(ordered, positive_integer("bins", bins)))


def quantile_cuts(ordered: Floats, bins: int) -> Ids:
    """Return the number of values below each cut. A cut moves to the nearest change of value."""
    count = min(bins, len(ordered), MOST_BINS)
    changes = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1
    wanted = np.arange(1, count if len(changes) else 0) * len(ordered) / count
    return np.unique(changes[np.searchsorted((changes[:-1] + changes[1:]) / 2, wanted)])


def mdl_edges(values: ArrayLike, labels: ArrayLike) -> NDArray[Any]:
    """Return the edges that the classes justify, by Fayyad and Irani's (1993) rule, for `Edges`.

    The cut that gains the most information is made if that pays for describing it, and then each
    side is cut likewise. Of equal cuts the lowest is taken.

    Parameters
    ----------
    values : numbers, dates or durations
        Records with a missing value are ignored.
    labels : a class of any type for each value

    Returns
    -------
    ndarray
        As for `quantile_edges`.

    Examples
    --------
    >>> ensembles.mdl_edges(range(12), 6 * ["low"] + 6 * ["high"])
    array([-inf,  5.5,  inf])
    """
    role, positions = _read(values)
    if isinstance(labels, list | tuple) and labels and isinstance(labels[0], str):
        labels = objects(labels)  # NumPy would copy each, into the room of the longest.
    _, classes = encode_labels(as_labels(labels, len(positions), "labels"))
    return _edges(role, *mdl_cuts(positions, classes))


def mdl_cuts(positions: Floats, classes: Ids) -> tuple[Floats, Ids]:
    """Return the values in order, and the number of them below each cut."""
    order = np.argsort(positions)[: np.count_nonzero(~np.isnan(positions))]
    ordered, classes = positions[order], classes[order]
    cuts, pending = [], [(0, len(ordered))]
    while pending:
        first, end = pending.pop()
        if cut := _accepted_cut(ordered[first:end], classes[first:end]):
            cuts.append(first + cut)
            pending += [(first, first + cut), (first + cut, end)]
    return ordered, np.array(sorted(cuts), np.int64)


def _read(values: ArrayLike) -> tuple[Role, Floats]:
    column = as_column(one_column("values", values))
    if len(column.shape) != 1:
        raise ValueError(f"values has shape {column.shape}, but must be flat.")
    role = role_of(column)
    is_time = role in TIME_TYPES
    positions = microseconds_of("values", column, role) if is_time else numbers_of("values", column)
    if np.isinf(positions).any() or np.isnan(positions).all():
        raise ValueError("values must have at least one number, and no infinity.")
    return role, positions


def _edges(role: Role, ordered: Floats, cuts: Ids) -> NDArray[Any]:
    below, above = ordered[cuts - 1], ordered[cuts]
    middles = below / 2 + above / 2
    if role not in TIME_TYPES:
        # A bin includes its lower edge, so a middle that rounds down would take the wrong value in.
        return np.concatenate([[-np.inf], np.where(middles > below, middles, above), [np.inf]])
    last = max(ordered[-1], np.ceil(middles).max(initial=ordered[0]) + 1)
    return np.concatenate([ordered[:1], np.ceil(middles), [last]]).astype(TIME_TYPES[role])


def _information(seen_before: Ids) -> Floats:
    """Return n times the entropy of the first n labels, from each one's rank in its class."""
    counts = np.arange(len(seen_before) + 1)
    x_log_x = counts * np.log2(np.maximum(counts, 1))
    return np.asarray(x_log_x[1:] - np.diff(x_log_x)[seen_before].cumsum())


def _accepted_cut(values: Floats, classes: Ids) -> int:
    """Return the number of records below the cut, or 0 if there is none."""
    n, by_class = len(values), np.argsort(classes, kind="stable")
    _, starts, totals = np.unique(classes[by_class], return_index=True, return_counts=True)
    places = np.flatnonzero(values[1:] > values[:-1]) + 1
    if len(totals) < 2 or len(places) == 0:
        return 0
    before, after = np.empty(n, np.int64), np.empty(n, np.int64)
    before[by_class] = np.arange(n) - starts.repeat(totals)
    after[by_class] = totals.repeat(totals) - 1 - before[by_class]
    left, right = _information(before), _information(after[::-1])[::-1]
    remaining = left[places - 1] + right[places]
    # Cuts that tie may differ by the rounding of those running sums.
    cut = int(places[(remaining <= remaining.min() + 1e-13 * n * math.log2(n)).argmax()])
    k, k1, k2 = len(totals), int((before[:cut] == 0).sum()), int((after[cut:] == 0).sum())
    whole, first, second = left[-1] / n, left[cut - 1] / cut, right[cut] / (n - cut)
    gain = whole - (left[cut - 1] + right[cut]) / n
    delta = k * math.log2(3) + math.log2(1 - 2 * 3.0**-k) - (k * whole - k1 * first - k2 * second)
    return cut if gain > (math.log2(n - 1) + delta) / n else 0
