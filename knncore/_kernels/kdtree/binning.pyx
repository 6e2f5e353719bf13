"""Takes queries through a k-d tree for a BINNED collector, with all radii in one walk.

walk.pyx proves two gaps for a radius: a row beyond the outer one is not within the radius, and a
row within the inner one is. So a row, or a whole node, is in a bin if it lies beyond the outer gap
of the bin before, and within the bin's own inner gap. The few rows between the two are measured.

No limit ever falls, so queries can go down the tree together, which leaves few branches to guess.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..csrc cimport EUCLIDEAN, Target, kLeafRows, lowest_bit
from ..geometry.reach cimport reach
from ..memory.arena cimport Arena, new_arena, release, take_doubles
from ..memory.sizes cimport clamp
from ..search.batch cimport hides_rows, is_live, keys_of, offer_rows, offer_run
from ..selection.bins cimport Weight, add_by_key, add_weight, first_bin
from ..selection.collector cimport Collector, n_skipped
from ..selection.ordering cimport unlikely
from ..threads.team cimport fail_for_memory, stopped
from .live cimport live_rows
from .tree cimport LEAF, RUN, Node, Points, Root, most_leaves
from .walk cimport VALUES_PER_CHECK, inner_gap

cdef enum:
    TOGETHER = 256  # Queries.
    # A gap's leading bits name its cell: 128 to an octave, for the 16 octaves below the widest.
    CELL_SHIFT = 45
    N_CELLS = 2048


# For each bin, squared where the kernels' gaps are.
cdef struct BinGaps:
    double* inner  # Negative if no row may be counted unmeasured.
    double* outer
    int64_t count
    int64_t first_cell
    int32_t* bin_of_cell  # The first that a gap in the cell can be in.


cdef struct Binning:
    const Points* points
    const LiveTree* tree
    Batch* batch
    BinGaps gaps
    double widest_bin  # Not squared.
    int64_t unchecked  # Values, since the last check for Ctrl-C.


cdef inline int64_t cell_of(double gap) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &gap, sizeof(double))
    return bits >> CELL_SHIFT


cdef inline double unsquared(const Binning* b, double gap) noexcept nogil:
    return sqrt(gap) if b.points.map.norm == EUCLIDEAN else gap


cdef void set_gaps(Binning* b, const Root* root) noexcept nogil:
    """For all queries of the batch. The greatest of their drifts bounds each one's."""
    cdef Batch* batch = b.batch
    cdef BinGaps* gaps = &b.gaps
    cdef const double* edges = batch.collectors.bins.edges
    cdef int64_t i, cell
    cdef double gap, before = 0, drift = 0
    cdef bint has_inner = root.faithful != 0, squared = b.points.map.norm == EUCLIDEAN
    for i in range(batch.queries.count):
        drift = max(drift, batch.mapped.facts[i].drift)
        has_inner &= not (batch.mapped.facts[i].distorted or n_skipped(&batch.collectors[i]))
    cdef double margin = b.points.map.margin
    cdef double blur = 2 * (reach(b.points.map, 0, 0, drift) + root.drift)
    gaps.first_cell, b.widest_bin = 0, -1
    for i in range(gaps.count):
        gap = (reach(b.points.map, edges[i], 0, drift) + root.drift) * (1 + margin)
        gaps.inner[i] = inner_gap(gap, margin, blur, squared) if has_inner else -1
        if has_inner:
            b.widest_bin = max(b.widest_bin, gap - before)
        before = gap = max(gap, before)
        gaps.outer[i] = gap * gap if squared else gap
        if gaps.outer[i] < INFINITY:
            gaps.first_cell = cell_of(gaps.outer[i]) + 1 - N_CELLS
    gaps.bin_of_cell[0] = i = 0
    for cell in range(1, N_CELLS):
        while i + 1 < gaps.count and cell_of(gaps.outer[i]) < gaps.first_cell + cell:
            i += 1
        gaps.bin_of_cell[cell] = i


cdef inline int64_t sure_bin(BinGaps gaps, double near, double far) noexcept nogil:
    """That of all rows between two gaps, or -1. `near` is at most the last outer gap."""
    cdef int64_t bin = gaps.bin_of_cell[clamp(cell_of(near) - gaps.first_cell, 0, N_CELLS - 1)]
    bin += near > gaps.outer[bin]
    if unlikely(not far <= gaps.inner[bin]):
        if near > gaps.outer[bin]:
            bin = first_bin(gaps.outer, gaps.count, near)
        return bin if far <= gaps.inner[bin] else -1
    return bin


cdef inline Weight weight_of(const Weight* sums, int64_t slot, int64_t count) noexcept nogil:
    """Of so many live rows from this slot on."""
    if sums == NULL:
        return Weight(count, 0)
    sums += slot
    return Weight(sums[count].high - sums.high, sums[count].low - sums.low)


cdef inline Target target_of(const Binning* b, int64_t query) noexcept nogil:
    cdef const double* point = b.batch.mapped.points + query * b.points.map.shape.padded
    return Target(point, b.points.map.periods, b.points.map.lifted)


cdef inline int64_t first_counted(const Binning* b, int64_t query) noexcept nogil:
    """The first slot that counts for it."""
    return b.tree.own_slots[b.batch.numbers[query]] + 1 if b.tree.own_slots else 0


cdef void bin_leaf(Binning* b, const Node* leaf, const int32_t* queries, int count) noexcept nogil:
    cdef const int64_t* positions = b.points.positions + leaf.first
    cdef const char* values = b.points.leaves + leaf.first * b.points.slot_bytes
    cdef const Weight* sums = b.tree.weight_sums
    cdef BinGaps gaps = b.gaps
    cdef Target target
    cdef Weight* totals
    cdef double[kLeafRows] found
    cdef int64_t[kLeafRows] doubtful
    cdef int64_t i, j, bin, n_doubtful
    cdef uint32_t bits, live = ((<uint64_t>1) << leaf.above) - 1
    for i in range(leaf.above if hides_rows(&b.batch.segment) else 0):
        live ^= <uint32_t>(not is_live(&b.batch.segment, positions[i])) << i
    for j in range(count):
        target, totals = target_of(b, queries[j]), b.batch.collectors[queries[j]].bins.totals
        bits = live & b.points.kernels.leaf_gaps(&target, values, gaps.outer[gaps.count - 1], found)
        bits &= UINT32_MAX << max(first_counted(b, queries[j]) - leaf.first, 0)
        n_doubtful = 0
        while bits:
            i = lowest_bit(bits)
            bits &= bits - 1
            bin = sure_bin(gaps, found[i], found[i])
            if unlikely(bin < 0):
                doubtful[n_doubtful] = positions[i]
                n_doubtful += 1
            elif sums:
                add_weight(totals + bin, weight_of(sums, leaf.first + i, 1))
            else:
                totals[bin].high += 1
        if n_doubtful:
            offer_rows(b.batch, queries[j], doubtful, n_doubtful)


cdef void bin_run(
    Binning* b, const int64_t* positions, int64_t slot, int64_t size, const int32_t* queries,
    int count,
) noexcept nogil:
    cdef Collector* best
    cdef double key
    cdef int64_t j, passed
    for j in range(count):
        best = &b.batch.collectors[queries[j]]
        passed = clamp(first_counted(b, queries[j]) - slot, 0, size)
        keys_of(b.batch, queries[j], positions, 1, &key)
        if b.tree.weight_sums:
            add_by_key(&best.bins, key, weight_of(b.tree.weight_sums, slot, size))
        else:
            b.unchecked += offer_run(b.batch, best, key, positions + passed, size - passed)


cdef int take_whole(
    Binning* b, int64_t at, int32_t* queries, const double* near, int count
) noexcept nogil:
    """Counts the node for the queries that have it in one bin. Returns how many are left."""
    cdef const char* box = b.points.boxes + at * b.points.box_bytes
    cdef const uint32_t* live = b.tree.live if b.tree.is_exact else NULL
    cdef Target target
    cdef Weight weight
    cdef double far
    cdef int64_t bin, n_rows = -1, first = b.points.nodes[at].first
    cdef int j, left = 0
    for j in range(count):
        target = target_of(b, queries[j])
        far = b.points.kernels.farthest_gap(&target, box)
        # A node that is much too deep for one query is too deep for the others.
        if j == 0 and unsquared(b, far) - unsquared(b, near[0]) > 2 * b.widest_bin:
            return count
        bin = sure_bin(b.gaps, near[j], far) if first_counted(b, queries[j]) <= first else -1
        queries[left] = queries[j]
        left += bin < 0
        if bin >= 0:
            if n_rows < 0:
                n_rows = live_rows(b.points, &b.batch.segment, at, live)
                weight = weight_of(b.tree.weight_sums, first, n_rows)
            add_weight(b.batch.collectors[queries[j]].bins.totals + bin, weight)
    return left


cdef bint bin_node(
    Binning* b, int64_t at, int64_t end, const int32_t* given, int n_given
) noexcept nogil:
    """The node's slots come before `end`. False if it was stopped."""
    cdef const Node* node = &b.points.nodes[at]
    cdef const char* box = b.points.boxes + at * b.points.box_bytes
    cdef int32_t[TOGETHER] queries
    cdef double[TOGETHER] near
    cdef Target target
    cdef int j, n_before = 0, count = 0
    for j in range(n_given):
        queries[n_before] = given[j]
        n_before += first_counted(b, given[j]) < end
    for j in range(n_before):
        target = target_of(b, queries[j])
        near[j] = b.points.kernels.box_gap(&target, box)
    for j in range(n_before):
        queries[count], near[count] = queries[j], near[j]
        count += near[j] <= b.gaps.outer[b.gaps.count - 1]
    count = take_whole(b, at, queries, near, count)
    if count == 0:
        return True
    if node.axis == LEAF:
        bin_leaf(b, node, queries, count)
    elif node.axis == RUN:
        bin_run(b, b.points.positions + node.first, node.first, node.above, queries, count)
    else:
        return (
            bin_node(b, at + 1, b.points.nodes[node.above].first, queries, count)
            and bin_node(b, node.above, end, queries, count)
        )
    b.unchecked += count * kLeafRows * b.points.map.lifted
    if b.unchecked < VALUES_PER_CHECK:
        return True
    b.unchecked = 0
    return not stopped(b.batch.worker)


cdef void bin_queries(Binning* b, int64_t first, int count) noexcept nogil:
    cdef const Points* points = b.points
    cdef const int64_t* starts = points.runs.starts
    cdef int64_t i, size, end, n_slots = most_leaves(points.n_rows) * kLeafRows
    cdef int32_t[TOGETHER] queries
    for i in range(count):
        queries[i] = first + i
    for i in range(points.runs.count):
        size = starts[i + 1] - starts[i]
        bin_run(b, points.runs.positions + starts[i], n_slots + starts[i], size, queries, count)
    for i in range(points.n_roots):
        set_gaps(b, &points.roots[i])
        end = points.nodes[points.roots[i].node].first + points.roots[i].n_rows
        if not bin_node(b, points.roots[i].node, end, queries, count):
            return


cdef void bin_rows(const LiveTree* tree, Batch* batch) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef int32_t[N_CELLS] cells
    cdef int64_t first = 0, n_bins = batch.collectors.bins.count
    cdef double* room = take_doubles(&arena, 2 * n_bins)
    if room == NULL:
        fail_for_memory()
        return
    cdef Binning b = Binning(
        tree.points, tree, batch, BinGaps(room, room + n_bins, n_bins, 0, &cells[0]), 0, 0
    )
    while first < batch.queries.count:
        bin_queries(&b, first, min(batch.queries.count - first, <int64_t>TOGETHER))
        first += TOGETHER
    release(&arena)
