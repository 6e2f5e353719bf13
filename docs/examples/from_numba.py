"""Queries an index from inside a parallel loop that Numba has compiled.

Each point climbs to a peak of density, by moving again and again to the mean of its neighbours.
"""

import ctypes
from ctypes import c_int, c_int64, c_void_p

import numba
import numpy as np
from numba.extending import get_cython_function_address

import knncore

FLOAT64, K = 0, 200


def from_api(name, result, *arguments):
    address = get_cython_function_address("knncore.cython_api", name)
    return ctypes.CFUNCTYPE(result, *arguments)(address)


index_from_python = from_api("index_from_python", c_int, ctypes.py_object, c_void_p)
index_query = from_api(
    "index_query", c_int, c_void_p, c_void_p, c_int, c_int64, c_int64, c_void_p, c_void_p
)
index_free = from_api("index_free", None, c_void_p)


@numba.njit(parallel=True)
def climb(handle, rows, starts):
    peaks, statuses = starts.copy(), np.zeros(len(starts), np.int32)
    for i in numba.prange(len(peaks)):
        point, distances, ids = peaks[i], np.empty(K), np.empty(K, np.int64)
        for _ in range(30):
            statuses[i] = index_query(
                handle, point.ctypes.data, FLOAT64, 1, K, distances.ctypes.data, ids.ctypes.data
            )
            if statuses[i] == 0:
                for axis in range(len(point)):
                    point[axis] = rows[ids, axis].mean()
    return peaks, statuses


rng = np.random.default_rng(0)
rows = rng.normal(rng.choice([-10, 0, 10], (900, 1)), 1, (900, 2))
handle = c_void_p()
if index_from_python(knncore.Index(rows), ctypes.byref(handle)):
    raise RuntimeError("knncore made no handle.")
peaks, statuses = climb(handle.value, rows, rows)
index_free(handle)
if statuses.any():
    raise RuntimeError(f"A query had the status {statuses.max()}.")
print("The points climb to", np.unique(peaks.round().astype(int), axis=0).tolist())
