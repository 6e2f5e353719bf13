"""The two searches, in the shapes that scikit-learn gives."""

from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Ids
from .._index.index import store_of
from .._measures.metric import checked_radius
from .._search.searcher import Queries
from .._search.top_k import top_k
from ._adaptor import Adaptor


class Nearest(Adaptor):
    """For estimators with `kneighbors`."""

    n_neighbors: int

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows. Ties go to the earlier row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            By default each training row, which is then not its own neighbour.
        n_neighbors : int, optional
            By default, the constructor's.
        return_distance : bool, default True

        Returns
        -------
        distances : ndarray of float64, shape (n_queries, n_neighbors), if `return_distance`
        positions : ndarray of int64, of the same shape
        """
        index, k = self._fitted_index(), self.n_neighbors if n_neighbors is None else n_neighbors
        is_possible = isinstance(k, Integral) and 0 < k <= self.n_samples_fit_ - (X is None)
        if self._reads_a_graph(X) and is_possible:
            return self._nearest_stored(X, k, return_distance)
        if X is None and is_possible and self.metric == "precomputed":
            return self._nearest_others(k, return_distance)
        if index is None or not (is_possible or self._reads_items) or self._refuses(X):
            # It reads a given matrix, or says what is wrong with the arguments.
            return super().kneighbors(X, n_neighbors, return_distance)  # type: ignore[misc]
        if X is None:
            found = index.query_self(k, threads=self._threads())
        else:
            found = index.query(self._checked(X, index.metric), k, threads=self._threads())
        distances, positions = map(np.atleast_2d, found)
        return (distances, positions) if return_distance else positions

    def _nearest_others(self, k: int, return_distance: bool) -> Any:
        """Of k + 1 in a precomputed matrix, drop the row itself or else the last."""
        distances, positions = top_k(self._fit_X, k + 1, threads=self._threads())
        is_other = positions != np.arange(len(positions))[:, None]
        is_other[is_other.all(axis=1), -1] = False
        distances, positions = (part[is_other].reshape(-1, k) for part in (distances, positions))
        return (distances, positions) if return_distance else positions

    def _nearest_stored(self, X: Any, k: int, return_distance: bool) -> Any:
        """Select from a sparse precomputed matrix, whose diagonal may be stored or not."""
        if X is not None:
            super().kneighbors(X, k, False)  # type: ignore[misc]  # For its checks.
        graph = (self._fit_X if X is None else X.tocsr()).tocoo()
        entries = np.lexsort((graph.col, graph.data, graph.row))
        if X is None:
            entries = entries[(graph.row != graph.col)[entries]]
        offsets = np.searchsorted(graph.row[entries], np.arange(graph.shape[0] + 1))
        if np.diff(offsets).min() < k:  # scikit-learn says what is wrong.
            return super().kneighbors(X, k, return_distance)  # type: ignore[misc]
        picks = entries[offsets[:-1, None] + np.arange(k)]
        positions = graph.col[picks].astype(np.int64)
        return (graph.data[picks], positions) if return_distance else positions

    def _kneighbors_reduce_func(
        self, dist: NDArray[Any], start: int, n_neighbors: int, return_distance: bool
    ) -> Any:
        """Select from some rows of a precomputed matrix, with our order of ties."""
        distances, positions = top_k(dist, n_neighbors, threads=self._threads())
        return (distances, positions) if return_distance else positions


class WithinRadius(Adaptor):
    """For estimators with `radius_neighbors`."""

    radius: float

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            By default each training row, which is then not its own neighbour.
        radius : float, or one for each query, optional
            Inclusive. By default, the constructor's.
        return_distance : bool, default True
        sort_results : bool, default False
            Give the nearest first, and not the training rows' own order.

        Returns
        -------
        distances : ndarray of shape (n_queries,) that holds arrays, if `return_distance`
        positions : ndarray of the same form
        """
        index = self._fitted_index()
        if index is None or (sort_results and not return_distance) or self._refuses(X):
            arguments = X, radius, return_distance, sort_results
            found = super().radius_neighbors(*arguments)  # type: ignore[misc]
            if self._reads_a_graph(X) and sort_results:
                _break_ties(*found)
            return found
        store, threads = store_of(index), self._threads()
        if X is None:
            snapshot = store.read_for(len(index), threads)
            queries = Queries(snapshot.rows(ids := snapshot.ids()), own_ids=ids)
        else:
            snapshot, rows, _ = store.ask("queries", self._checked(X, index.metric), threads)
            queries = Queries(rows)
        radius = self.radius if radius is None else radius
        limit = checked_radius(index.metric, "radius", radius, queries.size)
        distances, positions, offsets = snapshot.within(
            queries, limit, threads, by_id=not sort_results
        )
        if return_distance:
            return _apart(distances, offsets), _apart(positions, offsets)
        return _apart(positions, offsets)


def _break_ties(distances: NDArray[Any], positions: NDArray[Any]) -> None:
    """Order each query's neighbours by distance, and then by position."""
    for i, order in enumerate(map(np.lexsort, zip(positions, distances, strict=True))):
        distances[i], positions[i] = distances[i][order], positions[i][order]


def _apart(flat: NDArray[Any], offsets: Ids) -> NDArray[Any]:
    parts = (flat[first:end] for first, end in pairwise(offsets.tolist()))
    return np.fromiter(parts, object, len(offsets) - 1)
