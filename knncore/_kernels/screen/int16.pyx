"""A screen of 16-bit codes, which each batch of queries can make for itself as it passes the rows.

So it serves queries too few to repay any build. With its codes stored, it serves rows so wide that
8 bits would rule none out.

Seen from the centre, let q be a query and x a row, with rounded forms q' = s a and x' = t b. In n
coordinates, |q - q'| <= h s and |x - x'| <= h t, where h = sqrt(n) / 2. In c chunks, |x| <= N t and
|q| <= N s, where N = kInt16Norm sqrt(c). Then, by Cauchy-Schwarz,

    q.x = q'.x' + (q - q').x + q'.(x - x') <= s t (a.b + 2 h N + h^2),

which bounds |q - x|^2 = q.q + x.x - 2 q.x from below. The product a.b is exact. All rounding is
relative to q.q + x.x or to h, and MARGIN covers it; see reach.pxd.
"""

from libc.math cimport sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..csrc cimport (
    FLOAT64, Rows, Int16Point, Int16Sweep, Worker, kInt16Chunk, kInt16Norm, kInt16Queries,
    lowest_bit,
)
from ..geometry.points cimport Mapper, PointMap, RawPointMap, are_points, map_rows, new_mapper
from ..geometry.reach cimport MARGIN
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address, doubles, part, position, rows_of
from ..memory.sizes cimport clamp, pieces, round_up
from ..search.batch cimport Batch, is_wanted, scan_for
from ..search.source cimport RawSource, Source, SourceFunctions, Turn, share_of
from ..selection.ordering cimport Entry
from ..threads.team cimport run, stopped, team_size
from .query cimport QueryState, update_reach
from .rescore cimport add_survivors, list_capacity, settle, settle_all, start_lists

import numpy as np

from ..memory.copy import named_bytes

cdef enum:
    BLOCK = 48  # Rows: whole tiles of every instruction set, and no more than a word has bits.
    FEWEST_QUERIES = 3
    VALUES_PER_CHECK = 1 << 22  # Between checks for Ctrl-C.


cdef struct Centred:
    const RawPointMap* map
    const double* centre
    int64_t n_stored  # The first rows have their codes below.
    int16_t* codes
    Int16Point* points
    double* drifts  # The greatest of each block.


# One thread's scratch.
cdef struct Pass:
    Centred centred
    Mapper mapper
    double* points
    int16_t* codes
    Int16Point[BLOCK] rounded
    Int16Sweep sweep
    QueryState* states
    Entry* lists


cdef inline int64_t stride_of(const RawPointMap* map) noexcept nogil:
    """An odd number of cache lines, if many, so that a tile's rows do not evict one another."""
    return map.lifted_padded if map.lifted < 480 else round_up(map.lifted, 32) | 32


cdef inline int64_t rows_at_once(const RawPointMap* map) noexcept nogil:
    return clamp(256 // map.lifted_padded, 1, BLOCK // 8) * 8


cdef inline bint repays(const Centred* centred, int64_t n_queries) noexcept nogil:
    return n_queries >= FEWEST_QUERIES or centred.n_stored


cdef int64_t bytes_per_query(const RawSource* source, int64_t k) noexcept nogil:
    cdef const RawPointMap* map = (<const Centred*>source.structure).map
    return sizeof(QueryState) + 2 * stride_of(map) + 2 * list_capacity(k) * sizeof(Entry)


cdef void* new_pass(
    const RawSource* source, int64_t n_queries, int64_t k, Arena* arena
) noexcept nogil:
    cdef Pass* p = <Pass*>take(arena, sizeof(Pass))
    if p == NULL:
        return p
    p.centred = (<const Centred*>source.structure)[0]
    if not repays(&p.centred, n_queries):
        return p
    cdef const RawPointMap* map = p.centred.map
    cdef int64_t stride = stride_of(map), padded = round_up(n_queries, kInt16Queries)
    cdef double half = sqrt(map.lifted) / 2 * (1 + 65536 * MARGIN)
    cdef double norm = kInt16Norm * sqrt(pieces(map.lifted, kInt16Chunk))
    p.mapper = new_mapper(map, rows_at_once(map), arena)
    p.points = take_doubles(arena, rows_at_once(map) * map.lifted_padded)
    p.codes = <int16_t*>take(arena, 2 * BLOCK * stride)
    p.sweep = Int16Sweep(
        codes=p.codes, points=&p.rounded[0], count=0, stride=stride,
        probes=<int16_t*>take(arena, 2 * padded * stride), n_probes=0,
        squares=take_doubles(arena, padded), steps=take_doubles(arena, padded),
        limits=take_doubles(arena, padded), shrink=1 - MARGIN, slack=(2 * norm + half) * half,
        bounds=take_doubles(arena, BLOCK * padded), kept=<uint64_t*>take(arena, 8 * padded),
    )
    p.states = <QueryState*>take(arena, n_queries * sizeof(QueryState))
    p.lists = <Entry*>take(arena, n_queries * 2 * list_capacity(k) * sizeof(Entry))
    if not arena.failed:
        memset(p.codes, 0, 2 * BLOCK * stride)
        memset(p.sweep.probes, 0, 2 * padded * stride)
        memset(p.sweep.squares, 0, padded * sizeof(double))
        memset(p.sweep.steps, 0, padded * sizeof(double))
        memset(p.sweep.limits, 0, padded * sizeof(double))
    return p


cdef double encode(
    Pass* p, const Rows* rows, bint as_queries, int16_t* codes, Int16Point* points
) noexcept nogil:
    """Returns the rows' greatest drift."""
    cdef const RawPointMap* map = p.centred.map
    cdef int64_t i, first = 0, stride = p.sweep.stride
    cdef double drift = 0
    cdef Rows piece
    if are_points(map) and rows.dtype != FLOAT64:  # No narrower value needs clamping.
        map.table.encode_int16(rows, p.centred.centre, codes, stride, points)
        return 0
    while first < rows.count:
        piece = part(rows, first, rows_at_once(map))
        map_rows(&p.mapper, &piece, as_queries, p.points)
        for i in range(piece.count):
            drift = max(drift, p.mapper.facts[i].drift)
        piece = doubles(p.points, piece.count, map.lifted_padded)
        map.table.encode_int16(
            &piece, p.centred.centre, codes + first * stride, stride, points + first
        )
        first += piece.count
    return drift


cdef void start_queries(Pass* p, Batch* batch) noexcept nogil:
    cdef int64_t query, j, pairs = p.sweep.stride // 2
    cdef int32_t* probe
    cdef QueryState* state
    cdef Rows one
    p.sweep.n_probes = round_up(batch.queries.count, 2 * p.centred.map.table.lanes)
    for query in range(batch.queries.count):
        state, one = &p.states[query], part(&batch.queries, query, 1)
        start_lists(state, batch, query, p.lists)
        state.drift = encode(p, &one, True, p.codes, p.rounded)
        state.length = p.mapper.facts[0].length
        update_reach(state, p.centred.map)
        p.sweep.squares[query], p.sweep.steps[query] = p.rounded[0].squares, p.rounded[0].step
        probe = <int32_t*>p.sweep.probes + query // kInt16Queries * kInt16Queries * pairs
        for j in range(pairs):
            memcpy(probe + j * kInt16Queries + query % kInt16Queries, p.codes + 2 * j, 4)


cdef void take_kept(
    Pass* p, Batch* batch, QueryState* state, const Rows* block, double drift
) noexcept nogil:
    cdef Entry[BLOCK] entries
    cdef uint64_t bits = p.sweep.kept[state.query]
    cdef int64_t row, count = 0
    cdef double squared
    while bits:
        row = lowest_bit(bits)
        bits &= bits - 1
        squared = p.sweep.bounds[row * p.sweep.n_probes + state.query]
        entries[count] = Entry(sqrt(max(squared, 0)) - drift, position(block, row))
        count += is_wanted(batch, state.best, entries[count].id)
    add_survivors(batch, p.centred.map, state, entries, count)
    # Waiting costs more survivors and fewer distances, so the wider the rows, the longer it pays.
    if state.n_promising >= state.best.k * (2 + block.width // 256):
        settle(batch, p.centred.map, state)


cdef int64_t sweep_block(Pass* p, Batch* batch, const Rows* block) noexcept nogil:
    """Returns how many rows the queries have measured so far."""
    cdef const Centred* centred = &p.centred
    cdef int64_t query, measured = 0, last = block.first + BLOCK - 1
    cdef double drift
    if last < centred.n_stored:
        p.sweep.codes = centred.codes + block.first * p.sweep.stride
        p.sweep.points = centred.points + block.first
        drift = max(centred.drifts[block.first // BLOCK], centred.drifts[last // BLOCK])
    else:
        p.sweep.codes, p.sweep.points = p.codes, &p.rounded[0]
        drift = encode(p, block, False, p.codes, p.rounded)
    for query in range(batch.queries.count):
        p.sweep.limits[query] = (p.states[query].reach + drift) ** 2
    p.sweep.count = block.count
    p.centred.map.table.sweep_int16(&p.sweep)
    for query in range(batch.queries.count):
        if p.sweep.kept[query]:
            take_kept(p, batch, &p.states[query], block, drift)
        measured += p.states[query].measured
    return measured


cdef bint feed(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef Pass* p = <Pass*>scratch
    cdef Rows block, rows = share_of(&source.segment.rows, turn)
    cdef int64_t query, seen = 0, unchecked = 0, count = batch.queries.count
    if repays(&p.centred, count):
        start_queries(p, batch)
        while seen < rows.count:
            block = part(&rows, seen, BLOCK)
            seen += block.count
            if 5 * sweep_block(p, batch, &block) > count * (seen + 100 * (p.states.best.k + 8)):
                break  # The bound rules out too few, so a scan is quicker.
            unchecked += BLOCK * (count + 16) * p.sweep.stride
            if unchecked > VALUES_PER_CHECK:
                unchecked = 0
                if stopped(batch.worker):
                    return False
        for query in range(count):
            if query % 8 == 7 and stopped(batch.worker):
                return False
            settle_all(batch, p.centred.map, &p.states[query])
    rows = part(&rows, seen, rows.count)
    scan_for(batch, NULL, count, &rows)
    return False


cdef double pass_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    return (source.segment.rows.width + 8.0) * source.segment.rows.count * (0.1 + 1.0 / n_queries)


cdef SourceFunctions FUNCTIONS = SourceFunctions(
    True, pass_work, feed, bytes_per_query, new_pass, NULL
)


cdef struct Storing:
    Rows rows
    Pass** passes


cdef void store_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Storing* job = <Storing*>context
    cdef Pass* p = job.passes[worker.index]
    cdef Rows block = part(&job.rows, task * BLOCK, BLOCK)
    cdef int16_t* codes = p.centred.codes + block.first * p.sweep.stride
    p.centred.drifts[task] = encode(p, &block, False, codes, p.centred.points + block.first)


cdef class Int16Screen:
    """A map to points, and a centre among them."""
    cdef Centred centred
    cdef readonly PointMap point_map
    cdef readonly dict arrays
    copies = None

    def __init__(self, PointMap point_map, centre):
        self.point_map, self.arrays = point_map, {"centre": centre}
        named_bytes(self.arrays, "centre", point_map.map.lifted_padded * sizeof(double))
        self.centred = Centred(&point_map.map, <const double*>address(centre), 0, NULL, NULL, NULL)

    def store(self, matrix, threads, report, dict arrays=None):
        """Keeps the codes of nearly all rows: as many as fit in half the size of float32 rows.

        `arrays` are those of an earlier one, from a file.
        """
        cdef Centred* centred = &self.centred
        cdef int64_t stride = stride_of(centred.map)
        cdef int64_t n_blocks = 49 * matrix.size // (50 * BLOCK * (stride + sizeof(Int16Point)))
        self.arrays |= arrays or {}
        codes = named_bytes(self.arrays, "codes", 2 * n_blocks * BLOCK * stride, np.zeros)
        points = named_bytes(self.arrays, "points", n_blocks * BLOCK * sizeof(Int16Point))
        drifts = named_bytes(self.arrays, "drifts", n_blocks * sizeof(double))
        centred.codes, centred.points = <int16_t*>address(codes), <Int16Point*>address(points)
        centred.drifts, centred.n_stored = <double*>address(drifts), n_blocks * BLOCK
        if arrays:
            return
        cdef RawSource source
        source.structure = centred
        cdef int i, team = team_size(threads, 4.0 * matrix.size, n_blocks)
        cdef Arena arena = new_arena()
        cdef Storing job = Storing(rows_of(matrix), <Pass**>take(&arena, team * sizeof(Pass*)))
        try:
            for i in range(0 if arena.failed else team):
                job.passes[i] = <Pass*>new_pass(&source, 1, 0, &arena)
            if arena.failed:
                raise MemoryError()
            run(store_task, &job, n_blocks, team, report)
        finally:
            release(&arena)


cdef class Int16Source(Source):
    def __init__(self, rows, ids, Int16Screen screen, *others):
        super().__init__(rows, ids, screen, *others)
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &screen.centred
