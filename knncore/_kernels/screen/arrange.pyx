"""Puts a screen's rows in spatial order: by cell, then by distance from the cell's centre."""

from libc.stdint cimport int64_t

from ..csrc cimport Worker
from ..geometry.points cimport Mapper, map_leading, mapping_work, new_mapper, piece_rows
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address, part, position
from ..memory.sizes cimport pieces
from ..selection.ordering cimport Entry, sort_entries
from ..threads.team cimport run, stopped, team_size

import numpy as np


cdef struct Workspace:
    Mapper mapper
    double* points


cdef struct Arranging:
    const RawPointMap* map
    Division division
    Rows rows
    int64_t* cells
    double* radii
    int64_t* ends  # Of each cell's entries.
    Entry* entries
    Workspace* workspaces


cdef void locate_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Arranging* job = <Arranging*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef int64_t first = task * piece_rows(job.map)
    cdef Rows piece = part(&job.rows, first, piece_rows(job.map))
    map_leading(&space.mapper, &piece, space.points)
    job.division.locate(
        job.division.cells, space.points, piece.count, job.cells + first, job.radii + first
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
        job.entries[job.ends[job.cells[i]]] = Entry(job.radii[i], position(&job.rows, i))
        job.ends[job.cells[i]] += 1


cdef void sort_task(void* context, int64_t cell, Worker* worker) noexcept nogil:
    cdef Arranging* job = <Arranging*>context
    cdef int64_t start = job.ends[cell - 1] if cell else 0
    sort_entries(job.entries + start, job.ends[cell] - start)


cdef void open_workspaces(Arranging* job, int team, Arena* arena) noexcept nogil:
    cdef int64_t i, piece = piece_rows(job.map)
    job.workspaces = <Workspace*>take(arena, team * sizeof(Workspace))
    for i in range(0 if arena.failed else team):
        job.workspaces[i] = Workspace(
            new_mapper(job.map, piece, arena),
            take_doubles(arena, piece * job.map.shape.padded),
        )


cdef tuple arrange(const RawPointMap* map, Division division, Rows rows, threads, report):
    """Entries of (radius, position), sorted within each cell, and where each cell's entries end."""
    cdef Arranging job
    job.map = map
    job.division = division
    job.rows = rows
    cdef int64_t count = job.rows.count, piece = piece_rows(map)
    homes, radii, order = np.empty(count, np.int64), np.empty(count), np.empty(2 * count, np.int64)
    ends = np.zeros(division.n_cells, np.int64)
    job.cells = <int64_t*>address(homes)
    job.radii = <double*>address(radii)
    job.entries = <Entry*>address(order)
    job.ends = <int64_t*>address(ends)
    cdef int team = team_size(threads, count * mapping_work(map), pieces(count, piece))
    cdef Arena arena = new_arena()
    try:
        open_workspaces(&job, team, &arena)
        if arena.failed:
            raise MemoryError()
        run(locate_task, &job, pieces(count, piece), team, report)
    finally:
        release(&arena)
    run(group_task, &job, 1, 1, None)
    run(sort_task, &job, len(ends), team_size(threads, 300.0 * count, len(ends)), None)
    return order, ends
