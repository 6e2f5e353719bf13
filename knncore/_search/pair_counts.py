"""Counts or weighs the pairs within each of many radii, without holding them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Ids, RadiusNeighbors, Stored
from .._base.values import unwrapped
from .._measures.measure import Measure
from .._measures.metric import Metric, checked_radius
from .searcher import Queries, Searcher

_TOTALS_PER_BATCH = 1 << 21
_PAIRS_PER_BATCH = 1 << 20
_MANY_BINS = 64
_PRECISION = 2.0**-44  # Of each weight.


class Radii(NamedTuple):
    """Radii in any order, as the edges of bins."""

    edges: Floats  # Distinct, nearest first. There is at least one.
    places: Ids  # Of each given radius among those, in their shape.

    @staticmethod
    def of(metric: Metric, given: Any) -> "Radii":
        """Check what a user has given."""
        given = unwrapped(given)
        if np.asarray(given).dtype.kind not in "fiu":
            raise TypeError(f"radii is {given!r:.80}, but must be a number or a list of numbers.")
        if np.ndim(given) > 1:
            raise ValueError(f"radii has shape {np.shape(given)}, but must be a number or 1-D.")
        radii = checked_radius(metric, "radii", given, np.size(given))
        return Radii.sorted(np.asarray(radii), -1 if metric.larger_is_nearer else 1)

    @staticmethod
    def sorted(radii: Floats, sign: int = 1) -> "Radii":
        """Take radii that have been checked."""
        keys = np.unique(sign * radii) if radii.size else np.zeros(1)
        return Radii(sign * keys, keys.searchsorted(sign * radii))

    def within_each(self, bins: Any) -> Any:
        """Return the total within each radius, given that of each bin."""
        return bins.cumsum()[self.places]


def items_for(ours: Measure, theirs: Measure, rows: Stored) -> Any:
    """Return another index's rows as a user would bring them to this one."""
    if ours.metric != theirs.metric:
        raise ValueError(
            f"other has {theirs.metric!r:.200}, but this index has {ours.metric!r:.200}. To count "
            "by this one's measure, pass the rows instead of their index."
        )
    items, names = theirs.kind.restore(rows), getattr(theirs.kind, "columns", None)
    if names and names != getattr(ours.kind, "columns", None) and isinstance(items, np.ndarray):
        return dict(zip(names, items.T, strict=True))
    return theirs.named(items)


def pairs_either_way(measure: Measure) -> bool:
    """Return whether an index's own pairs may be counted from either row, or from both and halved.

    That pays, since a query that leaves out lower ids cannot take whole nodes of a tree. Every
    measure that has a faithful tree is symmetric to the bit, and puts a row at 0 from itself.
    """
    return measure.tree is not None and measure.tree.faithful


def at_zero(edges: Floats, count: int) -> Ids:
    """Return the bins of so many pairs at a distance of 0."""
    return np.asarray(count * (np.arange(len(edges)) == edges.searchsorted(0)))


def batches_within(
    searcher: Searcher, queries: Queries, radius: float, sizes: Any, threads: int | None
) -> Iterator[tuple[Ids, RadiusNeighbors]]:
    """Yield the places of some queries, and their neighbours, of which they have up to `sizes`."""
    batches = np.broadcast_to(sizes, queries.size).cumsum() // _PAIRS_PER_BATCH
    for places in np.split(np.arange(queries.size), np.flatnonzero(np.diff(batches)) + 1):
        yield places, searcher.within(queries.only(places), radius, threads)


def weigh_pairs(
    searcher: Searcher, queries: Queries, edges: Floats, of_queries: Floats, of_rows: Floats
) -> Floats:
    """Return the sum of the products of the pairs' weights in each bin."""
    bins, radius = np.zeros(len(edges)), float(edges[-1])
    sizes = searcher.count(queries, radius, None) if len(edges) > _MANY_BINS else None
    if sizes is None or 4 * sizes.sum() >= queries.size * len(edges):
        for places, sums in weights_by_bin(searcher, queries, edges, of_rows, None):
            bins += (sums * of_queries[places, None]).sum(axis=0)
        return bins
    # A query has far fewer neighbours than bins.
    for places, (distances, ids, offsets) in batches_within(searcher, queries, radius, sizes, None):
        products = of_queries[places].repeat(np.diff(offsets)) * of_rows[ids]
        bins += np.bincount(edges.searchsorted(distances), products, len(edges))
    return bins


def weights_by_bin(
    searcher: Searcher, queries: Queries, edges: Floats, weights: Floats, threads: int | None
) -> Iterator[tuple[Ids, Floats]]:
    """Yield the places of some queries, and for each of those the rows' weight in each bin.

    The searcher has one segment that hides no rows, or none. The weights are finite.
    """
    weighed = []
    for segment in searcher.segments:
        for limbs, *exponents in _fixed_point(weights):
            source = segment.source_of(segment.structure)
            source.weigh(limbs)
            weighed.append((searcher.among([source]), exponents))
    step = max(_TOTALS_PER_BATCH // len(edges), 1)
    for first in range(0, queries.size, step):
        places = np.arange(first, min(first + step, queries.size))
        sums = np.zeros((len(places), len(edges)))
        for part, exponents in weighed:
            totals = part.weigh_by_bin(queries.only(places), edges, threads)
            sums += np.ldexp(totals[..., 0], exponents[0]) + np.ldexp(totals[..., 1], exponents[1])
        yield places, sums


def _fixed_point(weights: Floats) -> Iterator[tuple[Ids, int, int]]:
    """Split weights into pairs of integers, each with its power of two, whose sums are exact.

    A second pair is needed only where the weights span many orders of magnitude.
    """
    # No sum overflows, even a tree's running one, which has fewer than 2 n + 256 terms.
    bits, rest = 62 - (2 * len(weights) + 256).bit_length(), weights
    while (np.abs(rest) > _PRECISION * np.abs(weights)).any():
        limbs, exponents = np.empty((len(weights), 2), np.int64), []
        for limb in limbs.T:
            exponents.append(math.frexp(np.abs(rest).max())[1] - bits)
            limb[:] = np.ldexp(rest, -exponents[-1])
            rest = rest - np.ldexp(limb, exponents[-1])
        yield limbs, exponents[0], exponents[1]
