"""The index file. docs/file-format.md is its specification."""

import json
import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.arguments import require_memory
from .._base.types import Ids, Stored
from .._items.ids import IdTable
from .._items.numbers import slices_of
from .._items.ragged import Ragged
from .._kernels.memory.copy import aligned_empty
from .._measures.metric import Metric, definition_of, measure_of
from .._search.planner import Planner
from .._search.segment import Segment, find_ids
from .json_values import from_plain, to_plain
from .replacing import replace_file
from .snapshot import Snapshot
from .store import Store

VERSION = 2

_MAGIC = b"\x89KNNCORE"
_PREFIX = struct.Struct("<8sIIQ")  # Magic, version, the header's CRC-32, the header's size.
_CRC = struct.Struct("<I")
_ALIGNMENT = 64
_BYTES_AT_ONCE = 1 << 24
_LARGEST_HEADER = 1 << 30
_MISUNDERSTANDINGS = (
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    ArithmeticError,
    RecursionError,
)


def save(path: str | os.PathLike[str], store: Store) -> None:
    """Write the file, in the place of any that is there."""
    snapshot, metric = store.read_verified(), store.planner.measure.metric
    if metric.name == "callable":
        raise TypeError("A file holds no code, so it cannot hold a callable metric. Use pickle.")
    lengths = _lengths(snapshot)
    header = json.dumps(
        {
            "rows": snapshot.size,
            "values": None if lengths is None else int(lengths.sum()),
            "dtype": snapshot.dtype.name,
            "next_id": snapshot.next_id,
            "metric": metric.name,
            "params": {key: to_plain(value) for key, value in metric.params.items()},
            "algorithm": store.planner.asked,
            "items": {key: to_plain(value) for key, value in snapshot.measure.kind.state().items()},
            **({"reordered": True} if snapshot.measure.was_reordered else {}),
        },
        allow_nan=False,
    ).encode()
    if len(header) > _LARGEST_HEADER - _ALIGNMENT:
        raise ValueError("The measure's parameters take more than a file's 1 GiB. Use pickle.")
    header += b" " * (-(_PREFIX.size + len(header)) % _ALIGNMENT)

    def parts() -> Iterator[bytes]:
        yield _PREFIX.pack(_MAGIC, VERSION, zlib.crc32(header), len(header)) + header
        checksum = 0
        for part in _body(snapshot, lengths):
            checksum = zlib.crc32(part, checksum)
            yield part
        yield _CRC.pack(checksum)

    replace_file(Path(os.fsdecode(path)), parts())


def load(path: str | os.PathLike[str], mapped: bool, verify: bool) -> Store:
    """Return a store that checks its ids and values when they are first used."""
    path = Path(os.fsdecode(path))
    with path.open("rb") as file:
        (version, header), found = _read_header(path, file), os.fstat(file.fileno()).st_size
        try:
            header = _from_version_1(header) if version == 1 else header
            n_rows, next_id = _count(header["rows"]), _count(header["next_id"])
            planner = _understood(header, found)
            measure = planner.measure
            dtype, empty = np.dtype(header["dtype"]).newbyteorder("<"), measure.kind.empty()
            ragged = isinstance(empty, Ragged)
            n_values = _count(header["values"]) if ragged else n_rows * empty.shape[1]
        except _MISUNDERSTANDINGS as error:
            raise _damaged(path, f"its header cannot be understood ({error!r:.200})") from error
        ids_size = _aligned(8 * n_rows)
        values_start = ids_size + ragged * _aligned(8 * (n_rows + 1))
        size = values_start + n_values * dtype.itemsize + _CRC.size
        expected = file.tell() + size
        if found != expected:
            raise _damaged(path, f"it has {found:,} bytes, but its header describes {expected:,}")
        body = _map(file) if mapped else _read(path, file, size)

    def verify_checksum() -> None:
        checksum = 0
        for first in range(0, size - _CRC.size, _BYTES_AT_ONCE):
            checksum = zlib.crc32(body[: -_CRC.size][first : first + _BYTES_AT_ONCE].data, checksum)
        if (checksum,) != _CRC.unpack(body[-_CRC.size :].tobytes()):
            raise _damaged(path, "the checksum of its ids and rows is wrong")

    if verify:
        verify_checksum()
    ids = _native(body[: 8 * n_rows], "<i8")
    values = _native(body[values_start : -_CRC.size], dtype)
    rows: Stored = (
        Ragged(values, _native(body[ids_size:][: 8 * (n_rows + 1)], "<i8"))
        if ragged
        else values.reshape(n_rows, empty.shape[1])
    )

    measure, rows = measure.put_right(rows)
    planner = Planner(measure, planner.asked)

    def check() -> None:
        if n_rows and (ids[0] < 0 or int(ids[-1]) >= next_id or (ids[1:] <= ids[:-1]).any()):
            raise _damaged(path, "its ids do not ascend from 0 to below next_id")
        try:
            if (ragged and not rows.is_sound()) or not measure.kind.is_sound(rows):
                raise ValueError("the items are not laid out as their kind's are")
            measure.require_usable("it", rows, 1)
        except _MISUNDERSTANDINGS as error:
            raise _damaged(path, "its rows have values that save cannot have written") from error

    segment = Segment(rows, IdTable(ids, n_rows), borrowed=mapped)
    return Store(planner, segment, next_id, check, None if verify else verify_checksum)


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    params = {k: {"float": v} if v == "inf" else v for k, v in header["params"].items()}
    items = {"kind": "numbers", "width": header["width"], "columns": header["columns"]}
    return header | {"params": params, "items": items}


def _understood(header: dict[str, Any], file_size: int) -> Planner:
    params, items = (
        {key: from_plain(value) for key, value in header[part].items()}
        for part in ("params", "items")
    )
    metric = Metric(header["metric"], **params)
    kind = definition_of(metric).kind_from(items)
    width = kind.n_features
    most = 2**53 if kind.layout == "sparse" else 2**27 + 8 * file_size
    if width is not None and not 0 < _count(width) <= most:
        raise ValueError(f"the rows cannot have {width} columns")
    if header["dtype"] not in kind.dtypes or not kind.suits(metric.params):
        raise ValueError(f"these are no {kind.label}")
    return Planner(measure_of(metric, kind, "reordered" in header), header["algorithm"])


def _native(part: NDArray[np.uint8], dtype: DTypeLike) -> NDArray[Any]:
    return part.view(dtype).astype(np.dtype(dtype).newbyteorder("="), copy=False)


def _damaged(path: Path, reason: str) -> ValueError:
    return ValueError(f"{path} is truncated or damaged: {reason}.")


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _lengths(snapshot: Snapshot) -> Ids | None:
    """Return the lengths of ragged rows, in the order of their ids."""
    if not isinstance(snapshot.measure.kind.empty(), Ragged):
        return None
    lengths = np.empty(snapshot.size, np.int64)
    for segment, places, positions in find_ids(snapshot.segments, snapshot.ids()):
        lengths[places] = segment.rows.lengths[positions]
    return lengths


def _integers(values: Ids) -> Iterator[bytes]:
    for some in slices_of(values):
        yield values[some].astype("<i8").tobytes()
    yield bytes(_aligned(values.nbytes) - values.nbytes)


def _body(snapshot: Snapshot, lengths: Ids | None) -> Iterator[bytes]:
    ids = snapshot.ids()
    yield from _integers(ids)
    if lengths is None:
        width = snapshot.measure.kind.empty().shape[1]
    else:
        yield from _integers(np.append(0, lengths.cumsum()))
        width = int(lengths.sum()) // max(len(ids), 1)
    for some in slices_of(np.broadcast_to(0, (len(ids), width))):
        rows = snapshot.rows(ids[some])
        values = rows if lengths is None else rows.values
        yield values.astype(snapshot.dtype.newbyteorder("<"), copy=False).tobytes()


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= 2**63:
        raise ValueError(f"{value!r:.80} is not a count")
    return value


def _read_header(path: Path, file: BinaryIO) -> tuple[int, Any]:
    prefix = file.read(_PREFIX.size)
    if not _MAGIC.startswith(prefix[: len(_MAGIC)]):
        raise ValueError(f"{path} is not a knncore index: it does not start like one.")
    if len(prefix) < _PREFIX.size:
        raise _damaged(path, f"it has only {len(prefix)} bytes")
    _, version, checksum, size = _PREFIX.unpack(prefix)
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this knncore reads versions up to "
            f"{VERSION}. Upgrade knncore."
        )
    if (
        version < 1
        or (_PREFIX.size + size) % _ALIGNMENT
        or size > min(os.fstat(file.fileno()).st_size, _LARGEST_HEADER)
    ):
        raise _damaged(path, "the version or the size of its header is impossible")
    header = file.read(size)
    if zlib.crc32(header) != checksum:
        raise _damaged(path, "the checksum of its header is wrong")
    try:
        return version, json.loads(header)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, "its header is not JSON") from error


def _map(file: BinaryIO) -> NDArray[np.uint8]:
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(pages, np.uint8, offset=file.tell())


def _read(path: Path, file: BinaryIO, size: int) -> NDArray[np.uint8]:
    require_memory(f"Reading {path}", size, "Load it with mmap=True.")
    body = aligned_empty((size,), np.uint8)
    for first in range(0, size, _BYTES_AT_ONCE):
        part = body[first : first + _BYTES_AT_ONCE]
        if file.readinto(part.data) != len(part):  # type: ignore[attr-defined]
            raise _damaged(path, "it shrank while it was read")
    return body
