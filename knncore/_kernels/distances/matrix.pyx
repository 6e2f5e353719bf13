"""Distances that are wanted whole: every pair, or each row with its partner."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..csrc cimport Outlet, Worker
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address, doubles, part, rows_of
from ..memory.sizes cimport pieces, round_up
from ..threads.team cimport run, run_alone, stopped, team_size
from .kernel cimport Kernel, weight_of, widened_width
from .scan cimport (
    Matrix, Scanner, compare, measure_rows, new_scanner, queries_at_once, scan, store_distances,
)

cdef double WORK_PER_TASK = 1 << 25


cdef struct Workspace:
    Scanner scanner
    double* queries


cdef struct Job:
    RawKernel kernel
    Rows queries
    Rows rows
    double* out
    int64_t queries_per_task
    int64_t rows_per_task
    Workspace* workspaces
    bint is_condensed  # Whether `out` takes just the pairs i < j, row after row.


# A task's part of a condensed matrix.
cdef struct Condensed:
    double* values
    int64_t size
    int64_t first_query
    int64_t first_row


cdef Rows widened(const Job* job, Rows queries, double* room) noexcept nogil:
    if widened_width(&job.kernel, &queries) == 0:
        return queries
    job.kernel.table.widen(&queries, room, queries.width)
    return doubles(room, queries.count, queries.width)


cdef inline Outlet into(double* matrix, int64_t stride) noexcept nogil:
    return Outlet(matrix, stride, NULL, NULL, NULL, NULL, NULL)


cdef inline double* place_of(const Condensed* out, int64_t i, int64_t j) noexcept nogil:
    return out.values + i * (2 * out.size - i - 1) // 2 + (j - i - 1)


cdef void condense_block(
    void* context, int64_t query, const Rows* block, const double* distances
) noexcept nogil:
    cdef const Condensed* out = <const Condensed*>context
    cdef int64_t i = out.first_query + query, j = max(block.first, i + 1)
    cdef int64_t count = block.first + block.count - j
    if count > 0:
        memcpy(place_of(out, i, j), distances + (j - block.first), count * sizeof(double))


cdef void condense_one(void* context, int64_t query, int64_t row, double distance) noexcept nogil:
    cdef const Condensed* out = <const Condensed*>context
    if out.first_query + query < out.first_row + row:
        place_of(out, out.first_query + query, out.first_row + row)[0] = distance


cdef void condense(
    const Job* job, Workspace* space, Rows queries, Rows rows, Worker* worker
) noexcept nogil:
    rows = part(&rows, max(queries.first - rows.first, 0), rows.count)
    if rows.count <= 0:
        return
    cdef Condensed out = Condensed(job.out, job.rows.count, queries.first, rows.first)
    cdef double no_limit = INFINITY
    cdef Outlet outlet = Outlet(NULL, 0, &no_limit, condense_one, &out, NULL, NULL)
    queries = widened(job, queries, space.queries)
    rows = compare(&job.kernel, &queries, &rows, outlet, worker)
    scan(&space.scanner, &queries, &rows, condense_block, &out, worker)


cdef void pairwise_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    # Tasks that run together write rows far apart, so that they do not fault in the same pages.
    cdef int64_t batches = pieces(job.queries.count, job.queries_per_task)
    cdef Rows queries = part(
        &job.queries, task % batches * job.queries_per_task, job.queries_per_task
    )
    cdef Rows rows = part(&job.rows, task // batches * job.rows_per_task, job.rows_per_task)
    if job.is_condensed:
        condense(job, space, queries, rows, worker)
        return
    cdef Matrix out = Matrix(job.out + queries.first * job.rows.count, job.rows.count)
    queries = widened(job, queries, space.queries)
    rows = compare(&job.kernel, &queries, &rows, into(out.values + rows.first, out.stride), worker)
    scan(&space.scanner, &queries, &rows, store_distances, &out, worker)


cdef void paired_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef Rows query, row
    cdef int64_t i
    for i in range(task * job.rows_per_task, min((task + 1) * job.rows_per_task, job.rows.count)):
        query, row = widened(job, part(&job.queries, i, 1), space.queries), part(&job.rows, i, 1)
        if job.kernel.dense:
            measure_rows(&space.scanner, space.queries, &row, job.out + i)
        elif not stopped(worker):
            compare(&job.kernel, &query, &row, into(job.out + i, 1), worker)


cdef bint open_workspaces(Job* job, int team, Arena* arena) noexcept nogil:
    cdef int64_t i, width = widened_width(&job.kernel, &job.queries)
    job.workspaces = <Workspace*>take(arena, team * sizeof(Workspace))
    for i in range(0 if arena.failed else team):
        job.workspaces[i] = Workspace(
            new_scanner(job.kernel, job.rows.width, job.queries_per_task, arena),
            take_doubles(arena, job.queries_per_task * width),
        )
    return not arena.failed


cdef int run_job(Job* job, bint all_pairs, int64_t n_tasks, int team, report) except -1:
    cdef Arena arena = new_arena()
    try:
        if not open_workspaces(job, team, &arena):
            raise MemoryError()
        return run(pairwise_task if all_pairs else paired_task, job, n_tasks, team, report)
    finally:
        release(&arena)


cdef bint fill_alone(
    RawKernel kernel, Rows queries, Rows rows, bint all_pairs, double* out
) noexcept nogil:
    """On the caller's thread. False if memory ran out."""
    if queries.count == 0 or rows.count == 0:
        return True
    cdef int64_t batch = min(queries.count, queries_at_once(queries.width)) if all_pairs else 1
    cdef Job job = Job(kernel, queries, rows, out, batch, rows.count, NULL, False)
    cdef Arena arena = new_arena()
    cdef bint done = open_workspaces(&job, 1, &arena)
    if done and all_pairs:
        done = run_alone(pairwise_task, &job, pieces(queries.count, batch))
    elif done:
        done = run_alone(paired_task, &job, 1)
    release(&arena)
    return done


def fill_pairwise(Kernel kernel, queries, rows, out, threads, report, bint condensed=False):
    """Fill the C-contiguous float64 matrix `out`, or a vector with its part above the diagonal."""
    cdef Job job = Job(
        kernel.values(), rows_of(queries), rows_of(rows), <double*>address(out), 0, 0, NULL,
        condensed,
    )
    if job.queries.count == 0 or job.rows.count == 0:
        return
    cdef double pair_work = (job.rows.width + 8) * weight_of(kernel, &job.queries)
    cdef double work = pair_work * job.queries.count * job.rows.count
    threads = 1 if kernel.serial else threads
    cdef int team = team_size(threads, work, job.queries.count * job.rows.count)
    cdef int64_t batches = pieces(job.queries.count, queries_at_once(job.queries.width))
    job.queries_per_task = pieces(job.queries.count, batches)
    if condensed:  # Each batch measures half a square in vain.
        job.queries_per_task = min(job.queries_per_task, round_up(job.queries.count // 32 + 32, 8))
    cdef double task_work = min(WORK_PER_TASK, work if team == 1 else work / (4 * team))
    job.rows_per_task = round_up(<int64_t>(task_work / pair_work / job.queries_per_task) + 1, 32)
    if kernel.serial:
        job.queries_per_task, job.rows_per_task = min(job.queries_per_task, 8), job.rows.count
    elif job.kernel.compare:
        # Such a loop has more to set up, and fills wide panels.
        job.rows_per_task = round_up(job.rows_per_task, 512)
        batches = pieces(2 * team if team > 1 else 1, pieces(job.rows.count, job.rows_per_task))
        job.queries_per_task = min(job.queries_per_task, pieces(job.queries.count, batches))
    batches = pieces(job.queries.count, job.queries_per_task)
    run_job(&job, True, batches * pieces(job.rows.count, job.rows_per_task), team, report)


def fill_paired(Kernel kernel, queries, rows, out, threads, report, picks=None):
    """Fill the contiguous float64 vector `out`. `picks` chooses positions on both sides."""
    cdef Job job = Job(
        kernel.values(), rows_of(queries, picks), rows_of(rows, picks), <double*>address(out),
        1, 0, NULL, False,
    )
    cdef double pair_work = 4 * job.rows.width * weight_of(kernel, &job.queries) + 200
    job.rows_per_task = <int64_t>(WORK_PER_TASK / 32 / pair_work) + 1
    cdef int64_t n_tasks = pieces(job.rows.count, job.rows_per_task)
    cdef int team = team_size(1 if kernel.serial else threads, pair_work * job.rows.count, n_tasks)
    run_job(&job, False, n_tasks, team, report)
