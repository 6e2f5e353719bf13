from libc.stdint cimport int8_t, int64_t

from ..memory.arena cimport Arena
from ..search.batch cimport Batch
from ..csrc cimport Hit
from ..selection.ordering cimport Entry
from .codes cimport Codes
from .query cimport QueryState
from ..geometry.points cimport Mapper

cdef enum:
    MOST_PROBES = 8  # In any instruction set's tile.


# One thread's scratch for taking batches of queries through a screen.
cdef struct Visitor:
    const Codes* codes
    Mapper mapper
    QueryState* states
    double* points
    char* probes
    int8_t* fine_codes
    Entry* lists
    int8_t* rounded
    Hit* hits
    QueryState** sweeping
    int64_t* scanning
    Entry* route


cdef int64_t bytes_per_state(const Codes* codes, int64_t k) noexcept nogil
cdef Visitor new_visitor(
    const Codes* codes, int64_t most_queries, int64_t k, Arena* arena
) noexcept nogil
cdef void start_states(Visitor* visitor, Batch* batch) noexcept nogil
cdef void visit(Visitor* visitor, Batch* batch, int64_t share, int64_t n_shares) noexcept nogil
