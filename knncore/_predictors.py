"""k-nearest-neighbour classification and regression."""

from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import checked_k, choice, require_memory
from ._frames import columns_of
from ._index import Index
from ._kernels.vote import vote, weighted_means, weights_of
from ._metric import Metric, as_metric
from ._pickling import require_readable, stamped
from ._rows import Limits, as_queries, as_rows, require_within
from ._scaling import RangeScaler
from ._targets import as_labels, as_values, encode_labels
from ._types import Columns, Floats, Ids, Progress, RowsLike

_POWERS = {"uniform": 0, "distance": 1, "inverse_square": 2}
_TIES = ("nearest", "lowest")

Self = TypeVar("Self", bound="_Predictor")


class _Fitted(NamedTuple):
    index: Index  # type: ignore[assignment]
    scaler: RangeScaler | None
    columns: Columns
    width: int
    targets: NDArray[Any]  # For a classifier, each row's place among the classes.
    classes: NDArray[Any] | None


class _Predictor:
    """What the two predictors share: fitting, and finding weighted neighbours."""

    _PARAMETERS: ClassVar[tuple[str, ...]] = (
        "k",
        "metric",
        "weights",
        "normalize",
        "algorithm",
        "threads",
    )
    _fitted: _Fitted | None = None

    def __init__(
        self,
        k: int = 5,
        *,
        metric: str | Metric = "euclidean",
        weights: str = "uniform",
        normalize: str | tuple[float, float] | None = None,
        algorithm: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.k = k
        self.metric = metric
        self.weights = weights
        self.normalize = normalize
        self.algorithm = algorithm
        self.threads = threads

    def fit(self: Self, x: RowsLike, y: ArrayLike, *, progress: Progress = False) -> Self:
        """Keep a copy of the rows `x`, of shape (n_rows, n_features), and their targets `y`."""
        metric = as_metric(self.metric)
        self._power(metric)
        scaler = self._new_scaler()
        rows = as_rows("x", x)
        require_within("x", rows, Limits(), None)
        checked_k(self.k, len(rows))
        targets, classes = self._read_targets(y, len(rows))
        index = Index(
            rows if scaler is None else scaler.fit_transform(rows),
            metric,
            algorithm=self.algorithm,
            copy=scaler is None,
            threads=self.threads,
            progress=progress,
        )
        self._fitted = _Fitted(index, scaler, columns_of(x), rows.shape[1], targets, classes)
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` saw."""
        return self._require_fitted(AttributeError).width

    def __repr__(self) -> str:
        given = (f"{name}={getattr(self, name)!r}" for name in self._PARAMETERS)
        return f"{type(self).__name__}({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_fitted"}
        return stamped(attributes=attributes, fitted=self._fitted and self._fitted._asdict())

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        vars(self).update(state["attributes"])
        self._fitted = state["fitted"] and _Fitted(**state["fitted"])

    def _read_targets(self, y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any] | None]:
        return as_values(y, n_rows), None

    def _require_fitted(self, error: type[Exception] = ValueError) -> _Fitted:
        if self._fitted is None:
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _power(self, metric: Metric) -> int:
        power = _POWERS[choice("weights", self.weights, _POWERS)]
        if power and metric.larger_is_nearer:
            raise ValueError(
                f"weights={self.weights!r} needs a distance, but {metric.name} is a similarity. "
                "Use weights='uniform', or the cosine metric."
            )
        return power

    def _new_scaler(self) -> RangeScaler | None:
        if self.normalize is None:
            return None
        if isinstance(self.normalize, str):
            choice("normalize", self.normalize, ("range",))
            return RangeScaler()
        if np.shape(self.normalize) != (2,):
            raise ValueError(
                f"normalize is {self.normalize!r}, but must be None, 'range' or a pair (low, high)."
            )
        return RangeScaler(*self.normalize)

    def _neighbours(self, x: RowsLike, progress: Progress) -> tuple[NDArray[Any], Floats, bool]:
        """Return the neighbours' targets and weights, and whether `x` was a single row."""
        fitted = self._require_fitted()
        power = self._power(fitted.index.metric)
        rows, single = as_queries("x", x, fitted.width, fitted.columns)
        require_within("x", rows, Limits(), None)
        if fitted.scaler is not None:
            rows = fitted.scaler.transform(rows)
        found = fitted.index.query(rows, self.k, threads=self.threads, progress=progress)
        return fitted.targets[found.ids], weights_of(found.distances, power), single


class KNNClassifier(_Predictor):
    """Predicts the class with the most weight among the `k` nearest training rows.

    Parameters
    ----------
    k : int, default 5
    metric : str or Metric, default "euclidean"
    weights : {"uniform", "distance", "inverse_square"}, default "uniform"
        Each neighbour counts 1, 1/d or 1/d². Neighbours at distance 0 share all the weight.
    normalize : None, "range" or (low, high), default None
        Scale each feature's training range to [0, 1], or to [low, high].
    algorithm : str, default "auto"
        As for `Index`.
    ties : {"nearest", "lowest"}, default "nearest"
        A tied vote goes to the class with the nearest member, or to the first in `classes_`.
    threads : int, optional
        By default, as many as the environment allows.

    Examples
    --------
    >>> model = knncore.KNNClassifier(k=3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5], [8.0]]).tolist()
    ['a', 'b']
    >>> model.predict_proba([0.5]).round(2)
    array([0.67, 0.33])
    """

    _PARAMETERS = (*_Predictor._PARAMETERS, "ties")

    def __init__(
        self,
        k: int = 5,
        *,
        metric: str | Metric = "euclidean",
        weights: str = "uniform",
        normalize: str | tuple[float, float] | None = None,
        algorithm: str = "auto",
        ties: str = "nearest",
        threads: int | None = None,
    ) -> None:
        super().__init__(
            k,
            metric=metric,
            weights=weights,
            normalize=normalize,
            algorithm=algorithm,
            threads=threads,
        )
        self.ties = ties

    @property
    def classes_(self) -> NDArray[Any]:
        """The distinct labels, sorted; labels that have no order are sorted by type and repr."""
        classes = self._require_fitted(AttributeError).classes
        assert classes is not None
        return classes

    def predict(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return a label for each row of `x`; for a 1-D row, one label."""
        classes, weights, single = self._neighbours(x, progress)
        labels = self.classes_[self._vote(classes, weights, None)]
        return labels[0] if single else labels

    def predict_proba(self, x: RowsLike, *, progress: Progress = False) -> Floats:
        """Return each class's share of the vote, with a column for each of `classes_`."""
        classes, weights, single = self._neighbours(x, progress)
        size = 8 * len(classes) * len(self.classes_)
        require_memory("The probabilities", size, "Use predict, or pass the rows in batches.")
        shares = np.zeros((len(classes), len(self.classes_)))
        self._vote(classes, weights, shares)
        return shares[0] if single else shares

    def score(self, x: RowsLike, y: ArrayLike) -> float:
        """Return the share of the rows of `x` whose label in `y` is predicted."""
        classes, weights, _ = self._neighbours(x, False)
        predicted = self.classes_[self._vote(classes, weights, None)]
        return float(np.mean(predicted == as_labels(y, _rows_to_score(classes))))

    def _read_targets(self, y: Any, n_rows: int) -> tuple[Ids, NDArray[Any]]:
        choice("ties", self.ties, _TIES)
        classes, places = encode_labels(as_labels(y, n_rows))
        return places, classes

    def _vote(self, classes: Ids, weights: Floats, shares: Floats | None) -> Ids:
        to_nearest = choice("ties", self.ties, _TIES) == "nearest"
        return vote(classes, weights, len(self.classes_), to_nearest, shares)


class KNNRegressor(_Predictor):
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

    def predict(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return a float64 for each row of `x`; for a 1-D row, one number."""
        targets, weights, single = self._neighbours(x, progress)
        means = weighted_means(targets, weights)
        return means[0] if single else means

    def score(self, x: RowsLike, y: ArrayLike) -> float:
        """Return R², the share of the variance of `y` that the predictions explain."""
        targets, weights, _ = self._neighbours(x, False)
        truth = as_values(y, _rows_to_score(targets))
        predicted = weighted_means(targets, weights)
        if truth.min() == truth.max():
            return float(np.array_equal(predicted, truth))
        offsets = truth - truth.mean()
        unit = np.abs(offsets).max()  # Keeps the squares in range.
        return float(
            1 - np.square((predicted - truth) / unit).sum() / np.square(offsets / unit).sum()
        )


def _rows_to_score(targets: NDArray[Any]) -> int:
    if len(targets) == 0:
        raise ValueError("x has no rows, but a score needs at least one.")
    return len(targets)
