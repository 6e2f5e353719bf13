# Every bound by which the screen discards a row, with its proof; the notation is reach.pxd's.
#
# Each `*_gap` or `lower_bound` is at most the gap between the two points less the row's drift, so a
# row is discarded only if one of them is strictly above the reach.
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from ..csrc cimport Probe, Rounding
from ..geometry.reach cimport MARGIN, TINY


# ---- Whole blocks ----

cdef struct Block:
    int64_t first  # Slot.
    int64_t count
    int64_t region
    double nearest  # The least and the greatest distance of a point from the region's centre.
    double farthest
    double drift  # The greatest of any point.
    double step  # Of the grid.
    double residual  # No point lies farther from centre + step * codes.
    double least_squares  # Of any row's codes.
    double most_squares


cdef inline double safe_residual(double computed, double length) noexcept nogil:
    """Rounding `point - centre` and `step * code` moves the residual by 2 u of their lengths."""
    return computed + MARGIN * (computed + length) + TINY


cdef inline double box_gap(const Block* block, double distance_to_box) noexcept nogil:
    """The box holds the points, on all their coordinates or on some."""
    return distance_to_box * (1 - MARGIN) - block.drift


cdef inline double shell_gap(const Block* block, double query_length) noexcept nogil:
    """The triangle inequality, through the centre."""
    cdef double gap = max(block.nearest - query_length, query_length - block.farthest)
    return gap - MARGIN * (block.farthest + query_length) - block.drift


# ---- Single rows ----

# A point as seen from a centre, rounded to a grid.
cdef struct Coded:
    double length
    double step
    Rounding rounding


# lower bound = f(base + per_square * (sum of the row's squared codes) - per_score * score) - slack,
# where f is the square root, or nothing for Manhattan gaps.
cdef struct Bound:
    double base
    double per_square
    double per_score
    double slack
    double margin  # The map's.


cdef inline Bound euclidean_bound(
    const Coded* query, double step, double residual, double extent, double reach, double margin
) noexcept nogil:
    """For rows on a grid of `step`, within `residual` of it and at most `extent` from the centre.

    Seen from the centre, let q be the query and x a row, q' = s a and x' = t b their rounded forms,
    and e = |q - q'|. Then |q - x| >= |q - x'| - residual, and there are two bounds on |q - x'|:

        triangle:        |q - x'| >= sqrt(s^2 a.a + t^2 b.b - 2 s t a.b) - e
        Cauchy-Schwarz:  |q - x'|^2 = |q|^2 + t^2 b.b - 2 s t a.b - 2 (q - q').x'
                                   >= |q|^2 + t^2 b.b - 2 s t a.b - 2 e |x'|

    The first is tighter for near neighbours and the second for far queries. a.a, b.b and a.b are
    exact integers, and a score above a.b only lowers a bound. No term under the root exceeds
    (|q| + e + |x'|)^2, so `margin` times that covers their rounding, in `lower_bound` and `bar`.
    """
    cdef double e = safe_residual(query.rounding.residual, query.length)
    cdef double longest = extent + residual, scale = query.length + e + longest
    cdef double triangle = query.step * query.step * query.rounding.squares
    cdef double schwarz = query.length * query.length - 2 * e * longest
    cdef Bound bound = Bound(triangle, step * step, 2 * query.step * step, residual + e, margin)
    if schwarz > triangle - e * (2 * (reach + residual) + e):
        bound.base = schwarz
        bound.slack = residual
    bound.base -= margin * scale * scale
    return bound


cdef inline Bound manhattan_bound(const Coded* query, double residual) noexcept nogil:
    """For a query on its rows' own grid.

    Let c be the query q clipped to the grid's cube, which holds the rounded row x'. On each
    coordinate c lies between q and x', so |q - x'| = |q - c| + |c - x'|. Then, by triangles,
    |q - x| >= |q - c| + step * sum |a - b| - |c - q'| - |x - x'|, and the score is -sum |a - b|.
    """
    cdef double e = safe_residual(query.rounding.residual, query.length)
    return Bound(query.rounding.outside, 0, query.step, residual + e, MARGIN)


cdef inline double lower_bound(
    const Bound* bound, bint manhattan, double squares, int32_t score
) noexcept nogil:
    cdef double value = bound.base + bound.per_square * squares - bound.per_score * score
    return (value if manhattan else sqrt(max(value, 0))) - bound.slack


cdef inline void bar(
    const Bound* bound, bint manhattan, const Block* block, double reach, Probe* probe
) noexcept nogil:
    """Solves lower bound <= reach for the score. The sweep keeps every row that satisfies it.

    A row's rank r satisfies squares >= least + (most - least) r / 65536; see `rank`.
    """
    cdef double widest = (reach + bound.slack) * (1 + bound.margin)
    cdef double least = bound.base + bound.per_square * block.least_squares
    probe.floor = (least - (widest if manhattan else widest * widest)) / bound.per_score
    probe.rise = bound.per_square * (block.most_squares - block.least_squares) / bound.per_score


cdef inline int rank(const Block* block, double squares) noexcept nogil:
    """The spread is an integer and 1 is added, so the exact quotient is below the one in `bar`."""
    cdef double spread = block.most_squares - block.least_squares
    return <int>((squares - block.least_squares) * 65535 / (spread + 1))
