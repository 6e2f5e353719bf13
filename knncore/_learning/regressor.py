"""k-nearest-neighbour regression."""

from typing import Any

from .._base.public import public
from .._base.types import Progress, RowsLike
from .conformal import Conformal
from .predictor import Predictor
from .rules import Regression


@public
class KNNRegressor(Predictor):
    """Predicts the weighted mean of the targets of the `k` nearest training rows.

    Parameters
    ----------
    k, metric, weights, normalize, algorithm, threads, learn, rank
        As for `KNNClassifier`.

    Examples
    --------
    >>> knncore.KNNRegressor(k=2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    _rules = Regression()

    def predict_interval(
        self, queries: RowsLike, coverage: float = 0.9, *, progress: Progress = False
    ) -> tuple[Any, Any]:
        """Return an interval around each prediction, which is wide where neighbours disagree.

        For that share of queries the true target is in the interval, if queries and training rows
        come from one population.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or (n_features,) for one query
        coverage : float, default 0.9
        progress : bool or callable, default False

        Returns
        -------
        low, high
            Each in the shape of `predict`'s result.

        Examples
        --------
        >>> x = np.linspace(0, 1, 1000)[:, None]
        >>> y = np.random.default_rng(0).normal(0, x[:, 0])
        >>> low, high = knncore.KNNRegressor(30).fit(x, y).predict_interval([[0.1], [0.9]])
        >>> (high - low).round()
        array([0., 3.])
        """
        target_set, ends, single = self._conformal(queries, coverage, progress, Conformal.intervals)
        low, high = self._rules.shown(target_set, ends[:, 0] if single else ends)
        return low, high
