"""DBSCAN from a few searches for nearest rows, so that no row's neighbours are ever all held."""

from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import _check_sample_weight, validate_data

from .._base.types import Floats, Ids, Mask
from .._index.index import store_of
from .._index.snapshot import Snapshot
from .._kernels.selection.components import connect
from .._measures.metric import takes_missing
from .._search.pair_counts import batches_within, weights_by_bin
from .._search.searcher import Queries
from ._estimators import NearestNeighbors
from ._measures import is_a_name_of_ours, is_only_ours, is_only_theirs
from ._originals import cluster

_OF_THE_SEARCH = "metric", "metric_params", "algorithm", "leaf_size", "p", "n_jobs"
_FEWEST_LINKS, _MOST_LINKS = 6, 24  # The nearest rows that are found for every row.


class DBSCAN(cluster.DBSCAN):
    """Finds clusters of rows that lie densely, in memory that grows with the rows alone.

    Its interface is that of `sklearn.cluster.DBSCAN`.
    `metric` may also be any of knncore's. See docs/drop-in-differences.md.

    Examples
    --------
    >>> from knncore.sklearn import DBSCAN
    >>> DBSCAN(eps=1, min_samples=2).fit_predict([[0], [1], [5], [8], [9]])
    array([ 0,  0, -1,  1,  1])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan |= takes_missing(self.metric)
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "DBSCAN":
        """Find the clusters. A row counts `sample_weight` times towards `min_samples`."""
        twin = copy(self)
        twin.metric = "euclidean" if is_a_name_of_ours(self.metric) else self.metric
        twin._validate_params()
        if is_only_theirs(self.metric, self.metric_params, X):
            super().fit(X, y, sample_weight)
            return self
        model = NearestNeighbors(**{name: getattr(self, name) for name in _OF_THE_SEARCH})
        reads_items = is_only_ours(self.metric, X)
        checks = {"accept_sparse": "csr", "ensure_all_finite": not takes_missing(self.metric)}
        X = validate_data(self, X, skip_check_array=reads_items, **checks)
        if (index := model.fit(X)._index) is None:  # scikit-learn says what is wrong.
            super().fit(X, y, sample_weight)
            return self
        measure = index.metric
        is_symmetric = "symmetry" in measure.axioms or measure.name == "callable"
        if measure.larger_is_nearer or not is_symmetric:
            raise ValueError(f"DBSCAN needs a symmetric distance, but {measure.name} is none.")
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, np.empty((len(index), 0)))
        clustering = _Clustering(store_of(index).latest, float(self.eps), model._threads())
        self.labels_, cores = clustering.run(self.min_samples, sample_weight)
        self.core_sample_indices_ = cores
        if reads_items:
            self.components_ = index.rows(cores)
        else:
            self.components_ = X[cores] if len(cores) else np.empty((0, X.shape[1]))
        return self


class _Clustering:
    """A core has enough rows within the radius, and cores within it of each other are connected."""

    def __init__(self, snapshot: Snapshot, radius: float, threads: int | None) -> None:
        self.snapshot, self.radius, self.threads = snapshot, radius, threads
        (self.segment,) = snapshot.segments
        self.everyone = Queries(self.segment.rows)

    def run(self, min_samples: int, weights: Floats | None) -> tuple[Ids, Ids]:
        """Return each row's cluster or -1, and the cores."""
        size = len(self.segment)
        k = min(min_samples if _FEWEST_LINKS < min_samples <= _MOST_LINKS else _FEWEST_LINKS, size)
        links = self.snapshot.nearest(self.everyone, k, self.threads, None, self.radius).ids
        has_more = links[:, -1] >= 0
        is_core = self._are_cores(links, has_more, min_samples, weights)
        firsts = self._first_cores(links, is_core, np.flatnonzero(is_core & has_more))
        # scikit-learn numbers clusters by their first core, and gives a border row to the lowest.
        numbers, no_label = (firsts == np.arange(size)).cumsum() - 1, size
        labels = np.where(is_core, numbers[firsts], no_label)
        others = np.flatnonzero(~is_core)
        linked = np.append(labels, no_label)[links[others]]  # Links are padded with -1.
        least = reduce(np.minimum, linked.T)
        most = min(min_samples, size) if weights is None else None
        least[has_more[others]] = self._least_labels(labels, others[has_more[others]], most)
        labels[others] = np.where(least == no_label, -1, least)
        return labels, np.flatnonzero(is_core)

    def _are_cores(
        self, links: Ids, has_more: Mask, min_samples: int, weights: Floats | None
    ) -> Mask:
        if weights is not None:
            edges = np.array([self.radius])
            parts = weights_by_bin(self.snapshot, self.everyone, edges, weights, self.threads)
            return np.concatenate([sums[:, 0] >= min_samples for _, sums in parts])
        if min_samples <= links.shape[1]:
            return np.asarray(links[:, min_samples - 1] >= 0)
        is_core, crowded = has_more.copy(), self.everyone.only(np.flatnonzero(has_more))
        is_core[has_more] = self.snapshot.count(crowded, self.radius, self.threads) >= min_samples
        return is_core

    def _first_cores(self, links: Ids, is_core: Mask, unsettled: Ids) -> NDArray[np.int32]:
        """Return the first core that each core is connected to, and -1 for other rows.

        The links connect most. Then each core that may have a neighbour in another component looks
        for one, until none finds any. The largest component need not look, since its neighbours
        find it. Each round at least halves the number of other components that can still grow.
        """
        rows, allowed = np.arange(len(links)), np.packbits(is_core, bitorder="little")
        firsts = np.where(is_core, rows, -1).astype(np.int32)
        connect(firsts, rows, links)
        while len(unsettled):
            waits = firsts[unsettled] == np.bincount(firsts[unsettled]).argmax()
            asking, segment = unsettled[~waits], replace(self.segment, groups=firsts)
            source = segment.source_of(segment.structure, None, allowed)
            queries = Queries(segment.rows, asking, own_groups=firsts[asking])
            found = self.snapshot.among([source]).nearest(
                queries, 1, self.threads, None, self.radius
            )
            if not (has_found := found.ids[:, 0] >= 0).any():
                break
            connect(firsts, asking, found.ids)
            unsettled = np.concatenate([unsettled[waits], asking[has_found]])
        return firsts

    def _least_labels(self, labels: Ids, rows: Ids, most: int | None) -> Ids:
        """Return the least label within the radius of each row, which has from 1 to `most`."""
        queries, least = self.everyone.only(rows), np.empty(len(rows), np.int64)
        sizes = most or self.snapshot.count(queries, self.radius, self.threads)
        batches = batches_within(self.snapshot, queries, self.radius, sizes, self.threads)
        for places, (_, ids, offsets) in batches:
            least[places] = np.minimum.reduceat(labels[ids], offsets[:-1])
        return least
