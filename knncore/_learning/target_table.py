"""Each training row's targets and weight, by its id. Updates cost as much as they change."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Ids, Mask
from .._items.storage import appended
from .._kernels.selection.lookup import positions_of
from .sparse_targets import SparseTargets

TargetValues: TypeAlias = NDArray[Any] | SparseTargets
Labels: TypeAlias = NDArray[Any] | None


@dataclass(frozen=True, eq=False)
class TargetTable:
    """The first `size` entries of arrays that later versions go on filling.

    Ids only ever count up, so they stay sorted. Forgotten rows linger until they are half of all.
    """

    ids: Ids
    targets: TargetValues  # A column for each target: numbers, or the codes of classes.
    weights: Floats | None  # None while all are 1.
    size: int
    labels: Labels = None  # What their frames called the rows. None while those are their ids.

    @classmethod
    def of(
        cls, ids: Ids, targets: TargetValues, weights: Floats | None, labels: Labels = None
    ) -> "TargetTable":
        """Return a table of just these rows."""
        return cls(ids, targets, weights, len(ids), labels)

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

    def extended(
        self, ids: Ids, targets: TargetValues, weights: Floats | None, labels: Labels
    ) -> "TargetTable":
        """Return the next version, with these rows too."""
        size, old_weights = self.size, self.weights
        if isinstance(self.targets, SparseTargets):
            assert isinstance(targets, SparseTargets)
            targets = self.targets.extended(size, targets)
        else:
            targets = appended(self.targets, size, targets)
        if weights is not None or old_weights is not None:
            old_weights = np.ones(size) if old_weights is None else old_weights
            weights = appended(old_weights, size, np.ones(len(ids)) if weights is None else weights)
        if labels is not None and labels.dtype.kind in "iu" and np.array_equal(labels, ids):
            labels = None
        if labels is not None or self.labels is not None:
            old = self.ids[:size].copy() if self.labels is None else self.labels
            labels = ids if labels is None else labels
            dtype = labels.dtype if old.dtype == labels.dtype or not size else object
            labels = appended(old.astype(dtype, copy=False), size, labels)
        return TargetTable(appended(self.ids, size, ids), targets, weights, size + len(ids), labels)

    def only(self, ids: Ids) -> "TargetTable":
        """Return a table of the rows that have these ids, in their order."""
        places = self.places(ids)
        weights = None if self.weights is None else self.weights[places]
        labels = None if self.labels is None else self.labels[places]
        if isinstance(self.targets, SparseTargets):
            return TargetTable.of(ids, self.targets.only(places), weights, labels)
        return TargetTable.of(ids, self.targets[places], weights, labels)
