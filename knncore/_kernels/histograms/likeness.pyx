"""The axes of a space, in the form that comparing histograms needs."""

from libc.math cimport pow, sqrt

from ..memory.rows cimport address

import numpy as np

SHAPES = {"ordered": ORDERED, "circular": CIRCULAR, "categories": CATEGORIES}


cdef class Layout:
    """Each axis is (shape, n_related, size, spread), with a table or None for `by_steps`."""

    def __init__(self, axes, tables, double power):
        room = np.empty(len(axes) * sizeof(Likeness), np.uint8)
        self.held = [room, tables]
        cdef Likeness* out = <Likeness*>address(room)
        for i, (shape, n_related, size, spread) in enumerate(axes):
            out[i] = Likeness(
                SHAPES[shape], n_related, size, spread, <const double*>address(tables[i])
            )
        self.grid = Grid(out, len(axes), power, 0, 0, NULL)

    def join(self, int64_t n_cells, double weight, Layout following):
        """Makes it one of several spaces, whose cells come before those of `following`."""
        self.held.append(following)
        self.grid.n_cells, self.grid.length = n_cells, sqrt(weight)
        if following is not None:
            self.grid.next = &following.grid


cdef void raise_to(
    double power, bint rescales, const double* values, int64_t step, int64_t count, double* out
) noexcept nogil:
    """If it `rescales`, the largest becomes 1, so that nothing after it can overflow. 0 stays 0."""
    cdef int64_t i
    cdef double x, peak = 0
    for i in range(count if rescales else 0):
        peak = max(peak, values[i * step])
    peak = peak if peak > 0 else 1
    for i in range(count):
        x = values[i * step]
        if x > 0:
            x /= peak
            x = x if power == 1 else sqrt(x) if power == 0.5 else pow(x, power)
        out[i] = x
