"""Moves what collectors hold into the result arrays, by way of a shelf if it has to wait."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from .arena cimport take
from .collector cimport COUNT_WITHIN, finish, offer, restart
from .sizes cimport clamp


cdef Found shelve(Shelf* shelf, const Collector* best) noexcept nogil:
    """If memory runs out, the arena says so."""
    if best.kind == COUNT_WITHIN or best.count == 0:
        return Found(NULL, best.count)
    if best.count > shelf.room:
        shelf.room = max(best.count, clamp(shelf.taken, 64, 1 << 20))
        shelf.taken += shelf.room
        shelf.next = <Entry*>take(shelf.arena, shelf.room * sizeof(Entry))
        if shelf.next == NULL:
            shelf.room = 0
            return Found(NULL, 0)
    cdef Found found = Found(shelf.next, best.count)
    memcpy(found.entries, best.entries, best.count * sizeof(Entry))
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
    for i in range(found.count, results.k):
        distances[i] = INFINITY * sign
        ids[i] = -1


cdef void write_merged(
    const Results* results, int64_t query, const Found* shares, int64_t n_shares, Collector* best,
    Worker* worker,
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
    finish(best, worker)
    write(results, query, Found(best.entries, best.count))
