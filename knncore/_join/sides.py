"""Reads the columns that two tables are joined on."""

import datetime
from collections.abc import Collection, Hashable
from numbers import Number
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._base.types import Ids, Mask
from .._base.values import is_missing
from .._items.columns import as_column, without_views
from .._items.frames import places_of
from .._items.labels import numbered_values, plain_values
from .._items.meanings import Meanings, order_by_meaning
from .._items.tokens import first_items

Names = tuple[Hashable, ...]


class Side(NamedTuple):
    """One of the two tables."""

    name: str
    frame: nw.DataFrame[Any]
    on: Names
    by: Names

    @staticmethod
    def of(name: str, table: Any, on: Names, by: Names) -> "Side":
        """Find the columns, in any letter case."""
        frame = nw.from_native(table, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            advice = " Call .collect() on it." if hasattr(table, "collect") else ""
            raise TypeError(
                f"{name} is a {type(table).__name__}, but must be a pandas, Polars or Arrow "
                f"table.{advice}"
            )
        if frame.implementation.is_pyarrow():
            frame = nw.from_native(without_views(table))
        columns = tuple(frame.columns)
        known = {str(column).casefold() for column in columns}
        for wanted in (*on, *by):
            if str(wanted).casefold() not in known:
                raise ValueError(f"{name} has no column {wanted!r:.80}. It has {columns!r:.300}.")
        on, by = (tuple(columns[i] for i in places_of(name, columns, some)) for some in (on, by))
        return Side(name, frame, on, by)

    def column(self, name: Any) -> nw.Series[Any]:
        """Return the column of this name, which pandas lets be other than text."""
        return self.frame.get_column(name)

    def label(self, *names: Hashable) -> str:
        """Name some columns in a message."""
        return f"{self.name}[{names[0] if len(names) == 1 else list(names)!r:.200}]"

    def usable(self, takes_missing: bool) -> Mask:
        """Return which rows have their keys: all of them or, if the measure takes that, any."""
        combine = np.logical_or if takes_missing else np.logical_and
        return np.asarray(combine.reduce([~_are_missing(self.column(name)) for name in self.on]))

    def keys(self, names: Names, rows: Ids | None) -> dict[Hashable, Any]:
        """Return some rows of the columns that are compared, under other names."""
        columns = (self.column(own) if rows is None else self.column(own)[rows] for own in self.on)
        return {name: column.to_native() for name, column in zip(names, columns, strict=True)}


def by_meaning(left: Side, right: Side, meanings: Meanings) -> tuple[Side, Side]:
    """Put each side's columns in the measure's order. Names that say nothing follow the other's."""

    def order_of(names: Names) -> list[int] | None:
        is_in_order = order_by_meaning(names[::-1], meanings)
        return order_by_meaning(names, meanings) or (is_in_order and list(range(len(names))))

    def ordered(side: Side, other: Side) -> Side:
        order = order_of(side.on) or order_of(other.on) or range(len(side.on))
        return side._replace(on=tuple(side.on[place] for place in order))

    return (ordered(left, right), ordered(right, left)) if meanings else (left, right)


def require_alike(left: Side, right: Side, ours: Hashable, theirs: Hashable) -> None:
    """Refuse two columns whose values could not be compared."""
    types = _type_of(left.column(ours)), _type_of(right.column(theirs))
    if None not in types and types[0] != types[1]:
        raise TypeError(
            f"{left.label(ours)} holds {types[0]}, but {right.label(theirs)} holds {types[1]}. "
            "Give both one type."
        )


def groups_of(left: Side, right: Side) -> tuple[Ids, Ids]:
    """Return each row's group by its values of `by`, or -1 if one is none of the right's."""
    n_left = len(left.frame)
    groups = np.zeros(n_left + len(right.frame), np.int64)
    for place, (ours, theirs) in enumerate(zip(left.by, right.by, strict=True)):
        require_alike(left, right, ours, theirs)
        known: dict[Any, int] = {}
        values, places = _distinct(right, theirs)
        each = [-1 if is_missing(x) else known.setdefault(x, len(known)) for x in values]
        stored = np.array(each, np.int64)[places]
        values, places = _distinct(left, ours)
        codes = np.append(np.array([known.get(x, -1) for x in values], np.int64)[places], stored)
        groups = np.where((groups < 0) | (codes < 0), -1, groups * len(known) + codes)
        if place:
            groups = np.where(groups < 0, -1, numbered_values("by", as_column(groups))[1])
    return groups[:n_left], groups[n_left:]


def _distinct(side: Side, name: Hashable) -> tuple[list[Any], NDArray[np.int32]]:
    values, places = numbered_values(side.label(name), as_column(side.column(name).to_native()))
    return plain_values(values), places


def _are_missing(column: nw.Series[Any]) -> Mask:
    if column.dtype.is_float():
        return np.asarray(np.isnan(as_column(column.to_native()).values()))
    return np.asarray(column.is_null().to_numpy(), bool)


def _type_of(column: nw.Series[Any]) -> str | None:
    """Judge by the first value that is there, as the libraries' types say too little of objects."""
    present = [x for x in first_items(column.to_native()) if not is_missing(x)]
    if not present:
        present = first_items(column[np.flatnonzero(~_are_missing(column))[:1]].to_native())
    value = next(iter(plain_values(present)), None)
    if isinstance(value, datetime.datetime | np.datetime64):
        return "dates with a time zone" if _has_zone(column, value) else "dates"
    kinds = {"text": str, "bytes": bytes, "numbers": Number, "durations": datetime.timedelta}
    value = datetime.timedelta() if isinstance(value, np.timedelta64) else value
    other = (
        None if value is None or isinstance(value, Collection) else f"{type(value).__name__} values"
    )
    return next((name for name, kind in kinds.items() if isinstance(value, kind)), other)


def _has_zone(column: nw.Series[Any], value: Any) -> bool:
    return as_column(column.to_native()).has_zone or getattr(value, "tzinfo", None) is not None
