"""Tests whether a batch comes from the same distribution as the training rows."""

from dataclasses import dataclass

import numpy as np

from .._base.arguments import checked_k, positive_integer
from .._base.progress import share_of, with_progress
from .._base.types import Floats, Ids, Normalize, Progress, Report, RowsLike
from .._items.storage import gather
from .._measures.metric import MetricLike
from ._rows import TrainingRows, checked_level, leaving_out_self


@dataclass(frozen=True)
class Drift:
    """The outcome of a two-sample test on nearest neighbours.

    Attributes
    ----------
    p_value : float
    has_drifted : bool
        Whether the p-value is `level` or less.
    own_share : float
        The share of the batch's neighbours that are in the batch, when both samples are pooled.
    expected_share : float
        What that is on average if nothing has changed.
    level : float

    Examples
    --------
    >>> x = np.random.default_rng(0).random((200, 2))
    >>> print(knncore.diagnostics.drift(x, x[:50] + 5))
    The batch differs from the training data at the 5% level: p = 0.001.
    100% of its rows' neighbours are its own; chance would give 19.7%.
    """

    p_value: float
    has_drifted: bool
    own_share: float
    expected_share: float
    level: float

    def __str__(self) -> str:
        verdict = "differs" if self.has_drifted else "cannot be told"
        own, expected = (f"{100 * share:.3g}%" for share in (self.own_share, self.expected_share))
        return (
            f"The batch {verdict} from the training data at the {100 * self.level:g}% level: "
            f"p = {self.p_value:.3g}.\n"
            f"{own} of its rows' neighbours are its own; chance would give {expected}."
        )


def drift(
    x: RowsLike,
    batch: RowsLike,
    k: int = 5,
    *,
    level: float = 0.05,
    metric: MetricLike = "euclidean",
    normalize: Normalize = None,
    permutations: int = 999,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = False,
) -> Drift:
    """Test whether `batch` is drawn from another distribution than the training rows `x`.

    Both are pooled, and each row is joined to its k nearest. A batch that has moved keeps to
    itself, and one that has spread or shrunk is chosen as a neighbour too seldom or too often.
    The p-value compares both with those of random batches from the pool. It holds if the rows are
    drawn independently, so the batch should share no record with `x`.

    Parameters
    ----------
    x, batch, metric, normalize
        As for `KNNClassifier`.
    k : int, default 5
    level : float, default 0.05
        The rate of false alarms to allow.
    permutations : int, default 999
        The p-value is never below ``1 / (permutations + 1)``.
    seed : int, default 0
    threads, progress
        As for `pairwise`.

    Returns
    -------
    Drift

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((600, 3))
    >>> knncore.diagnostics.drift(x[:400], x[400:]).has_drifted
    False
    >>> knncore.diagnostics.drift(x[:400], x[400:] + 1).has_drifted
    True
    """
    level, rng = checked_level(level), np.random.default_rng(seed)
    if 1 / (positive_integer("permutations", permutations) + 1) > level:
        raise ValueError(f"{permutations} permutations cannot reach the level {level}. Use more.")
    training = TrainingRows(x, metric, normalize, threads)
    others, _ = training.read("batch", batch)
    sizes = len(training.rows), len(others)
    if min(sizes) < 2:
        raise ValueError(f"x and batch have {sizes} rows, but each needs at least 2.")
    total = sum(sizes)
    k = checked_k(k, total - 1, "other rows")
    # Ties go to the earlier row, which must not favour either sample.
    order = rng.permutation(total)
    pool = gather([(training.rows, None), (others, None)]).take(order, 0)
    in_batch = order >= sizes[0]

    def work(report: Report) -> tuple[Ids, Floats]:
        searcher = training.searcher(pool, total, k)
        _, ids = searcher.nearest(
            leaving_out_self(pool), k, training.threads, share_of(report, 0, 1, 2)
        )
        smaller = np.flatnonzero(in_batch if sizes[1] <= sizes[0] else ~in_batch)
        return ids, _statistics(ids, smaller, permutations, rng, share_of(report, 1, 1, 2))

    ids, statistics = with_progress(progress, total, "row", work)
    p_value = float(np.mean(statistics >= statistics[0]))
    own_share = float(in_batch[ids[in_batch]].mean())
    return Drift(p_value, p_value <= level, own_share, (sizes[1] - 1) / (total - 1), level)


def _statistics(
    ids: Ids, sample: Ids, permutations: int, rng: np.random.Generator, report: Report
) -> Floats:
    """Return how unusual `sample` is, and then each of so many random ones of its size."""
    n_rows, size = len(ids), len(sample)
    times_chosen, is_member = np.bincount(ids.ravel(), minlength=n_rows), np.zeros(n_rows, bool)
    within, incoming = np.empty((2, permutations + 1))
    for trial in range(permutations + 1):
        is_member[sample] = True
        within[trial] = np.count_nonzero(is_member.take(ids.take(sample, 0)))
        incoming[trial] = times_chosen[sample].sum()
        is_member[sample] = False
        sample = rng.choice(n_rows, size, replace=False, shuffle=False)
        if report:
            report(trial / (permutations + 1))
    # Of the edges into a sample, chance alone lets this share start in it.
    clustering = _standardised(within - incoming * (size - 1) / (n_rows - 2))
    return np.maximum(clustering, np.abs(_standardised(incoming)))


def _standardised(values: Floats) -> Floats:
    """Count the real sample like the random ones, so that all stay exchangeable."""
    return np.asarray((values - values.mean()) / (values.std() or 1))
