"""A screen or a tree as named arrays of bytes, which a file can hold."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Stored
from .._kernels import isa
from .._kernels.geometry.points import PointMap
from .._kernels.kdtree.tree import KdTree
from .._kernels.screen.codes import Screen
from .._kernels.screen.int16 import Int16Screen
from .._measures.measure import Measure
from .algorithms import INT16_SCREEN, SCREEN, TREE, algorithm_of, patience_of
from .copies import Copies

Arrays = dict[str, NDArray[Any]]
# It rises with any change to a structure's bytes, a measure's points or the proofs about them.
_LAYOUT = 1
_STORED = {algorithm.structure: algorithm for algorithm in (SCREEN, INT16_SCREEN, TREE)}


def layout() -> str:
    """Return what must be the same where a structure is built and where it is used."""
    return f"{_LAYOUT} {sys.byteorder} {isa.current()} {isa.screen_instruction()}"


def can_be_stored(structure: Any) -> bool:
    """Return whether `restored` can bring it back."""
    return algorithm_of(structure).structure in _STORED


def arrays_of(structure: Any) -> Arrays:
    """Return all that the structure holds."""
    arrays = dict(getattr(structure, "arrays", {}))
    if can_be_stored(structure):
        arrays |= {f"map {name}": array for name, array in structure.point_map.arrays.items()}
        copies = structure.copies._asdict() if structure.copies else {}
        arrays |= {f"copies {name}": array for name, array in copies.items()}
    return {name: array.reshape(-1).view(np.uint8) for name, array in arrays.items()}


def restored(name: str, arrays: Arrays, measure: Measure, rows: Stored) -> Any:
    """Return the structure of this class. Damage gives an error or wrong answers, but no crash."""
    algorithm = _STORED[name]
    geometry = measure.tree if algorithm is TREE else measure.screen
    if geometry is None or not len(rows):
        raise ValueError(f"these rows can have no {name}")
    point_map = PointMap(geometry, rows.shape[1], arrays["map longest"].view(float).item())
    if "map axes" in arrays and algorithm is SCREEN:
        width = -(-geometry.coordinates(rows.shape[1]) // 8) * 8
        origin = arrays["map origin"].view(float).reshape(width)
        axes = arrays["map axes"].view(float).reshape(-1, width)
        if not 0 < len(axes) <= min(width, 1024):
            raise ValueError(f"a projection cannot have {len(axes)} axes")
        with np.errstate(all="ignore"):
            point_map = point_map.projected(origin, axes, bool(arrays["map ranked"].item()))
    own = {key: array for key, array in arrays.items() if not key.startswith(("map ", "copies "))}
    algorithm.import_kernels()
    if algorithm is INT16_SCREEN:
        screen = Int16Screen(point_map, own.pop("centre"))
        if own:
            screen.store(rows, 1, None, own)
        return screen
    copies = _copies(arrays, len(rows)) if "copies starts" in arrays else None
    if algorithm is SCREEN:
        return Screen(point_map, rows, copies=copies, arrays=own)
    patience = patience_of(measure, *rows.shape)
    return KdTree(point_map, rows, None, copies=copies, patience=patience, arrays=own)


def _copies(arrays: Arrays, n_rows: int) -> Copies:
    copies = Copies(*(arrays[f"copies {name}"].view(np.int64) for name in Copies._fields))
    positions, starts, others = copies
    in_order = starts[0] == 0 and starts[-1] == len(positions) and (starts[1:] > starts[:-1]).all()
    in_range = positions.view(np.uint64).max(initial=0) < n_rows
    if not (in_order and in_range and 0 < len(others) == n_rows - len(positions)):
        raise ValueError("the runs of identical rows do not fit the rows")
    return copies
