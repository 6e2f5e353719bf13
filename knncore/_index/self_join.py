"""Searches an index for its own rows."""

import numpy as np

from .._base.arguments import require_room_for_nearest
from .._base.progress import share_of
from .._base.types import Ids, Neighbors, Pairs, Report
from .._kernels.distances.matrix import fill_paired
from .._search.searcher import Queries
from .snapshot import Snapshot


def nearest_to_own(
    snapshot: Snapshot, ids: Ids, k: int, include_self: bool, threads: int | None, report: Report
) -> Neighbors:
    """Return the neighbours of the rows that have these ids."""
    require_room_for_nearest(len(ids), k)
    located = snapshot.locate("of", ids)
    if len(located) == 1 and not include_self:
        segment, _, positions = located[0]
        return snapshot.nearest(Queries(segment.rows, positions, ids), k, threads, report)

    found = Neighbors(np.empty((len(ids), k)), np.empty((len(ids), k), np.int64))
    first, done = int(include_self), 0
    for segment, places, positions in located:
        own, rows = ids[places], segment.rows
        if include_self:
            distances = np.empty(len(own))
            fill_paired(snapshot.measure.kernel, rows, rows, distances, threads, None, positions)
            found.distances[places, 0], found.ids[places, 0] = distances, own
        if k > first:
            part = share_of(report, done, len(own), len(ids))
            others = snapshot.nearest(Queries(rows, positions, own), k - first, threads, part)
            found.distances[places, first:], found.ids[places, first:] = others
        done += len(own)
    return found


def pairs_within(snapshot: Snapshot, radius: float, threads: int | None, report: Report) -> Pairs:
    """Return each pair of ids that lie within the radius of one another."""
    parts, done = [(np.empty(0), np.empty((0, 2), np.int64))], 0
    for segment in snapshot.segments:
        positions = segment.live_positions()
        own, part = segment.table.at(positions), share_of(report, done, len(segment), snapshot.size)
        queries = Queries(segment.rows, positions, own, above_own=True)
        distances, ids, offsets = snapshot.within(queries, radius, threads, part)
        parts.append((distances, np.column_stack([own.repeat(np.diff(offsets)), ids])))
        done += len(segment)
    if len(parts) <= 2:
        return Pairs(*parts[-1])
    distances, ids = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(ids[:, 0], kind="stable")
    return Pairs(distances[order], ids[order])
