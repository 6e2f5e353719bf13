"""Gower's distance between rows of a mixed table."""

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ..._base.types import Columns, Floats
from ..._items.rows import ValueRange
from ..._kernels.distances.kernel import Kernel
from ..measure import Measure
from ..parameters import ByName, Range
from ..statistics import Extremes, Fitter, Sample
from .common import for_each_column

if TYPE_CHECKING:
    from ..._items.kinds.tables import Tables

_MICROSECOND = datetime.timedelta(microseconds=1)
# With ranges from 1e-100 and weights up to 1e60, every sum stays finite.
_RANGE = ValueRange("gower", largest=1e100, with_missing=True)


def gower(
    width: int,
    weights: tuple[float, ...] | None,
    ranges: tuple[Range, ...],
    text: ByName | None = None,
    columns: Columns = None,
    **_: Any,
) -> Measure:
    """Give each column its weight and its span."""
    given, spans = for_each_column("weights", weights or 1.0, width), spans_of(width, ranges)
    kernel = Kernel("gower", weights=given, spans=spans, cost=5)
    if text is None:
        return Measure(kernel, _RANGE)
    from ..._items.kinds.tables import by_column
    from ..._kernels.distances.text_columns import GowerWithText
    from ..metric import definition_of

    kernels = {
        place: definition_of(own).prepared(own.name, own.params, None, "strings").kernel
        for place, own in by_column("text", text, columns, width).items()
    }
    return Measure(GowerWithText(kernel, width, kernels), _RANGE)


def checked_text(name: str, given: Any) -> ByName | None:
    """Check a measure of strings for each of some columns. Edit distances become shares."""
    from ..metric import as_metric, definition_of, with_params

    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"{name} is {given!r:.80}, but must be like {{'name': 'jaro_winkler'}}.")
    metrics = {}
    for column, metric in (given or {}).items():
        own = metrics[column] = as_metric(metric)
        parameters = definition_of(own).parameters
        if "fold" not in parameters:
            raise ValueError(
                f"{name}[{column!r:.80}] is {own!r:.80}, but must be 'jaro', 'jaro_winkler' or an "
                "edit distance."
            )
        if "normalize" in parameters:
            metrics[column] = with_params(own, normalize=True)
    return ByName(metrics) or None


def kind_of(data: Any, params: Mapping[str, Any]) -> str:
    """Return how a table is stored."""
    return "TablesWithText" if "text" in params else "Tables"


def spans_of(width: int, ranges: tuple[Range, ...]) -> Floats:
    """Return the ranges as csrc/distances/measures.h wants them."""
    sizes = (r / _MICROSECOND if isinstance(r, datetime.timedelta) else r for r in ranges)
    return for_each_column("ranges", tuple(-1 if r is None else r or np.inf for r in sizes), width)


def _survey(sample: Sample) -> Extremes:
    sample.kind.require_usable(sample.name, sample.rows, _RANGE, 1)
    return Extremes.of(cast("Tables", sample.kind).numbers(sample.rows))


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
    names, levels = kind.columns or range(width), {}
    for place, (role, own) in enumerate(zip(kind.roles, kind.codes, strict=True)):
        if role in ("rank", "text"):
            known.setdefault(place, 1 if role == "text" else own.size - 1)
        if role == "rank":
            levels[names[place]] = own.values_of(range(own.size))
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
        "ordinal": levels,
    }


RANGES = Fitter((_survey,), _ranges)


def axioms(weights: Any, ranges: Any, text: ByName | None, **_: Any) -> str:
    """Return those that hold on rows without missing values."""
    given = [
        *(part.values() if hasattr(part, "values") else part or () for part in (weights, ranges))
    ]
    texts = [metric.axioms for metric in (text or {}).values()]
    is_telling = all(value is None or value for part in given for value in part)
    identity, symmetry = (all(axiom in own for own in texts) for axiom in ("identity", "symmetry"))
    return "N" + "I" * (is_telling and identity) + "S" * symmetry + "T" * (not texts)
