"""Finds the nearest rows: splits the work over threads, and writes the collectors' results."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from .arena cimport Arena, new_arena, release, take, take_doubles, take_integers
from .batch cimport Batch, scan_for
from .collector cimport Collector, capacity_for, finish, new_collector, offer, tighten
from .csrc cimport Rows, Worker
from .measure cimport Distance, Measure
from .ordering cimport Entry
from .rows cimport address, doubles, new_doubles, new_integers, part, position, rows_of
from .scan cimport new_scanner, queries_at_once
from .screen.codes cimport Codes, Screen
from .screen.visit cimport Visitor, bytes_per_seeker, new_visitor, visit
from .sizes cimport clamp, pieces, round_up
from .team cimport run, team_size

from .screen.arrange import arrange

cdef enum:
    BATCH_BYTES = 16 << 20
    FEW_QUERIES = 32  # With fewer for each thread, the threads share the rows instead.


cdef struct Workspace:
    Batch batch
    Visitor visitor
    double* queries
    Entry* entries


cdef struct Search:
    Distance distance
    Rows rows
    const int64_t* ids
    const Codes* codes  # NULL for a scan.
    Rows queries
    const int64_t* order  # In which to take the queries; NULL for as they are.
    const int64_t* skips  # For each query, an id to leave out; or NULL.
    int64_t k
    int64_t batch_size
    int64_t n_shares  # Into which the rows are split.
    Entry* shared  # With several shares: k entries for each query and share.
    double* out_distances
    int64_t* out_ids
    Workspace* workspaces


cdef inline int64_t query_at(const Search* job, int64_t turn) noexcept nogil:
    return job.order[turn] if job.order else turn


cdef void write_result(Search* job, int64_t query, Collector* best, Worker* worker) noexcept nogil:
    cdef Entry entry
    cdef int64_t i
    finish(best, worker)
    for i in range(job.k):
        entry = best.entries[i] if i < best.count else Entry(INFINITY, -1)
        job.out_distances[query * job.k + i] = entry.key * job.distance.params.sign
        job.out_ids[query * job.k + i] = entry.id


cdef void write_share(Search* job, int64_t query, int64_t share, Collector* best) noexcept nogil:
    cdef Entry* out = job.shared + (query * job.n_shares + share) * job.k
    tighten(best)
    memcpy(out, best.entries, best.count * sizeof(Entry))
    if best.count < job.k:
        out[best.count].id = -1


cdef void merge_task(void* context, int64_t query, Worker* worker) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef Collector best = new_collector(job.workspaces[worker.index].entries, job.k, -1)
    cdef const Entry* entries
    cdef int64_t share, i
    for share in range(job.n_shares):
        entries = job.shared + (query * job.n_shares + share) * job.k
        for i in range(job.k):
            if entries[i].id < 0:
                break
            offer(&best, entries[i].key, entries[i].id)
    write_result(job, query, &best, worker)


cdef void search_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef Batch* batch = &space.batch
    cdef int64_t share = task % job.n_shares, first = task // job.n_shares * job.batch_size
    cdef int64_t i, query, count = min(job.batch_size, job.queries.count - first)
    cdef int64_t width = job.rows.width, rows_per_share = pieces(job.rows.count, job.n_shares)
    cdef Rows rows
    for i in range(count):
        query = query_at(job, first + i)
        rows = part(&job.queries, query, 1)
        job.distance.table.widen(&rows, space.queries + i * width, width)
        batch.collectors[i] = new_collector(
            space.entries + i * capacity_for(job.k), job.k, job.skips[query] if job.skips else -1
        )
    batch.queries = doubles(space.queries, count, width)
    batch.worker = worker
    if job.codes:
        visit(&space.visitor, batch, share, job.n_shares)
    else:
        rows = part(&job.rows, share * rows_per_share, rows_per_share)
        scan_for(batch, NULL, count, &rows)
    for i in range(count):
        if job.n_shares == 1:
            write_result(job, query_at(job, first + i), &batch.collectors[i], worker)
        else:
            write_share(job, query_at(job, first + i), share, &batch.collectors[i])


cdef int split_work(Search* job, threads) except -1:
    """Sets the size of a batch and the number of shares, and returns the number of threads."""
    cdef int64_t n_queries = job.queries.count, width = job.rows.width
    cdef int64_t query_bytes = capacity_for(job.k) * sizeof(Entry)
    cdef double work = <double>job.rows.count * (width + 8)
    if job.codes:
        query_bytes += bytes_per_seeker(job.codes, job.k)
        work /= 8
    work = (work + 500.0 * job.k) * n_queries
    cdef int team = team_size(threads, work, max(n_queries, job.rows.count))
    cdef int64_t largest = clamp(BATCH_BYTES // query_bytes, 1, queries_at_once(width))
    cdef int64_t n_batches = pieces(n_queries, largest)
    job.n_shares = 1
    if n_queries < FEW_QUERIES * team and n_batches < 4 * team:
        job.n_shares = clamp(job.rows.count // (1024 + 16 * job.k), 1, team)
    n_batches = round_up(n_batches, pieces(team, job.n_shares))
    job.batch_size = pieces(n_queries, n_batches)
    # Twelve queries fill the tiles of every kernel.
    if job.batch_size > 48:
        job.batch_size = min(round_up(job.batch_size, 12), largest)
    return min(team, pieces(n_queries, job.batch_size) * job.n_shares)


cdef Workspace new_workspace(const Search* job, Arena* arena) noexcept nogil:
    cdef Workspace space
    space.queries = take_doubles(arena, job.batch_size * job.rows.width)
    space.entries = <Entry*>take(arena, job.batch_size * capacity_for(job.k) * sizeof(Entry))
    space.batch.collectors = <Collector*>take(arena, job.batch_size * sizeof(Collector))
    space.batch.rows = job.rows
    space.batch.ids = job.ids
    space.batch.scanner = new_scanner(job.distance, job.rows.width, job.batch_size, arena)
    if job.codes:
        space.visitor = new_visitor(job.codes, job.batch_size, job.k, arena)
    return space


def nearest(
    Measure measure, matrix, ids, Screen screen, queries, picks, skips, int64_t k, threads, report
):
    """The distances and ids of the k nearest rows to each of `queries`, or to those at `picks`."""
    cdef Search job
    job.distance = measure.keys()
    job.rows = rows_of(matrix)
    job.ids = <const int64_t*>address(ids)
    job.codes = &screen.codes if screen is not None else <Codes*>NULL
    job.queries = rows_of(queries, picks)
    job.skips = <const int64_t*>address(skips)
    job.k = k
    distances, neighbours = new_doubles(job.queries.count, k), new_integers(job.queries.count, k)
    job.out_distances = <double*>address(distances)
    job.out_ids = <int64_t*>address(neighbours)
    if job.queries.count == 0 or k == 0:
        return distances, neighbours

    cdef int i, team = split_work(&job, threads)
    order = None
    if job.codes and job.codes.tree.splits_space and job.queries.count > FEW_QUERIES:
        order = arrange(screen.regions, queries, picks, True, threads, None)[0]["index"].copy()
    job.order = <const int64_t*>address(order)
    cdef Arena arena = new_arena()
    try:
        job.workspaces = <Workspace*>take(&arena, team * sizeof(Workspace))
        for i in range(0 if arena.failed else team):
            job.workspaces[i] = new_workspace(&job, &arena)
        if job.n_shares > 1:
            job.shared = <Entry*>take(&arena, job.queries.count * job.n_shares * k * sizeof(Entry))
        if arena.failed:
            raise MemoryError()
        run(search_task, &job, pieces(job.queries.count, job.batch_size) * job.n_shares, team, report)
        if job.n_shares > 1:
            run(merge_task, &job, job.queries.count, 1, None)
    finally:
        release(&arena)
    return distances, neighbours
