"""Copies stored rows, whether they are a matrix, ragged, or objects."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Ids, Stored
from .._base.values import is_tensor, objects, offers
from .._kernels.memory.copy import aligned_empty
from .numbers import narrowed, slices_of
from .ragged import Ragged
from .storage_types import common_type, converted

_BYTES_PER_OBJECT = 1024  # A guess.


def is_numeric_matrix(rows: Stored) -> bool:
    """Return whether the rows are of one width, and hold their values themselves."""
    return isinstance(rows, np.ndarray) and rows.dtype != object


def bytes_per_row(rows: Stored) -> int:
    """Return about how much room a row takes once it is restored, to size a batch by."""
    length = rows.mean_length if isinstance(rows, Ragged) else rows.shape[1]
    return int(length * (_BYTES_PER_OBJECT if rows.dtype == object else 8))


def gather(parts: Sequence[tuple[Stored, Ids | None]]) -> Stored:
    """Return a copy of the rows at these positions of each part in turn; None takes all."""
    first_rows = parts[0][0]
    if not is_numeric_matrix(first_rows) or all(
        rows.dtype == first_rows.dtype and rows.size < 1 << 18 for rows, _ in parts
    ):
        taken = [rows if some is None else rows.take(some, 0) for rows, some in parts]
        return Ragged.joined(taken) if isinstance(first_rows, Ragged) else np.concatenate(taken)
    sizes = [len(rows if some is None else some) for rows, some in parts]
    dtype = common_type(rows.dtype for rows, _ in parts)
    gathered, first = aligned_empty((sum(sizes), first_rows.shape[1]), dtype), 0
    for (rows, some), size in zip(parts, sizes, strict=True):
        target = gathered[first : first + size]
        for part in slices_of(target):
            piece = rows[part] if some is None else rows.take(some[part], 0)
            target[part] = converted(piece, dtype)
        first += size
    return gathered


def own_copy(rows: Stored, beside: Stored) -> Stored:
    """Return rows that the caller cannot change, no wider than those `beside` if none need be."""
    if is_numeric_matrix(rows):
        return narrowed(rows, beside.dtype)
    return objects(list(map(_own_item, rows[:, 0])))[:, None] if rows.dtype == object else rows


def copied_item(item: Any) -> Any:
    """Return a copy of an array or a tensor, and any other object itself."""
    if isinstance(item, np.ndarray) or is_tensor(item):
        return item.clone() if offers(item, "clone") else copy.deepcopy(item)
    return item


def appended(array: NDArray[Any], used: int, more: Any) -> NDArray[Any]:
    """Write `more` after the first `used` rows: in place, or else in a copy with room to spare."""
    if (size := used + len(more)) > len(array):
        larger = np.empty((size + used // 2, *array.shape[1:]), array.dtype)
        larger[:used], array = array[:used], larger
    array[used:size] = more
    return array


def _own_item(item: Any) -> Any:
    if type(item) is not np.ndarray:
        return copied_item(item)
    own = item.copy()
    own.flags.writeable = False  # So each call of the function gets a copy.
    return own
