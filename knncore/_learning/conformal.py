"""Intervals and sets that hold the truth as often as is asked, by leave-one-out calibration.

Each possible target of a query gets a score for how odd it would be among the query's neighbours.
The training rows' own scores, each from the other rows, then say how odd a true target can be.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import require_memory
from .._base.types import Floats, Ids, Mask, Report, Stored
from .._index.snapshot import Snapshot
from .._search.searcher import Queries
from .rules import Classification, Rules
from .voting import Voters, Voting, require_votes

_MOST_ROWS = 20_000  # To calibrate on. With so many, coverage is known to a fifth of a point.
_FEWEST_WITNESSES = 20
_LEAST_SPREAD = 0.05  # Of the usual one, or neighbours that happen to agree would promise too much.

# For a batch of queries: their places, their k voters, and their witnesses.
_Batch = tuple[Ids, Voters, Voters]


class Calibration(NamedTuple):
    """The training rows' scores at one moment, under one choice of parameters."""

    snapshot: Callable[[], Snapshot | None]
    settings: Any
    scores: Floats  # A column for each target.
    weights: Floats
    unit: Any  # The usual spread of each target, or the usual distance.


class Conformal:
    """The k voters predict. At least 20 nearest rows, the witnesses, show how rows disagree."""

    def __init__(self, snapshot: Snapshot, voting: Voting, rules: Rules, k: int) -> None:
        self._snapshot, self._voting, self._rules, self._k = snapshot, voting, rules, k
        self._n_witnesses = max(k, min(_FEWEST_WITNESSES, snapshot.size - 1))
        self._settings = k, voting.falloff, [own.tobytes() for own in voting.class_weights]

    def calibrated(
        self, known: Calibration | None, left_out: Ids | None, report: Report
    ) -> Calibration:
        """Return `known`, if it still holds, or else a new one from all rows but some."""
        snapshot, table = self._snapshot, self._voting.target_set.table
        if known and known.snapshot() is snapshot and known.settings == self._settings:
            return known
        if snapshot.size <= self._k:
            raise ValueError(f"Calibration needs more training rows than k, which is {self._k}.")
        ids = snapshot.ids() if left_out is None else np.setdiff1d(snapshot.ids(), left_out, True)
        if not len(ids := ids[table.has_weight(table.places(ids))]):
            raise ValueError("No training row is left to calibrate on. Call fit again.")
        ids = np.sort(np.random.default_rng(0).permutation(ids)[:_MOST_ROWS])
        truth, parts = self._voting.target_set.truth(ids), []
        for places, voters, witnesses in self._batches(
            Queries(snapshot.rows(ids), None, ids), report
        ):
            kept = ~voters.voteless  # Such a query gets no answer.
            if isinstance(self._rules, Classification):
                each = zip(self._support(voters, witnesses), truth[places].T, strict=True)
                first = np.column_stack([own[np.arange(len(own)), true] for own, true in each])
                second = voters.distances[:, :1]
            else:
                predictions, second = self._spreads(voters, witnesses)
                first = abs(truth[places] - predictions)
            parts.append((ids[places][kept], first[kept], second[kept]))
        ids, first, second = map(np.concatenate, zip(*parts, strict=True))
        weights = np.ones(len(ids)) if table.weights is None else table.weights[table.places(ids)]
        unit = np.maximum(abs(second).sum(axis=0) / max(len(ids), 1), 1e-300)
        if isinstance(self._rules, Classification):
            scores = self._oddness(first, second, unit)
        else:
            scores = first / (second + _LEAST_SPREAD * unit)
        return Calibration(weakref.ref(snapshot), self._settings, scores, weights, unit)

    def intervals(
        self, calibration: Calibration, rows: Stored, coverage: float, report: Report
    ) -> Floats:
        """Return the low and the high ends, each with a column for each target."""
        limits = _quantiles(calibration, coverage)
        ends = np.empty((2, len(rows), len(limits)))
        for places, voters, witnesses in self._batches(Queries(rows), report):
            require_votes(voters.distances, voters.voteless, places[0])
            predictions, spreads = self._spreads(voters, witnesses)
            widths = limits * (spreads + _LEAST_SPREAD * calibration.unit)
            ends[:, places] = predictions - widths, predictions + widths
        return ends

    def sets(
        self, calibration: Calibration, rows: Stored, coverage: float, report: Report
    ) -> list[Mask]:
        """Return, for each target, whether each class is in each query's set."""
        limits, sizes = _quantiles(calibration, coverage), self._sizes()
        require_memory("The result", len(rows) * sum(sizes), "Pass the rows in batches.")
        sets = [np.empty((len(rows), size), bool) for size in sizes]
        for places, voters, witnesses in self._batches(Queries(rows), report):
            require_votes(voters.distances, voters.voteless, places[0])
            for out, own, limit in zip(sets, self._support(voters, witnesses), limits, strict=True):
                out[places] = self._oddness(own, voters.distances[:, :1], calibration.unit) <= limit
        return sets

    def _sizes(self) -> list[int]:
        return [len(classes.labels) for classes in self._voting.target_set.classes]

    def _batches(self, queries: Queries, report: Report) -> Iterator[_Batch]:
        voting, by_rank = self._voting, replace(self._voting, falloff=_by_rank)
        for places, part in voting.batches(
            queries.rows, self._n_witnesses, sum(self._sizes()), report
        ):
            some = queries.only(places)
            distances, ids = voting.nearest(some, self._n_witnesses, part)
            voters = voting.voters(some, distances[:, : self._k], ids[:, : self._k])
            yield places, voters, by_rank.voters(some, distances, ids)

    def _spreads(self, voters: Voters, witnesses: Voters) -> tuple[Floats, Floats]:
        """Return the predictions, and the witnesses' mean distance from them."""
        (predictions,) = self._rules.decisions(self._voting.target_set, voters)
        gaps = witnesses._replace(targets=abs(witnesses.targets - predictions[:, None]))
        return predictions, self._rules.decisions(self._voting.target_set, gaps)[0]

    def _support(self, voters: Voters, witnesses: Voters) -> list[Floats]:
        """Return each class's share of the vote. The witnesses decide between equal shares."""
        assert isinstance(self._rules, Classification)
        each = (self._rules.shares(self._voting.target_set, some) for some in (voters, witnesses))
        return [own + 1e-4 * wider for own, wider in zip(*each, strict=True)]

    def _oddness(self, support: Floats, nearest: Floats, unit: Any) -> Floats:
        """Break the remaining ties, without which no threshold could give the coverage.

        The farther a query is from its nearest row, the less the neighbours say for or against.
        """
        remoteness = self._snapshot.measure.kernel.sign * nearest / (abs(nearest) + unit)
        return np.asarray(np.where(support > 0, 1e-9, -1e-9) * remoteness - support)


def checked_coverage(coverage: Any) -> float:
    """Return a share between 0 and 1."""
    if not isinstance(coverage, Real):
        raise TypeError(f"coverage is {coverage!r:.80}, but must be a number, such as 0.9.")
    if not 0 < float(coverage) < 1:
        raise ValueError(f"coverage is {coverage}, but must lie between 0 and 1, such as 0.9.")
    return float(coverage)


def _quantiles(calibration: Calibration, coverage: float) -> Floats:
    """Return, for each target, the least score that covers. The query counts as one more row."""
    scores, weights = calibration.scores, calibration.weights
    if len(scores) < (needed := math.ceil(coverage / (1 - coverage) - 1e-9)):
        raise ValueError(
            f"There are too few training rows for a coverage of {coverage}: it takes {needed:,} to "
            f"calibrate on, and there are {len(scores):,}. Rows that taught a distance may not "
            "count."
        )
    order = scores.argsort(axis=0, kind="stable")
    covered = (weights / weights.mean())[order].cumsum(axis=0)
    places = (covered < coverage * (len(scores) + 1) - 1e-9).sum(axis=0).clip(max=len(scores) - 1)
    return np.asarray(np.take_along_axis(scores, order, 0)[places, np.arange(len(places))])


def _by_rank(distances: Floats) -> Floats:
    return np.broadcast_to(1 / np.arange(4.0, distances.shape[1] + 4), distances.shape)
