"""Reads the arguments of SciPy's k-d tree, and refuses bad ones with SciPy's kinds of error."""

import math
import operator
import os
from typing import Any

import numpy as np

from .._base.arguments import require_room_for_nearest
from .._base.types import Floats, Ids


def as_floats(name: str, given: Any) -> Floats:
    """Return a contiguous float64 array: the same one, if it is that already."""
    array = np.asarray(given)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex, but a KDTree does not work with complex data.")
    return np.asarray(array, np.float64, order="C")


def as_radii(name: str, given: Any) -> Floats:
    """Return radii in their shape. Nothing is within a negative one."""
    radii = as_floats(name, given)
    if np.isnan(radii).any():
        raise ValueError(f"{name} is None or has NaN, but must be a number. No limit is np.inf.")
    return radii


def as_radius(name: str, given: Any) -> float:
    """Return a single radius."""
    if given is None or isinstance(given, str) or np.size(given) != 1:
        raise TypeError(f"{name} is {given!r:.80}, but must be one number.")
    return float(as_radii(name, given).item())


def as_box(boxsize: Any, data: Floats) -> Floats:
    """Return a side for each column. One that is not positive leaves its axis open."""
    sides = np.empty(data.shape[1])
    sides[:] = boxsize
    for axis in np.flatnonzero(sides > 0):
        values = data[:, axis]
        if len(values) and (values.min() < 0 or values.max() >= sides[axis]):
            raise ValueError(
                f"Column {axis} of data runs from {values.min()} to {values.max()}, which is "
                f"outside of the periodic box [0, {sides[axis]}). Wrap it with np.mod."
            )
    return sides


def as_ranks(k: Any) -> Ids:
    """Return the places, from 1, of the neighbours that `k` asks for."""
    if k is None:
        raise ValueError("k must be an integer or a sequence of integers.")
    if np.asarray(k).dtype.kind not in "biuf":
        raise TypeError(f"k is {k!r:.80}, but must be an integer or a sequence of integers.")
    require_room_for_nearest(1, 1 if np.ndim(k) else int(k))
    ranks = np.array(k if np.ndim(k) else np.arange(1, k + 1), np.int64)
    if ranks.ndim != 1 or not ranks.size or ranks.min() < 1:
        raise ValueError(f"k is {k!r:.80}, but must be at least 1, or a list of such integers.")
    return ranks


def as_threads(workers: Any) -> int | None:
    """Return a positive count, or None for all that are allowed."""
    count = 1 if workers is None else operator.index(workers)
    if count > 0:
        return count
    if count != -1:
        raise ValueError(f"Invalid number of workers {count}: it must be -1 or at least 1.")
    if os.cpu_count() is None:
        raise NotImplementedError("Cannot determine the number of CPUs. Give workers a number.")
    return None


def as_weights(given: Any, n_points: int) -> Floats:
    """Return a weight for each point of a tree."""
    weights = as_floats("weights", given)
    if weights.shape != (n_points,):
        raise ValueError(f"weights has shape {weights.shape}, but its tree has {n_points} points.")
    if not np.isfinite(weights).all():
        raise ValueError("weights has NaN or infinity, but must be finite.")
    return weights


def below(bound: Any) -> float | None:
    """Return the inclusive limit that stands for `distance_upper_bound`, which is not."""
    if type(bound) is float and bound == math.inf:
        return None
    return math.nextafter(as_radius("distance_upper_bound", bound), -math.inf)
