"""Searches and bins checked rows on the caller's thread, without the GIL."""

from libc.string cimport memset

from .._kernels.csrc cimport FLOAT32, FLOAT64
from .._kernels.histograms.columns cimport BLOCK, DOUBLE, FLOAT, Column
from .._kernels.histograms.locate cimport add_offsets
from .._kernels.memory.rows cimport item_size, part, row_start, value_at
from .._kernels.search.job cimport (
    Search, close_search, collect, fill_offsets, new_search, write_results,
)
from .._kernels.selection.collector cimport COUNT, NEAREST, WITHIN, CollectorType
from .._kernels.threads.team cimport Host, unwatched


cdef Search search_of(
    const Handle* index, Rows queries, CollectorType collector, int64_t k
) noexcept nogil:
    return new_search(index.kernel, index.sources, index.n_sources, queries, collector, k)


cdef bint nearest(
    const Handle* index, Rows queries, int64_t k, double* distances, int64_t* ids
) noexcept nogil:
    cdef Search job = search_of(index, queries, NEAREST, k)
    cdef Host host = unwatched()
    job.results.distances, job.results.ids = distances, ids
    cdef bint done = collect(&job, &host) and write_results(&job, &host)
    close_search(&job)
    return done


cdef bint count_within(
    const Handle* index, Rows queries, double radius, int64_t* counts
) noexcept nogil:
    cdef Search job = search_of(index, queries, COUNT, 0)
    cdef Host host = unwatched()
    cdef int64_t i
    job.limit = radius
    cdef bint done = collect(&job, &host)
    for i in range(queries.count if done else 0):
        counts[i] = job.found[i].count
    close_search(&job)
    return done


cdef bint within(
    const Handle* index, Rows queries, double radius, int64_t room, double* distances, int64_t* ids,
    int64_t* offsets,
) noexcept nogil:
    cdef Search job = search_of(index, queries, WITHIN if room else COUNT, 0)
    cdef Host host = unwatched()
    job.limit = radius
    job.results.distances, job.results.ids, job.results.offsets = distances, ids, offsets
    cdef bint done = collect(&job, &host)
    if done:
        fill_offsets(&job, offsets)
        if 0 < offsets[queries.count] <= room:
            done = write_results(&job, &host)
    close_search(&job)
    return done


cdef void locate(const Binning* axes, const Rows* points, int64_t* cells) noexcept nogil:
    cdef int64_t i, j, size, first = 0, item = item_size(points)
    cdef Binning axis
    cdef double[BLOCK] widened
    while first < points.count:
        size = min(points.count - first, <int64_t>BLOCK)
        memset(cells + first, 0, size * sizeof(int64_t))
        for j in range(points.width):
            axis = axes[j]
            axis.column = Column(row_start(points, first) + j * item, points.width * item, DOUBLE)
            if points.dtype == FLOAT32:
                axis.column.type = FLOAT
            elif points.dtype != FLOAT64:
                for i in range(size):
                    widened[i] = value_at(points, row_start(points, first + i), j)
                axis.column = Column(<const char*>widened, sizeof(double), DOUBLE)
            add_offsets(&axis, 0, size, cells + first)
        for i in range(first, first + size):
            cells[i] = max(cells[i], -1)
        first += size


cdef void count(
    const Binning* axes, const Rows* points, const double* weights, double* counts
) noexcept nogil:
    cdef int64_t[BLOCK] cells
    cdef int64_t i, first = 0
    cdef Rows block
    while first < points.count:
        block = part(points, first, BLOCK)
        locate(axes, &block, cells)
        for i in range(block.count):
            if cells[i] >= 0:
                counts[cells[i]] += weights[first + i] if weights else 1
        first += block.count
