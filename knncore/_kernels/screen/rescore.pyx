"""Gives the survivors of a sweep the one distance, as few of them as possible.

A survivor is promising if its estimated gap, and not just its lower bound, is within reach. Those
are rescored soon, since they tighten the reach. The others wait, and most are never needed.
"""

from libc.stdint cimport int32_t

from ..search.batch cimport MOST_RESCORED, is_live, offer_rows
from ..selection.collector cimport tighten
from ..csrc cimport MANHATTAN
from ..selection.ordering cimport Entry, select_first
from ..memory.sizes cimport clamp
from ..threads.team cimport stopped
from .bounds cimport lower_bound
from .query cimport fine_gap, update_reach

cdef enum:
    AT_ONCE = 256
    VALUES_PER_CHECK = 1 << 16  # For a signal.


cdef void rescore(
    Batch* batch, const Codes* codes, Seeker* seeker, const Entry* survivors, int64_t count
) noexcept nogil:
    cdef int64_t[MOST_RESCORED] positions
    cdef int64_t i, some, most = clamp(VALUES_PER_CHECK // batch.queries.width, 8, MOST_RESCORED)
    while count > 0:
        some = min(count, most)
        for i in range(some):
            positions[i] = survivors[i].id
        offer_rows(batch, seeker.query, positions, some)
        survivors += some
        count -= some
        if some == most and stopped(batch.worker):
            break
    tighten(seeker.best)
    update_reach(seeker, codes.map)


cdef int64_t still_waiting(const Seeker* seeker, Entry* out) noexcept nogil:
    """Copies those that are within reach, and returns their number."""
    cdef const Entry* entries = seeker.waiting
    cdef double cut = seeker.reach
    cdef int64_t i, kept = 0
    for i in range(seeker.n_waiting):
        out[kept] = entries[i]
        kept += entries[i].key <= cut
    return kept


cdef void make_room(Batch* batch, const Codes* codes, Seeker* seeker, int64_t room) noexcept nogil:
    """In the waiting list, for at most its whole capacity."""
    cdef int64_t capacity = list_capacity(seeker.best.k)
    if seeker.n_waiting + room > capacity:
        seeker.n_waiting = still_waiting(seeker, seeker.waiting)
        if seeker.n_waiting + max(room, capacity // 8) > capacity:
            rescore(batch, codes, seeker, seeker.waiting, seeker.n_waiting)
            seeker.n_waiting = 0


cdef void sort_out(
    Batch* batch, const Codes* codes, Seeker* seeker, const Entry* entries, int64_t count
) noexcept nogil:
    """Adds each survivor to the list where it belongs, if any. The promising list has room."""
    make_room(batch, codes, seeker, count)
    cdef Entry* promising = seeker.promising + seeker.n_promising
    cdef Entry* waiting = seeker.waiting + seeker.n_waiting
    cdef double reach = seeker.reach, promise = reach - seeker.slack
    cdef Entry entry
    cdef int64_t i
    for i in range(count):
        entry = entries[i]
        promising[0] = waiting[0] = entry
        promising += entry.key <= promise
        waiting += (entry.key <= reach) - (entry.key <= promise)
    seeker.n_promising = promising - seeker.promising
    seeker.n_waiting = waiting - seeker.waiting


cdef void settle(Batch* batch, const Codes* codes, Seeker* seeker) noexcept nogil:
    """Empties the promising list. After its best are rescored, most others stop promising."""
    cdef int64_t count, done, at_once = max(seeker.best.k, 4)
    while seeker.n_promising:
        count, seeker.n_promising = seeker.n_promising, 0
        done = min(count, at_once)
        if done < count:
            select_first(seeker.promising, count, done)
        rescore(batch, codes, seeker, seeker.promising, done)
        sort_out(batch, codes, seeker, seeker.promising + done, count - done)
        at_once *= 2


cdef void settle_all(Batch* batch, const Codes* codes, Seeker* seeker) noexcept nogil:
    """With no more rows to come, all within reach are due, and count as promising."""
    settle(batch, codes, seeker)
    seeker.n_promising = still_waiting(seeker, seeker.promising)
    seeker.n_waiting = seeker.slack = 0
    settle(batch, codes, seeker)


cdef void take_hits(
    Batch* batch, const Codes* codes, Seeker* seeker, const Bound* bound, int64_t first_slot,
    Hit* hits, int64_t n_hits,
) noexcept nogil:
    cdef Entry[AT_ONCE] entries
    cdef int64_t i, count, stride = codes.fine_stride, k = seeker.best.k
    cdef const int64_t* positions = codes.positions + first_slot
    cdef const int32_t* squares = codes.squares + first_slot
    cdef Bound coarse = bound[0]
    cdef bint manhattan = codes.map.norm == MANHATTAN
    if batch.members.removed_at:
        count = 0
        for i in range(n_hits):
            hits[count] = hits[i]
            count += is_live(&batch.members, positions[hits[i].row])
        n_hits = count
    while n_hits > 0:
        count = min(n_hits, <int64_t>AT_ONCE)
        if seeker.n_promising + count > list_capacity(k):
            settle(batch, codes, seeker)
        if codes.fine:
            codes.map.table.fine.dots(
                seeker.fine_codes, codes.fine + first_slot * stride, stride, hits, count
            )
            for i in range(count):
                entries[i].key = fine_gap(
                    seeker, &codes.fine_rows[first_slot + hits[i].row], hits[i].score
                )
        else:
            seeker.slack = coarse.slack
            for i in range(count):
                entries[i].key = lower_bound(
                    &coarse, manhattan, squares[hits[i].row], hits[i].score
                )
        for i in range(count):
            entries[i].id = positions[hits[i].row]
        sort_out(batch, codes, seeker, entries, count)
        hits += count
        n_hits -= count
    if seeker.n_promising >= max(k // 2, 4):
        settle(batch, codes, seeker)
