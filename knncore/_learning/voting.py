"""Finds the neighbours that decide a prediction, and how much say each has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import choice
from .._base.public import in_default_float_state
from .._base.types import Floats, Ids, Mask, Report, Stored
from .._index.snapshot import Snapshot
from .._items.numbers import as_numbers, slices_of
from .._kernels.search.find import find
from .._kernels.search.source import Source
from .._kernels.vote import weights_of
from .._measures.metric import Metric
from .._search.filters import source_of_some
from .._search.planner import QUERIES_OF_AN_INDEX, Planner
from .._search.searcher import sources_for
from .._search.segment import Segment
from .target_table import TargetTable

Weights: TypeAlias = str | Callable[[Floats], Any]
# A power of 1 / distance, or a function of the distances.
Falloff: TypeAlias = int | Callable[[Floats], Any]

# For each segment: the class weights that it was judged by, and its rows that then had any weight.
WeightedRows: TypeAlias = WeakKeyDictionary[Segment, tuple[list[bytes], list[Source]]]
_POWERS = {"uniform": 0, "distance": 1, "inverse_square": 2}


class Voters(NamedTuple):
    """A row of k neighbours for each query."""

    distances: Floats
    ids: Ids
    targets: NDArray[Any]  # With a last axis for the targets.
    weights: Floats
    voteless: Mask  # Whether a query's weights are all 0.

    @classmethod
    def nobody(cls, k: int, table: TargetTable) -> "Voters":
        """Return the voters of no queries. A tally of them tells its shapes."""
        nothing, ids = np.empty((0, k)), np.empty((0, k), np.int64)
        return cls(nothing, ids, table.targets.take(ids, 0), nothing, np.empty(0, bool))


def checked_falloff(weights: Weights, metric: Metric) -> Falloff:
    """Return what a `weights` argument asks for."""
    if callable(weights):
        return weights
    power = _POWERS[choice("weights", weights, _POWERS)]
    if power and metric.larger_is_nearer:
        raise ValueError(
            f"weights={weights!r:.80} needs a distance, but {metric.name} is a similarity. "
            "Use weights='uniform', a callable, or the cosine metric."
        )
    return power


def weigh(distances: Floats, falloff: Falloff, priors: Floats | None = None) -> tuple[Floats, Mask]:
    """Return the neighbours' weights, and whether each query's are all 0."""
    if not callable(falloff):
        if falloff and (nearest := distances[:, 0].min(initial=0)) < 0:
            raise ValueError(f"metric gave {nearest}, but weights need distances of 0 or more.")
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
    """The training rows at one moment, with the rules of the vote."""

    snapshot: Snapshot
    planner: Planner
    table: TargetTable
    class_weights: list[Floats]  # By code, for each target; or none at all.
    falloff: Falloff
    threads: int | None
    weighted_rows: WeightedRows

    def nearest(
        self, rows: Stored, picks: Ids, k: int, report: Report, own_ids: Ids | None = None
    ) -> tuple[Floats, Ids]:
        """Return the neighbours of the rows at `picks`."""
        sources = sources_for(k, self.snapshot, self.planner)
        return self._find(sources, rows, picks, k, report, own_ids)

    def voters(
        self, rows: Stored, picks: Ids, distances: Floats, ids: Ids, own_ids: Ids | None = None
    ) -> Voters:
        """Weigh their neighbours. If all of a query's weigh 0, take the nearest that do not."""
        places = self.table.places(ids)
        priors = self.priors(places)
        if priors is not None and (lost := np.flatnonzero(~priors.any(axis=1))).size:
            k, own = ids.shape[1], None if own_ids is None else own_ids[lost]
            sources = [source for s in self.snapshot.segments for source in self._weighted(s, k)]
            if not sources:
                self.require_weight()
            distances, ids = distances.copy(), ids.copy()
            distances[lost], ids[lost] = self._find(sources, rows, picks[lost], k, None, own)
            places = self.table.places(ids)
            priors = self.priors(places)
        # The kernel takes infinity, but not minus infinity, for no neighbour.
        away = distances if priors is None else np.where(ids < 0, np.inf, distances)
        weights, voteless = weigh(np.ascontiguousarray(away), self.falloff, priors)
        return Voters(distances, ids, self.table.targets.take(places, 0), weights, voteless)

    def require_weight(self) -> None:
        """Refuse training rows of which none can vote."""
        has_priors = self.class_weights or self.table.weights is not None
        if has_priors and not any(len(self._with_weight(s)) for s in self.snapshot.segments):
            raise ValueError("Every training row has a weight of zero, so none has a vote.")

    def priors(self, places: Ids) -> Floats | None:
        """Return what these rows weigh at any distance, or None if all weigh the same."""
        priors = None if self.table.weights is None else self.table.weights[places]
        codes = self.table.targets.take(places, 0) if self.class_weights else places
        for target, by_code in enumerate(self.class_weights):
            more = by_code[codes[..., target]]
            priors = more if priors is None else priors * more
        return priors

    def _with_weight(self, segment: Segment) -> Ids:
        """Return the positions, ascending, of the rows that weigh anything."""
        positions = np.sort(segment.live_positions())
        places, kept = (
            self.table.places(segment.table.at(positions)),
            np.ones(len(positions), bool),
        )
        for some in slices_of(places, (1 << 20) // max(len(self.class_weights), 1)):
            if (priors := self.priors(places[some])) is not None:
                kept[some] = priors > 0
        return positions[kept]

    def _weighted(self, segment: Segment, k: int) -> list[Source]:
        """Return those rows. They are kept, since finding them takes a look at every row."""
        rules = [np.minimum(by_code, 1).tobytes() for by_code in self.class_weights]
        known = self.weighted_rows.get(segment)
        if known is None or known[0] != rules:
            positions = self._with_weight(segment)
            arguments = segment, positions, self.planner, QUERIES_OF_AN_INDEX, k, self.threads
            known = rules, [source_of_some(*arguments)] if len(positions) else []
            self.weighted_rows[segment] = known
        return known[1]

    def _find(
        self,
        sources: list[Source],
        rows: Stored,
        picks: Ids,
        k: int,
        report: Report,
        own_ids: Ids | None,
    ) -> tuple[Floats, Ids]:
        kernel = self.planner.recipe.kernel
        return find(kernel, sources, rows, picks, k, None, self.threads, report, own_ids)[:2]
