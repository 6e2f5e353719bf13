"""Takes queries through a k-d tree for a BINNED collector, with all radii in one walk.

walk.pyx proves two gaps for a radius: a row beyond the outer one is not within the radius, and a
row within the inner one is. So a row, or a whole node, is in a bin if it lies beyond the outer gap
of the bin before, and within the bin's own inner gap. The few rows between the two are measured.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..csrc cimport EUCLIDEAN, Target, kLeafRows, lowest_bit
from ..geometry.reach cimport reach
from ..memory.arena cimport Arena, new_arena, release, take_doubles
from ..memory.sizes cimport clamp
from ..search.batch cimport MOST_RESCORED, hides_rows, is_live, keys_of, offer_rows, offer_run
from ..selection.bins cimport Weight, add_by_key, add_weight, first_bin
from ..selection.collector cimport Collector, n_skipped
from ..threads.team cimport fail_for_memory, stopped
from .live cimport live_rows
from .tree cimport LEAF, RUN, Node, Points, Root, most_leaves
from .walk cimport VALUES_PER_CHECK, inner_gap

cdef enum:
    # A gap's leading bits name its cell: 128 to an octave, for the 16 octaves below the widest.
    CELL_SHIFT = 45
    N_CELLS = 2048


cdef struct Binning:
    const Points* points
    const LiveTree* tree
    Batch* batch
    Collector* best
    int64_t query
    Target target
    int64_t unchecked  # Values, since the last check for Ctrl-C.

    bint has_inner  # If not, every row within the last outer gap is measured.
    double* inner  # For each bin, squared where the kernels' gaps are.
    double* outer
    int64_t first_cell
    int32_t[N_CELLS] bin_of_cell  # The first that a gap in the cell can be in.

    int64_t n_doubtful
    int64_t[MOST_RESCORED] doubtful


cdef inline int64_t cell_of(double gap) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &gap, sizeof(double))
    return bits >> CELL_SHIFT


cdef void set_gaps(Binning* b, const Root* root) noexcept nogil:
    """For all queries of the batch. The greatest of their drifts bounds each one's."""
    cdef Batch* batch = b.batch
    cdef const Collector* best = batch.collectors
    cdef int64_t i, cell
    cdef double gap, drift = 0
    cdef bint squared = b.points.map.norm == EUCLIDEAN
    b.has_inner = root.faithful != 0
    for i in range(batch.queries.count):
        drift = max(drift, batch.mapped.facts[i].drift)
        b.has_inner &= not (batch.mapped.facts[i].distorted or n_skipped(&batch.collectors[i]))
    cdef double margin = b.points.map.margin
    cdef double blur = 2 * (reach(b.points.map, 0, 0, drift) + root.drift)
    b.first_cell = 0
    for i in range(best.bins.count):
        gap = (reach(b.points.map, best.bins.edges[i], 0, drift) + root.drift) * (1 + margin)
        b.inner[i] = inner_gap(gap, margin, blur, squared) if b.has_inner else -1
        b.outer[i] = max(gap * gap if squared else gap, b.outer[i - 1] if i else 0)
        if b.outer[i] < INFINITY:
            b.first_cell = cell_of(b.outer[i]) + 1 - N_CELLS
    b.bin_of_cell[0] = i = 0
    for cell in range(1, N_CELLS):
        while i + 1 < best.bins.count and cell_of(b.outer[i]) < b.first_cell + cell:
            i += 1
        b.bin_of_cell[cell] = i


cdef inline int64_t bin_of(const Binning* b, double gap) noexcept nogil:
    """The first whose outer gap is at least this one, which is at most the last."""
    cdef int64_t bin = b.bin_of_cell[clamp(cell_of(gap) - b.first_cell, 0, N_CELLS - 1)]
    bin += gap > b.outer[bin]
    return first_bin(b.outer, b.best.bins.count, gap) if gap > b.outer[bin] else bin


cdef inline Weight weight_of(const Binning* b, int64_t slot, int64_t count) noexcept nogil:
    """Of so many live rows from this slot on."""
    cdef const Weight* sums = b.tree.weight_sums
    if sums == NULL:
        return Weight(count, 0)
    sums += slot
    return Weight(sums[count].high - sums.high, sums[count].low - sums.low)


cdef inline void measure_doubtful(Binning* b) noexcept nogil:
    if b.n_doubtful:
        offer_rows(b.batch, b.query, b.doubtful, b.n_doubtful)
    b.n_doubtful = 0


cdef inline void bin_leaf(Binning* b, const Node* leaf) noexcept nogil:
    cdef const Points* points = b.points
    cdef const int64_t* positions = points.positions + leaf.first
    cdef const char* values = points.leaves + leaf.first * points.slot_bytes
    cdef Weight* totals = b.best.bins.totals
    cdef double[kLeafRows] gaps
    cdef double widest = b.outer[b.best.bins.count - 1]
    cdef uint32_t bits = points.kernels.leaf_gaps(&b.target, values, widest, gaps)
    cdef int64_t i, bin
    bits &= ((<uint64_t>1) << leaf.above) - 1
    for i in range(leaf.above if hides_rows(&b.batch.segment) else 0):
        bits &= ~(<uint32_t>(not is_live(&b.batch.segment, positions[i])) << i)
    while bits:
        i = lowest_bit(bits)
        bits &= bits - 1
        bin = bin_of(b, gaps[i])
        if not gaps[i] <= b.inner[bin]:
            b.doubtful[b.n_doubtful] = positions[i]
            b.n_doubtful += 1
        elif b.tree.weight_sums:
            add_weight(totals + bin, weight_of(b, leaf.first + i, 1))
        else:
            totals[bin].high += 1
    if b.n_doubtful > MOST_RESCORED - kLeafRows:
        measure_doubtful(b)


cdef void bin_run(Binning* b, const int64_t* positions, int64_t slot, int64_t count) noexcept nogil:
    cdef double key
    keys_of(b.batch, b.query, positions, 1, &key)
    if b.tree.weight_sums:
        add_by_key(&b.best.bins, key, weight_of(b, slot, count))
    else:
        b.unchecked += offer_run(b.batch, b.best, key, positions, count)


cdef bint bin_node(Binning* b, int64_t at) noexcept nogil:
    """False if it was stopped."""
    cdef const Points* points = b.points
    cdef const Node* node = &points.nodes[at]
    cdef const char* box = points.boxes + at * points.box_bytes
    cdef double gap = points.kernels.box_gap(&b.target, box)
    cdef int64_t bin, count
    if not gap <= b.outer[b.best.bins.count - 1]:
        return True
    bin = bin_of(b, gap)
    if b.has_inner and points.kernels.farthest_gap(&b.target, box) <= b.inner[bin]:
        count = live_rows(points, &b.batch.segment, at, b.tree.live if b.tree.is_exact else NULL)
        add_weight(b.best.bins.totals + bin, weight_of(b, node.first, count))
    elif node.axis == LEAF:
        bin_leaf(b, node)
    elif node.axis == RUN:
        bin_run(b, points.positions + node.first, node.first, node.above)
    else:
        return bin_node(b, at + 1) and bin_node(b, node.above)
    b.unchecked += kLeafRows * b.target.coordinates
    if b.unchecked < VALUES_PER_CHECK:
        return True
    b.unchecked = 0
    return not stopped(b.batch.worker)


cdef void bin_queries(Binning* b) noexcept nogil:
    cdef const Points* points = b.points
    cdef int64_t root, query, run, first, end, n_slots = most_leaves(points.n_rows) * kLeafRows
    for root in range(points.n_roots):
        set_gaps(b, &points.roots[root])
        for query in range(b.batch.queries.count):
            b.query, b.best = query, &b.batch.collectors[query]
            b.target.point = b.batch.mapped.points + query * points.map.shape.padded
            for run in range(0 if root else points.runs.count):
                first, end = points.runs.starts[run], points.runs.starts[run + 1]
                bin_run(b, points.runs.positions + first, n_slots + first, end - first)
            if not bin_node(b, points.roots[root].node):
                return
            measure_doubtful(b)


cdef void bin_rows(const LiveTree* tree, Batch* batch) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Binning b
    b.points, b.tree, b.batch = tree.points, tree, batch
    b.target = Target(NULL, tree.points.map.periods, tree.points.map.lifted)
    b.unchecked = b.n_doubtful = 0
    b.inner = take_doubles(&arena, batch.collectors.bins.count)
    b.outer = take_doubles(&arena, batch.collectors.bins.count)
    if arena.failed:
        fail_for_memory()
    else:
        bin_queries(&b)
    release(&arena)
