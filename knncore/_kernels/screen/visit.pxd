from libc.stdint cimport int8_t, int64_t

from ..csrc cimport Hit
from ..search.batch cimport Batch
from ..selection.ordering cimport Entry
from .codes cimport Codes
from .query cimport QueryState

cdef enum:
    MOST_PROBES = 8  # In any instruction set's tile.


# One thread's scratch for taking batches of queries through a screen.
cdef struct Visitor:
    const Codes* codes
    QueryState* states
    char* probes
    Entry* lists
    int8_t* rounded
    Hit* hits
    QueryState** sweeping
    int64_t* scanning
    Entry* route
    int64_t unchecked
    bint is_stopped


cdef void start_states(Visitor* visitor, Batch* batch) noexcept nogil
