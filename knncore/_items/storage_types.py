"""The types that rows are stored in, and the ways between them.

float16, bfloat16 and int8 are the compact ones. Python widens them before it computes with them.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import choice
from .._base.types import Matrix
from .._base.values import is_masked, is_tensor, offers
from .._kernels.memory.rows import BFLOAT16, GENERAL_TYPES, STORAGE_TYPES, is_stored_form

Dtype = np.dtype[Any]
COMPACT_TYPES = tuple(dtype for dtype in STORAGE_TYPES.values() if dtype not in GENERAL_TYPES)
_NARROWEST_FIRST = sorted(STORAGE_TYPES.values(), key=lambda dtype: dtype.itemsize)
_COMPACT_BY_NAME = {name: dtype for name, dtype in STORAGE_TYPES.items() if dtype in COMPACT_TYPES}


def name_of(dtype: Dtype) -> str:
    """Return the name that users and files know a type by."""
    # dtype.name is slow, and imports a module, which fails while Python shuts down.
    return "bfloat16" if dtype == BFLOAT16 else dtype.type.__name__.removesuffix("_")


def checked_dtype(given: Any) -> Dtype | None:
    """Read the name of a storage type, or the type of NumPy, ml_dtypes or PyTorch."""
    if given is None:
        return None
    name = np.dtype(given).name if isinstance(given, type | np.dtype) else str(given)
    return STORAGE_TYPES[choice("dtype", name.removeprefix("torch."), STORAGE_TYPES)]


def compact_type_of(data: Any) -> Dtype | None:
    """Return the type of an array or a tensor if it is a compact one."""
    if not (isinstance(data, np.ndarray) or is_tensor(data)):
        return None
    dtype = getattr(data, "dtype", None)
    name = name_of(dtype) if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")
    return _COMPACT_BY_NAME.get(name)


def in_place(data: Any) -> dict[str, Any]:
    """Return the options under which rows of a compact type are read where they lie."""
    dtype = None if is_stored_form(data) else compact_type_of(data)
    return {} if dtype is None else {"compact": True, "dtype": dtype}


def bfloat16_view(data: Any) -> NDArray[Any] | None:
    """Return the bits of a bfloat16 array or tensor where they lie, and None for other data."""
    dtype = compact_type_of(data)
    if dtype is None or dtype != BFLOAT16 or is_masked(data):
        return None
    if offers(data, "detach"):
        import torch

        if data.layout != torch.strided:
            return None
        data = data.detach().view(torch.int16)
    array = np.asarray(data)
    return array.astype(array.dtype.newbyteorder("="), copy=False).view(BFLOAT16)


def widened(rows: Matrix) -> Matrix:
    """Return compact rows as float32, and any others themselves."""
    if rows.dtype == BFLOAT16:
        return np.left_shift(rows.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    return rows.astype(np.float32) if rows.dtype in COMPACT_TYPES else rows


def converted(rows: Matrix, dtype: Dtype) -> Matrix:
    """Return the rows as `dtype`. Floats are rounded once, to nearest, and may overflow."""
    if rows.dtype == dtype:
        return rows
    values = widened(rows)
    with np.errstate(all="ignore"):
        if dtype != BFLOAT16:
            return values.astype(dtype, copy=False)
        near = values.astype(np.float32)
        # The bits that are dropped decide, and in a tie those that float32 has dropped already.
        bits, lost = near.view(np.uint32), np.abs(values.astype(float)) - np.abs(near)
    up = np.where(np.abs(lost) > 0, lost > 0, bits >> 16 & 1).astype(np.uint32)
    upper = np.where(np.isnan(near), 0x7FC0, (bits + 0x7FFF + up) >> 16)
    return upper.astype(np.uint16).view(BFLOAT16)


def common_type(dtypes: Iterable[Dtype]) -> Dtype:
    """Return the narrowest storage type that holds every value of each."""
    given = set(dtypes)
    if len(given) == 1:
        return given.pop()
    return next(wide for wide in _NARROWEST_FIRST if all(_holds(wide, dtype) for dtype in given))


def _holds(wide: Dtype, narrow: Dtype) -> bool:
    return wide == narrow or wide.itemsize > narrow.itemsize
