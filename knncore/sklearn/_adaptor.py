"""Puts an Index behind scikit-learn's classes, which go on checking arguments and targets."""

import warnings
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.public import in_default_float_state
from .._base.values import is_sparse
from .._index.index import Index, index_of, store_of
from .._index.store import Store
from .._learning.voting import checked_falloff
from .._measures.metric import Metric, definition_of, takes_missing
from ._measures import is_a_name_of_ours, is_only_ours, is_only_theirs, our_metric

_TREES = {"ball_tree": BallTree, "kd_tree": KDTree}


class Adaptor:
    """Comes before one of scikit-learn's estimators among the base classes."""

    _index: Index | None  # None where there is nothing for us to measure.
    _reads_items: bool  # Whether knncore alone reads and checks X.
    _fit_method: str
    _fit_X: Any
    algorithm: str
    leaf_size: int
    metric: Any
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    n_samples_fit_: int
    p: float | None

    def __getattr__(self, name: str) -> Any:
        """Build `_tree` only if scikit-learn's own code asks for it."""
        if name != "_tree" or "_fit_method" not in vars(self):
            return object.__getattribute__(self, name)  # For its error, which may say why.
        tree, params = _TREES.get(self._fit_method), self.effective_metric_params_
        return tree and tree(self._fit_X, self.leaf_size, metric=self.effective_metric_, **params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan |= takes_missing(self.metric)
        return tags

    def _validate_params(self) -> None:
        twin = self._twin(metric="euclidean") if is_a_name_of_ours(self.metric) else self
        if isinstance(twin.metric, str) and len(twin.metric) > 80:  # The error quotes it.
            twin = self._twin(metric=f"{self.metric:.80}...")
        super(Adaptor, twin)._validate_params()  # type: ignore[misc]

    @in_default_float_state
    def _fit(self, X: Any, y: Any = None) -> Any:
        """Fit a twin, so that a failure leaves this one as it was."""
        twin = self._twin(_index=None, _reads_items=is_only_ours(self.metric, X))
        if is_only_theirs(self.metric, self.metric_params, X):
            super(Adaptor, twin)._fit(X, y)  # type: ignore[misc]
        elif twin._reads_items:
            twin._fit_items(X, y)
        else:
            twin._fit_numbers(X, y)
        vars(self).clear()
        vars(self).update(vars(twin))
        return self

    def _fit_numbers(self, X: Any, y: Any) -> None:
        # A tree of one leaf makes all of scikit-learn's checks, and costs next to nothing.
        changes: dict[str, Any] = {"leaf_size": 1 << 30}
        if self.metric in ("seuclidean", "mahalanobis") and not self.metric_params:
            changes["algorithm"] = "brute"  # Its trees cannot learn their parameters.
        self._fit_theirs(X, y, changes)
        if self.metric == "haversine" and self._fit_X.shape[1] != 2:
            return  # scikit-learn refuses this at the first query.
        # scikit-learn takes over a fitted estimator's tree, and with it that one's measure.
        model = X if isinstance(X, BaseEstimator) and X._fit_method in _TREES else self
        metric = our_metric(model.effective_metric_, model.p, model.effective_metric_params_)
        rows = self._fit_X if is_sparse(self._fit_X) else np.asarray(self._fit_X)
        snapshot = store_of(self._build(_for(metric, rows), metric)).latest
        # Where our copy can stand for the caller's array, a pickle need not hold both.
        if snapshot.measure.kind.label == "numbers" and snapshot.dtype == rows.dtype:
            rows = snapshot.segments[0].rows
        self._fit_X = rows

    def _fit_items(self, X: Any, y: Any) -> None:
        index = self._build(X, our_metric(self.metric, self.p, self.metric_params))
        stand_in = np.zeros((len(index), 1))
        changes = {"metric": "euclidean", "metric_params": None, "algorithm": "brute"}
        self._fit_theirs(stand_in, y, changes)
        del self.n_features_in_
        validate_data(self, X, skip_check_array=True, **({} if y is None else {"y": y}))
        if store_of(index).latest.measure.kind.n_features is None:
            vars(self).pop("n_features_in_", None)
        self._fit_X = X
        self.effective_metric_ = index.metric
        self.effective_metric_params_: dict[str, Any] = {}

    def _fit_theirs(self, X: Any, y: Any, changes: dict[str, Any]) -> None:
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        super()._fit(X, y)  # type: ignore[misc]
        vars(self).update(before)
        del self._tree

    def _build(self, X: Any, metric: Metric) -> Index:
        checked_falloff(getattr(self, "weights", None) or "uniform", metric)
        self._index = index_of(Store.of("X", X, metric, "auto", self._threads()))
        return self._index

    def _refuses(self, X: Any) -> bool:
        """Return whether scikit-learn would refuse sparse queries, because it uses a tree."""
        return self._fit_method != "brute" and is_sparse(X)

    def _reads_a_graph(self, X: Any) -> bool:
        """Return whether the queries' distances are given in a sparse matrix."""
        return self.metric == "precomputed" and is_sparse(self._fit_X if X is None else X)

    def _checked(self, X: Any, metric: Metric) -> Any:
        """Return queries as the index takes them."""
        if self._reads_items:
            return X
        finite = "allow-nan" if get_tags(self).input_tags.allow_nan else True
        options = {"accept_sparse": "csr", "order": "C", "ensure_all_finite": finite}
        rows = validate_data(self, X, reset=False, **options)
        converts = self._fit_method == "brute" and self.metric in PAIRWISE_BOOLEAN_FUNCTIONS
        if converts and not rows.dtype == self._fit_X.dtype == bool:
            message = f"Data was converted to boolean for metric {self.metric}"
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        return _for(metric, rows)

    def _as_batch(self, X: Any) -> Any:
        """List a single item, whose parts scikit-learn would count as queries."""
        if (index := self._fitted_index()) is None or X is None or not self._reads_items:
            return X
        measure = store_of(index).latest.measure
        return measure.kind.listed("X", X) if measure.read("X", X, 1)[1] else X

    def _fitted_index(self) -> Index | None:
        check_is_fitted(self)
        return self._index

    def _threads(self) -> int | None:
        return None if self.n_jobs in (None, -1) else int(effective_n_jobs(self.n_jobs))

    def _twin(self, **changes: Any) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **changes)
        return twin


def _for(metric: Metric, rows: Any) -> Any:
    """Convert as scikit-learn does. A callable gets floats, since small integers would wrap."""
    if metric.name == "callable" and rows.dtype.kind != "f":
        return rows.astype(np.float64)
    return rows != 0 if definition_of(metric).kinds[0] == "Bits" else rows
