"""Puts features on a common scale."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ._frames import columns_of
from ._numbers import place_of, stretches
from ._pickling import require_readable, stamped
from ._rows import Limits, as_queries, as_rows, require_within
from ._types import Floats, RowsLike

_LIMITS = Limits("scaling", largest=1e300)


class RangeScaler:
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
            raise TypeError(f"low and high are {low!r} and {high!r}, but must be numbers.")
        self.low, self.high = float(low), float(high)
        if not 0 < self.high - self.low < math.inf:
            raise ValueError(f"low and high are {low} and {high}, but must be finite and ascend.")

    def fit(self, x: RowsLike, y: object = None) -> "RangeScaler":
        """Learn each feature's range from `x`, of shape (n_rows, n_features); `y` is ignored."""
        return self._fit(x, False)

    def _fit(self, x: RowsLike, has_gaps: bool) -> "RangeScaler":
        rows = as_rows("x", x)
        if len(rows) == 0:
            raise ValueError("x has no rows, but a range needs at least one.")
        require_within("x", rows, _LIMITS._replace(has_gaps=has_gaps), 1)
        least, greatest = (
            np.nan_to_num(pick.reduce([pick.reduce(rows[some]) for some in stretches(rows)]))
            for pick in (np.fmin, np.fmax)
        )
        self.minimum_, self.maximum_ = least.astype(np.float64), greatest.astype(np.float64)
        self._columns = columns_of(x)
        return self

    def transform(self, x: RowsLike) -> Floats:
        """Return the scaled rows as float64; for a 1-D row, one row."""
        return self._transform(x, False)

    def _transform(self, x: RowsLike, has_gaps: bool) -> Floats:
        self._require_fitted()
        return self._map(x, self.minimum_, self.maximum_, self.low, self.high, has_gaps)

    def fit_transform(self, x: RowsLike, y: object = None) -> Floats:
        """Learn the ranges of `x`, and return it scaled."""
        return self.fit(x).transform(x)

    def inverse_transform(self, x: RowsLike) -> Floats:
        """Return scaled rows in their original units."""
        self._require_fitted()
        return self._map(x, self.low, self.high, self.minimum_, self.maximum_)

    def __repr__(self) -> str:
        return f"RangeScaler(low={self.low}, high={self.high})"

    def __getstate__(self) -> dict[str, Any]:
        fitted = hasattr(self, "minimum_")
        ranges = (self.minimum_, self.maximum_, self._columns) if fitted else None
        return stamped(low=self.low, high=self.high, ranges=ranges)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        self.low, self.high = state["low"], state["high"]
        if state["ranges"] is not None:
            self.minimum_, self.maximum_, self._columns = state["ranges"]

    def _require_fitted(self) -> None:
        if not hasattr(self, "minimum_"):
            raise ValueError("This RangeScaler is not fitted yet. Call fit first.")

    def _map(
        self,
        x: RowsLike,
        start: Any,
        end: Any,
        new_start: Any,
        new_end: Any,
        has_gaps: bool = False,
    ) -> Floats:
        rows, single = as_queries("x", x, len(self.minimum_), self._columns)
        require_within("x", rows, _LIMITS._replace(has_gaps=has_gaps), 1)
        # Dividing by infinity sends a constant feature to the new start.
        span = np.where(end > start, end - start, np.inf)
        mapped = np.empty(rows.shape)
        for some in stretches(rows):
            with np.errstate(over="ignore", invalid="ignore"):
                shares = (rows[some].astype(np.float64) - start) / span
                mapped[some] = shares * (new_end - new_start) + new_start
            np.copyto(mapped[some], new_end, where=shares == 1)  # The sum may round past it.
            if not (finite := np.isfinite(mapped[some]) | np.isnan(rows[some])).all():
                flat = some.start * rows.shape[1] + int(finite.argmin())
                raise ValueError(
                    f"x has {rows.flat[flat]} {place_of(flat, rows.shape)}, which is so far "
                    "outside the fitted range that scaling it overflows float64."
                )
        return mapped[0] if single else mapped
