# Keeps the k first of the entries that are offered, by (key, id).
#
# A small k is kept sorted. A large one gathers entries unsorted and cuts them back to k whenever
# the buffer is full, which costs a constant time for each.
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t

from .csrc cimport Worker
from .ordering cimport Entry, before, insert_sorted, select_first, sort_entries

cdef enum:
    LARGEST_SORTED_K = 24
    MOST_SPARE_ENTRIES = 1 << 18


cdef struct Collector:
    Entry limit  # Only what comes before this can still be among the first k.
    Entry* entries
    int64_t count
    int64_t k
    int64_t skip  # An id to leave out, or -1.


cdef inline int64_t capacity_for(int64_t k) noexcept nogil:
    return k if k <= LARGEST_SORTED_K else k + max(min(k, <int64_t>MOST_SPARE_ENTRIES), k // 8)


cdef inline Collector new_collector(Entry* entries, int64_t k, int64_t skip) noexcept nogil:
    return Collector(Entry(INFINITY, INT64_MAX), entries, 0, k, skip)


cdef inline void tighten(Collector* best) noexcept nogil:
    """Make `limit` the k-th entry so far, if there are that many."""
    if best.k > LARGEST_SORTED_K and best.count >= best.k:
        select_first(best.entries, best.count, best.k)
        best.count = best.k
        best.limit = best.entries[best.k - 1]


cdef inline void offer(Collector* best, double key, int64_t id) noexcept nogil:
    cdef Entry entry = Entry(key, id)
    if not before(entry, best.limit) or id == best.skip:
        return
    if best.k <= LARGEST_SORTED_K:
        best.count += best.count < best.k
        insert_sorted(best.entries, best.count - 1, entry)
        if best.count == best.k:
            best.limit = best.entries[best.k - 1]
    else:
        best.entries[best.count] = entry
        best.count += 1
        if best.count == capacity_for(best.k):
            tighten(best)


cdef inline void finish(Collector* best, Worker* worker) noexcept nogil:
    """Leave at most k entries, sorted."""
    if best.k > LARGEST_SORTED_K:
        tighten(best)
        sort_entries(best.entries, best.count, worker)
