"""Says which shards can hold a neighbour of a query, from the outline of each one's points.

An outline has two intervals on each axis, and every point lies in one of them. The second is for
the upper half of a periodic axis, so that a shard which straddles the box's edge stays narrow. The
gap to an outline is no wider than that to any of its points, and is computed as a tree's gap to a
box is. So the test is the tree's, and reach.pxd proves it.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from ..csrc cimport EUCLIDEAN, MANHATTAN, Rows, Task, Worker
from ..memory.arena cimport Arena, new_arena, release, take_doubles
from ..memory.rows cimport address, new_doubles, part, rows_of
from ..memory.sizes cimport pieces
from ..threads.team cimport run
from .points cimport Mapper, PointMap, RawPointMap, map_rows, new_mapper, piece_rows
from .reach cimport MARGIN, reach

import numpy as np


cdef struct Interval:
    double low  # Infinite if it is empty.
    double high


cdef struct Outlining:
    Mapper mapper
    Rows rows
    double* points
    Interval* outlines
    double* drifts  # The greatest of any point, for each outline.
    int64_t n_outlines
    const double* limits
    double* gaps


cdef inline double period_of(const RawPointMap* map, int64_t axis) noexcept nogil:
    return map.periods[axis] if map.periods else INFINITY


cdef int64_t place_piece(Outlining* job, int64_t task, bint as_queries) noexcept nogil:
    cdef int64_t size = piece_rows(job.mapper.map)
    cdef Rows piece = part(&job.rows, task * size, size)
    map_rows(&job.mapper, &piece, as_queries, job.points)
    return piece.count


cdef void outline_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Outlining* job = <Outlining*>context
    cdef const RawPointMap* map = job.mapper.map
    cdef Interval* interval
    cdef int64_t i, j
    cdef double x
    for i in range(place_piece(job, task, False)):
        job.drifts[0] = max(job.drifts[0], job.mapper.facts[i].drift)
        for j in range(map.lifted):
            x = job.points[i * map.lifted_padded + j]
            interval = &job.outlines[2 * j + (2 * x > period_of(map, j))]
            interval[0] = Interval(min(interval.low, x), max(interval.high, x))


cdef inline double gap_along(Interval interval, double x, double period) noexcept nogil:
    cdef double around = period - max(x - interval.low, interval.high - x)
    return max(min(max(interval.low - x, x - interval.high), around), 0)


cdef double gap_to(
    const RawPointMap* map, const Interval* outline, const double* point
) noexcept nogil:
    cdef double gap, total = 0
    cdef int64_t j
    for j in range(map.lifted):
        gap = min(
            gap_along(outline[2 * j], point[j], period_of(map, j)),
            gap_along(outline[2 * j + 1], point[j], period_of(map, j)),
        )
        if map.norm == EUCLIDEAN:
            total += gap * gap
        else:
            total = total + gap if map.norm == MANHATTAN else max(total, gap)
    return sqrt(total) if map.norm == EUCLIDEAN else total


cdef void gaps_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Outlining* job = <Outlining*>context
    cdef const RawPointMap* map = job.mapper.map
    cdef int64_t i, shard, query
    cdef double gap, widest
    for i in range(place_piece(job, task, True)):
        query, widest = task * piece_rows(map) + i, INFINITY
        if job.limits[query] < INFINITY:
            widest = reach(map, job.limits[query], 0, job.mapper.facts[i].drift)
        for shard in range(job.n_outlines):
            gap = gap_to(
                map, job.outlines + 2 * map.lifted * shard, job.points + i * map.lifted_padded
            )
            if gap > (widest + job.drifts[shard]) * (1 + MARGIN):
                gap = INFINITY
            job.gaps[query * job.n_outlines + shard] = gap


cdef int run_on_points(Task task, Outlining* job, PointMap point_map, matrix) except -1:
    cdef int64_t piece = piece_rows(&point_map.map)
    cdef Arena arena = new_arena()
    job.rows = rows_of(matrix)
    try:
        job.mapper = new_mapper(&point_map.map, piece, &arena)
        job.points = take_doubles(&arena, piece * point_map.map.lifted_padded)
        if arena.failed:
            raise MemoryError()
        return run(task, job, pieces(job.rows.count, piece), 1, None)
    finally:
        release(&arena)


def outline_of(PointMap point_map, rows):
    """The outline of some rows, and their greatest drift."""
    cdef Outlining job
    cdef double drift = 0
    outline = np.tile([INFINITY, -INFINITY], 2 * point_map.map.lifted)
    job.outlines, job.drifts = <Interval*>address(outline), &drift
    run_on_points(outline_task, &job, point_map, rows)
    return outline, drift


def gaps_to(PointMap point_map, outlines, drifts, queries, limits):
    """Each query's gap to each outline; infinite if no row there is within the query's limit."""
    cdef Outlining job
    gaps = new_doubles(len(queries), len(outlines))
    job.outlines, job.n_outlines = <Interval*>address(outlines), len(outlines)
    job.drifts, job.limits = <double*>address(drifts), <const double*>address(limits)
    job.gaps = <double*>address(gaps)
    run_on_points(gaps_task, &job, point_map, queries)
    return gaps
