"""Neighbourhood components analysis on each row's nearest rows, by stochastic gradient descent.

A row predicts its target from its neighbours, which weigh less the farther they are. The loss is
minus the logarithm of its own class's share, or the squared error. Neighbours are searched for
again in each round, under the distance so far.

Every sum has a fixed order and no step calls BLAS or the maths library, so the result does not
depend on the threads or the CPU.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Ids, Mask, Report
from ..._items.kinds.numbers import Numbers
from ..._measures.all_pairs import DOT, all_pairs
from ..._measures.families.gower import gower
from ..._measures.measure import Measure
from ..._measures.metric import as_metric, measure_of
from ..._search.planner import Planner
from ..._search.principal import principal_axes
from ..._search.searcher import Queries, Searcher

_ROUNDS = 8
_ROWS_PER_ROUND = 1536
_FEWEST_SEARCHED = 4096
_STEPS_PER_ROUND = 12
_ROWS_PER_STEP = 256
_MOST_EPOCHS = 20  # More would fit the noise of a few rows.
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 32, 64
_WEIGHT_RATE, _MATRIX_RATE, _SHARPNESS_RATE = 0.25, 0.04, 0.05
_FIRST_SHARPNESS, _GREATEST_SHARPNESS = 6.0, 50.0
_LEAST_SHARE = 0.02  # Added to the share of a row's class, so that no mislabelled row pulls hard.
_SAFE_RANK = 16  # With fewer directions, descent may not find those that matter.
_LEAST_FACTOR = 1e-9  # Of the greatest.


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows in random order and on a common scale, with what they are to predict."""

    points: NDArray[np.float32]
    power: int  # Of a difference, in the distance.
    is_category: Mask | None  # For each column, under Gower's distance.
    targets: NDArray[Any]  # A column for each target: codes, or numbers of variance 1.
    are_labels: bool
    priors: Floats  # What each row weighs.
    k: int
    threads: int | None


def learn_factors(examples: Examples, start: Floats, report: Report) -> Floats:
    """Return a factor for each column."""
    factors, descent = start, _Descent(examples)
    for share in descent.rounds(report):
        for rows, neighbours, rate in descent.steps(share, *_weighted(examples, factors)):
            differences = abs(descent.differences(rows, neighbours))
            weights = factors * factors if examples.power == 2 else factors
            pulls_of = partial(descent.pulls, rows, neighbours)
            gradient = _gradient(examples, pulls_of, differences, weights) * weights
            # Columns of small gradient keep most of their own pace, so noise fades out quickly.
            factors = factors * _growth(-_WEIGHT_RATE * rate * descent.adam(gradient, 0.05))
            factors = np.maximum(factors / factors.max(), _LEAST_FACTOR)
    return factors


def learn_matrix(examples: Examples, factors: Floats, rank: int, report: Report) -> Floats:
    """Return a matrix of `rank` rows, which starts from the columns' factors."""
    width, threads, descent = len(factors), examples.threads, _Descent(examples)
    matrix = np.eye(width)
    if rank < min(width, _SAFE_RANK):
        matrix = learn_matrix(examples, factors, min(width, _SAFE_RANK), None) / factors
    if rank < len(matrix):
        sample = examples.points[:: len(examples.points) // 2048 + 1]
        mapped = np.pad(
            all_pairs(DOT, sample, matrix * factors, threads), ((0, 0), (0, -len(matrix) % 8))
        )
        axes = principal_axes(mapped, rank, threads)[1][:, : len(matrix)]
        matrix = all_pairs(DOT, axes, matrix.T, threads)
    pace, euclidean = _MATRIX_RATE * min(1, 4 / np.sqrt(width)), _plain("euclidean", rank)
    for share in descent.rounds(report):
        mapped = all_pairs(DOT, examples.points, matrix * factors, threads)
        for rows, neighbours, rate in descent.steps(share, euclidean, mapped):
            differences = descent.differences(rows, neighbours)
            along = all_pairs(DOT, matrix * factors, differences, threads)
            pulls = descent.pulls(rows, neighbours, np.square(along).sum(axis=0))
            gradient = all_pairs(DOT, along * pulls, differences.T, threads) * factors
            matrix = matrix - pace * rate * descent.adam(gradient, None)
    return matrix * factors


class _Adam:
    """Turns gradients into steps of a size of about 1."""

    def __init__(self) -> None:
        self._mean: Any = 0.0
        self._square: Any = 0.0
        self._missing = np.ones(2)  # The shares of the two averages that no step has filled yet.

    def __call__(self, gradient: Any, pooling: float | None) -> Any:
        """Each entry is scaled by its own size plus `pooling` of all, or for None by all alone."""
        self._mean = 0.8 * self._mean + 0.2 * gradient
        self._square = 0.98 * self._square + 0.02 * np.square(gradient)
        self._missing *= 0.8, 0.98
        pooled = np.mean(self._square)
        square = pooled if pooling is None else self._square + pooling * pooled
        size = np.sqrt(square / (1 - self._missing[1])) + 1e-300
        return self._mean / (1 - self._missing[0]) / size


class _Descent:
    """What the two kinds of learning share: batches of rows, and the loss of their neighbours."""

    def __init__(self, examples: Examples) -> None:
        self.adam, self._examples = _Adam(), examples
        self._rng, size = np.random.default_rng(0), len(examples.points)
        self._k = min(max(_FEWEST_NEIGHBOURS, 2 * examples.k), _MOST_NEIGHBOURS, size - 1)
        self._batch = min(_ROWS_PER_STEP, size)
        self._n_steps = min(_STEPS_PER_ROUND, _MOST_EPOCHS * size // (self._batch * _ROUNDS))
        self._sharpness, self._sharpness_adam = _FIRST_SHARPNESS, _Adam()

    def rounds(self, report: Report) -> Iterator[float]:
        """Yield the share of the work that is done before each."""
        for done in range(_ROUNDS):
            if report:
                report(done / _ROUNDS)
            yield done / _ROUNDS

    def steps(self, done: float, measure: Measure, points: Any) -> Iterator[tuple[Ids, Ids, float]]:
        """Search once. Then yield rows, their neighbours, and a rate that falls from 1 to 0."""
        # Early rounds need only rough neighbours, and any first rows are a random sample.
        points = points[: max(int(len(points) * (done + 1 / _ROUNDS)), _FEWEST_SEARCHED)]
        rows, threads = self._rng.permutation(len(points))[:_ROWS_PER_ROUND], self._examples.threads
        searcher = Searcher.of(Planner(measure, "auto"), points, None, len(rows), self._k, threads)
        neighbours = searcher.nearest(Queries(points, rows, rows), self._k, threads).ids
        for step in range(self._n_steps):
            some = np.arange(step * self._batch, (step + 1) * self._batch) % len(rows)
            yield rows[some], neighbours[some], 1 - done - step / (self._n_steps * _ROUNDS)

    def differences(self, rows: Ids, neighbours: Ids) -> NDArray[np.float32]:
        """Return a row for each pair."""
        points = self._examples.points
        differences = points.take(neighbours, 0)
        differences -= points[rows, None]
        return differences.reshape(-1, points.shape[1])

    def pulls(self, rows: Ids, neighbours: Ids, distances: Floats) -> Floats:
        """Return how the loss changes with each pair's distance, and adjust the sharpness.

        Distances count relative to the row's mean one, as the k nearest adapt to the density too.
        """
        examples, distances = self._examples, distances.reshape(neighbours.shape)
        unit = distances.mean(axis=1, keepdims=True)
        unit[unit == 0] = np.inf
        relative = distances / unit
        excess = relative - relative.min(axis=1, keepdims=True)
        shares = _decay(self._sharpness * excess) * examples.priors[neighbours]
        shares /= shares.sum(axis=1, keepdims=True)
        theirs, own = examples.targets.take(neighbours, 0), examples.targets.take(rows[:, None], 0)
        values = theirs == own if examples.are_labels else theirs - own
        means = (shares[..., None] * values).sum(axis=1, keepdims=True)
        slopes = 1 / (means + _LEAST_SHARE) if examples.are_labels else -means
        pulls = shares * ((values - means) * slopes).sum(axis=2) * examples.priors[rows, None]
        overall = (pulls * relative).mean(axis=1, keepdims=True)
        step = _SHARPNESS_RATE * self._sharpness_adam(overall.sum(), None)
        self._sharpness = min(self._sharpness * _growth(-step), _GREATEST_SHARPNESS)
        return np.asarray((pulls - overall) / unit).ravel()


def _gradient(
    examples: Examples, pulls_of: Callable[[Floats], Floats], differences: Any, weights: Floats
) -> Floats:
    """Return how the loss changes with each column's weight."""
    terms = np.square(differences) if examples.power == 2 else differences
    if examples.is_category is None:
        distances = all_pairs(DOT, weights[None], terms, 1)[0]
        return all_pairs(DOT, pulls_of(distances)[None], terms.T, 1).ravel()
    # Gower's distance is a weighted mean, over the columns that both rows have.
    known = (terms == terms).view(np.uint8)
    terms = np.fmax(np.minimum(terms, np.where(examples.is_category, 1, np.inf).astype("f4")), 0)
    totals = np.maximum(all_pairs(DOT, weights[None], known, 1)[0], 1e-100)
    distances = all_pairs(DOT, weights[None], terms, 1)[0] / totals
    pulls = pulls_of(distances)[None] / totals
    return (
        all_pairs(DOT, pulls, terms.T, 1) - all_pairs(DOT, pulls * distances, known.T, 1)
    ).ravel()


def _weighted(examples: Examples, factors: Floats) -> tuple[Measure, NDArray[np.float32]]:
    """Return a measure and points whose neighbours are those under the factors."""
    width = len(factors)
    if examples.is_category is None:
        name = "euclidean" if examples.power == 2 else "manhattan"
        return _plain(name, width), examples.points * (factors / factors.max()).astype(np.float32)
    ranges = tuple(None if is_category else 1.0 for is_category in examples.is_category)
    measure = gower(width, tuple(factors), ranges)._replace(kind=Numbers(width))
    return measure, examples.points


def _plain(name: str, width: int) -> Measure:
    return measure_of(as_metric(name), Numbers(width))


def _growth(x: Any) -> Any:
    """Return about exp(x), for x limited to ±1/2."""
    x = np.clip(x, -0.5, 0.5)
    return (2 + x) / (2 - x)


def _decay(x: Floats) -> Floats:
    """Return about exp(-x), for x of at least 0."""
    power = 1 / (1 + x / 32)
    for _ in range(5):
        power *= power
    return power
