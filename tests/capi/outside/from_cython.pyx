"""Wraps each function of the API for the tests. A status other than OK becomes an exception."""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

from knncore cimport cython_api as knn

import numpy as np

cdef extern from "<pthread.h>" nogil:
    ctypedef unsigned long pthread_t
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)

STATUSES = {
    knn.OK: "ok", knn.BAD_ARGUMENT: "argument", knn.BAD_VALUE: "value", knn.BAD_METRIC: "metric",
    knn.NO_MEMORY: "memory", knn.NO_ROOM: "room",
}
TYPES = {
    "float64": knn.FLOAT64, "float32": knn.FLOAT32, "uint8": knn.UINT8,
    "float16": knn.FLOAT16, "bfloat16": knn.BFLOAT16, "int8": knn.INT8,
}


class Refused(Exception):
    pass


cdef check(int status):
    if status != knn.OK:
        raise Refused(STATUSES[status], knn.status_message(status).decode())


cdef void* at(array) except? NULL:
    return NULL if array is None else <void*><uintptr_t>array.ctypes.data


cdef struct Matrix:
    void* values
    int type
    int64_t count


cdef Matrix matrix(array) except *:
    return Matrix(at(array), TYPES.get(array.dtype.name, 7), len(array))


def version():
    return knn.api_version(), knn.API_VERSION


cdef class Metric:
    cdef knn.Metric* handle

    def __cinit__(self, metric, int64_t width):
        if isinstance(metric, bytes):
            check(knn.metric_new(metric, width, &self.handle))
        else:
            check(knn.metric_from_python(<void*>metric, width, &self.handle))

    def __dealloc__(self):
        knn.metric_free(self.handle)

    def pairwise(self, left, right):
        cdef Matrix a = matrix(left), b = matrix(right)
        out = np.empty((a.count, b.count))
        check(knn.pairwise(
            self.handle, a.values, a.type, a.count, b.values, b.type, b.count, <double*>at(out)
        ))
        return out

    def paired(self, left, right):
        cdef Matrix a = matrix(left), b = matrix(right)
        out = np.empty(a.count)
        check(knn.paired(
            self.handle, a.values, a.type, b.values, b.type, a.count, <double*>at(out)
        ))
        return out


def top_k(values, int64_t k, int largest):
    cdef Matrix a = matrix(values)
    selected, positions = np.empty((a.count, k)), np.empty((a.count, k), np.int64)
    check(knn.top_k(
        a.values, a.type, a.count, values.shape[1], k, largest, <double*>at(selected),
        <int64_t*>at(positions),
    ))
    return selected, positions


def binned(points, edges, weights=None):
    cdef knn.Bins* bins = NULL
    cdef Matrix a = matrix(points)
    shape, listed = np.array([len(some) - 1 for some in edges]), np.hstack(edges).astype(float)
    check(knn.bins_new(len(edges), <int64_t*>at(shape), <double*>at(listed), &bins))
    counts, cells = np.zeros(shape), np.empty(a.count, np.int64)
    try:
        check(knn.bins_count(
            bins, a.values, a.type, a.count, <double*>at(weights), <double*>at(counts)
        ))
        check(knn.bins_locate(bins, a.values, a.type, a.count, <int64_t*>at(cells)))
    finally:
        knn.bins_free(bins)
    return counts, cells


cdef struct Share:
    pthread_t thread
    const knn.Index* index
    Matrix queries
    int64_t k
    double* distances
    int64_t* ids
    int status


cdef void* query_share(void* context) noexcept nogil:
    cdef Share* s = <Share*>context
    s.status = knn.index_query(
        s.index, s.queries.values, s.queries.type, s.queries.count, s.k, s.distances, s.ids
    )
    return NULL


cdef class Index:
    cdef knn.Index* handle

    def __cinit__(self, source, Metric metric=None, ids=None):
        cdef Matrix a
        if metric is None:
            check(knn.index_from_python(<void*>source, &self.handle))
        else:
            a = matrix(source)
            check(knn.index_new(
                metric.handle, a.values, a.type, a.count, <int64_t*>at(ids), 0, &self.handle
            ))

    def __dealloc__(self):
        knn.index_free(self.handle)

    @property
    def shape(self):
        return knn.index_size(self.handle), knn.index_width(self.handle)

    def query(self, queries, int64_t k, int threads=3):
        """Keeps the GIL while its own threads work, so that any use of it would hang."""
        distances, ids = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        cdef Share* shares = <Share*>malloc(threads * sizeof(Share))
        parts = [np.array_split(array, threads) for array in (queries, distances, ids)]
        for i, (some, near, found) in enumerate(zip(*parts)):
            shares[i] = Share(
                0, self.handle, matrix(some), k, <double*>at(near), <int64_t*>at(found), -1
            )
            pthread_create(&shares[i].thread, NULL, query_share, &shares[i])
        for i in range(threads):
            pthread_join(shares[i].thread, NULL)
        status = max([shares[i].status for i in range(threads)])
        free(shares)
        check(status)
        return distances, ids

    def count_radius(self, queries, double radius):
        cdef Matrix a = matrix(queries)
        counts = np.empty(a.count, np.int64)
        check(knn.index_count_radius(
            self.handle, a.values, a.type, a.count, radius, <int64_t*>at(counts)
        ))
        return counts

    def query_radius(self, queries, double radius, int64_t room):
        cdef Matrix a = matrix(queries)
        distances, ids = np.empty(room), np.empty(room, np.int64)
        offsets = np.empty(a.count + 1, np.int64)
        cdef int status = knn.index_query_radius(
            self.handle, a.values, a.type, a.count, radius, room, <double*>at(distances),
            <int64_t*>at(ids), <int64_t*>at(offsets),
        )
        if status == knn.NO_ROOM:
            return offsets
        check(status)
        return distances[:offsets[a.count]], ids[:offsets[a.count]], offsets


def with_null_pointers():
    return {STATUSES[status] for status in [
        knn.metric_new(NULL, 1, NULL), knn.metric_from_python(NULL, 1, NULL),
        knn.pairwise(NULL, NULL, 0, 1, NULL, 0, 1, NULL),
        knn.paired(NULL, NULL, 0, NULL, 0, 1, NULL),
        knn.top_k(NULL, 0, 1, 1, 1, 0, NULL, NULL), knn.bins_new(1, NULL, NULL, NULL),
        knn.bins_locate(NULL, NULL, 0, 1, NULL), knn.bins_count(NULL, NULL, 0, 1, NULL, NULL),
        knn.index_new(NULL, NULL, 0, 1, NULL, 0, NULL), knn.index_from_python(NULL, NULL),
        knn.index_query(NULL, NULL, 0, 1, 1, NULL, NULL),
        knn.index_count_radius(NULL, NULL, 0, 0, 1, NULL),
        knn.index_query_radius(NULL, NULL, 0, 1, 1, 0, NULL, NULL, NULL),
    ]}
