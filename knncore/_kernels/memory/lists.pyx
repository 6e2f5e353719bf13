"""Turns flat results into Python's lists."""

from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t

from .rows cimport address

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()
    bint FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


def lists_of(ids, offsets):
    """Returns the list of each query's ids. Both arrays are contiguous."""
    cdef const int64_t* values = <const int64_t*>address(ids)
    cdef const int64_t* starts = <const int64_t*>address(offsets)
    cdef int64_t query, i
    cdef list lists = []
    # These lists form no cycle, and looking for one would take longer than making them. Only the
    # GIL keeps other threads from seeing the collector switched off.
    cdef bint was_enabled = not FREE_THREADED and PyGC_Disable()
    try:
        for query in range(len(offsets) - 1):
            own = PyList_New(starts[query + 1] - starts[query])
            for i in range(starts[query + 1] - starts[query]):
                id = <object>values[starts[query] + i]
                Py_INCREF(id)
                PyList_SET_ITEM(own, i, id)
            lists.append(own)
    finally:
        if was_enabled:
            PyGC_Enable()
    return lists
