"""Keys as bytes, and a hash table that finds rows by them.

A key's first byte gives its type. Text follows as UTF-8, and an integer as its lowest 64 bits.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from ..csrc cimport Rows, Worker
from ..memory.rows cimport address, rows_of
from ..memory.sizes cimport pieces
from ..threads.team cimport run

import numpy as np

cdef enum:
    KEYS_PER_TASK = 4096


cpdef bytes encoded(key):
    """None for a value that cannot be a key."""
    if isinstance(key, str):
        return b"t" + key.encode("utf-8", "surrogatepass")
    if isinstance(key, bytes):
        return b"b" + bytes(key)
    if not isinstance(key, (int, np.integer)) or isinstance(key, (bool, np.timedelta64)):
        return None
    key = int(key)
    if not -(<object>1 << 63) <= key < <object>1 << 64:
        return None
    return (b"-" if key < 0 else b"+") + key.to_bytes(8, "little", signed=key < 0)


cpdef decoded(bytes key):
    tag, rest = key[:1], key[1:]
    if tag == b"t":
        return rest.decode("utf-8", "surrogatepass")
    return rest if tag == b"b" else int.from_bytes(rest, "little", signed=tag == b"-")


cdef struct Lookup:
    Rows known
    int64_t* slots  # A position plus 1, or 0. At least one is 0.
    uint64_t n_slots
    Rows wanted
    int64_t* found


cdef inline uint64_t hash_of(const uint8_t* key, int64_t length) noexcept nogil:
    cdef uint64_t word, hash = length
    while length > 0:
        word = 0
        memcpy(&word, key, min(length, 8))
        hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL
        hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93ULL
        hash ^= hash >> 32
        key, length = key + 8, length - 8
    return hash


cdef inline int64_t* slot_of(const Lookup* job, int64_t i) noexcept nogil:
    """The slot that has wanted key i, or the empty one where it belongs."""
    cdef const uint8_t* key = <const uint8_t*>job.wanted.values + job.wanted.offsets[i]
    cdef int64_t length = job.wanted.offsets[i + 1] - job.wanted.offsets[i]
    cdef uint64_t place = hash_of(key, length) % job.n_slots
    cdef const int64_t* ends
    while job.slots[place]:
        ends = job.known.offsets + job.slots[place] - 1
        if ends[1] - ends[0] == length:
            if memcmp(<const uint8_t*>job.known.values + ends[0], key, length) == 0:
                break
        place = place + 1 if place + 1 < job.n_slots else 0
    return job.slots + place


cdef void insert_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Lookup* job = <Lookup*>context
    cdef int64_t* slot
    cdef int64_t i
    for i in range(task * KEYS_PER_TASK, min((task + 1) * KEYS_PER_TASK, job.wanted.count)):
        slot = slot_of(job, i)
        if slot[0]:
            job.found[0] = i
        slot[0] = i + 1


cdef void find_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Lookup* job = <Lookup*>context
    cdef int64_t i
    for i in range(task * KEYS_PER_TASK, min((task + 1) * KEYS_PER_TASK, job.wanted.count)):
        job.found[i] = slot_of(job, i)[0] - 1


def hashed(keys):
    """The slots of some ragged keys, and the position of a repeated one or -1."""
    cdef int64_t repeated = -1
    slots = np.zeros(3 * len(keys) // 2 + 1, np.int64)
    cdef Rows rows = rows_of(keys)
    cdef Lookup job = Lookup(rows, <int64_t*>address(slots), len(slots), rows, &repeated)
    run(insert_task, &job, pieces(rows.count, KEYS_PER_TASK), 1, None)
    return slots, repeated


def positions_of_keys(keys, slots, wanted):
    """The position of each wanted key, or -1."""
    found = np.empty(len(wanted), np.int64)
    cdef Lookup job = Lookup(
        rows_of(keys), <int64_t*>address(slots), len(slots), rows_of(wanted),
        <int64_t*>address(found),
    )
    run(find_task, &job, pieces(job.wanted.count, KEYS_PER_TASK), 1, None)
    return found
