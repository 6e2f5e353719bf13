"""One face for all sources of candidates: a scan, a screen, a tree, or each query's list."""

from .batch cimport scan_for
from ..csrc cimport Rows, Worker, kLeafRows
from ..kdtree.cells cimport tree_division
from ..kdtree.live cimport mark_live
from ..kdtree.tree cimport KdTree
from ..kdtree.walk cimport ALL, INSIDE, OUTSIDE, Which, new_walker, walk
from ..memory.rows cimport address, part, rows_of
from ..screen.codes cimport Screen
from ..screen.regions cimport regions_division
from ..screen.visit cimport bytes_per_state, new_visitor, visit
from ..memory.sizes cimport pieces
from ..threads.team cimport run, stopped

import numpy as np

# Marking a tree's live rows costs as much as one ordinary query for each so many rows.
cdef int64_t ROWS_PER_QUERY = 1000


cdef void mark_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef RawSource* way = <RawSource*>context
    mark_live(way.points, &way.segment, 0, <uint32_t*>way.live, worker)


cdef class Source:
    def __init__(
        self, matrix, ids, structure=None, removed_at=None, uint32_t version=0, listed=None,
        list_starts=None,
    ):
        """`listed` limits it to some positions: for all queries, or for each by `list_starts`."""
        self.held = [matrix, ids, structure, removed_at, listed, list_starts]
        self.way.segment = RawSegment(
            rows_of(matrix, listed), <const int64_t*>address(ids),
            <const uint32_t*>address(removed_at), version,
        )
        self.way.list_starts = <const int64_t*>address(list_starts)
        if isinstance(structure, Screen):
            self.way.codes = &(<Screen>structure).codes
        elif structure is not None:
            self.way.points = &(<KdTree?>structure).points

    cpdef expect(self, int64_t n_queries):
        """Announces queries. Once there have been enough, a tree learns which nodes are empty."""
        if self.way.points == NULL or self.way.segment.removed_at == NULL or self.way.live:
            return
        self.queries_seen += n_queries
        cdef RawSource marked = self.way
        if self.queries_seen * ROWS_PER_QUERY >= marked.points.n_rows:
            live = np.empty(2 * pieces(marked.points.n_rows, kLeafRows), np.uint32)
            marked.live = <const uint32_t*>address(live)
            run(mark_task, &marked, 1, 1, None)
            self.held.append(live)
            self.way.live = marked.live

    @property
    def is_for_any_query(self):
        return self.way.list_starts == NULL

    def __len__(self):
        return self.way.segment.rows.count


cdef double work_per_query(const RawSource* way, int64_t n_queries) noexcept nogil:
    """In terms of the one distance, roughly."""
    cdef double per_row = way.segment.rows.width + 8, rows = way.segment.rows.count
    if way.list_starts:
        return 4 * per_row * way.list_starts[n_queries] / n_queries
    if way.points:
        return per_row * min(rows, 32 << min(way.segment.rows.width, 20))
    return per_row * rows / (8 if way.codes else 1)


cdef int64_t bytes_per_query(const RawSource* way, int64_t k) noexcept nogil:
    return bytes_per_state(way.codes, k) if way.codes else 0


cdef bint has_division(const RawSource* way, Division* division) noexcept nogil:
    """Whether it pays to take queries in spatial order, and by which cells."""
    if way.points and way.points.n_rows > 1024:
        division[0] = tree_division(way.points)
    elif way.codes and way.codes.tree.splits_space:
        division[0] = regions_division(way.codes.tree)
    else:
        return False
    return True


cdef void prepare(
    Scratch* scratch, const RawSource* way, int64_t most_queries, int64_t k, Arena* arena
) noexcept nogil:
    if way.codes:
        scratch.visitor = new_visitor(way.codes, most_queries, k, arena)
    elif way.points:
        scratch.walker = new_walker(way.points, most_queries, arena)
        scratch.walker.live = way.live


cdef void feed_from(
    Batch* batch, const int64_t* numbers, const RawSource* way, Scratch* scratch, int64_t share,
    int64_t n_shares, Which which,
) noexcept nogil:
    cdef Rows rows = way.segment.rows
    cdef int64_t i, first, end, per_share = pieces(rows.count, n_shares)
    batch.segment = way.segment
    if way.codes:
        visit(&scratch.visitor, batch, share, n_shares)
    elif way.points:
        if share == 0:
            walk(&scratch.walker, batch, which)
    elif way.list_starts:
        for i in range(batch.queries.count if share == 0 else 0):
            first, end = way.list_starts[numbers[i]], way.list_starts[numbers[i] + 1]
            rows = part(&way.segment.rows, first, end - first)
            scan_for(batch, &i, 1, &rows)
            if i % 8 == 7 and stopped(batch.worker):
                return
    else:
        rows = part(&rows, share * per_share, per_share)
        scan_for(batch, NULL, batch.queries.count, &rows)


cdef void feed(
    Batch* batch, const int64_t* numbers, const RawSource* ways, Scratch* scratch, int64_t n_ways,
    int64_t share, int64_t n_shares,
) noexcept nogil:
    """Offers the batch its share of every segment. `numbers` are its queries' among all queries."""
    cdef int64_t i
    # From afar, all of a tree's points look equally near. So a query tries other segments first.
    for i in range(n_ways):
        feed_from(
            batch, numbers, &ways[i], &scratch[i], share, n_shares,
            INSIDE if i + 1 < n_ways else ALL,
        )
    for i in range(n_ways - 1 if share == 0 else 0):
        if ways[i].points and scratch[i].walker.left_some_out:
            feed_from(batch, numbers, &ways[i], &scratch[i], share, n_shares, OUTSIDE)
