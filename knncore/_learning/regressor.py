"""k-nearest-neighbour regression."""

from .._base.public import public
from .predictor import Predictor
from .rules import Regression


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

    _rules = Regression()
