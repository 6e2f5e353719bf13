"""Runs a search for Python, and gives its results as arrays."""

from libc.stdint cimport INT64_MAX, int32_t, int64_t

from ..distances.kernel cimport Kernel, weight_of
from ..memory.arena cimport take
from ..memory.rows cimport address, new_doubles, new_integers, rows_of
from ..selection.bins cimport Bins, Weight
from ..selection.collector cimport (
    BINNED, COUNT, NEAREST, PER_GROUP, WITHIN, WITHIN_BY_ID, CollectorType, fills_matrix,
    keeps_entries,
)
from ..selection.ordering cimport Entry
from ..threads.team cimport Watch, new_watch, team_size
from .job cimport (
    Search, close_search, collect, fill_offsets, has_weights, new_search, shared_rows,
    write_results,
)
from .source cimport RawSource, Source

import numpy as np

cdef dict COLLECTORS = {
    "nearest": NEAREST, "per group": PER_GROUP, "within": WITHIN, "within by id": WITHIN_BY_ID,
    "pairs": WITHIN, "count": COUNT, "binned": BINNED,
}


cdef int choose_team(Search* job, Kernel kernel, threads) except -1:
    cdef int64_t i, n_queries = job.queries.count
    cdef double work = 0
    if kernel.serial or n_queries == 0:
        job.largest_batch = 8
        return 1
    for i in range(job.n_sources):
        work += job.sources[i].functions.work_per_query(&job.sources[i], n_queries)
    work = work * weight_of(kernel, &job.queries) + 500.0 * job.results.k
    return team_size(threads, work * n_queries, max(n_queries, shared_rows(job)))


cdef int require(bint done, const Search* job, Watch watch) except -1:
    watch.finish(job.team)
    if not done:
        is_fixed = fills_matrix(job.collector)
        remedy = "Pass the queries in batches" if is_fixed else "Lower the radius"
        raise MemoryError(f"The search ran out of memory. {remedy}.")
    return 0


cdef tuple run_search(Search* job, Watch watch):
    cdef int64_t n_queries = job.queries.count, k = job.results.k
    cdef bint done
    distances = ids = offsets = None
    if fills_matrix(job.collector):
        distances, ids = new_doubles(n_queries, k), new_integers(n_queries, k)
        job.results.distances, job.results.ids = <double*>address(distances), <int64_t*>address(ids)
    with nogil:
        done = collect(job, &watch.host)
    require(done, job, watch)
    if not fills_matrix(job.collector):
        offsets = np.empty(n_queries + 1, np.int64)
        fill_offsets(job, <int64_t*>address(offsets))
        if not keeps_entries(job.collector):
            return None, None, offsets
        job.results.offsets = <const int64_t*>address(offsets)
        distances = np.empty(job.results.offsets[n_queries])
        ids = np.empty(distances.shape + (2,) * (job.results.own_ids != NULL), np.int64)
        job.results.distances, job.results.ids = <double*>address(distances), <int64_t*>address(ids)
    if job.found:
        with nogil:
            done = write_results(job, &watch.host)
        require(done, job, watch)
    return distances, ids, offsets


cdef object run_binned(Search* job, radii, Watch watch):
    cdef bint done
    edges = radii * job.results.sign
    # Threads write to different cache lines.
    job.bins_stride = len(edges) + (0 if has_weights(job) else 8)
    height = job.queries.count if has_weights(job) else job.team
    totals = np.zeros((height, job.bins_stride, 2), np.int64)
    job.bins = Bins(<const double*>address(edges), len(edges), <Weight*>address(totals))
    with nogil:
        done = collect(job, &watch.host)
    require(done, job, watch)
    return totals[:, :len(edges)]


def find(
    Kernel kernel, list sources, str collector, int64_t k, queries, limit, threads, report,
    int64_t memory=INT64_MAX,
):
    """Returns (distances, ids, offsets), with None for those that the collector does not give.

    `queries` is a `Queries`. `limit` is None, a float, or an array with one for each query.
    Results whose size is not fixed may take up to `memory` bytes. "pairs" is "within", with each
    query's own id before each id that it finds.

    For "binned" the limit is an array of radii, nearest first. It returns the bins' totals, of
    shape (threads or queries, bins, 2), as `Search.bins` has them.
    """
    rows, picks, own_ids, above_own, excluded, spans, own_groups, per_group = queries
    cdef Search job = new_search(
        kernel.keys(), NULL, len(sources), rows_of(rows, picks),
        <CollectorType>COLLECTORS[collector], k,
    )
    if isinstance(limit, float):
        job.limit = limit
    elif job.collector == BINNED:
        job.limit = limit[len(limit) - 1]
    else:
        job.limits = <const double*>address(limit)
    job.own_ids, job.above_own = <const int64_t*>address(own_ids), above_own
    job.results.own_ids = job.own_ids if collector == "pairs" else NULL
    job.excluded, job.spans = <const int64_t*>address(excluded), <const int64_t*>address(spans)
    job.own_groups, job.per_group = <const int32_t*>address(own_groups), per_group
    job.budget = memory // sizeof(Entry)
    cdef RawSource* raw = <RawSource*>take(&job.arena, job.n_sources * sizeof(RawSource))
    cdef int i
    try:
        if job.arena.failed:
            raise MemoryError()
        for i in range(job.n_sources):
            (<Source?>sources[i]).expect(job.queries.count)
            if own_groups is not None:
                sources[i].expect_own_groups(job.queries.count)
            raw[i] = (<Source>sources[i]).raw
        job.sources = raw
        job.team = choose_team(&job, kernel, threads)
        if job.collector == BINNED:
            return run_binned(&job, limit, new_watch(report))
        return run_search(&job, new_watch(report))
    finally:
        close_search(&job)
