"""Finds the bins of a block of values, exactly as a search of the edges would."""

from libc.math cimport fmod, isinf
from libc.stdint cimport int32_t

from ..rows cimport address
from .columns cimport BLOCK, DOUBLE, as_doubles, at, column_of

import numpy as np


cdef class Binned:
    """A column with its bins. `offsets` is int64, and `edges` float64 that never fall."""

    def __init__(self, values, offsets, edges=None, bint circular=False):
        cdef Binning* axis = &self.binning
        self.held = [values, offsets]
        axis.column = column_of(values)
        axis.offsets = <const int64_t*>address(offsets)
        if edges is None:
            return
        axis.n_bins = len(edges) - 1
        axis.origin = edges[0]
        axis.period = edges[axis.n_bins] - edges[0] if circular else 0
        closed = edges.copy()
        with np.errstate(all="ignore"):
            # Nothing is at least NaN, not even infinity.
            closed[axis.n_bins] = np.nextafter(edges[axis.n_bins], np.inf)
            closed[axis.n_bins] = np.nan if edges[axis.n_bins] == np.inf else closed[axis.n_bins]
            scale = np.float64(axis.n_bins) / (edges[axis.n_bins] - edges[0])
            even = np.abs((closed - edges[0]) * scale - np.arange(len(edges))).max() < 0.49
        axis.scale = scale if even else 0
        self.held.append(closed)
        axis.edges = <const double*>address(closed)


cdef void by_estimate(const Binning* axis, Column values, int64_t count, int64_t* cells) noexcept nogil:
    """The estimate never falls as the value rises, and rounds to each edge's own number at that edge.

    So a value that it rounds to j lies above edge j - 1 and below edge j + 1.
    """
    cdef double x, estimate, origin = axis.origin, scale = axis.scale, last = axis.n_bins
    cdef const double* edges = axis.edges
    cdef const int64_t* offsets = axis.offsets
    cdef int32_t[BLOCK] nearest
    cdef double[BLOCK] copy
    cdef int64_t i, gap = offsets[axis.n_bins + 2]
    for i in range(count):
        copy[i] = at(values, i)
    for i in range(count):
        estimate = (copy[i] - origin) * scale + 0.5
        estimate = estimate if estimate < last else last
        nearest[i] = <int32_t>(estimate if estimate > 0 else 0)
    for i in range(count):
        x = copy[i]
        cells[i] += offsets[nearest[i] + (x >= edges[nearest[i]])] if x == x else gap


cdef void by_search(const Binning* axis, Column values, int64_t count, int64_t* cells) noexcept nogil:
    """Halves the range of all values at once, so that their loads overlap and no branch is taken."""
    cdef const double* edges = axis.edges
    cdef int64_t[BLOCK] low
    cdef int64_t i, half, size = axis.n_bins + 1
    cdef double x
    for i in range(count):
        low[i] = 0
    while size > 1:
        half = size // 2
        for i in range(count):
            low[i] += half & -<int64_t>(at(values, i) >= edges[low[i] + half])
        size -= half
    for i in range(count):
        x = at(values, i)
        cells[i] += axis.offsets[low[i] + (x >= edges[low[i]]) if x == x else axis.n_bins + 2]


cdef Column wrapped(const Binning* axis, Column values, int64_t count, double* room) noexcept nogil:
    cdef double x, end = axis.origin + axis.period
    cdef int64_t i
    for i in range(count):
        x = at(values, i)
        if not axis.origin <= x < end and not isinf(x):
            x = fmod(x - axis.origin, axis.period)
            x = min(x + (end if x < 0 else axis.origin), axis.edges[axis.n_bins - 1]) if x == x else x
        room[i] = x
    return Column(<const char*>room, sizeof(double), DOUBLE)


cdef void add_offsets(const Binning* axis, int64_t first, int64_t count, int64_t* cells) noexcept nogil:
    """Adds the offset of each of at most BLOCK records to its cell."""
    cdef double[BLOCK] room
    cdef const int32_t* slots = <const int32_t*>axis.column.start + first
    cdef int64_t i
    if axis.edges == NULL:
        for i in range(count):
            cells[i] += axis.offsets[slots[i]]
        return
    cdef Column values = as_doubles(&axis.column, first, count, room)
    if axis.period:
        values = wrapped(axis, values, count, room)
    if axis.scale:
        by_estimate(axis, values, count, cells)
    else:
        by_search(axis, values, count, cells)
