"""Predicts each training row from the others, for many k, from one search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import checked_k, checked_threads, require_memory
from .._base.types import Floats, Report, RowsLike
from .._index.store import Store
from .._items.ids import IdTable
from .._search.searcher import Queries
from .._search.segment import Segment
from .predictor import rules_of, train, voting_of
from .rules import per_target
from .scoring import Predictions, Scorer
from .training import Training
from .voting import Tally, Voters


class LeaveOneOut:
    """A model's settings applied to some rows. The model itself is not changed."""

    def __init__(
        self,
        model: Any,
        x: RowsLike,
        y: Any,
        sample_weight: Any,
        threads: int | None,
        shuffled: bool = False,
        groups: Any = None,
    ) -> None:
        """If `shuffled`, the rows are taken in one fixed random order, which then breaks ties.

        Given `groups`, a row is predicted from the other groups alone.
        """
        self._rules = rules_of(model)
        self._model = model = type(model)(
            **model.get_params() | ({} if threads is None else {"threads": threads})
        )
        self.scoring = "accuracy" if self._rules.learns_labels else "R²"
        training = train(model, x, y, sample_weight, groups=groups)
        if shuffled and training.store.latest.size:
            training = _shuffled(training, checked_threads(model.threads))
        snapshot = training.store.latest
        self._target_set = target_set = training.target_set
        self._voting = voting_of(model, training, snapshot, strict=True)
        self._voting.require_weight()
        self.kind, self.n_rows = snapshot.measure.kind.label, snapshot.size
        self._groups = snapshot.segments[0].groups if snapshot.segments else None
        self._targets = target_set.table.targets.take(np.arange(self.n_rows), 0)
        weights = target_set.table.weights
        self.weights = np.ones(self.n_rows) if weights is None else weights[: self.n_rows]
        self._truth = target_set.truth(np.arange(self.n_rows))

    def checked_k(self, k: Any) -> int:
        """Return a k that every row has so many neighbours for."""
        if self._groups is None:
            return checked_k(k, max(self.n_rows - 1, 0), "other rows")
        outside = self.n_rows - int(np.bincount(self._groups).max())
        return checked_k(k, outside, "rows outside the largest group")

    def merits(self, ks: Sequence[int], report: Report = None) -> list[Floats]:
        """Return, for each k, a value for each row whose weighted mean is the score."""
        (each,) = self._outcomes(ks, self._rules.decisions, report)
        return [self._rules.merits(decisions, self._truth, self.weights) for decisions in each]

    def scores(self, ks: Sequence[int], scorer: Scorer, x: Any, report: Report) -> list[float]:
        """Return what the scorer makes of each k. Probabilities take a second search."""
        rules, target_set = self._rules, self._target_set
        (each,) = self._outcomes(ks, rules.decisions, report)
        all_shares = cache(lambda: self._outcomes(ks, rules.shares, None))  # type: ignore[attr-defined]
        classes = per_target([own.labels for own in target_set.classes])
        weights = {} if target_set.table.weights is None else {"sample_weight": self.weights}

        def score(place: int) -> float:
            def shares() -> Any:
                return per_target([own[place] for own in all_shares()])

            predictions = rules.shown(target_set, each[place])
            model = Predictions(self._model, predictions, classes, shares)
            return float(scorer(model, x, rules.shown(target_set, self._truth), **weights))

        return list(map(score, range(len(ks))))

    def merits_without_features(self) -> Floats:
        """Return the merits of giving every row the commonest class, or the mean."""
        decisions = np.tile(self._featureless(self._rules.decisions)[0], (self.n_rows, 1))
        return self._rules.merits(decisions, self._truth, self.weights)

    def score(self, merits: Floats) -> float:
        """Return the accuracy or R² that these merits add up to."""
        return float(np.average(merits, weights=self.weights))

    def _outcomes(self, ks: Sequence[int], tally: Tally, report: Report) -> list[NDArray[Any]]:
        """Return the arrays of `tally`, each with an axis for k and one for the rows."""
        voting, largest = self._voting, self.checked_k(max(ks))
        usual = self._featureless(tally)
        width = sum(part.size for part in usual)
        require_memory(
            "Scoring every k", 16 * len(ks) * self.n_rows * width, "Try fewer values of k."
        )
        outcomes = [np.tile(part, (len(ks), self.n_rows, 1)) for part in usual]
        rows = voting.searcher.segments[0].rows
        for own, part in voting.batches(rows, largest, width, report):
            groups = None if self._groups is None else self._groups[own]
            queries = Queries(rows, own, own, own_groups=groups)
            distances, ids = voting.nearest(queries, largest, part)
            for place, k in enumerate(ks):
                voters = voting.voters(queries, distances[:, :k], ids[:, :k])
                for out, some in zip(outcomes, tally(self._target_set, voters), strict=True):
                    np.copyto(
                        out[place, own[0] : own[-1] + 1], some, where=~voters.voteless[:, None]
                    )
        return outcomes

    def _featureless(self, tally: Tally) -> list[NDArray[Any]]:
        """Return what all rows together would say of one query."""
        weights, ids = self.weights[None] / self.weights.max(), np.arange(self.n_rows)[None]
        everyone = Voters(np.zeros(ids.shape), ids, self._targets[None], weights, np.zeros(1, bool))
        return tally(self._target_set, everyone)


def _shuffled(training: Training, threads: int | None) -> Training:
    before, table = training.store, training.target_set.table
    order = np.random.default_rng(0).permutation(table.size)
    segment = Segment(before.latest.segments[0].rows.take(order, 0), IdTable(None, len(order)))
    store = Store(before.planner, segment, len(order))
    store.build(threads)
    table = replace(table.only(order), ids=np.arange(len(order)))
    return Training(store, training.scaling, replace(training.target_set, table=table))
