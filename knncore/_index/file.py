"""The frame of the index file, whose specification is docs/file-format.md."""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

VERSION = 3
CRC = struct.Struct("<I")
BYTES_AT_ONCE = 1 << 24

_MAGIC = b"\x89KNNCORE"
_PREFIX = struct.Struct("<8sIIQ")  # Magic, version, the header's CRC-32, the header's size.
_ALIGNMENT = 64
_LARGEST_HEADER = 1 << 30


def aligned(size: int) -> int:
    """Return the size of a part with its padding."""
    return size + -size % _ALIGNMENT


def damaged(path: Path, reason: str) -> ValueError:
    """Return the error for a file that `save` cannot have written."""
    return ValueError(f"{path} is truncated or damaged: {reason}.")


def framed(version: int, header: dict[str, Any]) -> bytes:
    """Return the start of a file, up to the end of its header."""
    text = json.dumps(header, allow_nan=False).encode()
    if len(text) > _LARGEST_HEADER - _ALIGNMENT:
        raise ValueError("The parameters and labels take more than a file's 1 GiB. Use pickle.")
    text += b" " * (-(_PREFIX.size + len(text)) % _ALIGNMENT)
    return _PREFIX.pack(_MAGIC, version, zlib.crc32(text), len(text)) + text


def read_header(path: Path, file: BinaryIO) -> tuple[int, Any]:
    """Return the version and the header, and leave the file at their end."""
    prefix = file.read(_PREFIX.size)
    if not _MAGIC.startswith(prefix[: len(_MAGIC)]):
        raise ValueError(f"{path} is not a knncore index: it does not start like one.")
    if len(prefix) < _PREFIX.size:
        raise damaged(path, f"it has only {len(prefix)} bytes")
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
        raise damaged(path, "the version or the size of its header is impossible")
    header = file.read(size)
    if zlib.crc32(header) != checksum:
        raise damaged(path, "the checksum of its header is wrong")
    try:
        return version, json.loads(header)
    except (ValueError, RecursionError) as error:
        raise damaged(path, "its header is not JSON") from error
