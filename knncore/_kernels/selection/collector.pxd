# Takes the entries that come before a limit: the k first, all of them, or only their number.
#
# A small k is kept sorted. A large one gathers entries unsorted and cuts them back to k whenever
# the buffer is full, which costs a constant time for each.
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport realloc

from .ordering cimport Entry, before, insert_sorted, select_first, sort_entries

cdef extern from * nogil:
    int64_t __sync_sub_and_fetch(int64_t*, int64_t)

cdef enum:
    LARGEST_SORTED_K = 24
    MOST_SPARE_ENTRIES = 1 << 18


cdef enum Kind:
    FEW_NEAREST
    MANY_NEAREST
    ALL_WITHIN  # Its entries are from malloc, and grow.
    COUNT_WITHIN
    OUT_OF_MEMORY


cdef struct Collector:
    Entry limit  # Only what comes before this is taken.
    Entry* entries
    int64_t count
    int64_t capacity
    int64_t k  # 0 unless it keeps the nearest.
    Kind kind
    int64_t first_skipped  # Ids in this range are left out.
    int64_t last_skipped
    int64_t* budget  # For ALL_WITHIN: how many more entries the whole search may hold.


cdef inline int64_t capacity_for(int64_t k) noexcept nogil:
    return k if k <= LARGEST_SORTED_K else k + max(min(k, <int64_t>MOST_SPARE_ENTRIES), k // 8)


cdef inline Collector nearest_collector(Entry* entries, int64_t k) noexcept nogil:
    cdef Kind kind = FEW_NEAREST if k <= LARGEST_SORTED_K else MANY_NEAREST
    return Collector(Entry(INFINITY, INT64_MAX), entries, 0, capacity_for(k), k, kind, 0, -1, NULL)


cdef inline void restart(Collector* best, double limit) noexcept nogil:
    """Empties it for another query, whose keys may be `limit` or less."""
    best.limit = Entry(limit, INT64_MAX)
    best.count = 0


cdef inline void tighten(Collector* best) noexcept nogil:
    """Make `limit` the k-th entry so far, if there are that many."""
    if best.kind == MANY_NEAREST and best.count >= best.k:
        select_first(best.entries, best.count, best.k)
        best.count = best.k
        best.limit = best.entries[best.k - 1]


cdef inline bint spend(const Collector* best, int64_t n_entries) noexcept nogil:
    """False if the budget is overdrawn. malloc would go on until the process was killed."""
    return best.budget == NULL or __sync_sub_and_fetch(best.budget, n_entries) >= 0


cdef inline bint grow(Collector* best) noexcept nogil:
    cdef int64_t capacity = best.capacity + best.capacity // 2 + 32
    cdef Entry* entries = NULL
    if spend(best, capacity - best.capacity):
        entries = <Entry*>realloc(best.entries, capacity * sizeof(Entry))
    if entries == NULL:
        best.kind = OUT_OF_MEMORY
        return False
    best.entries = entries
    best.capacity = capacity
    return True


cdef inline void offer(Collector* best, double key, int64_t id) noexcept nogil:
    cdef Entry entry = Entry(key, id)
    if not before(entry, best.limit) or (id <= best.last_skipped and id >= best.first_skipped):
        return
    if best.kind == FEW_NEAREST:
        best.count += best.count < best.k
        insert_sorted(best.entries, best.count - 1, entry)
        if best.count == best.k:
            best.limit = best.entries[best.k - 1]
    elif best.kind == MANY_NEAREST:
        best.entries[best.count] = entry
        best.count += 1
        if best.count == best.capacity:
            tighten(best)
    elif best.kind == COUNT_WITHIN:
        best.count += 1
    elif best.kind == ALL_WITHIN and (best.count < best.capacity or grow(best)):
        best.entries[best.count] = entry
        best.count += 1


cdef inline void finish(Collector* best) noexcept nogil:
    """Leave the entries sorted, and no more than k."""
    tighten(best)
    if best.kind == MANY_NEAREST or best.kind == ALL_WITHIN:
        sort_entries(best.entries, best.count)
