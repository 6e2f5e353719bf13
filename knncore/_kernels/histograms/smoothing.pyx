"""Applies the similarity matrix to sparse histograms, and gives the result at their own cells."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..csrc cimport Worker
from ..memory.rows cimport address
from ..memory.sizes cimport pieces
from ..threads.team cimport run, stopped, team_size
from .likeness cimport CATEGORIES, ORDERED, Grid, Layout, Likeness, alike

import numpy as np

cdef enum:
    TASKS = 256


cdef struct Smoothing:
    const Grid* grid
    const int64_t* offsets
    const int32_t* bins
    const double* values
    double* out
    int64_t n_rows
    int64_t n_cells  # 0 if there are too many to hold.
    double* rooms  # Twice that many values for each worker.


cdef void by_pairs(const Smoothing* job, int64_t first, int64_t end) noexcept nogil:
    cdef int64_t i, j, axis, width = job.grid.n_axes
    cdef double product
    for i in range(first, end):
        job.out[i] = job.values[i]
        for j in range(first, i):
            product = 1
            for axis in range(width):
                product *= alike(
                    &job.grid.axes[axis], job.bins[i * width + axis], job.bins[j * width + axis]
                )
            job.out[i] += product * job.values[j]
            job.out[j] += product * job.values[i]


cdef void along(const Likeness* axis, const double* f, double* out, int64_t step) noexcept nogil:
    """Smooths one line of bins, which lie `step` apart."""
    cdef int64_t i, j, n = axis.size if axis.spread == 1 else axis.n_related
    cdef double total = 0, p = axis.spread
    for i in range(axis.size):
        out[i * step] = f[i * step]
    if axis.shape == CATEGORIES or p == 1:
        for i in range(n):
            total += f[i * step]
        for i in range(n):
            out[i * step] = (1 - p) * f[i * step] + p * total
    elif axis.shape == ORDERED:
        for i in range(1, n):
            out[i * step] += p * out[(i - 1) * step]
        for i in range(n - 2, -1, -1):
            total = p * (total + f[(i + 1) * step])
            out[i * step] += total
    else:
        for i in range(n):
            for j in range(n if f[i * step] else 0):
                out[j * step] += (i != j) * alike(axis, i, j) * f[i * step]


cdef inline int64_t cell_at(const Smoothing* job, int64_t i) noexcept nogil:
    cdef int64_t axis, cell = 0
    for axis in range(job.grid.n_axes):
        cell = cell * job.grid.axes[axis].size + job.bins[i * job.grid.n_axes + axis]
    return cell


cdef void by_axes(const Smoothing* job, int64_t first, int64_t end, double* f) noexcept nogil:
    cdef double* out = f + job.n_cells
    cdef const Likeness* axis
    cdef int64_t i, a, outer, start, step = job.n_cells
    memset(f, 0, job.n_cells * sizeof(double))
    for i in range(first, end):
        f[cell_at(job, i)] = job.values[i]
    for a in range(job.grid.n_axes):
        axis = &job.grid.axes[a]
        step //= axis.size
        if axis.spread:
            for outer in range(job.n_cells // (step * axis.size)):
                for start in range(outer * step * axis.size, outer * step * axis.size + step):
                    along(axis, f + start, out + start, step)
            f, out = out, f
    for i in range(first, end):
        job.out[i] = f[cell_at(job, i)]


cdef void smooth_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const Smoothing* job = <Smoothing*>context
    cdef int64_t row, first, end, per_task = pieces(job.n_rows, TASKS)
    for row in range(task * per_task, min((task + 1) * per_task, job.n_rows)):
        first, end = job.offsets[row], job.offsets[row + 1]
        if 0 < 2 * job.n_cells < (end - first) * (end - first):
            by_axes(job, first, end, job.rooms + 2 * worker.index * job.n_cells)
        else:
            by_pairs(job, first, end)
        if (end - first > 64 or row % 256 == 0) and stopped(worker):
            return


def smoothed(Layout axes, counts, int64_t n_cells, threads):
    """`axes` has the powers of each spread. `n_cells` is 0 unless dense rows may be made."""
    out = np.empty(counts.nnz)
    cdef int team = team_size(threads, 500.0 * counts.nnz, min(len(counts), TASKS))
    rooms = np.empty((team, 2 * n_cells))
    bins = np.ascontiguousarray(counts.bins)
    cdef Smoothing job = Smoothing(
        &axes.grid, <const int64_t*>address(counts.offsets), <const int32_t*>address(bins),
        <const double*>address(counts.values), <double*>address(out), len(counts), n_cells,
        <double*>address(rooms),
    )
    run(smooth_task, &job, TASKS, team, None)
    return out
