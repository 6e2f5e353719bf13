"""Writes an index to a file."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.progress import share_of, with_progress
from .._base.types import Ids, Progress, Report
from .._items.ids import IdTable
from .._items.numbers import slices_of
from .._items.ragged import Ragged
from .._items.storage import gather
from .._items.storage_types import COMPACT_TYPES, name_of
from .._search.prepared import arrays_of, can_be_stored, layout
from .._search.segment import Segment, find_ids
from .file import BYTES_AT_ONCE, CRC, aligned, framed
from .json_values import to_plain
from .pickled import labels_in_use, plain_settings
from .replacing import replace_file
from .snapshot import Snapshot
from .store import Store


def save(
    path: str | os.PathLike[str],
    store: Store,
    prepared: bool,
    threads: int | None,
    progress: Progress,
) -> None:
    """Write the file, in the place of any that is there."""
    snapshot = store.read_verified()
    if snapshot.measure.metric.name == "callable":
        raise TypeError("A file holds no code, so it cannot hold a callable metric. Use pickle.")
    ids, additions = snapshot.ids(), plain_settings(store.settings)
    lengths = _lengths(snapshot, ids)
    parts: dict[str, NDArray[Any]] = {}
    if snapshot.has_keys:
        keys = _keys(snapshot, ids)
        parts |= {"key starts": keys.offsets.astype("<i8"), "keys": keys.values}
    if snapshot.has_groups:
        labels, groups = labels_in_use(snapshot, snapshot.groups_of(ids))
        additions["labels"], parts["groups"] = to_plain(labels), groups.astype("<i4")

    def work(report: Report) -> None:
        if prepared and snapshot.size:
            structure = _structure(store, snapshot, ids, threads, share_of(report, 0, 1, 2))
            report = share_of(report, 1, 1, 2)
            if can_be_stored(structure):
                additions["structure"] = {"class": type(structure).__name__, "layout": layout()}
                parts.update({f"structure {k}": v for k, v in sorted(arrays_of(structure).items())})
        if parts:
            additions["parts"] = {name: part.nbytes for name, part in parts.items()}
        version = 3 if additions or snapshot.dtype in COMPACT_TYPES else 2
        start = framed(version, _header(snapshot, lengths) | additions)
        body = _body(snapshot, ids, lengths, list(parts.values()), report)
        replace_file(Path(os.fsdecode(path)), _with_checksum(start, body))

    with_progress(progress, snapshot.size, "row", work)


def _header(snapshot: Snapshot, lengths: Ids | None) -> dict[str, Any]:
    measure = snapshot.measure
    return {
        "rows": snapshot.size,
        "values": None if lengths is None else int(lengths.sum()),
        "dtype": name_of(snapshot.dtype),
        "next_id": snapshot.next_id,
        "metric": measure.metric.name,
        "params": {key: to_plain(value) for key, value in measure.metric.params.items()},
        "algorithm": snapshot.planner.asked,
        "items": {key: to_plain(value) for key, value in measure.kind.state().items()},
        **({"reordered": True} if measure.was_reordered else {}),
    }


def _structure(
    store: Store, snapshot: Snapshot, ids: Ids, threads: int | None, report: Report
) -> Any:
    """Return that of the rows as the file has them, which is in the order of their ids."""
    whole = snapshot.segments[0]
    if len(snapshot.segments) > 1 or whole.n_removed or whole.table.order is not None:
        whole = Segment(snapshot.rows(ids), IdTable(ids, len(ids)))
    return store.planned(whole, threads, report).structure


def _lengths(snapshot: Snapshot, ids: Ids) -> Ids | None:
    """Return those of ragged rows."""
    if not isinstance(snapshot.measure.kind.empty(), Ragged):
        return None
    lengths = np.empty(snapshot.size, np.int64)
    for segment, places, positions in find_ids(snapshot.segments, ids):
        lengths[places] = segment.rows.lengths[positions]
    return lengths


def _keys(snapshot: Snapshot, ids: Ids) -> Ragged:
    located = snapshot.locate("ids", ids)
    keys: Ragged = gather([(s.keys.keys, positions) for s, _, positions in located if s.keys])
    return keys.take(np.concatenate([places for _, places, _ in located]).argsort())


def _padded(array: NDArray[Any]) -> Iterator[bytes]:
    for some in slices_of(array, BYTES_AT_ONCE // array.itemsize):
        yield array[some].tobytes()
    yield bytes(aligned(array.nbytes) - array.nbytes)


def _body(
    snapshot: Snapshot, ids: Ids, lengths: Ids | None, parts: list[NDArray[Any]], report: Report
) -> Iterator[bytes]:
    yield from _padded(ids.astype("<i8", copy=False))
    for part in parts:
        yield from _padded(part)
    if lengths is None:
        width = snapshot.measure.kind.empty().shape[1]
    else:
        yield from _padded(np.append(0, lengths.cumsum()).astype("<i8", copy=False))
        width = int(lengths.sum()) // max(len(ids), 1)
    for some in slices_of(np.broadcast_to(0, (len(ids), width))):
        rows = snapshot.rows(ids[some])
        values = rows if lengths is None else rows.values
        yield values.astype(snapshot.dtype.newbyteorder("<"), copy=False).tobytes()
        if report:
            report(min(some.stop / len(ids), 1))


def _with_checksum(start: bytes, body: Iterator[bytes]) -> Iterator[bytes]:
    yield start
    checksum = 0
    for piece in body:
        checksum = zlib.crc32(piece, checksum)
        yield piece
    yield CRC.pack(checksum)
