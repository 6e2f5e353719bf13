from ..csrc cimport Rows
from .kernel cimport RawKernel


cdef bint fill_alone(
    RawKernel kernel, Rows queries, Rows rows, bint all_pairs, double* out
) noexcept nogil
