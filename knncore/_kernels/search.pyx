"""Splits a search into batches of queries and shares of the rows, and runs it."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from .arena cimport Arena, new_arena, release, take, take_doubles, take_integers
from .batch cimport Batch
from .collector cimport (
    ALL_WITHIN, COUNT_WITHIN, OUT_OF_MEMORY, Collector, capacity_for, finish, nearest_collector,
    restart,
)
from .csrc cimport Rows, Worker, prefetch
from .measure cimport Distance, Measure, weight_of, widened_width
from .ordering cimport Entry
from .results cimport Found, Results, Shelf, shelve, write, write_merged
from .rows cimport address, doubles, new_doubles, new_integers, picked, position, rows_of
from .scan cimport new_scanner, queries_at_once
from .sizes cimport clamp, pieces, round_up
from .source cimport (
    Scratch, Source, Way, bytes_per_query, feed, order_of_queries, prepare, work_per_query,
)
from .team cimport run, team_size

import numpy as np

cdef enum:
    BATCH_BYTES = 16 << 20
    FEW_QUERIES = 32  # With fewer for each thread, the threads share the rows instead.


cdef struct Workspace:
    Arena arena
    Batch batch
    Scratch* scratch  # For each way.
    double* queries
    int64_t* numbers  # Of the batch's queries, among all.
    int64_t* positions
    Shelf shelf


cdef struct Search:
    Distance distance
    Way* ways
    int64_t n_ways
    Rows queries
    const int64_t* order  # In which to take the queries; NULL for as they are.
    const double* limits  # For each query, or NULL if they share `limit`.
    double limit
    const int64_t* own_ids  # For each query, an id to leave out; or NULL.
    bint above_own  # Whether to leave out all lower ids too.
    bint counts_only
    int64_t batch_size
    int64_t n_shares
    Found* found  # For each query and share; NULL if results are written at once.
    Results results
    Workspace* workspaces


cdef void start_batch(Search* job, Workspace* space, int64_t first, int64_t count) noexcept nogil:
    cdef Collector* best
    cdef int64_t i, query
    for i in range(count):
        query = space.numbers[i] = job.order[first + i] if job.order else first + i
        space.positions[i] = position(&job.queries, query)
        best = &space.batch.collectors[i]
        restart(best, (job.limits[query] if job.limits else job.limit) * job.results.sign)
        if job.own_ids:
            best.last_skipped = job.own_ids[query]
            best.first_skipped = 0 if job.above_own else best.last_skipped
    space.batch.queries = picked(&job.queries, space.positions, count)
    if widened_width(&job.distance, &job.queries):
        job.distance.table.widen(&space.batch.queries, space.queries, job.queries.width)
        space.batch.queries = doubles(space.queries, count, job.queries.width)


cdef void search_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef int64_t share = task % job.n_shares, first = task // job.n_shares * job.batch_size
    cdef int64_t i, ahead, count = min(job.batch_size, job.queries.count - first)
    cdef Collector* best
    start_batch(job, space, first, count)
    space.batch.worker = worker
    feed(&space.batch, space.numbers, job.ways, space.scratch, job.n_ways, share, job.n_shares)
    for i in range(count):
        best = &space.batch.collectors[i]
        finish(best, worker)
        if job.found:
            job.found[space.numbers[i] * job.n_shares + share] = shelve(&space.shelf, best)
            continue
        # Queries in spatial order write all over the result.
        ahead = space.numbers[min(i + 6, count - 1)] * best.k
        prefetch(job.results.distances + ahead, 1)
        prefetch(job.results.distances + ahead + best.k - 1, 1)
        prefetch(job.results.ids + ahead, 1)
        prefetch(job.results.ids + ahead + best.k - 1, 1)
        write(&job.results, space.numbers[i], Found(best.entries, best.count))


cdef void write_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef Collector* best = job.workspaces[worker.index].batch.collectors
    cdef int64_t query, ahead, first = task * job.batch_size
    for query in range(first, min(first + job.batch_size, job.queries.count)):
        ahead = min(query + 8, job.queries.count - 1)
        prefetch(job.found[ahead * job.n_shares].entries, 0)
        write_merged(
            &job.results, query, job.found + query * job.n_shares, job.n_shares, best, worker
        )


cdef int split_work(Search* job, Measure measure, threads) except -1:
    """Sets the size of a batch and the number of shares, and returns the number of threads."""
    cdef int64_t i, n_queries = job.queries.count, k = job.results.k
    cdef int64_t divisible_rows = 0, query_bytes = (capacity_for(k) + 1) * sizeof(Entry)
    cdef double work = 500.0 * k
    for i in range(job.n_ways):
        work += work_per_query(&job.ways[i], n_queries) * weight_of(measure, &job.queries)
        query_bytes += bytes_per_query(&job.ways[i], k)
        if job.ways[i].points == NULL and job.ways[i].list_starts == NULL:
            divisible_rows += job.ways[i].members.rows.count
    cdef int team = team_size(threads, work * n_queries, max(n_queries, divisible_rows))
    cdef int64_t largest = clamp(BATCH_BYTES // query_bytes, 1, queries_at_once(job.queries.width))
    if measure.serial:
        team, largest = 1, min(largest, 8)
    cdef int64_t n_batches = pieces(n_queries, largest)
    job.n_shares = 1
    if n_queries < FEW_QUERIES * team and n_batches == 1:
        job.n_shares = clamp(divisible_rows // (1024 + 16 * k), 1, team)
    n_batches = round_up(n_batches, pieces(team, job.n_shares))
    job.batch_size = pieces(n_queries, n_batches)
    # Twelve queries fill the tiles of every kernel.
    if job.batch_size > 48:
        job.batch_size = min(round_up(job.batch_size, 12), largest)
    return min(team, pieces(n_queries, job.batch_size) * job.n_shares)


cdef void open_workspace(const Search* job, Workspace* space) noexcept nogil:
    """Whether it worked or not, the workspace can be closed."""
    cdef Arena* arena = &space.arena
    cdef int64_t i, size = job.batch_size, k = job.results.k, width = job.queries.width
    arena[0] = new_arena()
    space.shelf = Shelf(arena, NULL, 0, 0)
    space.queries = take_doubles(arena, size * widened_width(&job.distance, &job.queries))
    space.numbers = take_integers(arena, 2 * size)
    space.positions = space.numbers + size
    space.batch.scanner = new_scanner(job.distance, width, size, arena)
    space.scratch = <Scratch*>take(arena, job.n_ways * sizeof(Scratch))
    for i in range(0 if arena.failed else job.n_ways):
        prepare(&space.scratch[i], &job.ways[i], size, k, arena)
    cdef Entry* entries = <Entry*>take(arena, size * capacity_for(k) * sizeof(Entry))
    cdef Collector* collectors = <Collector*>take(arena, size * sizeof(Collector))
    space.batch.collectors = collectors
    for i in range(size if collectors else 0):
        collectors[i] = nearest_collector(entries + i * capacity_for(k), k)
        if k == 0:
            collectors[i].entries = NULL
            collectors[i].kind = COUNT_WITHIN if job.counts_only else ALL_WITHIN


cdef void close_workspace(const Search* job, Workspace* space) noexcept nogil:
    cdef int64_t i
    for i in range(job.batch_size if job.results.k == 0 and space.batch.collectors else 0):
        free(space.batch.collectors[i].entries)
    release(&space.arena)


cdef int require_no_failure(const Search* job, int team) except -1:
    cdef int64_t i, j
    for i in range(team):
        if job.workspaces[i].arena.failed:
            raise MemoryError("The search ran out of memory. Pass the queries in batches.")
        for j in range(job.batch_size if job.results.k == 0 else 0):
            if job.workspaces[i].batch.collectors[j].kind == OUT_OF_MEMORY:
                raise MemoryError("The search ran out of memory. Lower the radius.")
    return 0


cdef object offsets_of(const Search* job):
    offsets = np.zeros(job.queries.count + 1, np.int64)
    cdef int64_t* out = <int64_t*>address(offsets)
    cdef int64_t query, share
    for query in range(job.queries.count):
        out[query + 1] = out[query]
        for share in range(job.n_shares):
            out[query + 1] += job.found[query * job.n_shares + share].count
    return offsets


cdef tuple run_search(Search* job, int team, report):
    cdef int64_t k = job.results.k, n_batches = pieces(job.queries.count, job.batch_size)
    distances = ids = offsets = None
    if k:
        distances, ids = new_doubles(job.queries.count, k), new_integers(job.queries.count, k)
        job.results.distances = <double*>address(distances)
        job.results.ids = <int64_t*>address(ids)
    require_no_failure(job, team)
    run(search_task, job, n_batches * job.n_shares, team, report)
    require_no_failure(job, team)
    if k == 0:
        offsets = offsets_of(job)
        if job.counts_only:
            return None, None, offsets
        job.results.offsets = <const int64_t*>address(offsets)
        distances = np.empty(job.results.offsets[job.queries.count])
        ids = np.empty(len(distances), np.int64)
        job.results.distances = <double*>address(distances)
        job.results.ids = <int64_t*>address(ids)
    if job.found:
        run(write_task, job, n_batches, min(team, max(n_batches, 1)), None)
        require_no_failure(job, team)
    return distances, ids, offsets


def find(
    Measure measure, sources, queries, picks, int64_t k, limit, threads, report, own_ids=None,
    bint above_own=False, bint counts_only=False,
):
    """Searches for `queries`, or those at `picks`, and returns (distances, ids, offsets).

    With k above 0, the first two are matrices. With k = 0 they are flat, and hold everything within
    `limit`, which is None, a float, or an array with one for each query.
    """
    cdef Search job
    job.distance = measure.keys()
    job.queries = rows_of(queries, picks)
    job.limits = NULL
    if limit is None or isinstance(limit, float):
        job.limit = INFINITY * measure.sign if limit is None else limit
    else:
        job.limits = <const double*>address(limit)
    job.own_ids = <const int64_t*>address(own_ids)
    job.above_own = above_own
    job.counts_only = counts_only
    job.results = Results(measure.sign, k, NULL, NULL, NULL)
    job.n_ways = len(sources)
    job.batch_size = job.n_shares = 1
    job.found = NULL
    cdef int i, opened = 0, team = 1
    cdef Arena arena = new_arena()
    try:
        job.ways = <Way*>take(&arena, job.n_ways * sizeof(Way))
        for i in range(0 if arena.failed else job.n_ways):
            (<Source?>sources[i]).expect(job.queries.count)
            job.ways[i] = (<Source>sources[i]).way
        order = None
        if job.queries.count and not arena.failed:
            team = split_work(&job, measure, threads)
            if job.n_ways and job.queries.count > FEW_QUERIES:
                order = order_of_queries(job.ways, queries, picks, threads)
        job.order = <const int64_t*>address(order)
        if k == 0 or job.n_shares > 1:
            job.found = <Found*>take(&arena, job.queries.count * job.n_shares * sizeof(Found))
        job.workspaces = <Workspace*>take(&arena, team * sizeof(Workspace))
        if arena.failed:
            raise MemoryError("The search ran out of memory. Pass the queries in batches.")
        for opened in range(1, team + 1):
            open_workspace(&job, &job.workspaces[opened - 1])
        return run_search(&job, team, report)
    finally:
        for i in range(opened):
            close_workspace(&job, &job.workspaces[i])
        release(&arena)
