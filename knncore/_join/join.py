"""The join's public face, and its search."""

from collections.abc import Hashable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from .._base.arguments import checked_threads, choice, positive_integer
from .._base.progress import with_progress
from .._base.public import public
from .._base.resources import default_threads
from .._base.types import Floats, Ids, Mask, Progress, Report
from .._items.ids import IdTable
from .._measures.metric import (
    Metric,
    MetricLike,
    as_metric,
    checked_threshold,
    definition_of,
    read_first,
    takes_missing,
)
from .._measures.parameters import labels
from .._search.planner import USUAL_K, Planner
from .._search.scope import Scope
from .._search.searcher import Queries, Searcher
from .._search.segment import Segment
from .own_group import OwnGroups

if TYPE_CHECKING:
    from .sides import Side

Table = TypeVar("Table")

_WHOLE_ITEMS = "Objects", "Series", "MixedSeries", "Images", "Nodes"  # One column holds these.


@public
def join(
    left: Table,
    right: Any,
    on: Hashable | Sequence[Hashable],
    *,
    right_on: Hashable | Sequence[Hashable] | None = None,
    metric: MetricLike = "euclidean",
    k: int | None = 1,
    max_distance: Any = None,
    min_similarity: Any = None,
    by: Hashable | Sequence[Hashable] | None = None,
    how: str = "left",
    suffix: str = "_right",
    threads: int | None = None,
    progress: Progress = False,
) -> Table:
    """Give each row of `left` the `k` nearest rows of `right`. Needs the ``join`` extra.

    Parameters
    ----------
    left, right : pandas, Polars or Arrow table
        They need not be of one library.
    on : a column's name, or a list of names
        The columns that `metric` compares. A row in which one is missing matches nothing; under
        ``gower`` and ``nan_euclidean``, a row in which all are.
    right_on : likewise, optional
        The same columns in `right`, if their names differ there.
    metric : str, Metric or callable, default "euclidean"
        What it learns, it learns from `right`.
    k : int or None, default 1
        The most matches for a row. None takes all that the next two allow.
    max_distance, min_similarity : float, or one for each row of `left`, optional
        One of them leaves out the rows that are farther, as in `Index.query_radius`.
    by : a column's name, or a list of names, optional
        Columns of both tables that must be equal, and not missing.
    how : {"left", "inner"}, default "left"
        Whether a row without a match is kept, with missing values, or dropped.
    suffix : str, default "_right"
        Is added to a new column's name until no other column has that name.
    threads, progress
        As for `Index.query`.

    Returns
    -------
    A table of the library of `left`
        It has a row for each match: in the order of `left`, then nearest first, then in the order
        of `right`. Its columns are those of `left`, those of `right` but for `by`, and
        ``distance``. A pandas frame keeps the index of `left`.

    Examples
    --------
    >>> import pandas as pd
    >>> typed = pd.DataFrame({"name": ["Jon Smyth", None, "Ana Lopes"]})
    >>> known = pd.DataFrame({"name": ["Ana Lopez", "John Smith"], "account": [7, 8]})
    >>> knncore.join(typed, known, "name", metric="levenshtein", how="inner")
            name  name_right  account  distance
    0  Jon Smyth  John Smith        8       2.0
    2  Ana Lopes   Ana Lopez        7       1.0
    """
    if find_spec("narwhals") is None:
        raise ImportError("join needs Narwhals. Install it with pip install 'knncore[join]'.")
    from .sides import Side, by_meaning, require_alike
    from .stitching import Matches, new_columns, stitched

    metric, threads = as_metric(metric), checked_threads(threads)
    keeps_all = choice("how", how, ("left", "inner")) == "left"
    if not isinstance(suffix, str):
        raise TypeError(f"suffix is {suffix!r:.80}, but must be a string.")
    names, exact = _names("on", on), _names("by", by)
    right_names = names if right_on is None else _names("right_on", right_on)
    if not names or len(names) != len(right_names):
        raise ValueError(
            f"on names {len(names)} columns and right_on {len(right_names)}, but they must name "
            "equally many, and at least one."
        )
    ours, theirs = Side.of("left", left, names, exact), Side.of("right", right, right_names, exact)
    ours, theirs = by_meaning(ours, theirs, definition_of(metric).meanings)
    if metric.name != "callable":
        for pair in zip(ours.on, theirs.on, strict=True):
            require_alike(ours, theirs, *pair)
    renamed, n_rows, limit = new_columns(ours, theirs, suffix), len(ours.frame), None
    if max_distance is not None or min_similarity is not None:
        limit = checked_threshold(metric, "max_distance", max_distance, min_similarity, n_rows)
    elif k is None:
        raise ValueError("k=None takes all rows within max_distance or min_similarity. Pass one.")
    k = None if k is None else positive_integer("k", k)
    work = partial(_search, ours, theirs, metric, k, limit, keeps_all, threads)
    counts, ids, distances = with_progress(progress, n_rows, "row", work)
    if keeps_all and not counts.all():
        has_row = (counts > 0).repeat(counts := np.maximum(counts, 1))
        ids, distances = _spread(ids, has_row, -1), _spread(distances, has_row, 0)
    matches = Matches(
        None if (counts == 1).all() else np.arange(n_rows).repeat(counts), ids, distances
    )
    return cast(Table, stitched(ours, *renamed, matches, threads or default_threads()))


def _names(name: str, given: Any) -> tuple[Hashable, ...]:
    names = labels(name, given) or ()
    if len(set(names)) < len(names):
        raise ValueError(f"{name} is {given!r:.200}, but must name each column once.")
    return names


def _search(
    left: "Side",
    right: "Side",
    metric: Metric,
    k: int | None,
    limit: float | Floats | None,
    keeps_all: bool,
    threads: int | None,
    report: Report,
) -> tuple[Ids, Ids, Floats]:
    """Return the number of matches of each left row, and their right rows and distances.

    If it `keeps_all`, a row may have the one match -1 instead of none.
    """
    from .sides import groups_of

    asks, is_stored = (side.usable(takes_missing(metric)) for side in (left, right))
    if left.by:
        asked_groups, stored_groups = groups_of(left, right)
        asks, is_stored = asks & (asked_groups >= 0), is_stored & (stored_groups >= 0)
    if not (asks.any() and is_stored.any()):
        return np.zeros(len(asks), np.int64), np.empty(0, np.int64), np.empty(0)
    asking, stored = (None if mask.all() else np.flatnonzero(mask) for mask in (asks, is_stored))

    def items_of(side: "Side", rows: Ids | None) -> tuple[str, Any]:
        columns = side.keys(left.on, rows)
        label = side.label(*side.on) + " without its missing rows" * (rows is not None)
        is_whole = len(columns) == 1 and definition_of(metric).kinds[0] in _WHOLE_ITEMS
        return label, columns[left.on[0]] if is_whole else columns

    measure, rows = read_first(metric, *items_of(right, stored), threads=threads)
    queries = Queries(measure.read(*items_of(left, asking), threads)[0])
    planner, most = Planner(measure, "auto"), min(k or USUAL_K, len(rows))
    if left.by:
        groups = stored_groups[is_stored].astype(np.int32)
        whole = Searcher(planner, (Segment(rows, IdTable(None, len(rows)), groups=groups),))
        scope: Scope = OwnGroups(whole, rule_of=asked_groups[asks])
        most = min(most, int(np.bincount(groups).max()))
    else:
        scope = Scope(Searcher.of(planner, rows, None, queries.size, most, threads))
    limit = limit[asks] if isinstance(limit, np.ndarray) else limit
    if k is None:
        assert limit is not None
        distances, ids, offsets = scope.within(queries, _finite(limit), threads, report)
        counts = np.diff(offsets)
    else:
        distances, ids = scope.nearest(queries, most, threads, report, limit)
        counts, found = np.full(len(ids), most), np.isfinite(distances)
        if not found.all():  # Infinity says that two rows cannot be compared.
            ids = (ids + 1) * found - 1
        found[:, 0] |= keeps_all
        if not found.all():
            distances, ids, counts = distances[found], ids[found], found.sum(axis=1)
    ids = ids.ravel() if stored is None else np.append(stored, -1)[ids.ravel()]
    return counts if asking is None else _spread(counts, asks, 0), ids, distances.ravel()


def _finite(limit: float | Floats) -> float | Floats:
    finite = np.nan_to_num(limit)
    return finite if isinstance(limit, np.ndarray) else float(finite)


def _spread(values: Any, mask: Mask, filling: float) -> Any:
    spread = np.full(len(mask), filling, values.dtype)
    spread[mask] = values
    return spread
