"""Checks and value ranges that several families of measures share."""

import numpy as np

from ..._base.types import Floats
from ..._items.rows import ValueRange

# Sums of up to 10^17 differences, or products, of such values stay finite.
LARGEST_TO_ADD = 1e290
_LARGEST_TO_MULTIPLY = 1e140


def range_of_sums(name: str) -> ValueRange:
    """Return the range of a measure that adds differences, or rescales before it squares them."""
    return ValueRange(name, largest=LARGEST_TO_ADD)


def range_of_products(name: str) -> ValueRange:
    """Return the range of a measure that multiplies values as they are."""
    return ValueRange(name, 1 / _LARGEST_TO_MULTIPLY, _LARGEST_TO_MULTIPLY)


def for_each_column(name: str, values: float | tuple[float, ...], width: int) -> Floats:
    """Return a parameter that has one value for all columns, or one for each."""
    if isinstance(values, tuple) and len(values) != width:
        raise ValueError(f"{name} has {len(values)} values, but the rows have {width} columns.")
    return np.full(width, values, np.float64)


def require_columns(measure: str, width: int, *names: str) -> None:
    """Refuse rows that cannot be these columns."""
    if width != len(names):
        raise ValueError(f"{measure} takes rows of ({', '.join(names)}), but got {width} columns.")
