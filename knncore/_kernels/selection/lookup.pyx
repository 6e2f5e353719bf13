"""Finds rows by their ids."""

from libc.stdint cimport int64_t

from ..csrc cimport Worker
from ..memory.rows cimport address
from ..memory.sizes cimport clamp, pieces
from ..threads.team cimport run
from .ordering cimport Entry, sort_by_id

import numpy as np

cdef enum:
    IDS_PER_TASK = 4096
    AT_ONCE = 16


cdef struct Sorting:
    const int64_t* ids
    Entry* entries
    int64_t count


cdef void sort_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Sorting* job = <Sorting*>context
    cdef int64_t i
    for i in range(job.count):
        job.entries[i].id = i
    sort_by_id(job.entries, job.count, job.ids)


def order_by_id(ids):
    """Like argsort, but Ctrl-C ends it. None if the ids ascend already."""
    cdef Sorting job = Sorting(<const int64_t*>address(ids), NULL, len(ids))
    cdef int64_t i = 1
    while i < job.count and job.ids[i - 1] < job.ids[i]:
        i += 1
    if i >= job.count:
        return None
    entries = np.empty((job.count, 2), np.int64)
    job.entries = <Entry*>address(entries)
    run(sort_task, &job, 1, 1, None)
    return entries[:, 1].copy()


cdef struct Finding:
    const int64_t* known  # Ascending; NULL for 0, 1, 2...
    const int64_t* order  # The position of each known id; NULL for 0, 1, 2...
    int64_t n_known
    const int64_t* wanted
    int64_t n_wanted
    int64_t* out


cdef void find_some(const Finding* job, int64_t first, int64_t count) noexcept nogil:
    """Several binary searches in step, so that their cache misses overlap."""
    cdef int64_t[AT_ONCE] places
    cdef const int64_t* wanted = job.wanted + first
    cdef int64_t i, half, span = job.n_known if job.known else 1
    for i in range(count):
        places[i] = 0 if job.known else clamp(wanted[i], 0, job.n_known - 1)
    while span > 1:
        half = span // 2
        for i in range(count):
            places[i] += half * (job.known[places[i] + half] <= wanted[i])
        span -= half
    for i in range(count):
        if (job.known[places[i]] if job.known else places[i]) != wanted[i]:
            job.out[first + i] = -1
        else:
            job.out[first + i] = job.order[places[i]] if job.order else places[i]


cdef void find_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Finding* job = <Finding*>context
    cdef int64_t first = task * IDS_PER_TASK, end = min(first + IDS_PER_TASK, job.n_wanted)
    while first < end:
        find_some(job, first, min(<int64_t>AT_ONCE, end - first))
        first += AT_ONCE


def positions_of(known, order, int64_t n_known, wanted):
    """The position of each wanted id among at least one row, or -1."""
    positions = np.empty(len(wanted), np.int64)
    cdef Finding job = Finding(
        <const int64_t*>address(known), <const int64_t*>address(order), n_known,
        <const int64_t*>address(wanted), len(wanted), <int64_t*>address(positions),
    )
    run(find_task, &job, pieces(job.n_wanted, IDS_PER_TASK), 1, None)
    return positions
