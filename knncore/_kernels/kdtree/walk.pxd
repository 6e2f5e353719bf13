from libc.stdint cimport int64_t, uint32_t

from ..memory.arena cimport Arena
from ..search.batch cimport Batch
from ..geometry.points cimport Mapper
from .tree cimport Points


# Queries, by where they lie from the box round all the tree's points.
cdef enum Which:
    ALL
    INSIDE
    OUTSIDE


# One thread's scratch for taking batches of queries through a tree.
cdef struct Walker:
    const Points* points
    Mapper mapper
    double* piece
    int64_t leaves_met
    const uint32_t* live  # See live.pxd; may be NULL.
    bint left_some_out


cdef Walker new_walker(const Points* points, int64_t most_queries, Arena* arena) noexcept nogil
cdef void walk(Walker* walker, Batch* batch, Which which) noexcept nogil
