# Which of a tree's rows are live, node by node, so that a walk can skip what is wholly removed.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..csrc cimport Worker, count_bits
from ..search.batch cimport RawSegment, hides_rows, is_live
from ..threads.team cimport stopped
from .tree cimport LEAF, Node, Points

cdef enum:
    NO_GROUP = -2
    MANY_GROUPS = -3


cdef inline uint32_t mark_live(
    const Points* points, const RawSegment* segment, int64_t at, uint32_t* live, Worker* worker
) noexcept nogil:
    """A leaf gets a bit for each live row. Any other node gets 0 only if it has none."""
    cdef const Node* node = &points.nodes[at]
    cdef uint32_t bits = 0
    cdef int64_t i
    if node.axis < 0:
        for i in range(node.above):
            bits |= <uint32_t>is_live(segment, points.positions[node.first + i]) << i % 32
    elif node.above - at < 1024 or not stopped(worker):
        bits = mark_live(points, segment, at + 1, live, worker)
        bits |= mark_live(points, segment, node.above, live, worker)
    live[at] = bits
    return bits


cdef inline int32_t joined_groups(int32_t a, int32_t b) noexcept nogil:
    return b if a == NO_GROUP else a if b == NO_GROUP or a == b else <int32_t>MANY_GROUPS


cdef inline int32_t mark_groups(
    const Points* points, const RawSegment* segment, int64_t at, int32_t* sole, Worker* worker
) noexcept nogil:
    """Each node gets the group of its live rows, if they have just one."""
    cdef const Node* node = &points.nodes[at]
    cdef int32_t group = NO_GROUP
    cdef int64_t i, row
    if node.axis < 0:
        for i in range(node.above):
            row = points.positions[node.first + i]
            if is_live(segment, row):
                group = joined_groups(group, segment.groups[row])
    elif node.above - at < 1024 or not stopped(worker):
        group = mark_groups(points, segment, at + 1, sole, worker)
        group = joined_groups(group, mark_groups(points, segment, node.above, sole, worker))
    sole[at] = group
    return group


cdef inline int64_t live_rows(
    const Points* points, const RawSegment* segment, int64_t at, const uint32_t* live
) noexcept nogil:
    """Their number below a node. `live` may be NULL."""
    cdef const Node* node = &points.nodes[at]
    cdef int64_t i, count = 0
    while node.axis >= 0:
        if hides_rows(segment):
            count += live_rows(points, segment, node - points.nodes + 1, live)
        else:
            count += points.nodes[node.above].first - node.first
        node = &points.nodes[node.above]
    if not hides_rows(segment):
        return count + node.above
    if live and node.axis == LEAF:
        return count + count_bits(live[node - points.nodes])
    for i in range(node.above):
        count += is_live(segment, points.positions[node.first + i])
    return count
