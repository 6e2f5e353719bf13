"""Reads the ids of rows, and finds rows by them."""

from collections.abc import Iterator, Set, ValuesView
from typing import Any

import numpy as np

from .._base.cached import cached
from .._base.types import Ids
from .._base.values import all_unwrapped, is_masked, unwrapped
from .._kernels.selection.lookup import order_by_id, positions_of
from .columns import library_column


class IdTable:
    """The ids of some rows, by position. Without `ids`, a row's id is its position."""

    def __init__(self, ids: Ids | None, n_rows: int) -> None:
        self.ids = ids
        self.n_rows = n_rows

    @cached
    def order(self) -> Ids | None:
        """The positions in the order of their ids; None if that is their own."""
        return None if self.ids is None else order_by_id(self.ids)

    @cached
    def ascending(self) -> Ids | None:
        """The ids, sorted; None if they are positions."""
        return self.ids if self.ids is None or self.order is None else self.ids[self.order]

    def at(self, positions: Ids | None) -> Ids:
        """Return the ids at these positions, or at all."""
        if positions is None:
            return np.arange(self.n_rows) if self.ids is None else self.ids
        return positions if self.ids is None else self.ids[positions]

    def find(self, ids: Ids) -> Ids:
        """Return the position of each id, or -1."""
        return positions_of(self.ascending, self.order, self.n_rows, ids)


def as_ids(name: str, ids: Any, lowest: int = 0) -> Ids:
    """Return a new one-dimensional array of ids."""
    if not isinstance(ids, np.ndarray):
        ids = unwrapped(ids) if (column := library_column(ids)) is None else column.values()
    if is_masked(ids):
        raise ValueError(f"{name} has missing or masked values, but must be integers.")
    try:
        is_listed = isinstance(ids, list | tuple | Set | Iterator | ValuesView)
        given = np.atleast_1d(all_unwrapped(list(ids)) if is_listed else ids)
        given = np.array(given.tolist()) if given.dtype == object else given
    except ValueError as error:
        raise ValueError(f"{name} is ragged, but must be a flat sequence of ids.") from error
    if given.ndim != 1:
        raise ValueError(f"{name} has shape {given.shape}, but must be a flat sequence of ids.")
    if given.size == 0:
        return np.empty(0, np.int64)
    if given.dtype.kind not in "iu":
        remedy = {
            "b": " Turn a mask into ids with index.ids[mask].",
            **dict.fromkeys("US", " Turn keys into ids with index.ids_of(keys)."),
        }.get(given.dtype.kind, "")
        raise TypeError(
            f"{name} has dtype {given.dtype}, but ids are integers from 0 to 2**63 - 1.{remedy}"
        )
    converted = given.astype(np.int64)
    if converted.min() < (lowest if given.dtype.kind == "i" else 0):
        place = int(converted.argmin())
        raise ValueError(
            f"{name} has {given[place]} at position {place}, but ids run from 0 to 2**63 - 1."
        )
    return converted


def shaped_ids(ids: Any) -> Ids:
    """Return ids in the shape that they came in, which may include -1."""
    given = unwrapped(ids)
    given = list(given) if isinstance(given, Set | Iterator | ValuesView) else given
    if library_column(given) is not None or is_masked(given):
        return as_ids("ids", given, -1)
    try:
        array = np.asarray(all_unwrapped(given) if isinstance(given, list | tuple) else given)
    except ValueError as error:
        raise ValueError("ids is ragged, but must have the shape of an array.") from error
    return as_ids("ids", array.ravel(), -1).reshape(array.shape)


def checked_ids(ids: Any, n_rows: int) -> IdTable:
    """Return the caller's ids, if there is a distinct one for each row."""
    if isinstance(ids, set | frozenset):
        raise TypeError(
            "ids is a set, which has no order. Pass a sequence with an id for each row."
        )
    table = IdTable(as_ids("ids", ids), n_rows)
    ordered = table.ascending
    assert ordered is not None
    if len(ordered) != n_rows:
        raise ValueError(f"ids has {len(ordered)} values, but there are {n_rows} rows.")
    if table.order is not None and (repeated := ordered[1:][ordered[1:] == ordered[:-1]]).size:
        raise ValueError(f"ids has {repeated[0]} more than once, but ids must be distinct.")
    return table
