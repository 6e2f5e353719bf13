"""Decides how to search, from the shapes and a sample of the data. No answer depends on it."""

from typing import TypeAlias

from .._base.arguments import choice
from .._base.types import Ids, Report, Stored
from .._kernels.geometry.points import PointMap
from .._kernels.kdtree.probe import leaves_met
from .._kernels.kdtree.tree import KdTree
from .._kernels.screen.codes import Screen
from .._kernels.screen.regions import sample_positions
from .._measures.measure import Scheme
from .._measures.metric import Metric
from .cascade import build_screen
from .costs import Algorithm, build_cost, query_cost

Structure: TypeAlias = Screen | KdTree | None

# An index is kept for queries that we cannot count, so we suppose this many, of this k.
QUERIES_OF_AN_INDEX = 20_000
USUAL_K = 10

ALGORITHMS = ("auto", "scan", "screen", "kdtree")
_WIDEST = 65_536  # For the bounds' proofs.
_WIDEST_AUTOMATIC_TREE = 160
_USUAL_LENGTH = 32  # Of items that have no width.
_SURELY_FEW = 4  # Columns.
_WORTH_A_TRIAL = 2e7
_MANY = 10**9  # Queries, beside which a tree that stands already costs nothing.
_SAMPLE_ROWS = 4096
_PROBES = 48


def algorithm_of(structure: Structure) -> Algorithm:
    """Return the name of the algorithm that uses `structure`."""
    return "scan" if structure is None else "screen" if isinstance(structure, Screen) else "kdtree"


class Planner:
    """Knows one index's measure and width, and which algorithm was asked for."""

    def __init__(self, metric: Metric, scheme: Scheme, algorithm: str) -> None:
        self.metric = metric
        self.asked = choice("algorithm", algorithm, ALGORITHMS)
        self.recipe = recipe = scheme.recipe
        dense = scheme.kind.layout != "sparse"
        self.width = width = (dense and scheme.kind.n_features) or _USUAL_LENGTH
        served = {"screen": recipe.screen, "kdtree": recipe.tree}
        if self.asked in served and served[self.asked] is None:
            others = [name for name in ALGORITHMS if served.get(name, True)]
            raise ValueError(
                f"algorithm={self.asked!r:.80} cannot serve {metric.name}"
                f"{'' if dense else ' on sparse rows'}. Use {' or '.join(map(repr, others))}."
            )
        if self.asked in ("screen", "kdtree") and width > _WIDEST:
            raise ValueError(
                f"data has {width:,} columns, but algorithm={self.asked!r:.80} takes at most "
                f"{_WIDEST:,}. Use algorithm='scan'."
            )
        usable: dict[Algorithm, bool] = {
            "scan": True,
            "screen": bool(recipe.screen and recipe.screen.tight) and width <= _WIDEST,
            "kdtree": bool(recipe.tree and recipe.tree.tight) and width <= _WIDEST_AUTOMATIC_TREE,
        }
        self._options = [
            name
            for name, ok in usable.items()
            if (ok if self.asked == "auto" else self.asked == name)
        ]

    def query_cost(
        self, algorithm: Algorithm, n_rows: int, k: int = USUAL_K, leaves: float | None = None
    ) -> float:
        """Return the cost of one query."""
        return query_cost(algorithm, n_rows, self.width, k, self.recipe.kernel.cost, leaves)

    def cheapest(
        self, n_rows: int, n_queries: int, k: int = USUAL_K, leaves: float | None = None
    ) -> tuple[float, Algorithm]:
        """Return the least cost of building and querying, and the algorithm that has it."""
        return min(
            (
                build_cost(name, n_rows, self.width)
                + n_queries * self.query_cost(name, n_rows, k, leaves),
                name,
            )
            for name in self._options
        )

    def build(
        self,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        k: int = USUAL_K,
        threads: int | None = None,
        report: Report = None,
    ) -> Structure:
        """Return what `n_queries` queries should search these rows with."""
        cost, algorithm = self.cheapest(len(rows), n_queries, k)
        # How a tree fares depends on how many dimensions the rows fill, not on how many they have.
        in_doubt = len(self._options) > 1 and self.width > _SURELY_FEW and cost > _WORTH_A_TRIAL
        if in_doubt and "kdtree" in self._options and self._suits_a_tree(rows, n_queries, k):
            tree = self._tree(rows, ids, threads, None)
            _, algorithm = self.cheapest(len(rows), _MANY, k, self._leaves_met(tree, rows, k))
            if algorithm == "kdtree":
                return tree
            del tree
        if algorithm == "kdtree":
            return self._tree(rows, ids, threads, report)
        if algorithm == "screen":
            assert self.recipe.screen is not None
            return build_screen(self.recipe.screen, rows, n_queries, threads, report)
        return None

    def _tree(self, rows: Stored, ids: Ids | None, threads: int | None, report: Report) -> KdTree:
        assert self.recipe.tree is not None
        return KdTree(
            PointMap(self.recipe.tree, self.width), rows, ids, threads=threads, report=report
        )

    def _leaves_met(self, tree: KdTree, rows: Stored, k: int) -> float:
        probes = sample_positions(len(rows), min(len(rows), _PROBES))
        return leaves_met(tree, self.recipe.kernel, rows, probes, k + 1)

    def _suits_a_tree(self, rows: Stored, n_queries: int, k: int) -> bool:
        """Return whether a tree would win if it met as few leaves as one of a sample does."""
        sample = rows[sample_positions(len(rows), min(len(rows), _SAMPLE_ROWS))]
        leaves = self._leaves_met(self._tree(sample, None, 1, None), sample, min(k, USUAL_K))
        if len(sample) < len(rows) and leaves > 0.6 * len(sample) / 32:
            return False
        return self.cheapest(len(rows), n_queries, k, leaves)[1] == "kdtree"
