"""Searches and bins checked rows on the caller's thread, without the GIL."""

from libc.stdint cimport INT64_MAX
from libc.string cimport memset

from .._kernels.memory.arena cimport Arena, new_arena, release
from .._kernels.geometry.arrange cimport Division, arrange_alone
from .._kernels.csrc cimport Task
from .._kernels.histograms.columns cimport BLOCK, BYTE, DOUBLE, FLOAT, Column, Type
from .._kernels.histograms.locate cimport add_offsets
from .._kernels.memory.rows cimport item_size, part, row_start
from .._kernels.search.job cimport (
    FEW_QUERIES, Search, close_search, count_found, new_search, open_search, ran_out_of_memory,
    search_task, split_work, write_task,
)
from .._kernels.memory.sizes cimport pieces
from .._kernels.search.source cimport has_division
from .._kernels.threads.team cimport run_alone


cdef bint run_batches(Task task, Search* job) noexcept nogil:
    cdef int64_t n_batches = pieces(job.queries.count, job.batch_size)
    return run_alone(task, job, n_batches) and not ran_out_of_memory(job)


cdef bint search(Search* job, Arena* arena) noexcept nogil:
    cdef Division division
    if job.queries.count:
        split_work(job, 1, INT64_MAX)
    if job.queries.count > FEW_QUERIES and job.n_ways and has_division(job.ways, &division):
        job.order = arrange_alone(division, job.queries, arena)
    return open_search(job, 1, arena) and run_batches(search_task, job)


cdef bint ended(bint done, Search* job, Arena* arena) noexcept nogil:
    close_search(job)
    release(arena)
    return done


cdef bint nearest(
    const Handle* index, Rows queries, int64_t k, double* distances, int64_t* ids
) noexcept nogil:
    cdef Search job = new_search(index.kernel, index.ways, index.n_ways, queries, k)
    cdef Arena arena = new_arena()
    job.results.distances, job.results.ids = distances, ids
    return ended(search(&job, &arena), &job, &arena)


cdef bint count_within(
    const Handle* index, Rows queries, double radius, int64_t* counts
) noexcept nogil:
    cdef Search job = new_search(index.kernel, index.ways, index.n_ways, queries, 0)
    cdef Arena arena = new_arena()
    cdef int64_t i
    job.limit, job.counts_only = radius, True
    cdef bint done = search(&job, &arena)
    for i in range(queries.count if done else 0):
        counts[i] = job.found[i].count
    return ended(done, &job, &arena)


cdef bint within(
    const Handle* index, Rows queries, double radius, int64_t room, double* distances, int64_t* ids,
    int64_t* offsets,
) noexcept nogil:
    cdef Search job = new_search(index.kernel, index.ways, index.n_ways, queries, 0)
    cdef Arena arena = new_arena()
    job.limit, job.counts_only = radius, room == 0
    job.results.distances, job.results.ids, job.results.offsets = distances, ids, offsets
    cdef bint done = search(&job, &arena)
    if done:
        count_found(&job, offsets)
        if 0 < offsets[queries.count] <= room:
            done = run_batches(write_task, &job)
    return ended(done, &job, &arena)


cdef void locate(const Binning* axes, const Rows* points, int64_t* cells) noexcept nogil:
    cdef int64_t i, j, size, first = 0, item = item_size(points)
    cdef Type kind = DOUBLE if item == 8 else FLOAT if item == 4 else BYTE
    cdef Binning axis
    while first < points.count:
        size = min(points.count - first, <int64_t>BLOCK)
        memset(cells + first, 0, size * sizeof(int64_t))
        for j in range(points.width):
            axis = axes[j]
            axis.column = Column(row_start(points, 0) + j * item, points.width * item, kind)
            add_offsets(&axis, first, size, cells + first)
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
