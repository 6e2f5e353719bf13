"""The score against k."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._learning.select_k import KScores
from ._scene import axes_or_new


def k_scores(scores: KScores, *, ax: Axes | None = None) -> Axes:
    """Draw the leave-one-out score of each k, and mark the best.

    Parameters
    ----------
    scores : KScores
        What `select_k` returns.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> x, y = [[0], [1], [2], [3]], [0, 1, 2, 3]
    >>> scores = knncore.select_k(knncore.KNNRegressor(), x, y, [1, 2])
    >>> knncore.plot.k_scores(scores).get_ylabel()
    'leave-one-out R²'
    """
    if not isinstance(scores, KScores):
        raise TypeError(f"scores is {scores!r:.80}, but must be what knncore.select_k returns.")
    ax, order = axes_or_new(ax), scores.ks.argsort()
    (line,) = ax.plot(scores.ks[order], scores.scores[order], marker=".")
    best, label = (scores.best_k, scores.scores.max()), f"best: k = {scores.best_k}"
    ax.plot(*best, "o", ms=11, mfc="none", color=line.get_color(), label=label)
    ax.set(xlabel="k", ylabel=f"leave-one-out {scores.scoring}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax
