"""Measures of rows of true and false, and Hamming's, which also takes numbers and strings."""

from collections.abc import Callable, Mapping
from typing import Any

from ..._kernels.distances.kernel import Kernel
from ..measure import Measure

_COST = 0.2  # Of a byte.


def boolean(name: str) -> Callable[..., Measure]:
    """Return the measure of a measure in csrc/items/boolean_measures.h."""

    def measure(width: int, packed: bool | str, n_bits: int | None) -> Measure:
        return Measure(Kernel(name, width, layout="bits", cost=_COST))

    return measure


def hamming(width: int | None, normalize: bool, packed: bool | str, n_bits: int | None) -> Measure:
    """Count the places that differ."""
    if width is None:
        return Measure(Kernel("hamming", normalize, layout="strings"))
    if n_bits not in (None, width):
        raise ValueError(f"n_bits is {n_bits}, but the rows have {width} columns.")
    divisor = width if normalize else 1
    if packed:
        return Measure(Kernel("matching", divisor, layout="bits", cost=_COST))
    return Measure(Kernel("hamming", divisor))


def kind_of_bits(data: Any, params: Mapping[str, Any]) -> str:
    """Return how the bits come."""
    return "Words" if params["packed"] == "words" else "Bits"


def hamming_kind(data: Any, params: Mapping[str, Any]) -> str:
    """Return what `data` holds."""
    if params["packed"]:
        return kind_of_bits(data, params)
    from ..._items.kinds.strings import is_text

    return "EqualStrings" if is_text(data) else "Numbers"
