"""Puts rows or queries in spatial order: by cell, then by distance from the cell's centre."""

from libc.string cimport memset

from ..memory.arena cimport new_arena, release, take, take_doubles, take_integers
from ..csrc cimport Worker
from ..selection.ordering cimport Entry, sort_entries
from ..memory.rows cimport address, part, rows_of
from ..memory.sizes cimport pieces
from ..threads.team cimport run, run_alone, stopped, team_size
from .points cimport Mapper, new_mapper, piece_rows, map_leading, mapping_work

import numpy as np


cdef struct Workspace:
    Mapper mapper
    double* points


cdef struct Arranging:
    Division division
    Rows rows
    bint as_queries
    int64_t* cells
    double* radii
    int64_t* ends  # Of each cell's entries.
    Entry* entries  # For rows.
    int64_t* order  # For queries.
    Workspace* workspaces


cdef void locate_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Arranging* job = <Arranging*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef int64_t first = task * piece_rows(job.division.map)
    cdef Rows piece = part(&job.rows, first, piece_rows(job.division.map))
    map_leading(&point_map.mapper, &piece, job.as_queries, space.points)
    job.division.locate(
        job.division.cells, space.points, piece.count, job.cells + first,
        job.radii + first if job.radii else <double*>NULL,
    )


cdef void group_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    """A counting sort by cell."""
    cdef Arranging* job = <Arranging*>context
    cdef int64_t i, start = 0
    for i in range(job.rows.count):
        job.ends[job.cells[i]] += 1
    for i in range(job.division.n_cells):
        job.ends[i], start = start, start + job.ends[i]
    for i in range(job.rows.count):
        if i % 65536 == 65535 and stopped(worker):
            return
        if job.as_queries:
            job.order[job.ends[job.cells[i]]] = i
        else:
            job.entries[job.ends[job.cells[i]]] = Entry(job.radii[i], i)
        job.ends[job.cells[i]] += 1


cdef void sort_task(void* context, int64_t cell, Worker* worker) noexcept nogil:
    cdef Arranging* job = <Arranging*>context
    cdef int64_t start = job.ends[cell - 1] if cell else 0
    sort_entries(job.entries + start, job.ends[cell] - start)


cdef void open_workspaces(Arranging* job, int team, Arena* arena) noexcept nogil:
    cdef int64_t i, piece = piece_rows(job.division.map)
    job.workspaces = <Workspace*>take(arena, team * sizeof(Workspace))
    for i in range(0 if arena.failed else team):
        job.workspaces[i] = Workspace(
            new_mapper(job.division.map, piece, arena),
            take_doubles(arena, piece * job.division.map.shape.padded),
        )


cdef int64_t* arrange_alone(Division division, Rows queries, Arena* arena) noexcept nogil:
    """The order of the queries, or NULL if memory ran out."""
    cdef Arranging job = Arranging(
        division=division, rows=queries, as_queries=True, cells=take_integers(arena, queries.count),
        radii=NULL, ends=take_integers(arena, division.n_cells), entries=NULL,
        order=take_integers(arena, queries.count), workspaces=NULL,
    )
    open_workspaces(&job, 1, arena)
    if arena.failed:
        return NULL
    memset(job.ends, 0, division.n_cells * sizeof(int64_t))
    cdef int64_t n_tasks = pieces(queries.count, piece_rows(division.map))
    if run_alone(locate_task, &job, n_tasks) and run_alone(group_task, &job, 1):
        return job.order
    return NULL


cdef tuple arrange(Division division, matrix, picks, bint as_queries, threads, report):
    """The order, and where each cell ends in it.

    For queries, the order is their indices. For rows, it is entries of (radius, index), sorted
    within each cell.
    """
    cdef Arranging job
    job.division = division
    job.rows = rows_of(matrix, picks)
    job.as_queries = as_queries
    cdef int64_t count = job.rows.count, piece = piece_rows(job.division.map)
    homes, radii = np.empty(count, np.int64), None if as_queries else np.empty(count)
    order = np.empty(count if as_queries else 2 * count, np.int64)
    ends = np.zeros(division.n_cells, np.int64)
    job.cells = <int64_t*>address(homes)
    job.radii = <double*>address(radii)
    job.entries = <Entry*>address(order)
    job.order = <int64_t*>address(order)
    job.ends = <int64_t*>address(ends)
    cdef int team = team_size(threads, count * mapping_work(division.map), pieces(count, piece))
    cdef Arena arena = new_arena()
    try:
        open_workspaces(&job, team, &arena)
        if arena.failed:
            raise MemoryError()
        run(locate_task, &job, pieces(count, piece), team, report)
    finally:
        release(&arena)
    run(group_task, &job, 1, 1, None)
    if not as_queries:
        run(sort_task, &job, len(ends), team_size(threads, 300.0 * count, len(ends)), None)
    return order, ends
