# Which of a tree's rows are live, node by node, so that a walk can skip what is wholly removed.
from libc.stdint cimport int64_t, uint32_t

from ..csrc cimport Worker, count_bits
from ..search.batch cimport RawSegment, hides_rows, is_live
from ..threads.team cimport stopped
from .tree cimport LEAF, Node, Points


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
