"""Rows that are chosen by a rule, and the cheapest way to search just those."""

from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .._base.cached import cached
from .._base.types import Ids
from .._items.ids import IdTable
from .._items.numbering import Numbering
from .._kernels.search.source import Source
from .._kernels.selection.lookup import positions_of
from .algorithms import INT16_SCREEN, SCAN, SCREEN, TREE, Algorithm, algorithm_of
from .costs import NANOSECONDS, projection_cost
from .planner import QUERIES_OF_AN_INDEX, Planner
from .segment import Segment


class Subset:
    """The rows of a segment at some positions, or all the others, whether removed or not.

    It serves every version of the segment, and keeps what it has built for them.
    """

    def __init__(self, n_rows: int, positions: Ids, inverted: bool = False) -> None:
        """`positions` are distinct, and ascend."""
        self._n_rows, self._given, self._inverted = n_rows, positions, inverted
        self.size = n_rows - len(positions) if inverted else len(positions)
        self._structure: Any = None  # Of just these rows.
        self._loss = 0.0  # Time that queries have lost without that.
        self._unchanging: tuple[Any, Source] | None = None  # Hides the others, and no removed row.
        self._latest: tuple[Any, Source, float, float] | None = None

    @property
    def mask(self) -> NDArray[np.bool_]:
        """Whether each row is in it."""
        mask = np.full(self._n_rows, self._inverted)
        mask[self._given] = not self._inverted
        return mask

    @cached
    def positions(self) -> Ids:
        """Those of its rows, ascending."""
        return np.flatnonzero(self.mask) if self._inverted else self._given

    @cached
    def bits(self) -> NDArray[np.uint8]:
        """The mask, as the kernels read it."""
        return np.packbits(self.mask, bitorder="little")

    def source(
        self,
        segment: Segment,
        planner: Planner,
        n_queries: int,
        k: int,
        threads: int | None,
        may_build: bool = True,
    ) -> Source:
        """Return the way to its rows. They get a structure once queries have lost its price."""
        if self.size == self._n_rows:
            return segment.source
        case = segment.version, id(segment.structure), id(segment.groups), n_queries.bit_length(), k
        if (latest := self._latest) is None or latest[0] != case:
            latest = self._latest = case, *self._cheapest(segment, planner, n_queries, k, threads)
        _, source, loss, price = latest
        # Estimates are rough, so the queries at hand must repay it twice over.
        is_due = may_build and self._loss + n_queries * loss / 2 > price
        self._loss += n_queries * loss
        if not is_due:
            return source
        with np.errstate(under="ignore"):
            self._structure = self._built(segment, planner, n_queries, k, threads)
        self._latest = None
        return segment.source_of(self._structure, self.positions)

    def _built(
        self, segment: Segment, planner: Planner, n_queries: int, k: int, threads: int | None
    ) -> Any:
        best = self._best(segment, planner, k)
        if best is SCREEN and self._shares_axes(segment):
            from .cascade import screen_like

            return screen_like(segment.structure, segment.rows, self.positions, threads)
        arguments = segment.rows, segment.table.ids, 10 * n_queries + 2000, threads, None
        return best.build(planner.measure, *arguments, self.positions)

    def _shares_axes(self, segment: Segment) -> bool:
        """Return whether a cascade serves it. Few rows would not repay projecting a query."""
        return 0 < 24 * _n_axes(segment) < self.size

    def _best(self, segment: Segment, planner: Planner, k: int) -> Algorithm:
        if segment.algorithm is TREE and self.size > 1024:  # A trial may have chosen it.
            return TREE
        return planner.cheapest(self.size, QUERIES_OF_AN_INDEX, k)[1]

    def _cheapest(
        self, segment: Segment, planner: Planner, n_queries: int, k: int, threads: int | None
    ) -> tuple[Source, float, float]:
        """Return a source, what each query loses by it, and the price of a better one."""
        if self._structure is not None and algorithm_of(self._structure).suits_k(k, self.size):
            return segment.source_of(self._structure, self.positions), 0, np.inf
        n_rows, size, count = self._n_rows, self.size, max(n_queries, 1)
        # Among hidden rows, a query has to go as far as one for more neighbours would.
        as_far = segment.algorithm.k_among_hidden(k, k * n_rows // size)
        masking = 0 if self._unchanging else NANOSECONDS["filter: mask a row"] * n_rows
        n_axes, width = _n_axes(segment), planner.width
        # The planner's estimates are for a screen without a cascade.
        narrowing = min(1.25 * (n_axes + 9) / (width + 8), 1) if n_axes else 1
        hiding = narrowing * planner.query_cost(segment.algorithm, n_rows, as_far)
        costs = {
            "hide": hiding + masking / (count + 9),
            "scan": planner.query_cost(SCAN, size, k) * (1 + 2 / count),
        }
        if planner.considers(INT16_SCREEN) and n_queries >= 4:
            building = INT16_SCREEN.build_cost(size, width) / count
            costs["round"] = planner.query_cost(INT16_SCREEN, size, k) + building
        way = min(costs, key=costs.__getitem__)
        if way == "hide":
            source = self._hiding(segment)
        elif way == "scan":
            source = segment.source_of(None, self.positions)
        else:
            arguments = segment.rows, None, n_queries, threads, None, self.positions
            with np.errstate(under="ignore"):
                screen = INT16_SCREEN.build(planner.measure, *arguments)
            source = segment.source_of(screen, self.positions)
        best = self._best(segment, planner, k)
        is_dense = planner.measure.products is None
        if best in (SCAN, INT16_SCREEN) or 2 * size > n_rows or self._structure or not is_dense:
            return source, 0, np.inf
        if not self._shares_axes(segment):
            n_axes, narrowing = 0, 1
        loss = max(costs[way] - 1.2 * narrowing * planner.query_cost(best, size, k), 0)
        return source, loss, best.build_cost(size, width) + size * projection_cost(width, n_axes)

    def _hiding(self, segment: Segment) -> Source:
        if (known := self._unchanging) is None or known[0] is not segment.structure:
            arrays = segment.rows, segment.table.ids, segment.structure
            source = segment.algorithm.source(*arrays, None, 0, None, None, self.bits)
            # Hidden rows often lie together, and making the mask took as long as this will.
            source.expect(self._n_rows)
            known = self._unchanging = segment.structure, source
        source = segment.source_of(segment.structure, None, self.bits)
        source.inherit(known[1])
        return source


def _n_axes(segment: Segment) -> int:
    return getattr(segment.structure, "n_axes", 0)


class Selection:
    """A rule that chooses among the rows of any segment."""

    def __init__(self, rule: Callable[[Segment, Numbering], Subset]) -> None:
        self._rule = rule
        self._subsets: WeakKeyDictionary[IdTable, Subset] = WeakKeyDictionary()
        self._intersections: WeakKeyDictionary[Selection, Selection] = WeakKeyDictionary()

    def subset(self, segment: Segment, labels: Numbering) -> Subset:
        """Return the segment's chosen rows. `labels` numbers the groups."""
        if (subset := self._subsets.get(segment.table)) is None:
            subset = self._subsets[segment.table] = self._rule(segment, labels)
        return subset

    def both(self, other: "Selection") -> "Selection":
        """Return the selection of the rows that are in this one and in the other."""
        if (known := self._intersections.get(other)) is None:
            rules = self._rule, other._rule

            def rule(segment: Segment, labels: Numbering) -> Subset:
                first, second = (each(segment, labels).mask for each in rules)
                return Subset(len(first), np.flatnonzero(first & second))

            known = self._intersections[other] = Selection(rule)
        return known


def of_ids(ids: Ids, inverted: bool = False) -> Selection:
    """Return the selection of these ids, which may repeat, or of all others."""
    ordered: list[Ids] = []

    def rule(segment: Segment, _: Numbering) -> Subset:
        n_rows = len(segment.rows)
        if len(ids) <= 4 * n_rows:
            positions = segment.table.find(ids)
            return Subset(n_rows, distinct(positions[positions >= 0], n_rows), inverted)
        ordered[:] = known = ordered or [distinct(ids.copy())]
        places = positions_of(known[0], None, len(known[0]), segment.table.at(None))
        return Subset(n_rows, np.flatnonzero(places >= 0), inverted)

    return Selection(rule)


def of_groups(chosen: Iterable[Any], inverted: bool = False) -> Selection:
    """Return the selection of the rows whose groups have these labels, or of all others."""
    chosen = list(chosen)

    def rule(segment: Segment, labels: Numbering) -> Subset:
        if segment.groups is None:
            return Subset(len(segment.rows), np.empty(0, np.int64), inverted)
        codes = [labels.code_of(label) for label in chosen]
        return Subset(len(segment.rows), np.flatnonzero(np.isin(segment.groups, codes)), inverted)

    return Selection(rule)


def distinct(values: Ids, end: int | None = None) -> Ids:
    """Return each value once, ascending. It may sort them in place. None reaches `end`."""
    if (values[1:] > values[:-1]).all():
        return values
    if end is not None and 32 * len(values) > end:
        present = np.zeros(end, bool)
        present[values] = True
        return np.flatnonzero(present)
    values.sort()
    return values.compress(np.append(True, values[1:] != values[:-1]))
