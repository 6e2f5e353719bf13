"""Measures of rows of true and false, and Hamming's, which also takes numbers and strings."""

from collections.abc import Callable, Mapping
from typing import Any

from .._kernels.measure import Measure
from .._kinds.bits import Bits
from .._kinds.kind import Kind
from .._kinds.numbers import Numbers
from .._kinds.strings import EqualStrings, is_text
from .recipe import Recipe

_COST = 0.2  # Of a byte.


def boolean(name: str) -> Callable[..., Recipe]:
    """Return the recipe of a measure in csrc/items/boolean_measures.h."""

    def recipe(width: int, packed: bool, n_bits: int | None) -> Recipe:
        return Recipe(Measure(name, width, layout="bits", cost=_COST))

    return recipe


def hamming(width: int | None, normalize: bool, packed: bool, n_bits: int | None) -> Recipe:
    """Count the places that differ."""
    if width is None:
        return Recipe(Measure("hamming", normalize, layout="strings"))
    if n_bits not in (None, width):
        raise ValueError(f"n_bits is {n_bits}, but the rows have {width} columns.")
    divisor = width if normalize else 1
    if packed:
        return Recipe(Measure("matching", divisor, layout="bits", cost=_COST))
    return Recipe(Measure("hamming", divisor))


def hamming_kind(data: Any, params: Mapping[str, Any]) -> type[Kind]:
    """Return what `data` holds."""
    return Bits if params["packed"] else EqualStrings if is_text(data) else Numbers
