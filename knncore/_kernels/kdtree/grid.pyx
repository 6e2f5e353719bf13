"""A cell list as a source. Query i is the row of rank i, and meets only the rows of later ranks."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..csrc cimport Grid, kGridOverrun, kGridSteps
from ..memory.arena cimport Arena, take_integers
from ..memory.rows cimport address
from ..search.batch cimport MOST_RESCORED, Batch, offer_rows
from ..search.source cimport RawSource, Source, SourceFunctions, Turn
from ..threads.team cimport stopped

import numpy as np

STEPS = kGridSteps


cdef struct Cells:
    Grid grid
    int32_t* slots  # By rank.
    int64_t most_near  # Rows in the cells around any one.


cdef bint feed(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef const Cells* cells = <const Cells*>source.structure
    cdef int64_t* near = <int64_t*>scratch
    cdef int64_t i, query, count
    for query in range(batch.queries.count):
        count = batch.scanner.kernel.table.later_neighbours(
            &cells.grid, cells.slots[batch.numbers[query]], near
        )
        i = 0
        while i < count:
            offer_rows(batch, query, near + i, min(count - i, <int64_t>MOST_RESCORED))
            i += MOST_RESCORED
        if count > 4096 and stopped(batch.worker):
            break
    return False


cdef double work_per_query(const RawSource* source, int64_t n_queries) noexcept nogil:
    return 2000


cdef void* new_list(
    const RawSource* source, int64_t n_queries, int64_t k, Arena* arena
) noexcept nogil:
    return take_integers(arena, (<const Cells*>source.structure).most_near)


cdef SourceFunctions FUNCTIONS = SourceFunctions(False, work_per_query, feed, NULL, new_list, NULL)


cdef struct Placing:
    const double* points  # By coordinate.
    int64_t n_rows
    double[3] lows
    double[3] scales  # Cells to the unit.
    double[9] to_space


cdef inline double offset_of(const Placing* job, int64_t i, int64_t axis) noexcept nogil:
    return job.points[axis * job.n_rows + i] - job.lows[axis]


cdef void find_cells(const Placing* job, const Grid* grid, uint32_t* cells) noexcept nogil:
    cdef int64_t i, axis, place
    for i in range(job.n_rows):
        cells[i] = 0
        for axis in range(2, -1, -1):
            place = <int64_t>(offset_of(job, i, axis) * job.scales[axis])
            cells[i] = cells[i] * grid.counts[axis] + min(place, grid.counts[axis] - 1)


cdef void put_in_space(const Placing* job, Grid* grid, int64_t i, int64_t slot) noexcept nogil:
    cdef int64_t j, axis
    cdef double value
    for j in range(3):
        value = 0
        for axis in range(3):
            value += job.to_space[3 * j + axis] * offset_of(job, i, axis)
        (<float*>grid.coordinates)[j * grid.stride + slot] = value


cdef class GridSource(Source):
    """`points` has three coordinates for the rows at `positions`, which have these `ranks`.

    From `lows` on, the `sides` are cut into `counts` cells. `to_space` turns a point's offset from
    `lows` into its place in space, where `reach` applies.
    """

    cdef Cells cells
    cdef readonly double crowding  # How many rows a row's cell has, on average.

    def __init__(
        self, rows, ids, points, positions, ranks, lows, sides, counts, is_periodic, to_space, reach
    ):
        super().__init__(rows, ids)
        cdef Grid* grid = &self.cells.grid
        cdef int64_t i, slot, n_rows = len(positions)
        cdef Placing job
        job.points, job.n_rows = <const double*>address(points), n_rows
        job.lows, job.to_space = lows.tolist(), to_space.ravel().tolist()
        job.scales = ((counts > 1) * counts / np.where(counts > 1, sides, 1)).tolist()
        grid.counts, grid.is_periodic = counts.tolist(), is_periodic.tolist()
        grid.turns = (to_space * sides).T.ravel().tolist()
        grid.squared_reach, grid.stride = reach * reach, n_rows + 64
        cdef uint32_t* own_cells = <uint32_t*>self.zeros(n_rows, np.uint32)
        find_cells(&job, grid, own_cells)

        # A counting sort. As it goes, each cell's start moves on to the next one's.
        starts = np.zeros(counts.prod() + 2, np.int32)
        cdef int32_t* ends = <int32_t*>address(starts) + 1
        cdef int64_t fullest = 0
        for i in range(n_rows):
            ends[own_cells[i] + 1] += 1
            self.crowding += 2 * ends[own_cells[i] + 1] - 1
            fullest = max(fullest, ends[own_cells[i] + 1])
        self.crowding /= n_rows
        self.held.append(starts.cumsum(out=starts))
        grid.starts = ends - 1
        grid.coordinates = <float*>self.zeros(3 * grid.stride, np.float32)
        grid.ranks = <int32_t*>self.zeros(grid.stride, np.int32)
        grid.cells = <uint32_t*>self.zeros(n_rows, np.uint32)
        self.cells.slots = <int32_t*>self.zeros(n_rows, np.int32)
        grid.positions = <int32_t*>self.zeros(grid.stride, np.int32)
        cdef int64_t* order = <int64_t*>self.zeros(n_rows, np.int64)
        cdef const int64_t* own_ranks = <const int64_t*>address(ranks)
        cdef const int64_t* own_positions = <const int64_t*>address(positions)
        for i in range(n_rows):
            slot = ends[own_cells[i]]
            ends[own_cells[i]] += 1
            put_in_space(&job, grid, i, slot)
            order[slot] = (<int32_t*>grid.ranks)[slot] = own_ranks[i]
            (<uint32_t*>grid.cells)[slot] = own_cells[i]
            (<int32_t*>grid.positions)[slot] = own_positions[i]
            self.cells.slots[own_ranks[i]] = slot
        self.cells.most_near = min(9 * (2 * kGridSteps + 1) * fullest, n_rows) + kGridOverrun
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &self.cells
        self.raw.query_order = order

    cdef void* zeros(self, int64_t count, dtype) except NULL:
        self.held.append(np.zeros(count, dtype))
        return address(self.held[len(self.held) - 1])
