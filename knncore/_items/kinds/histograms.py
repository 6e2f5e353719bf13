"""The counts of a space's histograms, dense or sparse."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Stored
from ..._base.values import is_sparse
from ..numbers import as_numbers, to_stored
from ..ragged import Ragged
from ..rows import ValueRange, as_queries, require_width, require_within
from ..sparse_counts import SparseCounts, assembled, from_matrix, owners_of, sorted_cells, summed
from .kind import DENSE_TYPES, Kind, Request

AMOUNTS = ValueRange("a histogram", not_negative=True)


def counts_of(data: Any) -> Any:
    """Return the counts of Histograms, and anything else as it is."""
    return data.counts if "counts" in getattr(type(data), "__dataclass_fields__", ()) else data


def is_occupied_only(data: Any) -> bool:
    """Return whether `data` holds sparse counts."""
    return isinstance(counts_of(data), SparseCounts) or is_sparse(data)


@dataclass(frozen=True)
class DenseCounts(Kind):
    """Stored as they are, with a column for each cell."""

    label = "counts"
    dtypes = DENSE_TYPES
    sizes: tuple[int, ...]

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        kind = cls(_sizes_of(request.params))
        return kind, to_stored(name, kind.read(name, data)[0], copy=request.copy)

    @property
    def n_features(self) -> int:
        return math.prod(self.sizes)

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        if isinstance(data := _counts_in(name, data, self.sizes), SparseCounts):
            data = data.toarray()
        return as_queries(name, data, self.n_features, None)

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return item

    def suits(self, params: Any) -> bool:
        return self.sizes == _sizes_of(params)

    def empty(self) -> Stored:
        return np.empty((0, self.n_features))


@dataclass(frozen=True)
class OccupiedCells(Kind):
    """Stored as each cell's bins and then its count, sorted by the axes that have no spread."""

    label = layout = "cells"
    sizes: tuple[int, ...]
    exact: tuple[int, ...]  # Those axes.

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        axes = request.params["axes"]
        exact = tuple(place for place, axis in enumerate(axes) if axis[3] == 0)
        kind = cls(tuple(axis[2] for axis in axes), exact)
        return kind, kind.read(name, data)[0]

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        counts, single = self.as_counts(name, data)
        order, _ = sorted_cells(owners_of(counts), counts.bins[:, list(self.exact)])
        values = np.column_stack([counts.bins, counts.values])[order]
        return Ragged(values.ravel(), counts.offsets * values.shape[1]), single

    def as_counts(self, name: str, data: Any) -> tuple[SparseCounts, bool]:
        """Return sparse counts, and whether `data` was one dense row."""
        if isinstance(data := _counts_in(name, data, self.sizes), SparseCounts):
            return data, False
        if is_sparse(data):
            require_width(name, data.shape[-1], math.prod(self.sizes))
            matrix = data.reshape(-1, data.shape[-1]).tocoo()
            values = as_numbers(name, matrix.data)
            require_within(f"{name}.data", to_stored(name, values[:, None]), AMOUNTS, 1)
            counts = from_matrix(self.sizes, matrix.row, matrix.col, values, matrix.shape[0])
            return counts, data.ndim == 1
        if isinstance(data, list | tuple) and not data:
            bins = np.empty((0, len(self.sizes)), np.int32)
            return assembled(self.sizes, np.zeros(1, np.int64), bins, np.empty(0)), False
        dense, single = as_queries(name, data, math.prod(self.sizes), None)
        require_within(name, dense, AMOUNTS, 1)
        rows, cells = dense.nonzero()
        return from_matrix(self.sizes, rows, cells, dense[rows, cells], len(dense)), single

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return item

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        require_within(name, rows.values.reshape(-1, len(self.sizes) + 1), AMOUNTS, threads)

    def suits(self, params: Any) -> bool:
        return self == self.start("data", [], Request(params))[0]

    def is_sound(self, rows: Stored) -> bool:
        if (rows.offsets % (len(self.sizes) + 1)).any():
            return False
        bins = rows.values.reshape(-1, len(self.sizes) + 1)[:, :-1]
        return bool(((bins >= 0) & (bins < self.sizes) & (bins == np.floor(bins))).all())

    def empty(self) -> Stored:
        return Ragged.of_lengths(np.empty(0), [])

    def restore(self, rows: Stored) -> Any:
        values = rows.values.reshape(-1, len(self.sizes) + 1)
        owners = np.arange(len(rows)).repeat(rows.lengths // values.shape[1])
        return summed(self.sizes, len(rows), owners, values[:, :-1].astype(np.int32), values[:, -1])


def _sizes_of(params: Any) -> tuple[int, ...]:
    if "parts" in params:
        return (sum(math.prod(axis[2] for axis in axes) for axes, _ in params["parts"]),)
    return tuple(axis[2] for axis in params["axes"])


def _counts_in(name: str, data: Any, sizes: tuple[int, ...]) -> Any:
    counts = counts_of(data)
    found = data.sizes if isinstance(data, SparseCounts) else sizes
    found = found if counts is data else data.space.shape
    if found != sizes:
        raise ValueError(f"{name} has axes of {found} bins, but the space's have {sizes}.")
    return counts
