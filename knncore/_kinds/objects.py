"""Any Python objects, for a callable."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._frames import as_list, columns_of, in_order, is_frame, series_of
from .._numbers import is_sparse
from .._rows import Limits
from .._types import Columns, Stored
from .kind import Kind


@dataclass(frozen=True)
class Objects(Kind):
    """Stored as a column of references. The items of an array or a frame are its rows, copied."""

    label = "objects"
    dtypes = ("object",)
    columns: Columns = None

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        if is_frame(data):
            data = _as_matrix(in_order(name, data, self.columns))
        if is_sparse(data):
            data = data.tocsr()
            data = [data[[row]] for row in range(data.shape[0])]
        if isinstance(data, np.ndarray) and data.ndim:
            data = np.array(data, order="C")
            data.flags.writeable = False
        items = as_list(name, data)
        return np.fromiter(items, object, len(items))[:, None], False

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        named = self.columns is None and is_frame(data)
        return replace(self, columns=columns_of(data)) if named else self, *self.read(name, data)

    def require_usable(self, name: str, rows: Stored, limits: Limits, threads: int | None) -> None:
        pass

    def empty(self) -> Stored:
        return np.empty((0, 1), object)

    def restore(self, rows: Stored) -> Any:
        return [item.copy() if isinstance(item, np.ndarray) else item for item in rows[:, 0]]


def _as_matrix(frame: Any) -> Any:
    """Use a common type only if it rounds no integer."""
    columns = [np.asarray(column) for column in series_of(frame)]
    plain = all(
        c.dtype.kind in "fb" or (c.dtype.kind in "iu" and np.abs(c).max(initial=0) < 2**53)
        for c in columns
    )
    return np.stack(columns if plain else [column.astype(object) for column in columns], axis=1)
