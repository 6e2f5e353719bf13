# One query's state on its way through a screen, and the bounds that apply to it.
from libc.math cimport sqrt
from libc.stdint cimport int8_t, int32_t, int64_t

from ..csrc cimport MANHATTAN, Extent
from ..geometry.points cimport RawPointMap
from ..geometry.reach cimport MARGIN, reach
from ..selection.collector cimport Collector
from ..selection.ordering cimport Entry
from .bounds cimport (
    Block, Bound, Coded, box_gap, euclidean_bound, lower_bound, manhattan_bound, safe_residual,
    shell_gap,
)
from .codes cimport Codes, FineRow
from .regions cimport centre_of


cdef struct QueryState:
    double reach  # See reach.pxd.
    const double* point
    int64_t region  # The region to whose centre `coded` is relative, or -1.
    int64_t home
    Coded coded
    bint has_probe
    void* probe
    int64_t seen  # Rows.
    int64_t scanned  # Of those.
    int32_t blocks_to_scan  # While the bound keeps too many rows, it is tried ever more rarely.
    int32_t next_pause
    int64_t scan_from  # The first slot of this block that it has left to a scan.

    Entry* promising  # Survivors as (lower bound, position); see rescore.pyx.
    int64_t n_promising
    Entry* waiting
    int64_t n_waiting
    int64_t measured  # Rows.
    double slack  # How far the latest lower bounds lie below the gaps that they estimate.

    Collector* best
    int64_t query  # Its number in the batch.
    double length
    double drift
    Coded fine
    const int8_t* fine_codes


cdef inline void update_reach(QueryState* state, const RawPointMap* map) noexcept nogil:
    state.reach = reach(map, state.best.limit.key, state.length, state.drift)


cdef inline double gap_to_box(
    const QueryState* state, const Codes* codes, int64_t number
) noexcept nogil:
    cdef const double* low = codes.boxes + 2 * number * codes.box_width
    return box_gap(
        &codes.blocks[number],
        codes.map.kernels.box_gap(state.point, low, low + codes.box_width, codes.box_width),
    )


cdef inline double gap_to_shell(
    QueryState* state, const Codes* codes, const Block* block
) noexcept nogil:
    """Also makes the block's region the query's."""
    cdef Extent extent
    if state.region != block.region:
        codes.map.kernels.extent(
            &codes.map.shape, state.point, centre_of(codes.tree, block.region), &extent
        )
        state.region = block.region
        state.coded.length = extent.length
        state.coded.step = extent.step
        state.has_probe = False
    return shell_gap(block, state.coded.length)


cdef inline void make_probe(
    QueryState* state, const Codes* codes, const Block* block, int8_t* scratch
) noexcept nogil:
    """Follows `gap_to_shell`. A Euclidean probe serves all blocks of its region."""
    cdef const RawPointMap* map = codes.map
    if map.norm == MANHATTAN:
        state.coded.step = block.step
    elif state.has_probe:
        return
    else:
        # On a finer grid than the rows', the threshold would not fit a 16-bit score.
        state.coded.step = max(state.coded.step, block.step)
    map.kernels.round(
        &map.shape, state.point, centre_of(codes.tree, block.region), state.coded.step, scratch,
        &state.coded.rounding,
    )
    map.kernels.store_probe(&map.shape, scratch, state.probe)
    state.has_probe = True


cdef inline Bound block_bound(
    const QueryState* state, const RawPointMap* map, const Block* block
) noexcept nogil:
    cdef Bound bound
    if map.norm == MANHATTAN:
        bound = manhattan_bound(&state.coded, block.residual)
    else:
        bound = euclidean_bound(
            &state.coded, block.step, block.residual, block.farthest, state.reach, map.margin
        )
    bound.slack += block.drift
    return bound


cdef inline bint is_plainly_far(
    const QueryState* state, const FineRow* row, int32_t dot
) noexcept nogil:
    """Whether the triangle form of `fine_gap` is beyond reach. It takes no root, so it is quick."""
    cdef const Coded* query = &state.fine
    cdef double squares = query.step ** 2 * query.rounding.squares + row.step ** 2 * row.squares
    cdef double slack = safe_residual(query.rounding.residual, query.length) + row.residual
    cdef double widest = (state.reach + slack) * (1 + MARGIN)
    return squares * (1 - MARGIN) - 2 * query.step * row.step * dot > widest * widest


cdef inline double fine_gap(QueryState* state, const FineRow* row, int32_t dot) noexcept nogil:
    """The same bound, between lifted rows as seen from the origin."""
    cdef Bound bound = euclidean_bound(
        &state.fine, row.step, row.residual, row.step * sqrt(row.squares), state.reach, MARGIN
    )
    state.slack = bound.slack
    return lower_bound(&bound, False, row.squares, dot)
