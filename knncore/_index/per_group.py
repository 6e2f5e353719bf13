"""Finds very many nearest rows with few from each group, by thinning out plain neighbours."""

import numpy as np

from .._base.types import Floats, Neighbors, Report
from .._search.scope import Scope
from .._search.searcher import Queries
from .snapshot import Snapshot

LARGEST_GROUPED_K = 512  # The kernels' collector takes time in proportion to k for each row.


def many_per_group(
    snapshot: Snapshot,
    scope: Scope,
    queries: Queries,
    k: int,
    threads: int | None,
    report: Report,
    limit: float | Floats | None,
) -> Neighbors:
    """Return what `scope.nearest` would. Each query asks for more rows until it has enough."""
    shape, farthest = (queries.size, k), snapshot.measure.kernel.sign * np.inf
    found, count = Neighbors(np.full(shape, farthest), np.full(shape, -1)), k
    for query in np.arange(queries.size)[:, None]:
        one, own = queries.only(query)._replace(per_group=0), scope.only(query)
        own_limit = limit[query] if isinstance(limit, np.ndarray) else limit
        count = max(k, count // 4)  # The last query's is a good guess.
        while True:
            count = min(4 * count, snapshot.size)
            (distances,), (ids,) = own.nearest(one, count, threads, None, own_limit)
            groups = snapshot.groups_of(ids[ids >= 0])
            order = groups.argsort(kind="stable")
            ranks = np.arange(len(order)) - groups[order].searchsorted(groups[order])
            kept = np.sort(order[ranks < queries.per_group])[:k]
            if len(kept) == k or len(groups) < count or count == snapshot.size:
                break
        found.distances[query, : len(kept)] = distances[kept]
        found.ids[query, : len(kept)] = ids[kept]
        if report:
            report((query[0] + 1) / queries.size)
    return found
