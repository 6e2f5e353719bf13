"""Measures the rows that survive a sweep, as few of them as possible.

A survivor is promising if its estimated gap, and not just its lower bound, is within reach. Those
are rescored soon, since they tighten the reach. The others wait, and most are never needed.
"""

from libc.stdint cimport int32_t

from ..csrc cimport MANHATTAN, prefetch
from ..memory.sizes cimport clamp
from ..search.batch cimport MOST_RESCORED, is_wanted, offer_rows, wants_all_rows
from ..selection.collector cimport exchange_limit, fills_matrix, tighten
from ..selection.ordering cimport select_first
from ..threads.team cimport stopped
from .bounds cimport lower_bound
from .codes cimport MOST_FINE_HITS, FineRow, score_fine
from .query cimport fine_gap, is_plainly_far, update_reach

cdef enum:
    AT_ONCE = MOST_FINE_HITS
    VALUES_PER_CHECK = 1 << 16  # Between checks for Ctrl-C.


cdef void rescore(
    Batch* batch, const RawPointMap* map, QueryState* state, const Entry* survivors, int64_t count
) noexcept nogil:
    cdef int64_t[MOST_RESCORED] positions
    cdef int64_t i, some, most = clamp(VALUES_PER_CHECK // batch.queries.width, 8, MOST_RESCORED)
    state.measured += count
    while count > 0:
        some = min(count, most)
        for i in range(some):
            positions[i] = survivors[i].id
        offer_rows(batch, state.query, positions, some)
        survivors += some
        count -= some
        if some == most and stopped(batch.worker):
            break
    tighten(state.best)
    exchange_limit(state.best)
    update_reach(state, map)


cdef int64_t still_waiting(const QueryState* state, Entry* out) noexcept nogil:
    """Copies those that are within reach, and returns their number."""
    cdef const Entry* entries = state.waiting
    cdef double cut = state.reach
    cdef int64_t i, kept = 0
    for i in range(state.n_waiting):
        out[kept] = entries[i]
        kept += entries[i].key <= cut
    return kept


cdef void make_room(
    Batch* batch, const RawPointMap* map, QueryState* state, int64_t room
) noexcept nogil:
    """In the waiting list, for at most its whole capacity."""
    cdef int64_t capacity = list_capacity(state.best.k)
    if state.n_waiting + room > capacity:
        state.n_waiting = still_waiting(state, state.waiting)
        if state.n_waiting + max(room, capacity // 8) > capacity:
            rescore(batch, map, state, state.waiting, state.n_waiting)
            state.n_waiting = 0


cdef void sort_out(
    Batch* batch, const RawPointMap* map, QueryState* state, const Entry* entries, int64_t count
) noexcept nogil:
    """Adds each survivor to the list where it belongs, if any. The promising list has room."""
    make_room(batch, map, state, count)
    cdef Entry* promising = state.promising + state.n_promising
    cdef Entry* waiting = state.waiting + state.n_waiting
    # A damaged file can make the slack negative, and `waiting` would then step back.
    cdef double reach = state.reach, promise = min(reach - state.slack, reach)
    cdef Entry entry
    cdef int64_t i
    for i in range(count):
        entry = entries[i]
        promising[0] = waiting[0] = entry
        promising += entry.key <= promise
        waiting += (entry.key <= reach) - (entry.key <= promise)
    state.n_promising = promising - state.promising
    state.n_waiting = waiting - state.waiting


cdef void settle(Batch* batch, const RawPointMap* map, QueryState* state) noexcept nogil:
    """Empties the promising list. Measuring its best lowers the limit, which drops most others."""
    cdef int64_t count, done, at_once = max(state.best.k, 4)
    if not fills_matrix(state.best.type):
        at_once = state.n_promising
    while state.n_promising:
        count, state.n_promising = state.n_promising, 0
        done = min(count, at_once)
        if done < count:
            select_first(state.promising, count, done)
        rescore(batch, map, state, state.promising, done)
        sort_out(batch, map, state, state.promising + done, count - done)
        at_once *= 2


cdef void settle_all(Batch* batch, const RawPointMap* map, QueryState* state) noexcept nogil:
    """With no more rows to come, measures every survivor that is within reach."""
    settle(batch, map, state)
    state.n_promising = still_waiting(state, state.promising)
    state.n_waiting = state.slack = 0
    settle(batch, map, state)


cdef void add_survivors(
    Batch* batch, const RawPointMap* map, QueryState* state, const Entry* entries, int64_t count
) noexcept nogil:
    """At most AT_ONCE wanted rows, as (lower bound, position)."""
    if state.n_promising + count > list_capacity(state.best.k):
        settle(batch, map, state)
    sort_out(batch, map, state, entries, count)


cdef inline int64_t fine_survivors(
    const Codes* codes, QueryState* state, int64_t first_slot, Hit* hits, int64_t count, Entry* out
) noexcept nogil:
    cdef const FineRow* rows = codes.fine_rows + first_slot
    cdef int64_t i, kept = 0
    cdef int32_t[AT_ONCE] places
    cdef Hit hit
    for i in range(count):
        prefetch(rows + hits[i].row)
    score_fine(codes, state.fine_codes, first_slot, hits, count)
    cdef QueryState query = state[0]  # A copy can stay in registers.
    for i in range(count):
        places[kept] = i
        kept += not is_plainly_far(&query, rows + hits[i].row, hits[i].score)
    for i in range(kept):
        hit = hits[places[i]]
        out[i].key = fine_gap(state, rows + hit.row, hit.score)
        out[i].id = codes.positions[first_slot + hit.row]
    return kept


cdef void take_hits(
    Batch* batch, const Codes* codes, QueryState* state, const Bound* bound, int64_t first_slot,
    Hit* hits, int64_t n_hits,
) noexcept nogil:
    cdef Entry[AT_ONCE] entries
    cdef int64_t i, count, kept, k = state.best.k
    cdef const int64_t* positions = codes.positions + first_slot
    cdef const int32_t* squares = codes.squares + first_slot
    cdef Bound coarse = bound[0]
    cdef bint manhattan = codes.map.norm == MANHATTAN
    if not wants_all_rows(batch, state.best):
        count = 0
        for i in range(n_hits):
            hits[count] = hits[i]
            count += is_wanted(batch, state.best, positions[hits[i].row])
        n_hits = count
    while n_hits > 0:
        count = min(n_hits, <int64_t>AT_ONCE)
        if codes.fine_rows:
            kept = fine_survivors(codes, state, first_slot, hits, count, entries)
        else:
            kept, state.slack = count, coarse.slack
            for i in range(count):
                entries[i] = Entry(
                    lower_bound(&coarse, manhattan, squares[hits[i].row], hits[i].score),
                    positions[hits[i].row],
                )
        if kept:
            add_survivors(batch, codes.map, state, entries, kept)
        hits += count
        n_hits -= count
    if state.n_promising >= (max(k // 2, 4) if k else AT_ONCE // 2):
        settle(batch, codes.map, state)
