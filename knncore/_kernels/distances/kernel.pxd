from libc.stdint cimport int64_t

from ..csrc cimport Compare, KernelTable, ListCandidates, MeasureKernels, Params, Rows


# A measure has `compare`, or the kernels for dense rows, or both.
cdef struct RawKernel:
    const KernelTable* table
    const MeasureKernels* dense
    Compare compare
    Params params


cdef class Kernel:
    cdef str name
    cdef readonly str layout
    cdef readonly double sign
    cdef readonly double cost
    cdef bint quadratic
    cdef bint serial  # Whether it runs on the caller's thread, on all of a query's rows at once.
    cdef readonly bint is_declared_metric  # By the user, of a function.
    cdef Params params
    cdef object weights
    cdef object spans
    cdef RawKernel found

    cdef RawKernel values(self) except *
    cdef RawKernel keys(self) except *
    cdef ListCandidates candidate_lister(self) except *


cdef inline double weight_of(Kernel kernel, const Rows* queries) noexcept:
    """How many Euclidean terms each value of a row is worth."""
    return kernel.cost * (queries.width if kernel.quadratic else 1)


cdef inline int64_t widened_width(const RawKernel* kernel, const Rows* rows) noexcept nogil:
    """0 if the measure takes its queries as they are stored."""
    return rows.width if kernel.dense else 0
