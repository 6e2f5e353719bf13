"""Each training row's targets and weight, by its id. Updates cost as much as they change."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.lookup import positions_of
from .._types import Floats, Ids, Mask


@dataclass(frozen=True, eq=False)
class Ledger:
    """The first `size` entries of arrays that later versions go on filling.

    Ids only ever count up, so they stay sorted. Forgotten rows linger until they are half of all.
    """

    ids: Ids
    targets: NDArray[Any]  # A column for each target: numbers, or the codes of classes.
    weights: Floats | None  # None while all are 1.
    size: int

    @classmethod
    def of(cls, ids: Ids, targets: NDArray[Any], weights: Floats | None) -> "Ledger":
        """Return a ledger of just these rows."""
        return cls(ids, targets, weights, len(ids))

    def places(self, ids: Ids) -> Ids:
        """Return where the rows with these ids are. Padding gets any place."""
        first = self.ids[0] if self.size else 0
        if self.size == 0 or self.ids[self.size - 1] - first == self.size - 1:
            return np.asarray(np.maximum(ids - first, 0))
        places = positions_of(self.ids, None, self.size, ids.ravel())
        return np.maximum(places, 0).reshape(ids.shape)

    def has_weight(self, places: Ids) -> Mask:
        """Return whether each of these rows weighs anything."""
        return np.ones(len(places), bool) if self.weights is None else self.weights[places] > 0

    def extended(self, ids: Ids, targets: NDArray[Any], weights: Floats | None) -> "Ledger":
        """Return the next version, with these rows too."""
        size, old = self.size + len(ids), self
        if weights is not None and self.weights is None:
            old = replace(self, weights=np.ones(len(self.ids)))
        if size > len(self.ids):
            old = old._with_room(size + self.size // 2)
        old.ids[self.size : size], old.targets[self.size : size] = ids, targets
        if old.weights is not None:
            old.weights[self.size : size] = 1 if weights is None else weights
        return replace(old, size=size)

    def only(self, ids: Ids) -> "Ledger":
        """Return a ledger of the rows that have these ids, in their order."""
        places = self.places(ids)
        weights = None if self.weights is None else self.weights[places]
        return Ledger.of(ids, self.targets[places], weights)

    def _with_room(self, room: int) -> "Ledger":
        def grown(array: NDArray[Any]) -> NDArray[Any]:
            larger = np.empty((room, *array.shape[1:]), array.dtype)
            larger[: self.size] = array[: self.size]
            return larger

        weights = None if self.weights is None else grown(self.weights)
        return Ledger(grown(self.ids), grown(self.targets), weights, self.size)
