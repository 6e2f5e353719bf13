from libc.stdint cimport int64_t

from .csrc cimport Rows


# A sink that writes the row at position j to column j.
cdef struct Matrix:
    double* values
    int64_t stride


cdef void store_distances(
    void* matrix, int64_t query, const Rows* block, const double* distances
) noexcept nogil
