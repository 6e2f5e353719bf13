"""Chooses an algorithm, from the shapes and a sample of the data. No answer depends on it."""

import math
from typing import Any

import numpy as np

from .._base.arguments import choice
from .._base.types import Ids, Report, Stored
from .._kernels.screen.regions import sample_positions
from .._measures.measure import Measure
from .algorithms import ALGORITHMS, LEAF_ROWS, SCAN, TREE, Algorithm
from .costs import NANOSECONDS, pair_cost

# An index is kept for queries that we cannot count, so we suppose this many, of this k.
QUERIES_OF_AN_INDEX = 20_000
USUAL_K = 10

CHOICES = ("auto", *dict.fromkeys(algorithm.name for algorithm in ALGORITHMS))
_USUAL_LENGTH = 32  # Of items that have no width.
_SURELY_FEW = 4  # Columns.
_WORTH_A_TRIAL = 2e7
_MANY = 10**9  # Queries, beside which a tree that stands already costs nothing.
_SAMPLE_ROWS = 4096
_PROBES = 48


class Planner:
    """Knows the measure and the width of some rows, and which algorithm was asked for."""

    def __init__(self, measure: Measure, algorithm: str) -> None:
        self.measure = measure
        self.asked = choice("algorithm", algorithm, CHOICES)
        dense = measure.kind.layout != "sparse"
        self.width = width = (dense and measure.kind.n_features) or _USUAL_LENGTH
        geometry = measure.screen or measure.tree
        bounded = geometry or measure.products
        # Whether the measure scales its rows, so that a zero query is equally far from most.
        self.zero_ties = bool(
            self.asked != "scan"
            and bounded
            and (bounded.prepared_by or bounded.lift in ("unit sphere", "hemisphere"))
        )
        self._mapping = geometry.cost if geometry else 1
        if self.asked == "auto":
            self._options = [option for option in ALGORITHMS if option.suits(measure, width)]
            return
        serving = {option.name: option for option in ALGORITHMS if option.serves(measure)}
        if (asked := serving.get(self.asked)) is None:
            others = ["auto", *serving]
            raise ValueError(
                f"algorithm={self.asked!r} cannot serve {measure.metric.name}"
                f"{'' if dense else ' on sparse rows'}. Use {' or '.join(map(repr, others))}."
            )
        widest = asked.widest // (2 if geometry and geometry.lift == "spiral" else 1)
        if width > widest:
            raise ValueError(
                f"data has {width:,} columns, but algorithm={self.asked!r} takes at most "
                f"{widest:,}. Use algorithm='scan'."
            )
        self._options = [asked]

    def considers(self, algorithm: Algorithm) -> bool:
        """Return whether it may choose this one."""
        return algorithm in self._options

    def query_cost(
        self, algorithm: Algorithm, n_rows: int, k: int = USUAL_K, leaves: float | None = None
    ) -> float:
        """Return the cost of one query. `leaves` is how many it visits in a tree, if counted."""
        width = self.width
        if leaves is None:  # Then suppose that the rows vary in every column.
            around = (1 + 1.1 * (k / LEAF_ROWS) ** (1 / width)) ** min(width, 64)
            leaves = 1 / (1 / around + LEAF_ROWS / n_rows)
        pair = pair_cost(width, self.measure.kernel.cost)
        if self.measure.products:
            pair = NANOSECONDS["scan: pair of sparse products"]
        return algorithm.query_cost(n_rows, width, k, pair, leaves)

    def cheapest(
        self, n_rows: int, n_queries: int, k: int = USUAL_K, leaves: float | None = None
    ) -> tuple[float, Algorithm]:
        """Return the least cost of building and querying, and the algorithm that has it."""
        least, best = math.inf, self._options[0]
        for option in self._options:
            if (cost := self._mapping * option.build_cost(n_rows, self.width)) < least:
                cost += n_queries * self.query_cost(option, n_rows, k, leaves)
                if cost < least:
                    least, best = cost, option
        return least, best

    def build(
        self,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        k: int = USUAL_K,
        threads: int | None = None,
        report: Report = None,
    ) -> Any:
        """Return the structure that `n_queries` queries should search these rows with."""
        cost, algorithm = self.cheapest(len(rows), n_queries, k)
        if algorithm is SCAN and cost <= _WORTH_A_TRIAL:
            return None
        with np.errstate(under="ignore"):  # Whatever the host has asked of NumPy.
            return self._build(cost, algorithm, rows, ids, n_queries, k, threads, report)

    def _build(
        self,
        cost: float,
        algorithm: Algorithm,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        k: int,
        threads: int | None,
        report: Report,
    ) -> Any:
        # How a tree fares depends on how many dimensions the rows fill, not on how many they have.
        in_doubt = len(self._options) > 1 and self.width > _SURELY_FEW and cost > _WORTH_A_TRIAL
        if in_doubt and TREE in self._options and self._suits_a_tree(rows, n_queries, k):
            tree = TREE.build(self.measure, rows, ids, n_queries, threads, None)
            _, algorithm = self.cheapest(len(rows), _MANY, k, self._leaves_visited(tree, rows, k))
            if algorithm is TREE:
                return tree
            del tree
        return algorithm.build(self.measure, rows, ids, n_queries, threads, report)

    def _leaves_visited(self, tree: Any, rows: Stored, k: int) -> float:
        from .._kernels.kdtree.probe import leaves_visited

        probes = sample_positions(len(rows), min(len(rows), _PROBES))
        return leaves_visited(
            TREE.source(rows, None, tree), self.measure.kernel, rows, probes, k + 1
        )

    def _suits_a_tree(self, rows: Stored, n_queries: int, k: int) -> bool:
        """Return whether a tree would win if it visited as few leaves as one of a sample does."""
        sample = rows[sample_positions(len(rows), min(len(rows), _SAMPLE_ROWS))]
        tree = TREE.build(self.measure, sample, None, n_queries, 1, None)
        leaves = self._leaves_visited(tree, sample, min(k, USUAL_K))
        if len(sample) < len(rows) and leaves > 0.6 * len(sample) / LEAF_ROWS:
            return False
        return self.cheapest(len(rows), n_queries, k, leaves)[1] is TREE
