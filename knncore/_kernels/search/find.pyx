"""Runs a search on a team of threads, and gives its results as arrays."""

from libc.stdint cimport INT64_MAX, int64_t

from ..memory.arena cimport Arena, new_arena, release, take
from ..geometry.arrange cimport Division, arrange
from ..distances.kernel cimport Kernel, weight_of
from ..selection.ordering cimport Entry
from ..memory.rows cimport address, new_doubles, new_integers, rows_of
from .job cimport (
    FEW_QUERIES, Search, close_search, count_found, divisible_rows, new_search, open_search,
    ran_out_of_memory, search_task, split_work, write_task,
)
from ..memory.sizes cimport pieces
from .source cimport Source, RawSource, has_division, work_per_query
from ..threads.team cimport run, team_size

import numpy as np


cdef int share_out(Search* job, Kernel kernel, threads) except -1:
    """Returns the number of threads."""
    if kernel.serial:
        return split_work(job, 1, 8)
    cdef int64_t i, n_queries = job.queries.count
    cdef double work = 500.0 * job.results.k
    for i in range(job.n_ways):
        work += work_per_query(&job.ways[i], n_queries) * weight_of(kernel, &job.queries)
    cdef int team = team_size(threads, work * n_queries, max(n_queries, divisible_rows(job)))
    return split_work(job, team, INT64_MAX)


cdef int require(bint had_memory, int64_t k) except -1:
    if not had_memory:
        remedy = "Pass the queries in batches" if k else "Lower the radius"
        raise MemoryError(f"The search ran out of memory. {remedy}.")
    return 0


cdef tuple run_search(Search* job, int team, report):
    cdef int64_t k = job.results.k, n_batches = pieces(job.queries.count, job.batch_size)
    distances = ids = offsets = None
    if k:
        distances, ids = new_doubles(job.queries.count, k), new_integers(job.queries.count, k)
        job.results.distances = <double*>address(distances)
        job.results.ids = <int64_t*>address(ids)
    run(search_task, job, n_batches * job.n_shares, team, report)
    require(not ran_out_of_memory(job), k)
    if k == 0:
        offsets = np.empty(job.queries.count + 1, np.int64)
        count_found(job, <int64_t*>address(offsets))
        if job.counts_only:
            return None, None, offsets
        job.results.offsets = <const int64_t*>address(offsets)
        distances = np.empty(job.results.offsets[job.queries.count])
        ids = np.empty(len(distances), np.int64)
        job.results.distances = <double*>address(distances)
        job.results.ids = <int64_t*>address(ids)
    if job.found:
        run(write_task, job, n_batches, min(team, max(n_batches, 1)), None)
        require(not ran_out_of_memory(job), k)
    return distances, ids, offsets


def find(
    Kernel kernel, sources, queries, picks, int64_t k, limit, threads, report, own_ids=None,
    bint above_own=False, bint counts_only=False, int64_t memory=INT64_MAX,
):
    """Searches for `queries`, or those at `picks`, and returns (distances, ids, offsets).

    With k above 0, the first two are matrices. With k = 0 they are flat, and hold everything within
    `limit`, which is None, a float, or an array with one for each query. They may then take up
    to `memory` bytes.
    """
    cdef Search job = new_search(kernel.keys(), NULL, len(sources), rows_of(queries, picks), k)
    if isinstance(limit, float):
        job.limit = limit
    else:
        job.limits = <const double*>address(limit)
    job.own_ids = <const int64_t*>address(own_ids)
    job.above_own = above_own
    job.counts_only = counts_only
    job.budget = memory // sizeof(Entry)
    cdef int i, team = 1
    cdef Division division
    cdef Arena arena = new_arena()
    try:
        job.ways = <RawSource*>take(&arena, job.n_ways * sizeof(RawSource))
        require(not arena.failed, k)
        for i in range(job.n_ways):
            (<Source?>sources[i]).expect(job.queries.count)
            job.ways[i] = (<Source>sources[i]).way
        order = None
        if job.queries.count:
            team = share_out(&job, kernel, threads)
        if job.queries.count > FEW_QUERIES and job.n_ways and has_division(job.ways, &division):
            order = arrange(division, queries, picks, True, threads, None)[0]
        job.order = <const int64_t*>address(order)
        require(open_search(&job, team, &arena), k)
        return run_search(&job, team, report)
    finally:
        close_search(&job)
        release(&arena)
