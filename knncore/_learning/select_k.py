"""Chooses k by leave-one-out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Floats, Ids, Progress, Report, RowsLike
from .classifier import KNNClassifier
from .leave_one_out import LeaveOneOut
from .predictor import rules_of
from .regressor import KNNRegressor
from .scoring import require_numbers, scorer_of


@public
@dataclass(frozen=True, eq=False)
class KScores:
    """How well each k predicts the training rows from one another.

    Attributes
    ----------
    ks : ndarray of int64
        In the order in which they were given.
    scores : ndarray of float64
        One for each of `ks`.
    best_k : int
        The k with the highest score. Of equals, the smallest odd one, if there is one.
    scoring : str
        The name of the score.

    Examples
    --------
    >>> print(knncore.select_k(knncore.KNNRegressor(), [[0], [1], [2], [3]], [0, 1, 2, 3], [1, 2]))
    k = 1 is the best of 2 tried, with a leave-one-out R² of 0.2.
    """

    ks: Ids
    scores: Floats
    best_k: int
    scoring: str

    def __str__(self) -> str:
        return (
            f"k = {self.best_k} is the best of {len(self.ks)} tried, with a leave-one-out "
            f"{self.scoring} of {self.scores.max():.4g}."
        )


@public
def select_k(
    model: KNNClassifier | KNNRegressor,
    x: RowsLike,
    y: ArrayLike,
    ks: Iterable[int],
    *,
    sample_weight: ArrayLike | None = None,
    scoring: Any = None,
    groups: Any = None,
    threads: int | None = None,
    progress: Progress = False,
) -> KScores:
    """Score every k in `ks` by predicting each row from all the others. It takes one search.

    Parameters
    ----------
    model : KNNClassifier or KNNRegressor
        Gives every setting but k, and is not changed. Scaling, class weights and what the metric
        learns come from all rows, once. With `learn`, the distance is also learned once from
        all rows, using the model's own k.
    x, y, sample_weight
        As for `fit`. The weights count in the score too. A row for which no neighbour has a vote
        is given the commonest class, or the mean.
    ks : iterable of int
        Each from 1 to one less than the number of rows.
    scoring : str or callable, optional
        By default accuracy, or R². Or any of scikit-learn's names, such as "f1_macro" or
        "neg_log_loss"; one of its scorers; or a function of the true and the predicted targets.
        Higher must be better. If there are sample weights, it gets them as `sample_weight`.
    groups : array-like of shape (n_rows,), optional
        A label for each row, such as its patient. A row is predicted from the other groups alone.
    threads : int, optional
        By default, the model's.
    progress : bool or callable, default False
        True draws a bar. A callable gets ``(done, total)`` in rows.

    Returns
    -------
    KScores

    Examples
    --------
    >>> x, y = [[0], [1], [2], [3], [7], [8], [9]], ["a", "a", "b", "a", "b", "b", "b"]
    >>> chosen = knncore.select_k(knncore.KNNClassifier(), x, y, [1, 3, 5])
    >>> chosen.scores.round(2), chosen.best_k
    (array([0.71, 0.86, 0.43]), 3)
    """
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks is {ks!r:.80}, but must hold the values to try, such as range(1, 31).")
    is_classifier = rules_of(model).learns_labels
    other = scorer_of(scoring, ("accuracy",) if is_classifier else ("r2", "r²"))
    trial = LeaveOneOut(model, x, y, sample_weight, threads, groups=groups)
    if not (tried := [trial.checked_k(k) for k in ks]):
        raise ValueError("ks is empty, but must hold at least one value to try.")

    def work(report: Report) -> list[float]:
        if other:
            return trial.scores(tried, other[1], x, report)
        return [trial.score(merits) for merits in trial.merits(tried, report)]

    name = other[0] if other else trial.scoring
    scores, values = np.array(with_progress(progress, trial.n_rows, "row", work)), np.array(tried)
    require_numbers(scores, tried, name)
    best = min(values[scores == scores.max()].tolist(), key=lambda k: (k % 2 == 0, k))
    return KScores(values, scores, best, name)
