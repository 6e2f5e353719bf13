"""Metadata routing and named features as scikit-learn has them, importing it only when asked."""

import inspect
import sys
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.types import Columns, Floats
from .settable import Settable

Self = TypeVar("Self", bound="Estimator")


class Estimator(Settable):
    """Has settings beside its parameters. They are plain values, and a clone inherits them."""

    _requests: dict[str, dict[str, Any]] | None = None  # By method, then by argument.
    _output: str | None = None

    def get_metadata_routing(self) -> Any:
        """Return which arguments scikit-learn's tools are to pass on to each method."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            given = (self._requests or {}).get(method, {})
            for name in self._metadata(method):
                getattr(routing, method).add_request(param=name, alias=given.get(name))
        return routing

    _get_default_requests = get_metadata_routing  # What scikit-learn 1.6's default scorer calls.

    def __sklearn_clone__(self: Self) -> Self:
        from sklearn.base import clone

        twin = type(self)(**clone(self.get_params(deep=False), safe=False))
        vars(twin).update({n: v for n, v in vars(self).items() if n in ("_requests", "_output")})
        return twin

    def _metadata(self, method: str) -> list[str]:
        """Return the names of a method's arguments after the rows and the targets."""
        if not hasattr(self, method):
            return []
        after = list(inspect.signature(getattr(self, method)).parameters.values())[2:]
        return [one.name for one in after if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]


class Supervised(Estimator):
    """Lets users say which metadata its methods want."""

    def set_fit_request(self: Self, **requests: bool | str | None) -> Self:
        """Say which arguments of `fit` scikit-learn's metadata routing is to pass on.

        Parameters
        ----------
        **requests : bool, str or None
            For an argument such as `sample_weight`: True to get it, False not to, the name under
            which it is given, or None, the default, to make giving it an error.

        Examples
        --------
        >>> import sklearn
        >>> with sklearn.config_context(enable_metadata_routing=True):
        ...     model = knncore.KNNRegressor().set_fit_request(sample_weight=True)
        >>> model.get_metadata_routing().consumes("fit", ["sample_weight", "groups"])
        {'sample_weight'}
        """
        return _requested(self, "fit", requests)

    def set_partial_fit_request(self: Self, **requests: bool | str | None) -> Self:
        """Do for `partial_fit` what `set_fit_request` does for `fit`."""
        return _requested(self, "partial_fit", requests)

    def set_score_request(self: Self, **requests: bool | str | None) -> Self:
        """Do for `score` what `set_fit_request` does for `fit`."""
        return _requested(self, "score", requests)


def feature_names(columns: Columns) -> NDArray[np.object_]:
    """Return `feature_names_in_`, which exists only if all columns are named by strings."""
    if not columns or not all(isinstance(name, str) for name in columns):
        raise AttributeError("feature_names_in_ needs a fit to columns that are named by strings.")
    return np.array(columns, object)


def as_output(transformer: Any, rows: Floats, given: Any) -> Any:
    """Return transformed rows in the container that `set_output` or scikit-learn's config names."""
    # If scikit-learn is not imported, nobody has configured it.
    config: dict[str, Any] = getattr(sys.modules.get("sklearn"), "get_config", dict)()
    output = transformer._output or config.get("transform_output", "default")
    if output == "default" or rows.ndim == 1:
        return rows
    names = transformer.get_feature_names_out()
    if output == "polars":
        import polars

        return polars.DataFrame(rows, names.tolist(), orient="row")
    if output != "pandas":
        raise ValueError(
            f"The output is {output!r:.80}, but must be 'default', 'pandas' or 'polars'."
        )
    import pandas  # type: ignore[import-untyped]

    index = given.index if isinstance(given, pandas.DataFrame) else None
    return pandas.DataFrame(rows, index, names, copy=False)


def _requested(estimator: Self, method: str, requests: dict[str, Any]) -> Self:
    from sklearn import get_config
    from sklearn.utils.metadata_routing import UNCHANGED

    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            f"set_{method}_request needs metadata routing. Turn it on with "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    routing = getattr(estimator.get_metadata_routing(), method)
    for name, alias in requests.items():
        if name not in (known := estimator._metadata(method)):
            raise TypeError(f"{method} has no argument {name!r:.80}. It takes {', '.join(known)}.")
        if alias != UNCHANGED:
            routing.add_request(param=name, alias=alias)
    # A new dict, since clones share the old one.
    estimator._requests = (estimator._requests or {}) | {method: dict(routing.requests)}
    return estimator
