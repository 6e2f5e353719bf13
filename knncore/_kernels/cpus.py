"""How many threads a call uses when the caller does not say."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def default_threads() -> int:
    """Return the count that the environment asks for, or else the CPUs that we may use."""
    if asked := os.environ.get("KNNCORE_NUM_THREADS", "").strip():
        if not asked.isdecimal() or int(asked) < 1:
            raise ValueError(f"KNNCORE_NUM_THREADS is {asked!r}, but must be a positive integer.")
        return int(asked)
    # OpenMP takes a list, one count for each level. A value that we cannot read is its business.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) >= 1:
        return int(asked)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *cgroup_quotas()])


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
