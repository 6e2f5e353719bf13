"""Builds a screen: cuts the ordered rows into blocks, and rounds each block to its grid."""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from ..csrc cimport Extent, Rounding, Rows, Worker, kFineUnit
from ..geometry.points cimport (
    AS_GIVEN, HEMISPHERE, UNIT_SPHERE, Mapper, map_rows, mapping_work, new_mapper, piece_rows,
)
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address, part, picked, rows_of
from ..memory.sizes cimport clamp, pieces, round_up
from ..search.batch cimport runs_of
from ..selection.ordering cimport Entry
from ..threads.team cimport run, stopped, team_size
from .arrange cimport arrange
from .bounds cimport rank
from .regions cimport centre_of, regions_division

import numpy as np

from ..memory.copy import named_bytes

cdef enum:
    BLOCK_BYTES = 1 << 17  # Stays in the level 2 cache while a batch of queries passes.
    PROJECTED_BOX_WIDTH = 32  # Later principal components rule out no block.
    MOST_JUMPS = 3

# A block ends early before rows this many times farther out, which would coarsen its grid.
cdef double JUMP = 3


cdef struct Workspace:
    Mapper mapper
    double* points
    int8_t* codes


cdef struct Coding:
    Codes* codes
    Rows rows
    const Entry* entries
    const int64_t* first_entries  # Of each block.
    Workspace* workspaces


cdef list cut_region(const Entry* entries, int64_t first, int64_t end, int64_t most, int64_t panel):
    """The (first, end) of each block of a region whose entries are sorted by radius."""
    cdef list blocks = []
    cdef int64_t stop, jumps = 0, middle = (first + end) // 2
    cdef double limit
    while first < end:
        stop = min(first + round_up(pieces(end - first, pieces(end - first, most)), panel), end)
        limit = JUMP * entries[max(first, middle)].key
        if jumps < MOST_JUMPS and entries[stop - 1].key > limit:
            jumps += 1
            while entries[stop - 1].key > limit:
                stop -= 1
        blocks.append((first, stop))
        first = stop
    return blocks


cdef Coded coded_as_row(const Codes* codes, const double* lifted, int64_t position) noexcept nogil:
    """Takes an int8 row for the codes of `lifted`. The residual is measured, so any row serves."""
    cdef const RawPointMap* map = codes.map
    cdef const int8_t* row = codes.rows + min(position, codes.last_readable) * map.width
    cdef int64_t j, squares = 0
    cdef double error = 0
    cdef Coded coded
    for j in range(map.width):
        squares += row[j] * row[j]
    coded.length = sqrt(map.table.sum_squares(lifted, map.lifted_padded))
    coded.step = coded.length / sqrt(max(squares, 1))
    for j in range(map.width):
        error += (lifted[j] - coded.step * row[j]) ** 2
    coded.rounding.squares, coded.rounding.residual = squares, sqrt(error)
    return coded


cdef void place_block(Coding* job, Block* block, Workspace* space, Worker* worker) noexcept nogil:
    cdef Codes* codes = job.codes
    cdef const RawPointMap* map = codes.map
    cdef Rows piece, rows = picked(&job.rows, codes.positions + block.first, block.count)
    cdef Coded coded
    cdef const double* lifted
    cdef int64_t i, slot, first = 0
    block.drift = 0
    while first < block.count and not stopped(worker):
        piece = part(&rows, first, piece_rows(map))
        map_rows(&space.mapper, &piece, False, space.points + first * map.shape.padded)
        for i in range(piece.count):
            block.drift = max(block.drift, space.mapper.facts[i].drift)
            if codes.fine_rows:
                slot, lifted = block.first + first + i, space.mapper.lifted + i * map.lifted_padded
                if codes.fine:
                    coded = round_fine(map, lifted, codes.fine + slot * codes.fine_stride)
                else:
                    coded = coded_as_row(codes, lifted, codes.positions[slot])
                codes.fine_rows[slot] = fine_row(&coded, space.mapper.facts[i].drift)
        first += piece.count


cdef void measure_block(Codes* codes, int64_t number, const double* points) noexcept nogil:
    cdef const RawPointMap* map = codes.map
    cdef Block* block = &codes.blocks[number]
    cdef double* low = codes.boxes + 2 * number * codes.box_width
    cdef double* high = low + codes.box_width
    cdef Extent extent
    memcpy(low, points, codes.box_width * sizeof(double))
    memcpy(high, points, codes.box_width * sizeof(double))
    block.nearest = INFINITY
    block.farthest = block.step = 0
    for _ in range(block.count):
        map.kernels.extent(&map.shape, points, centre_of(codes.tree, block.region), &extent)
        map.table.grow_box(points, low, high, codes.box_width)
        block.nearest = min(block.nearest, extent.length)
        block.farthest = max(block.farthest, extent.length)
        block.step = max(block.step, extent.step)
        points += map.shape.padded


cdef void round_block(Codes* codes, Block* block, Workspace* space) noexcept nogil:
    cdef const RawPointMap* map = codes.map
    cdef uint8_t* panels = codes.panels + block.first * map.shape.stored
    cdef int64_t i, slots = round_up(block.count, map.kernels.panel_rows)
    cdef Rounding rounding
    cdef double residual = 0
    memset(panels, 0, slots * map.shape.stored)
    # A file may hold the slots that have no row, too.
    for i in range(block.first + block.count, block.first + slots):
        codes.positions[i] = codes.squares[i] = 0
        if codes.fine:
            memset(codes.fine + i * codes.fine_stride, 0, codes.fine_stride)
        if codes.fine_rows:
            codes.fine_rows[i] = FineRow(0, 0, 0)
    block.least_squares = INFINITY
    block.most_squares = 0
    for i in range(block.count):
        map.kernels.round(
            &map.shape, space.points + i * map.shape.padded, centre_of(codes.tree, block.region),
            block.step, space.codes, &rounding,
        )
        map.kernels.store_row(&map.shape, space.codes, i, panels)
        codes.squares[block.first + i] = <int32_t>rounding.squares
        residual = max(residual, rounding.residual + rounding.outside)
        block.least_squares = min(block.least_squares, rounding.squares)
        block.most_squares = max(block.most_squares, rounding.squares)
    block.residual = safe_residual(residual, block.farthest)
    for i in range(slots):
        codes.ranks[block.first + i] = (
            rank(block, codes.squares[block.first + i]) if i < block.count else 0
        )


cdef void code_task(void* context, int64_t number, Worker* worker) noexcept nogil:
    cdef Coding* job = <Coding*>context
    cdef Workspace* space = &job.workspaces[worker.index]
    cdef Block* block = &job.codes.blocks[number]
    cdef int64_t i
    for i in range(block.count):
        job.codes.positions[block.first + i] = job.entries[job.first_entries[number] + i].id
    place_block(job, block, space, worker)
    if not stopped(worker):
        measure_block(job.codes, number, space.points)
        round_block(job.codes, block, space)


cdef object lay_out_blocks(Screen screen, entries, region_ends, int64_t block_rows):
    """Sets the blocks' places. Returns the first entry of each."""
    cdef Codes* codes = &screen.codes
    cdef int64_t number, first, end, slot = 0, start = 0, panel = codes.map.kernels.panel_rows
    block_rows = round_up(clamp(BLOCK_BYTES // codes.map.shape.stored, 1, block_rows), panel)
    cuts, block_ends = [], []
    for region, end in enumerate(region_ends.tolist()):
        shells = cut_region(<const Entry*>address(entries), start, end, block_rows, panel)
        # Likely neighbours go first: central rows, or long ones where products count.
        if codes.map.lift == HEMISPHERE:
            shells.reverse()
        cuts += [(region, *shell) for shell in shells]
        block_ends.append(len(cuts))
        start = end
    screen.arrays["block ends"] = np.array(block_ends, np.int64)
    codes.block_ends = <const int64_t*>address(screen.arrays["block ends"])
    codes.n_blocks = len(cuts)
    codes.blocks = <Block*>screen.own("blocks", codes.n_blocks * sizeof(Block))
    for number, (region, first, end) in enumerate(cuts):
        codes.blocks[number].region = region
        codes.blocks[number].first = slot
        codes.blocks[number].count = end - first
        codes.largest_block = max(codes.largest_block, end - first)
        slot += round_up(end - first, panel)
    return np.array([cut[1] for cut in cuts], np.int64)


cpdef bint rows_serve_as_codes(PointMap point_map, matrix):
    """Whether they are int8, and each is a multiple of its lifted row."""
    cdef const RawPointMap* map = &point_map.map
    if map.lift not in (AS_GIVEN, UNIT_SPHERE) or map.scales or map.periods or map.preparing.dense:
        return False
    fits = map.width >= kFineUnit and 1 < len(matrix) < 1 << 31
    return fits and matrix.dtype == np.int8 and not point_map.origin.any()


cdef int allocate_slots(Screen screen, bint fine) except -1:
    cdef Codes* codes = &screen.codes
    cdef const RawPointMap* map = codes.map
    cdef Block* last = &codes.blocks[codes.n_blocks - 1]
    cdef int64_t slots = last.first + round_up(last.count, map.kernels.panel_rows)
    if codes.tree.splits_space and not screen.regions.has_clusters:
        codes.box_width = map.shape.padded
        if map.n_axes:
            codes.box_width = min(codes.box_width, <int64_t>PROJECTED_BOX_WIDTH)
    cdef int64_t box_bytes = 2 * codes.box_width * sizeof(double)
    codes.boxes = <double*>screen.own("boxes", codes.n_blocks * box_bytes)
    codes.positions = <int64_t*>screen.own("positions", slots * sizeof(int64_t))
    codes.panels = <uint8_t*>screen.own("panels", slots * map.shape.stored)
    codes.ranks = <uint16_t*>screen.own("ranks", slots * sizeof(uint16_t))
    codes.squares = <int32_t*>screen.own("squares", slots * sizeof(int32_t))
    if fine and map.n_axes:
        codes.fine_stride = round_up(map.lifted_padded, kFineUnit)
        if rows_serve_as_codes(screen.point_map, screen.matrix):
            codes.rows = <const int8_t*>address(screen.matrix)
            codes.last_readable = len(screen.matrix) - 2
        else:
            codes.fine = <int8_t*>screen.own("fine", slots * codes.fine_stride)
        codes.fine_rows = <FineRow*>screen.own("fine rows", slots * sizeof(FineRow))
    return 0


cdef int take_over(Screen screen, int64_t n_rows) except -1:
    """Checks arrays from a file, as far as is needed to keep a search within them."""
    cdef Codes* codes = &screen.codes
    cdef Block block
    cdef int64_t i, slot = 0, n_regions = codes.tree.n_nodes
    codes.n_blocks = max(screen.arrays["blocks"].nbytes // sizeof(Block), 1)
    codes.blocks = <Block*>screen.own("blocks", codes.n_blocks * sizeof(Block))
    codes.block_ends = <int64_t*>screen.own("block ends", n_regions * sizeof(int64_t))
    ends = screen.arrays["block ends"].view(np.int64)
    if ends.min() < 0 or ends.max() > codes.n_blocks or (np.diff(ends) < 0).any():
        raise ValueError("the regions' blocks are out of order")
    for i in range(codes.n_blocks):
        block = codes.blocks[i]
        if block.first != slot or not (0 < block.count <= n_rows and 0 <= block.region < n_regions):
            raise ValueError("the blocks do not follow one another")
        slot += round_up(block.count, codes.map.kernels.panel_rows)
        codes.largest_block = max(codes.largest_block, block.count)
    if slot > screen.arrays["positions"].nbytes:
        raise ValueError("the blocks have more rows than there are")
    allocate_slots(screen, "fine rows" in screen.arrays)
    if screen.arrays["positions"].view(np.uint64).max() >= n_rows:
        raise ValueError("a position is beyond the rows")
    return 0


cdef class Screen:
    """The codes of a matrix's rows. `fine` adds a second, full-width stage behind a projection.

    `arrays` are those of an earlier one, from a file.
    """

    def __init__(
        self, PointMap point_map, matrix, *, copies=None, bint fine=False, threads=None,
        report=None, int64_t region_rows=640, int64_t block_rows=4096, dict arrays=None,
    ):
        picks = copies and copies.others
        self.point_map, self.copies, self.arrays = point_map, copies, arrays or {}
        self.matrix = matrix
        self.codes.runs = runs_of(copies)
        self.regions = Regions(point_map, matrix, picks, region_rows, self.arrays)
        self.codes.tree = &self.regions.tree
        self.codes.map = &point_map.map
        if arrays is not None:
            take_over(self, len(matrix))
            return
        entries, region_ends = arrange(
            &point_map.map, regions_division(self.codes.tree), rows_of(matrix, picks), threads,
            report and (lambda share: report(share / 2))
        )
        first_entries = lay_out_blocks(self, entries, region_ends, block_rows)
        allocate_slots(self, fine)

        cdef const RawPointMap* map = &point_map.map
        cdef Coding job = Coding(
            &self.codes, rows_of(matrix), <const Entry*>address(entries),
            <const int64_t*>address(first_entries), NULL,
        )
        cdef int64_t n_blocks = self.codes.n_blocks, largest = self.codes.largest_block
        cdef int i, team = team_size(threads, 2 * job.rows.count * mapping_work(map), n_blocks)
        cdef Arena arena = new_arena()
        try:
            job.workspaces = <Workspace*>take(&arena, team * sizeof(Workspace))
            for i in range(0 if arena.failed else team):
                job.workspaces[i] = Workspace(
                    new_mapper(map, largest, &arena),
                    take_doubles(&arena, largest * map.shape.padded),
                    <int8_t*>take(&arena, map.shape.padded),
                )
            if arena.failed:
                raise MemoryError()
            run(code_task, &job, n_blocks, team, report and (lambda share: report(0.5 + share / 2)))
        finally:
            release(&arena)

    cdef void* own(self, str name, int64_t size) except NULL:
        """Memory from NumPy, which asks the system for huge pages."""
        return address(named_bytes(self.arrays, name, size))

    @property
    def n_axes(self):
        return self.codes.map.n_axes
