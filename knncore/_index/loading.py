"""Opens an index's file."""

import mmap
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.arguments import require_memory
from .._base.progress import share_of, with_progress
from .._base.types import Progress, Report, Stored
from .._items.ids import IdTable
from .._items.keys import KeyTable
from .._items.kinds.numbers import require_numbers
from .._items.numbering import Numbering
from .._items.ragged import Ragged
from .._items.storage_types import Dtype
from .._kernels.memory.copy import aligned_empty
from .._kernels.memory.rows import STORAGE_TYPES
from .._measures.measure import Measure
from .._measures.metric import Metric, definition_of, measure_of
from .._search.planner import Planner
from .._search.segment import Segment
from .file import BYTES_AT_ONCE, CRC, aligned, damaged, read_header
from .json_values import from_plain
from .pickled import settings_from
from .store import Checks, Settings, Store

Bytes = NDArray[np.uint8]
_MISUNDERSTANDINGS = (
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    ArithmeticError,
    RecursionError,
)
_FOR_SURVIVORS = ("structure fine", "structure fine rows", "values")


class _Header(NamedTuple):
    planner: Planner
    n_rows: int
    next_id: int
    dtype: Dtype
    spans: dict[str, slice]  # Of each part, in the bytes that follow the header.
    labels: Numbering
    settings: Settings
    structure: dict[str, Any] | None


def load(
    path: str | os.PathLike[str],
    mapped: bool,
    verify: bool,
    is_manual: bool | None,
    threads: int | None,
    progress: Progress,
) -> Store:
    """Return a store, which checks a mapped file's ids and values when they are first needed."""
    path = Path(os.fsdecode(path))
    with path.open("rb") as file:
        (version, plain), found = read_header(path, file), os.fstat(file.fileno()).st_size
        with _blaming(path, "its header cannot be understood"):
            header = _understood(_from_version_1(plain) if version == 1 else plain, found)
        size = header.spans["values"].stop + CRC.size
        if found != (expected := file.tell() + size):
            raise damaged(path, f"it has {found:,} bytes, but its header describes {expected:,}")
        if is_manual is not None:
            header = header._replace(settings=header.settings._replace(is_manual=is_manual))

        def work(report: Report) -> Store:
            reading, verifying, building = (share_of(report, step, 1, 3) for step in range(3))
            body = _map(file, header) if mapped else _read(path, file, size, reading)
            if verify:
                _verify(path, body, verifying)
            store = _store(path, header, body, mapped, verify)
            if header.structure or not mapped:
                store.build(threads, building)
            return store

        return with_progress(progress, header.n_rows, "row", work)


@contextmanager
def _blaming(path: Path, reason: str) -> Iterator[None]:
    try:
        yield
    except _MISUNDERSTANDINGS as error:
        raise damaged(path, f"{reason} ({error!r:.200})") from error


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    params = {k: {"float": v} if v == "inf" else v for k, v in header["params"].items()}
    items = {"kind": "numbers", "width": header["width"], "columns": header["columns"]}
    return header | {"params": params, "items": items}


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= 2**63:
        raise ValueError(f"{value!r:.80} is not a count")
    return value


def _understood(header: dict[str, Any], file_size: int) -> _Header:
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
    planner = Planner(measure_of(metric, kind, "reordered" in header), header["algorithm"])
    n_rows, empty, settings = _count(header["rows"]), kind.empty(), settings_from(header)
    require_numbers(kind, settings.dtype)
    dtype = np.dtype(STORAGE_TYPES.get(header["dtype"], header["dtype"])).newbyteorder("<")
    if {"ids", "starts", "values"} & header.get("parts", {}).keys():
        raise ValueError("a part has the name of another")
    sizes = {"ids": 8 * n_rows} | header.get("parts", {})
    if isinstance(empty, Ragged):
        sizes |= {"starts": 8 * (n_rows + 1), "values": _count(header["values"]) * dtype.itemsize}
    else:
        sizes["values"] = n_rows * empty.shape[1] * dtype.itemsize
    spans, start = {}, 0
    for name, size in sizes.items():
        spans[name], start = slice(start, start + _count(size)), start + aligned(size)
    labels, structure = Numbering(from_plain(header.get("labels", []))), header.get("structure")
    structure = structure and {key: structure[key] for key in ("class", "layout")}
    next_id = _count(header["next_id"])
    return _Header(planner, n_rows, next_id, dtype, spans, labels, settings, structure)


def _map(file: BinaryIO, header: _Header) -> Bytes:
    start = file.tell()  # On Windows, mapping moves the file's position.
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    for name in _FOR_SURVIVORS if header.structure else ():
        # Reading ahead would soon read them all.
        if sys.platform != "win32" and (span := header.spans.get(name)):
            first = start + span.start + -(start + span.start) % mmap.PAGESIZE
            with suppress(OSError, ValueError):
                pages.madvise(mmap.MADV_RANDOM, first, start + span.stop - first)
    return np.frombuffer(pages, np.uint8, offset=start)


def _read(path: Path, file: BinaryIO, size: int, report: Report) -> Bytes:
    require_memory(f"Reading {path}", size, "Load it with mmap=True.")
    body = aligned_empty((size,), np.uint8)
    for first in range(0, size, BYTES_AT_ONCE):
        part = body[first : first + BYTES_AT_ONCE]
        if file.readinto(part.data) != len(part):  # type: ignore[attr-defined]
            raise damaged(path, "it shrank while it was read")
        if report:
            report(first / size)
    return body


def _verify(path: Path, body: Bytes, report: Report = None) -> None:
    checksum, covered = 0, body[: -CRC.size]
    for first in range(0, len(covered), BYTES_AT_ONCE):
        checksum = zlib.crc32(covered[first : first + BYTES_AT_ONCE].data, checksum)
        if report:
            report(first / len(covered))
    if (checksum,) != CRC.unpack(body[-CRC.size :].tobytes()):
        raise damaged(
            path, "the checksum of its ids and rows, and of what is stored with them, is wrong"
        )


def _native(part: Bytes, dtype: DTypeLike) -> NDArray[Any]:
    return part.view(dtype).astype(np.dtype(dtype).newbyteorder("="), copy=False)


def _store(path: Path, header: _Header, body: Bytes, mapped: bool, is_verified: bool) -> Store:
    parts = {name: body[span] for name, span in header.spans.items()}
    measure = header.planner.measure
    values = _native(parts["values"], header.dtype)
    rows: Stored = (
        Ragged(values, _native(parts["starts"], "<i8"))
        if "starts" in parts
        else values.reshape(header.n_rows, measure.kind.empty().shape[1])
    )
    measure, rows = measure.put_right(rows)
    with _blaming(path, "its keys or groups do not fit its rows"):
        keys, groups = None, _native(parts["groups"], "<i4") if "groups" in parts else None
        if "keys" in parts:
            keys = KeyTable(Ragged(parts["keys"], _native(parts["key starts"], "<i8")))
    table = IdTable(_native(parts["ids"], "<i8"), header.n_rows)
    segment = Segment(rows, table, borrowed=mapped, keys=keys, groups=groups)
    check_names = partial(_check_names, path, header, segment)
    check_values = partial(_check_values, path, measure)

    def check_all() -> None:
        check_names()
        check_values(rows)

    checks = Checks(check_all, None, None if is_verified else partial(_verify, path, body))
    if structure := _structure(path, header, parts, measure, rows):
        segment = replace(segment, structure=structure, planned=True)
        if mapped:  # Only the rows that a query measures are read.
            check_names()
            checks = Checks(None, check_values, checks.before_storing)
    planner = Planner(measure, header.planner.asked)
    return Store(planner, segment, header.next_id, header.labels, header.settings, checks)


def _structure(
    path: Path, header: _Header, parts: dict[str, Bytes], measure: Measure, rows: Stored
) -> Any:
    """Return None if there is none that this CPU and this release can use."""
    if not header.structure:
        return None
    from .._search.prepared import layout, restored

    if header.structure["layout"] != layout():
        return None
    arrays = {name: part for name, part in parts.items() if name.startswith("structure ")}
    for name in arrays.keys() - _FOR_SURVIVORS:
        arrays[name][:: mmap.PAGESIZE].max(initial=0)  # So the first queries wait for no page.
    with _blaming(path, "its screen or tree cannot be understood"):
        named = {name.removeprefix("structure "): part for name, part in arrays.items()}
        return restored(header.structure["class"], named, measure, rows)


def _check_names(path: Path, header: _Header, segment: Segment) -> None:
    ids, keys, groups = segment.table.at(None), segment.keys, segment.groups
    if len(ids) and (ids[0] < 0 or int(ids[-1]) >= header.next_id or (ids[1:] <= ids[:-1]).any()):
        raise damaged(path, "its ids do not ascend from 0 to below next_id")
    if keys and not (len(keys.keys.offsets) == len(ids) + 1 and keys.keys.is_sound()):
        raise damaged(path, "its keys do not fit its rows")
    if groups is not None and not (
        len(groups) == len(ids) and (groups.view(np.uint32) < header.labels.size).all()
    ):
        raise damaged(path, "its groups do not fit its rows")


def _check_values(path: Path, measure: Measure, rows: Stored) -> None:
    try:
        if (isinstance(rows, Ragged) and not rows.is_sound()) or not measure.kind.is_sound(rows):
            raise ValueError("the items are not laid out as their kind's are")
        measure.require_usable("it", rows, 1)
    except _MISUNDERSTANDINGS as error:
        raise damaged(path, "its rows have values that save cannot have written") from error
