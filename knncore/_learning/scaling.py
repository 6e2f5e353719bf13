"""Puts features on a common scale."""

import math
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import choice
from .._base.pickling import require_readable, stamped
from .._base.public import public
from .._base.types import Columns, Floats, Matrix, Normalize, RowsLike
from .._items.frames import columns_of
from .._items.numbers import place_of, slices_of
from .._items.rows import ValueRange, as_queries, as_rows, require_within
from .._measures.metric import Metric, definition_of, takes_missing
from .._measures.statistics import ExactSums, Extremes, Fitter, Sample, sum_offsets, sum_squares
from .protocols import Estimator, as_output, feature_names

_RANGE = ValueRange("scaling", largest=1e300)


class Scaling(NamedTuple):
    """Maps each feature's `start` to `low`, and `start + span` to `high`."""

    start: Floats
    span: Floats
    low: Any
    high: Any
    columns: Columns

    def apply(self, name: str, x: RowsLike, with_missing: bool = True) -> Floats:
        """Return the scaled rows; for a 1-D row, one row."""
        rows, single = as_queries(name, x, len(self.start), self.columns, with_missing)
        require_within(name, rows, _RANGE._replace(with_missing=with_missing), 1)
        span = np.where(self.span > 0, self.span, np.inf)  # Sends a constant feature to `low`.
        mapped = np.empty(rows.shape)
        for some in slices_of(rows):
            with np.errstate(over="ignore", invalid="ignore"):
                shares = (rows[some] - self.start) / span
                mapped[some] = shares * (self.high - self.low) + self.low
            np.copyto(mapped[some], self.high, where=shares == 1)  # The sum may round past it.
            if not (finite := np.isfinite(mapped[some]) | np.isnan(rows[some])).all():
                flat = some.start * rows.shape[1] + int(finite.argmin())
                raise ValueError(
                    f"{name} has {rows.flat[flat]} {place_of(flat, rows.shape)}, which is so far "
                    "outside the fitted range that scaling it overflows float64."
                )
        return mapped[0] if single else mapped

    def factors(self) -> Floats:
        """Return what it multiplies each column's differences by."""
        return np.asarray((self.high - self.low) / np.where(self.span > 0, self.span, np.inf))

    def undo(self, scaled: Floats) -> Floats:
        """Return scaled rows in their own units."""
        return np.asarray((scaled - self.low) / (self.high - self.low) * self.span + self.start)


@public
class RangeScaler(Estimator):
    """Maps each feature's range in the fitted rows to ``[low, high]``.

    A constant feature maps to `low`. Values outside the fitted range are not clipped.

    Parameters
    ----------
    low, high : float, default 0.0 and 1.0

    Attributes
    ----------
    minimum_, maximum_ : ndarray of float64, shape (n_features,)

    Examples
    --------
    >>> knncore.RangeScaler().fit([[10, 7], [30, 7]]).transform([[15, 7], [50, 8]])
    array([[0.25, 0.  ],
           [2.  , 0.  ]])
    """

    low: float
    high: float
    minimum_: Floats
    maximum_: Floats

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        if not all(isinstance(end, Real) for end in (low, high)):
            raise TypeError(f"low and high are {low!r:.80} and {high!r:.80}, but must be numbers.")
        self.low, self.high = float(low), float(high)
        if not 0 < self.high - self.low < math.inf:
            raise ValueError(f"low and high are {low} and {high}, but must be finite and ascend.")

    def fit(self, x: RowsLike, y: object = None) -> "RangeScaler":
        """Learn each feature's range from `x`, of shape (n_rows, n_features); `y` is ignored."""
        self.minimum_, self.maximum_ = Extremes.of(rows_to_learn_from("x", x, False)).ends
        self._columns = columns_of(x)
        return self

    def transform(self, x: RowsLike) -> Any:
        """Return the scaled rows as float64; for a 1-D row, one row. See also `set_output`."""
        return as_output(self, scaling_of(self).apply("x", x, False), x)

    def fit_transform(self, x: RowsLike, y: object = None) -> Any:
        """Learn the ranges of `x`, and return it scaled."""
        return self.fit(x).transform(x)

    def inverse_transform(self, x: RowsLike) -> Floats:
        """Return scaled rows in their original units."""
        ahead = scaling_of(self)
        start = np.full(len(ahead.start), self.low)
        # Where the fitted columns' names are not all strings, `transform` makes names up.
        is_renamed = not hasattr(self, "feature_names_in_") and columns_of(x) == tuple(
            f"x{j}" for j in range(len(start))
        )
        columns = None if is_renamed else ahead.columns
        back = Scaling(start, self.high - start, self.minimum_, self.maximum_, columns)
        return back.apply("x", x, False)

    def set_output(self, *, transform: str | None = None) -> "RangeScaler":
        """Choose what `transform` returns for a matrix, as in scikit-learn.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            Until this is set, scikit-learn's `transform_output` decides. None changes nothing.

        Examples
        --------
        >>> knncore.RangeScaler().set_output(transform="pandas").fit_transform([[10], [30]])
            x0
        0  0.0
        1  1.0
        """
        if transform is not None:
            self._output = choice("transform", transform, ("default", "pandas", "polars"))
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the scaled columns: those that came in, or else x0, x1..."""
        from sklearn.base import OneToOneFeatureMixin

        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` saw."""
        return len(scaling_of(self, AttributeError).start)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns that `fit` saw, if they are all strings."""
        return feature_names(scaling_of(self, AttributeError).columns)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), transformer_tags=TransformerTags())

    def __getstate__(self) -> dict[str, Any]:
        fitted = hasattr(self, "minimum_")
        ranges = (self.minimum_, self.maximum_, self._columns) if fitted else None
        return stamped(low=self.low, high=self.high, ranges=ranges, output=self._output)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        self.low, self.high = state["low"], state["high"]
        self._output = state.get("output")
        if state["ranges"] is not None:
            self.minimum_, self.maximum_, self._columns = state["ranges"]


def scaling_of(scaler: RangeScaler, error: type[Exception] = ValueError) -> Scaling:
    """Return what a scaler has learned."""
    if not hasattr(scaler, "minimum_"):
        raise error("This RangeScaler is not fitted yet. Call fit first.")
    span = scaler.maximum_ - scaler.minimum_
    return Scaling(scaler.minimum_, span, scaler.low, scaler.high, scaler._columns)


def learn_scaling(normalize: Normalize, metric: Metric, name: str, x: RowsLike) -> Scaling | None:
    """Return what a `normalize` argument asks for."""
    if normalize is None:
        return None
    fitter, rows = scaling_fitter(normalize, metric), _some_rows(name, x, takes_missing(metric))
    return cast(Scaling, fitter.knowing(columns_of(x)).learn(Sample(name, None, rows).summary))


def scaling_fitter(normalize: Normalize, metric: Metric) -> Fitter:
    """Return how a scaling is learned. It has yet to be told the columns' names."""
    ends: Any = normalize
    if isinstance(normalize, str):
        ends = (0, 1) if choice("normalize", normalize, ("range", "standard")) == "range" else None
    elif np.shape(ends) != (2,):
        raise ValueError(
            f"normalize is {normalize!r:.80}, but must be None, 'range', 'standard' or a pair "
            "(low, high)."
        )
    definition = definition_of(metric)
    if definition.meanings or definition.kind_of(None, metric.params).label not in (
        "numbers",
        "objects",
    ):
        raise ValueError(
            f"normalize scales rows of plain numbers, which {metric.name} does not take. "
            "Pass normalize=None."
        )
    value_range = _RANGE._replace(with_missing=takes_missing(metric))

    def extremes_of(sample: Sample) -> Extremes:
        require_within(sample.name, sample.rows, value_range, sample.threads)
        return Extremes.of(sample.rows)

    if ends is None:
        return Fitter((extremes_of, sum_offsets, sum_squares), _to_deviations)
    return Fitter((extremes_of,), partial(_to_range, RangeScaler(*ends)))


def deviations(rows: Matrix) -> Floats:
    """Return each column's standard deviation, leaving NaN out."""
    sample, extremes = Sample("x", None, rows), Extremes.of(rows)
    offsets = sum_offsets(sample, extremes)
    return _to_deviations(None, extremes, offsets, sum_squares(sample, extremes, offsets)).span


def rows_to_learn_from(name: str, x: RowsLike, with_missing: bool) -> Matrix:
    """Return at least one checked row."""
    rows = _some_rows(name, x, with_missing)
    require_within(name, rows, _RANGE._replace(with_missing=with_missing), 1)
    return rows


def _some_rows(name: str, x: RowsLike, with_missing: bool) -> Matrix:
    rows = as_rows(name, x, with_missing=with_missing)
    if len(rows) == 0:
        raise ValueError(f"{name} has no rows, but a scale is learned from at least one.")
    return rows


def _to_range(target: RangeScaler, columns: Columns, extremes: Extremes) -> Scaling:
    least, greatest = extremes.ends
    return Scaling(least, greatest - least, target.low, target.high, columns)


def _to_deviations(
    columns: Columns, extremes: Extremes, offsets: ExactSums, squares: ExactSums
) -> Scaling:
    spreads = np.sqrt(squares.value / np.maximum(extremes.counts, 1)) * extremes.unit
    return Scaling(extremes.mean(offsets), spreads, 0.0, 1.0, columns)
