"""The tile loop: measures every pair, and hands the distances on while they are in cache."""

from libc.math cimport isnan
from libc.string cimport memcpy
from libcpp cimport bool as cbool

from ..memory.arena cimport take_doubles
from ..memory.rows cimport doubles, part, row_start
from ..memory.sizes cimport clamp, round_up
from ..threads.team cimport fail_for_memory, stopped

cdef enum:
    FEWEST_WORTH_PACKING = 8  # Queries.
    WIDEST_WORTH_PACKING = 4096
    VALUES_PER_BLOCK = 16384  # Packed, they stay in the level 2 cache.
    VALUES_PER_CHECK = 1 << 18  # Between checks for Ctrl-C.


cdef int64_t queries_at_once(int64_t width) noexcept nogil:
    """Enough that packing or rounding the rows costs little, in at most 16 megabytes."""
    return clamp((1 << (18 if width <= WIDEST_WORTH_PACKING else 21)) // width, 1, 256)


cdef Packed new_packed(int64_t count, int64_t width, Arena* arena) noexcept nogil:
    return Packed(take_doubles(arena, count * width), take_doubles(arena, count), 0, width)


cdef Scanner new_scanner(
    RawKernel kernel, int64_t width, int64_t most_queries, Arena* arena
) noexcept nogil:
    cdef Scanner scanner
    cdef int query_panel = kernel.table.query_panel, tile_queries = 1
    scanner.kernel = kernel
    scanner.block_rows = clamp(VALUES_PER_BLOCK // width, 1, MOST_BLOCK_ROWS)
    scanner.queries.values = scanner.prepared_queries = NULL
    if kernel.dense == NULL:
        return scanner
    if width <= WIDEST_WORTH_PACKING and kernel.dense.tile != NULL:
        scanner.block_rows = round_up(scanner.block_rows, kernel.table.row_panel)
        if most_queries >= FEWEST_WORTH_PACKING:
            scanner.queries = new_packed(round_up(most_queries, query_panel), width, arena)
            scanner.rows = new_packed(scanner.block_rows, width, arena)
            tile_queries = query_panel
    scanner.tile = take_doubles(arena, tile_queries * scanner.block_rows)
    if kernel.dense.prepare:
        scanner.prepared_queries = take_doubles(arena, most_queries * width)
        scanner.prepared_rows = take_doubles(arena, scanner.block_rows * width)
    return scanner


cdef Rows prepared(const Scanner* scanner, const Rows* rows, double* room) noexcept nogil:
    """The rows as the kernels take them."""
    if scanner.prepared_queries == NULL:
        return rows[0]
    cdef int64_t i
    scanner.kernel.table.widen(rows, room, rows.width)
    for i in range(rows.count):
        scanner.kernel.dense.prepare(
            &scanner.kernel.params, room + i * rows.width, rows.width
        )
    return doubles(room, rows.count, rows.width)


cdef void measure_rows(
    Scanner* scanner, const double* query, const Rows* rows, double* out
) noexcept nogil:
    """Measures rows from one float64 query, outside a scan."""
    cdef const RawKernel* kernel = &scanner.kernel
    if scanner.prepared_queries == NULL:
        kernel.dense.line(&kernel.params, query, rows, out)
        return
    memcpy(scanner.prepared_queries, query, rows.width * sizeof(double))
    kernel.dense.prepare(&kernel.params, scanner.prepared_queries, rows.width)
    cdef Rows block
    cdef int64_t first = 0
    while first < rows.count:
        block = part(rows, first, scanner.block_rows)
        block = prepared(scanner, &block, scanner.prepared_rows)
        kernel.dense.line(&kernel.params, scanner.prepared_queries, &block, out + first)
        first += block.count


cdef cbool worker_stopped(void* worker) noexcept nogil:
    return stopped(<Worker*>worker)


cdef Rows compare(
    const RawKernel* kernel, const Rows* queries, const Rows* rows, Outlet outlet, Worker* worker
) noexcept nogil:
    """Runs the measure's own loop, if it has one. Returns the rows that are left for `scan`."""
    cdef int64_t done = 0
    if kernel.compare and rows.count > 0:
        outlet.stopped = worker_stopped
        outlet.worker = worker
        done = kernel.compare(&kernel.params, queries, rows, &outlet)
    if done < 0:
        done = rows.count
        fail_for_memory()
    return part(rows, done, rows.count)


cdef void store_distances(
    void* matrix, int64_t query, const Rows* block, const double* distances
) noexcept nogil:
    cdef Matrix* out = <Matrix*>matrix
    memcpy(out.values + query * out.stride + block.first, distances, block.count * sizeof(double))


cdef inline void measure_line(
    Scanner* scanner, const Rows* queries, int64_t query, const Rows* rows, double* out
) noexcept nogil:
    cdef const double* values = <const double*>row_start(queries, query)
    scanner.kernel.dense.line(&scanner.kernel.params, values, rows, out)


cdef void fill_unfinished(
    Scanner* scanner, const Rows* queries, int64_t query, const Rows* block, double* distances
) noexcept nogil:
    """Computes again, the slow way, the distances that a tile left as NaN."""
    cdef Rows run
    cdef int64_t end, first = 0
    while first < block.count:
        end = first
        while end < block.count and isnan(distances[end]):
            end += 1
        if end > first:
            run = part(block, first, end - first)
            measure_line(scanner, queries, query, &run, distances + first)
        first = end + 1


cdef void scan_panel(
    Scanner* scanner, const Rows* queries, int64_t first, const Rows* block, const Rows* ready,
    Sink sink, void* context,
) noexcept nogil:
    cdef Packed panel = scanner.queries
    panel.values += first * panel.width
    panel.squares += first
    panel.count = min(scanner.kernel.table.query_panel, queries.count - first)
    cdef double* tile = scanner.tile
    cdef int64_t i, stride = scanner.block_rows
    # Whole panels go straight into a matrix, so that its memory is fetched while they are computed.
    cdef bint direct = (
        sink == store_distances and panel.count == scanner.kernel.table.query_panel
        and block.count % scanner.kernel.table.row_panel == 0
    )
    if direct:
        stride = (<Matrix*>context).stride
        tile = (<Matrix*>context).values + first * stride + block.first
    cdef bint unfinished = scanner.kernel.dense.tile(
        &scanner.kernel.params, &panel, &scanner.rows, tile, stride
    )
    for i in range(panel.count):
        if unfinished:
            fill_unfinished(scanner, queries, first + i, ready, tile + i * stride)
        if not direct:
            sink(context, first + i, block, tile + i * stride)


cdef void scan(
    Scanner* scanner, const Rows* queries, const Rows* rows, Sink sink, void* context,
    Worker* worker,
) noexcept nogil:
    """`queries` are float64, and no more than the scanner was made for."""
    if rows.count <= 0:
        return
    cdef bint packs = scanner.queries.values != NULL and queries.count >= FEWEST_WORTH_PACKING
    cdef int64_t stride = scanner.kernel.table.query_panel if packs else 1
    cdef int64_t query, first = 0, unchecked = 0
    cdef Rows block, ready, ready_queries = prepared(scanner, queries, scanner.prepared_queries)
    queries = &ready_queries
    if packs:
        scanner.kernel.dense.pack(queries, stride, &scanner.queries)
    while first < rows.count:
        block = part(rows, first, scanner.block_rows)
        ready = prepared(scanner, &block, scanner.prepared_rows)
        if packs:
            scanner.kernel.dense.pack(&ready, scanner.kernel.table.row_panel, &scanner.rows)
        query = 0
        while query < queries.count:
            if packs:
                scan_panel(scanner, queries, query, &block, &ready, sink, context)
            else:
                measure_line(scanner, queries, query, &ready, scanner.tile)
                sink(context, query, &block, scanner.tile)
            query += stride
            unchecked += stride * block.count * (block.width + 8)
            if unchecked > VALUES_PER_CHECK:
                unchecked = 0
                if stopped(worker):
                    return
        first += block.count
