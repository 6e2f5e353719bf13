"""Usage: memory.py K DATASET [ARGUMENTS]. Measures resident memory in a fresh process, on Linux."""

import ctypes
import re
import sys
from pathlib import Path

import datasets
import knncore


def status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def resident():
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory is not the index's.
    return status("VmRSS")


k, name, *arguments = sys.argv[1:]
rows, queries = getattr(datasets, name)(*map(int, arguments))
knncore.search(rows[:5000], queries, 1, algorithm="screen")  # Pages in the code.
before = resident()
index = knncore.Index(rows)
built = resident()
Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
distances, ids = index.query(queries, int(k))
print(
    rows.nbytes,
    built - before - rows.nbytes,
    status("VmHWM") - built - distances.nbytes - ids.nbytes,
)
