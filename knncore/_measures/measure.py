"""A measure made ready for one kind of item: how items are read, compared and bounded."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from .._base.types import Floats, Stored
from .._items.kinds.kind import Kind
from .._items.meanings import Meanings, in_order, names_in, order_by_meaning
from .._items.rows import ValueRange
from .._kernels.distances.kernel import Kernel

if TYPE_CHECKING:
    from .metric import Metric

Lift = Literal[
    "as given",
    "unit sphere",
    "hemisphere",
    "globe",
    "scaled",
    "mixed",
    "wrapped",
    "folded",
    "lattice",
    "spiral",
]


class Geometry(NamedTuple):
    """How rows become points whose plain distance, the gap, bounds the measure from below."""

    lift: Lift = "as given"
    norm: float = 2  # Of gaps: 1, 2 or, in a tree, infinity.
    squared: bool = False  # Whether the measure is the square of a gap.
    angular: bool = False  # Whether it is the angle on the unit sphere, in half turns.
    stretch: float = 1.0  # No gap exceeds the measure times this.
    faithful: bool = True  # Whether gaps order the rows as the measure does, but for rounding.
    tight: bool = True  # Whether the bound is likely to rule out most rows.
    periods: Floats | None = None
    to_radians: float = 1.0
    factors: Floats | None = (
        None  # For each column; for each coordinate too if mixed, or a lattice.
    )
    twist: float = 0.0  # Of a spiral.
    cost: float = 1  # Of making a row's point and storing it, beside that of a row as given.
    prepared_by: Kernel | None = None  # Whose preparation of a row comes before the lift.

    def coordinates(self, width: int) -> int:
        """Return the number that a point has, given that of a row."""
        return (
            2 * width if self.lift == "spiral" else width + (self.lift in ("hemisphere", "globe"))
        )


class Measure(NamedTuple):
    """A family of measures gives the first five fields, and `measure_of` fills in the rest.

    Without a geometry, every pair is measured.
    """

    kernel: Kernel
    value_range: ValueRange = ValueRange()
    screen: Geometry | None = None
    tree: Geometry | None = None
    products: Geometry | None = None  # For sparse rows whose gap follows from their inner product.
    metric: "Metric" = cast("Metric", None)
    kind: Kind = Kind()
    meanings: Meanings = ()
    was_reordered: bool = False  # Whether the first rows' columns were put in their order.

    def after(self, data: Any) -> "Measure":
        """Return the measure that has read `data` as its first rows."""
        if self.meanings and order_by_meaning(names_in(data), self.meanings):
            return self._replace(was_reordered=True)
        return self

    def put_right(self, rows: Stored) -> tuple["Measure", Stored]:
        """Reorder stored columns whose names were not understood when they were stored."""
        names = getattr(self.kind, "columns", None) if self.meanings else None
        if not (names and (order := order_by_meaning(names, self.meanings))):
            return self, rows
        ordered = rows.take(order, axis=1)
        try:
            self.require_usable("it", ordered, 1)
        except ValueError:  # Then the names mislead, and the rows were right.
            return self, rows
        kind = replace(self.kind, columns=tuple(names[place] for place in order))  # type: ignore[call-arg]
        return self._replace(kind=kind, was_reordered=True), ordered

    def read(self, name: str, data: Any, threads: int | None) -> tuple[Stored, bool]:
        """Return checked queries, and whether `data` was a single one."""
        rows, single = self.kind.read(name, self.in_order(data))
        self.kind.require_usable(name, rows, self.value_range, threads)
        return rows, single

    def admit(self, name: str, data: Any, threads: int | None) -> tuple["Measure", Stored, bool]:
        """Like `read`, for rows that will be stored. First comes the measure as they leave it."""
        kind, rows, single = self.kind.admit(name, self.in_order(data))
        kind.require_usable(name, rows, self.value_range, threads)
        return self if kind is self.kind else self._replace(kind=kind), rows, single

    def require_usable(self, name: str, rows: Stored, threads: int | None) -> None:
        """Refuse values that the measure cannot take."""
        self.kind.require_usable(name, rows, self.value_range, threads)

    def named(self, rows: Any) -> Any:
        """Return restored rows in a form that draws no warning about the order of their columns."""
        if not self.was_reordered:
            return rows
        names = getattr(self.kind, "columns", None) or [words[0] for words in self.meanings]
        return dict(zip(names, rows.T, strict=True))

    def in_order(self, data: Any) -> Any:
        """Return `data` with its columns in the measure's order, and warn if that is in doubt."""
        return (
            in_order(data, self.meanings, self.kind, self.was_reordered) if self.meanings else data
        )
