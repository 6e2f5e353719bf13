from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..selection.bins cimport Weight
from ..selection.collector cimport Mark
from .tree cimport Points

cdef enum:
    VALUES_PER_CHECK = 1 << 18  # Between checks for Ctrl-C.


# A tree, with the rows that are live in one version of its segment.
cdef struct LiveTree:
    const Points* points
    const uint32_t* live  # See live.pxd; may be NULL.
    bint is_exact  # False if some of the rows that it marks may have been removed since.
    const int32_t* sole_groups  # See live.pxd; may be NULL.
    # If rows have weights, the sum of those before each slot. The runs follow the last slot.
    const Weight* weight_sums
    const int64_t* own_slots  # If not NULL, each query counts only the rows after this one.


# One thread's scratch.
cdef struct Walker:
    LiveTree tree
    int64_t leaves_visited
    Mark mark
    int64_t* scanning  # The queries that are left to a scan.
    int queries_to_scan  # While walks give up, they are tried ever more rarely.
    int next_pause


cdef inline double inner_gap(double limit, double margin, double blur, bint squared) noexcept nogil:
    """The widest at which a row may be counted unmeasured. walk.pyx has the proof."""
    cdef double gap = limit * (1 - 8 * margin) - blur
    return gap * fabs(gap) if squared else gap
