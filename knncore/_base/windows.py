"""Asks Windows what Python's `os` does not tell there."""

import ctypes
import os
import sys

assert sys.platform == "win32"

_KERNEL = ctypes.WinDLL("kernel32")
_OWN_PROCESS = ctypes.c_void_p(-1)


def allowed_cpus() -> set[int]:
    """Return the CPUs that this process may run on."""
    own, system = ctypes.c_uint64(), ctypes.c_uint64()
    _KERNEL.GetProcessAffinityMask(_OWN_PROCESS, ctypes.byref(own), ctypes.byref(system))
    if own.value == system.value:  # A mask covers one group of at most 64, but there may be more.
        return set(range(os.cpu_count() or 1))
    return {cpu for cpu in range(64) if own.value >> cpu & 1}


def physical_memory() -> int:
    """Return the machine's memory in bytes."""
    status = (ctypes.c_uint64 * 8)(64)  # A MEMORYSTATUSEX starts with its size, then the total.
    _KERNEL.GlobalMemoryStatusEx(status)
    return int(status[1])
