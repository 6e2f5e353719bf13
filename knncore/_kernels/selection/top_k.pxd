from libc.stdint cimport int64_t

from ..csrc cimport Rows


cdef bint select_alone(
    Rows rows, int64_t k, bint largest, int64_t* positions, int64_t* first_nan
) noexcept nogil
