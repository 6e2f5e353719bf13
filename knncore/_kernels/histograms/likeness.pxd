from libc.stdint cimport int64_t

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


cdef class Layout:
    cdef Grid grid
    cdef list held


cdef void raise_to(
    double power, bint rescales, const double* values, int64_t step, int64_t count, double* out
) noexcept nogil
