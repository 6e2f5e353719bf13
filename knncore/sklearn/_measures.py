"""Turns scikit-learn's way of naming a measure into ours."""

from collections.abc import Set
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import VALID_METRICS, BallTree, KDTree

from .._base.values import is_sparse
from .._items.tokens import first_items
from .._measures.catalogue import CATALOGUE, NAMES
from .._measures.metric import Metric

THEIR_NAMES = frozenset().union(*VALID_METRICS.values())
_RENAMED = {"sokalmichener": "rogerstanimoto"}


def is_only_ours(metric: Any, data: Any) -> bool:
    """Return whether scikit-learn does not know this measure, or would refuse these items."""
    if isinstance(metric, Metric):
        return True
    if isinstance(metric, str) and metric not in THEIR_NAMES:
        return True
    if metric in ("jaccard", "dice", "sokalsneath"):
        return any(isinstance(item, Set) for item in first_items(data))
    return (callable(metric) or metric == "hamming") and not _is_matrix_of_numbers(data)


def is_a_name_of_ours(metric: Any) -> bool:
    """Return whether knncore has a measure of this name, in any letter case."""
    return isinstance(metric, str) and metric.strip().lower() in NAMES


def our_metric(metric: Any, p: float | None, params: dict[str, Any] | None) -> Metric:
    """Return the measure that the constructor's arguments describe."""
    params = dict(params or {})
    if isinstance(metric, Metric):
        if params:
            raise ValueError("A Metric holds its own parameters, so metric_params must be None.")
        return metric
    if metric == "pyfunc":
        metric = params.pop("func")
    if callable(metric):
        return Metric(partial(metric, **params) if params else metric)
    name = NAMES.get(metric.strip().lower()) or _RENAMED.get(metric, metric)
    if name == "minkowski":
        params.setdefault("p", 2 if p is None else p)
    elif name in ("euclidean", "manhattan", "chebyshev"):
        params.pop("p", None)
    elif name == "mahalanobis" and "V" in params:
        params["VI"] = np.linalg.inv(params.pop("V"))
    return Metric(name, **params)


def is_only_theirs(metric: Any, params: Any, data: Any) -> bool:
    """Return whether the distances are given, or come from something that only scikit-learn has."""
    if isinstance(metric, DistanceMetric) or isinstance(data, BallTree | KDTree):
        return True
    if not isinstance(metric, str) or metric not in THEIR_NAMES or metric == "pyfunc":
        return False
    ours = NAMES.get(metric) or _RENAMED.get(metric)
    return ours is None or not set(params or ()) <= {"p", "V", *CATALOGUE[ours].parameters}


def _is_matrix_of_numbers(data: Any) -> bool:
    if is_sparse(data) or isinstance(data, BaseEstimator | BallTree | KDTree):
        return True
    try:
        array = np.asarray(data)
        if array.dtype.kind in "OUS":
            array = np.asarray(array, np.float64)
    except (TypeError, ValueError):
        return False
    return array.ndim == 2 or (array.ndim == 1 and np.asarray(data).dtype.kind in "fiub")
