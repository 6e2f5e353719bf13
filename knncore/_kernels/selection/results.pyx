"""Moves what collectors hold into the result arrays, by way of a shelf if it has to wait."""

from libc.math cimport INFINITY

from ..memory.arena cimport take
from .collector cimport COUNT_WITHIN, finish, offer, restart, spend
from ..memory.sizes cimport clamp
from ..threads.team cimport own_team_stopped

cdef enum:
    ENTRIES_PER_CHECK = 1 << 20  # For a signal.


cdef inline bint stops_after(int64_t i) noexcept nogil:
    return (i + 1) % ENTRIES_PER_CHECK == 0 and own_team_stopped()


cdef Found shelve(Shelf* shelf, const Collector* best) noexcept nogil:
    """If memory runs out, the arena or the budget says so."""
    if best.kind == COUNT_WITHIN or best.count == 0:
        return Found(NULL, best.count)
    if best.count > shelf.room:
        shelf.room = max(best.count, clamp(shelf.taken, 64, 1 << 20))
        shelf.taken += shelf.room
        shelf.next = NULL
        if spend(best, 2 * shelf.room):  # The result will hold them once more.
            shelf.next = <Entry*>take(shelf.arena, shelf.room * sizeof(Entry))
        if shelf.next == NULL:
            shelf.room = 0
            return Found(NULL, 0)
    cdef Found found = Found(shelf.next, best.count)
    cdef int64_t i
    for i in range(best.count):
        found.entries[i] = best.entries[i]
        if stops_after(i):
            return Found(NULL, 0)
    shelf.next += best.count
    shelf.room -= best.count
    return found


cdef void write(const Results* results, int64_t query, Found found) noexcept nogil:
    """The entries are sorted."""
    cdef int64_t i, first = query * results.k if results.k else results.offsets[query]
    cdef double* distances = results.distances + first
    cdef int64_t* ids = results.ids + first
    cdef double sign = results.sign
    for i in range(found.count):
        distances[i] = found.entries[i].key * sign
        ids[i] = found.entries[i].id
        if stops_after(i):
            return
    for i in range(found.count, results.k):
        distances[i] = INFINITY * sign
        ids[i] = -1


cdef void write_merged(
    const Results* results, int64_t query, const Found* shares, int64_t n_shares, Collector* best
) noexcept nogil:
    cdef int64_t share, i
    if n_shares == 1:
        write(results, query, shares[0])
        return
    restart(best, INFINITY)
    best.last_skipped = -1
    for share in range(n_shares):
        for i in range(shares[share].count):
            offer(best, shares[share].entries[i].key, shares[share].entries[i].id)
            if stops_after(i):
                return
    finish(best)
    write(results, query, Found(best.entries, best.count))
