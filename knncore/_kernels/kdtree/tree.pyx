"""Builds a k-d tree by median splits. Ties are split by position, so its depth is always log n."""

from libc.float cimport FLT_MAX
from libc.math cimport fabs, nextafterf
from libc.string cimport memcmp, memcpy, memset

from ..csrc cimport FLOAT32, FLOAT64, Rows, Worker, kLeafRows, prefetch
from ..geometry.points cimport Mapper, are_points, map_rows, mapping_work, new_mapper, piece_rows
from ..geometry.reach cimport FARTHEST, MARGIN, reach
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address, item_size, part, row_start, rows_of
from ..memory.sizes cimport clamp, pieces, round_up, scattered
from ..search.batch cimport runs_of
from ..selection.ordering cimport Entry, select_first, sort_by_id
from ..threads.team cimport run, stopped, team_size

import numpy as np

from ..memory.copy import named_bytes
from ..memory.value_checks import first_fault
from .drifts import groups_by_drift

ctypedef fused Real:
    float
    double

cdef enum:
    CACHED_BYTES = 1 << 20  # A subtree's points are copied side by side once they fit in this.
    CACHED_BITS = 16
    SAMPLES = 24  # Points from which an axis is chosen.
    PIECES_PER_TASK = 32


cdef struct Workspace:
    Mapper mapper
    double* piece


cdef struct Subtree:
    int64_t node
    int64_t first
    int64_t count
    # If not NULL, a copy of its points. An entry's id is then its position, followed by CACHED_BITS
    # for its place in the copy.
    char* cached


cdef struct Building:
    Points* points
    Rows rows
    const int64_t* ids
    Rows placed  # The points, by position.
    double* drifts  # These two are by position too.
    char* distorted
    Entry* entries  # Ids are positions, in the order of the slots.
    Subtree* subtrees  # A heap: the halves of i are 2 i + 1 and 2 i + 2.
    int64_t level_start
    Workspace* workspaces
    char* caches  # For each worker.


cdef void store_piece(
    Building* job, Workspace* space, int64_t first, int64_t count, Real* out
) noexcept nogil:
    """Stored points are finite and within their periods. The drift covers what that moves them."""
    cdef const RawPointMap* map = space.mapper.map
    cdef const double* point = space.piece
    cdef int64_t i, j
    cdef double moved
    for i in range(count):
        moved = space.mapper.facts[i].drift
        for j in range(map.lifted):
            if Real is float:
                out[j] = <float>min(max(point[j], -FLT_MAX), FLT_MAX)
                if map.periods and out[j] > map.periods[j]:
                    out[j] = nextafterf(out[j], 0)
            else:
                out[j] = point[j]
            moved += fabs(out[j] - point[j])
        job.distorted[first + i] = space.mapper.facts[i].distorted
        job.drifts[first + i] = moved * (1 + MARGIN)
        point += map.lifted_padded
        out += map.lifted


cdef void place_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Building* job = <Building*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef int64_t size = piece_rows(job.points.map), first = task * PIECES_PER_TASK * size
    cdef int64_t end = min(first + PIECES_PER_TASK * size, job.rows.count)
    cdef Rows piece
    while first < end:
        piece = part(&job.rows, first, size)
        map_rows(&space.mapper, &piece, False, space.piece)
        if job.placed.dtype == FLOAT64:
            store_piece(job, space, first, piece.count, <double*>row_start(&job.placed, first))
        else:
            store_piece(job, space, first, piece.count, <float*>row_start(&job.placed, first))
        first += size


cdef inline int64_t place_mask(Subtree tree) noexcept nogil:
    return (1 << CACHED_BITS) - 1 if tree.cached else -1


cdef inline int64_t position_of(Subtree tree, Entry entry) noexcept nogil:
    return entry.id >> (CACHED_BITS if tree.cached else 0)


cdef int64_t widest_axis(
    const Real* placed, int64_t width, const Entry* entries, Subtree tree
) noexcept nogil:
    """Judged on a sample; -1 if its points are all the same."""
    cdef const Real* sample[SAMPLES]
    cdef int64_t i, axis, widest = -1, interval = tree.count // SAMPLES, mask = place_mask(tree)
    cdef double offset, total, squares, spread, most = 0
    for i in range(SAMPLES):
        sample[i] = placed + (entries[i * interval + scattered(i, interval)].id & mask) * width
    for axis in range(width):
        total = squares = 0
        for i in range(1, SAMPLES):
            offset = <double>sample[i][axis] - sample[0][axis]
            total += offset
            squares += offset * offset
        spread = squares - total * total / SAMPLES
        if spread > most:
            widest, most = axis, spread
    return widest


cdef bint are_identical(const Rows* rows, const Entry* entries, Subtree tree) noexcept nogil:
    cdef int64_t i, size = rows.width * item_size(rows)
    cdef const char* first = row_start(rows, position_of(tree, entries[0]))
    for i in range(1, tree.count):
        if memcmp(first, row_start(rows, position_of(tree, entries[i])), size):
            return False
    return True


cdef void fill_leaf(Building* job, Subtree tree, const Real* placed) noexcept nogil:
    """Sets the box of a leaf or a run, and the points of its first slots."""
    cdef Points* points = job.points
    cdef const Entry* entries = job.entries + tree.first
    cdef Real* leaf = <Real*>(points.leaves + tree.first * points.slot_bytes)
    cdef Real* low = <Real*>(points.boxes + tree.node * points.box_bytes)
    cdef Real* high = low + points.box_bytes // (2 * sizeof(Real))
    cdef int64_t i, j, width = job.placed.width
    cdef const Real* members[kLeafRows]
    cdef Real value, least, greatest
    for i in range(kLeafRows):
        members[i] = placed + (entries[min(i, tree.count - 1)].id & place_mask(tree)) * width
    memset(low, 0, points.box_bytes)
    for j in range(width):
        least = greatest = members[0][j]
        for i in range(kLeafRows):
            value = members[i][j]
            leaf[j * kLeafRows + i] = value
            least = min(least, value)
            greatest = max(greatest, value)
        low[j] = least
        high[j] = greatest


cdef void fill_positions(Building* job, Subtree tree, bint is_run) noexcept nogil:
    cdef Entry* entries = job.entries + tree.first
    cdef int64_t i
    for i in range(tree.count):
        entries[i].id = position_of(tree, entries[i])
    if is_run:
        sort_by_id(entries, tree.count, job.ids)
    for i in range(tree.count):
        job.points.positions[tree.first + i] = entries[i].id


cdef bint split(Building* job, Subtree tree, const Real* placed, Subtree* halves) noexcept nogil:
    """Sets the subtree's root. Returns False for a leaf or a run; else sets its halves."""
    cdef Entry* entries = job.entries + tree.first
    cdef Node* node = &job.points.nodes[tree.node]
    cdef int64_t i, width = job.placed.width, mask = place_mask(tree)
    node[0] = Node(0, LEAF, tree.count, tree.first)
    if tree.count > kLeafRows:
        node.axis = widest_axis(placed, width, entries, tree)
        if node.axis < 0:
            node.axis = RUN if are_identical(&job.rows, entries, tree) else tree.node % width
    if node.axis < 0:
        fill_leaf(job, tree, placed)
        fill_positions(job, tree, node.axis == RUN)
        return False

    cdef int64_t leaves_below = pieces(tree.count, kLeafRows) // 2, below = leaves_below * kLeafRows
    placed += node.axis
    for i in range(tree.count):
        entries[i].key = placed[(entries[i].id & mask) * width]
    select_first(entries, tree.count, below)
    node.cut = entries[below - 1].key
    node.above = tree.node + 2 * leaves_below
    halves[0] = Subtree(tree.node + 1, tree.first, below, tree.cached)
    halves[1] = Subtree(node.above, tree.first + below, tree.count - below, tree.cached)
    return True


cdef void cache_points(Building* job, Subtree tree, const Real* placed) noexcept nogil:
    cdef Entry* entries = job.entries + tree.first
    cdef int64_t i, j, width = job.placed.width
    for i in range(tree.count):
        prefetch(placed + entries[min(i + 16, tree.count - 1)].id * width)
        for j in range(width):
            (<Real*>tree.cached)[i * width + j] = placed[entries[i].id * width + j]
        entries[i].id = entries[i].id << CACHED_BITS | i


cdef void join_boxes(Points* points, int64_t node, Real* box) noexcept nogil:
    cdef int64_t j, half = points.box_bytes // (2 * sizeof(Real))
    cdef const Real* below = box + 2 * half
    cdef const Real* above = <const Real*>points.boxes + points.nodes[node].above * 2 * half
    for j in range(half):
        box[j] = min(below[j], above[j])
        box[half + j] = max(below[half + j], above[half + j])


cdef bint split_any(Building* job, Subtree tree, Subtree* halves) noexcept nogil:
    cdef const void* placed = <const void*>tree.cached if tree.cached else job.placed.values
    if job.placed.dtype == FLOAT64:
        return split(job, tree, <const double*>placed, halves)
    return split(job, tree, <const float*>placed, halves)


cdef void close(Points* points, int64_t node) noexcept nogil:
    if points.dtype == FLOAT64:
        join_boxes(points, node, <double*>(points.boxes + node * points.box_bytes))
    else:
        join_boxes(points, node, <float*>(points.boxes + node * points.box_bytes))


cdef bint build(Building* job, Subtree tree, Worker* worker) noexcept nogil:
    """False if it was stopped."""
    cdef Subtree[2] halves
    if tree.count > 4096 and stopped(worker):
        return False
    cdef bint fits = tree.count <= min(CACHED_BYTES // job.points.slot_bytes, 1 << CACHED_BITS)
    if tree.cached == NULL and fits:
        tree.cached = job.caches + worker.index * CACHED_BYTES
        if job.placed.dtype == FLOAT64:
            cache_points(job, tree, <const double*>job.placed.values)
        else:
            cache_points(job, tree, <const float*>job.placed.values)
    if split_any(job, tree, halves):
        if not (build(job, halves[0], worker) and build(job, halves[1], worker)):
            return False
        close(job.points, tree.node)
    return True


cdef void split_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Building* job = <Building*>context
    cdef int64_t i = job.level_start + task
    if job.subtrees[i].count:
        split_any(job, job.subtrees[i], &job.subtrees[2 * i + 1])


cdef void build_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Building* job = <Building*>context
    if job.subtrees[job.level_start + task].count:
        build(job, job.subtrees[job.level_start + task], worker)


cdef int place_rows(Building* job, int team) except -1:
    cdef const RawPointMap* map = job.points.map
    cdef Arena arena = new_arena()
    cdef int i
    try:
        job.workspaces = <Workspace*>take(&arena, team * sizeof(Workspace))
        for i in range(0 if arena.failed else team):
            job.workspaces[i] = Workspace(
                new_mapper(map, piece_rows(map), &arena),
                take_doubles(&arena, piece_rows(map) * map.lifted_padded),
            )
        if arena.failed:
            raise MemoryError()
        run(place_task, job, pieces(job.rows.count, PIECES_PER_TASK * piece_rows(map)), team, None)
    finally:
        release(&arena)
    return 0


cdef int set_roots(Building* job, int team, order, picks) except -1:
    """Places the points. `order` is the entries' ids, and gets the rows of each root in turn."""
    cdef Points* points = job.points
    cdef int64_t first = 0
    drifts, distorted = np.empty(job.rows.count), np.empty(job.rows.count, np.bool_)
    job.drifts, job.distorted = <double*>address(drifts), <char*>address(distorted)
    place_rows(job, team)
    if picks is not None:
        drifts, distorted = drifts[picks], distorted[picks]
    groups = groups_by_drift(drifts, distorted, MOST_ROOTS)
    points.n_roots = len(groups)
    for i, group in enumerate(groups):
        some = group if points.n_roots > 1 else slice(None)
        is_faithful = points.map.faithful and not distorted[some].any()
        points.roots[i] = Root(2 * first // kLeafRows, len(group), drifts[some].max(), is_faithful)
        order[first:first + len(group)] = group if picks is None else picks[group]
        first += round_up(len(group), kLeafRows)
    return 0


cdef int grow_levels(Building* job, Root root, int team, report) except -1:
    """The top levels one at a time, until there are enough subtrees to share out."""
    cdef int64_t i, width = 1, enough = 8 * team if root.n_rows > 4096 else 1
    subtrees = np.zeros((4 * enough, sizeof(Subtree)), np.uint8)
    job.subtrees = <Subtree*>address(subtrees)
    job.subtrees[0] = Subtree(root.node, root.node // 2 * kLeafRows, root.n_rows, NULL)
    caches = np.empty((team, CACHED_BYTES), np.uint8)
    job.caches = <char*>address(caches)
    job.level_start = 0
    while width < enough:
        run(split_task, job, width, min(team, width), None)
        job.level_start += width
        width *= 2
    run(build_task, job, width, team, report)
    for i in range(job.level_start - 1, -1, -1):
        if job.subtrees[2 * i + 1].count:
            close(job.points, job.subtrees[i].node)
    return 0


cdef bint is_sound(const Node* nodes, int64_t at, int64_t first, int64_t count, int64_t width):
    """Whether these nodes are laid out as `split` leaves them."""
    cdef Node node = nodes[at]
    cdef int64_t leaves_below = pieces(count, kLeafRows) // 2, below = leaves_below * kLeafRows
    if node.first != first or not RUN <= node.axis < width:
        return False
    if node.axis < 0:
        return node.above == count and (node.axis == RUN or count <= kLeafRows)
    return (
        count > kLeafRows and node.above == at + 2 * leaves_below
        and is_sound(nodes, at + 1, first, below, width)
        and is_sound(nodes, node.above, first + below, count - below, width)
    )


cdef int take_over(KdTree tree, int64_t n_positions) except -1:
    """Checks arrays from a file, as far as is needed to keep a search within them."""
    cdef Points* points = &tree.points
    cdef int64_t i, count, first = 0, left = points.n_rows
    points.n_roots = clamp(tree.arrays["roots"].nbytes // sizeof(Root), 1, MOST_ROOTS)
    count = points.n_roots * sizeof(Root)
    memcpy(points.roots, tree.own("roots", count), count)
    for i in range(points.n_roots):
        count = points.roots[i].n_rows
        if not (
            0 < count <= left and points.roots[i].node == 2 * first // kLeafRows
            and is_sound(points.nodes, points.roots[i].node, first, count, points.map.lifted)
        ):
            raise ValueError("the nodes form no tree")
        first, left = first + round_up(count, kLeafRows), left - count
    if left or tree.arrays["positions"].view(np.uint64).max() >= n_positions:
        raise ValueError("the tree does not hold the rows")
    return 0


cdef class KdTree:
    """The points of a matrix's rows: float64 if the rows are, and otherwise float32.

    `arrays` are those of an earlier one, from a file.
    """

    def __init__(
        self, PointMap point_map, matrix, ids, *, copies=None, patience=np.inf, threads=None,
        report=None, dict arrays=None,
    ):
        cdef Building job
        cdef Points* points = &self.points
        cdef const RawPointMap* map = &point_map.map
        job.points = points
        job.rows = rows_of(matrix)
        job.ids = <const int64_t*>address(ids)
        picks = copies and copies.others
        cdef int64_t i, n_rows = len(picks) if copies else job.rows.count
        cdef int64_t n_leaves = most_leaves(n_rows)
        dtype = np.dtype(np.float64 if job.rows.dtype == FLOAT64 else np.float32)
        self.point_map, self.copies, self.arrays = point_map, copies, arrays or {}
        points.runs = runs_of(copies)
        points.map = map
        points.dtype = FLOAT64 if job.rows.dtype == FLOAT64 else FLOAT32
        points.kernels = map.table.tree_kernels(map.norm, map.periods != NULL, points.dtype)
        points.box_bytes = 2 * round_up(map.lifted, map.table.lanes) * dtype.itemsize
        points.slot_bytes = map.lifted * dtype.itemsize
        points.nodes = <Node*>self.own("nodes", 2 * n_leaves * sizeof(Node))
        points.boxes = <char*>self.own("boxes", 2 * n_leaves * points.box_bytes)
        points.leaves = <char*>self.own("leaves", n_leaves * kLeafRows * points.slot_bytes)
        points.positions = <int64_t*>self.own("positions", n_leaves * kLeafRows * sizeof(int64_t))
        points.n_rows = n_rows
        points.patience = patience
        if arrays is not None:
            take_over(self, job.rows.count)
            return

        # Rows that the map leaves alone are their own points.
        cdef bint as_they_are = are_points(map) and job.rows.dtype == points.dtype and (
            points.dtype == FLOAT32 or first_fault(matrix, 0, FARTHEST / 2, threads) < 0
        )
        placed = matrix if as_they_are else np.empty((job.rows.count, map.lifted), dtype)
        entries = np.empty((n_leaves * kLeafRows, 2), np.int64)
        job.placed = rows_of(placed)
        job.entries = <Entry*>address(entries)
        cdef int team = team_size(threads, n_rows * (600 + mapping_work(map)), n_leaves)
        if as_they_are:
            points.roots[0], points.n_roots = Root(0, n_rows, 0, map.faithful), 1
            entries[:n_rows, 1] = picks if copies else np.arange(n_rows)
        else:
            set_roots(&job, team, entries[:, 1], picks)
        for i in range(points.n_roots):
            grow_levels(&job, points.roots[i], team, None if i else report)
        memcpy(
            self.own("roots", points.n_roots * sizeof(Root)), points.roots,
            points.n_roots * sizeof(Root),
        )

    def placed(self, double key):
        """Three coordinates of its points, their positions, the widest gap for `key`, the drift.

        None unless one root has all rows, with a point for each.
        """
        cdef const Points* points = &self.points
        cdef int64_t width = points.map.lifted, n_rows = points.n_rows
        cdef double drift = points.roots[0].drift
        axes = self.arrays["nodes"].view(np.int64)[1::sizeof(Node) // 8]
        if points.n_roots > 1 or self.copies or (axes == RUN).any():
            return None
        leaves = self.arrays["leaves"].view(np.float64 if points.dtype == FLOAT64 else np.float32)
        values = np.zeros((3, n_rows))
        for j in range(width):
            values[j] = leaves.reshape(-1, width, kLeafRows)[:, j].ravel()[:n_rows]
        gap = (reach(points.map, key, 0, drift) + drift) * (1 + MARGIN)
        positions = self.arrays["positions"].view(np.int64)
        return values, positions[:n_rows], gap, drift

    cdef void* own(self, str name, int64_t size) except NULL:
        """Zeroed, since a file may hold the parts that are not used, too."""
        return address(named_bytes(self.arrays, name, size, np.zeros))
