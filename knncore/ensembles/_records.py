"""Reads records with their groups and weights, a chunk at a time."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Ids
from .._base.values import is_missing, objects
from .._items.columns import Column, as_column, library_column
from .._items.frames import as_list, by_field, one_column
from .._items.labels import numbered_values, plain_values, slotted_values
from .._items.tables import Table, as_table, readable, split
from .._items.targets import as_labels, encode_labels

CHUNK = 1 << 20  # Records. Converting a column of them takes 8 MB.


class Records(NamedTuple):
    """A column for each axis, and perhaps one of weights."""

    table: Table
    weights: Column | None = None

    @property
    def size(self) -> int:
        """The number of records."""
        return len(self.table.columns[0])

    def slices_of(self, copies: int = 1) -> Iterator[slice]:
        """Cut them so that `copies` of the converted columns stay within about 24 MB."""
        step = 3 * CHUNK // (len(self.table.columns) + 1) // copies
        return (slice(first, min(first + step, self.size)) for first in range(0, self.size, step))

    def column(self, axis: int, some: slice) -> Column:
        """Return part of an axis's column."""
        return self.table.columns[axis][some]

    def masses(self, some: slice) -> NDArray[Any] | None:
        """Return part of the weights, checked."""
        if self.weights is None:
            return None
        masses = readable("weights", self.weights[some])
        if not (masses.min() >= 0 and masses.max() <= np.float64(1e290)):
            place = int(((masses >= 0) & (masses <= np.float64(1e290))).argmin())
            raise ValueError(
                f"weights has {masses[place]} at position {some.start + place}, but must be "
                "from 0 to 1e290."
            )
        return masses


class Groups(NamedTuple):
    """Each record's group is ``labels[rows[codes]]``."""

    labels: NDArray[Any]
    rows: Ids
    codes: NDArray[Any]


def read_records(
    records: Any,
    names: tuple[Hashable, ...],
    groups: Any = None,
    weights: Any = None,
    by: tuple[Hashable, ...] = (),
) -> tuple[Records, list[Column]]:
    """Return the records, and the columns that make their groups."""
    records = list(records) if isinstance(records, Iterator) else records
    whole = split("records", by_field(records, names))
    if len(names) == 1 and whole.single and whole.names is None:
        whole = Table(None, [as_column(records)])
    others = [name for name in (groups, weights) if isinstance(name, str)] + list(by)
    if whole.of_records and set(whole.names or ()) <= set(others) - set(names):
        missing = [Column(np.full(len(records), None))] * len(names)  # No record has any feature.
        whole = Table((*(whole.names or ()), *names), whole.columns + missing)
    elif whole.names is None and _are_some_places(names, len(whole.columns), bool(by)):
        whole = with_names(whole)
    table = as_table("records", whole, names, len(names))
    size = len(table.columns[0])
    read = Records(table, for_each_record("weights", weights, whole, size))
    if by and whole.columns:
        whole = with_names(whole)
    if by:
        return read, as_table("records", whole, by, len(by)).columns
    column = for_each_record("groups", groups, whole, size)
    return read, [] if column is None else [column]


def split_records(name: str, records: Any) -> Table:
    """Return all columns. A flat sequence is one column, and not one record."""
    table = split(name, records)
    return Table(None, [as_column(records)]) if table.single and table.names is None else table


def with_names(table: Table) -> Table:
    """Name an array's columns by their numbers."""
    return table._replace(names=table.names or tuple(range(len(table.columns))))


def _are_some_places(names: tuple[Hashable, ...], width: int, has_by: bool) -> bool:
    """Return whether the axes choose columns of an array. 0, 1, ... may mean a narrower array."""
    return set(names) < set(range(width)) and (has_by or names != tuple(range(len(names))))


def read_groups(
    columns: list[Column], size: int, order: Any, threads: int | None, by: tuple[Hashable, ...] = ()
) -> Groups:
    """Return the groups: in `order`, or else sorted. Several columns give tuples as labels."""
    if len(columns) > 1:
        combined = _combined(
            [read_groups([c], size, None, threads, by[i : i + 1]) for i, c in enumerate(columns)]
        )
        return combined if order is None else _in_order(*combined, order)
    if not columns:
        distinct, slots, codes = (
            np.zeros(1, np.int64),
            np.zeros(1, np.int64),
            np.broadcast_to(np.int32(0), size),
        )
    else:
        distinct, slots, codes = slotted_values("groups", columns[0], threads)
    if distinct.dtype == object:
        missing = np.fromiter(map(is_missing, distinct), bool, len(distinct))
    else:
        missing = distinct != distinct
    if missing.any():
        what = f"Column {by[0]!r:.80} has a missing value" if by else "groups has a gap"
        raise ValueError(
            f"{what} at position {missing[slots][codes].argmax()}. Fill it, or drop that record."
        )
    if distinct.dtype == object:
        distinct = as_labels(distinct.tolist(), len(distinct))
    if order is not None:
        return _in_order(distinct, slots, codes, order)
    labels, rows = encode_labels(distinct)
    return Groups(labels, rows[slots], codes)


def _combined(each: list[Groups]) -> Groups:
    """Return the combinations that occur, sorted."""
    codes, parts = each[0].rows[each[0].codes], [np.arange(len(each[0].labels))]
    for labels, rows, own in each[1:]:
        keys, codes = numbered_values("by", Column(codes * np.int64(len(labels)) + rows[own]))
        order = keys.argsort()
        earlier, last = np.divmod(keys[order], max(len(labels), 1))
        codes, parts = order.argsort()[codes], [*(part[earlier] for part in parts), last]
    columns = [objects(plain_values(g.labels))[part] for g, part in zip(each, parts, strict=True)]
    return Groups(objects(list(zip(*columns, strict=True))), np.arange(len(parts[0])), codes)


def _in_order(distinct: NDArray[Any], slots: Ids, codes: NDArray[Any], order: Any) -> Groups:
    if isinstance(order, np.ndarray) and order.ndim == 2:
        order = list(map(tuple, order.tolist()))
    listed = as_list("order", library_column(order) or order)
    labels = (
        np.array(order)
        if isinstance(order, np.ndarray)
        else as_labels(listed, len(listed), "order")
    )
    places = {label: place for place, label in enumerate(plain_labels(listed))}
    if len(places) < len(listed):
        raise ValueError("order has a label more than once, but must list each group once.")
    found = plain_labels(distinct)
    if unlisted := [label for label in found if label not in places]:
        raise ValueError(
            f"groups has {unlisted[0]!r:.80}, which order lacks. Add it, or drop its records."
        )
    return Groups(labels, np.array([places[label] for label in found], np.int64)[slots], codes)


def plain_labels(labels: Any) -> list[Any]:
    """Return the form of each label that all equal ones share."""
    return [tuple(plain_values(x)) if type(x) is tuple else x for x in plain_values(labels)]


def for_each_record(name: str, given: Any, table: Table, size: int) -> Column | None:
    """Read a value for each record, or the name of a column of them."""
    if given is None:
        return None
    if isinstance(given, str):
        if table.names is None and table.columns:
            raise ValueError(
                f"{name} names the column {given!r:.80}, but the records have no names."
            )
        return as_table("records", table, (given,), 1).columns[0]
    column = as_column(one_column(name, list(given) if isinstance(given, Iterator) else given))
    if column.shape != (size,):
        raise ValueError(f"{name} has shape {column.shape}, but there are {size} records.")
    return column
