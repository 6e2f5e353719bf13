"""Puts rows or queries in spatial order: by region, then by distance from the region's centre."""

from libc.stdint cimport int64_t

from ..arena cimport Arena, new_arena, release, take, take_doubles
from ..csrc cimport Rows, Worker
from ..ordering cimport Entry, sort_entries
from ..rows cimport address, part, rows_of
from ..sizes cimport pieces
from ..team cimport run, team_size
from .regions cimport Regions, Tree, distance_to, region_of
from .space cimport Placer, new_placer, piece_rows, place_roughly, placing_work

import numpy as np

ENTRY = np.dtype([("radius", np.float64), ("index", np.int64)])


cdef struct Workspace:
    Placer placer
    double* points


cdef struct Arranging:
    const Tree* tree
    Rows rows
    bint as_queries
    int64_t* regions
    double* radii
    int64_t* ends  # Of each region's entries.
    Entry* entries
    Workspace* workspaces


cdef void locate_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Arranging* job = <Arranging*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef int64_t i, first = task * piece_rows(job.tree.map)
    cdef Rows piece = part(&job.rows, first, piece_rows(job.tree.map))
    cdef const double* point = space.points
    place_roughly(&space.placer, &piece, job.as_queries, space.points)
    for i in range(first, first + piece.count):
        job.regions[i] = region_of(job.tree, point)
        job.radii[i] = distance_to(job.tree, point, job.regions[i])
        point += job.tree.map.shape.padded


cdef void group_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    """A counting sort by region."""
    cdef Arranging* job = <Arranging*>context
    cdef int64_t i, start = 0
    for i in range(job.rows.count):
        job.ends[job.regions[i]] += 1
    for i in range(job.tree.n_nodes):
        job.ends[i], start = start, start + job.ends[i]
    for i in range(job.rows.count):
        job.entries[job.ends[job.regions[i]]] = Entry(job.radii[i], i)
        job.ends[job.regions[i]] += 1


cdef void sort_task(void* context, int64_t region, Worker* worker) noexcept nogil:
    cdef Arranging* job = <Arranging*>context
    cdef int64_t start = job.ends[region - 1] if region else 0
    sort_entries(job.entries + start, job.ends[region] - start, worker)


def arrange(Regions regions, matrix, picks, bint as_queries, threads, report):
    """Records of (radius, index among the rows given) in order, and where each region's end."""
    cdef Arranging job
    job.tree = &regions.tree
    job.rows = rows_of(matrix, picks)
    job.as_queries = as_queries
    cdef int64_t count = job.rows.count, piece = piece_rows(job.tree.map)
    homes, radii = np.empty(count, np.int64), np.empty(count)
    entries, ends = np.empty(count, ENTRY), np.zeros(job.tree.n_nodes, np.int64)
    job.regions = <int64_t*>address(homes)
    job.radii = <double*>address(radii)
    job.entries = <Entry*>address(entries)
    job.ends = <int64_t*>address(ends)
    cdef int i, team = team_size(threads, count * placing_work(job.tree.map), pieces(count, piece))
    cdef Arena arena = new_arena()
    try:
        job.workspaces = <Workspace*>take(&arena, team * sizeof(Workspace))
        for i in range(0 if arena.failed else team):
            job.workspaces[i] = Workspace(
                new_placer(job.tree.map, piece, &arena),
                take_doubles(&arena, piece * job.tree.map.shape.padded),
            )
        if arena.failed:
            raise MemoryError()
        run(locate_task, &job, pieces(count, piece), team, report)
    finally:
        release(&arena)
    run(group_task, &job, 1, 1, None)
    run(sort_task, &job, job.tree.n_nodes, team_size(threads, 300.0 * count, len(ends)), None)
    return entries, ends
