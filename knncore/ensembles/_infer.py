"""Chooses an axis for each column of a table."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from .._base.arguments import positive_integer
from .._base.types import Ids
from .._base.values import is_missing, objects
from .._items.columns import Column
from .._items.frames import places_of
from .._items.labels import numbered_values, plain_values
from .._items.tables import as_table, microseconds_of, numbers_of, role_of
from .._items.targets import as_labels, encode_labels, order_of_labels
from .._measures.parameters import labels as column_names
from ._axes import TIME_TYPES, Axis, Categories, Edges
from ._cuts import mdl_cuts, quantile_cuts
from ._records import for_each_record, split_records, with_names

_RECORDS_PER_CELL = 2
_FEWEST_CELLS, _MOST_CELLS = 16, 1 << 14
_FEWEST_BINS = 3  # Rather than give a column fewer, it splits the space.
_TIME_UNITS = "Y", "M", "D", "h", "m", "s", "ms", "us"


def inferred(
    records: Any, columns: Any, bins: int, labels: Any
) -> list[tuple[dict[Any, Axis], str]]:
    """Return the axes and the policy for missing values of each of as few spaces as will do."""
    bins = positive_integer("bins", bins)
    table = split_records("records", list(records) if isinstance(records, Iterator) else records)
    names = column_names("columns", columns)
    if names is None:
        names = table.names or tuple(range(len(table.columns)))
        if isinstance(labels, str) and table.names:
            (place,) = places_of("records", names, (labels,))
            names = names[:place] + names[place + 1 :]
    if not names or not table.columns or not len(table.columns[0]):
        raise ValueError("records is empty, but a space is inferred from at least one record.")
    if table.names is None:  # `encode` takes all the columns of an array in their own order.
        names = tuple(sorted(places_of("records", tuple(range(len(table.columns))), names)))
    chosen, classes = as_table("records", with_names(table), names, len(names)), None
    size = len(chosen.columns[0])
    if (given := for_each_record("labels", labels, table, size)) is not None:
        classes = encode_labels(as_labels(given, size, "labels"))[1]
    features = [
        _feature(chosen.label("records", place), column, classes)
        for place, column in enumerate(chosen.columns)
    ]
    budget = min(max(size // _RECORDS_PER_CELL, _FEWEST_CELLS), _MOST_CELLS)
    spaces, parts = [], _split(features, bins, budget)
    for some in parts:
        own = [features[place] for place in some]
        most = _most_bins(own, bins, max(budget // len(parts), _FEWEST_CELLS))
        axes = {
            names[place]: features[place].axis(count)
            for place, count in zip(some, most, strict=True)
        }
        spaces.append((axes, "bin" if any(feature.has_missing for feature in own) else "spread"))
    return spaces


class _Categorical:
    def __init__(self, label: str, column: Column) -> None:
        distinct, codes = numbered_values(label, column)
        counts: dict[Hashable, int] = {}
        for value, count in zip(plain_values(distinct), np.bincount(codes).tolist(), strict=False):
            if not is_missing(value):
                counts[value] = counts.get(value, 0) + count
        values = objects(counts)[order_of_labels(objects(counts))]
        self._values = sorted(values, key=lambda value: -counts[value])
        self._levels = plain_values(column.levels() or values)
        self.has_missing, self.is_empty = sum(counts.values()) < len(codes), not counts

    def size(self, bins: int) -> int:
        return min(len(self._values) + 1, max(bins + (len(self._values) == bins), 2))

    def axis(self, bins: int) -> Axis:
        kept = set(self._values[: self.size(bins) - 1])
        return Categories([value for value in self._levels if value in kept], outside="bin")


class _Ordered:
    def __init__(self, label: str, column: Column, role: Any, classes: Any) -> None:
        is_time = role in TIME_TYPES
        values = microseconds_of(label, column, role) if is_time else numbers_of(label, column)
        known = np.isfinite(values)
        self.has_missing, self.is_empty = bool(np.isnan(values).any()), not known.any()
        self._role, self._cuts = role, None
        if classes is None:
            self._ordered = np.sort(values[known])
        else:
            self._ordered, self._cuts = mdl_cuts(values[known], classes[known])
        self._n_distinct = 1 + np.count_nonzero(self._ordered[1:] > self._ordered[:-1])

    def size(self, bins: int) -> int:
        return int(min(self._n_distinct if self._cuts is None else len(self._cuts) + 1, bins))

    def axis(self, bins: int) -> Axis:
        ordered, count = self._ordered, self.size(bins)
        if self._cuts is None:  # A round edge is worth a twentieth of a bin's records.
            cuts, slack = quantile_cuts(ordered, bins), len(ordered) // (20 * bins)
            if self._n_distinct <= bins:
                cuts, slack = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1, 0
        else:
            cuts, slack = self._cuts[np.arange(1, count) * (len(self._cuts) + 1) // count - 1], 0
        lows, highs = (
            ordered.take(cuts - 1 - slack, mode="clip"),
            ordered.take(cuts + slack, mode="clip"),
        )
        middles = ordered[cuts - 1] / 2 + ordered[cuts] / 2
        inner = list(map(self._round, lows.tolist(), middles.tolist(), highs.tolist()))
        first, last = float(ordered[0]), float(ordered[-1])
        room = last / 8 - first / 8 or max(abs(first) / 8, 1)
        low, high = self._round(first - room, first, first), self._round(last, last, last + room)
        return Edges(
            np.unique([low, *inner, high]).astype(TIME_TYPES.get(self._role, float)), outside="clip"
        )

    def _round(self, low: float, near: float, high: float) -> float:
        """Return the roundest value that is above `low` and not above `high`."""
        return next(
            (value for value in self._roundings(near, high - low) if low < value <= high), high
        )

    def _roundings(self, value: float, width: float) -> Iterator[float]:
        if self._role in TIME_TYPES:
            time = np.array(int(value), TIME_TYPES[self._role])
            for unit in _TIME_UNITS[2 * (self._role == "duration") :]:
                below = time.astype(f"{time.dtype.kind}8[{unit}]")
                both = (below + np.arange(2).astype(f"m8[{unit}]")).astype(time.dtype)
                yield from sorted(both.view(np.int64).tolist(), key=lambda x: abs(x - value))
        elif 0 < width < 1e300:
            for digits in range(-math.floor(math.log10(width)) - 1, 330):
                nearest = round(value, digits) + 0.0
                yield nearest
                yield round(nearest + math.copysign(10.0**-digits, value - nearest), digits) + 0.0


_Feature = _Categorical | _Ordered


def _feature(label: str, column: Column, classes: Any) -> _Feature:
    role = role_of(column, label)
    feature = (
        _Categorical(label, column)
        if role == "category"
        else _Ordered(label, column, role, classes)
    )
    if feature.is_empty:
        raise ValueError(f"{label} has no value to choose bins by. Leave it out of columns.")
    return feature


def _n_cells(features: list[_Feature], bins: list[int]) -> int:
    extra = any(feature.has_missing for feature in features)
    return math.prod(f.size(count) + extra for f, count in zip(features, bins, strict=True))


def _split(features: list[_Feature], bins: int, budget: int) -> list[Ids]:
    """Return the places of each space's columns. Several spaces share the budget."""
    places = np.arange(len(features))
    for count in range(1, len(features)):
        parts = np.array_split(places, count)
        fewest = ([min(bins, _FEWEST_BINS)] * len(some) for some in parts)
        sizes = (
            _n_cells([features[i] for i in some], n) for some, n in zip(parts, fewest, strict=True)
        )
        if len(parts[0]) <= 200 and sum(sizes) <= budget:
            return parts
    return np.array_split(places, len(features))


def _most_bins(features: list[_Feature], bins: int, budget: int) -> list[int]:
    """Take bins from the column that has most, until the cells are within the budget."""
    counts = [min(bins, budget, feature.size(bins)) for feature in features]
    while _n_cells(features, counts) > budget and max(counts) > _FEWEST_BINS:
        counts[len(counts) - 1 - int(np.argmax(counts[::-1]))] -= 1
    return counts
