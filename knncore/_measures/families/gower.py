"""Gower's distance between rows of a mixed table."""

import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.types import Floats
from ..._items.rows import ValueRange
from ..._kernels.distances.kernel import Kernel
from ..measure import Measure
from ..parameters import Range
from ..statistics import Extremes, Fitter, Sample
from .common import for_each_column

if TYPE_CHECKING:
    from ..._items.kinds.tables import Tables

_MICROSECOND = datetime.timedelta(microseconds=1)
# With ranges from 1e-100 and weights up to 1e60, every sum stays finite.
_RANGE = ValueRange("gower", largest=1e100, with_missing=True)


def gower(
    width: int, weights: tuple[float, ...] | None, ranges: tuple[Range, ...], **_: Any
) -> Measure:
    """Give each column its weight and its span."""
    given, spans = for_each_column("weights", weights or 1.0, width), spans_of(width, ranges)
    return Measure(Kernel("gower", weights=given, spans=spans, cost=5), _RANGE)


def spans_of(width: int, ranges: tuple[Range, ...]) -> Floats:
    """Return the ranges as csrc/distances/measures.h wants them."""
    sizes = (r / _MICROSECOND if isinstance(r, datetime.timedelta) else r for r in ranges)
    return for_each_column("ranges", tuple(-1 if r is None else r or np.inf for r in sizes), width)


def _survey(sample: Sample) -> Extremes:
    sample.kind.require_usable(sample.name, sample.rows, _RANGE, 1)
    return Extremes.of(sample.rows)


def _ranges(
    name: str,
    kind: "Tables",
    extremes: Extremes,
    weights: Any,
    ranges: Any,
    categorical: Any,
    **_: Any,
) -> dict[str, Any]:
    """Return each column's range, and the weights by position."""
    from ..._items.kinds.tables import by_column

    width, (least, greatest) = len(kind.roles), extremes.ends
    known = by_column("ranges", ranges, kind.columns, width)
    known |= by_column("categorical", dict.fromkeys(categorical or ()), kind.columns, width)
    if extremes.n_rows == 0 and len(known) < width:
        raise ValueError(
            f"ranges is learned from rows, but {name} gives none. "
            "Pass a range for every column, or use metric.fit(rows) first."
        )
    for place, role in enumerate(kind.roles):
        if role == "category":
            known[place] = None
        elif place not in known:
            span = greatest[place] - least[place]
            known[place] = float(span) if role == "number" else int(span) * _MICROSECOND
    if weights is not None:
        given = by_column("weights", weights, kind.columns, width)
        weights = [given.get(place, 1) for place in range(width)]
    return {
        "ranges": [known[place] for place in range(width)],
        "weights": weights,
        "categorical": None,
        "columns": kind.columns,
    }


RANGES = Fitter((_survey,), _ranges)


def axioms(weights: Any, ranges: Any, **_: Any) -> str:
    """Return those that hold on rows without missing values."""
    given = [
        *(part.values() if hasattr(part, "values") else part or () for part in (weights, ranges))
    ]
    return "NST" + "I" * all(value is None or value for part in given for value in part)
