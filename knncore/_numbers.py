"""Turns arrays of any real type into the three that the kernels read, changing no value."""

import math
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import require_memory
from ._kernels.copy import aligned_empty, copy_into
from ._kernels.rows import is_stored_form
from ._types import Matrix

_EXACT_INTEGERS = 2**53
_VALUES_PER_COPY = 1 << 22


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, NaT, pandas's NA or masked."""
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return (value != value) is True or (value != value) is np.True_


def is_sparse(values: Any) -> bool:
    """Return whether `values` is one of SciPy's sparse matrices."""
    return hasattr(values, "tocsr")


def as_numbers(name: str, values: Any) -> NDArray[Any]:
    """Return an array of real numbers that float64 can hold, copying only what is not an array."""
    if np.ma.is_masked(values):
        first = place_of(int(values.mask.argmax()), values.shape)
        raise ValueError(f"{name} has a masked value {first}. Fill it in, or drop that row.")
    if is_sparse(values):
        raise TypeError(f"{name} is a sparse matrix, but must be dense. Pass {name}.toarray().")
    if hasattr(values, "nnz"):
        raise TypeError(f"{name} holds sparse histograms, which need the measure space.metric().")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: all of its rows must be equally long.") from error
    if isinstance(values, list | tuple) and array.size:
        # NumPy drops the masks of rows, and rounds integers that stand beside floats.
        if any(map(np.ma.isMaskedArray, values)):
            return as_numbers(name, np.ma.array(values))
        if array.dtype.kind == "f" and max(array.max(), -array.min()) >= np.float64(
            _EXACT_INTEGERS
        ):
            array = np.array(values, dtype=object)
    if array.dtype == object:
        if array.ndim == 1 and array.size and isinstance(array[0], list | tuple | np.ndarray):
            return as_numbers(name, array.tolist())  # A column of vectors.
        return _from_objects(name, array)
    if array.dtype.kind == "c":
        raise TypeError(
            f"{name} is complex, but must be real. Give the two parts columns of their own."
        )
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold numbers. Encode it first.")
    if array.size and array.itemsize >= (16 if array.dtype.kind == "f" else 8):
        _require_exact(name, array)
    return array


@cache
def storage_type(dtype: np.dtype[Any]) -> type[np.generic]:
    """Return the narrowest stored type that holds every value of `dtype`."""
    return next((t for t in (np.uint8, np.float32) if np.can_cast(dtype, t)), np.float64)


def to_stored(
    name: str, array: NDArray[Any], *, copy: bool = False, threads: int | None = 1
) -> Matrix:
    """Return `array` in a form that the kernels read: itself, if it has one and may be shared."""
    if is_stored_form(array) and not copy:
        return array
    dtype = np.dtype(storage_type(array.dtype))
    require_memory(
        f"A copy of {name}",
        array.size * dtype.itemsize,
        "C-contiguous float64, float32 and uint8 arrays can be read where they are (copy=False).",
    )
    stored = aligned_empty(array.shape, dtype)
    if is_stored_form(array):
        copy_into(stored, array, threads)
        return stored
    for rows in stretches(array):
        stored[rows] = array[rows]
    return stored


def narrowed(rows: Matrix, dtype: np.dtype[Any]) -> Matrix:
    """Return a copy of `rows`: as `dtype` if that is narrower and changes no bit of a value."""
    if dtype.itemsize < rows.itemsize:
        with np.errstate(over="ignore", invalid="ignore"):
            narrow = rows.astype(dtype)
        if all(
            narrow[s].astype(rows.dtype).tobytes() == rows[s].tobytes() for s in stretches(rows)
        ):
            return narrow
    return rows.copy() if rows.size <= _VALUES_PER_COPY else to_stored("rows", rows, copy=True)


def stretches(array: NDArray[Any], n_values: int = _VALUES_PER_COPY) -> Iterator[slice]:
    """Cut the first axis so that temporaries stay small, and Ctrl-C is seen soon."""
    step = max(n_values // max(math.prod(array.shape[1:]), 1), 1)
    return (slice(first, first + step) for first in range(0, len(array), step))


def place_of(flat: int, shape: tuple[int, ...]) -> str:
    """Describe a flat position for an error message."""
    index = tuple(int(i) for i in np.unravel_index(flat, shape or (1,)))
    if len(index) == 2:
        return f"in row {index[0]}, column {index[1]}"
    return f"at position {index[0] if len(index) == 1 else index}"


def _inexact(name: str, value: Any, place: str) -> ValueError:
    shown = "an integer" if isinstance(value, int) and value.bit_length() > 200 else value
    return ValueError(
        f"{name} has {shown!s} {place}, which float64 cannot hold exactly. "
        "Subtract an offset, or round on purpose with .astype(float)."
    )


def _require_exact(name: str, array: NDArray[Any]) -> None:
    """Check 64-bit integers and long doubles."""
    array = np.atleast_1d(array)
    for rows in stretches(array):
        some = array[rows]
        if array.dtype.kind == "f":
            with np.errstate(over="ignore"):
                inexact = (some.astype(np.float64) != some) & ~np.isnan(some)
        elif max(int(some.max()), -int(some.min())) > _EXACT_INTEGERS:
            # The largest integers round up to a float that is out of their own range.
            highest = np.nextafter(float(np.iinfo(array.dtype).max), 0)
            inexact = np.minimum(some.astype(np.float64), highest).astype(array.dtype) != some
        else:
            continue
        if inexact.any():
            flat = int(inexact.argmax())
            place = place_of(rows.start * array[0].size + flat, array.shape)
            raise _inexact(name, some.flat[flat], place)


def _from_objects(name: str, array: NDArray[Any]) -> NDArray[Any]:
    for flat, value in enumerate(array.flat):
        if isinstance(value, float):
            continue
        if isinstance(value, Integral):
            whole = int(value)
            if whole.bit_length() > 1023 or float(whole) != whole:
                raise _inexact(name, whole, place_of(flat, array.shape))
        elif value is None or type(value).__name__ == "NAType":
            place = place_of(flat, array.shape)
            raise ValueError(f"{name} has a missing value {place}. Fill it in, or drop that row.")
        elif not isinstance(value, Real | Decimal | np.bool_):
            place = f" {place_of(flat, array.shape)}" if array.ndim else ""
            raise TypeError(f"{name} has {value!r:.80}{place}, but must hold real numbers.")
    return array.astype(np.float64)
