"""What building and searching cost, in nanoseconds on one core. Only the ratios matter."""

import math
from typing import Literal, TypeAlias

from .._kernels import isa

Algorithm: TypeAlias = Literal["scan", "screen", "kdtree"]

SCAN_PER_VALUE = 0.15
# Those for NEON are estimated from its instructions' widths.
_SWEEP_PER_VALUE = {"VNNI": 0.006, "maddubs": 0.01, "sdot": 0.015, "smull": 0.04, "portable": 0.08}


def sweep_cost(coordinates: int) -> float:
    """Return the cost of one row's codes to one query."""
    return _SWEEP_PER_VALUE[isa.screen_instruction()] * (coordinates + 8)


def build_cost(algorithm: Algorithm, n_rows: int, width: int) -> float:
    """Return the cost of making the rows ready."""
    if algorithm == "scan":
        return 0
    if algorithm == "kdtree":
        return 40_000 + n_rows * (12 * math.log2(2 + n_rows / 32) + 5 * width)
    return 300_000 + n_rows * (200 + 6 * width)


def query_cost(
    algorithm: Algorithm,
    n_rows: int,
    width: int,
    k: int,
    term_cost: float,
    leaves: float | None = None,
) -> float:
    """Return the cost of one query.

    `term_cost` says how many Euclidean terms one of this measure's is worth. `leaves` is how many
    a query meets in a tree of these rows, if that was counted.
    """
    pair = SCAN_PER_VALUE * (width * term_cost + 6)
    if algorithm == "scan":
        return n_rows * pair + 50 * k * math.log(2 + n_rows / k)
    if leaves is None:  # Then suppose that the rows vary in every column.
        around = (1 + 1.1 * (k / 32) ** (1 / width)) ** min(width, 64)
        leaves = 1 / (1 / around + 32 / n_rows)
    if algorithm == "kdtree":
        uncached = 1 + min(n_rows * width / 3e6, 1)
        return 300 + k * (50 + 2 * pair) + leaves * (55 + 6.5 * width) * uncached
    rescored = k * (1 + math.log(1 + n_rows / k)) * (40 + min(n_rows / 2000, 50) + 2 * pair)
    swept = n_rows * sweep_cost(width)
    # Where a tree meets few of its leaves, the screen skips most of its blocks too.
    return 1500 + rescored + min(swept, 20 * math.sqrt(n_rows) + 5 * swept * 32 * leaves / n_rows)
