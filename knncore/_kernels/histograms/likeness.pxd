from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

cdef enum Shape:
    ORDERED
    CIRCULAR
    CATEGORIES


# How alike the bins of an axis are. Those past the first `n_related` are like no other.
cdef struct Likeness:
    Shape shape
    int64_t n_related
    int64_t size
    double spread
    const double* by_steps  # For dense rows, the circle's square root; for sparse ones, the powers.


cdef struct Grid:
    const Likeness* axes
    int64_t n_axes
    double power
    int64_t n_cells  # The next three are for dense rows of joined spaces.
    double length  # Of this space's part of a vector; 0 if it is not joined.
    const Grid* next


cdef class Layout:
    cdef Grid grid
    cdef list held


cdef inline double alike(const Likeness* axis, int64_t i, int64_t j) noexcept nogil:
    """For an axis whose `by_steps` are the powers."""
    cdef int64_t steps = llabs(i - j)
    if axis.spread == 0 or axis.spread == 1:
        return steps == 0 or axis.spread == 1
    if max(i, j) >= axis.n_related:
        return steps == 0
    if axis.shape == CIRCULAR:
        steps = min(steps, axis.n_related - steps)
    return axis.by_steps[min(steps, 1) if axis.shape == CATEGORIES else steps]


cdef void raise_to(
    double power, bint rescales, const double* values, int64_t step, int64_t count, double* out
) noexcept nogil
