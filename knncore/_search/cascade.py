"""Builds a screen, and decides from a sample whether a cascade should stand in front of it."""

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Report, Stored
from .._kernels.distances.matrix import fill_paired
from .._kernels.geometry.points import PointMap
from .._kernels.screen.codes import Screen
from .._kernels.screen.regions import sample_positions
from .._measures.all_pairs import DOT, EUCLIDEAN, all_pairs
from .._measures.measure import Geometry
from .costs import NANOSECONDS as NS
from .costs import sweep_cost
from .principal import mixed, principal_axes

_PROBES = 48
# One short of a multiple of 8, since the length of the rest takes a coordinate too. The second
# group is tried only if the first leaves hope.
_AXIS_COUNTS = ((7, 15, 23, 31, 47, 63, 79, 95, 111), (127, 159, 191, 223, 255))


class _Trial(NamedTuple):
    origin: Floats
    axes: Floats
    kept: list[float]  # For each count of axes, the share of rows that they cannot rule out.
    explained: float  # The share of a typical row's squared length that lies along the axes.
    splits: bool  # Whether rows spread along the first far enough to be cut into regions.


def build_screen(
    geometry: Geometry, rows: Stored, n_queries: int, threads: int | None, report: Report
) -> Screen:
    """Return a screen of the rows: a cascade, if a sample says that `n_queries` will repay it."""
    width = rows.shape[1]
    longest = longest_row(rows, threads) if geometry.lift == "hemisphere" else 1.0
    point_map = PointMap(geometry, width, longest)
    # Manhattan distance changes under rotation, and a loose bound would gain nothing.
    if geometry.norm == 2 and geometry.tight:
        projection = _projection(point_map, rows, n_queries, threads)
        if projection is not None:
            point_map = PointMap(geometry, width, longest, *projection)
    return Screen(point_map, rows, fine=_has_fine_codes(rows), threads=threads, report=report)


def longest_row(rows: Stored, threads: int | None) -> float:
    """Return the greatest length of a row, or 1 if all are zero."""
    squares = np.empty(len(rows))
    fill_paired(DOT, rows, rows, squares, threads, None)
    return math.sqrt(squares.max()) or 1.0


def _has_fine_codes(rows: Stored) -> bool:
    # Shorter rows are as quick to measure as their codes are to fetch. Long rows of bytes gain too,
    # since measuring has to widen them.
    return bool(rows.shape[1] >= 192)


def _projection(
    point_map: PointMap, rows: Stored, n_queries: int, threads: int | None
) -> tuple[Floats, Floats] | None:
    """Return the origin and the axes of the cheapest cascade, or None if the plain screen wins."""
    n_rows, width = map(int, rows.shape)
    fine = _has_fine_codes(rows)
    # With both stages' codes, an index stays within half the size of float32 rows.
    widest = min(0.7 * width, width - 96 if fine else width)
    stage = "fine codes" if fine else "row"
    survivor = NS[f"cascade: fetch {stage}"] + NS[f"cascade: value of {stage}"] * width

    def cost(count: int, kept: float) -> float:
        projecting = (n_rows + n_queries) * width * (count + 32) * NS["scan: value"] * 0.6
        return projecting + n_queries * n_rows * (sweep_cost(count + 1) + kept * survivor)

    least, best = n_queries * n_rows * sweep_cost(width), None
    for group in _AXIS_COUNTS:
        n_sample = min(2048, (1 << 22) // width, n_rows // 4)
        counts = [count for count in group if count < min(widest, n_sample // 2)]
        if not counts:
            break
        trial = NS["cascade: trial"] + 6 * n_sample * width * (counts[-1] + 32) * NS["scan: value"]
        if least - cost(counts[0], 0) < 2 * trial:
            break
        tried = _try_axes(point_map, rows, n_sample, counts, threads)
        for count, kept in zip(counts, tried.kept, strict=True):
            if cost(count, kept) < 0.96 * least:  # The estimate is no finer than that.
                least, best = cost(count, kept), tried._replace(axes=tried.axes[:count].copy())
        enough = best is not None and len(best.axes) < counts[-1]
        hardly_better_than_random = tried.explained < min(1.5 * counts[-1] / width, 0.8)
        if enough or hardly_better_than_random:
            break
    if best is None:
        return None
    # Regions need the principal axes. Without regions, those only claim all the bits.
    return best.origin, best.axes if best.splits else mixed(best.axes)


def _try_axes(
    point_map: PointMap, rows: Stored, n_sample: int, counts: list[int], threads: int | None
) -> _Trial:
    """Find axes on one sample, and judge them on another, since they always suit their own."""
    positions = sample_positions(len(rows), 2 * n_sample)
    origin, axes = principal_axes(
        point_map.points(rows, positions[::2].copy()), counts[-1], threads
    )
    probes = point_map.points(rows, sample_positions(len(rows), _PROBES), as_queries=True)
    points = np.concatenate([probes, point_map.points(rows, positions[1::2].copy())])
    points -= origin
    along, whole = all_pairs(DOT, points, axes, threads), np.einsum("ij,ij->i", points, points)

    def separations(coordinates: Floats) -> Floats:
        return all_pairs(EUCLIDEAN, coordinates[:_PROBES], coordinates[_PROBES:], threads)

    true = separations(points)
    # The second term is the allowance for rounding, which tight clusters far apart can feel.
    reach = np.where(true > 0, true, np.inf).min(axis=1) + 1e-5 * np.sqrt(whole[:_PROBES])
    rests = np.maximum(whole[:, None] - np.cumsum(np.square(along), axis=1), 0)
    shares = [
        float(
            np.mean(
                separations(np.column_stack([along[:, :n], np.sqrt(rests[:, n - 1])]))
                <= reach[:, None]
            )
        )
        for n in counts
    ]
    explained = 1 - float(np.median(rests[:, -1] / np.maximum(whole, 1e-300)))
    splits = bool(along[_PROBES:, 0].std() > 0.25 * np.median(reach))
    return _Trial(origin, axes, shares, explained, splits)
