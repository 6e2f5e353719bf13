"""Searches an index for its own rows."""

import numpy as np

from .._base.arguments import require_room_for_nearest
from .._base.progress import share_of
from .._base.types import Floats, Ids, Neighbors, Pairs, Report
from .._kernels.distances.matrix import fill_paired
from .._kernels.search.source import Source
from .._search.algorithms import TREE
from .._search.pair_counts import at_zero, pairs_either_way
from .._search.scope import Scope
from .._search.searcher import Queries
from .._search.segment import Segment
from .snapshot import Snapshot

_FEWEST_IN_A_GRID = 1000  # Rows.


def nearest_to_own(
    snapshot: Snapshot,
    scope: Scope,
    ids: Ids,
    k: int,
    limit: float | Floats | None,
    include_self: bool,
    other_groups: bool,
    threads: int | None,
    report: Report,
) -> Neighbors:
    """Return the neighbours of the rows that have these ids."""
    require_room_for_nearest(len(ids), k)
    located = snapshot.locate("of", ids)

    def queries_of(segment: Segment, positions: Ids, own: Ids) -> Queries:
        groups = segment.groups[positions] if other_groups and segment.groups is not None else None
        return Queries(segment.rows, positions, own, own_groups=groups)

    if len(located) == 1 and not include_self:
        segment, _, positions = located[0]
        return scope.nearest(queries_of(segment, positions, ids), k, threads, report, limit)

    found = Neighbors(np.empty((len(ids), k)), np.empty((len(ids), k), np.int64))
    first, done = int(include_self), 0
    for segment, places, positions in located:
        own, rows = ids[places], segment.rows
        if include_self:
            distances = np.empty(len(own))
            fill_paired(snapshot.measure.kernel, rows, rows, distances, threads, None, positions)
            found.distances[places, 0], found.ids[places, 0] = distances, own
        if k > first:
            queries = queries_of(segment, positions, own)
            part = share_of(report, done, len(own), len(ids))
            within = limit[places] if isinstance(limit, np.ndarray) else limit
            others = scope.only(places).nearest(queries, k - first, threads, part, within)
            found.distances[places, first:], found.ids[places, first:] = others
        done += len(own)
    return found


def pairs_within(snapshot: Snapshot, radius: float, threads: int | None, report: Report) -> Pairs:
    """Return each pair of ids that lie within the radius of one another."""
    parts, done = [Pairs(np.empty(0), np.empty((0, 2), np.int64))], 0
    for segment in snapshot.segments:
        positions = segment.live_positions()
        own, part = segment.table.at(positions), share_of(report, done, len(segment), snapshot.size)
        queries = Queries(segment.rows, positions, own, above_own=True)
        parts.append(snapshot.pairs(queries, radius, threads, part, _grid(snapshot, radius)))
        done += len(segment)
    if len(parts) <= 2:
        return parts[-1]
    distances, ids = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(ids[:, 0], kind="stable")
    return Pairs(distances[order], ids[order])


def count_own_pairs(snapshot: Snapshot, edges: Floats, threads: int | None, report: Report) -> Ids:
    """Return the number of pairs of ids in each bin. The rows are one segment, all live."""
    if not snapshot.segments:
        return np.zeros(len(edges), np.int64)
    (segment,) = snapshot.segments
    source, queries = segment.source_of(segment.structure), Queries(segment.rows)
    if segment.algorithm is TREE and pairs_either_way(snapshot.measure):
        source.count_later_slots()  # type: ignore[attr-defined]
    elif pairs_either_way(snapshot.measure):
        both_ways = snapshot.count_by_bin(queries, edges, threads, report)
        return (both_ways - at_zero(edges, snapshot.size)) // 2
    else:
        positions = segment.live_positions()
        queries = Queries(segment.rows, positions, segment.table.at(positions), above_own=True)
        source = _grid(snapshot, edges[-1]) or source
    return snapshot.among([source]).count_by_bin(queries, edges, threads, report)


def _grid(snapshot: Snapshot, radius: float) -> Source | None:
    """Return a cell list, if the rows are one tree of points in space that suits one."""
    segment, geometry = snapshot.segments[0], snapshot.measure.tree
    if len(snapshot.segments) > 1 or segment.n_removed or segment.algorithm is not TREE:
        return None
    assert geometry is not None
    if geometry.norm != 2 or geometry.coordinates(segment.rows.shape[1]) > 3:
        return None
    from .._search.grid import grid_of

    return grid_of(segment, geometry, radius) if _FEWEST_IN_A_GRID <= len(segment) < 2**29 else None
