"""Every measure: its names, its parameters, its axioms, and how the kernels compute it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from ._kernels.measure import Measure
from ._numbers import as_numbers
from ._rows import Limits

AXIOMS = {"N": "non_negativity", "I": "identity", "S": "symmetry", "T": "triangle"}

# Sums of up to 10^17 differences, or products, of such values stay finite.
_LARGEST_TO_ADD = 1e290
_LARGEST_TO_MULTIPLY = 1e140


class Geometry(NamedTuple):
    """How rows become points whose plain distance, the gap, bounds the measure from below."""

    lift: Literal["as given", "unit sphere", "hemisphere"] = "as given"
    manhattan: bool = False  # Whether gaps are Manhattan rather than Euclidean.
    squared: bool = False  # Whether the measure is the square of a gap.
    stretch: float = 1.0  # No gap exceeds the measure times this.
    tight: bool = True  # Whether the bound is likely to rule out most rows.


class Recipe(NamedTuple):
    """A measure made ready for rows of one width."""

    kernel: Measure
    geometry: Geometry
    limits: Limits


@dataclass(frozen=True)
class Entry:
    """One measure. `recipe` takes the width of the rows and then the parameters by name."""

    recipe: Callable[..., Recipe]
    axioms: str | Callable[..., str]
    aliases: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    checks: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    larger_is_nearer: bool = False


def _of_differences(name: str, geometry: Geometry) -> Recipe:
    return Recipe(Measure(name), geometry, Limits(name, largest=_LARGEST_TO_ADD))


def _of_products(name: str, geometry: Geometry, larger_is_nearer: bool = False) -> Recipe:
    limits = Limits(name, 1 / _LARGEST_TO_MULTIPLY, _LARGEST_TO_MULTIPLY)
    return Recipe(Measure(name, larger_is_nearer=larger_is_nearer), geometry, limits)


def _norm_geometry(width: int, p: float, lightest: float = 1.0) -> Geometry:
    """Bound a p-norm by the 1-norm or the 2-norm, through Hölder's inequality."""
    nearest = 1 if p < 2 else 2
    # The 1e-9 is for rounding, which the root multiplies by 1 / p.
    log_stretch = max(1 / nearest - 1 / p, 0) * math.log(width) + 1e-9 / min(p, 1)
    log_stretch = log_stretch - math.log(lightest) / p if lightest else math.inf
    stretch = math.exp(log_stretch) if abs(log_stretch) < 200 else math.inf
    tight = stretch < math.inf and (p <= 4 or width <= 12)
    return Geometry(manhattan=p < 2, stretch=stretch, tight=tight)


def _minkowski(width: int, p: float, w: tuple[float, ...] | None) -> Recipe:
    plain = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
    if w is None and p in plain:
        return CATALOGUE[plain[p]].recipe(width)
    if w is not None and len(w) != width:
        raise ValueError(f"w has {len(w)} weights, but the rows have {width} columns.")
    weights = np.ones(width) if w is None else np.array(w)
    kernel = Measure("masked_chebyshev" if p == math.inf else "minkowski", p=p, weights=weights)
    # No distance exceeds (sum of weights)^(1 / p) times the largest difference.
    log_growth = math.log(max(math.fsum(weights), 1)) / p
    largest = _LARGEST_TO_ADD * math.exp(-log_growth) if log_growth < 600 else 0.0
    geometry = _norm_geometry(width, p, float(weights.min()))
    return Recipe(kernel, geometry, Limits(f"minkowski with p={p:g}", largest=largest))


def _minkowski_axioms(p: float, w: tuple[float, ...] | None) -> str:
    return "NS" + "I" * (w is None or min(w) > 0) + "T" * (p >= 1)


def _exponent(p: Any) -> float:
    if not isinstance(p, Real) or isinstance(p, bool):
        raise TypeError(f"p is {p!r}, but must be a number.")
    if not float(p) > 0:
        raise ValueError(f"p is {p}, but must be above 0.")
    return float(p)


def _weights(w: Any) -> tuple[float, ...] | None:
    if w is None:
        return None
    weights = as_numbers("w", w).astype(np.float64)
    if weights.ndim != 1:
        raise ValueError(f"w has shape {weights.shape}, but must hold one weight for each column.")
    usable = (weights == 0) | ((weights >= 1e-60) & (weights <= 1e60))
    if not usable.all():
        place = int(usable.argmin())
        raise ValueError(
            f"w has {weights[place]} at position {place}, but a weight must be 0 or lie between "
            "1e-60 and 1e60."
        )
    if not weights.any():
        raise ValueError("w has no weight above 0, so it defines no distance.")
    return tuple(weights.tolist())


CATALOGUE: dict[str, Entry] = {
    "euclidean": Entry(lambda _: _of_differences("euclidean", Geometry()), "NIST", ("l2",)),
    "sqeuclidean": Entry(lambda _: _of_products("sqeuclidean", Geometry(squared=True)), "NIS"),
    "manhattan": Entry(
        lambda _: _of_differences("manhattan", Geometry(manhattan=True)),
        "NIST",
        ("cityblock", "l1"),
    ),
    "chebyshev": Entry(
        lambda width: _of_differences("chebyshev", _norm_geometry(width, math.inf)),
        "NIST",
        ("chessboard", "chebychev", "infinity"),
    ),
    "minkowski": Entry(
        _minkowski,
        _minkowski_axioms,
        ("p", "pnorm"),
        defaults={"p": 2.0, "w": None},
        checks={"p": _exponent, "w": _weights},
    ),
    "cosine": Entry(lambda _: Recipe(Measure("cosine"), Geometry("unit sphere"), Limits()), "NS"),
    "inner_product": Entry(
        lambda _: _of_products("inner_product", Geometry("hemisphere"), larger_is_nearer=True),
        "S",
        larger_is_nearer=True,
    ),
}

NAMES = {alias: name for name, entry in CATALOGUE.items() for alias in (name, *entry.aliases)}
