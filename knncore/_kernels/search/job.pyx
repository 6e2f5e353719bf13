"""Splits a search into batches of queries and shares of the rows. Nothing here needs the GIL."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport free

from ..memory.arena cimport new_arena, release, take, take_doubles, take_integers
from ..selection.collector cimport (
    ALL_WITHIN, COUNT_WITHIN, OUT_OF_MEMORY, Collector, capacity_for, finish, nearest_collector,
    restart,
)
from ..csrc cimport prefetch
from ..distances.kernel cimport widened_width
from ..selection.ordering cimport Entry
from ..selection.results cimport buffer_entries, write, write_merged
from ..memory.rows cimport doubles, picked, position
from ..distances.scan cimport new_scanner, queries_at_once
from ..memory.sizes cimport clamp, pieces, round_up
from .source cimport bytes_per_query, feed, prepare

cdef enum:
    BATCH_BYTES = 16 << 20


cdef Search new_search(
    RawKernel kernel, RawSource* ways, int64_t n_ways, Rows queries, int64_t k
) noexcept nogil:
    """With k = 0, it finds everything within the limit."""
    cdef double sign = kernel.params.sign
    return Search(
        kernel=kernel, ways=ways, n_ways=n_ways, queries=queries, order=NULL, limits=NULL,
        limit=INFINITY * sign, own_ids=NULL, above_own=False, counts_only=False, budget=INT64_MAX,
        batch_size=1, n_shares=1, found=NULL, results=Results(sign, k, NULL, NULL, NULL),
        workspaces=NULL, n_workspaces=0,
    )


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
    if widened_width(&job.kernel, &job.queries):
        job.kernel.table.widen(&space.batch.queries, space.queries, job.queries.width)
        space.batch.queries = doubles(space.queries, count, job.queries.width)


cdef void search_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef int64_t share = task % job.n_shares, first = task // job.n_shares * job.batch_size
    cdef int64_t i, ahead, count = min(job.batch_size, job.queries.count - first)
    cdef Collector* best
    if job.budget < 0:
        return
    start_batch(job, space, first, count)
    space.batch.worker = worker
    feed(&space.batch, space.numbers, job.ways, space.scratch, job.n_ways, share, job.n_shares)
    for i in range(count):
        best = &space.batch.collectors[i]
        finish(best)
        if job.found:
            job.found[space.numbers[i] * job.n_shares + share] = buffer_entries(&space.buffer, best)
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
        write_merged(&job.results, query, job.found + query * job.n_shares, job.n_shares, best)


cdef int64_t divisible_rows(const Search* job) noexcept nogil:
    """The number of rows that threads can share."""
    cdef int64_t i, count = 0
    for i in range(job.n_ways):
        if job.ways[i].points == NULL and job.ways[i].list_starts == NULL:
            count += job.ways[i].segment.rows.count
    return count


cdef int split_work(Search* job, int team, int64_t most_queries) noexcept nogil:
    """Sets the size of a batch and the number of shares. Returns how many threads have work."""
    cdef int64_t i, n_queries = job.queries.count, k = job.results.k
    cdef int64_t query_bytes = (capacity_for(k) + 1) * sizeof(Entry)
    for i in range(job.n_ways):
        query_bytes += bytes_per_query(&job.ways[i], k)
    cdef int64_t largest = clamp(BATCH_BYTES // query_bytes, 1, queries_at_once(job.queries.width))
    largest = min(largest, most_queries)
    cdef int64_t n_batches = pieces(n_queries, largest)
    if n_queries < FEW_QUERIES * team and n_batches == 1:
        job.n_shares = clamp(divisible_rows(job) // (1024 + 16 * k), 1, team)
    n_batches = round_up(n_batches, pieces(team, job.n_shares))
    job.batch_size = pieces(n_queries, n_batches)
    # Twelve queries fill the tiles of every kernel.
    if job.batch_size > 48:
        job.batch_size = min(round_up(job.batch_size, 12), largest)
    return min(team, pieces(n_queries, job.batch_size) * job.n_shares)


cdef void open_workspace(Search* job, Workspace* space) noexcept nogil:
    """Whether it worked or not, the workspace can be closed."""
    cdef Arena* arena = &space.arena
    cdef int64_t i, size = job.batch_size, k = job.results.k, width = job.queries.width
    arena[0] = new_arena()
    space.buffer = EntryBuffer(arena, NULL, 0, 0)
    space.queries = take_doubles(arena, size * widened_width(&job.kernel, &job.queries))
    space.numbers = take_integers(arena, 2 * size)
    space.positions = space.numbers + size
    space.batch.scanner = new_scanner(job.kernel, width, size, arena)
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
            collectors[i].budget = &job.budget
            collectors[i].kind = COUNT_WITHIN if job.counts_only else ALL_WITHIN


cdef void close_workspace(const Search* job, Workspace* space) noexcept nogil:
    cdef int64_t i
    for i in range(job.batch_size if job.results.k == 0 and space.batch.collectors else 0):
        free(space.batch.collectors[i].entries)
    release(&space.arena)


cdef bint open_search(Search* job, int team, Arena* arena) noexcept nogil:
    """False if memory ran out. Either way, the search must be closed before `arena` is released."""
    if job.results.k == 0 or job.n_shares > 1:
        job.found = <Found*>take(arena, job.queries.count * job.n_shares * sizeof(Found))
    job.workspaces = <Workspace*>take(arena, team * sizeof(Workspace))
    while job.n_workspaces < team and not arena.failed:
        open_workspace(job, &job.workspaces[job.n_workspaces])
        job.n_workspaces += 1
    return not (arena.failed or ran_out_of_memory(job))


cdef void close_search(Search* job) noexcept nogil:
    while job.n_workspaces:
        job.n_workspaces -= 1
        close_workspace(job, &job.workspaces[job.n_workspaces])


cdef bint ran_out_of_memory(const Search* job) noexcept nogil:
    cdef int64_t i, j
    for i in range(job.n_workspaces):
        if job.workspaces[i].arena.failed:
            return True
        for j in range(job.batch_size if job.results.k == 0 else 0):
            if job.workspaces[i].batch.collectors[j].kind == OUT_OF_MEMORY:
                return True
    return job.budget < 0


cdef void count_found(const Search* job, int64_t* offsets) noexcept nogil:
    """Sets where each query's neighbours start in a flat result, and then where they all end."""
    cdef int64_t query, share
    offsets[0] = 0
    for query in range(job.queries.count):
        offsets[query + 1] = offsets[query]
        for share in range(job.n_shares):
            offsets[query + 1] += job.found[query * job.n_shares + share].count
