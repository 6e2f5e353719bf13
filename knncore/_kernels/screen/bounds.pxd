# Every bound by which the screen discards a row, with its proof.
#
# The chain is: key <= T  implies  gap <= reach(T) + the row's drift, where the gap is the exact
# distance between the two computed points. Each `*_gap` or `lower_bound` below is at most that gap
# less the row's drift, so a row is discarded only if one of them is strictly above the reach.
#
# Notation. u = 2^-53. A computed sum of n rounded products differs from the exact one by at most
# (n + 2) u times the sum of their magnitudes, in any order of addition. gamma = 2 (n + 16) u
# covers that twice over, with 28 more roundings. The screen takes n <= 65,537, so gamma < 2^-35.
#
# Two constants absorb small terms:
# - MARGIN = 2^-30 > 32 gamma. No expression that it guards has more than 8 sums or 100 other
#   roundings behind it, all relative to the magnitude that MARGIN multiplies there.
# - TINY = 1e-100. An underflowing square is wrong by less than 1e-307, so a norm by less than 1e-150.
# Nothing overflows: lifted coordinates are clamped to FARTHEST, and clamping never widens a gap.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from ..csrc cimport Probe, Rounding
from .space cimport HEMISPHERE, UNIT_SPHERE, Map

cdef extern from *:
    const double MARGIN "0x1p-30"
    const double TINY "1e-100"
    const double FARTHEST "1e100"


cdef inline double rounding_of_sums(int64_t n) noexcept nogil:
    return (n + 16) / 4503599627370496.0


# ---- From the measure to the gap ----

cdef inline double reach(
    const Map* map, double key, double query_length, double query_drift
) noexcept nogil:
    """The widest gap at which a row's key can still be `key` or less."""
    cdef double gap
    if map.lift == UNIT_SPHERE:
        # Exact unit vectors lie sqrt(2 c) apart, c being the exact cosine distance, and the computed
        # c is within 2 gamma of it. Each computed unit vector is within gamma of the exact one.
        # A zero row stays at the origin, at a gap of 1 or 0, while sqrt(2 c) is sqrt(2) or 0.
        gap = sqrt(2 * max(key + 2 * map.gamma, 0)) + 2 * map.gamma
    elif map.lift == HEMISPHERE:
        # With M the longest row's length, the points are (q / |q|, 0) and (x, sqrt(M^2 - |x|^2)) / M,
        # so gap^2 = 2 - 2 q.x / (|q| M), and the key is -q.x. Rounding adds 2 gamma and 3 gamma to
        # the points' squared lengths, 2 gamma through the key, and 12 u elsewhere: under 16 gamma.
        if query_length == 0:
            return INFINITY
        gap = sqrt(max(2 + 2 * key / (query_length * map.longest) + 16 * map.gamma, 0))
    elif map.stretch == INFINITY:
        return INFINITY
    else:
        # The computed measure is at least (1 - gamma) times the exact one, less what underflows.
        gap = (sqrt(max(key, 0)) if map.squared else max(key, 0)) * map.stretch
    return (gap + query_drift) * (1 + MARGIN) + TINY


cdef inline double drift_rate(double skew, int64_t n_axes, double gamma) noexcept nogil:
    """How far a projected point may lie from an ideal one, as a share of the row's length |y|.

    `skew` is the computed Frobenius norm of B B' - I, where the rows of B are the axes. Each entry
    of B B' is computed within 2 gamma, so the true norm is at most delta, below. If delta < 1, the
    singular values of B are within delta of 1, so some Q with orthonormal rows has |B - Q| <= delta.

    The ideal point (Q y, sqrt(|y|^2 - |Q y|^2)) never widens a gap: the first part keeps the
    difference along Q, and the second shortens the rest, by the triangle inequality.

    The computed B y is within kappa |y| of Q y: delta from B, 2 gamma for each axis's sum, and
    gamma from subtracting the origin. Its squared length is then within (2 kappa + kappa^2) |y|^2,
    and the two sums of squares and their difference add 8 gamma |y|^2. Square roots of numbers
    that differ by e differ by at most sqrt(e), which bounds the last coordinate's error.
    """
    cdef double delta = skew * (1 + MARGIN) + 2 * gamma * n_axes
    if not delta < 1:
        return 1e6 * (1 + delta)  # More than any point's whole length.
    cdef double kappa = delta + 2 * gamma * sqrt(n_axes) + gamma
    return (kappa + sqrt(2 * kappa + kappa * kappa + 8 * gamma)) * (1 + MARGIN)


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


cdef inline Bound euclidean_bound(
    const Coded* query, double step, double residual, double extent, double reach
) noexcept nogil:
    """For rows on a grid of `step`, within `residual` of it and at most `extent` from the centre.

    Seen from the centre, let q be the query and x a row, q' = s a and x' = t b their rounded forms,
    and e = |q - q'|. Then |q - x| >= |q - x'| - residual, and there are two bounds on |q - x'|:

        triangle:        |q - x'| >= sqrt(s^2 a.a + t^2 b.b - 2 s t a.b) - e
        Cauchy-Schwarz:  |q - x'|^2 = |q|^2 + t^2 b.b - 2 s t a.b - 2 (q - q').x'
                                   >= |q|^2 + t^2 b.b - 2 s t a.b - 2 e |x'|

    The first is tighter for near neighbours and the second for far queries. a.a, b.b and a.b are
    exact integers, and a score above a.b only lowers a bound. No term under the root exceeds
    (|q| + e + |x'|)^2, so MARGIN times that covers their rounding here, in `lower_bound` and in `bar`.
    """
    cdef double e = safe_residual(query.rounding.residual, query.length)
    cdef double longest = extent + residual, scale = query.length + e + longest
    cdef double triangle = query.step * query.step * query.rounding.squares
    cdef double schwarz = query.length * query.length - 2 * e * longest
    cdef Bound bound = Bound(triangle, step * step, 2 * query.step * step, residual + e)
    if schwarz > triangle - e * (2 * (reach + residual) + e):
        bound.base = schwarz
        bound.slack = residual
    bound.base -= MARGIN * scale * scale
    return bound


cdef inline Bound manhattan_bound(const Coded* query, double residual) noexcept nogil:
    """For a query on its rows' own grid.

    Let c be the query q clipped to the grid's cube, which holds the rounded row x'. On each
    coordinate c lies between q and x', so |q - x'| = |q - c| + |c - x'|. The triangle inequality then
    gives |q - x| >= |q - c| + step * sum |a - b| - |c - q'| - |x - x'|, and the score is -sum |a - b|.
    """
    cdef double e = safe_residual(query.rounding.residual, query.length)
    return Bound(query.rounding.outside, 0, query.step, residual + e)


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
    cdef double widest = (reach + bound.slack) * (1 + MARGIN)
    cdef double least = bound.base + bound.per_square * block.least_squares
    probe.floor = (least - (widest if manhattan else widest * widest)) / bound.per_score
    probe.rise = bound.per_square * (block.most_squares - block.least_squares) / bound.per_score


cdef inline int rank(const Block* block, double squares) noexcept nogil:
    """The spread is an integer and 1 is added, so the exact quotient is below the one in `bar`."""
    cdef double spread = block.most_squares - block.least_squares
    return <int>((squares - block.least_squares) * 65535 / (spread + 1))
