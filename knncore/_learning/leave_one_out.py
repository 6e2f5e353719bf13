"""Predicts each training row from the others, for many k, from one search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arguments import checked_k, checked_threads, require_memory
from .._base.types import Floats, Report, RowsLike
from .._index.store import Store
from .._items.ids import IdTable
from .._search.searcher import Queries
from .._search.segment import Segment
from .predictor import rules_of, train, voting_of
from .training import Training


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
    ) -> None:
        """If `shuffled`, the rows are taken in one fixed random order, which then breaks ties."""
        self._rules = rules_of(model)
        model = type(model)(
            **model.get_params() | ({} if threads is None else {"threads": threads})
        )
        self.scoring = "accuracy" if self._rules.learns_labels else "R²"
        training = train(model, x, y, sample_weight)
        if shuffled and training.store.latest.size:
            training = _shuffled(training, checked_threads(model.threads))
        snapshot = training.store.latest
        self._target_set = target_set = training.target_set
        self._voting = voting_of(model, training, snapshot, strict=True)
        self._voting.require_weight()
        self.kind, self.n_rows = snapshot.measure.kind.label, snapshot.size
        self._targets = targets = target_set.table.targets.take(np.arange(self.n_rows), 0)
        weights = target_set.table.weights
        self.weights = np.ones(self.n_rows) if weights is None else weights[: self.n_rows]
        self._truth = targets.copy()
        for target, classes in enumerate(target_set.classes):
            self._truth[:, target] = classes.places[targets[:, target]]

    def merits(self, ks: Sequence[int], report: Report = None) -> list[Floats]:
        """Return, for each k, a value for each row whose weighted mean is the score."""
        voting, rules = self._voting, self._rules
        largest = checked_k(max(ks), max(self.n_rows - 1, 0), "other rows")
        require_memory("Scoring every k", 16 * len(ks) * self._truth.size, "Try fewer values of k.")
        decisions = np.tile(self._featureless(), (len(ks), self.n_rows, 1))
        rows = voting.searcher.segments[0].rows
        for own, part in voting.batches(rows, largest, 1, report):
            queries = Queries(rows, own, own)
            distances, ids = voting.nearest(queries, largest, part)
            for k, out in zip(ks, decisions[:, own[0] : own[-1] + 1], strict=True):
                voters = voting.voters(queries, distances[:, :k], ids[:, :k])
                (decided,) = rules.decisions(self._target_set, voters)
                np.copyto(out, decided, where=~voters.voteless[:, None])
        return [rules.merits(some, self._truth, self.weights) for some in decisions]

    def merits_without_features(self) -> Floats:
        """Return the merits of giving every row the commonest class, or the mean."""
        decisions = np.tile(self._featureless(), (self.n_rows, 1))
        return self._rules.merits(decisions, self._truth, self.weights)

    def score(self, merits: Floats) -> float:
        """Return the accuracy or R² that these merits add up to."""
        return float(np.average(merits, weights=self.weights))

    def _featureless(self) -> Any:
        targets, weights = self._targets, self.weights[None]
        return [
            self._rules.decide(self._target_set, i, column[None], weights / weights.max())[0]
            for i, column in enumerate(targets.T)
        ]


def _shuffled(training: Training, threads: int | None) -> Training:
    before, table = training.store, training.target_set.table
    order = np.random.default_rng(0).permutation(table.size)
    segment = Segment(before.latest.segments[0].rows.take(order, 0), IdTable(None, len(order)))
    store = Store(before.planner, segment, len(order))
    store.build(threads)
    table = replace(table.only(order), ids=np.arange(len(order)))
    return Training(store, training.scaling, replace(training.target_set, table=table))
