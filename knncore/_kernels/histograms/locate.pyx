"""Finds the bins of a block of values, exactly as a search of the edges would."""

from libc.math cimport fmod, isinf

from ..isa cimport current_table
from ..memory.rows cimport address
from .columns cimport BLOCK, DOUBLE, as_doubles, as_slots, at, column_of

import numpy as np


cdef class Binned:
    """A column with its bins.

    `edges` are float64 and never fall. `offsets` are int64, and rise evenly from 0 between the
    edges.
    """

    def __init__(self, values, offsets, edges=None, bint circular=False):
        cdef Binning* axis = &self.binning
        self.held = [values, offsets]
        axis.column = column_of(values)
        axis.offsets = <const int64_t*>address(offsets)
        if edges is None:
            axis.n_bins = len(offsets)
            return
        n = axis.n_bins = len(edges) - 1
        axis.period = edges[n] - edges[0] if circular else 0
        closed, numbers = edges.copy(), np.arange(n + 1)
        with np.errstate(all="ignore"):
            # Nothing is at least NaN, not even infinity.
            closed[n] = np.nan if edges[n] == np.inf else np.nextafter(edges[n], np.inf)
            scale, step = n / (edges[n] - edges[0]), (edges[n] - edges[0]) / n
            is_even = np.abs((edges - edges[0]) * scale - numbers).max() < 0.49
            is_computed = (numbers * step + edges[0] == edges)[:n].all()
        self.held += [closed, edges]
        axis.edges = <const double*>address(closed)
        axis.even = EvenBins(
            edges[0], edges[n], n, scale if is_even else 0, step,
            <const double*>address(None if is_computed else edges), offsets[min(2, n)], offsets[0],
            offsets[n + 1], offsets[n + 2],
        )


cdef void by_search(
    const Binning* axis, Column values, int64_t count, int64_t* cells
) noexcept nogil:
    """Halves the range of all values at once, so that loads overlap and no branch is taken."""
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
    cdef double x, end = axis.even.high
    cdef int64_t i
    for i in range(count):
        x = at(values, i)
        if not axis.even.low <= x < end and not isinf(x):
            x = fmod(x - axis.even.low, axis.period)
            if x == x:
                x += end if x < 0 else axis.even.low
                x = max(min(x, axis.edges[axis.n_bins - 1]), axis.even.low)
        room[i] = x
    return Column(<const char*>room, sizeof(double), DOUBLE)


cdef void add_offsets(
    const Binning* axis, int64_t first, int64_t count, int64_t* cells
) noexcept nogil:
    """Adds the offset of each of at most BLOCK records to its cell."""
    cdef double[BLOCK] room
    cdef int64_t[BLOCK] slots
    cdef int64_t i
    if axis.edges == NULL:
        as_slots(axis.column, first, count, axis.n_bins - 1, slots)
        for i in range(count):
            cells[i] += axis.offsets[slots[i]]
        return
    cdef Column values = as_doubles(&axis.column, first, count, room)
    if axis.period:
        values = wrapped(axis, values, count, room)
    if axis.even.scale:
        current_table().add_even_offsets(&axis.even, values.start, values.stride, count, cells)
    else:
        by_search(axis, values, count, cells)
