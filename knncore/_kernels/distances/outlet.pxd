# For a measure's own loop that is written in Cython: where its keys go.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..csrc cimport Outlet


cdef inline double limit_of(const Outlet* outlet, int64_t query) noexcept nogil:
    return INFINITY if outlet.matrix else outlet.limits[query * outlet.stride]


cdef inline void put(const Outlet* outlet, int64_t query, int64_t row, double key) noexcept nogil:
    if outlet.matrix:
        outlet.matrix[query * outlet.stride + row] = key
    elif key <= limit_of(outlet, query):
        outlet.offer(outlet.context, query, row, key)
