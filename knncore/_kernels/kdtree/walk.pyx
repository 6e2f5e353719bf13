"""Takes queries through a k-d tree, and measures the rows that it cannot rule out.

Why that is exact, in the notation of reach.pxd. A plane's, a box's or a point's computed gap is one
sum, so at most 1 + gamma times the exact one; it is compared with the reach times 1 + m, where m is
the map's margin.

A faithful map bounds the gap both ways. Let G(key) be the gap that exact arithmetic would give, and
r = reach(0) plus the root's drift. Every term that `reach` allows for is a two-sided error, so
G(key) <= (gap + r)(1 + m) and gap <= G(key)(1 + m) + r. If k live rows have gaps up to g, the k-th
key therefore belongs to a gap of at most (g + 2 r)(1 + 4 m), and G rises with the key. So the walk
can tighten on gaps alone, and measure only the rows that are left at the end.

Likewise the walk's limit L for a radius T is at most (G(T) + r)(1 + 4 m). So a row whose gap is at
most L (1 - 8 m) - 2 r has G(key) < G(T), and can be counted without being measured.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport UINT32_MAX, uint64_t

from ..csrc cimport (
    EUCLIDEAN, FLOAT64, Rows, Target, Task, Worker, count_bits, kLeafRows, kMostTracked,
    lowest_bit, prefetch,
)
from ..geometry.points cimport are_points
from ..geometry.reach cimport reach
from ..memory.arena cimport Arena, take, take_integers
from ..memory.rows cimport address, item_size
from ..search.batch cimport (
    MOST_RESCORED, Batch, hides_rows, is_wanted, keys_of, offer_rows, offer_run, offer_runs,
    scan_for, wants_all_rows,
)
from ..search.source cimport FIRST_ROUND, ONLY_ROUND, RawSource, Source, SourceFunctions, Turn
from ..selection.bins cimport Weight
from ..selection.collector cimport (
    BINNED, Collector, fills_matrix, keeps_k_first, n_skipped, offer_counted, only_counts, rewind,
    set_mark, tighten,
)
from ..selection.ordering cimport Entry
from ..threads.team cimport run, stopped
from .binning cimport bin_rows
from .cells cimport tree_division
from .live cimport live_rows, mark_groups, mark_live
from .tree cimport DEEPEST, LEAF, KdTree, Node, Root, most_leaves

import numpy as np

cdef enum:
    ROWS_PER_QUERY = 1000  # Marking this many rows as live costs as much as one query.
    LONGEST_PAUSE = 63  # Queries.
    WIDEST_COPIED = 8  # Columns.


cdef struct Walk:
    const Points* points
    const Root* root
    const uint32_t* live
    const uint32_t* exact  # The same, if the rows that it marks are just those that are wanted.
    const int32_t* sole_groups  # NULL unless the query leaves out a group.
    bint wants_all  # Whether every row that it meets is wanted.
    Batch* batch
    Collector* best
    int64_t query
    Target target
    bint squared
    double drift
    double limit  # The widest gap that can matter, squared where the kernels' gaps are.
    double inner  # Likewise, the widest at which a row may be counted unmeasured; or -1.
    double margin
    int64_t leaves_visited
    int64_t next_check
    double patience  # What is left of it, in leaves.

    int64_t tracked  # How many of the smallest gaps tighten the limit; 0 if only keys may.
    double blur  # 2 r, above.
    double[kMostTracked] smallest

    int64_t n_candidates
    int64_t unsettled  # Rows offered since the collector was last tightened.
    double[MOST_RESCORED] gaps
    int64_t[MOST_RESCORED] slots
    bint has_copies  # Whether the root's points are the rows' own values, and few.


cdef inline void narrow(Walk* w, double gap) noexcept nogil:
    gap *= 1 + w.margin
    w.limit = min(w.limit, gap * gap if w.squared else gap)


cdef inline void narrow_by_keys(Walk* w) noexcept nogil:
    if w.best.limit.key < INFINITY:
        narrow(w, reach(w.points.map, w.best.limit.key, 0, w.drift) + w.root.drift)


cdef inline void copy_point(const Points* points, uint64_t slot, double* to) noexcept nogil:
    cdef const char* leaf = points.leaves + (slot - slot % kLeafRows) * points.slot_bytes
    cdef int64_t j, at
    for j in range(points.map.lifted):
        at = j * kLeafRows + slot % kLeafRows
        to[j] = (<const double*>leaf)[at] if points.dtype == FLOAT64 else (<const float*>leaf)[at]


cdef void rescore(Walk* w) noexcept nogil:
    """The leaves are in the cache, and the rows are not. So it measures copies where it can."""
    cdef int64_t[MOST_RESCORED] positions
    cdef double[MOST_RESCORED * WIDEST_COPIED] copies
    cdef int64_t i, taken, kept = 0
    for i in range(w.n_candidates):
        w.slots[kept] = w.slots[i]
        kept += w.gaps[i] <= w.limit
    w.n_candidates = 0
    for i in range(kept):
        positions[i] = w.points.positions[w.slots[i]]
        if w.has_copies:
            copy_point(w.points, w.slots[i], copies + i * w.target.coordinates)
    if kept:
        taken = offer_rows(w.batch, w.query, positions, kept, &copies[0] if w.has_copies else NULL)
        # A scan, too, has to offer the rows that are taken.
        w.patience -= (kept - taken) / 8.0 - taken / 16.0
    w.unsettled += kept
    if 4 * w.unsettled >= w.best.k and w.best.count >= w.best.k:
        w.unsettled = 0
        tighten(w.best)


cdef inline void track(Walk* w, const double* gaps, int64_t count) noexcept nogil:
    w.points.map.table.track(w.smallest, w.tracked, gaps, count)
    cdef double gap = w.smallest[w.tracked - 1]
    narrow(w, ((sqrt(gap) if w.squared else gap) + w.blur) * (1 + 4 * w.margin))


cdef inline void visit_leaf(Walk* w, const Node* leaf) noexcept nogil:
    cdef const Points* points = w.points
    cdef const Rows* rows = &w.batch.segment.rows
    cdef const int64_t* ids = w.batch.segment.ids
    cdef double[kLeafRows] gaps
    cdef const char* values = points.leaves + leaf.first * points.slot_bytes
    cdef uint32_t inside, bits = points.kernels.leaf_gaps(&w.target, values, w.limit, gaps)
    bits &= w.live[leaf - points.nodes] if w.live else ((<uint64_t>1) << leaf.above) - 1
    if w.inner >= 0 and bits and w.wants_all:
        inside = bits & points.kernels.leaf_gaps(&w.target, values, w.inner, gaps)
        offer_counted(w.best, count_bits(inside))
        bits ^= inside
    if bits == 0:
        return
    # With no limit yet every row has passed, so the leaf itself gives one first.
    cdef bint is_first = w.tracked and w.limit == INFINITY and w.wants_all and bits == UINT32_MAX
    if is_first:
        track(w, gaps, kLeafRows)
        bits = points.kernels.leaf_gaps(&w.target, values, w.limit, gaps)
    cdef const int64_t* positions = points.positions + leaf.first
    cdef int64_t i, first = w.n_candidates, count = first, row_bytes = rows.width * item_size(rows)
    while bits:
        i = lowest_bit(bits)
        bits &= bits - 1
        w.gaps[count] = gaps[i]
        w.slots[count] = leaf.first + i
        if w.has_copies:
            prefetch(positions + i)
        else:
            prefetch(<const char*>rows.values + positions[i] * row_bytes)
        if ids:
            prefetch(ids + positions[i])
        count += w.wants_all or is_wanted(w.batch, w.best, positions[i])
    w.n_candidates = count
    if w.tracked and not is_first:
        track(w, &w.gaps[first], count - first)
    if count > MOST_RESCORED - kLeafRows or (fills_matrix(w.best.type) and not w.tracked):
        rescore(w)
        narrow_by_keys(w)


cdef void visit_run(Walk* w, const Node* node) noexcept nogil:
    cdef const int64_t* positions = w.points.positions + node.first
    cdef double key
    keys_of(w.batch, w.query, positions, 1, &key)
    w.leaves_visited += offer_run(w.batch, w.best, key, positions, node.above) // kLeafRows
    tighten(w.best)
    narrow_by_keys(w)


cdef inline double gap_to_node(const Walk* w, int64_t node) noexcept nogil:
    return w.points.kernels.box_gap(&w.target, w.points.boxes + node * w.points.box_bytes)


cdef inline bint has_rows(const Walk* w, int64_t node) noexcept nogil:
    return w.live == NULL or w.live[node] != 0


cdef inline bint is_near(const Walk* w, int64_t node) noexcept nogil:
    if w.sole_groups and w.sole_groups[node] == w.best.own_group:
        return False
    return has_rows(w, node) and gap_to_node(w, node) <= w.limit


cdef inline bint is_inside(const Walk* w, int64_t node) noexcept nogil:
    cdef const char* box = w.points.boxes + node * w.points.box_bytes
    return w.points.kernels.farthest_gap(&w.target, box) <= w.inner


cdef bint walk_tree(Walk* w) noexcept nogil:
    """False if it gave up or was stopped."""
    cdef const Node* nodes = w.points.nodes
    cdef const double* point = w.target.point
    cdef Entry[DEEPEST] others  # The sides not taken, as (gap to their plane, node).
    cdef const Node* node
    cdef int64_t at = w.root.node, depth = 0
    cdef double x, gap
    cdef bint is_tested = True, above
    if w.limit < INFINITY and not is_near(w, at):
        return True
    while True:
        node = &nodes[at]
        while node.axis >= 0 and has_rows(w, at):
            x = point[node.axis]
            above = x > node.cut
            gap = fabs(x - node.cut)
            if w.target.periods and w.target.periods[node.axis] < INFINITY:
                gap = max(min(gap, w.target.periods[node.axis] - x if above else x), 0)
            gap = gap * gap if w.squared else gap
            if gap <= w.inner and is_inside(w, at):
                offer_counted(w.best, live_rows(w.points, &w.batch.segment, at, w.exact))
                break
            others[depth] = Entry(gap, at + 1 if above else node.above)
            depth += gap <= w.limit
            at = node.above if above else at + 1
            node = &nodes[at]
            is_tested = w.limit == INFINITY
        if node.axis < 0 and has_rows(w, at) and (is_tested or is_near(w, at)):
            if node.axis == LEAF:
                visit_leaf(w, node)
            else:
                visit_run(w, node)
        w.leaves_visited += 1
        w.patience -= 1
        if w.patience < 0:
            return False
        if w.leaves_visited > w.next_check:
            w.next_check = w.leaves_visited + VALUES_PER_CHECK // (kLeafRows * w.target.coordinates)
            if stopped(w.batch.worker):
                return False
        while True:
            if depth == 0:
                return True
            depth -= 1
            at = others[depth].id
            if others[depth].key <= w.limit and is_near(w, at):
                break
        is_tested = True


cdef inline void start(Walk* w, const Root* root) noexcept nogil:
    cdef bint faithful = root.faithful != 0 and not w.batch.mapped.facts[w.query].distorted
    cdef int64_t i
    w.root = root
    w.has_copies = (
        root.faithful and root.drift == 0 and are_points(w.points.map)
        and w.target.coordinates <= WIDEST_COPIED
    )
    w.limit = INFINITY
    w.inner = -1
    w.n_candidates = w.unsettled = w.tracked = 0
    narrow_by_keys(w)
    if not faithful:
        return
    w.blur = 2 * (reach(w.points.map, 0, 0, w.drift) + root.drift)
    if only_counts(w.best):
        w.inner = inner_gap(sqrt(w.limit) if w.squared else w.limit, w.margin, w.blur, w.squared)
    # One more gap makes up for each id that the collector skips.
    if keeps_k_first(w.best) and w.best.k + n_skipped(w.best) <= kMostTracked:
        w.tracked = w.best.k + n_skipped(w.best)
        for i in range(kMostTracked):
            w.smallest[i] = INFINITY


cdef inline int nearest_root(const Walk* w) noexcept nogil:
    cdef const Root* roots = &w.points.roots[0]
    cdef int i, nearest = 0
    for i in range(1, w.points.n_roots):
        if gap_to_node(w, roots[i].node) < gap_to_node(w, roots[nearest].node):
            nearest = i
    return nearest


cdef inline bint walk_roots(Walk* w, int nearest) noexcept nogil:
    """False if it gave up or was stopped."""
    cdef const Root* roots = &w.points.roots[0]
    cdef int i
    w.patience = w.points.patience + 4 * w.best.k
    if w.points.runs.count:
        offer_runs(w.batch, w.query, &w.points.runs)
    for i in range(w.points.n_roots):
        start(w, roots + (nearest if i == 0 else i - (i <= nearest)))
        if not walk_tree(w):
            return False
        rescore(w)
    return True


cdef bint walk(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef Walker* walker = <Walker*>scratch
    cdef const Points* points = walker.tree.points
    cdef bint put_some_off = False
    cdef Walk w
    cdef int64_t query, n_scanning = 0
    cdef int root
    if batch.collectors.type == BINNED:
        bin_rows(&walker.tree, batch)
        return False
    w.points = points
    w.live = walker.tree.live
    w.batch = batch
    w.squared = points.map.norm == EUCLIDEAN
    w.margin = points.map.margin
    w.leaves_visited = 0
    w.next_check = 64
    w.target = Target(NULL, points.map.periods, points.map.lifted)
    for query in range(batch.queries.count):
        w.query, w.best = query, &batch.collectors[query]
        w.exact = w.live if walker.tree.is_exact and w.best.own_group < 0 else NULL
        w.sole_groups = walker.tree.sole_groups if w.best.own_group >= 0 else NULL
        w.wants_all = w.exact != NULL or wants_all_rows(batch, w.best)
        w.target.point = batch.mapped.points + query * points.map.shape.padded
        w.drift = batch.mapped.facts[query].drift
        root = nearest_root(&w)
        if turn.round != ONLY_ROUND:
            if (gap_to_node(&w, points.roots[root].node) > 0) == (turn.round == FIRST_ROUND):
                put_some_off = True
                continue
        if walker.queries_to_scan:
            walker.queries_to_scan -= 1
        else:
            set_mark(w.best, &walker.mark)
            if walk_roots(&w, root):
                walker.next_pause = 0
                continue
            if stopped(batch.worker):
                return False
            rewind(w.best, &walker.mark)
            walker.queries_to_scan = walker.next_pause
            walker.next_pause = min(2 * walker.next_pause + 1, <int>LONGEST_PAUSE)
        walker.scanning[n_scanning] = query
        n_scanning += 1
    if n_scanning:
        scan_for(batch, walker.scanning, n_scanning, &batch.segment.rows)
    walker.leaves_visited += w.leaves_visited + n_scanning * (points.n_rows // kLeafRows)
    return put_some_off


cdef double walk_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    cdef const Rows* rows = &source.segment.rows
    return (rows.width + 8.0) * min(rows.count, 32 << min(rows.width, 20))


cdef void* new_walker(
    const RawSource* source, int64_t n_queries, int64_t k, Arena* arena
) noexcept nogil:
    cdef Walker* walker = <Walker*>take(arena, sizeof(Walker))
    if walker:
        walker.tree = (<const LiveTree*>source.structure)[0]
        walker.leaves_visited = walker.queries_to_scan = walker.next_pause = 0
        walker.mark.entries = <Entry*>take(arena, 2 * k * sizeof(Entry))
        walker.scanning = take_integers(arena, n_queries)
    return walker


cdef SourceFunctions FUNCTIONS = SourceFunctions(False, walk_work, walk, NULL, new_walker, NULL)


cdef struct Marking:
    const RawSource* source
    void* marks  # One for each node.


cdef void mark_groups_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Marking* job = <Marking*>context
    cdef const Points* points = (<const LiveTree*>job.source.structure).points
    mark_groups(points, &job.source.segment, points.roots[task].node, <int32_t*>job.marks, worker)


cdef void mark_live_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Marking* job = <Marking*>context
    cdef const Points* points = (<const LiveTree*>job.source.structure).points
    mark_live(points, &job.source.segment, points.roots[task].node, <uint32_t*>job.marks, worker)


cdef class TreeSource(Source):
    # Once a search can see one of these, it can only gain its `sole_groups`.
    cdef LiveTree tree, marked
    cdef KdTree structure
    cdef int64_t queries_seen

    def __init__(self, rows, ids, KdTree tree, *others):
        super().__init__(rows, ids, tree, *others)
        self.structure = tree
        self.tree = self.marked = LiveTree(&tree.points, NULL, False, NULL, NULL, NULL)
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &self.tree
        self.raw.map = tree.points.map
        if tree.points.n_rows > 1024:
            self.raw.division = tree_division(&tree.points)

    cdef void* new_marks(self, Task task) except NULL:
        marks = np.empty(2 * most_leaves(self.tree.points.n_rows), np.uint32)
        cdef Marking job = Marking(&self.raw, address(marks))
        run(task, &job, self.tree.points.n_roots, 1, None)
        self.held.append(marks)
        return job.marks

    @cython.critical_section
    cpdef expect(self, int64_t n_queries):
        """Once there have been enough queries, marks the nodes whose rows are all hidden."""
        cdef const uint32_t* live
        if not hides_rows(&self.raw.segment) or self.marked.live:
            return
        self.queries_seen += n_queries
        if self.queries_seen * ROWS_PER_QUERY >= self.tree.points.n_rows:
            live = <const uint32_t*>self.new_marks(mark_live_task)
            if self.marked.live == NULL:  # Another thread may have been quicker.
                self.marked.live, self.marked.is_exact = live, True
                self.raw.structure = &self.marked

    @cython.critical_section
    def expect_own_groups(self, int64_t n_queries):
        """For enough queries, marks the nodes whose rows are all of one group."""
        cdef bint pays = n_queries * ROWS_PER_QUERY >= self.tree.points.n_rows
        if pays and self.raw.segment.groups and not self.tree.sole_groups:
            self.tree.sole_groups = <const int32_t*>self.new_marks(mark_groups_task)
            self.marked.sole_groups = self.tree.sole_groups

    cdef object positions(self):
        """Of the row in each slot, and then of the runs' rows; -1 for a slot that has none."""
        cdef const Points* points = self.tree.points
        cdef int64_t i, first
        stored = self.structure.arrays["positions"].view(np.int64)
        positions = np.full(len(stored), -1)
        for i in range(points.n_roots):
            first = points.nodes[points.roots[i].node].first
            some = slice(first, first + points.roots[i].n_rows)
            positions[some] = stored[some]
        copies = self.structure.copies
        return np.concatenate([positions, copies.positions]) if copies else positions

    def weigh(self, weights):
        super().weigh(weights)
        sums = weights[np.append(0, self.positions())].cumsum(axis=0)  # Only differences matter.
        self.held.append(sums)
        self.tree.weight_sums = <const Weight*>address(sums)

    def count_later_slots(self):
        """Makes a binned search for all of its own rows, in their order, count each pair once."""
        positions, slots = self.positions(), np.zeros(len(self) + 1, np.int64)
        slots[positions] = np.arange(len(positions))
        self.held.append(slots)
        self.tree.own_slots = <const int64_t*>address(slots)

    def inherit(self, TreeSource wider):
        if wider.marked.live:
            self.held.append(wider)
            self.marked.live = wider.marked.live
            self.raw.structure = &self.marked
