# A collector takes the entries that come before its limit. Sources know it only by `offer`, by that
# limit, and by the questions below, so a new type needs no change in them.
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free, realloc

from ..memory.arena cimport Arena, take
from .ordering cimport Entry, before, insert_sorted, select_first, sort_entries

cdef extern from * nogil:
    int64_t __sync_sub_and_fetch(int64_t*, int64_t)

cdef enum:
    LARGEST_SORTED_K = 24
    MOST_SPARE_ENTRIES = 1 << 18


cdef enum CollectorType:
    # The k first. A small k is kept sorted. A large one gathers entries unsorted, and cuts them
    # back to k whenever they fill its room, which costs a constant time for each.
    NEAREST
    WITHIN  # All of them, in memory from malloc that grows.
    COUNT  # Only their number.


cdef struct Collector:
    Entry limit  # Only what comes before this is taken.
    Entry* entries
    int64_t count
    int64_t capacity
    int64_t k  # How many it keeps, if that is fixed. Sources size their lists by it.
    CollectorType type
    int64_t first_skipped  # Ids in this range are left out.
    int64_t last_skipped
    int64_t* budget  # How many more entries the whole search may hold. Negative once it has failed.


cdef inline bint fills_matrix(CollectorType type) noexcept nogil:
    """Whether each query's result has k places. The others' results are flat, with offsets."""
    return type == NEAREST


cdef inline bint keeps_entries(CollectorType type) noexcept nogil:
    return type != COUNT


cdef inline bint keeps_k_first(const Collector* best) noexcept nogil:
    """Whether any k rows that it takes bound its limit."""
    return best.type == NEAREST


cdef inline int64_t capacity_for(int64_t k) noexcept nogil:
    return k if k <= LARGEST_SORTED_K else k + max(min(k, <int64_t>MOST_SPARE_ENTRIES), k // 8)


cdef inline Collector nearest_collector(Entry* entries, int64_t k) noexcept nogil:
    """`entries` has room for `capacity_for(k)`."""
    return Collector(
        Entry(INFINITY, INT64_MAX), entries, 0, capacity_for(k), k, NEAREST, 0, -1, NULL
    )


cdef inline Collector new_collector(
    CollectorType type, int64_t k, int64_t* budget, Arena* arena
) noexcept nogil:
    if type == NEAREST:
        return nearest_collector(<Entry*>take(arena, capacity_for(k) * sizeof(Entry)), k)
    return Collector(Entry(INFINITY, INT64_MAX), NULL, 0, 0, 0, type, 0, -1, budget)


cdef inline void close_collector(Collector* best) noexcept nogil:
    if best.type == WITHIN:
        free(best.entries)


cdef inline void restart(Collector* best, double limit) noexcept nogil:
    """Empties it for another query, whose keys may be `limit` or less."""
    best.limit = Entry(limit, INT64_MAX)
    best.count = 0


cdef inline bint is_sorted(const Collector* best) noexcept nogil:
    return best.type == NEAREST and best.k <= LARGEST_SORTED_K


cdef inline void tighten(Collector* best) noexcept nogil:
    """Makes the limit as low as the entries so far allow."""
    if best.type == NEAREST and not is_sorted(best) and best.count >= best.k:
        select_first(best.entries, best.count, best.k)
        best.count = best.k
        best.limit = best.entries[best.k - 1]


cdef inline bint spend(const Collector* best, int64_t n_entries) noexcept nogil:
    """False if the budget is overdrawn. malloc would go on until the process was killed."""
    return best.budget == NULL or __sync_sub_and_fetch(best.budget, n_entries) >= 0


cdef inline bint grow(Collector* best) noexcept nogil:
    cdef int64_t capacity = best.capacity + best.capacity // 2 + 32
    cdef Entry* entries = NULL
    if best.budget[0] >= 0 and spend(best, capacity - best.capacity):
        entries = <Entry*>realloc(best.entries, capacity * sizeof(Entry))
    if entries == NULL:
        best.budget[0] = -1
        return False
    best.entries = entries
    best.capacity = capacity
    return True


cdef inline void offer(Collector* best, double key, int64_t id) noexcept nogil:
    cdef Entry entry = Entry(key, id)
    if not before(entry, best.limit) or (id <= best.last_skipped and id >= best.first_skipped):
        return
    if is_sorted(best):
        best.count += best.count < best.k
        insert_sorted(best.entries, best.count - 1, entry)
        if best.count == best.k:
            best.limit = best.entries[best.k - 1]
    elif best.type == NEAREST:
        best.entries[best.count] = entry
        best.count += 1
        if best.count == best.capacity:
            tighten(best)
    elif best.type == COUNT:
        best.count += 1
    elif best.count < best.capacity or grow(best):
        best.entries[best.count] = entry
        best.count += 1


cdef inline bint offer_without_ids(Collector* best, double key, int64_t n_rows) noexcept nogil:
    """Offers live rows that share a key all at once. False if it needs each one's id."""
    if best.type != COUNT or best.last_skipped >= 0:
        return False
    best.count += n_rows if key <= best.limit.key else 0
    return True


cdef inline void finish(Collector* best) noexcept nogil:
    """Leaves the entries sorted, and no more than k."""
    tighten(best)
    if keeps_entries(best.type) and not is_sorted(best):
        sort_entries(best.entries, best.count)
