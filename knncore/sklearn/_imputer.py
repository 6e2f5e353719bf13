"""Fills in missing values from the nearest rows that have them, which are called donors."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.types import Floats, Ids, Mask, Neighbors
from .._items.numbers import slices_of
from .._learning.voting import weigh
from .._measures.distances import pairwise
from .._measures.metric import Metric
from .._search.search import search
from .._search.top_k import top_k
from ._originals import impute

_METRIC = Metric("nan_euclidean")
_NEIGHBOURS_PER_BATCH = 1 << 22
_WIDEST_SEARCH = 32  # Times n_neighbors.


class KNNImputer(impute.KNNImputer):
    """Fills in each missing value with the mean of the nearest rows that have one.

    Its interface is that of `sklearn.impute.KNNImputer`. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import KNNImputer
    >>> KNNImputer(n_neighbors=2).fit_transform([[0, 1], [1, np.nan], [2, 5], [9, 90]])[1]
    array([1., 3.])
    """

    def transform(self, X: Any) -> NDArray[Any]:
        """Return `X` with its missing values filled in. Ties go to the earlier training row."""
        check_is_fitted(self)
        marker = self.missing_values
        if callable(self.metric) or not isinstance(marker, Real):
            return np.asarray(super().transform(X))
        X = validate_data(
            self,
            X,
            reset=False,
            dtype=(np.float64, np.float32, np.float16),
            copy=self.copy,
            force_writeable=True,
            ensure_all_finite="allow-nan" if math.isnan(marker) else True,
        )
        # Both are copies, so what is filled in never counts as known.
        queries, rows = (np.where(part == marker, np.nan, part) for part in (X, self._fit_X))
        missing, known = np.isnan(queries), ~np.isnan(rows)
        is_kept = known.any(axis=0)
        self._fill(X, missing & is_kept, queries, rows, known)
        if self.keep_empty_features:
            X[:, ~is_kept] = 0
        else:
            X = X[:, is_kept]
        return np.hstack([X, self.indicator_.transform(missing)]) if self.add_indicator else X

    def _fill(self, X: Any, wanted: Mask, queries: Floats, rows: Floats, known: Mask) -> None:
        """One search serves nearly all of a row's columns. For the rest, it measures every row."""
        if not wanted.any():
            return
        counts = np.minimum(int(self.n_neighbors), known.sum(axis=0))
        k, share = int(counts.max()), np.average(known.mean(axis=0), weights=wanted.sum(axis=0))
        enough = (k + 4 * math.sqrt(k * (1 - share))) / share
        width = min(math.ceil(enough), _WIDEST_SEARCH * k, len(rows))
        for batch, columns in _batches(wanted, width):
            near = search(rows, queries[batch], width, metric=_METRIC)
            for column, own in columns:
                is_donor = known[near.ids[own], column]
                is_served = is_donor.sum(axis=1) >= counts[column]
                own, is_donor = own[is_served], is_donor[is_served]
                picks = own[:, None], np.argsort(~is_donor, kind="stable")[:, : counts[column]]
                donors = Neighbors(near.distances[picks], near.ids[picks])
                X[batch[own], column] = self._means(donors, rows[:, column])
                wanted[batch[own], column] = False
        for batch, columns in _batches(wanted, len(rows)):
            distances = pairwise(queries[batch], rows, metric=_METRIC)
            for column, own in columns:
                ids = np.flatnonzero(known[:, column])
                nearest, places = top_k(distances[own].take(ids, 1), counts[column])
                X[batch[own], column] = self._means(
                    Neighbors(nearest, ids[places]), rows[:, column]
                )

    def _means(self, donors: Neighbors, values: Floats) -> Floats:
        """Average the donors that share a feature with the query, or else the whole column."""
        means, is_near = np.empty(len(donors.ids)), np.isfinite(donors.distances[:, 0])
        if not is_near.all():
            means[~is_near] = np.nanmean(values, dtype=np.float64)
        if is_near.any():
            distances, ids = donors.distances[is_near], donors.ids[is_near]
            weights = None
            if callable(self.weights):
                weights = self.weights(np.where(np.isinf(distances), np.nan, distances))
            if weights is None:
                weights, _ = weigh(distances, int(self.weights == "distance"))
            weights = np.where(np.isnan(weights), 0.0, weights)
            means[is_near] = np.ma.average(np.ma.array(values[ids]), 1, weights).data
        return means


def _batches(wanted: Mask, width: int) -> Iterator[tuple[Ids, list[tuple[int, Ids]]]]:
    """Yield some rows that want values, and for each column the places of those that want it."""
    receivers = np.flatnonzero(wanted.any(axis=1))
    for some in slices_of(receivers, _NEIGHBOURS_PER_BATCH // width + 1):
        each = enumerate(map(np.flatnonzero, wanted[receivers[some]].T))
        yield receivers[some], [(column, own) for column, own in each if len(own)]
