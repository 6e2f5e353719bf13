"""Measures of rows of true and false, and Hamming's, which also takes numbers and strings."""

from collections.abc import Callable, Mapping
from typing import Any

from ..._items.kinds.bits import Bits
from ..._items.kinds.kind import Kind
from ..._items.kinds.numbers import Numbers
from ..._items.kinds.strings import EqualStrings, is_text
from ..._items.kinds.words import Words
from ..._kernels.distances.kernel import Kernel
from .common import Recipe

_COST = 0.2  # Of a byte.


def boolean(name: str) -> Callable[..., Recipe]:
    """Return the recipe of a measure in csrc/items/boolean_measures.h."""

    def recipe(width: int, packed: bool | str, n_bits: int | None) -> Recipe:
        return Recipe(Kernel(name, width, layout="bits", cost=_COST))

    return recipe


def hamming(width: int | None, normalize: bool, packed: bool | str, n_bits: int | None) -> Recipe:
    """Count the places that differ."""
    if width is None:
        return Recipe(Kernel("hamming", normalize, layout="strings"))
    if n_bits not in (None, width):
        raise ValueError(f"n_bits is {n_bits}, but the rows have {width} columns.")
    divisor = width if normalize else 1
    if packed:
        return Recipe(Kernel("matching", divisor, layout="bits", cost=_COST))
    return Recipe(Kernel("hamming", divisor))


def kind_of_bits(data: Any, params: Mapping[str, Any]) -> type[Kind]:
    """Return how the bits come."""
    return Words if params["packed"] == "words" else Bits


def hamming_kind(data: Any, params: Mapping[str, Any]) -> type[Kind]:
    """Return what `data` holds."""
    if params["packed"]:
        return kind_of_bits(data, params)
    return EqualStrings if is_text(data) else Numbers
