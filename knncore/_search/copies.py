"""Finds rows that occur many times. No bound tells copies apart, but they share one distance."""

from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Ids, Stored
from .._items.numbers import slices_of
from .._kernels.distances.matrix import fill_pairwise
from .._kernels.screen.regions import sample_positions
from .._measures.all_pairs import DOT

_SHORTEST_RUN = 48


class Copies(NamedTuple):
    """Runs of identical rows, each in the order of its ids, and the rows that are in none."""

    positions: Ids
    starts: Ids  # Of each run in `positions`, and then the end of the last.
    others: Ids  # At least one.


def find_copies(
    rows: Stored, ids: Ids | None, threads: int | None, most: int, picks: Ids | None = None
) -> Copies | None:
    """Return the runs that have 1 / `most` of the rows, or None if a sample shows none.

    Given `picks`, those are the others, and no run is looked for.
    """
    if picks is not None:
        return Copies(picks[:0], np.zeros(1, np.int64), picks)
    shortest = max(_SHORTEST_RUN, len(rows) // most)
    if len(rows) < 2 * shortest:
        return None
    size = 8 * len(rows) // shortest
    sample = np.sort(_fingerprints(rows[sample_positions(len(rows), size)], threads))
    if not (sample[4:] == sample[:-4]).any():
        return None
    prints = _fingerprints(rows, threads)
    order = np.argsort(prints, kind="stable") if ids is None else np.lexsort((ids, prints))
    ordered = prints[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    lengths = np.diff(starts, append=len(rows))
    is_long = (lengths >= shortest).repeat(lengths)
    members, firsts = order[is_long], order[starts].repeat(lengths)[is_long]
    is_copy = np.empty(len(members), bool)
    for some in slices_of(rows[: len(members)]):
        is_copy[some] = (rows[members[some]] == rows[firsts[some]]).all(axis=1)
    is_copy[-1:] = False
    members, firsts = members[is_copy], firsts[is_copy]
    is_other = np.ones(len(rows), bool)
    is_other[members] = False
    starts = np.append(np.flatnonzero(members == firsts), len(members))
    return Copies(members, starts, np.flatnonzero(is_other))


def _fingerprints(rows: Stored, threads: int | None) -> Floats:
    """Return numbers that are equal for identical rows, and seldom for others."""
    prints = np.empty((1, len(rows)))
    fill_pairwise(
        DOT, np.sin(np.arange(1.0, rows.shape[1] + 1) ** 2)[None], rows, prints, threads, None
    )
    return prints.ravel()
