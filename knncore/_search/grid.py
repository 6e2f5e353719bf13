"""A cell list, for the pairs of a segment's own rows within one radius, in up to three dimensions.

It sorts a k-d tree's points into cells that are at least as wide as the tree's reach. So two rows
within the radius lie in cells that are next to one another, perhaps round a period. Three cells or
more in a period keep those apart, and each such pair then meets once, at its nearest image.

The tree's gap bounds the distance in space, but for a lattice's stretch. There the inverse of the
map takes the points back to space, and lengthens their drift at most 2.8 times. Space is measured
in units of the sum of the sides, so no coordinate, nor any step round, exceeds 2. In float32 a
difference then takes six roundings and its square's sum five more, which `_SLACK` covers.
"""

import numpy as np

from .._kernels.kdtree.grid import STEPS, GridSource
from .._measures.measure import Geometry
from .segment import Segment

_SLACK = 2.0**-18
_MOST_IN_A_WIDE_CELL = 12  # As rows see it on average. With more, the tree is quicker.


def grid_of(segment: Segment, geometry: Geometry, radius: float) -> GridSource | None:
    """Return None unless the segment's tree, which hides no row, suits one."""
    if (placed := segment.structure.placed(radius)) is None:
        return None
    points, positions, gap, drift = placed
    periods, to_space, width = np.full(3, np.inf), np.eye(3), segment.rows.shape[1]
    if geometry.periods is not None:
        periods[:width] = segment.structure.point_map.periods[:width]
    if geometry.lift == "lattice":
        assert geometry.factors is not None
        to_space[:width, :width] = np.linalg.inv(geometry.factors)
        gap = gap / geometry.stretch + 6 * drift
    is_periodic = periods < np.inf
    lows = np.where(is_periodic, 0, points.min(axis=1))
    sides = np.where(is_periodic, periods, points.max(axis=1) - lows)
    if not gap < (size := sides.sum()) < 1e100:
        return None

    # There are at most as many cells as rows, but that those of the first axis are divided.
    side = reach = gap + _SLACK * size
    while np.maximum(sides // side, 1).prod() > len(positions):
        side *= 1.26
    steps = np.array([STEPS, 1, 1])
    counts = np.maximum(sides * steps // side, 1).astype(np.int64)
    if (is_periodic & (counts <= 2 * steps)).any():
        return None
    ranks = positions if (by_id := segment.table.order) is None else by_id.argsort()[positions]
    layout = lows, sides, counts, is_periodic, to_space / size, reach / size
    grid = GridSource(segment.rows, segment.table.ids, points, positions, ranks, *layout)
    return None if side > 1.2 * gap and grid.crowding > _MOST_IN_A_WIDE_CELL else grid
