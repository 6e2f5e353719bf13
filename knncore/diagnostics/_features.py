"""Finds the features that help."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import positive_integer
from .._base.messages import warn
from .._base.progress import with_progress
from .._base.text import table
from .._base.types import Floats, Progress, Report, RowsLike
from .._items.columns import is_frame, picked
from .._items.numbers import as_numbers, holds_vectors
from .._items.tables import Table, as_table
from .._learning.classifier import KNNClassifier
from .._learning.leave_one_out import LeaveOneOut
from .._learning.regressor import KNNRegressor
from .._measures.metric import as_metric, definition_of
from ._scales import check_scales

_MOST_PAIRS = 500
_IN_THE_FEATURES_UNITS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "nan_euclidean")


@dataclass(frozen=True)
class FeatureSelection:
    """The features that help, in the order in which they were chosen.

    Attributes
    ----------
    selected, dropped : tuple
        The columns' names, or else their positions.
    scores : tuple of float
        For each selected feature, the leave-one-out score once it had joined.
    score_of_all : float
        With every feature.
    score_of_none : float
        Of giving every row the commonest class, or the mean.
    scoring : {"accuracy", "R²"}

    Examples
    --------
    >>> x = np.random.default_rng(0).random((200, 3))
    >>> print(knncore.diagnostics.select_features(knncore.KNNClassifier(), x, x[:, 1] > 0.5))
    Keep 1 of 3 features:
      feature  accuracy so far
            1            0.995
    With all it is 0.955, and with none 0.545.
    """

    selected: tuple[Hashable, ...]
    dropped: tuple[Hashable, ...]
    scores: tuple[float, ...]
    score_of_all: float
    score_of_none: float
    scoring: str

    def __str__(self) -> str:
        rows = [(name, f"{s:.4g}") for name, s in zip(self.selected, self.scores, strict=True)]
        count = len(self.selected) + len(self.dropped)
        steps = table(("feature", f"{self.scoring} so far"), rows)
        none = round(self.score_of_none, 12) + 0  # An R² of 0 comes with rounding errors.
        return (
            f"Keep {len(rows)} of {count} features:\n{steps}\n"
            f"With all it is {self.score_of_all:.4g}, and with none {none:.4g}."
        )


def select_features(
    model: KNNClassifier | KNNRegressor,
    x: RowsLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    max_features: int | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> FeatureSelection:
    """Add the feature that most raises the leave-one-out score, until none does beyond chance.

    The best is always kept. If it is no clear help alone, and there are at most 32, the search
    starts from the best pair instead. It goes on while all features together are clearly better,
    and at the end drops those that later ones made needless. Ties between rows are broken in a
    fixed random order. Each step takes a search for each feature that is left. The scores flatter
    the choice that was made by them, so judge it on other rows.

    Parameters
    ----------
    model : KNNClassifier or KNNRegressor
        Gives the settings, and is not changed. If it leaves the features unscaled, and
        `check_scales` objects, there is a warning.
    x, y, sample_weight
        As for `fit`. `x` must have columns.
    max_features : int, optional
    threads, progress
        As for `select_k`. Progress counts features.

    Returns
    -------
    FeatureSelection

    Examples
    --------
    >>> x = np.random.default_rng(0).random((500, 6))
    >>> y = 2 * x[:, 4] + x[:, 1]
    >>> knncore.diagnostics.select_features(knncore.KNNRegressor(), x, y).selected
    (4, 1)
    """
    whole = LeaveOneOut(model, x, y, sample_weight, threads, True)
    metric = as_metric(model.metric)
    if whole.kind not in ("numbers", "tables", "bits", "objects") or metric.params.get("packed"):
        raise TypeError(f"x is read as {whole.kind}, but must have dense columns to choose from.")
    per_column = any(isinstance(value, tuple | np.ndarray) for value in metric.params.values())
    if definition_of(metric).meanings or (per_column and metric.name != "callable"):
        raise ValueError(
            f"The model's metric, {metric!r:.80}, is tied to these columns, so none can be left "
            "out. Use one that has no parameter or meaning for each column."
        )
    is_raw = model.normalize is None and metric.name in _IN_THE_FEATURES_UNITS
    if is_raw and (scales := check_scales(x, warn=False)).dominant:
        warn(str(scales))
    columns = as_table("x", as_numbers("x", x, True) if is_frame(x) and holds_vectors(x) else x)
    names = columns.names or tuple(range(len(columns.columns)))
    limit = len(names) if max_features is None else positive_integer("max_features", max_features)

    def trial(places: tuple[int, ...]) -> _Trial:
        some = LeaveOneOut(
            model, _only(x, columns, sorted(places)), y, sample_weight, threads, True
        )
        (merits,) = some.merits([model.k])
        return _Trial(places, merits, whole.score(merits))

    none, every = (
        _Trial(places, merits, whole.score(merits))
        for places, merits in [
            ((), whole.merits_without_features()),
            (tuple(range(len(names))), whole.merits([model.k])[0]),
        ]
    )
    steps = with_progress(
        progress,
        min(limit, len(names)),
        "feature",
        lambda report: _greedy(trial, none, every, limit, whole.weights, report),
    )
    chosen = _pruned(trial, steps[-1], whole.weights).places
    if chosen != steps[-1].places:
        steps = [trial(chosen[: count + 1]) for count in range(len(chosen))]
    return FeatureSelection(
        tuple(names[place] for place in chosen),
        tuple(name for place, name in enumerate(names) if place not in chosen),
        tuple(step.score for step in steps),
        every.score,
        none.score,
        whole.scoring,
    )


class _Trial(NamedTuple):
    places: tuple[int, ...]
    merits: Floats
    score: float


def _greedy(
    trial: Callable[[tuple[int, ...]], _Trial],
    none: _Trial,
    every: _Trial,
    limit: int,
    weights: Floats,
    report: Report,
) -> list[_Trial]:
    def best_of(options: Iterable[tuple[int, ...]]) -> _Trial:
        return max(map(trial, options), key=lambda option: option.score)

    width = len(every.places)
    steps, n_pairs = [best_of((place,) for place in range(width))], math.comb(width, 2)
    if not _is_better(steps[0], none, width, weights) and limit > 1 and 0 < n_pairs <= _MOST_PAIRS:
        pair = best_of(itertools.combinations(range(width), 2))
        if _is_better(pair, steps[0], n_pairs, weights):
            steps = [trial(pair.places[:1]), pair]
    while len(steps) < min(limit, width):
        if report:
            report(len(steps) / min(limit, width))
        chosen = steps[-1].places
        best = best_of((*chosen, place) for place in range(width) if place not in chosen)
        helps = _is_better(best, steps[-1], width - len(steps), weights)
        if not (helps or _is_better(every, steps[-1], width, weights)):
            break
        steps.append(best)
    return steps


def _pruned(trial: Callable[[tuple[int, ...]], _Trial], last: _Trial, weights: Floats) -> _Trial:
    for place in last.places[::-1]:
        if len(last.places) > 1:
            without = trial(tuple(other for other in last.places if other != place))
            last = last if _is_better(last, without, 1, weights) else without
    return last


def _is_better(new: _Trial, old: _Trial, n_rivals: int, weights: Floats) -> bool:
    """By chance alone, the best of n rivals gains up to about √(2 ln n) standard errors."""
    gain, shares = new.score - old.score, weights / weights.sum()
    error = math.sqrt(np.square(shares * (new.merits - old.merits - gain)).sum())
    return gain > error * math.sqrt(2 * math.log(n_rivals + 1))


def _only(x: Any, columns: Table, places: list[int]) -> Any:
    if is_frame(x) and columns.names:
        return picked(x, places)
    if columns.names:
        return {columns.names[place]: columns.columns[place].source for place in places}
    stack = np.ma.column_stack if np.ma.isMaskedArray(x) else np.column_stack
    return stack([columns.columns[place].source for place in places])
