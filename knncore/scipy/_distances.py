"""SciPy's cdist and pdist. SciPy itself computes what only it defines, and raises its errors."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist as their_cdist
from scipy.spatial.distance import pdist as their_pdist

from .._base.arguments import require_memory
from .._base.types import Floats
from .._kernels.distances.matrix import fill_pairwise
from .._measures.distances import pairwise
from .._measures.metric import Metric, read_first
from ._measures import only_ours, shared_metric


def cdist(XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> Any:
    """Compute the distance from every row of `XA` to every row of `XB`.

    Its interface is that of `scipy.spatial.distance.cdist`. See docs/drop-in-differences.md.

    Parameters
    ----------
    XA, XB : array-like of shape (n_a, n_features) and (n_b, n_features)
    metric : str, callable or Metric, default "euclidean"
        One of SciPy's, or any of knncore's, with the items that it takes.
    out : ndarray of float64, shape (n_a, n_b), optional
    **kwargs
        The measure's parameters, such as `p`, `w`, `V` and `VI`.

    Returns
    -------
    ndarray of shape (n_a, n_b)

    Examples
    --------
    >>> knncore.scipy.cdist([[0, 0], [3, 4]], [[0, 0], [6, 8]], "cityblock")
    array([[ 0., 14.],
           [ 7.,  7.]])
    """
    return _computed(_rectangle, their_cdist, [XA, XB], metric, out, kwargs)


def pdist(X: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> Any:
    """Compute the distance of each pair of rows i < j, in the order (0, 1), (0, 2)... (1, 2)...

    Its interface is that of `scipy.spatial.distance.pdist`. See docs/drop-in-differences.md.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
    metric, out, **kwargs
        As for `cdist`.

    Returns
    -------
    ndarray of shape (n * (n - 1) // 2,)

    Examples
    --------
    >>> knncore.scipy.pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    >>> knncore.scipy.pdist(["cat", "cart", "dog"], "levenshtein")
    array([1., 3., 4.])
    """
    return _computed(_condensed, their_pdist, [X], metric, out, kwargs)


def _computed(
    ours: Callable[..., Floats],
    theirs: Callable[..., Any],
    inputs: list[Any],
    metric: Any,
    out: Any,
    params: dict[str, Any],
) -> Any:
    if own := only_ours(metric, params):
        return ours(*inputs, own, out)
    with suppress(TypeError, ValueError):  # SciPy then gives its NaN, or says what is wrong.
        arrays = [np.asarray(given) for given in inputs]
        if shared := shared_metric(metric, params, arrays):
            return ours(*arrays, shared, out)
    return theirs(*inputs, metric, out=out, **params)


def _rectangle(a: Any, b: Any, metric: Metric, out: Any) -> Floats:
    _require_contiguous(out)
    return np.atleast_2d(pairwise(a, b, metric=metric, out=out))


def _condensed(data: Any, metric: Metric, out: Floats | None) -> Floats:
    measure, rows = read_first(metric, "X", data, copy=out is not None, threads=None)
    size = len(rows) * (len(rows) - 1) // 2
    _require_contiguous(out)
    if out is None:
        require_memory(f"{size:,} distances", 8 * size, "Use Index.query_pairs for the near ones.")
        out = np.empty(size)
    elif out.shape != (size,):
        raise ValueError(f"out has shape {out.shape}, but the result has shape {(size,)}.")
    fill_pairwise(measure.kernel, rows, rows, out, None, None, condensed=True)
    return out


def _require_contiguous(out: Any) -> None:
    if out is None or (isinstance(out, np.ndarray) and out.dtype == "f8" and out.flags.carray):
        return
    raise ValueError("out must be a writeable, C-contiguous float64 array.")
