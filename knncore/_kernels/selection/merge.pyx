"""Joins the neighbours that several shards found."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t

from ..csrc cimport Worker
from ..memory.arena cimport Arena, new_arena, release, take, take_integers
from ..memory.rows cimport address, new_doubles, new_integers
from ..memory.sizes cimport pieces
from ..threads.team cimport run, team_size
from .ordering cimport Entry, select_first, sort_entries
from .results cimport Found, Results, write

cdef enum:
    ENTRIES_PER_TASK = 1 << 15


cdef struct Part:
    const double* distances
    const int64_t* ids
    int64_t width


cdef struct Merging:
    Part* parts
    int64_t n_parts
    int64_t n_queries
    int64_t queries_per_task
    Results results
    int64_t room  # For the entries of one query.
    Entry* entries  # That many for each worker.
    int64_t* faults  # The first query at fault that each worker met.


cdef int64_t gather(const Merging* job, int64_t query, bint trims, Entry* entries) noexcept nogil:
    """Lists the entries that may be wanted. -1 if a part has NaN, or is not in order."""
    cdef int64_t i, j, count = 0, k = job.results.k, own
    cdef double key, last, limit = INFINITY
    cdef const Part* part
    for i in range(job.n_parts):
        part, last, own = &job.parts[i], -INFINITY, 0
        for j in range(query * part.width, (query + 1) * part.width):
            if part.ids[j] >= 0:
                key = part.distances[j] * job.results.sign
                if not key >= last:
                    return -1
                entries[count] = Entry(key, part.ids[j])
                count += key <= limit
                last, own = key, own + 1
                if trims and own == k:
                    limit = min(limit, key)
        if trims and count >= 2 * k:
            select_first(entries, count, k)
            count, limit = k, entries[k - 1].key
    return count


cdef int64_t without_repeats(Entry* entries, int64_t count) noexcept nogil:
    cdef int64_t i, kept = min(count, 1)
    for i in range(1, count):
        entries[kept] = entries[i]
        kept += entries[i].id != entries[kept - 1].id or entries[i].key != entries[kept - 1].key
    return kept


cdef bint merge_query(const Merging* job, int64_t query, Entry* entries) noexcept nogil:
    cdef int64_t i, distinct, count = gather(job, query, True, entries)
    if count < 0:
        return False
    sort_entries(entries, count)
    count = min(count, job.results.k)
    distinct = without_repeats(entries, count)
    if distinct < count:  # Shards overlap, so trimming may have lost some.
        count = gather(job, query, False, entries)
        sort_entries(entries, count)
        count = min(without_repeats(entries, count), job.results.k)
    write(&job.results, query, Found(entries, count))
    for i in range(count):
        entries[i].key = entries[i].id
    sort_entries(entries, count)
    return without_repeats(entries, count) == count


cdef void merge_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const Merging* job = <Merging*>context
    cdef int64_t query, first = task * job.queries_per_task
    for query in range(first, min(first + job.queries_per_task, job.n_queries)):
        if not merge_query(job, query, job.entries + worker.index * job.room):
            job.faults[worker.index] = min(job.faults[worker.index], query)
            return


def merge_parts(parts, int64_t k, bint largest, threads, report):
    """Each query's first k distinct entries, and the first query at fault or -1.

    The parts are pairs of contiguous matrices. A query is at fault if a part has NaN or is out of
    order, or if its result would have one id at two distances.
    """
    cdef Merging job
    job.n_parts, job.n_queries = len(parts), len(parts[0][0])
    job.room = sum([ids.shape[1] for _, ids in parts]) + 4  # Workers share no cache line.
    job.queries_per_task = pieces(ENTRIES_PER_TASK, job.room + k)
    distances, ids = new_doubles(job.n_queries, k), new_integers(job.n_queries, k)
    job.results = Results(
        -1 if largest else 1, k, NULL, <double*>address(distances), <int64_t*>address(ids), NULL
    )
    cdef int64_t i, fault = INT64_MAX, n_tasks = pieces(job.n_queries, job.queries_per_task)
    cdef int team = team_size(threads, (20.0 * job.room + 200.0 * k) * job.n_queries, n_tasks)
    cdef Arena arena = new_arena()
    try:
        job.parts = <Part*>take(&arena, job.n_parts * sizeof(Part))
        job.entries = <Entry*>take(&arena, team * job.room * sizeof(Entry))
        job.faults = take_integers(&arena, team)
        if arena.failed:
            raise MemoryError()
        for i, (keys, numbers) in enumerate(parts):
            job.parts[i] = Part(
                <const double*>address(keys), <const int64_t*>address(numbers), keys.shape[1]
            )
        for i in range(team):
            job.faults[i] = INT64_MAX
        run(merge_task, &job, n_tasks, team, report)
        for i in range(team):
            fault = min(fault, job.faults[i])
    finally:
        release(&arena)
    return distances, ids, -1 if fault == INT64_MAX else fault
