"""Says how far outside the training rows each query lies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arguments import checked_k
from .._base.progress import share_of, with_progress
from .._base.types import Floats, Normalize, Progress, Report, RowsLike
from .._measures.metric import MetricLike
from .._search.searcher import Queries
from ._rows import TrainingRows, checked_level, leaving_out_self


@dataclass(frozen=True, eq=False)
class Novelty:
    """How unusual each query is. For a single query, the arrays are single values.

    Attributes
    ----------
    p_values : ndarray of float64, shape (n_queries,)
        A query that is drawn like the training rows gets p or less with a chance of at most p.
    distances : ndarray of float64, shape (n_queries,)
        The mean over its k nearest training rows.
    is_novel : ndarray of bool, shape (n_queries,)
        Whether the p-value is `level` or less.
    level : float
    least_p_value : float
        The least that so many training rows can give. If it is above `level`, nothing is novel.
    most_unusual : int or None
        The position of the query that lies farthest out.

    Examples
    --------
    >>> print(knncore.diagnostics.novelty(np.arange(99)[:, None], [[50], [500]]))
    1 of 2 queries lie outside the training data at the 5% level; chance would put up to 0.1 there.
    The most unusual is query 1, with p = 0.01.
    """

    p_values: Any
    distances: Any
    is_novel: Any
    level: float
    least_p_value: float
    most_unusual: int | None

    def __str__(self) -> str:
        level = f"at the {100 * self.level:g}% level"
        if self.least_p_value > self.level:
            least = f"no p-value can be below {self.least_p_value:.3g}"
            return f"There are too few training rows to tell {level}: {least}."
        if np.ndim(self.p_values) == 0:
            place = "outside" if self.is_novel else "within"
            return f"The query lies {place} the training data {level}: p = {self.p_values:.3g}."
        count = len(self.p_values)
        text = (
            f"{self.is_novel.sum():,} of {count:,} queries lie outside the training data {level}; "
            f"chance would put up to {round(self.level * count, 1):,g} there."
        )
        if not self.is_novel.any():
            return text
        query = self.most_unusual
        return f"{text}\nThe most unusual is query {query}, with p = {self.p_values[query]:.3g}."


def novelty(
    x: RowsLike,
    queries: RowsLike,
    k: int = 5,
    *,
    level: float = 0.05,
    metric: MetricLike = "euclidean",
    normalize: Normalize = None,
    threads: int | None = None,
    progress: Progress = False,
) -> Novelty:
    """Give each query a p-value for how far it lies from the training rows `x`.

    The p-value is the share of rows, the query included, that lie at least as far from their own
    k nearest. It is never below ``1 / (len(x) + 1)``.

    Parameters
    ----------
    x, queries, metric, normalize
        As for `KNNClassifier`.
    k : int, default 5
    level : float, default 0.05
        The rate of false alarms to allow.
    threads, progress
        As for `pairwise`.

    Returns
    -------
    Novelty

    Examples
    --------
    >>> knncore.diagnostics.novelty(np.arange(99)[:, None], [[50], [500]]).p_values
    array([1.  , 0.01])
    """
    training, level = TrainingRows(x, metric, normalize, threads), checked_level(level)
    rows, (asked, single) = training.rows, training.read("queries", queries)
    k, total = checked_k(k, max(len(rows) - 1, 0), "other rows"), len(rows) + len(asked)

    def mean_distances(report: Report) -> list[Floats]:
        searcher = training.searcher(rows, total, k)
        own = searcher.nearest(
            leaving_out_self(rows), k, training.threads, share_of(report, 0, len(rows), total)
        )
        theirs = searcher.nearest(
            Queries(asked), k, training.threads, share_of(report, len(rows), len(asked), total)
        )
        return [(found[0] / k).sum(axis=1) for found in (own, theirs)]

    usual, distances = with_progress(progress, total, "row", mean_distances)
    # Were the query one more row, all n + 1 would be exchangeable, and its rank uniform. The rows
    # do not get it as a neighbour, which can only move them outward, and raise its p-value.
    sign = -1 if training.metric.larger_is_nearer else 1
    nearer = np.searchsorted(np.sort(sign * usual), sign * distances)
    p_values = (len(rows) - nearer + 1) / (len(rows) + 1)
    parts = p_values, distances, p_values <= level
    p, distance, is_novel = (part[0] if single else part for part in parts)
    farthest = int((sign * distances).argmax()) if len(distances) else None
    return Novelty(p, distance, is_novel, level, 1 / (len(rows) + 1), farthest)
