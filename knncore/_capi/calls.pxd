from libc.stdint cimport int64_t

from .._kernels.csrc cimport Rows
from .._kernels.histograms.locate cimport Binning
from .handles cimport Handle


# These three return False if memory ran out.
cdef bint nearest(
    const Handle* index, Rows queries, int64_t k, double* distances, int64_t* ids
) noexcept nogil
cdef bint count_within(
    const Handle* index, Rows queries, double radius, int64_t* counts
) noexcept nogil
cdef bint within(
    const Handle* index, Rows queries, double radius, int64_t room, double* distances, int64_t* ids,
    int64_t* offsets,
) noexcept nogil

cdef void locate(const Binning* axes, const Rows* points, int64_t* cells) noexcept nogil
cdef void count(
    const Binning* axes, const Rows* points, const double* weights, double* counts
) noexcept nogil
