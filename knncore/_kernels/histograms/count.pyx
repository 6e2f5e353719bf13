"""Counts records: finds a block's cells, and then adds its weights there.

How the work is cut depends on the sizes alone, and sums are added in a fixed order, so the number
of threads changes no bit. A small table is copied for each stripe of records. A large one is
shared: the cells of a chunk are found first, and then each thread adds those in its own part of
the table.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memset

from ..csrc cimport Worker, prefetch
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles, take_integers
from ..memory.rows cimport address
from ..memory.sizes cimport clamp, pieces
from ..threads.team cimport run, stopped, team_size
from .columns cimport BLOCK, Column, as_doubles, at, column_of
from .locate cimport Binned, Binning, add_offsets

import numpy as np

# Offsets for slots that have no cell. With fewer than 2^40 cells and 128 axes, sums tell them
# apart.
cdef int64_t FAULTY = -(1LL << 55)
LEFT_OUT, FAULT = -(1 << 41), FAULTY

cdef enum:
    CHUNK = 1 << 19
    RECORDS_PER_TASK = 1 << 15
    MOST_COPIED_CELLS = 1 << 21
    CELLS_AHEAD = 32  # A CPU may drop the prefetches of a longer burst.


cdef struct Counting:
    const Binning* axes
    int64_t n_axes
    Column weights
    int64_t first  # Of the records in hand.
    int64_t end
    int64_t per_task
    int64_t n_cells
    double* table
    double* copies  # Each has one more cell, for what is left out.
    int64_t* cells
    int64_t* faults  # Each thread's first record at fault.


cdef void find_cells(
    const Counting* job, int64_t first, int64_t count, int64_t* cells, Worker* worker
) noexcept nogil:
    cdef int64_t i, signs = 0
    memset(cells, 0, count * sizeof(int64_t))
    for i in range(job.n_axes):
        add_offsets(&job.axes[i], first, count, cells)
    for i in range(count):
        signs |= cells[i] - FAULTY // 2
    for i in range(count if signs < 0 else 0):
        if cells[i] < FAULTY // 2:
            job.faults[worker.index] = min(job.faults[worker.index], first + i)


cdef void stripe_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const Counting* job = <Counting*>context
    cdef double* table = job.copies + task * (job.n_cells + 1)
    cdef uint64_t spare = job.n_cells
    cdef int64_t[BLOCK] cells
    cdef double[BLOCK] room
    cdef Column weights
    cdef int64_t i, count, first = task * job.per_task, end = min(first + job.per_task, job.end)
    memset(table, 0, (job.n_cells + 1) * sizeof(double))
    while first < end and job.faults[worker.index] == INT64_MAX:
        count = min(end - first, <int64_t>BLOCK)
        find_cells(job, first, count, cells, worker)
        if job.weights.start:
            weights = as_doubles(&job.weights, first, count, room)
            for i in range(count):
                prefetch(weights.start + (count + i) * weights.stride)
                table[min(<uint64_t>cells[i], spare)] += at(weights, i)
        else:
            for i in range(count):
                table[min(<uint64_t>cells[i], spare)] += 1
        first += count
        if first // BLOCK % 128 == 0 and stopped(worker):
            return


cdef void cells_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const Counting* job = <Counting*>context
    cdef int64_t first = job.first + task * RECORDS_PER_TASK
    cdef int64_t end = min(first + RECORDS_PER_TASK, job.end)
    while first < end:
        find_cells(
            job, first, min(end - first, <int64_t>BLOCK), job.cells + first - job.first, worker
        )
        first += BLOCK


cdef void part_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const Counting* job = <Counting*>context
    cdef int64_t low = task * job.per_task, first = job.first, i, count, n_own
    cdef uint64_t size = clamp(job.n_cells - low, 0, job.per_task)
    cdef const int64_t* cells
    cdef int32_t[BLOCK] own
    cdef double[BLOCK] room
    cdef Column weights
    while first < job.end:
        count, n_own, cells = min(job.end - first, <int64_t>BLOCK), 0, job.cells + first - job.first
        for i in range(count):
            prefetch(cells + count + i)
            own[n_own] = i
            n_own += <uint64_t>(cells[i] - low) < size
        if job.weights.start:
            weights = as_doubles(&job.weights, first, count, room)
        for i in range(min(n_own, <int64_t>CELLS_AHEAD)):
            prefetch(job.table + cells[own[i]], 1)
        for i in range(n_own):
            prefetch(job.table + cells[own[min(i + CELLS_AHEAD, n_own - 1)]], 1)
            job.table[cells[own[i]]] += at(weights, own[i]) if job.weights.start else 1
        first += count


cdef int set_up(Counting* job, axes, int64_t n_records, threads, Arena* arena) except -1:
    cdef int64_t i, team = team_size(threads, 20.0 * len(axes) * n_records, n_records)
    cdef Binning* binnings = <Binning*>take(arena, len(axes) * sizeof(Binning))
    job.faults = take_integers(arena, team)
    if arena.failed:
        raise MemoryError()
    for i in range(len(axes)):
        binnings[i] = (<Binned?>axes[i]).binning
    for i in range(team):
        job.faults[i] = INT64_MAX
    job.axes, job.n_axes, job.first, job.end = binnings, len(axes), 0, n_records
    return team


cdef int64_t first_fault(const Counting* job, int team) noexcept:
    cdef int64_t i, first = INT64_MAX
    for i in range(team):
        first = min(first, job.faults[i])
    return -1 if first == INT64_MAX else first


def count_into(table, axes, weights, int64_t n_records, threads, report=None):
    """Adds the records to the contiguous float64 `table`. Returns the first at fault, or -1."""
    cdef Counting job
    cdef Arena arena = new_arena()
    job.weights, job.n_cells, job.table = column_of(weights), table.size, <double*>address(table)
    cdef int64_t i, j, stripes = min(
        n_records // max(8 * job.n_cells, 1 << 16), MOST_COPIED_CELLS // (job.n_cells + 1), 64
    )
    try:
        team = set_up(&job, axes, n_records, threads, &arena)
        job.copies = take_doubles(&arena, (stripes >= 4) * stripes * (job.n_cells + 1))
        job.cells = take_integers(&arena, (stripes < 4) * min(n_records, <int64_t>CHUNK))
        if arena.failed:
            raise MemoryError()
        if stripes >= 4:
            job.per_task = pieces(n_records, stripes)
            run(stripe_task, &job, stripes, min(team, stripes), report)
            for i in range(stripes):
                for j in range(job.n_cells):
                    job.table[j] += job.copies[i * (job.n_cells + 1) + j]
        job.per_task = pieces(job.n_cells, min(team, 8))
        while stripes < 4 and job.first < n_records and first_fault(&job, team) < 0:
            job.end = min(job.first + CHUNK, n_records)
            run(cells_task, &job, pieces(job.end - job.first, RECORDS_PER_TASK), team, None)
            run(part_task, &job, min(team, 8), min(team, 8), None)
            job.first = job.end
            if report is not None:
                report(<double>job.end / n_records)
        return first_fault(&job, team)
    finally:
        release(&arena)


def cells_of(axes, int64_t n_records, threads):
    """Each record's sum of offsets."""
    cdef Counting job
    cdef Arena arena = new_arena()
    cells = np.empty(n_records, np.int64)
    job.cells = <int64_t*>address(cells)
    try:
        team = set_up(&job, axes, n_records, threads, &arena)
        run(cells_task, &job, pieces(n_records, RECORDS_PER_TASK), team, None)
    finally:
        release(&arena)
    return cells


cdef struct ExtremesJob:
    const Column* columns
    int64_t n_columns
    int64_t n_records
    double* extremes  # For each thread and column, the least and the greatest.


cdef void extremes_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const ExtremesJob* job = <ExtremesJob*>context
    cdef int64_t i, j, count, first = task * RECORDS_PER_TASK
    cdef int64_t end = min(first + RECORDS_PER_TASK, job.n_records)
    cdef double[BLOCK] room
    cdef double* found
    cdef double x, least, greatest
    cdef Column values
    while first < end:
        count = min(end - first, <int64_t>BLOCK)
        for j in range(job.n_columns):
            values = as_doubles(&job.columns[j], first, count, room)
            found = job.extremes + 2 * (worker.index * (job.n_columns + 8) + j)
            least, greatest = found[0], found[1]
            for i in range(count):
                x = at(values, i)
                least = x if x < least else least
                greatest = x if x > greatest else greatest
            found[0], found[1] = least, greatest
        first += count


def extremes_of(arrays, threads):
    """The least and the greatest value of each column, NaN aside, in one pass over the records."""
    cdef ExtremesJob job = ExtremesJob(NULL, len(arrays), len(arrays[0]), NULL)
    cdef int64_t i, team = team_size(threads, 10.0 * job.n_columns * job.n_records, job.n_records)
    extremes = np.tile([INFINITY, -INFINITY], (team, job.n_columns + 8, 1))
    room = np.empty(job.n_columns * sizeof(Column), np.uint8)
    for i in range(job.n_columns):
        (<Column*>address(room))[i] = column_of(arrays[i])
    job.columns, job.extremes = <Column*>address(room), <double*>address(extremes)
    run(extremes_task, &job, pieces(job.n_records, RECORDS_PER_TASK), team, None)
    return extremes[:, : job.n_columns, 0].min(axis=0), extremes[:, : job.n_columns, 1].max(axis=0)
