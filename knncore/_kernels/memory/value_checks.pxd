from libc.stdint cimport int64_t

from ..csrc cimport Rows


cdef int64_t first_fault_in(const Rows* rows, double smallest, double largest) noexcept nogil
