"""Decides how to search, from the shapes and a sample of the data. The answer never depends on it.

Costs are in nanoseconds on one core of a recent x86 CPU; only their ratios matter.
"""

import math

import numpy as np

from ._catalogue import Geometry
from ._kernels.matrix import fill_paired, fill_pairwise
from ._kernels.measure import Measure
from ._kernels.screen.codes import Screen
from ._kernels.screen.regions import sample_positions
from ._kernels.screen.space import Space
from ._principal import dot_products, principal_axes
from ._types import Floats, Report, Stored

WIDEST_SCREEN = 65_536
# An index is kept for queries that we cannot count, so we suppose that there will be this many.
QUERIES_OF_AN_INDEX = 20_000

_SCAN_PER_VALUE = 0.08
_SWEEP_PER_VALUE = 0.005
_SAMPLE_ROWS = 2048
_PROBES = 48
# One short of a multiple of 16, since the length of the rest takes a coordinate too.
_AXIS_COUNTS = (7, 15, 31, 47, 63, 95, 127, 159, 191, 255)


def screen_pays(geometry: Geometry, shape: tuple[int, ...], n_queries: int, k: int) -> bool:
    """Return whether building a screen and sweeping it should take less time than a scan."""
    n_rows, width = shape
    if not geometry.tight or width > WIDEST_SCREEN:
        return False
    pair = _SCAN_PER_VALUE * (width + 8)
    build = 300_000 + n_rows * (150 + 2 * width)
    rescored = k * (3 + math.log(1 + n_rows / k)) * (60 + 0.2 * width)
    query = 1500 + n_rows * _SWEEP_PER_VALUE * (width + 8) + rescored
    return build + n_queries * query < n_queries * n_rows * pair


def build_screen(
    geometry: Geometry, rows: Stored, n_queries: int, threads: int | None, report: Report
) -> Screen:
    """Return a screen of the rows: a cascade, if a sample says that `n_queries` will repay it."""
    width = rows.shape[1]
    longest = longest_row(rows, threads) if geometry.lift == "hemisphere" else 1.0
    space = Space(geometry, width, longest)
    # Manhattan distance changes under rotation, and a loose bound would gain nothing.
    if not geometry.manhattan and geometry.tight:
        projection = _projection(space, rows, n_queries, threads)
        if projection is not None:
            space = Space(geometry, width, longest, *projection)
    return Screen(space, rows, fine=_has_fine_codes(rows), threads=threads, report=report)


def longest_row(rows: Stored, threads: int | None) -> float:
    """Return the greatest length of a row, or 1 if all are zero."""
    squares = np.empty(len(rows))
    fill_paired(Measure("inner_product"), rows, rows, squares, threads, None)
    return math.sqrt(squares.max()) or 1.0


def _has_fine_codes(rows: Stored) -> bool:
    # Shorter rows are as quick to fetch as their codes would be.
    return rows.itemsize > 1 and rows.shape[1] >= 128


def _projection(
    space: Space, rows: Stored, n_queries: int, threads: int | None
) -> tuple[Floats, Floats] | None:
    """Return the origin and the axes of the cheapest cascade, or None if the plain screen wins."""
    n_rows, width = rows.shape
    fine = _has_fine_codes(rows)
    # With both stages' codes, an index stays within half the size of float32 rows.
    widest = min(0.7 * width, width - 64 if fine else width)
    counts = [count for count in _AXIS_COUNTS if count < widest]
    n_sample = min(_SAMPLE_ROWS, (1 << 22) // width, n_rows // 4)
    counts = [count for count in counts if count <= n_sample // 2]
    if not counts:
        return None
    plain = n_rows * _SWEEP_PER_VALUE * (width + 8)
    trial = 1e6 + 8 * n_sample * width * (counts[-1] + 16) * _SCAN_PER_VALUE
    if n_queries * plain < 4 * trial:
        return None

    positions = sample_positions(n_rows, 2 * n_sample)
    origin, axes = principal_axes(space.points(rows, positions[::2].copy())[0], counts[-1], threads)
    # Axes always suit the rows that they came from, so they are judged on others.
    others = space.points(rows, positions[1::2].copy())[0] - origin
    probes = space.points(rows, sample_positions(n_rows, _PROBES), as_queries=True)[0] - origin
    survivor = 15 + 0.04 * width if fine else 40 + 0.15 * width
    costs = {0: n_queries * plain}
    for count, kept in zip(
        counts, _shares_kept(probes, others, axes, counts, threads), strict=True
    ):
        projecting = (2 * n_rows + 2 * n_queries) * width * count * _SCAN_PER_VALUE * 0.6
        sweeping = n_rows * (_SWEEP_PER_VALUE * (count + 9) + kept * survivor)
        costs[count] = 1.1 * (projecting + n_queries * sweeping)
    best = min(costs, key=costs.__getitem__)
    return (origin, axes[:best].copy()) if best else None


def _shares_kept(
    probes: Floats, others: Floats, axes: Floats, counts: list[int], threads: int | None
) -> list[float]:
    """For each number of axes, the share of rows that it cannot tell from a probe's nearest."""
    squared = Measure("sqeuclidean")
    gaps = np.empty((len(probes), len(others)))
    fill_pairwise(squared, probes, others, gaps, threads, None)
    nearest = np.where(gaps > 0, gaps, np.inf).min(axis=1, keepdims=True)
    both = np.concatenate([probes, others])
    along, whole = dot_products(both, axes, threads), np.square(both).sum(axis=1)
    # The allowance for rounding in `drift_rate`, which tight clusters far apart can feel.
    reach = np.square(np.sqrt(nearest) + 1e-5 * np.sqrt(whole[: len(probes), None]))
    shares = []
    for count in counts:
        rest = np.sqrt(np.maximum(whole - np.square(along[:, :count]).sum(axis=1), 0))
        points = np.column_stack([along[:, :count], rest])
        fill_pairwise(squared, points[: len(probes)], points[len(probes) :], gaps, threads, None)
        shares.append(float((gaps <= reach).mean()))
    return shares
