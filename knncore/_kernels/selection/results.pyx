"""Moves what collectors hold into the result arrays, by way of a buffer if it has to wait."""

from libc.math cimport INFINITY

from ..memory.arena cimport take
from ..memory.sizes cimport clamp
from ..threads.team cimport own_team_stopped
from .collector cimport finish, keeps_entries, offer, restart, spend

cdef enum:
    ENTRIES_PER_CHECK = 1 << 20  # Between checks for Ctrl-C.


cdef inline bint stops_after(int64_t i) noexcept nogil:
    return (i + 1) % ENTRIES_PER_CHECK == 0 and own_team_stopped()


cdef Found buffer_entries(EntryBuffer* buffer, const Collector* best) noexcept nogil:
    """If memory runs out, the arena or the budget says so."""
    if not keeps_entries(best.type) or best.count == 0:
        return Found(NULL, best.count)
    if best.count > buffer.room:
        buffer.room = max(best.count, clamp(buffer.taken, 64, 1 << 20))
        buffer.taken += buffer.room
        buffer.next = NULL
        if spend(best, 2 * buffer.room):  # The result will hold them once more.
            buffer.next = <Entry*>take(buffer.arena, buffer.room * sizeof(Entry))
        if buffer.next == NULL:
            buffer.room = 0
            return Found(NULL, 0)
    cdef Found found = Found(buffer.next, best.count)
    cdef int64_t i
    for i in range(best.count):
        found.entries[i] = best.entries[i]
        if stops_after(i):
            return Found(NULL, 0)
    buffer.next += best.count
    buffer.room -= best.count
    return found


cdef void write(const Results* results, int64_t query, Found found) noexcept nogil:
    """The entries are sorted."""
    cdef int64_t i, first = results.offsets[query] if results.offsets else query * results.k
    cdef double* distances = results.distances + first
    cdef double sign = results.sign
    cdef bint in_pairs = results.own_ids != NULL
    cdef int64_t* ids = results.ids + (2 * first if in_pairs else first)
    cdef int64_t own_id = results.own_ids[query] if in_pairs else -1
    for i in range(found.count):
        distances[i] = found.entries[i].key * sign
        if in_pairs:
            ids[2 * i], ids[2 * i + 1] = own_id, found.entries[i].id
        else:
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
    best.last_skipped, best.n_excluded = -1, 0
    best.shared_limit = NULL
    for share in range(n_shares):
        for i in range(shares[share].count):
            offer(best, shares[share].entries[i].key, shares[share].entries[i].id)
            if stops_after(i):
                return
    finish(best)
    write(results, query, Found(best.entries, best.count))
