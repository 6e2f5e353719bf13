"""Says whether the space is too empty for neighbours to be near."""

import math
from dataclasses import dataclass

import numpy as np

from .._base.arguments import positive_integer
from .._base.progress import share_of, with_progress
from .._base.types import Floats, Normalize, Progress, Report, RowsLike, Stored
from .._kernels.distances.matrix import fill_pairwise
from .._measures.metric import MetricLike
from ._rows import TrainingRows, leaving_out_self

_NEIGHBOURS = 10
_PROBES = 1000
_VALUES_PER_BLOCK = 1 << 21
# Between near rows, these grow as the square of a length.
_SQUARES = ("sqeuclidean", "cosine", "correlation", "normalized_sqeuclidean", "chi2", "histogram")


@dataclass(frozen=True)
class Emptiness:
    """How thinly some rows fill their space.

    Attributes
    ----------
    n_rows : int
    n_features : int or None
        None for items that have no columns.
    density : float or None
        The sampling density, ``n_rows ** (1 / n_features)``: the rows along each edge of a grid.
    contrast : float
        How much farther a typical row's farthest row is than its nearest: the median of
        (farthest - nearest) / nearest.
    intrinsic_dimension : float
        In how many directions the rows vary locally. Beyond about 10 it comes out too low.
    is_too_empty : bool
        Whether `contrast` is below 1.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((300, 200))
    >>> knncore.diagnostics.emptiness(noise).is_too_empty
    True
    """

    n_rows: int
    n_features: int | None
    density: float | None
    contrast: float
    intrinsic_dimension: float
    is_too_empty: bool

    def __str__(self) -> str:
        grid = (
            f"{self.n_rows:,} rows in {self.n_features:,} dimensions are like a grid of "
            f"{self.density:.3g} along each.\n"
            if self.n_features
            else ""
        )
        verdict = (
            "The rows are about equally far apart, so neighbours may say little."
            if self.is_too_empty
            else "Neighbours are clearly nearer than other rows."
        )
        return (
            f"{grid}Locally the rows fill about {self.intrinsic_dimension:.1f} dimensions.\n"
            f"A typical row's farthest row is {1 + self.contrast:.3g} times as far as its nearest."
            f"\n{verdict}"
        )


def emptiness(
    x: RowsLike,
    *,
    metric: MetricLike = "euclidean",
    normalize: Normalize = None,
    max_rows: int = 20_000,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = False,
) -> Emptiness:
    """Measure the sampling density, the contrast of distances and the intrinsic dimension.

    The dimension is the maximum-likelihood estimate from how the distances to 10 neighbours grow.
    Repeated rows count once, and infinite distances not at all.

    Parameters
    ----------
    x, metric, normalize
        As for `KNNClassifier`. The metric must be a distance.
    max_rows : int, default 20,000
        If there are more rows, so many are drawn. Up to 1,000 are compared with the others.
    seed : int, default 0
    threads, progress
        As for `pairwise`.

    Returns
    -------
    Emptiness

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sheet = rng.random((2000, 3)) @ rng.standard_normal((3, 50))
    >>> round(knncore.diagnostics.emptiness(sheet).intrinsic_dimension)
    3
    """
    training = TrainingRows(x, metric, normalize, threads)
    if training.metric.larger_is_nearer:
        raise ValueError(f"{training.metric.name} is a similarity, but this needs a distance.")
    n_rows, width = len(training.rows), training.measure.kind.n_features
    size = min(positive_integer("max_rows", max_rows), n_rows)
    rows = training.rows.take(np.random.default_rng(seed).choice(n_rows, size, replace=False), 0)
    nearest, farthest = with_progress(
        progress, size, "row", lambda report: _extremes(training, rows, report)
    )
    counted = np.isfinite(nearest[:, -1])
    if nearest.shape[1] < 2 or not counted.any():
        raise ValueError("x has too few distinct rows at finite distances. It needs at least 3.")
    nearest, farthest = nearest[counted], farthest[counted]
    contrast = float(np.median(farthest / nearest[:, 0])) - 1
    # Around a row of d dimensions, each log(last / other) is exponential with a mean of 1 / d.
    growth = float((np.log(nearest[:, -1:]) - np.log(nearest[:, :-1])).mean())
    dimension = (1 + (training.metric.name in _SQUARES)) / growth if growth > 0 else math.inf
    density = n_rows ** (1 / width) if width else None
    return Emptiness(n_rows, width, density, contrast, dimension, contrast < 1)


def _extremes(training: TrainingRows, rows: Stored, report: Report) -> tuple[Floats, Floats]:
    """Return some rows' smallest distances to the distinct others, and their largest."""
    if len(rows) > 1:
        searcher = training.searcher(rows, len(rows), 1)
        distances, ids = searcher.nearest(
            leaving_out_self(rows), 1, training.threads, share_of(report, 0, 1, 2)
        )
        rows = rows.take(np.flatnonzero((distances[:, 0] > 0) | (ids[:, 0] > range(len(rows)))), 0)
    k, n_probes = min(_NEIGHBOURS, len(rows) - 1), min(len(rows), _PROBES)
    nearest, farthest = np.empty((n_probes, max(k, 1))), np.empty(n_probes)
    step = max(_VALUES_PER_BLOCK // max(len(rows), 1), 1)
    for first in range(0, n_probes, step):
        probes = np.arange(first, min(first + step, n_probes))
        block, kernel = np.empty((len(probes), len(rows))), training.measure.kernel
        part = share_of(report, n_probes + first, len(probes), 2 * n_probes)
        fill_pairwise(kernel, rows.take(probes, 0), rows, block, training.threads, part)
        block[probes - first, probes] = 0
        farthest[probes] = block.max(axis=1, initial=0, where=block < np.inf)
        block[block <= 0] = np.inf
        nearest[probes] = np.sort(np.partition(block, max(k - 1, 0))[:, : max(k, 1)])
    return nearest, farthest
