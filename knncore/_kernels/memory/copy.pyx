"""Copies rows on several threads, since faulting in fresh pages takes longer than the copying."""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from ..csrc cimport Worker
from ..threads.team cimport run, team_size
from .rows cimport address
from .sizes cimport pieces, round_up

import numpy as np

cdef int64_t BYTES_PER_TASK = 1 << 22


cdef struct Copy:
    const char* source
    char* target
    int64_t size


cdef void copy_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Copy* job = <Copy*>context
    cdef int64_t first = task * BYTES_PER_TASK
    memcpy(job.target + first, job.source + first, min(BYTES_PER_TASK, job.size - first))


cdef struct Lines:
    char* start
    int64_t stride
    const int64_t* picks


cdef struct RowCopy:
    Lines source, target
    int64_t size, count, per_task


cdef inline char* line_at(const Lines* lines, int64_t i) noexcept nogil:
    return lines.start + (lines.picks[i] if lines.picks else i) * lines.stride


cdef void copy_rows_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef RowCopy job = (<RowCopy*>context)[0]
    cdef int64_t i
    for i in range(task * job.per_task, min((task + 1) * job.per_task, job.count)):
        memcpy(line_at(&job.target, i), line_at(&job.source, i), job.size)


def aligned_empty(shape, dtype, allocate=np.empty):
    """An array that starts on a cache line, so that a row touches as few lines as it can."""
    cdef int64_t size = np.dtype(dtype).itemsize
    for extent in shape:
        size *= extent
    memory = allocate(size + 64, np.uint8)
    cdef int64_t start = <uintptr_t>address(memory)
    return np.ndarray(shape, dtype, memory, round_up(start, 64) - start)


def named_bytes(dict arrays, str name, int64_t size, allocate=np.empty):
    """The array of this name, which is added unless it has come from a file."""
    if name not in arrays:
        arrays[name] = aligned_empty((size,), np.uint8, allocate)
    if arrays[name].nbytes != size:
        raise ValueError(f"{name} has {arrays[name].nbytes} bytes, but should have {size}")
    return arrays[name]


def copy_into(target, source, threads):
    """Both arrays are contiguous, and of one size."""
    cdef Copy job = Copy(<const char*>address(source), <char*>address(target), source.nbytes)
    cdef int64_t n_tasks = pieces(job.size, BYTES_PER_TASK)
    run(copy_task, &job, n_tasks, team_size(threads, job.size, n_tasks), None)


def copy_rows(target, places, source, picks, threads):
    """Does `target[places] = source[picks]`, where None is all. Each row is contiguous."""
    cdef RowCopy job
    job.target = Lines(<char*>address(target), target.strides[0], <const int64_t*>address(places))
    job.source = Lines(<char*>address(source), source.strides[0], <const int64_t*>address(picks))
    job.size, job.count = source[:1].nbytes, len(source if picks is None else picks)
    job.per_task = pieces(1 << 16, job.size + 64)
    cdef int64_t n_tasks = pieces(job.count, job.per_task)
    cdef int team = team_size(threads, 4.0 * (job.size + 64) * job.count, n_tasks)
    run(copy_rows_task, &job, n_tasks, team, None)


def copy_runs(target, offsets, source, starts):
    """Fills `target` from each of its `offsets` to the next, with the values at `starts`."""
    cdef const int64_t* to = <const int64_t*>address(offsets)
    cdef const int64_t* first = <const int64_t*>address(starts)
    cdef char* out = <char*>address(target)
    cdef const char* values = <const char*>address(source)
    cdef int64_t i, count = len(starts), size = source.itemsize
    with nogil:
        for i in range(count):
            memcpy(out + to[i] * size, values + first[i] * size, (to[i + 1] - to[i]) * size)
