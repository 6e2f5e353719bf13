"""How many threads a call uses when the caller does not say."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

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
            raise ValueError(f"KNNCORE_NUM_THREADS is {asked!r}, but must be a positive integer.")
        return int(asked)
    # OpenMP takes a list, one count for each level. A value that we cannot read is its business.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(asked) if asked.isdecimal() and int(asked) >= 1 else None


def allowed_cpus() -> set[int]:
    """Return the CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


@cache
def cgroup_quotas(root: Path = Path("/")) -> tuple[int, ...]:
    """Return the CPU quotas, rounded up, of this process's control groups and their parents."""
    quotas = []
    for folder in _cgroup_folders(root):
        version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        match _words(folder / "cpu.max") or version_1:
            case [quota, period] if quota.isdecimal():  # No limit reads "max" or "-1".
                quotas.append(math.ceil(int(quota) / int(period)))
    return tuple(quotas)


def _cgroup_folders(root: Path) -> Iterator[Path]:
    for line in _words(root / "proc/self/cgroup"):
        match line.split(":", 2):
            case [_, controllers, path] if not controllers or "cpu" in controllers.split(","):
                group = Path(path.lstrip("/"))
                for level in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / controllers / level


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []
