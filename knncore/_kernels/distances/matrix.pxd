from ..csrc cimport Rows
from .kernel cimport Distance


cdef bint fill_alone(
    Distance distance, Rows queries, Rows rows, bint all_pairs, double* out
) noexcept nogil
