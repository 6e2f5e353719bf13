"""Chooses k by leave-one-out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import checked_k
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Floats, Ids, Progress, RowsLike
from .classifier import KNNClassifier
from .leave_one_out import LeaveOneOut
from .regressor import KNNRegressor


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
    scoring : {"accuracy", "R²"}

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
    threads: int | None = None,
    progress: Progress = False,
) -> KScores:
    """Score every k in `ks` by predicting each row from all the others. It takes one search.

    Parameters
    ----------
    model : KNNClassifier or KNNRegressor
        Gives every setting but k, and is not changed. Scaling, class weights and what the metric
        learns come from all rows, once.
    x, y, sample_weight
        As for `fit`. The weights count in the score too. A row for which no neighbour has a vote
        is given the commonest class, or the mean.
    ks : iterable of int
        Each from 1 to one less than the number of rows.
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
    trial = LeaveOneOut(model, x, y, sample_weight, threads)
    tried: list[Any] = [checked_k(k, max(trial.n_rows - 1, 0), "other rows") for k in ks]
    if not tried:
        raise ValueError("ks is empty, but must hold at least one value to try.")
    merits = with_progress(
        progress, trial.n_rows, "row", lambda report: trial.merits(tried, report)
    )
    scores, values = np.array([trial.score(some) for some in merits]), np.array(tried, np.int64)
    best = min(values[scores == scores.max()].tolist(), key=lambda k: (k % 2 == 0, k))
    return KScores(values, scores, best, trial.scoring)
