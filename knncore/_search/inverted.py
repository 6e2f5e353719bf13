"""Builds the inverted index of sparse rows."""

import math

import numpy as np

from .._base.types import Report, Stored
from .._kernels.geometry.points import PointMap
from .._kernels.sparse.inverted import InvertedIndex
from .._measures.measure import Geometry

_MOST_ROWS = 2**31 - 1
_LONGEST_ROW = 2**28  # Values, for the bound's proof.


def build_inverted(geometry: Geometry, rows: Stored, report: Report) -> InvertedIndex | None:
    """Return None if the rows are too many or too long, so that they are scanned."""
    lengths = rows.lengths // 2
    if len(rows) > _MOST_ROWS or lengths.max() > _LONGEST_ROW:
        return None
    columns, longest = rows.values[::2], 1.0
    if geometry.lift == "hemisphere" and len(columns):
        starts = rows.offsets[:-1][lengths > 0] // 2
        longest = math.sqrt(np.add.reduceat(np.square(rows.values[1::2]), starts).max())
    if columns.max(initial=0) < len(columns):
        counts = np.bincount(columns.astype(np.int64))
        columns = np.arange(len(counts), dtype=float)
    else:
        columns, counts = np.unique(columns, return_counts=True)
    return InvertedIndex(PointMap(geometry, 1, longest), rows, columns, counts, report)
