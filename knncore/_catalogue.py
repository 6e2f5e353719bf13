"""Every measure: its names, its parameters, its axioms, and how the kernels compute it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _parameters as parameters
from ._kernels.measure import Measure
from ._parameters import Period
from ._rows import Limits
from ._types import Floats

AXIOMS = {"N": "non_negativity", "I": "identity", "S": "symmetry", "T": "triangle"}

# Sums of up to 10^17 differences, or products, of such values stay finite.
_LARGEST_TO_ADD = 1e290
_LARGEST_TO_MULTIPLY = 1e140


class Geometry(NamedTuple):
    """How rows become points whose plain distance, the gap, bounds the measure from below."""

    lift: Literal["as given", "unit sphere", "hemisphere", "globe", "wrapped", "folded"] = (
        "as given"
    )
    norm: float = 2  # Of gaps: 1, 2 or, in a tree, infinity.
    squared: bool = False  # Whether the measure is the square of a gap.
    stretch: float = 1.0  # No gap exceeds the measure times this.
    faithful: bool = True  # Whether gaps order the rows as the measure does, but for rounding.
    tight: bool = True  # Whether the bound is likely to rule out most rows.
    periods: Floats | None = None
    to_radians: float = 1.0


class Recipe(NamedTuple):
    """A measure made ready for rows of one width."""

    kernel: Measure
    limits: Limits
    screen: Geometry
    tree: Geometry | None
    term_cost: float = 1  # How many Euclidean terms one of its own is worth.


@dataclass(frozen=True)
class Entry:
    """One measure. `recipe` takes the width of the rows and then the parameters by name."""

    recipe: Callable[..., Recipe]
    axioms: str | Callable[..., str]
    aliases: tuple[str, ...] = ()
    # Each parameter's default, and its check.
    parameters: Mapping[str, tuple[Any, Callable[[Any], Any]]] = field(default_factory=dict)
    larger_is_nearer: bool = False


def _bounded_by(norm: float, p: float, weights: Floats) -> Geometry:
    """Bound a weighted p-norm by a plain one, through Hölder's inequality."""
    lightest, heaviest = float(weights.min()), float(weights.max())
    if norm == p and lightest == heaviest == 1:
        return Geometry(norm=norm)
    if lightest == 0:
        return Geometry(norm=norm, stretch=math.inf, faithful=False, tight=False)
    # The 1e-9 is for rounding, which the root multiplies by 1 / p.
    log_stretch = max(1 / norm - 1 / p, 0) * math.log(len(weights)) + 1e-9 / min(p, 1)
    log_stretch -= math.log(lightest) / p
    stretch = math.exp(log_stretch) if abs(log_stretch) < 200 else math.inf
    alike = (0.9 <= p <= 4 or norm == math.inf or len(weights) <= 6) and stretch < math.inf
    even = math.log(heaviest / lightest) / p < 8 / len(weights)
    return Geometry(norm=norm, stretch=stretch, faithful=False, tight=alike and even)


def _for_each_column(name: str, values: float | tuple[float, ...], width: int) -> Floats:
    if isinstance(values, tuple) and len(values) != width:
        raise ValueError(f"{name} has {len(values)} values, but the rows have {width} columns.")
    return np.full(width, values, np.float64)


def _minkowski(
    width: int, p: float, w: tuple[float, ...] | None = None, period: Period = None
) -> Recipe:
    """Serve the whole family."""
    weights = _for_each_column("w", w or 1.0, width)
    screen = _bounded_by(1 if p < 2 else 2, p, weights)
    tree = _bounded_by(1 if p < 1.4 else 2 if p < 4 else math.inf, p, weights)
    plain = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(p) if w is None else None
    general = "masked_chebyshev" if p == math.inf else "minkowski"
    # No distance exceeds (sum of weights)^(1 / p) times the largest difference.
    log_growth = 0 if plain else math.log(max(math.fsum(weights), 1)) / p
    largest = _LARGEST_TO_ADD * math.exp(-log_growth) if log_growth < 600 else 0.0
    if math.log(weights[weights > 0].min()) / p < -200:
        raise ValueError(f"With p={p:g}, the root of the weights in w underflows. Scale them up.")
    limits = Limits(plain or f"minkowski with p={p:g}", largest=largest)
    cost = 3 if p in (1, 2, 3, 4, math.inf) else 150  # The others call pow.
    if period is None:
        kernel = Measure(plain or general, p=p, weights=weights)
        return Recipe(kernel, limits, screen, tree, 1 if plain else cost)
    closed = period if isinstance(period, float) else tuple(x or math.inf for x in period)
    periods = _for_each_column("period", closed, width)
    return Recipe(
        Measure(f"periodic_{general}", p=p, weights=weights, periods=periods),
        limits,
        screen._replace(lift="folded", periods=periods, tight=False),
        tree._replace(lift="wrapped", periods=periods),
        cost + 2,
    )


def _limits_of_products(name: str) -> Limits:
    return Limits(name, 1 / _LARGEST_TO_MULTIPLY, _LARGEST_TO_MULTIPLY)


def _sqeuclidean(width: int, period: Period) -> Recipe:
    _, _, screen, tree, cost = _minkowski(width, 2, period=period)
    assert tree is not None
    kernel = Measure("periodic_sqeuclidean" if period else "sqeuclidean", periods=tree.periods)
    limits = _limits_of_products("sqeuclidean")
    return Recipe(kernel, limits, screen._replace(squared=True), tree._replace(squared=True), cost)


def _cosine(width: int) -> Recipe:
    return Recipe(Measure("cosine"), Limits(), Geometry("unit sphere"), Geometry("unit sphere"))


def _inner_product(width: int) -> Recipe:
    kernel = Measure("inner_product", larger_is_nearer=True)
    return Recipe(kernel, _limits_of_products("inner_product"), Geometry("hemisphere"), None)


def _haversine(width: int, degrees: bool, radius: float) -> Recipe:
    if width != 2:
        raise ValueError(f"haversine takes rows of (latitude, longitude), but got {width} columns.")
    to_radians = math.pi / 180 if degrees else 1.0
    globe = Geometry("globe", stretch=1 / radius, to_radians=to_radians)
    kernel = Measure("haversine", radius=radius, to_radians=to_radians)
    limits = Limits("haversine", largest=_LARGEST_TO_ADD, pole=90 if degrees else math.pi / 2)
    return Recipe(kernel, limits, globe, globe, 200)


def _minkowski_axioms(p: float, w: tuple[float, ...] | None, period: Period) -> str:
    return "NS" + "I" * (w is None or min(w) > 0) + "T" * (p >= 1)


_PERIOD = {"period": (None, parameters.period)}

CATALOGUE: dict[str, Entry] = {
    "euclidean": Entry(partial(_minkowski, p=2), "NIST", ("l2",), _PERIOD),
    "sqeuclidean": Entry(_sqeuclidean, "NIS", (), _PERIOD),
    "manhattan": Entry(partial(_minkowski, p=1), "NIST", ("cityblock", "l1"), _PERIOD),
    "chebyshev": Entry(
        partial(_minkowski, p=math.inf), "NIST", ("chessboard", "chebychev", "infinity"), _PERIOD
    ),
    "minkowski": Entry(
        _minkowski,
        _minkowski_axioms,
        ("p", "pnorm"),
        {"p": (2, parameters.exponent), "w": (None, parameters.weights), **_PERIOD},
    ),
    "cosine": Entry(_cosine, "NS"),
    "inner_product": Entry(_inner_product, "S", larger_is_nearer=True),
    "haversine": Entry(
        _haversine,
        "NIST",
        (),
        {"degrees": (False, parameters.degrees), "radius": (1, parameters.radius)},
    ),
}

NAMES = {alias: name for name, entry in CATALOGUE.items() for alias in (name, *entry.aliases)}
