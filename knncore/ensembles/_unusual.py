"""Scores each group against the others. docs/ensembles.md gives the null hypothesis.

A surprisal is minus the logarithm of a p-value. That of a group's G statistic comes from groups of
its size that are dealt at random from all records. It is then lowered as far as the other groups of
about that size show that groups differ by more than chance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import checked_threads
from .._base.progress import share_of, with_progress
from .._base.types import Floats, Ids, Progress, Report
from .._items.sparse_counts import SparseCounts, assembled
from ._divergence import Pool
from ._histograms import Histograms
from ._space import Space, occupied_cells, parts_of

_MOST_RECORDS = 9e8  # NumPy deals no more.
_SIZE_STEP = 1.25  # Between the sizes that are simulated.
_SURPRISALS = np.append(np.linspace(0, 12, 601), 1e12)  # At which the statistic is tabled.
_FEWEST_PEERS, _ENOUGH_PEERS = 8, 100
_SHARES_ABOVE = np.array([0.98, 0.9, 0.75, 0.5, 0.25, 0.1, 0.05])  # Where peers set the scale.


class OutlierScores(NamedTuple):
    """How unusual each group is, in the order of the groups.

    Attributes
    ----------
    scores : ndarray of float64
        Higher is odder. It is minus the natural logarithm of the p-value, and so keeps an order
        where that has underflowed to 0.
    p_values : ndarray of float64

    Examples
    --------
    >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
    >>> ensembles.unusual(space.encode([0, 1, 0, 1], ["a", "a", "b", "b"])).p_values
    array([1., 1.])
    """

    scores: Floats
    p_values: Floats


def unusual(
    histograms: Histograms, *, threads: int | None = None, progress: Progress = False
) -> OutlierScores:
    """Score how much each group differs from the others, allowing for its size and for the spread.

    The null hypothesis is that a group differs from the rest by no more than chance allows, or than
    other groups of about its size do. With under 8 groups, it is chance alone. The same histograms
    always give the same scores.

    Parameters
    ----------
    histograms : Histograms
        Dense or sparse. A weight counts as so many records.
    threads, progress
        As for `knncore.pairwise`.

    Returns
    -------
    OutlierScores

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> owners, hours = rng.integers(50, size=2000), rng.normal(14, 3, 2000) % 24
    >>> hours[owners == 7] -= 9
    >>> space = ensembles.Space({"hour": ensembles.Circular(8, 0, 24)})
    >>> found = ensembles.unusual(space.encode(hours, owners))
    >>> np.flatnonzero(found.p_values < 0.001)
    array([7])
    """
    if not isinstance(histograms, Histograms):
        raise TypeError(f"histograms is {histograms!r:.80}, but must be what encode returns.")
    threads, space = checked_threads(threads), histograms.space
    parts = parts_of(space, occupied_cells(space, "histograms", histograms))

    def work(report: Report) -> Floats:
        each = []
        for place, (own, counts, weight) in enumerate(parts):
            found = _surprisals(own, counts, threads, share_of(report, place, 1, len(parts)))
            each.append(found if weight == 1 else _among_several(found, weight))
        return np.asarray(np.max(each, axis=0))

    scores = with_progress(progress, len(histograms), "group", work)
    with np.errstate(under="ignore"):
        return OutlierScores(scores, np.exp(-scores))


def _among_several(surprisals: Floats, share: float) -> Floats:
    """Apply Šidák's correction, p = 1 - (1 - p) ** (1 / share). For small p that is p / share."""
    with np.errstate(divide="ignore"):
        exact = -np.log(-np.expm1(np.log1p(-np.exp(-surprisals.clip(max=200))) / share))
    return np.asarray(exact + (surprisals - 200).clip(min=0) + 0.0)


def _surprisals(space: Space, counts: SparseCounts, threads: int | None, report: Report) -> Floats:
    found, places = np.zeros(len(counts)), np.flatnonzero(np.diff(counts.offsets))
    if len(places) < 2:
        return found
    unit = max(_weight_of_a_record(counts, places), counts.sum() / _MOST_RECORDS)
    offsets = np.append(counts.offsets[places], counts.nnz)
    counts = assembled(counts.sizes, offsets, counts.bins, counts.values / unit)
    pool, cells = Pool.of(space, counts, threads)
    statistics, sizes = pool.statistics(counts, cells), counts.sum(axis=1).round().clip(min=1)
    order = sizes.argsort(kind="stable")
    statistics, sizes, knots = statistics[order], sizes[order], _knots(sizes)
    whole, rng, tables = pool.in_whole_records(), np.random.default_rng(0), []
    for place, size in enumerate(knots):
        tables.append(_quantiles(whole.simulated(int(size), rng)))
        if report:
            report((place + 1) / (len(knots) + 1))
    # A statistic that ties with simulated ones but for rounding counts as the first of them.
    lowered = statistics - 1e-9 * (abs(statistics) + sizes)
    by_chance = _looked_up(lowered, sizes, knots, tables, _SURPRISALS)
    tables = [np.sqrt(_of_peers(by_chance, sizes, size)) for size in knots]
    by_peers = _looked_up(np.sqrt(by_chance), sizes, knots, tables, np.sqrt(_SURPRISALS)) ** 2
    found[places[order]] = np.minimum(by_chance, by_peers)
    return found


def _weight_of_a_record(counts: SparseCounts, groups: Ids) -> float:
    """Too much would hide all differences, whereas peers make up for too little."""
    sizes = counts.sum(axis=1)[groups]
    if len(groups) < _FEWEST_PEERS or np.allclose(sizes, sizes.round(), rtol=1e-9, atol=0):
        return 1
    return min(float(np.median(counts.values)), 1)


def _knots(sizes: Floats) -> Floats:
    """Return some of the sizes, such that any other lies between two that are a step apart."""
    distinct = np.unique(sizes)
    steps = np.log(distinct) // math.log(_SIZE_STEP)
    is_run = np.diff(steps) <= 1
    is_kept = np.append(True, np.diff(steps) > 0) | np.append(~is_run, True)
    return np.asarray(distinct[is_kept])


def _quantiles(simulated: Floats) -> Floats:
    """Return the statistic at each of _SURPRISALS. Past the tenth largest, the tail is exponential.

    It falls no faster than e^(-G / 2), as the likelihood ratio does.
    """
    ordered, count = np.sort(simulated), len(simulated)
    last = math.log((count + 1) / 10)
    known = np.interp(
        _SURPRISALS, -np.log(np.arange(count, 0, -1)[:-9] / (count + 1)), ordered[:-9]
    )
    slope = max(ordered[-20:].mean() - ordered[-21], 2)
    return np.asarray(known + slope * (_SURPRISALS - last).clip(min=0))


def _of_peers(surprisals: Floats, sizes: Floats, size: float) -> Floats:
    """Return the surprisal by chance that each of _SURPRISALS stands for among groups of a size."""
    peers = _nearest_in_size(sizes, size)
    own, ratios = surprisals[peers], sizes[peers] / size
    # By chance alone, min(surprisal, 3) has a mean of 0.95 and a deviation of 0.84.
    if len(own) < _FEWEST_PEERS or own.clip(max=3).mean() < 0.95 + 2.5 * 0.84 / math.sqrt(len(own)):
        return _SURPRISALS
    # A real difference adds to the surprisal in proportion to the size.
    growth = max(np.median((own - math.log(2)) / ratios), 0) / math.log(2)
    own = np.sqrt(own * (1 + growth) / (1 + growth * ratios))
    shares = _SHARES_ABOVE[_SHARES_ABOVE * len(own) >= 2]
    usual = np.sqrt(-np.log(shares))
    seen = np.maximum(np.quantile(own, 1 - shares, method="weibull"), usual)
    # Beyond the last, the root goes on as from the lower quartile, and few peers widen the tail.
    first = int((shares > 0.75).sum())
    slope = max((seen[-1] - seen[first]) / (usual[-1] - usual[first]), 1) * (1 + 8 / len(own))
    roots = np.sqrt(_SURPRISALS)
    inside = np.interp(roots, np.append(0, usual), np.append(0, seen))
    return np.asarray((inside + slope * (roots - usual[-1]).clip(min=0)) ** 2)


def _nearest_in_size(sizes: Floats, size: float) -> slice:
    """Return the narrowest window that has enough groups; or, past a factor of 4, just a few."""
    factor = _SIZE_STEP
    while True:
        first, end = sizes.searchsorted(size / factor), sizes.searchsorted(size * factor, "right")
        if end - first >= min(_ENOUGH_PEERS if factor < 4 else _FEWEST_PEERS, len(sizes)):
            return slice(first, end)
        factor *= _SIZE_STEP


def _looked_up(
    values: Floats, sizes: Floats, knots: Floats, tables: list[Floats], results: Floats
) -> Floats:
    """Read each value's result off the table for its size, between the tables of two knots."""
    found = np.empty(len(values))
    starts: Ids = np.flatnonzero(np.diff(sizes, prepend=0))
    places: Any = np.interp(np.log(sizes[starts]), np.log(knots), np.arange(len(knots)))
    for first, end, place in zip(starts, [*starts[1:], len(sizes)], places, strict=True):
        # The tables grow about as a power of the size, but may have values of 0 or less.
        below, above = np.arcsinh([tables[int(place)], tables[math.ceil(place)]])
        table = np.sinh(below + place % 1 * (above - below))
        found[first:end] = np.interp(values[first:end], table, results)
    return found
