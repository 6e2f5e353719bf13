from libc.stdint cimport int64_t, uint32_t

from ..memory.arena cimport Arena
from ..geometry.arrange cimport Division
from .batch cimport Batch, RawSegment
from ..kdtree.tree cimport Points
from ..kdtree.walk cimport Walker
from ..screen.codes cimport Codes
from ..screen.visit cimport Visitor


# One segment, and the way to its candidates. With none of the three ways, it is scanned.
cdef struct RawSource:
    RawSegment segment
    const Codes* codes
    const Points* points
    const uint32_t* live  # For the tree's nodes; may be NULL.
    const int64_t* list_starts  # Where each query's own positions start among the rows' picks.


cdef union Scratch:
    Visitor visitor
    Walker walker


cdef class Source:
    cdef RawSource way
    cdef list held
    cdef int64_t queries_seen

    cpdef expect(self, int64_t n_queries)


cdef double work_per_query(const RawSource* way, int64_t n_queries) noexcept nogil
cdef int64_t bytes_per_query(const RawSource* way, int64_t k) noexcept nogil
cdef bint has_division(const RawSource* way, Division* division) noexcept nogil
cdef void prepare(
    Scratch* scratch, const RawSource* way, int64_t most_queries, int64_t k, Arena* arena
) noexcept nogil
cdef void feed(
    Batch* batch, const int64_t* numbers, const RawSource* ways, Scratch* scratch, int64_t n_ways,
    int64_t share, int64_t n_shares,
) noexcept nogil
