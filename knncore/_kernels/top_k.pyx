"""The k smallest or largest values of each row of a matrix."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t

from .arena cimport Arena, new_arena, release, take, take_integers
from .collector cimport Collector, capacity_for, finish, nearest_collector, offer
from .csrc cimport KernelTable, Rows, Worker
from .isa cimport current_table
from .ordering cimport Entry
from .rows cimport address, item_size, new_integers, row_start, rows_of, value_at
from .sizes cimport pieces
from .team cimport run, stopped, team_size

cdef enum:
    STRETCH = 1024  # Values that are filtered against one limit.
    VALUES_PER_TASK = 1 << 17


cdef struct Selection:
    const KernelTable* table
    Rows rows
    int64_t k
    double sign
    int64_t rows_per_task
    int64_t* positions
    Entry* entries  # For each worker.
    int64_t* first_nan  # For each worker: a flat place, or the number of values.


cdef int64_t select_row(Selection* job, int64_t i, Collector* best, Worker* worker) noexcept nogil:
    """Returns the column of the first NaN, or -1."""
    cdef const Rows* rows = &job.rows
    cdef const char* row = row_start(rows, i)
    cdef int32_t[STRETCH] places
    cdef int64_t j, count, found, first = 0
    cdef double value
    while first < rows.width:
        if first % VALUES_PER_TASK == 0 and first > 0 and stopped(worker):
            break
        # Stretches start short, while the limit still falls quickly.
        count = min(max(first, 64), <int64_t>STRETCH, rows.width - first)
        found = job.table.within(
            row + first * item_size(rows), rows.dtype, count, job.sign, best.limit.key, places
        )
        for j in range(found):
            value = value_at(rows, row, first + places[j])
            if isnan(value):
                return first + places[j]
            offer(best, value * job.sign, first + places[j])
        first += count
    return -1


cdef void select_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Selection* job = <Selection*>context
    cdef Collector best
    cdef int64_t i, j, nan
    for i in range(task * job.rows_per_task, min((task + 1) * job.rows_per_task, job.rows.count)):
        best = nearest_collector(job.entries + worker.index * (capacity_for(job.k) + 4), job.k)
        nan = select_row(job, i, &best, worker)
        if nan >= 0:
            nan += i * job.rows.width
            job.first_nan[worker.index] = min(job.first_nan[worker.index], nan)
            return
        finish(&best, worker)
        for j in range(best.count):
            job.positions[i * job.k + j] = best.entries[j].id


def top_positions(matrix, int64_t k, bint largest, threads, report):
    """The columns of each row's first k values, and the flat place of the first NaN or -1."""
    cdef Selection job
    job.table = current_table()
    job.rows = rows_of(matrix)
    job.k = k
    job.sign = -1 if largest else 1
    job.rows_per_task = pieces(VALUES_PER_TASK, job.rows.width)
    positions = new_integers(job.rows.count, k)
    job.positions = <int64_t*>address(positions)
    cdef int64_t n_tasks = pieces(job.rows.count, job.rows_per_task)
    cdef int64_t n_values = job.rows.count * job.rows.width, first_nan = n_values
    cdef int i, team = team_size(threads, 2.0 * n_values + 300.0 * k * job.rows.count, n_tasks)
    cdef Arena arena = new_arena()
    try:
        # Four spare entries keep one worker's cache lines from the next's.
        job.entries = <Entry*>take(&arena, team * (capacity_for(k) + 4) * sizeof(Entry))
        job.first_nan = take_integers(&arena, team)
        if arena.failed:
            raise MemoryError()
        for i in range(team):
            job.first_nan[i] = n_values
        run(select_task, &job, n_tasks, team, report)
        for i in range(team):
            first_nan = min(first_nan, job.first_nan[i])
    finally:
        release(&arena)
    return positions, (first_nan if first_nan < n_values else -1)
