"""Takes a batch of queries through a screen: each to its own region first, then all to the rest."""

from ..csrc cimport MANHATTAN, Probe, Rows, Sweep
from ..geometry.points cimport RawPointMap
from ..memory.arena cimport Arena, take, take_integers
from ..memory.rows cimport picked
from ..memory.sizes cimport round_up
from ..search.batch cimport offer_runs, scan_for
from ..search.source cimport RawSource, Source, SourceFunctions, Turn
from ..selection.collector cimport exchange_limit, tighten
from ..selection.ordering cimport sort_entries
from ..threads.team cimport stopped
from .bounds cimport Block, Bound, Coded, bar
from .codes cimport Screen, round_fine
from .query cimport block_bound, gap_to_box, gap_to_shell, make_probe, update_reach
from .regions cimport distance_to, region_of, regions_division
from .rescore cimport list_capacity, settle_all, start_lists, take_hits

cdef enum:
    LONGEST_PAUSE = 32  # Blocks.
    VISITS_PER_CHECK = 32  # Of a block by a query, between checks for Ctrl-C.


cdef int64_t bytes_per_state(const RawSource* source, int64_t k) noexcept nogil:
    cdef const Codes* codes = <const Codes*>source.structure
    cdef const RawPointMap* map = codes.map
    return (
        sizeof(QueryState) + map.shape.padded * sizeof(double) + map.shape.probe_bytes
        + codes.fine_stride + 2 * list_capacity(k) * sizeof(Entry)
    )


cdef void* new_visitor(
    const RawSource* source, int64_t most_queries, int64_t k, Arena* arena
) noexcept nogil:
    cdef const Codes* codes = <const Codes*>source.structure
    cdef const RawPointMap* map = codes.map
    cdef Visitor* visitor = <Visitor*>take(arena, sizeof(Visitor))
    if visitor == NULL:
        return NULL
    visitor.codes = codes
    visitor.unchecked = visitor.is_stopped = 0
    visitor.states = <QueryState*>take(arena, most_queries * sizeof(QueryState))
    visitor.probes = <char*>take(arena, most_queries * map.shape.probe_bytes)
    visitor.lists = <Entry*>take(arena, most_queries * 2 * list_capacity(k) * sizeof(Entry))
    visitor.rounded = <int8_t*>take(arena, map.shape.padded)
    visitor.hits = <Hit*>take(arena, map.kernels.max_probes * codes.largest_block * sizeof(Hit))
    visitor.sweeping = <QueryState**>take(arena, most_queries * sizeof(QueryState*))
    visitor.scanning = take_integers(arena, most_queries)
    visitor.route = <Entry*>take(arena, codes.tree.n_nodes * sizeof(Entry))
    return visitor


cdef void encode_query(const RawSource* source, const double* lifted, char* out) noexcept nogil:
    """The fine codes, and then how they were rounded."""
    cdef const Codes* codes = <const Codes*>source.structure
    (<Coded*>(out + codes.fine_stride))[0] = round_fine(codes.map, lifted, <int8_t*>out)


cdef inline int64_t code_bytes(const Codes* codes) noexcept nogil:
    return round_up(codes.fine_stride + sizeof(Coded), 64) if codes.fine_rows else 0


cdef void start_states(Visitor* visitor, Batch* batch) noexcept nogil:
    cdef const Codes* codes = visitor.codes
    cdef const RawPointMap* map = codes.map
    cdef QueryState* state
    cdef int64_t query
    for query in range(batch.queries.count):
        state = &visitor.states[query]
        start_lists(state, batch, query, visitor.lists)
        state.point = batch.mapped.points + query * map.shape.padded
        state.probe = visitor.probes + query * map.shape.probe_bytes
        state.length = batch.mapped.facts[query].length
        state.drift = batch.mapped.facts[query].drift
        state.home = region_of(codes.tree, state.point)
        state.region = -1
        state.seen = state.scanned = state.blocks_to_scan = state.next_pause = 0
        if codes.fine_rows:
            state.fine_codes = <const int8_t*>batch.mapped.codes + query * code_bytes(codes)
            state.fine = (<const Coded*>(state.fine_codes + codes.fine_stride))[0]
        update_reach(state, map)


cdef void scan_slots(
    const Codes* codes, Batch* batch, const int64_t* queries, int64_t n_queries, int64_t first,
    int64_t count,
) noexcept nogil:
    cdef Rows rows = picked(&batch.segment.rows, codes.positions + first, count)
    scan_for(batch, queries, n_queries, &rows)


cdef void after_scan(const Codes* codes, QueryState* state) noexcept nogil:
    if state.blocks_to_scan == 0:
        tighten(state.best)
        update_reach(state, codes.map)


cdef int64_t sweep_block(
    Visitor* visitor, Batch* batch, const Block* block, QueryState** states, int n_states,
    int64_t n_scanning,
) noexcept nogil:
    """Lists for a scan those queries that keep too many rows, and returns the new length."""
    cdef const Codes* codes = visitor.codes
    cdef const RawPointMap* map = codes.map
    cdef Probe[MOST_PROBES] probes
    cdef Bound[MOST_PROBES] bounds
    cdef int64_t[MOST_PROBES] n_hits
    cdef Sweep sweep = Sweep(
        &map.shape, NULL, NULL, 0, &probes[0], n_states, visitor.hits, &n_hits[0]
    )
    cdef QueryState* state
    cdef int64_t i, slot = block.first, end = block.first + block.count
    while slot < end and n_states:
        sweep.count = end - slot
        for i in range(n_states):
            state = states[i]
            bounds[i] = block_bound(state, map, block)
            bar(&bounds[i], map.norm == MANHATTAN, block, state.reach, &probes[i])
            probes[i].codes = state.probe
            # A limit from few rows is loose, so renew it before sweeping many more.
            if 3 * state.seen < 2 * sweep.count:
                sweep.count = min(sweep.count, round_up(
                    max(state.seen, 64 + 2 * state.best.k), map.kernels.panel_rows
                ))
        sweep.codes = codes.panels + slot * map.shape.stored
        sweep.ranks = codes.ranks + slot
        sweep.n_probes = n_states
        map.kernels.sweep(&sweep)
        n_states = 0
        for i in range(sweep.n_probes):
            state = states[i]
            if not keeps_too_many(codes, state, n_hits[i], sweep.count):
                state.next_pause = 0
                if n_hits[i]:
                    take_hits(
                        batch, codes, state, &bounds[i], slot, visitor.hits + i * sweep.count,
                        n_hits[i],
                    )
            elif sweep.count == block.count or (state.next_pause and n_hits[i] == sweep.count):
                # Scans are faster in groups, so a query whose bound is useless waits for others.
                state.blocks_to_scan = state.next_pause if sweep.count == block.count else 0
                state.next_pause = min(4 * state.next_pause + 3, <int>LONGEST_PAUSE)
                state.scan_from = slot
                state.seen += end - slot
                state.scanned += end - slot
                visitor.scanning[n_scanning] = state.query
                n_scanning += 1
                continue
            else:
                state.next_pause = max(state.next_pause, 3)
                state.scanned += sweep.count
                scan_slots(codes, batch, &state.query, 1, slot, sweep.count)
                after_scan(codes, state)
            state.seen += sweep.count
            states[n_states] = state
            n_states += 1
        slot += sweep.count
    return n_scanning


cdef inline bint keeps_too_many(
    const Codes* codes, const QueryState* state, int64_t n_hits, int64_t n_rows
) noexcept nogil:
    """Whether a scan would be quicker, and more rows seen are unlikely to change that."""
    if codes.fine_rows and 4 * (state.measured + state.n_waiting) < state.seen - state.scanned:
        return False
    return 10 * n_hits > (9 if codes.fine_rows else 4) * n_rows and state.seen > 8 * state.best.k


cdef void scan_listed(
    Visitor* visitor, Batch* batch, const Block* block, int64_t count
) noexcept nogil:
    """Neighbours in the list that have the same rows left share a scan."""
    cdef const int64_t* queries = visitor.scanning
    cdef int64_t i, slot, first = 0, end = block.first + block.count
    for i in range(1, count + 1):
        slot = visitor.states[queries[first]].scan_from
        if i == count or visitor.states[queries[i]].scan_from != slot:
            scan_slots(visitor.codes, batch, queries + first, i - first, slot, end - slot)
            first = i
    for i in range(count):
        after_scan(visitor.codes, &visitor.states[queries[i]])


cdef void visit_block(
    Visitor* visitor, Batch* batch, int64_t number, const Block* block, QueryState* states,
    int64_t n_states, bint at_home,
) noexcept nogil:
    cdef const Codes* codes = visitor.codes
    cdef QueryState* state
    cdef int64_t i, n_sweeping = 0, n_scanning = 0
    for i in range(n_states):
        state = &states[i]
        if (state.home == block.region) != at_home:
            continue
        if exchange_limit(state.best):
            update_reach(state, codes.map)
        if codes.box_width and gap_to_box(state, codes, number) > state.reach:
            continue
        if gap_to_shell(state, codes, block) > state.reach:
            continue
        if state.blocks_to_scan:
            state.blocks_to_scan -= 1
            state.scan_from = block.first
            visitor.scanning[n_scanning] = state.query
            n_scanning += 1
        else:
            make_probe(state, codes, block, visitor.rounded)
            visitor.sweeping[n_sweeping] = state
            n_sweeping += 1

    cdef int group = codes.map.kernels.max_probes
    i = 0
    while i < n_sweeping:
        n_scanning = sweep_block(
            visitor, batch, block, visitor.sweeping + i, min(group, n_sweeping - i), n_scanning
        )
        i += group
        if i % (8 * group) == 0 and stopped(batch.worker):
            return

    scan_listed(visitor, batch, block, n_scanning)


cdef inline Block own_part(const Codes* codes, int64_t number, Turn turn) noexcept nogil:
    """A few blocks take most of a query's time, so two threads split each. It may be empty."""
    cdef Block block = codes.blocks[number]
    cdef int64_t half = min(round_up(block.count // 2, codes.map.kernels.panel_rows), block.count)
    cdef int64_t place = (turn.share + number) % turn.n_shares
    if turn.n_shares > 1:
        block.first += half if place else 0
        block.count = half if place == 0 else block.count - half if place == 1 else 0
    return block


cdef void visit_region(
    Visitor* visitor, Batch* batch, int64_t region, QueryState* states, int64_t n_states,
    bint at_home, Turn turn,
) noexcept nogil:
    cdef const int64_t* ends = visitor.codes.block_ends
    cdef int64_t number
    cdef Block block
    for number in range(ends[region - 1] if region else 0, ends[region]):
        visitor.unchecked += n_states
        if visitor.unchecked >= VISITS_PER_CHECK:
            visitor.unchecked = 0
            visitor.is_stopped = stopped(batch.worker)
        if visitor.is_stopped:
            return
        block = own_part(visitor.codes, number, turn)
        if block.count:
            visit_block(visitor, batch, number, &block, states, n_states, at_home)


cdef int64_t plan_route(Visitor* visitor, const QueryState* typical) noexcept nogil:
    """Lists the regions that have rows, nearest first."""
    cdef const Codes* codes = visitor.codes
    cdef int64_t region, count = 0
    for region in range(codes.tree.n_nodes):
        if codes.block_ends[region] > (codes.block_ends[region - 1] if region else 0):
            visitor.route[count] = Entry(distance_to(codes.tree, typical.point, region), region)
            count += 1
    sort_entries(visitor.route, count)
    return count


cdef bint visit(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    """Offers the batch every row that can matter, of its share of the blocks."""
    cdef Visitor* visitor = <Visitor*>scratch
    cdef QueryState* states = visitor.states
    cdef int64_t i, first = 0, count = batch.queries.count
    for i in range(count if turn.share == 0 and visitor.codes.runs.count else 0):
        offer_runs(batch, i, &visitor.codes.runs)
        if stopped(batch.worker):
            return False
    start_states(visitor, batch)
    for i in range(1, count + 1):
        if i == count or states[i].home != states[first].home:
            visit_region(visitor, batch, states[first].home, states + first, i - first, True, turn)
            first = i
    for i in range(plan_route(visitor, &states[count // 2])):
        visit_region(visitor, batch, visitor.route[i].id, states, count, False, turn)
    for i in range(count):
        if i % 8 == 7 and stopped(batch.worker):
            break
        settle_all(batch, visitor.codes.map, &states[i])
    return False


cdef double visit_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    return (source.segment.rows.width + 8.0) * source.segment.rows.count / 8


cdef SourceFunctions FUNCTIONS = SourceFunctions(
    True, visit_work, visit, bytes_per_state, new_visitor, encode_query
)


cdef class ScreenSource(Source):
    def __init__(self, rows, ids, Screen screen, *others):
        super().__init__(rows, ids, screen, *others)
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &screen.codes
        self.raw.map = screen.codes.map
        self.raw.batch_factor = 2 if screen.codes.fine_rows else 1  # More queries share a fetch.
        self.raw.code_bytes = code_bytes(&screen.codes)
        if screen.codes.tree.splits_space:
            self.raw.division = regions_division(screen.codes.tree)
