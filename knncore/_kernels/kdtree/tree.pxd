from libc.stdint cimport int64_t

from ..csrc cimport Dtype, TreeKernels, kLeafRows
from ..geometry.points cimport PointMap, RawPointMap
from ..search.batch cimport Runs

cdef enum:
    LEAF = -1
    RUN = -2  # Any number of identical rows, in the order of their ids.
    DEEPEST = 64
    MOST_ROOTS = 6


# Points lie in slots. A node holds whole leaves of kLeafRows slots; only a root's last has gaps.
cdef struct Node:
    double cut  # Points of the next node are at most this on the axis, those of `above` at least.
    int64_t axis  # Or LEAF or RUN.
    int64_t above  # For a LEAF or a RUN, the number of rows.
    int64_t first  # Slot.


# Points whose drifts differ widely have separate roots, side by side in the nodes and the slots.
cdef struct Root:
    int64_t node
    int64_t n_rows
    double drift  # The greatest of any point.
    int64_t faithful  # 0 if the map is not, or has distorted a row.


cdef struct Points:
    const RawPointMap* map
    TreeKernels kernels
    Dtype dtype
    Node* nodes
    char* boxes
    int64_t box_bytes
    char* leaves
    int64_t slot_bytes
    int64_t* positions  # For each slot.
    int64_t n_rows
    Root[MOST_ROOTS] roots
    int n_roots
    Runs runs  # The longest, whose rows lie under no root.
    double patience  # After the work of so many leaves, a walk gives way to a scan.


cdef inline int64_t most_leaves(int64_t n_rows) noexcept nogil:
    return n_rows // kLeafRows + MOST_ROOTS


cdef class KdTree:
    cdef Points points
    cdef readonly PointMap point_map
    cdef readonly object copies
    cdef readonly dict arrays

    cdef void* own(self, str name, int64_t size) except NULL
