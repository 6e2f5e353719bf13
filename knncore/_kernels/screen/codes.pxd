from libc.math cimport sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t

from ..csrc cimport Hit
from ..geometry.points cimport PointMap, RawPointMap
from ..search.batch cimport Runs
from .bounds cimport Block, Coded, safe_residual
from .regions cimport Regions, Tree


# Rows lie in slots. A block is a run of slots that starts a panel: rows of one region at about
# the same distance from its centre, which share a grid.
cdef struct Codes:
    const Tree* tree
    const RawPointMap* map
    Block* blocks
    int64_t n_blocks
    int64_t largest_block
    const int64_t* block_ends  # For each region.
    double* boxes  # For each block: the least, then the greatest, of box_width coordinates.
    int64_t box_width
    int64_t* positions  # This and all below: for each slot.
    uint8_t* panels
    uint16_t* ranks
    int32_t* squares
    FineRow* fine_rows  # NULL if there is no second stage.
    int8_t* fine  # Codes of the whole lifted row. NULL if int8 rows serve as their own.
    int64_t fine_stride
    const int8_t* rows  # These two are set in that case.
    int64_t last_readable  # A kernel may read past a row's end, so not the last row.
    Runs runs  # Their rows lie in no block.


cdef enum:
    MOST_FINE_HITS = 256


cdef struct FineRow:
    double step
    double residual
    double squares


cdef class Screen:
    cdef Codes codes
    cdef Regions regions
    cdef object matrix
    cdef readonly PointMap point_map
    cdef readonly object copies
    cdef readonly dict arrays

    cdef void* own(self, str name, int64_t size) except NULL


cdef inline Coded round_fine(
    const RawPointMap* map, const double* lifted, int8_t* codes
) noexcept nogil:
    cdef Coded coded
    coded.length = sqrt(map.table.sum_squares(lifted, map.lifted_padded))
    coded.step = map.table.fine.round(lifted, map.lifted_padded, codes, &coded.rounding)
    return coded


cdef inline FineRow fine_row(const Coded* coded, double drift) noexcept nogil:
    cdef double residual = safe_residual(coded.rounding.residual, coded.length)
    return FineRow(coded.step, residual + drift, coded.rounding.squares)


cdef inline void score_fine(
    const Codes* codes, const int8_t* query, int64_t first_slot, Hit* hits, int64_t count
) noexcept nogil:
    """Gives each hit the product of its fine codes with the query's."""
    cdef Hit[MOST_FINE_HITS] placed
    cdef int64_t i, stride = codes.fine_stride
    if codes.fine:
        codes.map.table.fine.dots(query, codes.fine + first_slot * stride, stride, hits, count)
        return
    for i in range(count):
        placed[i].row = min(codes.positions[first_slot + hits[i].row], codes.last_readable)
    codes.map.table.fine.dots(query, codes.rows, codes.map.width, placed, count)
    for i in range(count):
        hits[i].score = placed[i].score
