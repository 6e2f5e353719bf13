"""What this process may use: how many threads when the caller does not say, and how much memory."""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

if sys.platform == "win32":
    from . import windows

_limit: int | None = None  # threadpoolctl's.


def default_threads() -> int:
    """Return the count that was asked for, or else the CPUs that we may use."""
    return asked_threads() or min([len(allowed_cpus()), *cgroup_quotas()])


def limit_threads(count: int) -> None:
    """Set the default. Setting it back to what it would be anyway lifts the limit."""
    global _limit
    _limit = None
    if count != default_threads():
        _limit = max(count, 1)


def asked_threads() -> int | None:
    """Return the count that threadpoolctl or the environment asks for."""
    if _limit:
        return _limit
    if asked := os.environ.get("KNNCORE_NUM_THREADS", "").strip():
        if not asked.isdecimal() or int(asked) < 1:
            raise ValueError(
                f"KNNCORE_NUM_THREADS is {asked!r:.80}, but must be a positive integer."
            )
        return int(asked)
    # OpenMP takes a list, one count for each level. A value that we cannot read is its business.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(asked) if asked.isdecimal() and int(asked) >= 1 else None


def allowed_cpus() -> set[int]:
    """Return the CPUs that this process may run on."""
    if sys.platform == "win32":
        return windows.allowed_cpus()
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


@cache
def cgroup_quotas(root: Path = Path("/")) -> tuple[int, ...]:
    """Return the CPU quotas, rounded up, of this process's control groups and their parents."""
    quotas = []
    for folder in _cgroup_folders(root, "cpu"):
        version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        match _words(folder / "cpu.max") or version_1:
            case [quota, period] if quota.isdecimal():  # No limit reads "max" or "-1".
                quotas.append(math.ceil(int(quota) / int(period)))
    return tuple(quotas)


@cache
def memory_limit(root: Path = Path("/")) -> int:
    """Return the machine's memory in bytes, or the least limit of a control group."""
    if sys.platform == "win32":
        return windows.physical_memory()
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for folder in _cgroup_folders(root, "memory"):
        words = _words(folder / "memory.max") + _words(folder / "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdecimal()]
    return min(limits)


def _cgroup_folders(root: Path, controller: str) -> Iterator[Path]:
    top = root / "sys/fs/cgroup"
    # Version 1 mounts controllers together, under their names in any order.
    mounts = {m.resolve() for m in top.glob(f"*{controller}*") if controller in m.name.split(",")}
    for line in _words(root / "proc/self/cgroup"):
        match line.split(":", 2):
            case [_, controllers, path] if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                for mount in mounts if controllers else [top]:
                    yield from (mount / level for level in (group, *group.parents))


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []
