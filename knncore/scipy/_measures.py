"""Turns SciPy's way of naming a measure into ours, where the two give the same values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._measures.catalogue import NAMES
from .._measures.metric import Metric, definition_of

# SciPy's other names for each measure.
_ALIASES = {
    "braycurtis": "",
    "canberra": "",
    "chebyshev": "chebychev cheby cheb ch",
    "correlation": "co",
    "cosine": "cos",
    "dice": "",
    "euclidean": "euclid eu e",
    "hamming": "matching hamm ha h",
    "jaccard": "jacc ja j",
    "jensenshannon": "js",
    "mahalanobis": "mahal mah",
    "manhattan": "cityblock cblock cb c",
    "minkowski": "pnorm mi m",
    "rogerstanimoto": "",
    "russellrao": "",
    "seuclidean": "se s",
    "sokalsneath": "",
    "sqeuclidean": "sqeuclid sqe",
    "yule": "",
}
_SHARED = {alias: name for name, others in _ALIASES.items() for alias in (name, *others.split())}
del _SHARED["manhattan"]  # SciPy lacks this name, so it takes knncore's parameters.
_ONLY_OURS = NAMES.keys() - _SHARED.keys()
_NORMS = {"manhattan": 1, "euclidean": 2}
_PARAMETERS = {"minkowski": {"p", "w"}, "seuclidean": {"V"}, "mahalanobis": {"VI"}}


def _has_zero_row(rows: NDArray[Any]) -> bool:
    return not rows.any(axis=1).all()


# Rows for which SciPy's formula gives 0 / 0.
_IS_UNDEFINED: dict[str, Callable[[NDArray[Any]], bool]] = {
    **dict.fromkeys(
        ["braycurtis", "cosine", "dice", "jensenshannon", "sokalsneath"], _has_zero_row
    ),
    "correlation": lambda rows: _has_zero_row(rows != rows[:, :1]),
}


def only_ours(metric: Any, params: dict[str, Any]) -> Metric | None:
    """Return the measure, if it is one that SciPy does not know."""
    if isinstance(metric, Metric):
        if params:
            raise TypeError(f"A Metric holds its own parameters, so it takes no {min(params)}.")
        return metric
    is_ours = isinstance(metric, str) and metric.lower() in _ONLY_OURS
    return Metric(metric, **params) if is_ours else None


def shared_metric(metric: Any, params: dict[str, Any], arrays: list[NDArray[Any]]) -> Metric | None:
    """Return the measure of ours that gives SciPy's values for these arrays, if there is one."""
    name = _SHARED.get(metric.lower()) if isinstance(metric, str) else None
    if name is None or not all(map(_is_plain_matrix, arrays)):
        return None
    params = {key: x for key, x in params.items() if x is not None or key not in ("w", "V", "VI")}
    if name in _NORMS and params.keys() == {"w"}:
        name, params = "minkowski", {"p": _NORMS[name], **params}
    if not params.keys() <= _PARAMETERS.get(name, set()):
        return None
    if name in _IS_UNDEFINED and any(map(_IS_UNDEFINED[name], arrays)):
        return None
    if name == "seuclidean" and not params:
        params["V"] = Metric(name).fit(np.vstack(arrays)).params["V"]
    if name == "mahalanobis" and not params:
        stacked = np.vstack(arrays)
        if len(stacked) <= stacked.shape[1]:
            return None
        params["VI"] = np.linalg.inv(np.atleast_2d(np.cov(stacked.T, dtype=np.float64)))
    ours = Metric(name, **params)
    if any(np.ndim(params.get(key, [0])) != 1 for key in ("w", "V")):
        return None
    if name == "seuclidean" and min(ours.params["V"]) == 0:
        return None
    if name == "mahalanobis" and _is_ill_conditioned(ours.params["VI"]):
        return None
    is_boolean = definition_of(ours).kinds[0] == "Bits"
    return None if is_boolean and not all(map(_is_zeros_and_ones, arrays)) else ours


def _is_ill_conditioned(matrix: NDArray[Any]) -> bool:
    """Return whether rounding could decide the result, in whatever units the columns are."""
    scales = np.sqrt(matrix.diagonal())
    return not scales.all() or bool(np.linalg.cond(matrix / scales / scales[:, None]) > 1e8)


def _is_plain_matrix(array: NDArray[Any]) -> bool:
    return array.ndim == 2 and array.size > 0 and array.dtype.kind in "biuf" and array.itemsize <= 8


def _is_zeros_and_ones(array: NDArray[Any]) -> bool:
    return array.dtype == bool or bool(((array == 0) | (array == 1)).all())
