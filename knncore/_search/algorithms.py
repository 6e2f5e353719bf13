"""The algorithms: what each needs of a measure, builds, searches with, and costs.

Each imports its kernels when it is first used, so that a program loads only what it needs.
"""

import math
from importlib import import_module
from typing import Any

import numpy as np

from .._base.types import Ids, Report, Stored
from .._kernels.search.source import Source
from .._measures.measure import Measure
from .costs import NANOSECONDS as NS
from .costs import pair_cost, sweep_cost

LEAF_ROWS = 32  # As kLeafRows in csrc/kernels.h. Only estimates use this copy.
_WIDEST_BOUND = 65_536  # Coordinates, for the bounds' proofs.
_WIDEST_AUTOMATIC_TREE = 160
_QUERIES_PER_BATCH = 128
_MOST_RUNS_BESIDE_A_TREE = 64  # It keeps shorter ones in nodes of their own.


class Algorithm:
    """The scan, which measures every pair. Each other algorithm overrides what differs."""

    name = "scan"
    structure = "NoneType"  # The name of the class that `build` returns.
    source = Source  # How the kernels search that.
    kernels: tuple[str, str] | None = None  # The module and the name of that class.
    widest = math.inf
    rows_per_neighbour = 0  # With fewer, a scan is quicker.

    def serves(self, measure: Measure) -> bool:
        """Return whether it can be asked for."""
        return True

    def suits(self, measure: Measure, width: int) -> bool:
        """Return whether "auto" should consider it."""
        return True

    def build(
        self,
        measure: Measure,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        threads: int | None,
        report: Report,
        picks: Ids | None = None,
    ) -> Any:
        """Return the structure of all rows, or of those at `picks`."""
        return None

    def import_kernels(self) -> None:
        """Set `source`."""
        if self.kernels:
            module, name = self.kernels
            self.source = getattr(import_module(f"knncore._kernels.{module}"), name)

    def suits_k(self, k: int, n_rows: int) -> bool:
        """Return whether it is quicker than a scan for so many neighbours."""
        return self.rows_per_neighbour * k <= n_rows

    def build_cost(self, n_rows: int, width: int) -> float:
        """Return the cost of `build`."""
        return 0

    def query_cost(self, n_rows: int, width: int, k: int, pair: float, leaves: float) -> float:
        """Return the cost of one query, which would visit so many `leaves` of a tree."""
        return n_rows * pair + NS["scan: new neighbour"] * k * math.log(2 + n_rows / k)

    def k_among_hidden(self, k: int, n_passed: int) -> int:
        """Return the k that costs as much as one that has to pass so many rows, most hidden."""
        return n_passed


class _Screen(Algorithm):
    name, structure = "screen", "Screen"
    kernels = "screen.visit", "ScreenSource"
    widest, rows_per_neighbour = _WIDEST_BOUND, 40

    def serves(self, measure: Measure) -> bool:
        return measure.screen is not None

    def suits(self, measure: Measure, width: int) -> bool:
        geometry = measure.screen
        return bool(geometry and geometry.tight and geometry.coordinates(width) <= self.widest + 1)

    def build(
        self,
        measure: Measure,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        threads: int | None,
        report: Report,
        picks: Ids | None = None,
    ) -> Any:
        from .cascade import build_screen

        self.import_kernels()
        assert measure.screen is not None
        if screen := build_screen(measure.screen, rows, ids, n_queries, threads, report, picks):
            return screen
        finer = INT16_SCREEN.build(measure, rows, ids, n_queries, threads, None, picks)
        if picks is None:
            finer.store(rows, threads, report)
        return finer

    def build_cost(self, n_rows: int, width: int) -> float:
        per_row = NS["screen: store a row"] + NS["screen: store a value"] * width
        return NS["screen: start building"] + n_rows * per_row

    def query_cost(self, n_rows: int, width: int, k: int, pair: float, leaves: float) -> float:
        candidate = NS["screen: candidate"] + min(n_rows / 2000, 50) + 2 * pair
        swept = n_rows * sweep_cost(width)
        # Where a tree visits few of its leaves, the screen skips most of its blocks too.
        skipping = (
            NS["screen: region"] * math.sqrt(n_rows) + 5 * swept * LEAF_ROWS * leaves / n_rows
        )
        measured = k * (1 + math.log(1 + n_rows / k)) * candidate
        return NS["screen: query"] + measured + min(swept, skipping)

    def k_among_hidden(self, k: int, n_passed: int) -> int:
        return k + n_passed // 16  # It drops hidden rows before it measures them.


class _Int16Screen(_Screen):
    """As planned, it stores no codes."""

    structure = "Int16Screen"
    kernels = "screen.int16", "Int16Source"

    def suits(self, measure: Measure, width: int) -> bool:
        geometry = measure.screen
        is_quick = geometry is not None and geometry.norm == 2 and geometry.cost == 1
        return is_quick and super().suits(measure, width)

    def build(
        self,
        measure: Measure,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        threads: int | None,
        report: Report,
        picks: Ids | None = None,
    ) -> Any:
        from .._kernels.screen.int16 import Int16Screen
        from .._kernels.screen.regions import sample_positions
        from .cascade import point_map_of

        self.import_kernels()
        assert measure.screen is not None
        point_map = point_map_of(measure.screen, rows, threads, picks)
        n_rows = len(rows if picks is None else picks)
        sample = point_map.points(rows, sample_positions(n_rows, min(n_rows, 15), picks))
        lengths = np.abs(sample - sample[0]).max(axis=1)  # An outlier would claim the mean.
        return Int16Screen(point_map, sample[lengths.argsort()[:10]].mean(axis=0))

    def build_cost(self, n_rows: int, width: int) -> float:
        return NS["int16: start building"] + self._rounding(n_rows, width)

    def query_cost(self, n_rows: int, width: int, k: int, pair: float, leaves: float) -> float:
        swept = n_rows * (NS["int16: pair"] + 2 * sweep_cost(width))
        measured = k * (1 + math.log(1 + n_rows / k)) * (NS["screen: candidate"] + 2 * pair)
        rounded = self._rounding(n_rows, width) / _QUERIES_PER_BATCH
        return NS["screen: query"] + measured + swept + rounded

    def _rounding(self, n_rows: int, width: int) -> float:
        return n_rows * (NS["int16: row"] + NS["int16: value"] * width)


class _Inverted(Algorithm):
    name, structure = "inverted", "InvertedIndex"
    kernels = "sparse.inverted", "InvertedSource"
    rows_per_neighbour = 16

    def serves(self, measure: Measure) -> bool:
        return measure.products is not None

    def suits(self, measure: Measure, width: int) -> bool:
        return self.serves(measure)

    def build(
        self,
        measure: Measure,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        threads: int | None,
        report: Report,
        picks: Ids | None = None,
    ) -> Any:
        from .inverted import build_inverted

        self.import_kernels()
        assert measure.products is not None
        return build_inverted(measure.products, rows, report)

    def build_cost(self, n_rows: int, width: int) -> float:
        return NS["screen: start building"] + n_rows * NS["inverted: store a row"]

    def query_cost(self, n_rows: int, width: int, k: int, pair: float, leaves: float) -> float:
        return NS["inverted: query"] * (1 + k / 10) / 2 + n_rows * NS["inverted: pair"]

    def k_among_hidden(self, k: int, n_passed: int) -> int:
        return k + n_passed // 16  # It drops hidden rows before it measures them.


class _Tree(Algorithm):
    name, structure = "kdtree", "KdTree"
    kernels = "kdtree.walk", "TreeSource"
    widest, rows_per_neighbour = _WIDEST_BOUND, 4

    def serves(self, measure: Measure) -> bool:
        return measure.tree is not None

    def suits(self, measure: Measure, width: int) -> bool:
        return bool(measure.tree and measure.tree.tight) and width <= _WIDEST_AUTOMATIC_TREE

    def build(
        self,
        measure: Measure,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        threads: int | None,
        report: Report,
        picks: Ids | None = None,
    ) -> Any:
        from .._kernels.geometry.points import PointMap
        from .._kernels.kdtree.tree import KdTree
        from .copies import find_copies

        self.import_kernels()
        assert measure.tree is not None
        point_map = PointMap(measure.tree, rows.shape[1])
        patience = patience_of(measure, len(rows if picks is None else picks), rows.shape[1])
        copies = find_copies(rows, ids, threads, _MOST_RUNS_BESIDE_A_TREE, picks)
        return KdTree(
            point_map, rows, ids, copies=copies, patience=patience, threads=threads, report=report
        )

    def build_cost(self, n_rows: int, width: int) -> float:
        sorting = NS["kdtree: sort a row one level"] * math.log2(2 + n_rows / LEAF_ROWS)
        return NS["kdtree: start building"] + n_rows * (
            sorting + NS["kdtree: store a value"] * width
        )

    def query_cost(self, n_rows: int, width: int, k: int, pair: float, leaves: float) -> float:
        uncached = 1 + min(n_rows * width / 3e6, 1)
        measured = k * (NS["kdtree: neighbour"] + 2 * pair)
        return NS["kdtree: query"] + measured + leaves * _leaf_cost(width) * uncached


class _Letters(Algorithm):
    name, structure = "inverted", "LetterIndex"
    kernels = "strings.letter_index", "LetterSource"
    rows_per_neighbour = 1000

    def serves(self, measure: Measure) -> bool:
        return measure.kernel.lists_candidates

    def suits(self, measure: Measure, width: int) -> bool:
        return self.serves(measure)

    def build(
        self,
        measure: Measure,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        threads: int | None,
        report: Report,
        picks: Ids | None = None,
    ) -> Any:
        from .._kernels.strings.letter_index import LetterIndex

        self.import_kernels()
        return LetterIndex(measure.kernel, rows, picks, threads, report)

    def build_cost(self, n_rows: int, width: int) -> float:
        return NS["letters: start building"] + n_rows * NS["letters: store a row"]

    def query_cost(self, n_rows: int, width: int, k: int, pair: float, leaves: float) -> float:
        return NS["letters: query"] * (1 + k / 10) / 2 + n_rows * pair / 8


class _VpTree(Algorithm):
    name, structure = "vptree", "VpTree"
    kernels = "vptree.walk", "VpSource"

    def serves(self, measure: Measure) -> bool:
        return measure.kernel.is_declared_metric

    def suits(self, measure: Measure, width: int) -> bool:
        return self.serves(measure)

    def build(
        self,
        measure: Measure,
        rows: Stored,
        ids: Ids | None,
        n_queries: int,
        threads: int | None,
        report: Report,
        picks: Ids | None = None,
    ) -> Any:
        from .._kernels.vptree.tree import VpTree

        self.import_kernels()
        return VpTree(measure.kernel, rows, picks, report)

    def build_cost(self, n_rows: int, width: int) -> float:
        return NS["vptree: start building"] + n_rows * NS["vptree: call"] * math.log2(
            2 + n_rows / 16
        )

    def query_cost(self, n_rows: int, width: int, k: int, pair: float, leaves: float) -> float:
        return NS["vptree: call"] * min(n_rows, 16 + 4 * k + 4 * math.sqrt(n_rows))


def patience_of(measure: Measure, n_rows: int, width: int) -> float:
    """Return the number of leaves after which a walk gives way to a scan."""
    return 64 + 0.5 * n_rows * pair_cost(width, measure.kernel.cost) / _leaf_cost(width)


def _leaf_cost(width: int) -> float:
    return NS["kdtree: leaf"] + NS["kdtree: column of a leaf"] * width


SCAN, INT16_SCREEN, SCREEN, TREE = Algorithm(), _Int16Screen(), _Screen(), _Tree()
# Of two with one name, the later that serves the measure is the one that can be asked for.
ALGORITHMS = SCAN, INT16_SCREEN, SCREEN, TREE, _Letters(), _Inverted(), _VpTree()
_BY_STRUCTURE = {algorithm.structure: algorithm for algorithm in ALGORITHMS}


def algorithm_of(structure: Any) -> Algorithm:
    """Return the algorithm that built `structure`."""
    return _BY_STRUCTURE[type(structure).__name__]
