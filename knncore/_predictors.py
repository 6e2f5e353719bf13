"""k-nearest-neighbour classification and regression."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import checked_k, checked_threads, choice, require_memory
from ._index import Index
from ._kernels.search import find
from ._kernels.vote import vote, weighted_means, weights_of
from ._metric import Metric, MetricLike, as_metric
from ._pickling import require_readable, stamped
from ._progress import share_of, with_progress
from ._queries import sources_for
from ._scaling import RangeScaler
from ._targets import as_labels, as_values, encode_labels
from ._types import Floats, Ids, Progress, Report, RowsLike

_POWERS = {"uniform": 0, "distance": 1, "inverse_square": 2}
_TIES = ("nearest", "lowest")
_VALUES_PER_BATCH = 1 << 21

Self = TypeVar("Self", bound="_Predictor")


class _Fitted(NamedTuple):
    index: Index  # type: ignore[assignment]
    scaler: RangeScaler | None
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
        metric: MetricLike = "euclidean",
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
        if scaler is not None:
            require_scalable(metric)
            x = scaler._fit(x, metric.name == "nan_euclidean")._transform(x, True)
        index = Index.__new__(Index)
        index._build("x", x, metric, self.algorithm, None, scaler is None, self.threads, progress)
        checked_k(self.k, len(index))
        self._fitted = _Fitted(index, scaler, *self._read_targets(y, len(index)))
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` saw."""
        width = self._require_fitted(AttributeError).index._store.latest.scheme.kind.n_features
        if width is None:
            raise AttributeError("The items that this model was fitted to have no columns.")
        return width

    def __repr__(self) -> str:
        given = (f"{name}={getattr(self, name)!r}" for name in self._PARAMETERS)
        return f"{type(self).__name__}({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_fitted"}
        return stamped(attributes=attributes, fitted=self._fitted and self._fitted._asdict())

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        vars(self).update(state["attributes"])
        fitted = state["fitted"]
        self._fitted = fitted and _Fitted(*(fitted[name] for name in _Fitted._fields))
        if fitted and state["format"] == 1 and fitted["columns"]:
            name_columns(fitted["scaler"] or fitted["index"], fitted["columns"])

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

    def _predict(
        self,
        x: RowsLike,
        progress: Progress,
        decide: Callable[[NDArray[Any], Floats], NDArray[Any]],
        dtype: type[np.generic],
        shape: tuple[int, ...] = (),
    ) -> Any:
        """Apply `decide` to the neighbours' targets and weights; it gives `shape` for each row."""
        fitted = self._require_fitted()
        power, k = self._power(fitted.index.metric), checked_k(self.k, len(fitted.index))
        store, threads = fitted.index._store, checked_threads(self.threads)
        x = x if fitted.scaler is None else fitted.scaler._transform(x, True)
        snapshot, rows, single = store.ask("x", x, threads)
        kernel, sources = store.planner.recipe.kernel, sources_for(k, snapshot, store.planner)
        size = 8 * len(rows) * math.prod(shape)
        require_memory("The result", size, "Pass the rows in batches.")
        result = np.empty((len(rows), *shape), dtype)
        step = max(_VALUES_PER_BATCH // max(k, 1, *shape), 1)

        def work(report: Report) -> None:
            for first in range(0, len(rows), step):
                some = rows[first : first + step]
                part = share_of(report, first, len(some), len(rows))
                distances, ids, _ = find(kernel, sources, some, None, k, None, threads, part)
                _require_votes(distances, first, power)
                result[first : first + step] = decide(
                    fitted.targets[ids], weights_of(distances, power)
                )

        with_progress(progress, len(rows), "row", work)
        return result[0] if single else result


class KNNClassifier(_Predictor):
    """Predicts the class with the most weight among the `k` nearest training rows.

    Parameters
    ----------
    k : int, default 5
    metric : str, Metric or callable, default "euclidean"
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
        metric: MetricLike = "euclidean",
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
        winners = self._predict(x, progress, self._vote, np.int64)
        return self.classes_[winners]

    def predict_proba(self, x: RowsLike, *, progress: Progress = False) -> Floats:
        """Return each class's share of the vote, with a column for each of `classes_`."""
        self._require_fitted()
        shares: Floats = self._predict(x, progress, self._shares, np.float64, self.classes_.shape)
        return shares

    def score(self, x: RowsLike, y: ArrayLike) -> float:
        """Return the share of the rows of `x` whose label in `y` is predicted."""
        winners = np.atleast_1d(self._predict(x, False, self._vote, np.int64))
        truth = as_labels(y, _rows_to_score(winners))
        if {isinstance(label, str) for label in self.classes_} == {not isinstance(truth[0], str)}:
            raise TypeError(
                f"y has labels like {truth[0]!r}, but the classes are {self.classes_!r}."
            )
        return float(np.mean(self.classes_[winners] == truth))

    def _read_targets(self, y: Any, n_rows: int) -> tuple[Ids, NDArray[Any]]:
        choice("ties", self.ties, _TIES)
        classes, places = encode_labels(as_labels(y, n_rows))
        return places, classes

    def _shares(self, classes: Ids, weights: Floats) -> Floats:
        shares = np.zeros((len(classes), len(self.classes_)))
        self._vote(classes, weights, shares)
        return shares

    def _vote(self, classes: Ids, weights: Floats, shares: Floats | None = None) -> Ids:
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
        return self._predict(x, progress, weighted_means, np.float64)

    def score(self, x: RowsLike, y: ArrayLike) -> float:
        """Return R², the share of the variance of `y` that the predictions explain."""
        predicted = np.atleast_1d(self.predict(x))
        truth = as_values(y, _rows_to_score(predicted))
        if truth.min() == truth.max():
            return float(np.array_equal(predicted, truth))
        offsets = truth - truth.mean()
        unit = np.abs(offsets).max()  # Keeps the squares in range.
        return float(
            1 - np.square((predicted - truth) / unit).sum() / np.square(offsets / unit).sum()
        )


def require_scalable(metric: Metric) -> None:
    """Refuse to scale what is no row of plain numbers."""
    definition = metric._definition
    if definition.entry.meanings or definition.kind_of(None).label not in ("numbers", "objects"):
        raise ValueError(
            f"normalize scales rows of plain numbers, which {metric.name} does not take. "
            "Pass normalize=None."
        )


def name_columns(holder: RangeScaler | Index, columns: Any) -> None:
    """Hand on the names that a predictor of pickle format 1 kept itself."""
    if isinstance(holder, RangeScaler):
        holder._columns = columns
    else:
        state = holder.__getstate__()
        holder.__setstate__(state | {"items": state["items"] | {"columns": columns}})


def _require_votes(distances: Floats, first: int, power: int) -> None:
    nearest = distances[:, 0]
    if (nearest == np.inf).any():
        raise ValueError(
            f"Row {first + nearest.argmax()} of x is infinitely far from every training row, so no "
            "neighbour has a vote. Leave it out, or fill its gaps in."
        )
    if power and (nearest < 0).any():
        raise ValueError(f"metric gave {nearest.min()}, but weights need distances of 0 or more.")


def _rows_to_score(targets: NDArray[Any]) -> int:
    if len(targets) == 0:
        raise ValueError("x has no rows, but a score needs at least one.")
    return len(targets)
