"""Reads pandas, Polars and Arrow tables without importing them, and matches columns by name."""

from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._numbers import as_numbers, storage_type
from ._types import Columns

# For each column of a measure's rows, the names that people give it.
Meanings = tuple[tuple[str, ...], ...]


def is_frame(data: Any) -> bool:
    """Return whether `data` is a table with named columns."""
    if hasattr(type(data), "collect"):
        raise TypeError(f"A {type(data).__name__} has no values yet. Call .collect() on it.")
    return hasattr(data, "columns") and (hasattr(data, "dtypes") or hasattr(data, "column_names"))


def names_of(frame: Any) -> tuple[Hashable, ...]:
    """Return the names of a frame's columns."""
    return tuple(frame.columns if hasattr(frame, "dtypes") else frame.column_names)


def series_of(frame: Any) -> list[Any]:
    """Return a frame's columns, each a series or an array."""
    if not hasattr(frame, "dtypes"):
        return [np.asarray(column) for column in frame.columns]
    return [column for _, column in frame.items()] if hasattr(frame, "items") else list(frame)


def columns_of(data: Any) -> Columns:
    """Return the names of a frame's columns or of a list of its rows, or None for anything else."""
    if isinstance(data, list | tuple):
        return row_labels(data[0]) if data else None
    return names_of(data) if is_frame(data) else None


def row_labels(row: Any) -> Columns:
    """Return the names in one row of a pandas frame. Numbers there are no more than positions."""
    named = hasattr(row, "iloc") and row.ndim == 1 and row.index.dtype.kind not in "iu"
    return tuple(row.index) if named else None


def one_column(name: str, data: Any) -> Any:
    """Return a frame's or a matrix's only column, and anything else as it is."""
    if not is_frame(data) and np.ndim(data if isinstance(data, np.ndarray) else 0) < 2:
        return data
    if data.shape[1:] != (1,):
        raise ValueError(f"{name} has shape {data.shape}, but must have one item in each row.")
    return data[:, 0] if isinstance(data, np.ndarray) else series_of(data)[0]


def as_list(name: str, data: Any) -> list[Any]:
    """Return the items of a sequence, whose order gives them their ids."""
    if isinstance(data, Set | Mapping):
        raise TypeError(
            f"{name} is a {type(data).__name__}, but must be a sequence. Make it a list."
        )
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise TypeError(
            f"{name} is {data!r:.80}, but must be a sequence of items. Put it in a list."
        )
    if hasattr(data, "to_pylist"):
        return list(data.to_pylist())
    return data.to_list() if hasattr(data, "to_list") else list(data)


def in_order(name: str, frame: Any, columns: Columns) -> Any:
    """Return the frame's `columns`, in that order."""
    order = order_of(name, names_of(frame), columns)
    return frame if order is None else picked(frame, order)


def by_meaning(data: Any, meanings: Meanings) -> Any:
    """Return a frame or a labelled row in the order of `meanings`, if its names are all known."""
    if not meanings:
        return data
    names = names_of(data) if is_frame(data) else row_labels(data) or ()
    folded = [str(name).casefold() for name in names]
    order = [place for words in meanings for place, name in enumerate(folded) if name in words]
    if sorted(order) != list(range(len(meanings))) or len(names) != len(meanings):
        return data
    return picked(data, order) if is_frame(data) else data.iloc[order]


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


def picked(frame: Any, order: list[int]) -> Any:
    """Return the frame's columns at these positions."""
    if not hasattr(frame, "dtypes"):
        return frame.select(order)
    return frame.iloc[:, order] if hasattr(frame, "iloc") else frame[:, order]


def read_table(name: str, data: Any, columns: Columns) -> NDArray[Any]:
    """Return the numbers of `data`; if it has names, those of `columns` in that order."""
    if is_frame(data):
        return _frame_numbers(name, in_order(name, data, columns))
    if labels := row_labels(data):
        order = order_of(name, labels, columns)
        data = data if order is None else data.iloc[order]
    elif isinstance(data, list | tuple) and data and (labels := row_labels(data[0])):
        data = [read_table(name, row, columns or labels) for row in data]
    return as_numbers(name, by_field(data, columns))


def _frame_numbers(name: str, frame: Any) -> NDArray[Any]:
    dtypes = set(getattr(frame, "dtypes", [None]))
    if len(dtypes) <= 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return as_numbers(name, frame)
    # A common type would round large integers, or box every value.
    named = zip(names_of(frame), series_of(frame), strict=True)
    parts = [as_numbers(f"column {label!r} of {name}", column) for label, column in named]
    return np.stack(parts, axis=1, dtype=np.result_type(*{storage_type(p.dtype) for p in parts}))


def order_of(name: str, found: tuple[Hashable, ...], wanted: Columns) -> list[int] | None:
    """Return where the wanted columns are, or None to take the columns as they come."""
    if wanted is None or found == wanted:
        return None
    # Columns that are merely numbered say no more than an array's do.
    numbered = tuple(range(len(wanted)))
    if numbered in (found, wanted) and set(found).isdisjoint(wanted):
        return None
    exact: dict[Hashable, list[int]] = {}
    caseless: dict[Hashable, list[int]] = {}
    for place, label in enumerate(found):
        exact.setdefault(label, []).append(place)
        caseless.setdefault(str(label).casefold(), []).append(place)
    order: dict[int, Hashable] = {}
    for label in wanted:
        places = exact.get(label) or caseless.get(str(label).casefold())
        if not places:
            raise ValueError(
                f"{name} is missing the column {label!r}. Columns are matched by name; "
                "pass an array to match them by position."
            )
        if len(places) > 1 or places[0] in order:
            raise ValueError(
                f"{name} cannot be matched by name, because more than one column is called "
                f"{label!r}. Rename them, or keep the original order."
            )
        order[places[0]] = label
    return list(order)
