"""Finds values that a measure cannot take, and rows of zeros, with no temporary array."""

from libc.math cimport fabs

from ..csrc cimport FLOAT64, Worker
from ..isa cimport current_table
from ..threads.team cimport run, team_size
from .rows cimport address, new_integers, part, position, row_start, rows_of, value_at
from .sizes cimport pieces

import numpy as np

cdef int64_t VALUES_PER_TASK = 1 << 19
cdef int64_t VALUES_NEEDING_NO_TEAM = 1 << 14


cdef struct Check:
    Rows rows
    double smallest
    double largest
    int64_t rows_per_task
    int64_t* faults


cdef int64_t tiny_peak(const double* row, int64_t width, double smallest) noexcept nogil:
    """The column of the row's largest magnitude if that is below `smallest` but not 0, or -1."""
    cdef int64_t column, peak = 0
    for column in range(width):
        if fabs(row[column]) >= smallest:
            return -1
        if fabs(row[column]) > fabs(row[peak]):
            peak = column
    return peak if row[peak] != 0 else -1


cdef int64_t first_fault_in(const Rows* rows, double smallest, double largest) noexcept nogil:
    cdef int64_t i, column, start = rows.first * rows.width
    cdef int64_t found = current_table().first_beyond(
        row_start(rows, 0), rows.dtype, rows.count * rows.width, largest
    )
    if found >= 0:
        return start + found
    if smallest > 0 and rows.dtype == FLOAT64:
        for i in range(rows.count):
            column = tiny_peak(<const double*>row_start(rows, i), rows.width, smallest)
            if column >= 0:
                return start + i * rows.width + column
    return -1


cdef void survey_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Check* job = <Check*>context
    cdef Rows some = part(&job.rows, task * job.rows_per_task, job.rows_per_task)
    job.faults[task] = first_fault_in(&some, job.smallest, job.largest)


def first_fault(matrix, double smallest, double largest, threads):
    """The flat place of NaN, a size above `largest` or a row all below `smallest`; or -1."""
    cdef Check job = Check(rows_of(matrix), smallest, largest, 0, NULL)
    cdef int64_t task, n_values = job.rows.count * job.rows.width
    if matrix.dtype.kind in "iu" and largest >= 256.0 ** matrix.itemsize:
        return -1
    if n_values <= VALUES_NEEDING_NO_TEAM:
        return first_fault_in(&job.rows, smallest, largest)
    job.rows_per_task = pieces(VALUES_PER_TASK, job.rows.width)
    cdef int64_t n_tasks = pieces(job.rows.count, job.rows_per_task)
    faults = new_integers(1, n_tasks)
    job.faults = <int64_t*>address(faults)
    run(survey_task, &job, n_tasks, team_size(threads, n_values, n_tasks), None)
    for task in range(n_tasks):
        if job.faults[task] >= 0:
            return job.faults[task]
    return -1


cdef inline bint is_zero(const Rows* rows, int64_t i) noexcept nogil:
    cdef int64_t column
    if rows.offsets:
        return rows.offsets[position(rows, i)] == rows.offsets[position(rows, i) + 1]
    for column in range(rows.width):
        if value_at(rows, row_start(rows, i), column) != 0:
            return False
    return True


def zero_rows(matrix, picks):
    """Whether each of the picked rows is all zeros, dense or sparse; or None if none is."""
    cdef Rows rows = rows_of(matrix, picks)
    cdef char* flags = NULL
    cdef int64_t i
    found = None
    for i in range(rows.count):
        if is_zero(&rows, i):
            if found is None:
                found = np.zeros(rows.count, bool)
                flags = <char*>address(found)
            flags[i] = True
    return found
