# From a measure to the gap between points, with proof. The screen and the tree both rest on:
#
#     key <= T  implies  gap <= reach(T) + the row's drift,
#
# where the gap is the exact distance between the two computed points of points.pyx.
#
# Notation. u = 2^-53. A computed sum of n rounded products differs from the exact one by at most
# (n + 2) u times the sum of their magnitudes, in any order of addition, fused or not.
# gamma = 2 (n + 16) u covers that twice over, with 28 more roundings. Both take n <= 65,537, so
# gamma < 2^-35.
#
# Two constants absorb small terms:
# - MARGIN = 2^-30 > 32 gamma. No expression that it guards has more than 8 sums or 100 other
#   roundings behind it, all relative to the magnitude that MARGIN multiplies there.
#   A faithful map that only scales its rows has nothing else to absorb. Its `margin` is 32 gamma
#   itself, with which a tree can tell rows apart from much farther away.
# - TINY = 1e-100. An underflowing square is wrong by less than 1e-307, so a norm by less than
# 1e-150. Nothing overflows: lifted coordinates are clamped to FARTHEST, and clamping never widens a
# gap.
from libc.math cimport INFINITY, M_PI, sin, sqrt
from libc.stdint cimport int64_t

from .points cimport GLOBE, HEMISPHERE, UNIT_SPHERE, RawPointMap

cdef extern from *:
    const double MARGIN "0x1p-30"
    const double TINY "1e-100"
    const double FARTHEST "1e100"


cdef inline double rounding_of_sums(int64_t n) noexcept nogil:
    return (n + 16) / 4503599627370496.0


cdef inline double reach(
    const RawPointMap* map, double key, double query_length, double query_drift
) noexcept nogil:
    """The widest gap at which a row's key can still be `key` or less."""
    cdef double gap
    if map.angular:
        # The cosine distance 2 sin^2(a / 2) of the angle a. Going from one to the other and back is
        # within 24 u < gamma, if the maths library is within 2 ulp.
        key = 2 * sin(M_PI / 2 * min(max(key, 0), 1)) ** 2 + 2 * map.gamma
    if map.lift == UNIT_SPHERE:
        # Exact unit vectors lie sqrt(2 c) apart, c being the exact cosine distance, and the
        # computed c is within 2 gamma of it. Each computed unit vector is within gamma of the exact
        # one. A zero row stays at the origin, at a gap of 1 or 0, while sqrt(2 c) is sqrt(2) or 0.
        gap = sqrt(2 * max(key + 2 * map.gamma, 0)) + 2 * map.gamma
    elif map.lift == HEMISPHERE:
        # With M the longest row's length, the points are (q / |q|, 0) and (x, sqrt(M^2 - |x|^2)) /
        # M, so gap^2 = 2 - 2 q.x / (|q| M), and the key is -q.x. Rounding adds 2 gamma and 3 gamma
        # to the points' squared lengths, 2 gamma through the key, and 12 u elsewhere: under 16
        # gamma.
        if query_length == 0:
            return INFINITY
        gap = sqrt(max(2 + 2 * key / (query_length * map.longest) + 16 * map.gamma, 0))
    elif map.lift == GLOBE:
        # The gap is the chord 2 sin(a / 2) of the angle a, and its square is 4 times the haversine.
        # The computed haversine has terms of size at most 1, each within 12 u, and turning it into
        # an angle and back adds 8 u: in all, the square is within 128 u < 4 gamma.
        # Those errors are absolute, and the formula holds for any latitudes. So it does not matter
        # that the terms can cancel for one that lies 1e-7 beyond a pole. Places that the measure
        # takes to coincide differ only by the rounding of pi, which the drift covers.
        gap = key * map.stretch
        gap = 2 * sin(max(gap, 0) / 2) if gap < 3.1415 else 2
        gap = sqrt(gap * gap + 4 * map.gamma)
    elif map.stretch == INFINITY:
        return INFINITY
    else:
        # The computed measure is at least (1 - gamma) times the exact one, less what underflows.
        # Minkowski's for general p is less accurate, and its `stretch` makes up the difference.
        gap = (sqrt(max(key, 0)) if map.squared else max(key, 0)) * map.stretch
    return (gap + query_drift) * (1 + map.margin) + TINY


cdef inline double drift_rate(double skew, int64_t n_axes, double gamma) noexcept nogil:
    """How far a projected point may lie from an ideal one, as a share of the row's length |y|.

    `skew` is the computed Frobenius norm of B B' - I, where the rows of B are the axes. Each entry
    of B B' is computed within 2 gamma, so the true norm is at most delta, below. If delta < 1, the
    singular values of B are within delta of 1, so |B - Q| <= delta for some orthonormal Q.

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


cdef inline double drift_of_angles(double size) noexcept nogil:
    """For coordinates that go round: `size` adds their magnitudes and periods (2 on the globe).

    The measure's difference, with its conversion to radians, is wrong by at most 3 u of the two
    coordinates' magnitudes, which no later step shrinks. Wrapping, folding and the way round each
    add u of the period; on the globe, sines, cosines and products add 12 u. 16 u covers the sum.
    """
    return size / 562949953421312.0


cdef inline double drift_of_factors(double size, int64_t n_terms) noexcept nogil:
    """For points F x: `size` adds each |x_j| times the length of column j of F.

    Each coordinate is a sum of `n_terms` products, so the point is within (n_terms + 2) u size of
    the exact one. The measure takes F (x - y) likewise, with at most 4 more roundings, so its own
    error is within (n_terms + 6) u of the two rows' sizes together. Twice (n_terms + 8) u covers a
    row's share.
    """
    return size * (n_terms + 8) / 4503599627370496.0


cdef inline double drift_of_lattices(double size) noexcept nogil:
    """For heights F x in a cell, with `size` as above. The basis is reduced, in three dimensions.

    Then no vector b_i is longer than 1.6 times its height, and no column of F is shorter than 1 /
    3, so `size` is at least |x| / 3, and `wrap` counts each period at a third or more. The measure
    takes off steps n_i b_i of at most 3.2 |x - y| each, in under 8 roundings. Each step moves F x
    by a whole period, to within 4 u of its length. With a stretch of at most 1.8, that is under 210
    u |x - y|, and 1024 u size covers a row's share.
    """
    return size / 8796093022208.0


cdef inline double drift_of_spirals(double length) noexcept nogil:
    """For a point of that length.

    An angle is at most 373, and within 4 u of that, so the point is within 2^-42 of its length.
    Jensen-Shannon's terms cancel, which leaves its square within 2^-40 of the exact one. That moves
    the measure by at most 2^-20, and the gap by twice as much, where points have length 1.
    """
    return length / 262144
