from libc.stdint cimport int64_t

from ..csrc cimport Dtype, TreeKernels
from ..geometry.points cimport PointMap, RawPointMap

cdef enum:
    LEAF = -1
    RUN = -2  # Any number of identical rows, in the order of their ids.
    DEEPEST = 64


# Points lie in slots. A node holds whole leaves of kLeafRows slots; only the last has empty ones.
cdef struct Node:
    double cut  # Points of the next node are at most this on the axis, those of `above` at least.
    int64_t axis  # Or LEAF or RUN.
    int64_t above  # For a LEAF or a RUN, the number of rows.
    int64_t first  # Slot.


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
    double drift  # The greatest of any point.
    bint faithful  # False if the map is not, or has distorted a row.


cdef class KdTree:
    cdef Points points
    cdef PointMap point_map
    cdef list arrays
