"""The queries of an index: their public face, which checks arguments and hands the work on."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import checked_k, checked_threads, positive_integer, require_room_for_nearest
from .._base.progress import with_progress
from .._base.types import (
    Floats,
    Neighbors,
    Pairs,
    Progress,
    RadiusNeighbors,
    Report,
    RowsLike,
    Stored,
    only_row,
)
from .._base.values import is_scalar, unwrapped
from .._items.views import by_chunks, is_large_view
from .._measures.metric import checked_limit, checked_threshold
from .._search.filters import only_id, wanted_ids
from .._search.pair_counts import Radii, items_for
from .._search.scope import Scope
from .._search.searcher import Queries, Searcher
from .._search.segment import merged
from .filter import Filter, scope_of
from .per_group import LARGEST_GROUPED_K, many_per_group
from .self_join import count_own_pairs, nearest_to_own, pairs_within
from .snapshot import Snapshot
from .store import Store


class Querying:
    """The part of `Index` that answers queries."""

    _store: Store

    def query(
        self,
        queries: RowsLike,
        k: int,
        *,
        max_distance: ArrayLike | None = None,
        allow: Any = None,
        exclude: Any = None,
        per_group: int | None = None,
        pad: bool = False,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Neighbors:
        """Find the `k` nearest rows to each query, nearest first; ties go to the lower id.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or (n_features,) for one query
        k : int
            From 1 to the number of rows, unless `pad`.
        max_distance : float, or one for each query, optional
            Leave out rows that are farther; where larger is nearer, rows with a lower value.
        allow : ids or a Filter, or a sequence with one of those for each query, optional
            Leave out all other rows. Ids that the index does not have are ignored.
        exclude : likewise, optional
            Leave out these rows. One id for each query has the shape (n_queries, 1).
        per_group : int, optional
            Take at most so many rows from any group.
        pad : bool, default False
            Let `k` exceed the number of rows.
        threads : int, optional
            By default, as many as the environment allows.
        progress : bool or callable, default False
            True draws a bar. A callable gets ``(done, total)`` in queries.

        Returns
        -------
        Neighbors
            Arrays of shape (n_queries, k), or (k,) for one query. Places that no row is left for
            hold the id -1 and an infinite distance (minus infinity where larger is nearer).

        Examples
        --------
        >>> index = knncore.Index([[0], [10], [20]])
        >>> index.query([[4], [19]], k=1).ids.ravel()
        array([0, 2])
        >>> index.query([4], k=2, allow=[1, 2], max_distance=10)
        Neighbors(distances=array([ 6., inf]), ids=array([ 1, -1]))
        """
        threads = checked_threads(threads)
        if is_large_view(queries) and is_scalar(max_distance) and _are_shared(allow, exclude):
            fixed = Querying()
            fixed._store = self._store.frozen(len(queries), threads)
            options = {"allow": allow, "exclude": exclude, "per_group": per_group, "pad": pad}
            call = partial(fixed.query, k=k, max_distance=max_distance, threads=threads, **options)
            return Neighbors(*by_chunks("queries", queries, progress, call))
        snapshot, rows, single = self._store.ask("queries", queries, threads)
        count = len(rows)
        limit = checked_limit(snapshot.measure.metric, max_distance, count)
        k = positive_integer("k", k) if pad else checked_k(k, snapshot.size)
        # The usual cases are kept short, since a single query feels each call.
        if progress is False and per_group is None and k <= snapshot.size:
            own = None if exclude is None or count != 1 else only_id(exclude)
            searcher = self._searcher(snapshot, count, allow, exclude if own is None else None)
            found = searcher.nearest(Queries(rows, None, own), k, threads, None, limit)
        else:
            searcher = self._searcher(snapshot, count, allow, exclude)
            work = partial(_nearest, snapshot, searcher, rows, k, per_group, limit, threads)
            found = with_progress(progress, count, "query", work)
        return only_row(found) if single else found

    def query_self(
        self,
        k: int,
        *,
        include_self: bool = False,
        of: ArrayLike | None = None,
        max_distance: ArrayLike | None = None,
        allow: Any = None,
        exclude: Any = None,
        other_groups: bool = False,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Neighbors:
        """Find the `k` nearest other rows to each row of the index.

        Parameters
        ----------
        k : int
        include_self : bool, default False
            Make each row its own first neighbour, ahead of any duplicate, and find k - 1 others.
        of : array-like of int, default all ids in ascending order
            The ids to answer for.
        other_groups : bool, default False
            Leave out the rows of a row's own group.
        max_distance, allow, exclude, threads, progress
            As for `query`. They limit the neighbours, and not the rows that are answered for.

        Returns
        -------
        Neighbors
            Arrays with a row for each id in `of`, or of shape (k,) for a single id.

        Examples
        --------
        >>> knncore.Index([[7], [7], [7], [9]]).query_self(1).ids.ravel()
        array([1, 0, 0, 0])
        """
        threads = checked_threads(threads)
        of, size = unwrapped(of), self._store.latest.size
        asked = None if of is None else wanted_ids("of", of, size)
        snapshot = self._store.read_for(size if asked is None else len(asked), threads)
        if include_self:
            k = checked_k(k, snapshot.size)
        else:
            k = checked_k(k, max(snapshot.size - 1, 0), "other rows")
        ids = snapshot.ids() if asked is None else asked
        if other_groups:
            snapshot.require("groups")
        limit = checked_limit(snapshot.measure.metric, max_distance, len(ids))
        scope = scope_of(self._store, snapshot, len(ids), allow, exclude)
        options = k, limit, bool(include_self), bool(other_groups), threads
        work = partial(nearest_to_own, snapshot, scope, ids, *options)
        found = with_progress(progress, len(ids), "query", work)
        return only_row(found) if isinstance(of, int | np.integer) else found

    def query_radius(
        self,
        queries: RowsLike,
        radius: ArrayLike | None = None,
        *,
        min_similarity: ArrayLike | None = None,
        allow: Any = None,
        exclude: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> RadiusNeighbors:
        """Find all rows within `radius` of each query, nearest first; ties go to the lower id.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or (n_features,) for one query
        radius : float, or one for each query
            Inclusive. Where larger is nearer, the least value to return.
        min_similarity : float, or one for each query
            Instead of `radius`, where a distance is one less a similarity. Rows whose similarity is
            exactly this are found. With ``radius=1 - min_similarity``, rounding may lose them.
        allow, exclude, threads, progress
            As for `query`.

        Returns
        -------
        RadiusNeighbors
            Flat arrays, and where each query's part starts.

        Examples
        --------
        >>> knncore.Index([[0], [1], [5]]).query_radius([[1], [9]], 1)
        RadiusNeighbors(distances=array([0., 1.]), ids=array([1, 0]), offsets=array([0, 2, 2]))
        """
        limits = radius, min_similarity
        found, _ = self._within("within", queries, limits, allow, exclude, threads, progress)
        return RadiusNeighbors(*found)

    def count_radius(
        self,
        queries: RowsLike,
        radius: ArrayLike | None = None,
        *,
        min_similarity: ArrayLike | None = None,
        allow: Any = None,
        exclude: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Count the rows that `query_radius` would find, without holding them.

        Returns
        -------
        ndarray of int64, shape (n_queries,), or one integer for one query

        Examples
        --------
        >>> knncore.Index([[0], [1], [5]]).count_radius([[1], [9]], [1, 4])
        array([2, 1])
        """
        limits = radius, min_similarity
        counts, single = self._within("count", queries, limits, allow, exclude, threads, progress)
        return counts[0] if single else counts

    def query_pairs(
        self,
        radius: float | None = None,
        *,
        min_similarity: float | None = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Pairs:
        """Find each pair of ids i < j whose rows lie within `radius` of one another.

        Parameters
        ----------
        radius : float
            Inclusive, so 0 finds duplicates. Where larger is nearer, the least value to return.
        min_similarity : float
            Instead of `radius`, as for `query_radius`.
        threads, progress
            As for `query`.

        Examples
        --------
        >>> knncore.Index([[7], [1], [7], [7]]).query_pairs(0).ids.tolist()
        [[0, 2], [0, 3], [2, 3]]
        """
        threads = checked_threads(threads)
        for name, given in ("radius", radius), ("min_similarity", min_similarity):
            if given is not None and np.ndim(given):
                raise ValueError(f"{name} has shape {np.shape(given)}, but must be one number.")
        latest = self._store.latest
        limit = float(checked_threshold(latest.measure.metric, "radius", radius, min_similarity, 1))
        snapshot = self._store.read_for(latest.size, threads)
        work = partial(pairs_within, snapshot, limit, threads)
        return with_progress(progress, snapshot.size, "row", work)

    def count_pairs(
        self,
        radii: ArrayLike,
        other: Any = None,
        *,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Count the pairs of ids i < j within each radius, in one pass and without holding them.

        Parameters
        ----------
        radii : float or 1-D array-like
            Inclusive, and in any order. Where larger is nearer, the least values to count.
        other : Index or array-like of shape (n_rows, n_features), optional
            Count the pairs of one of its rows and one of this index instead.
        threads, progress
            As for `query`.

        Returns
        -------
        ndarray of int64, shape (n_radii,), or one integer for one radius

        Examples
        --------
        >>> index = knncore.Index([[0], [1], [5]])
        >>> index.count_pairs([1, 4, 5])
        array([1, 2, 3])
        >>> index.count_pairs([1, 4, 5], [[4], [10]])
        array([1, 3, 4])
        """
        threads, latest = checked_threads(threads), self._store.latest
        checked = Radii.of(latest.measure.metric, radii)
        if other is None:
            snapshot = self._store.read_for(latest.size, threads)
            if snapshot.segments:  # Its pairs cost far more than putting it in one piece.
                whole = self._store.planned(merged(snapshot.segments), threads)
                snapshot = snapshot.having((whole,))
            count_own = partial(count_own_pairs, snapshot, checked.edges, threads)
            return checked.within_each(with_progress(progress, snapshot.size, "row", count_own))
        if isinstance(other, Querying):
            theirs = other._store.read()
            other = items_for(latest.measure, theirs.measure, theirs.rows(theirs.ids()))
        snapshot, rows, _ = self._store.ask("other", other, threads)
        count = partial(snapshot.count_by_bin, Queries(rows), checked.edges, threads)
        return checked.within_each(with_progress(progress, len(rows), "row", count))

    def _within(
        self,
        method: str,
        queries: RowsLike,
        limits: tuple[ArrayLike | None, ArrayLike | None],
        allow: Any,
        exclude: Any,
        threads: int | None,
        progress: Progress,
    ) -> tuple[Any, bool]:
        threads = checked_threads(threads)
        snapshot, rows, single = self._store.ask("queries", queries, threads)
        count = len(rows)
        limit = checked_threshold(snapshot.measure.metric, "radius", *limits, count)
        search = getattr(self._searcher(snapshot, count, allow, exclude), method)
        work = partial(search, Queries(rows), limit, threads)
        return with_progress(progress, count, "query", work), single

    def _searcher(
        self, snapshot: Snapshot, count: int, allow: Any, exclude: Any
    ) -> Searcher | Scope:
        if allow is None and exclude is None:
            return snapshot
        return scope_of(self._store, snapshot, count, allow, exclude)


def _are_shared(*filters: Any) -> bool:
    return all(given is None or isinstance(given, Filter) for given in filters)


def _nearest(
    snapshot: Snapshot,
    searcher: Searcher | Scope,
    rows: Stored,
    k: int,
    per_group: int | None,
    limit: float | Floats | None,
    threads: int | None,
    report: Report,
) -> Neighbors:
    """Ask for no more than there can be, since a search has no limit until it has found k."""
    most, queries = snapshot.size, Queries(rows)
    require_room_for_nearest(len(rows), k)
    if per_group is not None:
        snapshot.require("groups")
        per_group = positive_integer("per_group", per_group)
        most = min(most, per_group * snapshot.labels.size)
        queries = Queries(rows, per_group=per_group if per_group < k else 0)
    most = max(min(k, most), 1)
    if queries.per_group and most > LARGEST_GROUPED_K:
        scope = searcher if isinstance(searcher, Scope) else Scope(searcher)
        found = many_per_group(snapshot, scope, queries, most, threads, report, limit)
    else:
        found = searcher.nearest(queries, most, threads, report, limit)
    if (missing := k - found.ids.shape[1]) == 0:
        return found
    widths, farthest = ((0, 0), (0, missing)), snapshot.measure.kernel.sign * np.inf
    distances = np.pad(found.distances, widths, constant_values=farthest)
    return Neighbors(distances, np.pad(found.ids, widths, constant_values=-1))
