from libc.stdint cimport int64_t

from ..csrc cimport KernelTable, MeasureKernels, Meet, Params, Rows


# A measure has `meet`, or the kernels for dense rows, or both.
cdef struct Distance:
    const KernelTable* table
    const MeasureKernels* kernels
    Meet meet
    Params params


cdef class Measure:
    cdef str kernel
    cdef readonly str layout
    cdef readonly double sign
    cdef readonly double cost
    cdef bint quadratic
    cdef bint serial  # Whether it runs on the caller's thread, on all of a query's rows at once.
    cdef Params params
    cdef object weights
    cdef object spans
    cdef Distance found

    cdef Distance values(self) except *
    cdef Distance keys(self) except *


cdef inline double weight_of(Measure measure, const Rows* queries) noexcept:
    """How many Euclidean terms each value of a row is worth."""
    return measure.cost * (queries.width if measure.quadratic else 1)


cdef inline int64_t widened_width(const Distance* distance, const Rows* rows) noexcept nogil:
    """0 if the measure takes its queries as they are stored."""
    return rows.width if distance.kernels else 0
