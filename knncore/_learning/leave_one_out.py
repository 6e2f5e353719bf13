"""Predicts each training row from the others, for many k, from one search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arguments import checked_k, checked_threads, require_memory
from .._base.progress import share_of
from .._base.types import Floats, Report, RowsLike
from .._index.snapshot import Snapshot
from .._index.store import Store
from .._search.segment import IdTable, Segment
from .predictor import VALUES_PER_BATCH, Predictor
from .targets import TargetSet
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
        require_predictor(model)
        settings = model.get_params() | ({} if threads is None else {"threads": threads})
        self._model: Predictor = type(model)(**settings)
        self.scoring = "accuracy" if model._LEARNS_LABELS else "R²"
        training = self._model._train(x, y, sample_weight, False)
        snapshot, target_set = training.index._store.latest, training.target_set
        if shuffled and snapshot.size:
            snapshot, target_set = _shuffled(training, checked_threads(self._model.threads))
        self._target_set = target_set
        self._voting = self._model._voting(training, snapshot, target_set, True)
        self._voting.require_weight()
        self.kind = training.index._store.latest.scheme.kind.label
        self.n_rows = len(training.index)
        self._targets = targets = target_set.table.targets.take(np.arange(self.n_rows), 0)
        weights = target_set.table.weights
        self.weights = np.ones(self.n_rows) if weights is None else weights[: self.n_rows]
        self._truth = targets.copy()
        for target, classes in enumerate(target_set.classes):
            self._truth[:, target] = classes.places[targets[:, target]]

    def merits(self, ks: Sequence[int], report: Report = None) -> list[Floats]:
        """Return, for each k, a value for each row whose weighted mean is the score."""
        voting, model = self._voting, self._model
        largest = checked_k(max(ks), max(self.n_rows - 1, 0), "other rows")
        require_memory("Scoring every k", 16 * len(ks) * self._truth.size, "Try fewer values of k.")
        decisions = np.tile(self._featureless(), (len(ks), self.n_rows, 1))
        rows = voting.snapshot.segments[0].rows
        step = max(VALUES_PER_BATCH // (largest * self._target_set.n_targets), 1)
        for first in range(0, self.n_rows, step):
            own = np.arange(first, min(first + step, self.n_rows))
            part = share_of(report, first, len(own), self.n_rows)
            distances, ids = voting.nearest(rows, own, largest, part, own)
            for k, out in zip(ks, decisions[:, first : first + step], strict=True):
                voters = voting.voters(rows, own, distances[:, :k], ids[:, :k], own)
                (decided,) = model._decisions(self._target_set, voters)
                np.copyto(out, decided, where=~voters.voteless[:, None])
        return [model._merits(some, self._truth, self.weights) for some in decisions]

    def merits_without_features(self) -> Floats:
        """Return the merits of giving every row the commonest class, or the mean."""
        decisions = np.tile(self._featureless(), (self.n_rows, 1))
        return self._model._merits(decisions, self._truth, self.weights)

    def score(self, merits: Floats) -> float:
        """Return the accuracy or R² that these merits add up to."""
        return float(np.average(merits, weights=self.weights))

    def _featureless(self) -> Any:
        targets, weights = self._targets, self.weights[None]
        return [
            self._model._decide(self._target_set, i, column[None], weights / weights.max())[0]
            for i, column in enumerate(targets.T)
        ]


def _shuffled(training: Training, threads: int | None) -> tuple[Snapshot, TargetSet]:
    before, table = training.index._store, training.target_set.table
    order = np.random.default_rng(0).permutation(table.size)
    segment = Segment(before.latest.segments[0].rows.take(order, 0), IdTable(None, len(order)))
    store = Store(before.planner, before.latest.scheme, segment, len(order))
    store.build(threads)
    table = replace(table.only(order), ids=np.arange(len(order)))
    return store.latest, replace(training.target_set, table=table)


def require_predictor(model: Any) -> None:
    """Refuse any other model."""
    if not isinstance(model, Predictor):
        raise TypeError(
            f"model is {model!r:.80}, but must be a knncore.KNNClassifier() or KNNRegressor()."
        )
