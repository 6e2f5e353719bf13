# A tree's upper nodes as cells, by which queries are put in spatial order.
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..geometry.points cimport Division
from .tree cimport Node, Points

cdef enum:
    SLOTS_PER_CELL = 128


cdef inline void locate_cells(
    const void* cells, const double* piece, int64_t count, int64_t* numbers, double* radii
) noexcept nogil:
    """Takes all points down one level at a time, so that their cache misses overlap."""
    cdef const Points* points = <const Points*>cells
    cdef const Node* node
    cdef int64_t i, child, is_above, size = points.roots[0].n_rows
    cdef int64_t padded = points.map.lifted_padded
    memset(numbers, 0, count * sizeof(int64_t))
    while size > SLOTS_PER_CELL:
        for i in range(count):
            node = &points.nodes[numbers[i]]
            if node.axis >= 0:
                child = numbers[i] + 1
                is_above = piece[i * padded + node.axis] > node.cut
                numbers[i] = child + (node.above - child) * is_above
        size //= 2
    for i in range(count):
        numbers[i] = points.nodes[numbers[i]].first // (SLOTS_PER_CELL // 2)


cdef inline Division tree_division(const Points* points) noexcept nogil:
    return Division(points, locate_cells, points.n_rows // (SLOTS_PER_CELL // 2) + 1)
