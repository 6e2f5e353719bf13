"""The directed Hausdorff distance, which needs the nearest neighbour of only a few points."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.types import Ids, Neighbors
from .._kernels.screen.regions import sample_positions
from .._measures.all_pairs import all_pairs
from .._measures.metric import read_first
from .._search.planner import Planner
from .._search.searcher import Queries, Searcher

_FIRST_SAMPLE = 8
_GROWTH = 32
_PROBES = 4


def directed_hausdorff(
    u: ArrayLike, v: ArrayLike, rng: Any = 0, *, seed: Any = 0
) -> tuple[float, int, int]:
    """Find the point of `u` that is farthest from its nearest point in `v`.

    Its interface is that of `scipy.spatial.distance.directed_hausdorff`.

    Parameters
    ----------
    u, v : array-like of shape (n_points, n_features)
    rng, seed
        These have no effect, since ties go to the lower index.

    Returns
    -------
    distance : float
        Euclidean.
    index_in_u, index_in_v : int

    Examples
    --------
    >>> knncore.scipy.directed_hausdorff([[0, 0], [3, 5]], [[0, 1], [0, 0]])
    (5.0, 1, 0)
    """
    first, second = np.asarray(u, np.float64), np.asarray(v, np.float64)
    if min(first.ndim, second.ndim) < 2:
        raise IndexError(f"u and v have shapes {first.shape} and {second.shape}, but must be 2-D.")
    if first.shape[1] != second.shape[1]:
        raise ValueError("u and v need to have the same number of columns.")
    if not (len(first) and len(second)):
        raise ValueError("u and v must each have at least one point.")
    measure, rows = read_first("euclidean", "v", second)
    points, planner = measure.read("u", first, None)[0], Planner(measure, "auto")

    def nearest(among: Any, picks: Ids) -> Neighbors:
        searcher = Searcher.of(planner, among, None, len(picks), 1, None)
        return searcher.nearest(Queries(points, picks), 1, None)

    # A point's distance to a sample of v is at least that to all of v. So it is out of the running
    # if that is less than some other point's distance to all of v.
    left, size, least = np.arange(len(points)), _FIRST_SAMPLE, 0.0
    while _GROWTH * size <= len(rows) and len(left) > _GROWTH * _PROBES:
        sample = rows[sample_positions(len(rows), size)]
        if size == _FIRST_SAMPLE:
            bounds = all_pairs(measure.kernel, sample, points, None).min(axis=0)
        else:
            bounds = nearest(sample, left).distances[:, 0]
        probes = left[np.argpartition(bounds, -_PROBES)[-_PROBES:]]
        distances, ids = nearest(rows, probes)
        least = max(least, distances.max())
        left, size = left[bounds >= least], _GROWTH * size
        # The probes' neighbours are a good sample too, for the points around them.
        bounds = all_pairs(measure.kernel, rows[ids[:, 0]], points[left], None).min(axis=0)
        left = left[bounds >= least]
    distances, ids = nearest(rows, left)
    place = int(distances.argmax())
    return float(distances[place, 0]), int(left[place]), int(ids[place, 0])
