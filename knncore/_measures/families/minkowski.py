"""Norms of the difference between two rows, weighted or in a periodic box."""

import math
from typing import Any

import numpy as np

from ..._base.types import Floats
from ..._items.rows import ValueRange
from ..._kernels.distances.kernel import Kernel
from ..measure import Geometry, Measure
from ..parameters import Period
from .common import LARGEST_TO_ADD, for_each_column, range_of_products


def _bounded_by(norm: float, p: float, weights: Floats, width: int) -> Geometry:
    """Scale each column by the root of its weight, and go to `norm` by Hölder's inequality."""
    heaviest = 1.0 if p == math.inf else float(weights.max())
    with np.errstate(under="ignore"):
        factors = np.where(weights > 0, np.minimum(weights / heaviest, 1) ** (1 / p), 0)
    # A smaller factor only lowers the bound. Weights lie within 1e±60, so p is then below 1.
    factors[factors < 1e-200] = 0
    scaled = Geometry(norm=norm)
    if factors.min() < 1:
        scaled = Geometry("scaled", norm, factors=factors)
    if norm == p:
        return scaled._replace(stretch=heaviest ** (-1 / p))
    # The measure's rounding exceeds the gamma of reach.pxd. With u = 2^-53, a power of a rounded
    # difference is within (8 + 3 p) u, and their sum adds 2^16 u. The root divides that by p. It
    # adds (8 + 3 / p) u itself, and u times the result's logarithm, at most 745, since 1 / p is
    # rounded. That is under 1e-11 / min(p, 1) in all, and 1e-9 covers the rounding here too.
    n_counted = np.count_nonzero(weights) if len(weights) > 1 else width
    log_stretch = max(1 / norm - 1 / p, 0) * math.log(n_counted) + 1e-9 / min(p, 1)
    log_stretch -= math.log(heaviest) / p
    stretch = math.exp(log_stretch) if abs(log_stretch) < 200 else math.inf
    alike = (0.9 <= p <= 4 or norm == math.inf or n_counted <= 6) and stretch < math.inf
    return scaled._replace(stretch=stretch, faithful=False, tight=bool(alike))


def minkowski(
    width: int, p: float, w: tuple[float, ...] | None = None, period: Period = None, **_: Any
) -> Measure:
    """Serve the whole family."""
    if p < math.inf:  # Beyond these ends p changes no result, and the kernel's steps overflow.
        p = min(max(p, 1e-300), 1e300)
    # Sparse rows may have more columns than memory could hold weights for.
    given = None if w is None else for_each_column("w", w, width)
    weights = np.ones(1) if given is None else given
    screen = _bounded_by(1 if p < 2 else 2, p, weights, width)
    tree = _bounded_by(1 if p < 1.4 else 2 if p < 4 else math.inf, p, weights, width)
    plain = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(p) if w is None else None
    general = "masked_chebyshev" if p == math.inf else "minkowski"
    # No distance exceeds (sum of weights)^(1 / p) times the largest difference.
    log_growth = 0 if plain else math.log(max(math.fsum(w or [width]), 1)) / p
    largest = LARGEST_TO_ADD * math.exp(-log_growth) if log_growth < 600 else 0.0
    if math.log(weights[weights > 0].min()) / p < -200:
        raise ValueError(f"With p={p:g}, the root of the weights in w underflows. Scale them up.")
    value_range = ValueRange(plain or f"minkowski with p={p:g}", largest=largest)
    cost = 3 if p in (1, 2, 3, 4, math.inf) else 30
    if period is None:
        kernel = Kernel(plain or general, p, weights=given, cost=1 if plain else cost)
        return Measure(kernel, value_range, screen, tree)
    closed = period if isinstance(period, float) else tuple(x or math.inf for x in period)
    periods = for_each_column("period", closed, width)
    return Measure(
        Kernel(f"periodic_{general}", p, weights=given, spans=periods, cost=cost + 2),
        value_range,
        screen._replace(lift="folded", periods=periods, tight=False),
        tree._replace(lift="wrapped", periods=periods),
    )


def euclidean(width: int, period: Period = None, cell: Floats | None = None) -> Measure:
    """Take p = 2."""
    return minkowski(width, 2, period=period) if cell is None else _in_cell(width, cell, False)


def require_one_box(period: Period, cell: Floats | None) -> None:
    """Refuse both, or a cell that is degenerate."""
    if cell is not None and period is not None:
        raise ValueError("period and cell both describe the periodic box. Give just one.")
    if cell is not None:
        _in_cell(len(cell), cell, False)


def _in_cell(width: int, cell: Floats, squared: bool) -> Measure:
    from .cells import in_cell  # Fractions are slow to import.

    return in_cell(width, cell, squared)


def sqeuclidean(width: int, period: Period = None, cell: Floats | None = None) -> Measure:
    """Leave the root out."""
    if cell is not None:
        return _in_cell(width, cell, True)
    root, _, screen, tree = minkowski(width, 2, period=period)[:4]
    assert screen is not None
    assert tree is not None
    name = "periodic_sqeuclidean" if period else "sqeuclidean"
    kernel = Kernel(name, spans=tree.periods, cost=root.cost)
    value_range = range_of_products("sqeuclidean")
    return Measure(kernel, value_range, screen._replace(squared=True), tree._replace(squared=True))


def axioms(p: float, w: tuple[float, ...] | None, period: Period, **_: Any) -> str:
    """Return those that hold with these parameters."""
    return "NS" + "I" * (w is None or min(w) > 0) + "T" * (p >= 1)
