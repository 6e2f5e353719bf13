"""What the kernels need to know of a measure."""

from typing import Literal, NamedTuple

import numpy as np

from ..._base.types import Floats
from ..._items.rows import ValueRange
from ..._kernels.distances.kernel import Kernel

# Sums of up to 10^17 differences, or products, of such values stay finite.
LARGEST_TO_ADD = 1e290
_LARGEST_TO_MULTIPLY = 1e140

Lift = Literal[
    "as given", "unit sphere", "hemisphere", "globe", "scaled", "mixed", "wrapped", "folded"
]


class Geometry(NamedTuple):
    """How rows become points whose plain distance, the gap, bounds the measure from below."""

    lift: Lift = "as given"
    norm: float = 2  # Of gaps: 1, 2 or, in a tree, infinity.
    squared: bool = False  # Whether the measure is the square of a gap.
    angular: bool = False  # Whether it is the angle on the unit sphere, in half turns.
    stretch: float = 1.0  # No gap exceeds the measure times this.
    faithful: bool = True  # Whether gaps order the rows as the measure does, but for rounding.
    tight: bool = True  # Whether the bound is likely to rule out most rows.
    periods: Floats | None = None
    to_radians: float = 1.0
    factors: Floats | None = None  # For each column if scaled; for each coordinate too if mixed.
    prepared_by: Kernel | None = None  # Whose preparation of a row comes before the lift.


class Recipe(NamedTuple):
    """A measure made ready for rows of one width. Without a screen or a tree, it is scanned."""

    kernel: Kernel
    value_range: ValueRange = ValueRange()
    screen: Geometry | None = None
    tree: Geometry | None = None


def range_of_sums(name: str) -> ValueRange:
    """Return the limits of a measure that adds differences, or rescales before it squares them."""
    return ValueRange(name, largest=LARGEST_TO_ADD)


def range_of_products(name: str) -> ValueRange:
    """Return the limits of a measure that multiplies values as they are."""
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
