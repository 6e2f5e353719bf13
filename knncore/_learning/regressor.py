"""k-nearest-neighbour regression."""

import numpy as np

from .._base.public import public
from .._base.types import Floats
from .._kernels.vote import weighted_means
from .predictor import Predictor
from .targets import TargetSet


@public
class KNNRegressor(Predictor):
    """Predicts the weighted mean of the targets of the `k` nearest training rows.

    Parameters
    ----------
    k, metric, weights, normalize, algorithm, threads
        As for `KNNClassifier`.

    Examples
    --------
    >>> knncore.KNNRegressor(k=2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    _LEARNS_LABELS = False

    def _decide(self, target_set: TargetSet, target: int, values: Floats, weights: Floats) -> Floats:
        return weighted_means(np.ascontiguousarray(values), weights)

    def _shown(self, target_set: TargetSet, decisions: Floats) -> Floats:
        return decisions[..., 0] if target_set.n_targets == 1 else decisions

    def _comparable(self, target_set: TargetSet, columns: list[Floats]) -> Floats:
        return np.column_stack(columns)

    def _merits(self, decisions: Floats, truth: Floats, weights: Floats) -> Floats:
        merits, counted = np.zeros(len(truth)), weights > 0
        shares = weights[counted] / weights.sum()
        for predicted, true in zip(decisions[counted].T, truth[counted].T, strict=True):
            if true.min() == true.max():
                merits += np.array_equal(predicted, true)
                continue
            offsets = true - (true * shares).sum()
            unit = np.abs(offsets).max()  # Keeps the squares in range.
            variance = (np.square(offsets / unit) * shares).sum()
            merits[counted] += 1 - np.square((predicted - true) / unit) / variance
        return np.asarray(merits / truth.shape[1])
