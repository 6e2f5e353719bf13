"""Measures of strings and of time series."""

import math
from collections.abc import Callable

import numpy as np

from ..._kernels.distances.kernel import Kernel
from ..measure import Measure
from .common import range_of_products, range_of_sums


def edits(name: str) -> Callable[..., Measure]:
    """Return the measure of an edit distance."""

    def measure(
        width: None, normalize: bool, fold: bool, costs: tuple[float, ...] = (1, 1, 1)
    ) -> Measure:
        weights = np.array((1, 1, 2) if name == "indel" else costs, float)
        own = "indel" if weights[2] >= weights[0] + weights[1] else name
        return Measure(
            Kernel(own, normalize, layout="strings", weights=weights, cost=0.1, quadratic=True)
        )

    return measure


def edit_axioms(usual: str) -> Callable[..., str]:
    """Return the function that says which of the `usual` ones hold with the parameters."""

    def axioms(normalize: bool, fold: bool, costs: tuple[float, ...] = (1, 1, 1)) -> str:
        lost = "T" * normalize + "I" * (fold or min(costs) == 0) + "S" * (costs[0] != costs[1])
        return "".join(letter for letter in usual if letter not in lost)

    return axioms


def jaro(width: None, fold: bool, prefix_weight: float = 0) -> Measure:
    """Serve Winkler's too. With a weight of 0, it has the bits of Jaro's."""
    kernel = Kernel("jaro_winkler", prefix_weight, layout="strings", cost=0.2, quadratic=True)
    return Measure(kernel)


def jaro_axioms(fold: bool, prefix_weight: float = 0) -> str:
    """Return those that hold with these parameters."""
    return "NS" + "I" * (prefix_weight < 0.25 and not fold)


def alignment(name: str) -> Callable[..., Measure]:
    """Return the measure of an alignment score."""

    def measure(width: None, match: float, mismatch: float, gap: float) -> Measure:
        scores = match, mismatch, gap
        return Measure(
            Kernel(name, *scores, layout="strings", larger_is_nearer=True, quadratic=True)
        )

    return measure


def require_scores(match: float, mismatch: float, gap: float) -> None:
    """Refuse scores under which the best alignment is not the closest."""
    if gap > 0:
        raise ValueError(f"gap is {gap:g}, but is added to the score, so must not be above 0.")
    if mismatch > match:
        raise ValueError(f"mismatch is {mismatch:g}, but must not be above match, {match:g}.")


def dtw(width: None, cost: str, window: int | None) -> Measure:
    """Warp in time."""
    kernel = Kernel(f"{cost}_dtw", _or_any(window), layout="series", quadratic=True)
    return Measure(kernel, range_of_products("dtw"))


def ctw(width: None, window: int | None, n_components: int | None, max_iter: int) -> Measure:
    """Warp in time and in space."""
    constants = _or_any(window), _or_any(n_components), max_iter
    kernel = Kernel("ctw", *constants, layout="series", cost=100, quadratic=True)
    return Measure(kernel, range_of_sums("ctw"))


def _or_any(most: int | None) -> float:
    return math.inf if most is None else most
