"""Checks of the measures' parameters. Each returns a plain, hashable value."""

import math
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ._numbers import as_numbers

Period: TypeAlias = float | tuple[float | None, ...] | None


def _number(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}, but must be a number.")
    return float(value)


def _length(name: str, value: Any) -> float:
    if not 1e-30 <= _number(name, value) <= 1e30:
        raise ValueError(f"{name} is {value}, but must be positive, between 1e-30 and 1e30.")
    return float(value)


def _by_position(name: str, values: Any) -> None:
    if hasattr(values, "iloc") and list(values.index) != list(range(len(values))):
        raise TypeError(
            f"{name} has labels, but is applied by position. Pass {name}[data.columns].to_numpy()."
        )


def exponent(p: Any) -> float:
    """Check Minkowski's p."""
    if not _number("p", p) > 0:
        raise ValueError(f"p is {p}, but must be above 0.")
    return float(p)


def radius(value: Any) -> float:
    """Check a sphere's radius."""
    return _length("radius", value)


def degrees(value: Any) -> bool:
    """Check the choice between degrees and radians."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"degrees is {value!r}, but must be True or False.")
    return bool(value)


def period(value: Any) -> Period:
    """Check one period for all axes, or one for each. None and infinity leave an axis open."""
    _by_position("period", value)

    def of_axis(length: Any) -> float | None:
        return None if length is None or length == math.inf else _length("period", length)

    if np.ndim(value) > 1 or np.size(value) == 0:
        raise ValueError(f"period has shape {np.shape(value)}, but needs a length for each column.")
    return tuple(map(of_axis, value)) if np.ndim(value) else of_axis(np.asarray(value).item())


def weights(w: Any) -> tuple[float, ...] | None:
    """Check a weight for each column."""
    if w is None:
        return None
    _by_position("w", w)
    values = as_numbers("w", w).astype(np.float64)
    if values.ndim != 1:
        raise ValueError(f"w has shape {values.shape}, but must hold one weight for each column.")
    usable = (values == 0) | ((values >= 1e-60) & (values <= 1e60))
    if not usable.all():
        place = int(usable.argmin())
        raise ValueError(
            f"w has {values[place]} at position {place}, but a weight must be 0 or lie between "
            "1e-60 and 1e60."
        )
    if not values.any():
        raise ValueError("w has no weight above 0, so it defines no distance.")
    return tuple(values.tolist())
