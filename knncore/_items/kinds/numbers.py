"""Dense rows of numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Columns, Stored
from ..._kernels.memory.rows import STORAGE_TYPES
from ..frames import columns_of, row_labels
from ..numbers import as_numbers
from ..rows import as_queries, as_rows
from ..storage_types import Dtype, widened
from .kind import Kind, Request


@dataclass(frozen=True)
class Numbers(Kind):
    """Stored as they are, in a matrix."""

    label = "numbers"
    dtypes = tuple(STORAGE_TYPES)
    width: int
    columns: Columns = None

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        learned = request.params.get("columns")
        rows = as_rows(
            name,
            data,
            learned,
            copy=request.copy,
            threads=request.threads,
            with_missing=cls.with_missing,
            width=request.width,
            compact=request.compact,
            dtype=request.dtype,
        )
        return cls(rows.shape[1], learned or columns_of(data)), rows

    @property
    def n_features(self) -> int:
        return self.width

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        return as_queries(name, data, self.width, self.columns, self.with_missing)

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        row = as_numbers(name, item, cls.with_missing)
        if row.ndim != 1 or (width not in (None, len(row)) and not row_labels(item)):
            raise ValueError(
                f"{name} has shape {row.shape}, but a and b must be 1-D and equally long. "
                "For many rows, use pairwise or paired."
            )
        return [item] if row_labels(item) else row[None]

    def suits(self, params: Any) -> bool:
        return self.columns is None or len(self.columns) == self.width

    def empty(self) -> Stored:
        return np.empty((0, self.width))

    def restore(self, rows: Stored) -> Any:
        return widened(rows)


@dataclass(frozen=True)
class NumbersWithMissing(Numbers):
    """A missing value of any sort is stored as NaN."""

    with_missing = True


def require_numbers(kind: Kind, dtype: Dtype | None) -> None:
    """Refuse a `dtype` for any other kind of item."""
    if dtype is not None and not isinstance(kind, Numbers):
        raise TypeError(f"dtype is for dense rows of numbers, but these items are {kind.label}.")
