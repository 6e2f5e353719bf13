"""Takes queries through a k-d tree, and measures the rows that it cannot rule out.

Why that is exact, in the notation of reach.pxd. A plane's, a box's or a point's computed gap is one
sum, so at most 1 + gamma times the exact one; it is compared with the reach times 1 + MARGIN.

A faithful map bounds the gap both ways. Let G(key) be the gap that exact arithmetic would give, and
r = reach(0) plus the tree's drift. Every term that `reach` allows for is a two-sided error, so
G(key) <= (gap + r)(1 + MARGIN) and gap <= G(key)(1 + MARGIN) + r. If k live rows have gaps up to g,
the k-th key therefore belongs to a gap of at most (g + 2 r)(1 + 4 MARGIN), and G rises with the
key. So the walk can tighten on gaps alone, and measure only the rows that are left at the end.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint64_t

from ..csrc cimport EUCLIDEAN, Rows, Target, Worker, kLeafRows, kMostTracked, prefetch
from ..geometry.reach cimport MARGIN, reach
from ..memory.arena cimport Arena, take
from ..memory.rows cimport address, item_size
from ..memory.sizes cimport pieces
from ..search.batch cimport MOST_RESCORED, Batch, id_at, is_live, keys_of, offer_rows
from ..search.source cimport FIRST_ROUND, ONLY_ROUND, RawSource, Source, SourceFunctions, Turn
from ..selection.collector cimport Collector, keeps_k_first, offer, offer_without_ids, tighten
from ..selection.ordering cimport Entry, before
from ..threads.team cimport run, stopped
from .cells cimport tree_division
from .live cimport mark_live
from .tree cimport DEEPEST, LEAF, KdTree, Node

import numpy as np

cdef extern from * nogil:
    int __builtin_ctz(unsigned int)

cdef enum:
    VALUES_PER_CHECK = 1 << 18  # Between checks for Ctrl-C.
    ROWS_PER_QUERY = 1000  # Marking this many rows as live costs as much as one query.


cdef struct Walk:
    const Points* points
    const uint32_t* live
    Batch* batch
    Collector* best
    int64_t query
    Target target
    bint squared
    double drift
    double limit  # The widest gap that can matter, squared where the kernels' gaps are.
    int64_t leaves_visited
    int64_t next_check

    int64_t tracked  # How many of the smallest gaps tighten the limit; 0 if only keys may.
    double blur  # 2 r, above.
    double[kMostTracked] smallest

    int64_t n_candidates
    int64_t unsettled  # Rows offered since the collector was last tightened.
    double[MOST_RESCORED] gaps
    int64_t[MOST_RESCORED] positions


cdef inline void narrow(Walk* w, double gap) noexcept nogil:
    gap *= 1 + MARGIN
    w.limit = min(w.limit, gap * gap if w.squared else gap)


cdef inline void narrow_by_keys(Walk* w) noexcept nogil:
    if w.best.limit.key < INFINITY:
        narrow(w, reach(w.points.map, w.best.limit.key, 0, w.drift) + w.points.drift)


cdef void rescore(Walk* w) noexcept nogil:
    cdef int64_t i, kept = 0
    for i in range(w.n_candidates):
        w.positions[kept] = w.positions[i]
        kept += w.gaps[i] <= w.limit
    w.n_candidates = 0
    if kept:
        offer_rows(w.batch, w.query, w.positions, kept)
    w.unsettled += kept
    if 4 * w.unsettled >= w.best.k and w.best.count >= w.best.k:
        w.unsettled = 0
        tighten(w.best)


cdef inline void visit_leaf(Walk* w, const Node* leaf) noexcept nogil:
    cdef const Points* points = w.points
    cdef const Rows* rows = &w.batch.segment.rows
    cdef const int64_t* ids = w.batch.segment.ids
    cdef double[kLeafRows] gaps
    cdef uint32_t bits = points.kernels.leaf_gaps(
        &w.target, points.leaves + leaf.first * points.slot_bytes, w.limit, gaps
    ) & (((<uint64_t>1) << leaf.above) - 1)
    if w.live:
        bits &= w.live[leaf - points.nodes]
    if bits == 0:
        return
    cdef const int64_t* positions = points.positions + leaf.first
    cdef int64_t i, first = w.n_candidates, count = first, row_bytes = rows.width * item_size(rows)
    while bits:
        i = __builtin_ctz(bits)
        bits &= bits - 1
        w.gaps[count] = gaps[i]
        w.positions[count] = positions[i]
        prefetch(<const char*>rows.values + positions[i] * row_bytes)
        if ids:
            prefetch(ids + positions[i])
        count += w.live != NULL or is_live(&w.batch.segment, positions[i])
    w.n_candidates = count
    cdef double gap
    if w.tracked:
        points.map.table.track(w.smallest, w.tracked, &w.gaps[first], count - first)
        gap = w.smallest[w.tracked - 1]
        narrow(w, ((sqrt(gap) if w.squared else gap) + w.blur) * (1 + 4 * MARGIN))
    if count > MOST_RESCORED - kLeafRows or (keeps_k_first(w.best) and not w.tracked):
        rescore(w)
        narrow_by_keys(w)


cdef void visit_run(Walk* w, const Node* node) noexcept nogil:
    """Identical rows share a key, so once the collector refuses one, it refuses the rest."""
    cdef const int64_t* positions = w.points.positions + node.first
    cdef Entry entry
    cdef int64_t i = 0
    keys_of(w.batch, w.query, positions, 1, &entry.key)
    if not w.batch.segment.removed_at and offer_without_ids(w.best, entry.key, node.above):
        return
    for i in range(node.above):
        entry.id = id_at(&w.batch.segment, positions[i])
        if not before(entry, w.best.limit):
            break
        if is_live(&w.batch.segment, positions[i]):
            offer(w.best, entry.key, entry.id)
    w.leaves_visited += i // kLeafRows
    tighten(w.best)
    narrow_by_keys(w)


cdef inline double gap_to_node(const Walk* w, int64_t node) noexcept nogil:
    return w.points.kernels.box_gap(&w.target, w.points.boxes + node * w.points.box_bytes)


cdef inline bint has_rows(const Walk* w, int64_t node) noexcept nogil:
    return w.live == NULL or w.live[node] != 0


cdef inline bint is_near(const Walk* w, int64_t node) noexcept nogil:
    return has_rows(w, node) and gap_to_node(w, node) <= w.limit


cdef bint walk_tree(Walk* w) noexcept nogil:
    """False if it was stopped."""
    cdef const Node* nodes = w.points.nodes
    cdef const double* point = w.target.point
    cdef Entry[DEEPEST] others  # The sides not taken, as (gap to their plane, node).
    cdef const Node* node
    cdef int64_t at = 0, depth = 0
    cdef double x, gap
    cdef bint is_tested = True, above
    if w.limit < INFINITY and not is_near(w, 0):
        return True
    while True:
        node = &nodes[at]
        while node.axis >= 0 and has_rows(w, at):
            x = point[node.axis]
            above = x > node.cut
            gap = fabs(x - node.cut)
            if w.target.periods and w.target.periods[node.axis] < INFINITY:
                gap = max(min(gap, w.target.periods[node.axis] - x if above else x), 0)
            others[depth] = Entry(gap * gap if w.squared else gap, at + 1 if above else node.above)
            depth += others[depth].key <= w.limit
            at = node.above if above else at + 1
            node = &nodes[at]
            is_tested = w.limit == INFINITY
        if has_rows(w, at) and (is_tested or is_near(w, at)):
            if node.axis == LEAF:
                visit_leaf(w, node)
            else:
                visit_run(w, node)
        w.leaves_visited += 1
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


cdef inline void start(Walk* w, bint faithful) noexcept nogil:
    cdef int64_t i
    w.best = &w.batch.collectors[w.query]
    w.limit = INFINITY
    w.n_candidates = w.unsettled = 0
    narrow_by_keys(w)
    # A nearest-neighbour collector skips one id at most, so one more gap makes up for it.
    w.tracked = w.best.k + (w.best.last_skipped >= 0)
    if not (faithful and keeps_k_first(w.best) and w.tracked <= kMostTracked):
        w.tracked = 0
        return
    w.blur = 2 * (reach(w.points.map, 0, 0, w.drift) + w.points.drift)
    for i in range(kMostTracked):
        w.smallest[i] = INFINITY


cdef bint walk(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef Walker* walker = <Walker*>scratch
    cdef const Points* points = walker.tree.points
    cdef bint put_some_off = False
    cdef Walk w
    cdef int64_t query
    w.points = points
    w.live = walker.tree.live
    w.batch = batch
    w.squared = points.map.norm == EUCLIDEAN
    w.leaves_visited = 0
    w.next_check = 64
    w.target = Target(NULL, points.map.periods, points.map.lifted)
    for query in range(batch.queries.count):
        w.query = query
        w.target.point = batch.mapped.points + query * points.map.shape.padded
        w.drift = batch.mapped.facts[query].drift
        if turn.round != ONLY_ROUND and (gap_to_node(&w, 0) > 0) == (turn.round == FIRST_ROUND):
            put_some_off = True
            continue
        start(&w, points.faithful and not batch.mapped.facts[query].distorted)
        if not walk_tree(&w):
            return False
        rescore(&w)
    walker.leaves_visited += w.leaves_visited
    return put_some_off


cdef double walk_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    cdef const Rows* rows = &source.segment.rows
    return (rows.width + 8.0) * min(rows.count, 32 << min(rows.width, 20))


cdef void* new_walker(
    const RawSource* source, int64_t n_queries, int64_t k, Arena* arena
) noexcept nogil:
    cdef Walker* walker = <Walker*>take(arena, sizeof(Walker))
    if walker:
        walker[0] = Walker((<const LiveTree*>source.structure)[0], 0)
    return walker


cdef SourceFunctions FUNCTIONS = SourceFunctions(False, walk_work, walk, NULL, new_walker, NULL)


cdef struct Marking:
    const RawSource* source
    uint32_t* live


cdef void mark_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Marking* job = <Marking*>context
    cdef const LiveTree* tree = <const LiveTree*>job.source.structure
    mark_live(tree.points, &job.source.segment, 0, job.live, worker)


cdef class TreeSource(Source):
    cdef LiveTree tree, marked  # Neither changes once a search can see it.
    cdef int64_t queries_seen

    def __init__(self, rows, ids, KdTree tree, removed_at=None, version=0):
        super().__init__(rows, ids, tree, removed_at, version)
        self.tree = LiveTree(&tree.points, NULL)
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &self.tree
        self.raw.map = tree.points.map
        if tree.points.n_rows > 1024:
            self.raw.division = tree_division(&tree.points)

    cpdef expect(self, int64_t n_queries):
        """Once there have been enough queries, marks the nodes whose rows are all removed."""
        cdef int64_t n_rows = self.tree.points.n_rows
        cdef Marking job
        if self.raw.segment.removed_at == NULL or self.marked.live:
            return
        self.queries_seen += n_queries
        if self.queries_seen * ROWS_PER_QUERY >= n_rows:
            live = np.empty(2 * pieces(n_rows, kLeafRows), np.uint32)
            job = Marking(&self.raw, <uint32_t*>address(live))
            run(mark_task, &job, 1, 1, None)
            if self.marked.live == NULL:  # Another thread may have been quicker.
                self.held.append(live)
                self.marked = LiveTree(self.tree.points, job.live)
                self.raw.structure = &self.marked
