"""Says which shards can hold a neighbour of a query, from the outline of each one's points.

An outline has two intervals on each axis, and every point lies in one of them. The second is for
the upper half of a periodic axis, so that a shard which straddles the box's edge stays narrow. The
gap to an outline is no wider than that to any of its points, and is computed as a tree's gap to a
box is. So the test is the tree's, and reach.pxd proves it.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t

from ..csrc cimport EUCLIDEAN, MANHATTAN, Rows, Task, Worker
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address, part, rows_of
from ..memory.sizes cimport pieces
from ..threads.team cimport run, team_size
from .points cimport Mapper, PointMap, RawPointMap, map_rows, new_mapper, piece_rows
from .reach cimport MARGIN, reach

import numpy as np


cdef struct Interval:
    double low  # Infinite if it is empty.
    double high


cdef struct Scratch:
    Mapper mapper
    double* points


# Each task takes one piece of the rows.
cdef struct Outlining:
    const RawPointMap* map
    Rows rows
    Scratch* scratch  # For each worker.
    Interval* outlines
    double* drifts  # The greatest of any point, for each outline.
    int64_t n_outlines
    int64_t own  # The shard that is preferred among equals.
    const double* limits
    int64_t* homes
    uint8_t* is_sent  # For each query and shard.
    int64_t* counts  # Of the queries sent, for each task and shard. Then where they are listed.
    int64_t* places


cdef inline double period_of(const RawPointMap* map, int64_t axis) noexcept nogil:
    return map.periods[axis] if map.periods else INFINITY


cdef int64_t place_piece(
    Outlining* job, int64_t task, Scratch* own, bint as_queries
) noexcept nogil:
    cdef Rows piece = part(&job.rows, task * piece_rows(job.map), piece_rows(job.map))
    map_rows(&own.mapper, &piece, as_queries, own.points)
    return piece.count


cdef void outline_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Outlining* job = <Outlining*>context
    cdef Interval* interval
    cdef int64_t i, j
    cdef double x
    for i in range(place_piece(job, task, job.scratch, False)):
        job.drifts[0] = max(job.drifts[0], job.scratch.mapper.facts[i].drift)
        for j in range(job.map.lifted):
            x = job.scratch.points[i * job.map.lifted_padded + j]
            interval = &job.outlines[2 * j + (2 * x > period_of(job.map, j))]
            interval[0] = Interval(min(interval.low, x), max(interval.high, x))


cdef inline double gap_along(Interval interval, double x, double period) noexcept nogil:
    cdef double around = period - max(x - interval.low, interval.high - x)
    return max(min(max(interval.low - x, x - interval.high), around), 0)


cdef inline double gap_to(
    const Outlining* job, int64_t shard, const double* point, double enough
) noexcept nogil:
    """It leaves out the axes after one whose gap passes `enough`, which can only narrow it."""
    cdef const RawPointMap* map = job.map
    cdef const Interval* outline = job.outlines + 2 * map.lifted * shard
    cdef double gap, total = 0
    cdef int64_t j
    for j in range(map.lifted):
        gap = gap_along(outline[2 * j], point[j], period_of(map, j))
        if map.periods:
            gap = min(gap, gap_along(outline[2 * j + 1], point[j], map.periods[j]))
        if map.norm == EUCLIDEAN:
            total += gap * gap
        else:
            total = total + gap if map.norm == MANHATTAN else max(total, gap)
        if gap > enough:
            break
    return sqrt(total) if map.norm == EUCLIDEAN else total


cdef inline void send(Outlining* job, int64_t task, int64_t query, int64_t shard) noexcept nogil:
    job.is_sent[query * job.n_outlines + shard] = True
    job.counts[task * job.n_outlines + shard] += 1


cdef int64_t home_of(const Outlining* job, int64_t query, const double* point) noexcept nogil:
    """The nearest shard. If all are as near, they take turns, so that they share the work."""
    cdef int64_t shard, home = job.own
    cdef double gap, least = gap_to(job, home, point, INFINITY)
    cdef bint all_tie = True
    for shard in range(job.n_outlines):
        gap = gap_to(job, shard, point, least)
        all_tie &= gap == least
        if gap < least:
            home, least = shard, gap
        if least == 0 and not all_tie:
            break
    return (query + job.own) % job.n_outlines if all_tie else home


cdef void homes_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Outlining* job = <Outlining*>context
    cdef Scratch* own = &job.scratch[worker.index]
    cdef int64_t i, query, first = task * piece_rows(job.map)
    for i in range(place_piece(job, task, own, True)):
        query = first + i
        job.homes[query] = home_of(job, query, own.points + i * job.map.lifted_padded)
        send(job, task, query, job.homes[query])


cdef void within_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Outlining* job = <Outlining*>context
    cdef Scratch* own = &job.scratch[worker.index]
    cdef int64_t i, shard, query, home, first = task * piece_rows(job.map)
    cdef double widest, most
    for i in range(place_piece(job, task, own, True)):
        query, widest = first + i, INFINITY
        home = job.homes[query] if job.homes else -1
        if job.limits[query] < INFINITY:
            widest = reach(job.map, job.limits[query], 0, own.mapper.facts[i].drift)
        for shard in range(job.n_outlines):
            most = (widest + job.drifts[shard]) * (1 + MARGIN)
            if not gap_to(job, shard, own.points + i * job.map.lifted_padded, most) > most:
                if shard != home:
                    send(job, task, query, shard)


cdef void list_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Outlining* job = <Outlining*>context
    cdef const int64_t* starts = job.counts + task * job.n_outlines
    cdef int64_t shard, query, place, first = task * piece_rows(job.map)
    for shard in range(job.n_outlines):
        query = first
        for place in range(starts[shard], starts[job.n_outlines + shard]):
            while not job.is_sent[query * job.n_outlines + shard]:
                query += 1
            job.places[place] = query
            query += 1


cdef int run_on_points(Task task, Outlining* job, int team) except -1:
    cdef int64_t i, piece = piece_rows(job.map)
    cdef Arena arena = new_arena()
    try:
        job.scratch = <Scratch*>take(&arena, team * sizeof(Scratch))
        for i in range(team if job.scratch else 0):
            job.scratch[i].mapper = new_mapper(job.map, piece, &arena)
            job.scratch[i].points = take_doubles(&arena, piece * job.map.lifted_padded)
        if arena.failed:
            raise MemoryError()
        return run(task, job, pieces(job.rows.count, piece), team, None)
    finally:
        release(&arena)


def outline_of(PointMap point_map, rows):
    """The outline of some rows, and their greatest drift."""
    cdef Outlining job
    cdef double drift = 0
    outline = np.tile([INFINITY, -INFINITY], 2 * point_map.map.lifted)
    job.map, job.rows = &point_map.map, rows_of(rows)
    job.outlines, job.drifts = <Interval*>address(outline), &drift
    run_on_points(outline_task, &job, 1)
    return outline, drift


cdef class Outlines:
    """Those of the shards that have rows. The methods list the places of each shard's queries."""

    cdef PointMap point_map
    cdef object outlines, drifts

    def __init__(self, PointMap point_map, each):
        self.point_map = point_map
        self.outlines, self.drifts = map(np.array, zip(*each))

    def nearest(self, rows, picks, int64_t own, homes, threads):
        """Sends each query to the nearest shard, and writes that in `homes`."""
        cdef Outlining job
        job.rows, job.own, job.homes = rows_of(rows, picks), own, <int64_t*>address(homes)
        return self.lists(homes_task, &job, threads)

    def within(self, rows, picks, limits, homes, threads):
        """Sends each query to every shard but its home that may have a row within its limit."""
        cdef Outlining job
        job.rows, job.homes = rows_of(rows, picks), <int64_t*>address(homes)
        job.limits = <const double*>address(limits)
        return self.lists(within_task, &job, threads)

    cdef list lists(self, Task task, Outlining* job, threads):
        job.map, job.n_outlines = &self.point_map.map, len(self.drifts)
        job.outlines, job.drifts = <Interval*>address(self.outlines), <double*>address(self.drifts)
        cdef int64_t n_tasks = pieces(job.rows.count, piece_rows(job.map))
        cdef double work = 20.0 * job.rows.count * job.map.lifted * job.n_outlines
        cdef int team = team_size(threads, work, n_tasks)
        is_sent = np.zeros((job.rows.count, job.n_outlines), np.uint8)
        counts = np.zeros((n_tasks + 1, job.n_outlines), np.int64)
        job.is_sent, job.counts = <uint8_t*>address(is_sent), <int64_t*>address(counts[1:])
        run_on_points(task, job, team)
        counts.cumsum(axis=0, out=counts)
        ends = counts[n_tasks].cumsum()
        counts += ends - counts[n_tasks]
        places = np.empty(ends.max(), np.int64)
        job.counts, job.places = <int64_t*>address(counts), <int64_t*>address(places)
        run(list_task, job, n_tasks, team, None)
        return [places[start:end] for start, end in zip(counts[0].tolist(), ends.tolist())]
