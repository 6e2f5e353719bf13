from libc.stdint cimport int64_t

from ..memory.arena cimport Arena
from ..csrc cimport Rows
from .points cimport RawPointMap

# Gives each of `count` points the number of its cell and, if `radii` is not NULL, its distance from
# the cell's centre.
ctypedef void (*Locate)(
    const void* cells, const double* points, int64_t count, int64_t* numbers, double* radii
) noexcept nogil


# A division of space into numbered cells, in which near cells have similar numbers.
cdef struct Division:
    const RawPointMap* map
    const void* cells
    Locate locate
    int64_t n_cells


cdef tuple arrange(Division division, matrix, picks, bint as_queries, threads, report)
cdef int64_t* arrange_alone(Division division, Rows queries, Arena* arena) noexcept nogil
