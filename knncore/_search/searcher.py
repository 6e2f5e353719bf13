"""Runs each kind of query on a snapshot. The arguments have been checked."""

from collections.abc import Callable

import numpy as np

from .._base.arguments import require_memory
from .._base.progress import share_of
from .._base.resources import memory_limit
from .._base.types import Floats, Ids, Neighbors, Pairs, RadiusNeighbors, Report, Stored
from .._index.snapshot import Snapshot
from .._kernels.distances.kernel import Kernel
from .._kernels.distances.matrix import fill_paired
from .._kernels.screen.regions import sample_positions
from .._kernels.search.find import find
from .._kernels.search.source import Source
from .planner import Planner, algorithm_of

_BYTES_PER_NEIGHBOUR = 16
_BYTES_PER_HIT = 32  # Those within a radius are gathered first, and then copied to the result.
_SAMPLED_QUERIES = 256
_TRUSTED_SAMPLE = 64
_QUERIES_PER_COUNT = 1024
_FEW = 24  # Neighbours, for which no structure loses enough to be worth the check.


def sources_for(k: int, snapshot: Snapshot, planner: Planner) -> list[Source]:
    """Return the segments, with a scan wherever k is too large for a structure to help."""
    if k <= _FEW or planner.asked != "auto":
        return snapshot.sources
    return [
        Source(s.rows, s.table.ids, None, s.removed_at, s.version)
        if (64 if algorithm_of(s.structure) == "screen" else 4) * k > len(s)
        else s.source
        for s in snapshot.segments
    ]


def require_room_for_nearest(n_queries: int, k: int) -> None:
    """Refuse a result that cannot fit."""
    size = _BYTES_PER_NEIGHBOUR * n_queries * k
    require_memory("The result", size, "Lower k, or pass the queries in batches.")


def only_row(found: Neighbors) -> Neighbors:
    """Return the result for a single query."""
    return Neighbors(found.distances[0], found.ids[0])


def nearest_to_own(
    snapshot: Snapshot,
    planner: Planner,
    ids: Ids,
    k: int,
    include_self: bool,
    threads: int | None,
    report: Report,
) -> Neighbors:
    """Return the neighbours of the index's own rows."""
    require_room_for_nearest(len(ids), k)
    kernel, sources = planner.recipe.kernel, sources_for(k, snapshot, planner)
    located = snapshot.locate("of", ids)
    if len(located) == 1 and not include_self:
        segment, _, positions = located[0]
        return Neighbors(
            *find(kernel, sources, segment.rows, positions, k, None, threads, report, ids)[:2]
        )

    found = Neighbors(np.empty((len(ids), k)), np.empty((len(ids), k), np.int64))
    first, done = int(include_self), 0
    for segment, places, positions in located:
        own, rows = ids[places], segment.rows
        if include_self:
            distances = np.empty(len(own))
            fill_paired(kernel, rows, rows, distances, threads, None, positions)
            found.distances[places, 0], found.ids[places, 0] = distances, own
        if k > first:
            part = share_of(report, done, len(own), len(ids))
            others = find(kernel, sources, rows, positions, k - first, None, threads, part, own)
            found.distances[places, first:], found.ids[places, first:] = others[:2]
        done += len(own)
    return found


def within(
    kernel: Kernel,
    sources: list[Source],
    queries: Stored,
    radius: float | Floats,
    threads: int | None,
    report: Report,
    picks: Ids | None = None,
    own_ids: Ids | None = None,
) -> RadiusNeighbors:
    """Return all rows within the radius; with `own_ids`, only those whose ids are higher."""
    n_queries = len(queries if picks is None else picks)
    # Each query's own list is in memory already, and its result is no longer.
    shared = [source for source in sources if source.is_for_any_query]

    def counts_of(some: Ids) -> Ids:
        own = None if own_ids is None else own_ids[some]
        limit = radius if isinstance(radius, float) else radius[some]
        chosen = some if picks is None else picks[some]
        return np.diff(
            find(kernel, shared, queries, chosen, 0, limit, threads, None, own, True, True)[2]
        )

    memory = memory_limit()
    if _BYTES_PER_HIT * n_queries * sum(map(len, shared)) > memory:
        _require_room_for_hits(counts_of, n_queries)
    found = find(
        kernel,
        sources,
        queries,
        picks,
        0,
        radius,
        threads,
        report,
        own_ids,
        above_own=True,
        memory=memory,
    )
    return RadiusNeighbors(*found)


def _require_room_for_hits(counts_of: Callable[[Ids], Ids], n_queries: int) -> None:
    """Refuse before memory has filled up. If the sample misses the excess, the kernel refuses."""

    def require_room(how_many: str, n_hits: int) -> None:
        way_out = "Lower the radius, pass the queries in batches, or use count_radius."
        require_memory(
            f"Finding {how_many} {n_hits:,} neighbours", _BYTES_PER_HIT * n_hits, way_out
        )

    counts = counts_of(sample_positions(n_queries, min(n_queries // 64 + 1, _SAMPLED_QUERIES)))
    if _BYTES_PER_HIT * counts.mean() * n_queries <= memory_limit():
        return
    # A few crowded queries can spoil the mean, but three in four reach about the first quartile.
    if len(counts) >= _TRUSTED_SAMPLE:
        require_room("over", int(np.sort(counts)[len(counts) // 4]) * n_queries // 2)
    total = 0
    for first in range(0, n_queries, _QUERIES_PER_COUNT):
        total += int(counts_of(np.arange(first, min(first + _QUERIES_PER_COUNT, n_queries))).sum())
        require_room("at least", total)


def count(
    kernel: Kernel,
    sources: list[Source],
    queries: Stored,
    radius: float | Floats,
    threads: int | None,
    report: Report,
) -> Ids:
    """Return the number of rows within the radius of each query."""
    _, _, offsets = find(
        kernel, sources, queries, None, 0, radius, threads, report, counts_only=True
    )
    return np.diff(offsets)


def pairs_within(
    snapshot: Snapshot, kernel: Kernel, radius: float, threads: int | None, report: Report
) -> Pairs:
    """Return each pair of ids that lie within the radius of one another."""
    parts, done = [(np.empty(0), np.empty((0, 2), np.int64))], 0
    for segment in snapshot.segments:
        positions = segment.live_positions()
        own, part = segment.table.at(positions), share_of(report, done, len(segment), snapshot.size)
        found = within(
            kernel, snapshot.sources, segment.rows, radius, threads, part, positions, own
        )
        parts.append(
            (found.distances, np.column_stack([own.repeat(np.diff(found.offsets)), found.ids]))
        )
        done += len(segment)
    if len(parts) <= 2:
        return Pairs(*parts[-1])
    distances, ids = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(ids[:, 0], kind="stable")
    return Pairs(distances[order], ids[order])
