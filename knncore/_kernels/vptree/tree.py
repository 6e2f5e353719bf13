"""Builds a vantage-point tree (Yianilos, 1993), which needs nothing of a measure but its values."""

import numpy as np

from ..._base.types import Ids, Report, Stored
from ..distances.kernel import Kernel
from ..distances.matrix import fill_paired
from .walk import LEAF_ROWS


class VpTree:
    """A node is a range of slots. Unless it is a leaf, its first row is its vantage point.

    The farther half of the others comes next, and then the nearer half. So each half starts with
    the row that is farthest from the parent's point, and such outer rows divide the rest well.
    """

    def __init__(self, kernel: Kernel, rows: Stored, picks: Ids | None, report: Report) -> None:
        order = np.random.default_rng(0).permutation(len(rows) if picks is None else picks)
        depth = (len(order) // LEAF_ROWS).bit_length()
        paths = np.zeros((len(order), depth))  # From each of a row's vantage points to it.
        shells = np.zeros((len(order), 2))  # By a node's first slot: its range from its parent's.
        firsts, counts = np.zeros(1, np.int64), np.array([len(order)])
        for level in range(depth):
            firsts, counts = firsts[counts > LEAF_ROWS], counts[counts > LEAF_ROWS] - 1
            owners = firsts.repeat(counts)
            slots = np.arange(len(owners)) + (firsts + 1 - counts.cumsum() + counts).repeat(counts)
            distances = np.empty(len(slots))
            fill_paired(kernel, rows[order[owners]], rows[order[slots]], distances, 1, None)
            paths[slots, level] = distances
            moved = slots[np.lexsort((-distances, owners))]
            order[slots], paths[slots] = order[moved], paths[moved]
            firsts = np.column_stack([firsts + 1, firsts + 1 + counts // 2]).ravel()
            counts = np.column_stack([counts // 2, counts - counts // 2]).ravel()
            shells[firsts] = paths[np.column_stack([firsts + counts - 1, firsts]), level]
            if report:
                report((level + 1) / depth)
        self.arrays = {"positions": order, "paths": paths, "shells": shells}
