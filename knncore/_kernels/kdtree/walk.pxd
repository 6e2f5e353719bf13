from libc.stdint cimport int64_t, uint32_t

from ..selection.collector cimport Mark
from .tree cimport Points


# A tree, with the rows that are live in one version of its segment.
cdef struct LiveTree:
    const Points* points
    const uint32_t* live  # See live.pxd; may be NULL.
    bint is_exact  # False if some of the rows that it marks may have been removed since.


# One thread's scratch.
cdef struct Walker:
    LiveTree tree
    int64_t leaves_visited
    Mark mark
    int64_t* scanning  # The queries that are left to a scan.
    int queries_to_scan  # While walks give up, they are tried ever more rarely.
    int next_pause
