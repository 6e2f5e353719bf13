from libc.stdint cimport int64_t

from ..geometry.points cimport Division, PointMap, RawPointMap

cdef enum:
    LEAF = -1
    BALL = -2
    NEARER = -3


cdef struct Node:
    # Or LEAF; BALL to test the distance from the node's centre; NEARER for the nearer child.
    int64_t axis
    double cut
    int64_t above  # The node for points beyond the cut; the next node takes the others.


# Regions are numbered as the nodes are, so neighbours in space have similar numbers.
cdef struct Tree:
    const RawPointMap* map
    Node* nodes
    double* centres
    int64_t n_nodes
    bint splits_space  # False if the only regions are the bulk of the points and their outliers.


cdef class Regions:
    cdef Tree tree
    cdef PointMap point_map
    cdef bint has_clusters
    cdef object nodes
    cdef object centres

    cdef int hold(self, nodes, centres) except -1
    cdef int grow_on(self, matrix, picks, int64_t region_rows) except -1
    cdef int take_over(self, dict arrays) except -1


cdef inline const double* centre_of(const Tree* tree, int64_t node) noexcept nogil:
    return tree.centres + node * tree.map.shape.padded


cdef inline double distance_to(const Tree* tree, const double* point, int64_t node) noexcept nogil:
    cdef const double* centre = centre_of(tree, node)
    return tree.map.kernels.box_gap(point, centre, centre, tree.map.leading)


cdef inline bint is_above(const Tree* tree, const double* point, int64_t node) noexcept nogil:
    cdef int64_t axis = tree.nodes[node].axis
    if axis == NEARER:
        return distance_to(tree, point, node + 1) > distance_to(tree, point, tree.nodes[node].above)
    return (distance_to(tree, point, node) if axis == BALL else point[axis]) > tree.nodes[node].cut


cdef inline int64_t region_of(const Tree* tree, const double* point) noexcept nogil:
    cdef int64_t node = 0
    while tree.nodes[node].axis != LEAF:
        node = tree.nodes[node].above if is_above(tree, point, node) else node + 1
    return node


cdef inline void locate_regions(
    const void* cells, const double* points, int64_t count, int64_t* numbers, double* radii
) noexcept nogil:
    cdef const Tree* tree = <const Tree*>cells
    cdef int64_t i
    for i in range(count):
        numbers[i] = region_of(tree, points)
        if radii:
            radii[i] = distance_to(tree, points, numbers[i])
        points += tree.map.shape.padded


cdef inline Division regions_division(const Tree* tree) noexcept nogil:
    return Division(tree, locate_regions, tree.n_nodes)
