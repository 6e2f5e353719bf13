"""The estimators. Each inherits all that it does not change from scikit-learn's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from .._base.types import Floats, Ids
from .._kernels.vote import vote, weighted_means
from .._learning.voting import checked_falloff, require_votes, weigh
from .._measures.metric import as_metric
from ._originals import neighbors
from ._searches import Nearest, WithinRadius


class _Voting(Nearest):
    weights: Any

    def _voters(self, X: Any) -> tuple[Ids, Floats]:
        distances, positions = self.kneighbors(X)
        metric = as_metric("euclidean") if self._index is None else self._index.metric
        falloff = checked_falloff(self.weights or "uniform", metric)
        distances = np.ascontiguousarray(distances, np.float64)
        weights, voteless = weigh(distances, falloff)
        require_votes(distances, voteless)
        return positions, weights


class NearestNeighbors(Nearest, WithinRadius, neighbors.NearestNeighbors):
    """Finds neighbours.

    Its interface is that of `sklearn.neighbors.NearestNeighbors`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import NearestNeighbors
    >>> model = NearestNeighbors(n_neighbors=1, metric="levenshtein").fit(["kitten", "mitten"])
    >>> model.kneighbors(["bitten"])
    (array([[1.]]), array([[0]]))
    """


class KNeighborsTransformer(Nearest, neighbors.KNeighborsTransformer):
    """Turns rows into the sparse graph of their nearest neighbours.

    Its interface is that of `sklearn.neighbors.KNeighborsTransformer`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()[2]
    array([0., 4., 0.])
    """


class RadiusNeighborsTransformer(WithinRadius, neighbors.RadiusNeighborsTransformer):
    """Turns rows into the sparse graph of their neighbours within a radius.

    Its interface is that of `sklearn.neighbors.RadiusNeighborsTransformer`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=2).fit_transform([[0], [1], [5]]).toarray()[0]
    array([0., 1., 0.])
    """


class KNeighborsClassifier(_Voting, neighbors.KNeighborsClassifier):
    """Classifies by a vote of the nearest rows.

    Its interface is that of `sklearn.neighbors.KNeighborsClassifier`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import KNeighborsClassifier
    >>> KNeighborsClassifier(3).fit([[0], [1], [2], [9]], [0, 0, 1, 1]).predict([[8]])
    array([1])
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a label for each query; for None, each training row's from the others."""
        if callable(self.weights):
            return np.asarray(super().predict(self._as_batch(X)))
        positions, weights = self._voters(X)
        each = [
            classes[vote(codes.take(positions), weights, len(classes), False)]
            for classes, codes in self._targets()
        ]
        return np.column_stack(each) if self.outputs_2d_ else each[0]

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote; for several targets, a list of such arrays."""
        if callable(self.weights):
            return super().predict_proba(self._as_batch(X))
        positions, weights = self._voters(X)
        each = []
        for classes, codes in self._targets():
            each.append(np.zeros((len(positions), len(classes))))
            vote(codes.take(positions), weights, len(classes), False, each[-1])
        return each if self.outputs_2d_ else each[0]

    def _targets(self) -> list[tuple[NDArray[Any], Ids]]:
        codes = np.asarray(self._y, np.int64)
        if self.outputs_2d_:
            return list(zip(self.classes_, codes.T, strict=True))
        return [(self.classes_, codes)]


class KNeighborsRegressor(_Voting, neighbors.KNeighborsRegressor):
    """Predicts the mean of the nearest rows' targets.

    Its interface is that of `sklearn.neighbors.KNeighborsRegressor`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a prediction for each query; for None, each training row's from the others."""
        if callable(self.weights):
            return np.asarray(super().predict(self._as_batch(X)))
        positions, weights = self._voters(X)
        each = [
            weighted_means(column.take(positions).astype(np.float64, copy=False), weights)
            for column in self._y.reshape(len(self._y), -1).T
        ]
        is_narrow = self._y.dtype.kind == "f" and self.weights != "distance"
        means = np.column_stack(each) if self._y.ndim > 1 else each[0]
        return means.astype(self._y.dtype) if is_narrow else means


class RadiusNeighborsClassifier(WithinRadius, neighbors.RadiusNeighborsClassifier):
    """Classifies by a vote of the rows within a radius.

    Its interface is that of `sklearn.neighbors.RadiusNeighborsClassifier`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import RadiusNeighborsClassifier
    >>> RadiusNeighborsClassifier(2).fit([[0], [1], [2], [9]], [0, 0, 1, 1]).predict([[8]])
    array([1])
    """

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote; for several targets, a list of such arrays."""
        # None means "uniform" too, but keeps scikit-learn from searching by itself.
        twin: Any = self._twin(weights=None) if self.weights == "uniform" else self
        return super(RadiusNeighborsClassifier, twin).predict_proba(self._as_batch(X))


class RadiusNeighborsRegressor(WithinRadius, neighbors.RadiusNeighborsRegressor):
    """Predicts the mean of the targets of the rows within a radius.

    Its interface is that of `sklearn.neighbors.RadiusNeighborsRegressor`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import RadiusNeighborsRegressor
    >>> RadiusNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a prediction for each query; NaN, with a warning, if it has no neighbour."""
        check_is_fitted(self)
        # Integer targets would turn that NaN into a number.
        twin: Any = self if self._y.dtype.kind == "f" else self._twin(_y=self._y.astype(np.float64))
        return np.asarray(super(RadiusNeighborsRegressor, twin).predict(X))
