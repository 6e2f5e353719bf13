"""Gram-Schmidt, kept here so that building an index starts no BLAS threads."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from ..csrc cimport Rows, Worker
from ..distances.kernel cimport Kernel, RawKernel
from ..memory.rows cimport address, part, row_start, rows_of
from ..memory.sizes cimport scattered
from ..threads.team cimport run

import numpy as np

cdef Kernel DOT = Kernel("inner_product")


cdef struct Job:
    RawKernel dot
    Rows rows
    double* overlaps


cdef double remove_overlaps(Job* job, int64_t i) noexcept nogil:
    """Makes row i a unit vector at right angles to those before. Returns the share left of it."""
    cdef Rows done = part(&job.rows, 0, i + 1)
    cdef double* row = <double*>row_start(&job.rows, i)
    cdef const double* other
    cdef int64_t before, j, width = job.rows.width
    cdef double overlap
    job.dot.dense.line(&job.dot.params, row, &done, job.overlaps)
    for before in range(i):
        other, overlap = <const double*>row_start(&done, before), job.overlaps[before]
        for j in range(width):
            row[j] -= overlap * other[j]
    cdef double left = job.dot.table.sum_squares(row, width)
    if not left > 1e-280:
        return 0
    cdef double scale = 1 / sqrt(left)
    for j in range(width):
        row[j] *= scale
    return left / job.overlaps[i]


cdef void straighten(void* context, int64_t i, Worker* worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef double* row = <double*>row_start(&job.rows, i)
    cdef double left
    cdef int64_t j, attempt
    # Where most of the row cancelled, rounding is a large part of the rest, so go again.
    for attempt in range(8):
        left = remove_overlaps(job, i)
        if left > 0.1:
            return
        # If the rows so far span all their nonzero columns, even the rounding cancels again.
        if left == 0 or (attempt and left < 1e-12):
            for j in range(job.rows.width):
                row[j] = scattered((8 * i + attempt) * job.rows.width + j, 1001) - 500


def orthonormalize(matrix):
    """In place, on float64 rows of a width that 8 divides. Dependent rows get new directions."""
    overlaps = np.empty(len(matrix))
    cdef Job job = Job(DOT.values(), rows_of(matrix), <double*>address(overlaps))
    run(straighten, &job, job.rows.count, 1, None)
