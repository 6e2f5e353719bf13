"""Takes queries through a vantage-point tree, and measures the rows that it cannot rule out.

By the triangle inequality, a row x is at least |d(q, p) - d(p, x)| from the query q, for any p. The
three computed distances may break that by rounding, so a share of the two known ones is taken off.
That share, 2^-16, is 256 roundings of float32. An infinite distance rules nothing out.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t

from ..csrc cimport Outlet, Rows
from ..distances.scan cimport compare
from ..memory.rows cimport address, part, picked
from ..search.batch cimport Batch, id_at, is_wanted, offer_row
from ..search.source cimport RawSource, Source, SourceFunctions, Turn
from ..selection.collector cimport Collector, is_excluded, tighten
from ..threads.team cimport stopped

cdef enum:
    MOST_IN_A_LEAF = 16
    DEEPEST = 64

LEAF_ROWS = MOST_IN_A_LEAF


# The arrays of tree.py.
cdef struct Tree:
    const int64_t* positions
    const double* paths
    const double* shells
    int64_t n_rows
    int64_t depth


cdef struct Walk:
    const Tree* tree
    Batch* batch
    Collector* best
    Rows query
    double[DEEPEST] path  # To each vantage point on the way.


cdef inline double least_distance(double own, double low, double high) noexcept nogil:
    """To rows that lie between `low` and `high` from a point that is `own` from the query."""
    cdef double nearest = min(max(own, low), high)
    return fabs(own - nearest) - (fabs(own) + fabs(nearest)) / 65536


cdef double measure(Walk* w, int64_t row) noexcept nogil:
    """Offers the row too, if it is wanted."""
    cdef double key = 0
    cdef Rows one = picked(&w.batch.segment.rows, &row, 1)
    cdef Outlet outlet = Outlet(&key, 1, NULL, NULL, NULL, NULL, NULL)
    compare(&w.batch.scanner.kernel, &w.query, &one, outlet, w.batch.worker)
    if key <= w.best.limit.key and is_wanted(w.batch, w.best, row):
        offer_row(w.batch, w.best, key, row)
    return key


cdef void visit_leaf(Walk* w, int64_t first, int64_t count, int64_t level) noexcept nogil:
    cdef const double* path
    cdef int64_t i, slot, row
    for slot in range(first, first + count):
        row, path = w.tree.positions[slot], w.tree.paths + slot * w.tree.depth
        if not is_wanted(w.batch, w.best, row) or is_excluded(w.best, id_at(&w.batch.segment, row)):
            continue
        for i in range(level):
            if least_distance(w.path[i], path[i], path[i]) > w.best.limit.key:
                break
        else:
            measure(w, row)
    tighten(w.best)


cdef void visit(Walk* w, int64_t first, int64_t count, int64_t level) noexcept nogil:
    if stopped(w.batch.worker):
        return
    if count <= MOST_IN_A_LEAF:
        visit_leaf(w, first, count, level)
        return
    w.path[level] = measure(w, w.tree.positions[first])
    cdef int64_t[3] starts = [first + 1, first + 1 + (count - 1) // 2, first + count]
    cdef double[2] least
    cdef const double* shell
    cdef int i, half
    for half in range(2):
        shell = w.tree.shells + 2 * starts[half]
        least[half] = least_distance(w.path[level], shell[0], shell[1])
    for i in range(2):
        half = i ^ (least[1] < least[0])
        if not least[half] > w.best.limit.key:
            visit(w, starts[half], starts[half + 1] - starts[half], level + 1)


cdef bint walk(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef Walk w
    cdef int64_t query
    w.tree, w.batch = <const Tree*>source.structure, batch
    for query in range(batch.queries.count):
        w.best, w.query = &batch.collectors[query], part(&batch.queries, query, 1)
        visit(&w, 0, w.tree.n_rows, 0)
    return False


cdef double walk_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    return source.segment.rows.count


cdef SourceFunctions FUNCTIONS = SourceFunctions(False, walk_work, walk, NULL, NULL, NULL)


cdef class VpSource(Source):
    cdef Tree tree

    def __init__(self, rows, ids, tree, *others):
        super().__init__(rows, ids, tree, *others)
        arrays = tree.arrays
        self.tree = Tree(
            <const int64_t*>address(arrays["positions"]), <const double*>address(arrays["paths"]),
            <const double*>address(arrays["shells"]), len(arrays["paths"]),
            arrays["paths"].shape[1],
        )
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &self.tree
