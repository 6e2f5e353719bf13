"""The local outlier factor. scikit-learn computes it, from our neighbours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from .._index.index import Index
from .._measures.metric import Metric
from ._originals import neighbors
from ._searches import Nearest


def _is_for_novelty(model: Any) -> bool:
    if not model.novelty:
        raise AttributeError(
            "score_samples is not available when novelty=False. The training rows' scores are in "
            "negative_outlier_factor_."
        )
    return True


class LocalOutlierFactor(Nearest, neighbors.LocalOutlierFactor):
    """Finds rows that lie in a sparser place than their neighbours do.

    Its interface is that of `sklearn.neighbors.LocalOutlierFactor`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import LocalOutlierFactor
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [30]])
    array([ 1,  1,  1, -1])
    """

    @available_if(_is_for_novelty)
    def score_samples(self, X: Any) -> NDArray[Any]:
        """Return the opposite of each new row's outlier factor. It needs ``novelty=True``."""
        if self._fitted_index() is None or not self._reads_items:
            return np.asarray(super().score_samples(X))
        # scikit-learn would refuse the items, and needs only their neighbours.
        found = self.kneighbors(X, self.n_neighbors_)
        twin = self._twin(kneighbors=lambda *_, **__: found)
        return np.asarray(super(LocalOutlierFactor, twin).score_samples(np.zeros((1, 1))))

    def _fit_items(self, X: Any, y: Any) -> None:
        super()._fit_items(X, y)
        self._fit_X = np.empty((self.n_samples_fit_, 0))  # scikit-learn asks for its dtype.

    def _build(self, X: Any, metric: Metric) -> Index:
        if metric.larger_is_nearer:
            raise ValueError(f"An outlier factor needs a distance, but {metric.name} is none.")
        return super()._build(X, metric)
