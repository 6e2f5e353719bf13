"""Gives the survivors of a sweep the one distance, as few of them as possible.

A survivor is promising if its estimated gap, and not just its lower bound, is within reach. Those
are rescored soon, since they tighten the reach. The others wait, and most are never needed.
"""

from ..batch cimport offer_row
from ..collector cimport tighten
from ..csrc cimport Rows
from ..ordering cimport Entry, select_first
from ..rows cimport picked, row_start
from ..team cimport stopped
from .bounds cimport lower_bound
from .seeker cimport fine_gap, update_reach

cdef enum:
    AT_ONCE = 256


cdef void rescore(Batch* batch, Seeker* seeker, const Entry* survivors, int64_t count) noexcept nogil:
    cdef const double* query = <const double*>row_start(&batch.queries, seeker.query)
    cdef int64_t[AT_ONCE] positions
    cdef double[AT_ONCE] keys
    cdef Rows rows
    cdef int64_t i
    while count > 0:
        rows = picked(&batch.rows, positions, min(count, <int64_t>AT_ONCE))
        for i in range(rows.count):
            positions[i] = survivors[i].id
        batch.scanner.distance.kernels.line(&batch.scanner.distance.params, query, &rows, keys)
        for i in range(rows.count):
            offer_row(batch, seeker.best, keys[i], positions[i])
        survivors += rows.count
        count -= rows.count
        if count > 0 and stopped(batch.worker):
            return


cdef int64_t sift(Seeker* seeker, int64_t done, double cut) noexcept nogil:
    """Drops the first `done` and all that are out of reach. Moves those up to `cut` to the front."""
    cdef Entry* pending = seeker.pending
    cdef Entry entry
    cdef double reach = seeker.reach
    cdef int64_t i, kept = 0, front = 0
    for i in range(done, seeker.n_pending):
        entry = pending[i]
        pending[kept] = pending[front]
        pending[front if entry.key <= cut else kept] = entry
        front += entry.key <= cut
        kept += entry.key <= reach
    seeker.n_pending = kept
    return front


cdef void settle(Batch* batch, const Codes* codes, Seeker* seeker, bint wholly) noexcept nogil:
    """Rescores the promising survivors or, if `wholly`, all within reach: lowest bounds first."""
    cdef int64_t due, done = 0, at_once = max(seeker.best.k, 4)
    while True:
        due = sift(seeker, done, seeker.reach - (0 if wholly else seeker.slack))
        if due == 0:
            break
        done = min(due, at_once)
        if done < due:
            select_first(seeker.pending, due, done)
        rescore(batch, seeker, seeker.pending, done)
        tighten(seeker.best)
        update_reach(seeker, codes.map)
        at_once *= 2
    seeker.n_promising = 0


cdef void take_hits(
    Batch* batch, const Codes* codes, Seeker* seeker, const Bound* bound, int64_t first_slot,
    Hit* hits, int64_t n_hits,
) noexcept nogil:
    cdef int64_t i, slot, capacity = pending_capacity(seeker.best.k)
    cdef int64_t stride = codes.fine_stride
    cdef double gap
    if codes.fine:
        codes.map.table.fine.dots(
            seeker.fine_codes, codes.fine + first_slot * stride, stride, hits, n_hits
        )
    else:
        seeker.slack = bound.slack
    for i in range(n_hits):
        slot = first_slot + hits[i].row
        if codes.fine:
            gap = fine_gap(seeker, &codes.fine_rows[slot], hits[i].score)
        else:
            gap = lower_bound(bound, codes.map.manhattan, codes.squares[slot], hits[i].score)
        seeker.pending[seeker.n_pending] = Entry(gap, codes.positions[slot])
        seeker.n_pending += gap <= seeker.reach
        seeker.n_promising += gap + seeker.slack <= seeker.reach
        if seeker.n_pending == capacity:
            settle(batch, codes, seeker, False)
            if 4 * seeker.n_pending > 3 * capacity:
                settle(batch, codes, seeker, True)
    if seeker.n_promising >= max(seeker.best.k // 2, 4):
        settle(batch, codes, seeker, False)
