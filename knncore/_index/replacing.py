"""Replaces a file in one step, with a whole new one that has its owner and permissions."""

import os
import platform
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_SECONDS_UNTIL_ABANDONED = 3600
_SECONDS_FOR_READERS = 2


def replace_file(path: Path, parts: Iterable[bytes]) -> None:
    """Write a temporary file beside `path`, and put it in its place once it is on the disk."""
    path = path.resolve()  # A link stays a link.
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} exists and is not a file, so it cannot be replaced.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written, since its folder does not exist.")
    prefix = f".knncore-{zlib.crc32(platform.node().encode()):08x}"
    _remove_abandoned(path.parent, prefix)
    while not _write(path.with_name(f"{prefix}{secrets.token_hex(8)}.tmp"), path, parts):
        pass
    with suppress(OSError):  # Some file systems cannot sync a folder, and some folders not be read.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _write(temporary: Path, path: Path, parts: Iterable[bytes]) -> bool:
    """Return False if another save took the file for abandoned before it was locked."""
    try:
        with temporary.open("xb") as file:
            if sys.platform != "win32":
                with suppress(OSError):  # Where there are no locks, nothing counts as abandoned.
                    fcntl.flock(file, fcntl.LOCK_EX)
                if not temporary.exists():
                    return False
                if path.exists():
                    _copy_permissions(path, temporary)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()
                _replace_when_closed(temporary, path)
            else:
                temporary.replace(path)
            return True
    finally:
        with suppress(OSError):  # It is gone, or a later save removes it.
            temporary.unlink()


def _replace_when_closed(temporary: Path, path: Path) -> None:
    """Wait a little for readers and virus scanners, since Windows replaces no open file."""
    end = time.monotonic() + _SECONDS_FOR_READERS
    while True:
        try:
            temporary.replace(path)
            return
        except PermissionError as error:
            if time.monotonic() > end:
                raise PermissionError(
                    f"{path} is unchanged, since it is read-only or in use. Windows cannot replace "
                    "a file that is open or loaded with mmap=True. Save under another name."
                ) from error
            time.sleep(0.01)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    for owner, group in (-1, status.st_gid), (status.st_uid, -1):
        with suppress(OSError):  # Only root may give a file away, or to a group that it is not in.
            os.chown(new, owner, group)
    shutil.copystat(old, new)  # Access control lists too. Writing sets the time again.


def _remove_abandoned(folder: Path, own_prefix: str) -> None:
    """Remove what killed processes left. A live one holds its file's lock."""
    for temporary in folder.glob(".knncore-*.tmp"):
        with suppress(OSError):
            is_old = time.time() - temporary.stat().st_mtime > _SECONDS_UNTIL_ABANDONED
            if sys.platform == "win32":
                if is_old:  # A new one may be closed, and about to be renamed.
                    temporary.unlink()
            # Some cluster file systems do not show one host's locks to another.
            elif is_old or temporary.name.startswith(own_prefix):
                with temporary.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    temporary.unlink()
