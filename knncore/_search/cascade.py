"""Builds a screen, and decides from a sample whether a cascade should stand in front of it."""

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Ids, Report, Stored
from .._items.storage_types import name_of
from .._kernels.distances.matrix import fill_paired
from .._kernels.geometry.points import PointMap
from .._kernels.screen.codes import Screen, rows_serve_as_codes
from .._kernels.screen.regions import sample_positions
from .._measures.all_pairs import DOT, EUCLIDEAN, all_pairs
from .._measures.measure import Geometry
from .copies import find_copies
from .costs import NANOSECONDS as NS
from .costs import projection_cost, sweep_cost
from .principal import mixed, principal_axes, through_zero

_PROBES = 48
# What a screen may add to its rows: half the size of float32 ones, and less for compact types.
_BYTES_PER_VALUE = {"float16": 1.56, "bfloat16": 1.56, "int8": 1}
_MOST_RUNS = 512
_SHARE_SWEPT = 0.5  # Of the rows, where regions can be skipped.
_ALWAYS_FINE = 192  # Columns.
# One short of a multiple of 8, since the length of the rest takes a coordinate too. The second
# group is tried only if the first leaves hope.
_AXIS_COUNTS = ((7, 15, 23, 31, 47, 63, 79, 95, 111), (127, 143, 167, 191, 223, 255))


class _Trial(NamedTuple):
    origin: Floats
    axes: Floats
    kept: list[float]  # For each count of axes, the share of rows that they cannot rule out.
    explained: float  # The share of a typical row's squared length that lies along the axes.
    splits: bool  # Whether rows spread along the first far enough to be cut into regions.


class _Rows(NamedTuple):
    """Those that get codes: the ones at `picks`, or all."""

    rows: Stored
    picks: Ids | None
    point_map: PointMap
    coordinates: int

    @property
    def size(self) -> int:
        return len(self.rows if self.picks is None else self.picks)

    def sample(self, size: int, as_queries: bool = False) -> Floats:
        positions = sample_positions(self.size, size, self.picks)
        return self.point_map.points(self.rows, positions, as_queries)


def build_screen(
    geometry: Geometry,
    rows: Stored,
    ids: Ids | None,
    n_queries: int,
    threads: int | None,
    report: Report,
    picks: Ids | None = None,
) -> Screen | None:
    """Return a screen of the rows: a cascade, if a sample says that `n_queries` will repay it.

    Return None if 8 bits would rule out too few rows, and 16 may do better.
    """
    copies = find_copies(rows, ids, threads, _MOST_RUNS, picks)
    point_map, fine = point_map_of(geometry, rows, threads, picks), False
    picks = copies.others if copies else None
    some = _Rows(rows, picks, point_map, geometry.coordinates(rows.shape[1]))
    # Manhattan distance changes under rotation, and a loose bound would gain nothing.
    if geometry.norm == 2 and geometry.tight:
        if projection := _projection(some, n_queries, threads):
            point_map = point_map.projected(*projection)
            fine = _has_fine_codes(some, len(projection[1]))
        elif geometry.cost == 1 and _outruns_eight_bits(some, threads):
            return None
    return Screen(point_map, rows, copies=copies, fine=fine, threads=threads, report=report)


def screen_like(whole: Screen, rows: Stored, picks: Ids, threads: int | None) -> Screen:
    """Return a screen of some rows, with the axes and the stages of that of all."""
    copies, fine = find_copies(rows, None, threads, 1, picks), "fine rows" in whole.arrays
    return Screen(whole.point_map, rows, copies=copies, fine=fine, threads=threads)


def point_map_of(
    geometry: Geometry, rows: Stored, threads: int | None, picks: Ids | None
) -> PointMap:
    """Return the map of these rows, with no projection."""
    longest = longest_row(rows, threads, picks) if geometry.lift == "hemisphere" else 1.0
    return PointMap(geometry, rows.shape[1], longest)


def _outruns_eight_bits(some: _Rows, threads: int | None) -> bool:
    """Return whether rows are so alike in their distances that many lie within the codes' error."""
    if some.rows.shape[1] < 1024 or some.size < 256:
        return False
    points = some.sample(128)
    points -= np.median(points[::8], axis=0)
    gaps = np.sort(all_pairs(EUCLIDEAN, points[:16], points[16:], threads))
    # Codes err by up to half a step, on both sides. The nearest of all rows lie farther ahead.
    error = 0.0045 * math.sqrt(some.rows.shape[1]) * np.median(np.abs(points).max(axis=1))
    return bool(np.median(gaps[:, 56] - gaps[:, 1]) < error)


def longest_row(rows: Stored, threads: int | None, picks: Ids | None = None) -> float:
    """Return the greatest length of a row, or 1 if all are zero."""
    squares = np.empty(len(rows if picks is None else picks))
    fill_paired(DOT, rows, rows, squares, threads, None, picks)
    return math.sqrt(squares.max()) or 1.0


def _fits(some: _Rows, n_codes: int) -> bool:
    """Return whether so many codes for each row stay within the room that its type allows."""
    room = _BYTES_PER_VALUE.get(name_of(some.rows.dtype), 2)
    return bool(n_codes + 14 <= room * some.rows.shape[1])


def _has_fine_codes(some: _Rows, n_axes: int) -> bool:
    """Return whether they are quicker to fetch than rows, and there is room for them."""
    if rows_serve_as_codes(some.point_map, some.rows):
        return _fits(some, n_axes + 26)
    width = some.rows.shape[1]
    is_long = width * some.rows.itemsize >= 384 or width >= _ALWAYS_FINE  # Bytes must be widened.
    return is_long and _fits(some, n_axes + some.coordinates + -some.coordinates % 64 + 26)


def _projection(
    some: _Rows, n_queries: int, threads: int | None
) -> tuple[Floats, Floats, bool] | None:
    """Return the cheapest cascade as `PointMap.projected` takes it, or None if none pays."""
    n_rows, width = some.size, some.coordinates

    def cost(count: int, kept: float, splits: bool = True) -> float:
        stage = "fine codes" if _has_fine_codes(some, count) else "row"
        survivor = NS[f"cascade: fetch {stage}"] + NS[f"cascade: value of {stage}"] * width
        swept = sweep_cost(count + 1) * (_SHARE_SWEPT if splits else 1)
        projecting = (n_rows + n_queries) * projection_cost(width, count)
        return projecting + n_queries * n_rows * (swept + kept * survivor)

    least, best = n_queries * n_rows * sweep_cost(width), None
    least *= 1 if _fits(some, width) or width < 64 else 1.3
    for group in _AXIS_COUNTS:
        n_sample = min(2048, (1 << 22) // width, n_rows // 4)
        counts = [count for count in group if count < min(0.7 * width, n_sample // 2)]
        if not counts or n_rows < _PROBES:
            break
        trial = NS["cascade: trial"] + 6 * n_sample * width * (counts[-1] + 32) * NS["scan: value"]
        if least - cost(counts[0], 0) < 2 * trial:
            break
        tried = _try_axes(some, n_sample, counts, threads)
        for count, kept in zip(counts, tried.kept, strict=True):
            price = cost(count, kept, tried.splits)
            if price < 0.96 * least:  # The estimate is no finer than that.
                least, best = price, tried._replace(axes=tried.axes[:count].copy())
        enough = best is not None and len(best.axes) < counts[-1]
        hardly_better_than_random = tried.explained < min(1.5 * counts[-1] / width, 0.8)
        if enough or hardly_better_than_random:
            break
    if best is None:
        return None
    origin, axes = best.origin, best.axes
    if rows_serve_as_codes(some.point_map, some.rows):
        origin, axes = through_zero(origin, axes)
    # Regions need the principal axes. Without regions, those only claim all the bits.
    return origin, axes if best.splits else mixed(axes), best.splits


def _try_axes(some: _Rows, n_sample: int, counts: list[int], threads: int | None) -> _Trial:
    """Find axes on one sample, and judge them on another, since they always suit their own."""
    sample = some.sample(2 * n_sample)
    origin, axes = principal_axes(sample[::2], counts[-1], threads)
    points = np.concatenate([some.sample(_PROBES, as_queries=True), sample[1::2]])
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
