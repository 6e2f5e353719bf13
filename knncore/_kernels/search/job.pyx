"""Splits a search into batches of queries and shares of the rows. Nothing here needs the GIL."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX
from libc.string cimport memset

from ..csrc cimport Task, Worker, prefetch
from ..distances.kernel cimport widened_width
from ..distances.scan cimport new_scanner, queries_at_once
from ..geometry.points cimport Division
from ..memory.arena cimport new_arena, release, take, take_doubles, take_integers
from ..memory.rows cimport doubles, part, picked, position
from ..memory.sizes cimport clamp, pieces, round_up
from ..selection.bins cimport Bins
from ..selection.collector cimport (
    BINNED, Collector, capacity_for, close_collector, fills_matrix, finish, new_collector, restart,
)
from ..selection.ordering cimport Entry
from ..selection.results cimport buffer_entries, write, write_merged
from ..threads.team cimport check_in, run_for
from .queries cimport copy_record, map_queries, new_mapped_queries, record_bytes
from .source cimport FIRST_ROUND, LAST_ROUND, ONLY_ROUND, Round, Turn

cdef enum:
    FEW_QUERIES = 32  # With fewer for each thread, the threads share the rows instead.
    BATCH_BYTES = 16 << 20
    WINDOW_BYTES = 24 << 20
    WINDOW_BYTES_PER_ROW = 10  # Ordering pays only if queries lie densely among the rows.


cdef Search new_search(
    RawKernel kernel, const RawSource* sources, int64_t n_sources, Rows queries,
    CollectorType collector, int64_t k,
) noexcept nogil:
    """Whatever happens next, it must be closed."""
    cdef double sign = kernel.params.sign
    return Search(
        kernel=kernel, sources=sources, n_sources=n_sources, queries=queries, collector=collector,
        results=Results(sign, k, NULL, NULL, NULL, NULL), limits=NULL, limit=INFINITY * sign,
        own_ids=NULL, above_own=False, excluded=NULL, spans=NULL, own_groups=NULL, per_group=0,
        bins=Bins(NULL, 0, NULL), bins_stride=0, budget=INT64_MAX, largest_batch=INT64_MAX, team=1,
        arena=new_arena(), window=Window(0, queries.count, NULL, NULL, NULL, NULL), batch_size=1,
        n_shares=1, found=NULL, shared_limits=NULL, workspaces=NULL, n_workspaces=0,
    )


# ---- Planning ----

cdef int64_t shared_rows(const Search* job) noexcept nogil:
    """The number of rows that threads can split among them."""
    cdef int64_t i, count = 0
    for i in range(job.n_sources):
        count += job.sources[i].functions.shares_rows * job.sources[i].segment.rows.count
    return count


cdef void open_window(Search* job) noexcept nogil:
    cdef const RawSource* first = job.sources
    cdef int64_t size, room, n_queries = job.queries.count
    if job.n_sources and first.query_order:
        job.window.order = <int64_t*>first.query_order
    elif n_queries > FEW_QUERIES and job.n_sources and first.division.locate:
        room = max(<int64_t>WINDOW_BYTES, WINDOW_BYTES_PER_ROW * first.segment.rows.count)
        size = pieces(n_queries, pieces(n_queries * record_bytes(first), room))
        job.window = Window(
            0, size, <char*>take(&job.arena, size * record_bytes(first)),
            take_integers(&job.arena, size), take_integers(&job.arena, first.division.n_cells),
            take_integers(&job.arena, size),
        )


cdef void split_work(Search* job) noexcept nogil:
    """Sets the size of a batch, the number of shares, and how many threads then have work."""
    cdef int64_t i, n_queries = job.window.count, k = job.results.k
    cdef int64_t query_bytes = (capacity_for(k) + 1) * sizeof(Entry)
    for i in range(job.n_sources):
        if job.sources[i].functions.scratch_per_query:
            query_bytes += job.sources[i].functions.scratch_per_query(&job.sources[i], k)
    cdef int64_t largest = queries_at_once(job.queries.width)
    largest *= job.sources.batch_factor if job.n_sources else 1
    largest = min(clamp(BATCH_BYTES // query_bytes, 1, largest), job.largest_batch)
    cdef int64_t n_batches = pieces(n_queries, largest)
    # Merging shares would need the entries' groups, and a query has just one row of totals.
    cdef bint may_share = not job.per_group and not has_weights(job)
    if n_queries < FEW_QUERIES * job.team and n_batches == 1 and may_share:
        job.n_shares = clamp(shared_rows(job) // (1024 + 16 * k), 1, job.team)
    n_batches = round_up(n_batches, pieces(job.team, job.n_shares))
    job.batch_size = pieces(n_queries, n_batches)
    # Twelve queries fill the tiles of every kernel.
    if job.batch_size > 48:
        job.batch_size = min(round_up(job.batch_size, 12), largest)
    job.team = min(job.team, pieces(n_queries, job.batch_size) * job.n_shares)


cdef void open_workspace(Search* job, Workspace* space) noexcept nogil:
    """Whether it worked or not, the workspace can be closed."""
    cdef Arena* arena = &space.arena
    cdef const RawSource* source
    cdef int64_t i, size = job.batch_size, k = job.results.k
    arena[0] = new_arena()
    space.buffer = EntryBuffer(arena, NULL, 0, 0)
    space.queries = take_doubles(arena, size * widened_width(&job.kernel, &job.queries))
    space.batch.numbers = space.numbers = take_integers(arena, 2 * size)
    space.positions = space.numbers + size
    space.batch.scanner = new_scanner(job.kernel, job.queries.width, size, arena)
    space.states = <SourceState*>take(arena, job.n_sources * sizeof(SourceState))
    for i in range(0 if arena.failed else job.n_sources):
        source = &job.sources[i]
        if source.map:
            space.states[i].mapped = new_mapped_queries(source, size, arena)
        if source.functions.new_scratch:
            space.states[i].scratch = source.functions.new_scratch(source, size, k, arena)
    space.batch.collectors = <Collector*>take(arena, size * sizeof(Collector))
    for i in range(size if space.batch.collectors else 0):
        space.batch.collectors[i] = new_collector(job.collector, k, &job.budget, arena)


# ---- Putting a window's queries in spatial order ----

cdef void locate_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef const RawSource* source = job.sources
    cdef MappedQueries* mapped = &job.workspaces[worker.index].states.mapped
    cdef int64_t i, first = task * job.batch_size
    cdef int64_t count = min(job.batch_size, job.window.count - first)
    cdef Rows queries = part(&job.queries, job.window.first + first, count)
    map_queries(source, &queries, mapped)
    source.division.locate(
        source.division.cells, mapped.points, count, job.window.cells + first, NULL
    )
    for i in range(count):
        copy_record(
            source, mapped, i, job.window.records + (first + i) * record_bytes(source), True
        )


cdef void order_by_cell(Window* window, const Division* division) noexcept nogil:
    """A counting sort."""
    cdef int64_t* ends = window.cell_ends
    cdef int64_t i, start = 0
    memset(ends, 0, division.n_cells * sizeof(int64_t))
    for i in range(window.count):
        ends[window.cells[i]] += 1
    for i in range(division.n_cells):
        ends[i], start = start, start + ends[i]
    for i in range(window.count):
        window.order[ends[window.cells[i]]] = i
        ends[window.cells[i]] += 1


# ---- Searching one batch ----

cdef inline int64_t whole_batches(const Search* job) noexcept nogil:
    """Ordered batches differ in cost, so the last for each thread are halved, to end together."""
    cdef int64_t n_batches = pieces(job.window.count, job.batch_size)
    cdef bint is_uneven = job.window.records != NULL and job.team > 1 and job.batch_size >= 96
    return max(n_batches - job.team, 0) if is_uneven and job.n_shares == 1 else n_batches


cdef void start_batch(Search* job, Workspace* space, int64_t first, int64_t count) noexcept nogil:
    cdef const Window* window = &job.window
    cdef Collector* best
    cdef int64_t i, query
    for i in range(count):
        query = window.first + (window.order[first + i] if window.order else first + i)
        space.numbers[i] = query
        space.positions[i] = position(&job.queries, query)
        best = &space.batch.collectors[i]
        restart(best, (job.limits[query] if job.limits else job.limit) * job.results.sign)
        best.shared_limit = job.shared_limits + query if job.shared_limits else NULL
        best.own_group = job.own_groups[query] if job.own_groups else -1
        best.per_group = job.per_group
        if job.collector == BINNED:
            best.bins = job.bins
            best.bins.totals += job.bins_stride * (
                query if has_weights(job) else space - job.workspaces
            )
        if job.spans:
            best.excluded = job.excluded + job.spans[2 * query]
            best.n_excluded = job.spans[2 * query + 1] - job.spans[2 * query]
        if job.own_ids:
            best.last_skipped = job.own_ids[query]
            best.first_skipped = 0 if job.above_own else best.last_skipped
    space.batch.queries = picked(&job.queries, space.positions, count)
    if widened_width(&job.kernel, &job.queries):
        job.kernel.table.widen(&space.batch.queries, space.queries, job.queries.width)
        space.batch.queries = doubles(space.queries, count, job.queries.width)


cdef void fetch_records(Search* job, Workspace* space, int64_t first) noexcept nogil:
    cdef const int64_t* order = job.window.order + first
    cdef int64_t i, size = record_bytes(job.sources), count = space.batch.queries.count
    cdef const char* ahead
    for i in range(count):
        ahead = job.window.records + order[min(i + 12, count - 1)] * size
        prefetch(ahead)
        prefetch(ahead + size - 1)
        copy_record(
            job.sources, &space.states.mapped, i, job.window.records + order[i] * size, False
        )


cdef bint feed(Search* job, Workspace* space, int64_t i, Round round, int64_t share) noexcept nogil:
    cdef const RawSource* source = &job.sources[i]
    space.batch.segment = source.segment
    space.batch.mapped = &space.states[i].mapped
    return source.functions.feed(
        source, space.states[i].scratch, &space.batch, Turn(round, share, job.n_shares)
    )


cdef void feed_all(Search* job, Workspace* space, int64_t first, int64_t share) noexcept nogil:
    cdef int64_t i
    for i in range(job.n_sources):
        space.states[i].put_some_off = False
        if share and not job.sources[i].functions.shares_rows:
            continue
        if i == 0 and job.window.records:
            fetch_records(job, space, first)
        elif job.sources[i].map:
            map_queries(&job.sources[i], &space.batch.queries, &space.states[i].mapped)
        space.states[i].put_some_off = feed(
            job, space, i, FIRST_ROUND if i + 1 < job.n_sources else ONLY_ROUND, share
        )
    for i in range(job.n_sources):
        if space.states[i].put_some_off:
            feed(job, space, i, LAST_ROUND, share)


cdef void search_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Search* job = <Search*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef int64_t share = task % job.n_shares, first = task // job.n_shares * job.batch_size
    cdef int64_t i, ahead, count = job.batch_size
    cdef int64_t halves = task // job.n_shares - whole_batches(job)
    cdef Collector* best
    if halves >= 0:
        count = pieces(job.batch_size, 2)
        first -= halves * (job.batch_size - count)
    count = min(count, job.window.count - first)
    if job.budget < 0 or count <= 0:
        return
    start_batch(job, space, first, count)
    space.batch.worker = worker
    feed_all(job, space, first, share)
    for i in range(0 if job.collector == BINNED else count):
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
    cdef int64_t i, query, first = task * job.batch_size
    cdef Found ahead
    for query in range(first, min(first + job.batch_size, job.queries.count)):
        ahead = job.found[min(query + 6, job.queries.count - 1) * job.n_shares]
        for i in range(min(ahead.count // 4 + 2, 16) if ahead.entries else 0):
            prefetch(ahead.entries + 4 * i, 0)
        write_merged(&job.results, query, job.found + query * job.n_shares, job.n_shares, best)


# ---- The steps of a search, in their order ----

cdef bint had_memory(const Search* job) noexcept nogil:
    cdef int i
    for i in range(job.n_workspaces):
        if job.workspaces[i].arena.failed:
            return False
    return job.budget >= 0 and not job.arena.failed


cdef bint run_step(Search* job, Host* host, Task task, int64_t n_tasks) noexcept nogil:
    return run_for(host, task, job, n_tasks, min(job.team, n_tasks)) and had_memory(job)


cdef bint collect(Search* job, Host* host) noexcept nogil:
    """If the collector fills a matrix, the results must have their arrays already."""
    cdef Window* window = &job.window
    cdef int64_t i, n_batches, n_queries = job.queries.count
    if n_queries == 0:
        return True
    open_window(job)
    split_work(job)
    if job.collector != BINNED and (job.n_shares > 1 or not fills_matrix(job.collector)):
        job.found = <Found*>take(&job.arena, n_queries * job.n_shares * sizeof(Found))
    if job.n_shares > 1:
        job.shared_limits = take_doubles(&job.arena, n_queries)
        for i in range(n_queries if job.shared_limits else 0):
            job.shared_limits[i] = INFINITY
    job.workspaces = <Workspace*>take(&job.arena, job.team * sizeof(Workspace))
    while job.n_workspaces < job.team and not job.arena.failed:
        open_workspace(job, &job.workspaces[job.n_workspaces])
        job.n_workspaces += 1
    while had_memory(job):
        n_batches = pieces(window.count, job.batch_size)
        host.done, host.span = <double>window.first / n_queries, 0
        if window.records:
            if not run_step(job, host, locate_task, n_batches):
                break
            order_by_cell(window, &job.sources.division)
        host.span = <double>window.count / n_queries
        n_batches += n_batches - whole_batches(job)
        if not run_step(job, host, search_task, n_batches * job.n_shares):
            break
        window.first += window.count
        window.count = min(window.count, n_queries - window.first)
        host.done, host.span = <double>window.first / n_queries, 0
        if window.count == 0:
            return True
        if not check_in(host):
            break
    return False


cdef void fill_offsets(const Search* job, int64_t* offsets) noexcept nogil:
    """Sets where each query's neighbours start in a flat result, and then where they all end."""
    cdef int64_t query, share
    offsets[0] = 0
    for query in range(job.queries.count):
        offsets[query + 1] = offsets[query]
        for share in range(job.n_shares):
            offsets[query + 1] += job.found[query * job.n_shares + share].count


cdef bint write_results(Search* job, Host* host) noexcept nogil:
    """Writes those that `collect` has left in buffers."""
    return job.found == NULL or run_step(
        job, host, write_task, pieces(job.queries.count, job.batch_size)
    )


cdef void close_search(Search* job) noexcept nogil:
    cdef Workspace* space
    cdef int64_t i, j
    for i in range(job.n_workspaces):
        space = &job.workspaces[i]
        for j in range(job.batch_size if space.batch.collectors else 0):
            close_collector(&space.batch.collectors[j])
        release(&space.arena)
    release(&job.arena)
