"""Any Python objects, for a callable."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._base.types import Columns, Stored
from ..._base.values import is_masked, is_missing, is_sparse, objects, typed
from ..columns import Column, as_column, is_frame, series_of
from ..frames import as_list, columns_of, in_order
from ..rows import ValueRange
from ..storage import copied_item, own_copy
from .kind import Kind, Request


@dataclass(frozen=True)
class Objects(Kind):
    """Stored as a column of references. The items of an array or a frame are its rows, copied."""

    label = "objects"
    dtypes = ("object",)
    columns: Columns = None

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        kind, rows = super().start(name, data, request)
        is_copied = is_frame(data) or (isinstance(data, np.ndarray) and data.dtype != object)
        return kind, own_copy(rows, rows) if request.copy and not is_copied else rows

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        if is_frame(data):
            data = _as_matrix(name, in_order(name, data, self.columns))
        if is_sparse(data):
            data = data.tocsr()
            data = [data[[row]] for row in range(data.shape[0])]
        if isinstance(data, np.ndarray) and data.ndim:
            data = np.array(data, order="C")
            data.flags.writeable = False
        return objects(as_list(name, data))[:, None], False

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        named = self.columns is None and is_frame(data)
        return replace(self, columns=columns_of(data)) if named else self, *self.read(name, data)

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        pass

    def empty(self) -> Stored:
        return np.empty((0, 1), object)

    def restore(self, rows: Stored) -> Any:
        return list(map(copied_item, rows[:, 0]))


def _as_matrix(name: str, frame: Any) -> Any:
    """Use a common type only if it rounds no integer. What is missing is NaN or None."""
    columns = [_values(as_column(column)) for column in series_of(frame)]
    if len({column.shape for column in columns}) != 1:
        raise ValueError(f"{name} must have at least one column, and all of one length.")
    plain = all(c.dtype.kind in "fb" or _is_small(c) for c in columns)
    return np.stack(columns if plain else [column.astype(object) for column in columns], axis=1)


def _is_small(values: Any) -> bool:
    return bool(values.dtype.kind in "iu" and np.abs(values).max(initial=0) < 2**53)


def _values(column: Column) -> Any:
    values = column.labels()
    if values.dtype == object or is_masked(values):
        listed = [None if is_missing(value) else value for value in values.tolist()]
        present = typed([value for value in listed if value is not None])
        if present.dtype.kind != "f" and not _is_small(present):
            return objects(listed)
        return present if len(present) == len(listed) else np.array(listed, np.float64)
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] == "ns":
        coarse = values.astype(f"{values.dtype.kind}8[us]")  # Or the objects would be integers.
        return coarse if np.array_equal(coarse, values, True) else objects(values)
    return values
