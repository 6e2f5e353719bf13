from libc.stdint cimport int64_t

from ..arena cimport Arena
from ..batch cimport Batch
from ..space cimport Placer
from .tree cimport Points


# One thread's scratch for taking batches of queries through a tree.
cdef struct Walker:
    const Points* points
    Placer placer
    double* piece
    int64_t leaves_met


cdef Walker new_walker(const Points* points, int64_t most_queries, Arena* arena) noexcept nogil
cdef void walk(Walker* walker, Batch* batch) noexcept nogil
