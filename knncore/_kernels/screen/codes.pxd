from libc.math cimport sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t

from ..geometry.points cimport RawPointMap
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
    int8_t* fine  # Codes of the whole lifted row, or NULL.
    int64_t fine_stride
    FineRow* fine_rows
    Runs runs  # Their rows lie in no block.


cdef struct FineRow:
    double step
    double residual
    double squares


cdef class Screen:
    cdef Codes codes
    cdef Regions regions
    cdef list arrays

    cdef void* own(self, int64_t size) except NULL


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
