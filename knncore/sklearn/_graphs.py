"""The graph functions: scikit-learn's own, handed one of our fitted estimators."""

from collections.abc import Callable
from copy import copy
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.neighbors import kneighbors_graph as their_kneighbors_graph
from sklearn.neighbors import radius_neighbors_graph as their_radius_neighbors_graph

from ._estimators import NearestNeighbors
from ._measures import THEIR_NAMES, is_a_name_of_ours


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the sparse graph from each row to its `n_neighbors` nearest.

    Its interface is that of `sklearn.neighbors.kneighbors_graph`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> knncore.sklearn.kneighbors_graph([[0], [1], [5]], 1, mode="distance").toarray()[2]
    array([0., 4., 0.])
    """
    search = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    return _graph(their_kneighbors_graph, X, mode, include_self, n_neighbors=n_neighbors, **search)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the sparse graph from each row to those within `radius`.

    Its interface is that of `sklearn.neighbors.radius_neighbors_graph`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> knncore.sklearn.radius_neighbors_graph([[0], [1], [5]], 2).toarray()[0]
    array([0., 1., 0.])
    """
    search = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    return _graph(their_radius_neighbors_graph, X, mode, include_self, radius=radius, **search)


def _graph(theirs: Callable[..., Any], X: Any, mode: str, include_self: Any, **search: Any) -> Any:
    model = X if isinstance(X, BaseEstimator) else NearestNeighbors(**search).fit(X)
    metric = search["metric"]
    if is_a_name_of_ours(metric) and metric not in THEIR_NAMES and model.metric == metric:
        # scikit-learn would refuse the name, which a fitted estimator no longer needs.
        model = copy(model)
        model.metric = search["metric"] = "minkowski"
    return theirs(model, mode=mode, include_self=include_self, **search)
