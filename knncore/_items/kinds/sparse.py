"""SciPy's sparse rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Columns, Stored
from ..._base.values import is_sparse
from ..._kernels.memory.value_checks import first_fault
from ..numbers import as_numbers
from ..ragged import Ragged
from ..rows import ValueRange, as_queries, as_rows, refuse_value, require_width
from .bits import warn_unless_boolean
from .kind import Kind, Request


@dataclass(frozen=True)
class SparseNumbers(Kind):
    """A row is stored as a column and its value in turn, for each value that is not 0."""

    label = "sparse numbers"
    layout = "sparse"
    width: int
    columns: Columns = None  # By which dense queries are matched.

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        if not is_sparse(data) or data.ndim != 2 or data.shape[1] == 0:
            data = as_rows(name, data)
        if data.shape[1] > 2**53:
            raise ValueError(f"{name} has {data.shape[1]:,} columns, but the limit is 2**53.")
        kind = cls(int(data.shape[1]), request.params.get("columns"))
        return kind, kind.read(name, data)[0]

    @property
    def n_features(self) -> int:
        return self.width

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        from scipy.sparse import csr_array

        if is_sparse(data):
            single = data.ndim == 1
            data = data.reshape(1, -1) if single else data
            require_width(name, data.shape[1], self.width)
        else:
            data, single = as_queries(name, data, self.width, self.columns)
        matrix = csr_array(data)
        if not matrix.has_canonical_format or not matrix.data.all():
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        count = matrix.indptr[-1]
        entries = np.empty(2 * int(count))
        entries[::2] = matrix.indices[:count]
        entries[1::2] = as_numbers(f"{name}.data", matrix.data[:count])
        rows = Ragged(entries, 2 * matrix.indptr.astype(np.int64))
        if not (rows.is_sound() and self.is_sound(rows)):
            raise ValueError(f"{name} has indices that do not fit its shape {matrix.shape}.")
        return rows, single

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return item.reshape(1, -1) if is_sparse(item) else [item]

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        values = rows.values[1::2].copy()
        flat = first_fault(values[:, None], 0, value_range.largest, threads)
        if flat < 0 and value_range.not_negative and values.min(initial=0) < 0:
            flat = int((values < 0).argmax())
        if flat < 0 and value_range.smallest and len(values):
            starts = rows.offsets[:-1][rows.lengths > 0] // 2
            if (tiny := np.maximum.reduceat(np.abs(values), starts) < value_range.smallest).any():
                flat = int(starts[tiny.argmax()])
        if flat >= 0:
            place = f"in row {rows.place_of(2 * flat)[0]}, column {int(rows.values[2 * flat])}"
            refuse_value(name, float(values[flat]), place, value_range)

    def is_sound(self, rows: Stored) -> bool:
        columns = rows.values[::2]
        if (rows.offsets % 2).any():
            return False
        ascending = np.append(True, columns[1:] > columns[:-1])
        ascending[rows.offsets[:-1][rows.lengths > 0] // 2] = True
        inside = ~np.signbit(columns) & (columns < self.width) & (columns == np.floor(columns))
        return bool(ascending.all() and inside.all() and rows.values[1::2].all())

    def empty(self) -> Stored:
        return Ragged.of_lengths(np.empty(0), [])

    def restore(self, rows: Stored) -> Any:
        from scipy.sparse import csr_array

        parts = rows.values[1::2].copy(), rows.values[::2].astype(np.int64), rows.offsets // 2
        return csr_array(parts, shape=(len(rows), self.width))


@dataclass(frozen=True)
class SparseBits(SparseNumbers):
    """Every value is stored as 1."""

    label = "sparse bits"

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        rows, single = super().read(name, data)
        super().require_usable(name, rows, ValueRange(), 1)
        warn_unless_boolean(rows.values[1::2])
        rows.values[1::2] = 1
        return rows, single

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        super().require_usable(name, rows, ValueRange("", 1, 1, not_negative=True), threads)

    def restore(self, rows: Stored) -> Any:
        return super().restore(rows).astype(bool)
