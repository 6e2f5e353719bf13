"""Divides space into regions, each with a centre of its own, by a tree grown on a sample.

Any division gives the same answer. A good one keeps outliers and far clusters from coarsening the
grid of other rows, and lets a query skip most regions.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from ..csrc cimport Worker
from ..geometry.points cimport LEADING_AXES
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address
from ..memory.sizes cimport clamp, scattered
from ..selection.ordering cimport Entry, select_first
from ..threads.team cimport run, stopped

import numpy as np

from ..memory.copy import named_bytes

cdef enum:
    ROWS_PER_SAMPLE = 16
    FEWEST_SAMPLES_TO_SPLIT = 8
    DEEPEST = 48
    PROBES = 15
    CLUSTER_REGIONS = 4  # A cluster has up to this many times the rows of another region.

# Points this many times farther out than the median are outliers.
cdef double STRAY = 4
# No cut pays where points spread along its axis by less than this share of the gap between
# neighbours.
cdef double WORTH_CUTTING = 0.25


cdef struct Growth:
    Tree* tree
    const double* points
    int64_t n_points
    int64_t most_nodes
    double leaf_points  # A node with no more sample points stays whole.
    double spacing
    double plenty
    bint clusters  # Whether survivors are many enough to repay `two_means`.
    Entry* entries  # Ids are the sample points, grouped by node.
    double* spreads
    Worker* worker


def sample_positions(int64_t n_rows, int64_t size, picks=None):
    """One position from each of `size` equal intervals; or, given `n_rows` picks, those there."""
    positions = np.empty(size, np.int64)
    cdef int64_t* out = <int64_t*>address(positions)
    cdef int64_t i, interval = n_rows // size, longer = n_rows % size
    for i in range(size):
        out[i] = i * interval + min(i, longer) + scattered(i, interval + (i < longer))
    return positions if picks is None else picks[positions]


cdef inline const double* point_of(const Growth* growth, int64_t i) noexcept nogil:
    return growth.points + i * growth.tree.map.shape.padded


cdef double typical_spacing(const Growth* growth) noexcept nogil:
    """The median gap from a few sample points to their nearest other one."""
    cdef const RawPointMap* map = growth.tree.map
    cdef Entry[PROBES] nearest
    cdef const double* other
    cdef int64_t i, probe
    for probe in range(PROBES):
        nearest[probe] = Entry(1e300, probe * growth.n_points // PROBES)
    for i in range(growth.n_points):
        other = point_of(growth, i)
        for probe in range(PROBES):
            if i != nearest[probe].id:
                nearest[probe].key = min(nearest[probe].key, map.kernels.box_gap(
                    point_of(growth, nearest[probe].id), other, other, map.shape.padded
                ))
    select_first(nearest, PROBES, PROBES // 2 + 1)
    return nearest[PROBES // 2].key


cdef void find_centre(
    const Growth* growth, const Entry* members, int64_t count, double* centre
) noexcept nogil:
    cdef int64_t i, j, padded = growth.tree.map.shape.padded
    cdef const double* point
    memset(centre, 0, padded * sizeof(double))
    for i in range(count):
        point = point_of(growth, members[i].id)
        for j in range(padded):
            centre[j] += point[j]
    for j in range(padded):
        centre[j] /= count


cdef int64_t widest_axis(
    Growth* growth, const Entry* members, int64_t count, const double* centre
) noexcept nogil:
    """Leaves the sum of squared offsets along each axis in `spreads`."""
    cdef int64_t i, j, widest = 0, leading = growth.tree.map.leading
    cdef const double* point
    cdef double* spreads = growth.spreads
    memset(spreads, 0, leading * sizeof(double))
    for i in range(count):
        point = point_of(growth, members[i].id)
        for j in range(leading):
            spreads[j] += (point[j] - centre[j]) * (point[j] - centre[j])
    for j in range(leading):
        if spreads[j] > spreads[widest]:
            widest = j
    return widest


cdef double cut_between_means(const Entry* members, int64_t count, double cut) noexcept nogil:
    """Two-means on the keys, which moves a cut out of a cluster and into empty space."""
    cdef double above, below
    cdef int64_t i, n_above
    for _ in range(3):
        above = below = n_above = 0
        for i in range(count):
            n_above += members[i].key > cut
            above += max(members[i].key - cut, 0)
            below += min(members[i].key - cut, 0)
        if 0 < n_above < count:
            cut += (above / n_above + below / (count - n_above)) / 2
    return cut


cdef int64_t move_above_last(Entry* members, int64_t count, double cut) noexcept nogil:
    cdef int64_t i, below = 0
    for i in range(count):
        if members[i].key <= cut:
            members[i], members[below] = members[below], members[i]
            below += 1
    return below


cdef bint cut_pays(const Growth* growth, int64_t count, double spread) noexcept nogil:
    """Whether queries would skip enough rows to pay for visiting one more region.

    They skip more where points spread far beyond the gap between neighbours, and wide rows are
    worth more. Every query looks at every region, so among many rows they should be larger.
    """
    if spread <= WORTH_CUTTING * growth.spacing:
        return False
    cdef double crowding = growth.spacing / spread
    cdef double narrowness = min(32.0 / growth.tree.map.shape.stored, 1.5)
    return count > growth.leaf_points * crowding * crowding * narrowness * growth.plenty


cdef int64_t two_means(Growth* growth, int64_t node, Entry* members, int64_t count) noexcept nogil:
    """No query will skip either side, but its own side gives it a low limit early."""
    cdef const RawPointMap* map = growth.tree.map
    cdef double* low = growth.spreads
    cdef double* high = low + map.shape.padded
    cdef const double* point
    cdef int64_t i, below = count // 2
    for _ in range(6):
        find_centre(growth, members, below, low)
        find_centre(growth, members + below, count - below, high)
        for i in range(count):
            point = point_of(growth, members[i].id)
            members[i].key = map.kernels.box_gap(point, low, low, map.leading)
            members[i].key -= map.kernels.box_gap(point, high, high, map.leading)
        below = move_above_last(members, count, 0)
        if not count < 8 * below < 7 * count:
            return 0
    growth.tree.nodes[node].axis = NEARER
    growth.tree.splits_space = True
    return below


cdef int64_t choose_split(
    Growth* growth, int64_t node, Entry* members, int64_t count, bint fenced
) noexcept nogil:
    """Sets the node's test, and returns how many members stay below it; 0 for a leaf."""
    cdef Node* split = &growth.tree.nodes[node]
    cdef const double* centre = centre_of(growth.tree, node)
    cdef int64_t i, below
    for i in range(count):
        members[i].key = distance_to(growth.tree, point_of(growth, members[i].id), node)
    select_first(members, count, count // 2 + 1)
    split.axis = BALL
    split.cut = STRAY * members[count // 2].key
    below = move_above_last(members, count, split.cut)
    # One ball round all the points sets apart outliers too rare to be in the sample.
    if below < count or not fenced:
        return below

    split.axis = widest_axis(growth, members, count, centre)
    if not cut_pays(growth, count, sqrt(growth.spreads[split.axis] / count)):
        if growth.clusters and count > CLUSTER_REGIONS * growth.leaf_points:
            return two_means(growth, node, members, count)
        return 0
    for i in range(count):
        members[i].key = point_of(growth, members[i].id)[split.axis]
    split.cut = cut_between_means(members, count, centre[split.axis])
    below = move_above_last(members, count, split.cut)
    growth.tree.splits_space |= 0 < below < count
    return below if below < count else 0


cdef void grow(
    Growth* growth, Entry* members, int64_t count, int depth, bint fenced
) noexcept nogil:
    cdef Tree* tree = growth.tree
    cdef int64_t below = 0, node = tree.n_nodes
    tree.n_nodes += 1
    find_centre(growth, members, count, <double*>centre_of(tree, node))
    # Each node on the way here may yet need a second child.
    cdef bint has_room = depth < DEEPEST and tree.n_nodes + depth + 2 <= growth.most_nodes
    if has_room and count > growth.leaf_points and not stopped(growth.worker):
        below = choose_split(growth, node, members, count, fenced)
    if below == 0:
        tree.nodes[node].axis = LEAF
        return
    grow(growth, members, below, depth + 1, fenced or below == count)
    tree.nodes[node].above = tree.n_nodes
    if below < count:
        grow(growth, members + below, count - below, depth + 1, True)
    else:
        grow(growth, members, count, DEEPEST, True)


cdef void grow_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Growth* growth = <Growth*>context
    cdef int64_t i
    growth.worker = worker
    growth.spacing = typical_spacing(growth)
    for i in range(growth.n_points):
        growth.entries[i].id = i
    grow(growth, growth.entries, growth.n_points, 0, False)


cdef class Regions:
    def __init__(self, PointMap point_map, matrix, picks, int64_t region_rows, dict arrays):
        """Regions of up to about `region_rows` rows, where the data rewards making them.

        They are put in `arrays`, or taken from there if it has come from a file.
        """
        self.point_map = point_map
        self.has_clusters = point_map.map.leading > LEADING_AXES and point_map.map.n_axes
        if "nodes" in arrays:
            self.take_over(arrays)
        else:
            self.grow_on(matrix, picks, region_rows)
            splits = np.array([self.tree.splits_space], bool)
            arrays.update(nodes=self.nodes, centres=self.centres, splits=splits)

    cdef int take_over(self, dict arrays) except -1:
        cdef Tree* tree = &self.tree
        cdef Node node
        cdef int64_t i, padded = self.point_map.map.shape.padded
        tree.n_nodes = max(arrays["nodes"].nbytes // sizeof(Node), 1)
        tree.splits_space = bool(arrays["splits"][0])
        self.hold(
            named_bytes(arrays, "nodes", tree.n_nodes * sizeof(Node)),
            named_bytes(arrays, "centres", tree.n_nodes * padded * sizeof(double)),
        )
        for i in range(tree.n_nodes):
            node = tree.nodes[i]
            if node.axis != LEAF:
                if not (NEARER <= node.axis < padded and i + 1 < node.above < tree.n_nodes):
                    raise ValueError("the regions form no tree")
        return 0

    cdef int grow_on(self, matrix, picks, int64_t region_rows) except -1:
        cdef PointMap point_map = self.point_map
        cdef int64_t n_rows = len(matrix if picks is None else picks)
        cdef int64_t padded = point_map.map.shape.padded
        cdef Growth growth
        growth.n_points = min(n_rows, clamp(n_rows // ROWS_PER_SAMPLE, 256, (1 << 22) // padded))
        points = point_map.points(matrix, sample_positions(n_rows, growth.n_points, picks))
        growth.points = <const double*>address(points)
        growth.leaf_points = max(
            <double>region_rows * growth.n_points / n_rows, FEWEST_SAMPLES_TO_SPLIT - 1
        )
        growth.most_nodes = <int64_t>(8 * growth.n_points / growth.leaf_points) + 16
        growth.clusters = self.has_clusters
        growth.plenty = sqrt(max(n_rows / 64000.0, 1))
        self.hold(np.zeros((growth.most_nodes, sizeof(Node)), np.uint8),
                  np.empty((growth.most_nodes, padded)))
        growth.tree = &self.tree
        cdef Arena arena = new_arena()
        try:
            growth.entries = <Entry*>take(&arena, growth.n_points * sizeof(Entry))
            growth.spreads = take_doubles(&arena, 2 * padded)
            if arena.failed:
                raise MemoryError()
            run(grow_task, &growth, 1, 1, None)
        finally:
            release(&arena)
        count = self.tree.n_nodes
        return self.hold(self.nodes[:count].copy(), self.centres[:count].copy())

    cdef int hold(self, nodes, centres) except -1:
        self.nodes = nodes
        self.centres = centres
        self.tree.map = &self.point_map.map
        self.tree.nodes = <Node*>address(nodes)
        self.tree.centres = <double*>address(centres)
        return 0
