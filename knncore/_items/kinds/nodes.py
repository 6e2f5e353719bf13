"""Nodes of a graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Stored
from ..numbers import as_numbers
from ..rows import ValueRange
from .kind import Kind


@dataclass(frozen=True)
class Nodes(Kind):
    """Stored as a column of their numbers."""

    label = "nodes"

    @property
    def n_features(self) -> int:
        return 1

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        nodes = as_numbers(name, data)
        if nodes.shape[1:] not in ((), (1,)) or nodes.dtype == bool:
            raise ValueError(
                f"{name} has shape {nodes.shape} and dtype {nodes.dtype}, but must hold the number "
                "of a node for each item."
            )
        return nodes.reshape(-1, 1).astype(np.float64), nodes.ndim == 0

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        known = (rows >= 0) & (rows <= value_range.largest) & (rows == np.floor(rows))
        if not known.all():
            place = int(known.argmin())
            raise ValueError(
                f"{name} has {rows[place, 0]:.16g} at position {place}, but the graph's nodes are "
                f"the whole numbers from 0 to {value_range.largest:.0f}."
            )

    def empty(self) -> Stored:
        return np.empty((0, 1))

    def restore(self, rows: Stored) -> Any:
        return rows[:, 0].astype(np.int64)
