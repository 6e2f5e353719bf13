"""Measures of rows of true and false, and Hamming's, which also takes numbers and strings."""

from collections.abc import Callable, Mapping
from typing import Any

from ..._kernels.distances.kernel import Kernel
from ..measure import Measure

_COST = 0.2  # Of a byte.
_OF_SETS = "jaccard", "dice", "sokalsneath", "tversky"


def boolean(name: str) -> Callable[..., Measure]:
    """Return the measure of a measure in csrc/items/boolean_measures.h."""

    def measure(width: int | None, alpha: float = 0, beta: float = 0, **_: Any) -> Measure:
        if width is None and name not in _OF_SETS:
            raise TypeError(
                f"{name} counts the tokens that neither set has, so it needs rows of booleans. "
                f"For sets, use {', '.join(_OF_SETS)}."
            )
        return Measure(Kernel(name, width or 0, alpha, beta, layout="bits", cost=_COST))

    return measure


def tversky_axioms(alpha: float, beta: float, **_: Any) -> str:
    """Return those that hold with these weights."""
    return "N" + "I" * (min(alpha, beta) > 0) + "S" * (alpha == beta) + "T" * (alpha == beta >= 1)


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
    if params["packed"]:
        return "Words" if params["packed"] == "words" else "Bits"
    from ..._items.kinds.sets import holds_sets

    return "Sets" if params["n_bits"] is None and holds_sets(data) else "Bits"


def hamming_kind(data: Any, params: Mapping[str, Any]) -> str:
    """Return what `data` holds."""
    if params["packed"]:
        return kind_of_bits(data, params)
    from ..._items.kinds.strings import is_text

    return "EqualStrings" if is_text(data) else "Numbers"
