"""Finds the neighbours that decide a prediction, and how much say each has."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import choice, require_memory
from .._base.progress import share_of, with_progress
from .._base.public import in_default_float_state
from .._base.types import Floats, Ids, Mask, Neighbors, Progress, Report, Stored
from .._items.numbers import as_numbers, slices_of
from .._kernels.search.source import Source
from .._kernels.vote import gaussian_weights, weights_of
from .._measures.metric import Metric
from .._search.planner import QUERIES_OF_AN_INDEX
from .._search.searcher import Queries, Searcher
from .._search.segment import Segment
from .._search.selection import Subset
from .targets import TargetSet

Weights: TypeAlias = str | Callable[[Floats], Any]
# A power of 1 / distance, or a function of the distances.
Falloff: TypeAlias = int | Callable[[Floats], Any]

# For each segment: the class weights that it was judged by, and its rows that then had any weight.
WeightedRows: TypeAlias = WeakKeyDictionary[Segment, tuple[list[bytes], list[Source]]]
_VALUES_PER_BATCH = 1 << 21
_FALLOFFS: dict[str, Falloff] = {
    "uniform": 0,
    "distance": 1,
    "inverse_square": 2,
    "gaussian": gaussian_weights,
}


class Voters(NamedTuple):
    """A row of k neighbours for each query."""

    distances: Floats
    ids: Ids
    targets: NDArray[Any]  # With a last axis for the targets.
    weights: Floats
    voteless: Mask  # Whether a query's weights are all 0.


Tally: TypeAlias = Callable[[TargetSet, Voters], list[NDArray[Any]]]


def checked_falloff(weights: Weights, metric: Metric) -> Falloff:
    """Return what a `weights` argument asks for."""
    if callable(weights):
        return weights
    falloff = _FALLOFFS[choice("weights", weights, _FALLOFFS)]
    if falloff and metric.larger_is_nearer:
        raise ValueError(
            f"weights={weights!r:.80} needs a distance, but {metric.name} is a similarity. "
            "Use weights='uniform', a callable, or the cosine metric."
        )
    return falloff


def weigh(distances: Floats, falloff: Falloff, priors: Floats | None = None) -> tuple[Floats, Mask]:
    """Return the neighbours' weights, and whether each query's are all 0."""
    is_ours = falloff is gaussian_weights or not callable(falloff)
    if falloff and is_ours and (nearest := distances[:, 0].min(initial=0)) < 0:
        raise ValueError(f"metric gave {nearest}, but weights need distances of 0 or more.")
    if not callable(falloff):
        return weights_of(distances, falloff, priors)
    with np.errstate(divide="ignore"):  # As in 1 / d.
        given = as_numbers(
            "The result of weights", in_default_float_state(falloff)(distances.copy())
        )
    if given.shape != distances.shape:
        raise ValueError(
            f"weights gave shape {given.shape} for distances of shape {distances.shape}, but must "
            "give a weight for each distance."
        )
    if (bad := ~(given >= 0) & (distances < np.inf)).any():
        raise ValueError(
            f"weights gave {given[bad][0]} for the distance {distances[bad][0]}, but a weight "
            "must be 0 or more."
        )
    return weights_of(distances, 0, priors, np.ascontiguousarray(given, np.float64))


def require_votes(distances: Floats, voteless: Mask, first: int = 0) -> None:
    """Refuse to predict for a query whose neighbours have no say."""
    if voteless.any():
        row = int(voteless.argmax())
        raise ValueError(
            f"Row {first + row} of x is infinitely far from every training row that has weight, "
            "so no neighbour has a vote. Leave it out, or fill its gaps in."
            if np.isinf(distances[row, 0])
            else f"weights gave 0 to every neighbour of row {first + row} of x, so none has a vote."
        )


@dataclass(frozen=True)
class Voting:
    """The training rows at one moment, with what each weighs.

    A vote across MPI ranks overrides `batches`, `_search`, `_look_up` and `_is_true_anywhere`.
    """

    searcher: Searcher
    target_set: TargetSet
    class_weights: list[Floats]  # By code, for each target; or none at all.
    falloff: Falloff
    threads: int | None
    weighted_rows: WeightedRows

    def poll(self, rows: Stored, k: int, tally: Tally, progress: Progress) -> list[NDArray[Any]]:
        """Apply `tally` to the voters of each batch of queries, and join its arrays."""
        none, no_ids = np.empty((0, k)), np.empty((0, k), np.int64)
        no_targets = self.target_set.table.targets.take(no_ids, 0)
        results = tally(self.target_set, Voters(none, no_ids, no_targets, none, np.empty(0, bool)))
        width = sum(math.prod(result.shape[1:]) for result in results)
        require_memory("The result", 8 * len(rows) * width, "Pass the rows in batches.")
        results = [np.empty((len(rows), *some.shape[1:]), some.dtype) for some in results]

        def work(report: Report) -> None:
            for picks, part in self.batches(rows, k, width, report):
                queries = Queries(rows, picks)
                voters = self.voters(queries, *self.nearest(queries, k, part))
                if len(picks):
                    require_votes(voters.distances, voters.voteless, picks[0])
                    for result, some in zip(results, tally(self.target_set, voters), strict=True):
                        result[picks[0] : picks[-1] + 1] = some

        with_progress(progress, len(rows), "row", work)
        return results

    def batches(
        self, rows: Stored, k: int, width: int, report: Report
    ) -> Iterator[tuple[Ids, Report]]:
        """Cut the queries so that neither their voters nor `width` results for each are many."""
        step = max(_VALUES_PER_BATCH // max(k * self.target_set.n_targets, width), 1)
        for first in range(0, len(rows), step):
            picks = np.arange(first, min(first + step, len(rows)))
            yield picks, share_of(report, first, len(picks), len(rows))

    def nearest(self, queries: Queries, k: int, report: Report) -> Neighbors:
        """Return the queries' neighbours."""
        return self._search(self.searcher, queries, k, report)

    def voters(self, queries: Queries, distances: Floats, ids: Ids) -> Voters:
        """Weigh their neighbours. If all of a query's weigh 0, take the nearest that do not."""
        targets, priors = self._look_up(ids)
        if priors is not None and self._is_true_anywhere(not priors.any(axis=1).all()):
            lost, k = np.flatnonzero(~priors.any(axis=1)), ids.shape[1]
            sources = [source for s in self.searcher.segments for source in self._weighted(s, k)]
            self._require_any(bool(sources))
            distances, ids, weighted = distances.copy(), ids.copy(), self.searcher.among(sources)
            distances[lost], ids[lost] = self._search(weighted, queries.only(lost), k, None)
            targets, priors = self._look_up(ids)
        # The kernel takes infinity, but not minus infinity, for no neighbour.
        away = distances if priors is None else np.where(ids < 0, np.inf, distances)
        falloff = self.falloff if len(ids) else 0  # A callable need not take an empty batch.
        return Voters(distances, ids, targets, *weigh(np.ascontiguousarray(away), falloff, priors))

    def require_weight(self) -> None:
        """Refuse training rows of which none can vote."""
        if self._has_priors:
            self._require_any(any(len(self._with_weight(s)) for s in self.searcher.segments))

    @property
    def _has_priors(self) -> bool:
        return bool(self.class_weights) or self.target_set.table.weights is not None

    def _search(self, searcher: Searcher, queries: Queries, k: int, report: Report) -> Neighbors:
        return searcher.nearest(queries, k, self.threads, report)

    def _look_up(self, ids: Ids) -> tuple[NDArray[Any], Floats | None]:
        """Return these rows' targets, and what they weigh at any distance if that differs."""
        table = self.target_set.table
        places = table.places(ids)
        return table.targets.take(places, 0), self.priors(places)

    def priors(self, places: Ids) -> Floats | None:
        """Return what the rows at these places in the table weigh, unless all weigh alike."""
        table = self.target_set.table
        priors = None if table.weights is None else table.weights[places]
        codes = table.targets.take(places, 0) if self.class_weights else places
        for target, by_code in enumerate(self.class_weights):
            more = by_code[codes[..., target]]
            priors = more if priors is None else priors * more
        return priors

    def _is_true_anywhere(self, here: bool) -> bool:
        return here

    def _require_any(self, has_weight: bool) -> None:
        if not self._is_true_anywhere(has_weight):
            raise ValueError("Every training row has a weight of zero, so none has a vote.")

    def _with_weight(self, segment: Segment) -> Ids:
        """Return the positions, ascending, of the rows that weigh anything."""
        positions = np.sort(segment.live_positions())
        places = self.target_set.table.places(segment.table.at(positions))
        kept = np.ones(len(positions), bool)
        for some in slices_of(places, (1 << 20) // max(len(self.class_weights), 1)):
            if (priors := self.priors(places[some])) is not None:
                kept[some] = priors > 0
        return positions[kept]

    def _weighted(self, segment: Segment, k: int) -> list[Source]:
        """Return those rows. They are kept, since finding them takes a look at every row."""
        rules = [np.minimum(by_code, 1).tobytes() for by_code in self.class_weights]
        known = self.weighted_rows.get(segment)
        if known is None or known[0] != rules:
            positions, planner = self._with_weight(segment), self.searcher.planner
            subset = Subset(len(segment.rows), np.sort(positions))
            arguments = segment, planner, QUERIES_OF_AN_INDEX, k, self.threads
            known = rules, [subset.source(*arguments)] if len(positions) else []
            self.weighted_rows[segment] = known
        return known[1]
