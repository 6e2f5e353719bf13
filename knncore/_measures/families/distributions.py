"""Measures of amounts and of their shares, with the maps that bound them.

chi2 and Jensen-Shannon put each value u on a spiral: at the radius √u and the angle μ ln √u. For
two values write u = m e^s and v = m e^-s. Their squared gap is then 2 m (cosh s − cos μs), and each
measure's term is 2 m times a function of s alone. So a bound on the ratio of the two functions
holds for every column, and for the sum. Both are even, and v = 0 is the limit of large s.
"""

import math

from ..._kernels.distances.kernel import Kernel
from ..measure import Geometry, Measure
from .common import range_of_sums

_SPIRAL_COST = 6


def hellinger(width: int) -> Measure:
    """Take the roots of the shares, whose gap is the measure times the root of 2.

    Where the measure is cut off at 1, the gap is at most the root of 2 but for rounding, since both
    points have length 1 and no negative coordinate. A zero row has a gap of 1 from the others.
    """
    kernel = Kernel("hellinger", cost=2)
    roots = Geometry(stretch=math.sqrt(2), faithful=False, prepared_by=kernel)
    return Measure(kernel, range_of_sums("hellinger")._replace(not_negative=True), roots, roots)


def ruzicka(width: int) -> Measure:
    """Take amounts as they are."""
    return Measure(Kernel("ruzicka", cost=2), range_of_sums("ruzicka")._replace(not_negative=True))


def chi2(width: int) -> Measure:
    """Take μ = 1. The term is 2 m (cosh s − sech s), and the squared gap at most 1.2 times that.

    The ratio is 1 + n / sinh² s, where n = 1 − cos s cosh s. Write t = s². Up to s = 3, the series
    of n alternates and falls, so n ≤ t² / 6 − t⁴ / 2600, and sinh² s ≥ t + t² / 3 + 2 t³ / 45 +
    t⁴ / 315. Then sinh² s − 5 n ≥ t (1 − t / 2 + 2 t² / 45 + t³ / 200), and that cubic stays above
    0.008. Beyond, the quotient is at most 1 / (cosh s − 1) < 0.2.
    """
    spiral = _spiral(1, 1.2)._replace(squared=True)
    value_range = range_of_sums("chi2")._replace(not_negative=True)
    return Measure(Kernel("chi2", cost=4), value_range, spiral, spiral)


def jensenshannon(width: int) -> Measure:
    """Take μ = 0.7. The term of the square is m g, where g = s sinh s − cosh s ln cosh s.

    The gap's function h = cosh s − cos μs is at most 1.6 g. Up to s = 0.1, h ≤ 0.746 s² and
    g ≥ 0.498 s², from their series. From s = 20, h ≤ cosh s + 1 and g ≥ 0.693 cosh s. Between,
    both rise, and a test checks on a grid that h at each point is at most 1.6 g at the one before.
    A zero row has a gap of 1 from the others, and the measure's cut-off is beyond every gap.
    """
    kernel = Kernel("jensenshannon", cost=25)
    spiral = _spiral(0.7, 2 * 1.6)._replace(prepared_by=kernel)
    value_range = range_of_sums("jensenshannon")._replace(not_negative=True)
    return Measure(kernel, value_range, spiral, spiral)


def _spiral(twist: float, ratio: float) -> Geometry:
    return Geometry(
        "spiral", stretch=math.sqrt(ratio), faithful=False, twist=twist, cost=_SPIRAL_COST
    )
