"""Makes handles from Python's objects."""

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport INFINITY

from .._kernels.distances.kernel cimport Kernel
from .._kernels.histograms.locate cimport Binned
from .._kernels.memory.rows cimport address
from .._kernels.search.source cimport Source
from .forms cimport plain_form

import math

import numpy as np

from .._histograms.histogramdd import MOST_DIMENSIONS, binned
from .._index.index import Index, store_of
from .._kernels.memory.rows import STORAGE_TYPES
from .._measures.metric import read_first

cdef int64_t MANY_QUERIES = 1LL << 40
cdef int64_t MOST_CELLS = 1LL << 40  # See count.pyx.


cdef class Owner:
    cdef Handle handle
    cdef object metric
    cdef list held

    def __cinit__(self):
        self.held = []

    cdef void* room_for(self, int64_t size) except NULL:
        room = np.empty(size // 8 + 1, np.int64)
        self.held.append(room)
        return address(room)

    cdef Handle* handed_out(self) noexcept:
        Py_INCREF(self)
        self.handle.owner = <void*>self
        return &self.handle


cdef object view_of(const void* values, int64_t count, dtype):
    if count == 0:
        return np.empty(0, dtype)
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(PyMemoryView_FromMemory(<char*>values, size, PyBUF_READ), dtype)


cdef Owner owner_of(measure):
    metric, kind, kernel, values = measure.metric, measure.kind, measure.kernel, measure.value_range
    is_packed = kind.label == "words" or (kind.label == "bits" and kind.packed)
    if type(kernel) is not Kernel or not (is_packed or kind.label in ("numbers", "counts")):
        raise TypeError(f"{metric.name} is not compiled for dense rows or packed bits.")
    cdef Owner owner = Owner()
    owner.metric = metric
    owner.held.append(kernel)
    owner.handle.form = Form(
        kind.empty().shape[1], values.smallest, values.largest, values.pole or INFINITY,
        values.not_negative, values.with_missing, is_packed, kind.spare_bits if is_packed else 0,
    )
    owner.handle.kernel = (<Kernel>kernel).values()
    return owner


cdef Handle* handle_of_name(const char* name, int64_t width) except NULL:
    return handle_of_metric(name.decode(), width)


cdef Handle* handle_of_metric(object metric, int64_t width) except NULL:
    return owner_of(read_first(metric, "rows", np.empty((0, width), np.uint8))[0]).handed_out()


cdef Handle* handle_of_rows(
    const Handle* metric, const Rows* rows, const int64_t* ids, int threads
) except NULL:
    dtype = [*STORAGE_TYPES.values()][<int>rows.dtype]
    values = view_of(rows.values, rows.count * rows.width, dtype)
    index = Index(
        values.reshape(rows.count, rows.width), (<Owner>metric.owner).metric,
        ids=view_of(ids, rows.count, np.int64) if ids else None, threads=threads or None,
    )
    return handle_of_index(index, threads or None)


cdef Handle* handle_of_index(object index, object threads) except NULL:
    store = store_of(index)
    cdef Owner owner = owner_of(store.latest.measure)
    # An index compacts its segments as queries come. A handle cannot, so it is done now.
    snapshot = store.read_for(MANY_QUERIES, threads)
    cdef Handle* handle = &owner.handle
    cdef Source source
    owner.held.append(snapshot)
    handle.kernel = (<Kernel>snapshot.measure.kernel).keys()
    handle.size = snapshot.size
    handle.sources = <RawSource*>owner.room_for(len(snapshot.sources) * sizeof(RawSource))
    for source in snapshot.sources:
        source.expect(MANY_QUERIES)
        owner.held.append(source)
        handle.sources[handle.n_sources] = source.raw
        handle.n_sources += 1
    return owner.handed_out()


cdef Handle* handle_of_bins(int64_t n_axes, const int64_t* n_bins, const double* edges) except NULL:
    if not 0 < n_axes <= MOST_DIMENSIONS:
        raise ValueError("There are too few or too many axes.")
    shape = view_of(n_bins, n_axes, np.int64).tolist()
    if min(shape) < 1 or math.prod(shape) >= MOST_CELLS:
        raise ValueError("There are too few or too many bins.")
    listed = view_of(edges, sum(shape) + n_axes, np.float64).copy()
    each = np.split(listed, np.cumsum(np.add(shape, 1))[:n_axes - 1])
    if not all([(some[:len(some) - 1] <= some[1:]).all() for some in each]):
        raise ValueError("The edges fall.")
    cdef Owner owner = Owner()
    cdef Binning* axes = <Binning*>owner.room_for(n_axes * sizeof(Binning))
    for j, axis in enumerate(binned([None] * n_axes, each)):
        owner.held.append(axis)
        axes[j] = (<Binned>axis).binning
    owner.handle.axes = axes
    owner.handle.form = plain_form(n_axes, INFINITY)
    return owner.handed_out()


cdef void free_handle(Handle* handle) noexcept nogil:
    if handle:
        with gil:
            Py_DECREF(<object>handle.owner)
