from libc.stdint cimport int64_t

from ..memory.arena cimport Arena
from .collector cimport Collector
from .ordering cimport Entry


# What one query found in one share of the rows.
cdef struct Found:
    Entry* entries
    int64_t count


# One thread's room for entries that cannot go to their final place yet.
cdef struct EntryBuffer:
    Arena* arena
    Entry* next
    int64_t room
    int64_t taken


cdef struct Results:
    double sign
    int64_t k  # The width of a matrix.
    const int64_t* offsets  # If not NULL, results are flat, and query i's start at offsets[i].
    double* distances
    int64_t* ids
    const int64_t* own_ids  # If not NULL, `ids` takes pairs: the query's own id, and the row's.


cdef Found buffer_entries(EntryBuffer* buffer, const Collector* best) noexcept nogil
cdef void write(const Results* results, int64_t query, Found found) noexcept nogil
cdef void write_merged(
    const Results* results, int64_t query, const Found* shares, int64_t n_shares, Collector* best
) noexcept nogil
