"""How one feature is cut into bins."""

import datetime
import math
from collections.abc import Hashable
from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import choice, positive_integer
from .._base.pickling import require_readable, stamped
from .._base.types import Floats, Ids
from .._base.values import all_unwrapped, is_missing
from .._items.columns import Column, as_column, library_column
from .._items.frames import as_list
from .._items.labels import plain_values, slotted_values
from .._items.numbers import as_numbers
from .._items.tables import Role, microseconds_of, readable, role_of
from .._items.times import as_times
from .._kernels.histograms.embedding import MOST_SPREAD_CIRCULAR_BINS
from .._measures.families.histograms import MOST_BINS

MISSING, OUTSIDE = -1, -2  # In place of a bin.
TIME_TYPES = {"date": "datetime64[us]", "duration": "timedelta64[us]"}
_ROUND_TIMES = 86_400e6, 60e6, 1e6, 1e3, 1  # A day, a minute and so on, in microseconds.


class Slots(NamedTuple):
    """A column as the kernels bin it, and the bin of each slot that they find."""

    values: NDArray[Any]
    bins: Ids
    edges: Floats | None = None
    circular: bool = False


class Axis:
    """What the four kinds of axis share. None can be changed."""

    _shape: ClassVar[str] = "ordered"
    _policies: ClassVar[tuple[str, ...]] = ("error", "clip", "bin", "missing")
    _n_bins: int
    _spread: float
    _outside: str
    _arguments: tuple[Any, ...]

    def __init__(self, n_bins: int, spread: float, outside: str, *arguments: Any) -> None:
        if not isinstance(spread, Real) or not 0 <= spread <= 1:
            raise ValueError(f"spread is {spread!r:.80}, but must be a number from 0 to 1.")
        self._n_bins, self._spread, self._arguments = n_bins, float(spread), arguments
        self._outside = choice("outside", outside, self._policies)

    @property
    def n_bins(self) -> int:
        """The number of bins, without those for values outside or missing."""
        return self._n_bins

    @property
    def spread(self) -> float:
        """How alike two neighbouring bins, or two categories, are."""
        return self._spread

    @property
    def outside(self) -> str:
        """What a value gets that no bin holds."""
        return self._outside

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash((type(self), self._arguments, self._spread, self._outside))

    def __repr__(self) -> str:
        options = {
            "spread": self._spread or None,
            "outside": self._outside != "error" and self._outside,
        }
        given = [
            *map(repr, self._shown_arguments()),
            *(f"{k}={v!r}" for k, v in options.items() if v),
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(arguments=self._arguments, spread=self._spread, outside=self._outside)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        options = {"outside": state["outside"]} if len(self._policies) > 1 else {}
        make: Any = type(self)
        vars(self).update(vars(make(*state["arguments"], spread=state["spread"], **options)))

    def _shown_arguments(self) -> tuple[Any, ...]:
        return self._arguments

    def _slots(self, label: str, column: Column, threads: int | None) -> Slots:
        raise NotImplementedError

    def _describe(self, bin: int, digits: int | None) -> str:
        raise NotImplementedError

    def _beyond(self, clipped: int) -> int:
        places = {"error": OUTSIDE, "clip": clipped, "bin": self._n_bins, "missing": MISSING}
        return places[self._outside]


class _Ordered(Axis):
    _edges: Floats  # Times are in microseconds.
    _role: Role

    @property
    def edges(self) -> NDArray[Any]:
        """The bins' edges, in a new array."""
        return self._edges.astype(TIME_TYPES.get(self._role, "float64"))

    def _cut_evenly(self, bins: int, low: Any, high: Any) -> tuple[Any, ...]:
        if (count := positive_integer("bins", bins)) > MOST_BINS:
            raise ValueError(f"bins is {count:,}, but the limit is {MOST_BINS:,}.")
        self._role, ends = _positions("low and high", [low, high])
        if not np.isfinite(float(ends[1]) - float(ends[0])) or ends[0] >= ends[1]:
            raise ValueError(f"low and high are {low} and {high}, but must be finite and ascend.")
        self._edges = np.linspace(ends[0], ends[1], count + 1)
        if self._role != "number":  # Each is the first whole microsecond of its bin.
            (whole, rest), steps = divmod(int(ends[1]) - int(ends[0]), count), np.arange(count + 1)
            self._edges = int(ends[0]) + steps * whole - (-steps * rest // count) + 0.0
        if (self._edges[1:] <= self._edges[:-1]).any():
            raise ValueError(f"{low} and {high} are too close to have {count:,} bins between them.")
        return count, *_plain(self.edges[[0, -1]])

    def _slots(self, label: str, column: Column, threads: int | None) -> Slots:
        is_number = self._role == "number"
        values = (
            readable(label, column) if is_number else microseconds_of(label, column, self._role)
        )
        ends = [self._beyond(0)], np.arange(self._n_bins), [self._beyond(self._n_bins - 1), MISSING]
        return Slots(values, np.concatenate(ends), self._edges, self._shape == "circular")

    def _describe(self, bin: int, digits: int | None) -> str:
        ends = self._edges[bin : bin + 2].tolist()
        width = ends[1] - ends[0]
        if digits is not None:
            ends = [self._rounded(edge, digits) for edge in (bin, bin + 1)]
        # Finer digits than a billionth of the bin are rounding.
        decimals = 9 - math.floor(math.log10(width)) if width < math.inf else 400
        low, high = (self._shown(edge, decimals) for edge in ends)
        clips = self._outside == "clip"
        open_below = self._edges[bin] == -np.inf or (clips and bin == 0)
        open_above = self._edges[bin + 1] == np.inf or (clips and bin == self._n_bins - 1)
        is_dated = self._role == "date" and digits is not None
        below, more = ("before", "later") if is_dated else ("below", "more")
        if open_below:
            return "of any value" if open_above else f"{below} {high}"
        return f"{low} or {more}" if open_above else f"{low} to {high}"

    def _rounded(self, place: int, digits: int) -> float:
        """Return an edge to so many digits, or to more if it would come near its neighbours."""
        edge = float(self._edges[place])
        near = self._edges[max(place - 1, 0) : place + 2].tolist()
        room = min(b - a for a, b in pairwise(near)) if math.isfinite(edge) else 0
        if self._role != "number":
            unit = next(size for size in _ROUND_TIMES if 4 * size <= max(room, 4))
            return round(edge / unit) * unit
        if not edge or not room:
            return edge
        decimals = digits - 1 - math.floor(math.log10(abs(edge)))
        return round(edge, max(decimals, -math.floor(math.log10(min(room, 1e308) / 1.01))))

    def _shown(self, edge: float, decimals: int) -> str:
        if self._role == "number":
            return f"{round(edge, decimals) + 0.0:.15g}"
        if self._role == "duration":
            size = str(datetime.timedelta(microseconds=abs(edge))).removesuffix(", 0:00:00")
            return "-" * (edge < 0) + size
        return str(np.datetime_as_string(np.datetime64(int(edge), "us"), "auto"))


class Regular(_Ordered):
    """Bins of one width. Each includes its lower edge, and the last its upper edge too.

    Parameters
    ----------
    bins : int
    low, high : numbers, dates or durations
    spread : float from 0 to 1, default 0
        Bins i and j count as ``spread ** abs(i - j)`` alike. 1 ignores the axis.
    outside : {"error", "clip", "bin", "missing"}, default "error"
        A value beyond the ends raises, joins the nearer end, goes to one more bin, or is missing.

    Examples
    --------
    >>> ensembles.Regular(4, 18, 32, spread=0.5).edges
    array([18. , 21.5, 25. , 28.5, 32. ])
    """

    def __init__(
        self, bins: int, low: Any, high: Any, *, spread: float = 0, outside: str = "error"
    ) -> None:
        arguments = self._cut_evenly(bins, low, high)
        super().__init__(arguments[0], spread, outside, *arguments)


class Circular(_Ordered):
    """Bins of one width round a circle, on which `high` is `low` again and all values wrap.

    Parameters
    ----------
    bins : int
        At most 4,096 if there is a spread.
    low, high : numbers, dates or durations
    spread : float from 0 to 1, default 0
        As for `Regular`, the shorter way round.

    Examples
    --------
    >>> compass = ensembles.Space({"wind": ensembles.Circular(4, -45, 315)})
    >>> compass.locate([350, 10, 90]).ravel()
    array([0, 0, 1])
    """

    _shape, _policies = "circular", ("error",)

    def __init__(self, bins: int, low: Any, high: Any, *, spread: float = 0) -> None:
        arguments = self._cut_evenly(bins, low, high)
        super().__init__(arguments[0], spread, "error", *arguments)
        if spread and bins > MOST_SPREAD_CIRCULAR_BINS:
            raise ValueError(
                f"bins is {bins}, but the limit with a spread is {MOST_SPREAD_CIRCULAR_BINS}."
            )


class Edges(_Ordered):
    """Bins between the given edges. Each includes its lower edge, and the last its upper edge too.

    Parameters
    ----------
    edges : ascending numbers, dates or durations
        The first and the last number may be infinite.
    spread, outside
        As for `Regular`.

    Examples
    --------
    >>> months = ensembles.Edges(np.arange("2024-01", "2024-04", dtype="datetime64[M]"))
    >>> ensembles.Space({"day": months}).describe(1)
    'day 2024-02-01 to 2024-03-01'
    """

    def __init__(self, edges: Any, *, spread: float = 0, outside: str = "error") -> None:
        self._role, self._edges = _positions("edges", edges)
        if (
            not 2 <= len(self._edges) <= MOST_BINS + 1
            or not (self._edges[1:] > self._edges[:-1]).all()
        ):
            raise ValueError(f"edges must be 2 to {MOST_BINS:,} values, each above the one before.")
        super().__init__(len(self._edges) - 1, spread, outside, _plain(self.edges))

    def _shown_arguments(self) -> tuple[Any, ...]:
        if self._role != "date":
            return self._arguments
        return (tuple(self._shown(edge, 0) for edge in self._edges),)


class Categories(Axis):
    """A bin for each of the given values, in their order.

    Parameters
    ----------
    values : sequence of distinct, hashable values
    spread : float from 0 to 1, default 0
        How alike any two of them count.
    outside : {"error", "bin", "missing"}, default "error"
        Any other value raises, goes to one more category, or is a missing value.

    Examples
    --------
    >>> shops = ensembles.Space({"shop": ensembles.Categories(["food", "fuel"], outside="bin")})
    >>> shops.locate(["fuel", "toys"]).ravel()
    array([1, 2])
    """

    _shape, _policies = "categories", ("error", "bin", "missing")

    def __init__(self, values: Any, *, spread: float = 0, outside: str = "error") -> None:
        listed = tuple(plain_values(as_list("values", library_column(values) or values)))
        self._bins = {value: place for place, value in enumerate(listed)}
        if not 0 < len(self._bins) == len(listed) <= MOST_BINS or any(map(is_missing, listed)):
            raise ValueError("values must hold at least one category, each once, and no gap.")
        self._are_text = {isinstance(value, str) for value in listed}
        super().__init__(len(listed), spread, outside, listed)

    @property
    def values(self) -> tuple[Hashable, ...]:
        """The categories, in the order of their bins."""
        return tuple(self._bins)

    def _slots(self, label: str, column: Column, threads: int | None) -> Slots:
        distinct, places, slots = slotted_values(label, column, threads)
        found, other = plain_values(distinct), self._beyond(0)
        bins = [MISSING if is_missing(value) else self._bins.get(value, other) for value in found]
        present = [value for value in found if not is_missing(value)]
        if present and self._are_text.isdisjoint(isinstance(value, str) for value in present):
            raise TypeError(
                f"{label} has values like {present[0]!r:.80}, but the axis has categories like "
                f"{self._arguments[0][0]!r:.80}. Give both one type."
            )
        return Slots(slots, np.array(bins, np.int64)[places])

    def _describe(self, bin: int, digits: int | None) -> str:
        return str(self._arguments[0][bin])


def _plain(edges: NDArray[Any]) -> tuple[Any, ...]:
    """Return Python's own values, but NumPy's for dates past the year 9999."""
    return tuple(edges[i] if type(x) is int else x for i, x in enumerate(edges.tolist()))


def _positions(name: str, values: Any) -> tuple[Role, Floats]:
    listed = all_unwrapped(as_list(name, values))
    if any(isinstance(x, str) for x in listed) and any(isinstance(x, Real) for x in listed):
        raise TypeError(f"{name} must be all numbers, all dates or all durations.")
    if role_of(as_column(listed), name) == "number" or not listed:
        return "number", as_numbers(name, listed).astype(np.float64)
    if any(isinstance(x, float) for x in listed):
        raise TypeError(f"{name} has a number among times. For an open end, use outside='clip'.")
    times = as_times(name, listed, to_utc=True)
    role = role_of(Column(times))
    return role, microseconds_of(name, Column(times), role)


def slots_of(axis: Axis, label: str, column: Column, threads: int | None) -> Slots:
    """Return where a column's values fall on the axis."""
    return axis._slots(label, column, threads)


def arguments_of(axis: Axis) -> tuple[Any, ...]:
    """Return what fixes the axis's bins."""
    return axis._arguments


def shape_of(axis: Axis) -> str:
    """Return "ordered", "circular" or "categories"."""
    return axis._shape


def describe(axis: Axis, bin: int, digits: int | None) -> str:
    """Return what one of the axis's own bins holds, or the bin after them."""
    if bin < axis.n_bins:
        return axis._describe(bin, digits)
    return "other" if axis._shape == "categories" else "out of range"


def lenient_policies(axis: Axis) -> tuple[str, ...]:
    """Return the values of `outside` that take any value."""
    return axis._policies[1:]
