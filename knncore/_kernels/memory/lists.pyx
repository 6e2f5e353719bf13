"""Turns flat results into Python's lists."""

from cpython.list cimport PyList_GET_ITEM, PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t

from ..csrc cimport prefetch
from .rows cimport address

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()


def lists_of(ids, offsets, int64_t size):
    """Returns the list of each query's ids, which are below `size`. Both arrays are contiguous."""
    cdef const int64_t* values = <const int64_t*>address(ids)
    cdef const int64_t* starts = <const int64_t*>address(offsets)
    cdef int64_t query, i, last = len(ids) - 1
    # An id that comes many times is made just once, which saves four fifths of the memory.
    cdef list lists = [], shared = list(range(size)) if last >= 2 * size else None
    # These lists form no cycle, and looking for one would take longer than making them.
    cdef bint was_enabled = PyGC_Disable()
    try:
        for query in range(len(offsets) - 1):
            own = PyList_New(starts[query + 1] - starts[query])
            for i in range(starts[query], starts[query + 1]):
                if shared is None:
                    id = <object>values[i]
                else:
                    prefetch(PyList_GET_ITEM(shared, values[min(i + 24, last)]))
                    id = shared[values[i]]
                Py_INCREF(id)
                PyList_SET_ITEM(own, i - starts[query], id)
            lists.append(own)
    finally:
        if was_enabled:
            PyGC_Enable()
    return lists
