"""Reads frames and labelled rows as numbers or as items, and matches their columns by name."""

from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Columns
from .._base.values import from_tensor, is_tensor, objects, offers
from .columns import is_frame, items_of, names_of, picked, series_of, shape_of
from .numbers import as_numbers, holds_vectors


def columns_of(data: Any) -> Columns:
    """Return the names of a frame's columns or of a list of its rows, or None for anything else."""
    if isinstance(data, list | tuple):
        return row_labels(data[0]) if data else None
    return names_of(data) if is_frame(data) and not holds_vectors(data) else None


def row_labels(row: Any) -> Columns:
    """Return the names in one row of a pandas frame. Numbers there are no more than positions."""
    named = offers(row, "iloc") and row.ndim == 1 and row.index.dtype.kind not in "iu"
    return tuple(row.index) if named else None


def index_labels(data: Any, n_rows: int) -> NDArray[Any] | None:
    """Return the labels that a pandas frame or Series gives its rows."""
    if not offers(data, "iloc"):
        return None
    if len(data) != n_rows:  # Then it is one row of a frame.
        return None if getattr(data, "name", None) is None else objects([_plain_label(data.name)])
    labels = np.array(data.index)
    if labels.dtype.kind in "Mm":  # NumPy would turn nanoseconds into plain integers.
        return labels.astype(f"{labels.dtype.kind}8[us]")
    return objects(list(map(_plain_label, labels))) if labels.dtype == object else labels


def _plain_label(label: Any) -> Any:
    """Return pandas's own types as text, so that a pickle opens without it."""
    if type(label) is tuple:
        return tuple(map(_plain_label, label))
    return str(label) if type(label).__module__.startswith("pandas") else label


def one_column(name: str, data: Any) -> Any:
    """Return a frame's or a matrix's only column, and anything else as it is."""
    data = from_tensor(data) if is_tensor(data) else data
    if not is_frame(data) and np.ndim(data if isinstance(data, np.ndarray) else 0) < 2:
        return data
    if shape_of(data)[1:] != (1,):
        raise ValueError(f"{name} has shape {shape_of(data)}, but must have one item in each row.")
    return data[:, 0] if isinstance(data, np.ndarray) else series_of(data)[0]


def as_list(name: str, data: Any) -> list[Any]:
    """Return the items of a sequence, whose order gives them their ids."""
    if is_tensor(data) and not offers(data, "__len__"):
        data = from_tensor(data)
    if isinstance(data, Set | Mapping):
        raise TypeError(
            f"{name} is a {type(data).__name__}, but must be a sequence. Make it a list."
        )
    if isinstance(data, str | bytes) or not (isinstance(data, Iterable) or offers(data, "to_list")):
        raise TypeError(
            f"{name} is {data!r:.80}, but must be a sequence of items. Put it in a list."
        )
    return items_of(data)


def in_order(name: str, frame: Any, columns: Columns) -> Any:
    """Return the frame's `columns`, in that order."""
    order = order_of(name, names_of(frame), columns)
    return frame if order is None else picked(frame, order)


def by_field(data: Any, columns: Columns) -> Any:
    """Return a named tuple, or a list of them, in the order of `columns` if it has just those."""
    first = data[0] if isinstance(data, list) and data else data
    fields = getattr(first, "_fields", None) if isinstance(first, tuple) else None
    if not (fields and columns) or sorted(map(str.casefold, fields)) != sorted(
        str(c).casefold() for c in columns
    ):
        return data
    order = order_of("a named tuple", fields, columns) or range(len(fields))
    return [data[i] for i in order] if first is data else [by_field(row, columns) for row in data]


def read_table(name: str, data: Any, columns: Columns, with_missing: bool = False) -> NDArray[Any]:
    """Return the numbers of `data`; if it has names, those of `columns` in that order."""
    if is_frame(data):
        data = data if holds_vectors(data) else in_order(name, data, columns)
    elif labels := row_labels(data):
        order = order_of(name, labels, columns)
        data = data if order is None else data.iloc[order]
    elif isinstance(data, list | tuple) and data and (labels := row_labels(data[0])):
        data = [read_table(name, row, columns or labels, with_missing) for row in data]
    return as_numbers(name, by_field(data, columns), with_missing)


def order_of(name: str, found: tuple[Hashable, ...], wanted: Columns) -> list[int] | None:
    """Return where the wanted columns are, or None to take the columns as they come."""
    if wanted is None or found == wanted:
        return None
    # Columns that are merely numbered say no more than an array's do.
    numbered = tuple(range(len(wanted)))
    if numbered in (found, wanted) and set(found).isdisjoint(wanted):
        return None
    order = places_of(name, found, wanted)
    if len(set(order)) < len(order):
        raise _ambiguous(name, found[int(np.bincount(order).argmax())])
    return order


def places_of(name: str, found: tuple[Hashable, ...], wanted: tuple[Hashable, ...]) -> list[int]:
    """Return where each of the wanted names is, in any letter case."""
    exact: dict[Hashable, list[int]] = {}
    caseless: dict[Hashable, list[int]] = {}
    for place, label in enumerate(found):
        exact.setdefault(label, []).append(place)
        caseless.setdefault(str(label).casefold(), []).append(place)
    order = []
    for label in wanted:
        places = exact.get(label) or caseless.get(str(label).casefold())
        if not places:
            raise ValueError(
                f"{name} is missing the column {label!r:.80}. Columns are matched by name; "
                "pass an array to match them by position."
            )
        if len(places) > 1:
            raise _ambiguous(name, label)
        order.append(places[0])
    return order


def _ambiguous(name: str, label: Hashable) -> ValueError:
    return ValueError(
        f"{name} cannot be matched by name, because more than one column is called "
        f"{label!r:.80}. Rename them, or keep the original order."
    )
