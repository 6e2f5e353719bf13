from libc.stdint cimport int64_t, uint32_t

from .tree cimport Points


# A tree, as the version of a segment that a source stands for sees it.
cdef struct LiveTree:
    const Points* points
    const uint32_t* live  # See live.pxd; may be NULL.


# One thread's scratch.
cdef struct Walker:
    LiveTree tree
    int64_t leaves_met
