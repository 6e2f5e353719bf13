"""Does what `learn` asks for. Under "auto" it tries each way on held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._base.arguments import choice, require_memory
from ..._base.progress import share_of
from ..._base.types import Floats, Ids, Matrix, Report
from ..._measures.metric import Metric, measure_of
from ..._search.planner import Planner
from ..._search.searcher import Queries, Searcher
from ..rules import Rules
from ..voting import Voting
from .descent import Examples, learn_factors, learn_matrix
from .features import Features, power_of

_WAYS = ("weights", "full", "auto")
_FEWEST_ROWS = 20
_MOST_ROWS = 50_000  # To learn from.
_WIDEST_FULL_RANK, _LOW_RANK = 64, 32
_WIDEST_AUTOMATIC_MATRIX = 1024
_FOLDS, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 4, 750, 3000
_AMPLE_ROWS, _ROWS_PER_PARAMETER = 8000, 50
_STANDARD_ERRORS = 2  # By which another distance must beat the user's own.


class Learned(NamedTuple):
    """What a model keeps beside its learned measure."""

    shares: Floats  # Of each column.
    fitted_ids: Ids  # Rows that the measure suits better than it will suit new ones.


def checked_way(learn: Any, metric: Metric) -> str:
    """Return what `learn` spells, if the measure can do it."""
    way = choice("learn", learn, _WAYS, "It must be None, 'weights', 'full' or 'auto'.")
    if power_of(metric) != 2 and way == "full":
        raise ValueError(
            f"{metric.name} cannot learn a full matrix, which needs the Euclidean distance. "
            "Use learn='weights' or 'auto'."
        )
    return way


@dataclass(frozen=True, eq=False)
class Learner:
    """Training rows whose ids are their positions, and how a model votes among them."""

    features: Features
    rows: Matrix
    voting: Voting  # Its searcher is a placeholder.
    rules: Rules
    k: int
    rank: int | None
    usable: Ids  # The rows that weigh anything, shuffled.

    @staticmethod
    def of(rows: Matrix, voting: Voting, rules: Rules, k: int, rank: int | None) -> "Learner":
        """Refuse rows that have nothing to teach."""
        measure, priors = voting.searcher.planner.measure, voting.priors(np.arange(len(rows)))
        if measure.kind.layout == "sparse":
            raise TypeError("x is a sparse matrix, but learn= needs dense rows. Pass x.toarray().")
        usable = np.arange(len(rows)) if priors is None else np.flatnonzero(priors)
        if len(usable) < max(_FEWEST_ROWS, k + 1):
            raise ValueError(
                f"x has too few rows to learn a distance: {len(usable)} that weigh anything, where "
                f"it takes at least {_FEWEST_ROWS}, and more than k. Pass learn=None."
            )
        targets = voting.target_set.table.targets.take(usable, 0)
        if (targets == targets[0]).all():
            what = "one class" if rules.learns_labels else "one value"
            raise ValueError(f"y has only {what}, so there is nothing to learn a distance from.")
        usable = np.random.default_rng(0).permutation(usable)
        features = Features.of(measure, rows[usable[:_MOST_ROWS]])
        return Learner(features, rows, voting, rules, k, rank, usable)

    def learn(self, way: str, unlearned: Floats, report: Report) -> tuple[Metric, Learned]:
        """Return the measure. "auto" may keep the columns' `unlearned` factors."""
        features, size, none = self.features, len(self.usable), self.usable[:0]
        if not len(features.varying):  # Then every distance does equally well.
            return features.measure.metric, Learned(features.scales, none)
        fold_size = min(-(-size // _FOLDS), _MOST_HELD_OUT)
        folds = np.arange(size) // fold_size
        if way == "auto":
            # Small tables are tried on every row in turn, since one part would decide by chance.
            n_folds = 1 if fold_size >= _ENOUGH_HELD_OUT else _FOLDS
            factors, is_learned = self._best(unlearned, folds, n_folds, report)
            is_flattered = is_learned and self._are_few(factors.ndim == 2)
        else:
            is_flattered = self._are_few(way == "full")
            taught = self.usable[folds > 0] if is_flattered else self.usable
            *_, factors = self._learned(
                taught, np.ones(len(features.varying)), way == "full", report
            )
        fitted_ids = np.sort(self.usable[folds > 0][:_MOST_ROWS]) if is_flattered else none
        return self._metric_of(factors), Learned(features.shares(factors), fitted_ids)

    @property
    def _rank(self) -> int:
        width = len(self.features.varying)
        return min(self.rank or (width if width <= _WIDEST_FULL_RANK else _LOW_RANK), width)

    def _are_few(self, is_matrix: bool) -> bool:
        """Return whether the rows are so few that a learned distance would flatter them."""
        n_parameters = len(self.features.varying) * (self._rank if is_matrix else 1)
        return len(self.usable) < max(_AMPLE_ROWS, _ROWS_PER_PARAMETER * n_parameters)

    def _best(
        self, unlearned: Floats, folds: Ids, n_folds: int, report: Report
    ) -> tuple[Floats, bool]:
        """Return the best factors, and whether they were learned: then without the first fold."""
        features, start = self.features, np.ones(len(self.features.varying))
        fixed, held_out = [unlearned, features.in_own_units(start)], self.usable[folds < n_folds]
        outcomes = [self._decisions(factors, held_out) for factors in fixed]
        is_unlearned_better = self._choose([outcomes[1], outcomes[0]], held_out, 0) == 1
        if is_unlearned_better:  # As for pixels, which share one unit.
            start = (unlearned * features.scales)[features.varying]
        has_matrix = features.power == 2 and len(unlearned) <= _WIDEST_AUTOMATIC_MATRIX
        learned, decisions = [], []
        for fold in range(n_folds):
            part, own = share_of(report, fold, 1, n_folds), self.usable[folds == fold]
            learned.append([*self._learned(self.usable[folds != fold], start, has_matrix, part)])
            decisions.append([self._decisions(factors, own) for factors in learned[-1]])
        outcomes += map(np.concatenate, zip(*decisions, strict=True))
        best = self._choose(outcomes, held_out, _STANDARD_ERRORS)
        return [*fixed, *learned[0]][best], best >= len(fixed)

    def _metric_of(self, factors: Floats) -> Metric:
        is_given = factors is self.features.given
        return self.features.measure.metric if is_given else self.features.metric_of(factors)

    def _learned(
        self, ids: Ids, start: Floats, with_matrix: bool, report: Report
    ) -> Iterator[Floats]:
        """Yield the factors that these rows teach, and then perhaps the matrix."""
        features, n_parts, width = self.features, 1 + with_matrix, len(self.features.scales)
        if with_matrix:
            require_memory("A full matrix", 48 * width**2, "Use learn='weights'.")
        examples = self._examples(ids[:_MOST_ROWS])
        factors = learn_factors(examples, start, share_of(report, 0, 1, n_parts))
        yield features.in_own_units(factors)
        if with_matrix:
            matrix = learn_matrix(examples, factors, self._rank, share_of(report, 1, 1, n_parts))
            yield features.in_own_units(matrix)

    def _examples(self, ids: Ids) -> Examples:
        features, are_labels = self.features, self.rules.learns_labels
        targets = self.voting.target_set.table.targets.take(ids, 0)
        if not are_labels:
            targets = targets - targets[0]
            targets /= np.maximum(abs(targets).max(axis=0), 1e-300)  # Keeps the squares in range.
            targets /= np.maximum(targets.std(axis=0), 1e-300)
        is_gower = features.measure.metric.name == "gower"
        is_category = features.is_category[features.varying] if is_gower else None
        return Examples(
            features.points(self.rows[ids]),
            features.power,
            is_category,
            targets,
            are_labels,
            self._priors(ids),
            self.k,
            self.voting.threads,
        )

    def _priors(self, ids: Ids) -> Floats:
        priors = self.voting.priors(ids)
        return np.ones(len(ids)) if priors is None else np.maximum(priors / priors.max(), 1e-100)

    def _decisions(self, factors: Floats, ids: Ids) -> Any:
        """Return what the model would predict for these rows from all the others."""
        measure, threads = self.features.measure, self.voting.threads
        planner = Planner(measure_of(self._metric_of(factors), measure.kind), "auto")
        searcher = Searcher.of(planner, self.rows, None, len(ids), self.k, threads)
        voting, each = replace(self.voting, searcher=searcher), []
        for some, _ in voting.batches(ids, self.k, 1, None):
            queries = Queries(self.rows, ids[some], ids[some])
            voters = voting.voters(queries, *voting.nearest(queries, self.k, None))
            each += self.rules.decisions(voting.target_set, voters)
        return np.concatenate(each)

    def _choose(self, outcomes: list[Any], ids: Ids, standard_errors: float) -> int:
        """Return the place of the best that beats the first by so much, or else 0."""
        truth, weights = self.voting.target_set.truth(ids), self._priors(ids)
        merits = np.array([self.rules.merits(some, truth, weights) for some in outcomes])
        gains = np.nan_to_num(merits - merits[0]) * (weights / weights.sum())
        errors = np.sqrt(len(ids)) * gains.std(axis=1)
        totals = gains.sum(axis=1)
        return int(np.where(totals > standard_errors * errors, totals, 0).argmax())
