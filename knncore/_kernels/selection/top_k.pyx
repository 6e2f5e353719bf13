"""The k smallest or largest values of each row of a matrix."""

from libc.math cimport isnan
from libc.stdint cimport INT64_MAX, int32_t

from ..csrc cimport KernelTable, Worker
from ..isa cimport current_table
from ..memory.arena cimport Arena, new_arena, release, take, take_integers
from ..memory.rows cimport address, item_size, new_integers, row_start, rows_of, value_at
from ..memory.sizes cimport pieces
from ..threads.team cimport run, run_alone, stopped, team_size
from .collector cimport Collector, capacity_for, finish, nearest_collector, offer
from .ordering cimport Entry

cdef enum:
    BLOCK = 1024  # Values that are filtered against one limit.
    VALUES_PER_TASK = 1 << 17


cdef struct Selection:
    const KernelTable* table
    Rows rows
    int64_t k
    double sign
    int64_t rows_per_task
    int64_t* positions
    Entry* entries  # For each worker.
    int64_t* first_nan  # For each worker: a flat place, or INT64_MAX.


cdef int64_t select_row(Selection* job, int64_t i, Collector* best, Worker* worker) noexcept nogil:
    """Returns the column of the first NaN, or -1."""
    cdef const Rows* rows = &job.rows
    cdef const char* row = row_start(rows, i)
    cdef int32_t[BLOCK] places
    cdef int64_t j, count, found, first = 0
    cdef double value
    while first < rows.width:
        if first % VALUES_PER_TASK == 0 and first > 0 and stopped(worker):
            break
        # Blocks start short, while the limit still falls quickly.
        count = min(max(first, 64), <int64_t>BLOCK, rows.width - first)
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
        finish(&best)
        for j in range(best.count):
            job.positions[i * job.k + j] = best.entries[j].id
            if j % VALUES_PER_TASK == VALUES_PER_TASK - 1 and stopped(worker):
                return


cdef Selection new_selection(Rows rows, int64_t k, bint largest, int64_t* positions) noexcept nogil:
    cdef int64_t rows_per_task = pieces(VALUES_PER_TASK, rows.width)
    return Selection(
        current_table(), rows, k, -1 if largest else 1, rows_per_task, positions, NULL, NULL
    )


cdef bint open_workspaces(Selection* job, int team, Arena* arena) noexcept nogil:
    cdef int i
    # Four spare entries keep one worker's cache lines from the next's.
    job.entries = <Entry*>take(arena, team * (capacity_for(job.k) + 4) * sizeof(Entry))
    job.first_nan = take_integers(arena, team)
    for i in range(0 if arena.failed else team):
        job.first_nan[i] = INT64_MAX
    return not arena.failed


cdef int64_t first_nan_of(const Selection* job, int team) noexcept nogil:
    cdef int64_t i, first = INT64_MAX
    for i in range(team):
        first = min(first, job.first_nan[i])
    return -1 if first == INT64_MAX else first


cdef bint select_alone(
    Rows rows, int64_t k, bint largest, int64_t* positions, int64_t* first_nan
) noexcept nogil:
    """On the caller's thread. False if memory ran out."""
    cdef Selection job = new_selection(rows, k, largest, positions)
    cdef Arena arena = new_arena()
    cdef bint done = open_workspaces(&job, 1, &arena)
    if done:
        done = run_alone(select_task, &job, pieces(rows.count, job.rows_per_task))
        first_nan[0] = first_nan_of(&job, 1)
    release(&arena)
    return done


def top_positions(matrix, int64_t k, bint largest, threads, report):
    """The columns of each row's first k values, and the flat place of the first NaN or -1."""
    positions = new_integers(len(matrix), k)
    cdef Selection job = new_selection(rows_of(matrix), k, largest, <int64_t*>address(positions))
    cdef int64_t n_tasks = pieces(job.rows.count, job.rows_per_task)
    cdef int team = team_size(threads, (2.0 * job.rows.width + 300.0 * k) * job.rows.count, n_tasks)
    cdef Arena arena = new_arena()
    try:
        if not open_workspaces(&job, team, &arena):
            raise MemoryError()
        run(select_task, &job, n_tasks, team, report)
        return positions, first_nan_of(&job, team)
    finally:
        release(&arena)
