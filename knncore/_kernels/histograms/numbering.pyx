"""Numbers the distinct values of an array by their bytes, in the order that they first come in."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from ..csrc cimport Worker, prefetch
from ..memory.rows cimport address
from ..memory.sizes cimport pieces
from ..threads.team cimport run, team_size
from .columns cimport BLOCK, Column, as_slots, column_of

import numpy as np

cdef int64_t PER_TASK = 1 << 15


cdef struct Slot:
    uint64_t digest
    int64_t code  # One more than the value's number; 0 in an empty slot.


cdef struct Numbering:
    const char* values
    int64_t stride
    int64_t size  # Of a value: 8, or else a multiple of 4.
    int64_t first
    int64_t end
    int32_t* codes
    int64_t* firsts  # Where each number's value first is.
    Slot* slots
    int shift


cdef inline uint64_t digest_of(const Numbering* job, int64_t i) noexcept nogil:
    """Values of up to 8 bytes have distinct digests."""
    cdef uint64_t digest = 0
    cdef uint32_t word
    cdef int64_t j
    if job.size == 8:
        memcpy(&digest, job.values + i * job.stride, 8)
    else:
        for j in range(0, job.size, 4):
            memcpy(&word, job.values + i * job.stride + j, 4)
            digest = (digest ^ (digest >> 29) ^ word) * 0x9E3779B97F4A7C15ULL
    return (digest ^ (digest >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline Slot* slot_of(const Numbering* job, int64_t i, uint64_t digest) noexcept nogil:
    cdef uint64_t place = digest >> job.shift
    cdef Slot* slot = job.slots + place
    while slot.code and not (slot.digest == digest and (job.size <= 8 or memcmp(
        job.values + i * job.stride, job.values + job.firsts[slot.code - 1] * job.stride, job.size
    ) == 0)):
        place = (place + 1) & (~0ULL >> job.shift)
        slot = job.slots + place
    return slot


cdef void look_up_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    """Leaves -1 for a value that is new."""
    cdef Numbering job = (<Numbering*>context)[0]
    cdef int64_t i, count, n_left, first = job.first + task * PER_TASK
    cdef int64_t end = min(first + PER_TASK, job.end)
    cdef uint64_t[BLOCK] digests
    cdef int32_t[BLOCK] left
    cdef const Slot* slot
    while first < end:
        count, n_left = min(end - first, <int64_t>BLOCK), 0
        for i in range(count):
            digests[i] = digest_of(&job, first + i)
            prefetch(job.slots + (digests[i] >> job.shift))
        # Most lie in their first slot. Taking those without a branch lets the loads overlap.
        for i in range(count):
            slot = job.slots + (digests[i] >> job.shift)
            job.codes[first + i], left[n_left] = slot.code - 1, i
            n_left += (slot.digest != digests[i]) | (job.size > 8)
        for i in range(n_left):
            job.codes[first + left[i]] = slot_of(&job, first + left[i], digests[left[i]]).code - 1
        first += count


cdef object with_room(Numbering* job, firsts, int64_t count):
    """Returns the arrays of a table for twice as many, which then fill half of it."""
    capacity = max(2 * count, 1024)
    if capacity > 2**31:
        raise ValueError("There are more than 2**31 distinct labels.")
    grown, slots = np.resize(firsts, capacity), np.zeros((2 * capacity, 2), np.int64)
    job.firsts, job.slots = <int64_t*>address(grown), <Slot*>address(slots)
    job.shift = 65 - len(slots).bit_length()
    cdef int64_t code
    cdef uint64_t digest
    for code in range(count):
        digest = digest_of(job, job.firsts[code])
        slot_of(job, job.firsts[code], digest)[0] = Slot(digest, code + 1)
    return grown, slots


def numbered(values, threads):
    """Each value's number as int32, and where each number first is."""
    codes = np.empty(len(values), np.int32)
    cdef Numbering job = Numbering(
        <const char*>address(values), values.strides[0], values.itemsize, 0, 0,
        <int32_t*>address(codes), NULL, NULL, 0,
    )
    cdef int64_t i, n_values = len(values), count = 0
    cdef uint64_t digest
    cdef Slot* slot
    firsts, _slots = with_room(&job, np.zeros(1, np.int64), 0)
    # Most labels turn up early, and from then on threads can look them up without changing
    # anything.
    while job.end < n_values:
        job.first, job.end = job.end, min(job.end + min(job.end + 4096, 1 << 20), n_values)
        n_tasks = pieces(job.end - job.first, PER_TASK)
        team = team_size(threads, 20.0 * n_tasks * PER_TASK, n_tasks)
        run(look_up_task, &job, n_tasks, team, None)
        for i in range(job.first, job.end):
            if job.codes[i] < 0:
                if count == len(firsts):
                    firsts, _slots = with_room(&job, firsts, count)
                digest = digest_of(&job, i)
                slot = slot_of(&job, i, digest)
                if slot.code == 0:
                    job.firsts[count] = i
                    count += 1
                    slot[0] = Slot(digest, count)
                job.codes[i] = slot.code - 1
    return codes, firsts[:count]


cdef struct Marking:
    Column column
    int64_t n_values
    int64_t limit
    uint8_t* marks  # For each thread, one for each value below the limit and one for all others.


cdef void mark_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Marking job = (<Marking*>context)[0]
    cdef uint8_t* marks = job.marks + worker.index * (job.limit + 1)
    cdef int64_t i, count, first = task * PER_TASK, end = min(first + PER_TASK, job.n_values)
    cdef int64_t[BLOCK] slots
    while first < end and not marks[job.limit]:
        count = min(end - first, <int64_t>BLOCK)
        as_slots(job.column, first, count, job.limit, slots)
        for i in range(count):
            if not marks[slots[i]]:
                marks[slots[i]] = 1
        first += count


def present_below(values, int64_t limit, threads):
    """Whether each integer from 0 to `limit` - 1 is among the values; None if any other is."""
    cdef int64_t n_tasks = pieces(len(values), PER_TASK)
    team = min(team_size(threads, 5.0 * len(values), n_tasks), 16)
    marks = np.zeros((team, limit + 1), bool)
    cdef Marking job = Marking(column_of(values), len(values), limit, <uint8_t*>address(marks))
    run(mark_task, &job, n_tasks, team, None)
    return None if marks[:, limit].any() else marks[:, :limit].any(axis=0)
