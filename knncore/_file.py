"""The index file. docs/file-format.md is its specification."""

import json
import math
import mmap
import os
import secrets
import shutil
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._arguments import require_memory
from ._kernels.copy import aligned_empty
from ._metric import Metric
from ._numbers import stretches
from ._plan import Planner
from ._rows import as_rows, require_within
from ._segment import IdTable, Segment
from ._snapshot import Snapshot
from ._store import Store
from ._types import Columns

VERSION = 1

_MAGIC = b"\x89KNNCORE"
_PREFIX = struct.Struct("<8sIIQ")  # Magic, version, the header's CRC-32, the header's size.
_CRC = struct.Struct("<I")
_ALIGNMENT = 64
_DTYPES = {"float64": "<f8", "float32": "<f4", "uint8": "u1"}
_BYTES_AT_ONCE = 1 << 24


def save(path: Path, store: Store, columns: Columns) -> None:
    """Write a new file beside `path`, then put it in its place."""
    snapshot, metric = store.read(), store.planner.metric
    params = {key: "inf" if value == math.inf else value for key, value in metric.params.items()}
    header = json.dumps(
        {
            "rows": snapshot.size,
            "width": snapshot.width,
            "dtype": snapshot.dtype.name,
            "next_id": snapshot.next_id,
            "metric": metric.name,
            "params": params,
            "algorithm": store.planner.asked,
            "columns": None if columns is None else _plain_label(columns),
        },
        allow_nan=False,
    ).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % _ALIGNMENT)
    path = path.resolve()  # A link stays a link.
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} exists and is not a file, so it cannot be replaced.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written, since its folder does not exist.")
    temporary = path.with_name(f".knncore-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(_PREFIX.pack(_MAGIC, VERSION, zlib.crc32(header), len(header)) + header)
            checksum = 0
            for part in _body(snapshot):
                checksum = zlib.crc32(part, checksum)
                file.write(part)
            file.write(_CRC.pack(checksum))
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def load(path: Path, mapped: bool, verify: bool) -> tuple[Store, Columns]:
    """Return a store that checks its ids and values when they are first used."""
    with path.open("rb") as file:
        header, found = _read_header(path, file), os.fstat(file.fileno()).st_size
        try:
            n_rows, width, next_id = (_count(header[key]) for key in ("rows", "width", "next_id"))
            dtype = np.dtype(_DTYPES[header["dtype"]])
            params = {k: math.inf if v == "inf" else v for k, v in header["params"].items()}
            columns = None if header["columns"] is None else tuple(map(_label, header["columns"]))
            if not 0 < width <= 2**24 + found or (columns is not None and len(columns) != width):
                raise ValueError(f"the rows cannot have {width} columns")
            planner = Planner(Metric(header["metric"], **params), header["algorithm"], width)
        except (
            AttributeError,
            KeyError,
            TypeError,
            ValueError,
            OverflowError,
            RecursionError,
        ) as error:
            raise _damaged(path, f"its header cannot be understood ({error!r})") from error
        ids_size = _aligned(8 * n_rows)
        size = ids_size + n_rows * width * dtype.itemsize + _CRC.size
        expected = file.tell() + size
        if found != expected:
            raise _damaged(path, f"it has {found:,} bytes, but its header describes {expected:,}")
        body = _map(file) if mapped else _read(path, file, size)
    if verify:
        checksum = 0
        for first in range(0, size - _CRC.size, _BYTES_AT_ONCE):
            checksum = zlib.crc32(body[: -_CRC.size][first : first + _BYTES_AT_ONCE].data, checksum)
        if (checksum,) != _CRC.unpack(body[-_CRC.size :].tobytes()):
            raise _damaged(path, "the checksum of its ids and rows is wrong")
    ids = body[: 8 * n_rows].view("<i8").astype(np.int64, copy=False)
    rows = as_rows("it", body[ids_size : -_CRC.size].view(dtype).reshape(n_rows, width))

    def check() -> None:
        if n_rows and (ids[0] < 0 or int(ids[-1]) >= next_id or (ids[1:] <= ids[:-1]).any()):
            raise _damaged(path, "its ids do not ascend from 0 to below next_id")
        try:
            require_within("it", rows, planner.recipe.limits, 1)
        except ValueError as error:
            raise _damaged(path, "its rows have values that save cannot have written") from error

    return Store(
        planner, Segment(rows, IdTable(ids, n_rows), borrowed=mapped), next_id, check
    ), columns


def _damaged(path: Path, reason: str) -> ValueError:
    return ValueError(f"{path} is truncated or damaged: {reason}.")


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _body(snapshot: Snapshot) -> Iterator[bytes]:
    ids = snapshot.ids()
    for some in stretches(ids):
        yield ids[some].astype("<i8").tobytes()
    yield bytes(_aligned(ids.nbytes) - ids.nbytes)
    for some in stretches(np.broadcast_to(0, (len(ids), snapshot.width))):
        yield snapshot.rows(ids[some]).astype(_DTYPES[snapshot.dtype.name], copy=False).tobytes()


def _plain_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return [_plain_label(part) for part in label]
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    if not (
        label is None
        or isinstance(label, str | int)
        or (isinstance(label, float) and math.isfinite(label))
    ):
        raise TypeError(
            f"save stores only text and numbers as column names, but one is {label!r}. "
            "Rename the columns, or use pickle."
        )
    return label


def _label(plain: Any) -> Any:
    if isinstance(plain, dict):
        raise TypeError("a column's name is an object")
    return tuple(map(_label, plain)) if isinstance(plain, list) else plain


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= 2**63:
        raise ValueError(f"{value!r} is not a count")
    return value


def _read_header(path: Path, file: BinaryIO) -> Any:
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
        or size > min(os.fstat(file.fileno()).st_size, 1 << 28)
    ):
        raise _damaged(path, "the version or the size of its header is impossible")
    header = file.read(size)
    if zlib.crc32(header) != checksum:
        raise _damaged(path, "the checksum of its header is wrong")
    try:
        return json.loads(header)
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
