"""Turns arrays of any real type into those that the kernels read, changing no value."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import require_memory
from .._base.types import Matrix
from .._base.values import (
    all_unwrapped,
    from_tensor,
    is_masked,
    is_missing,
    is_real_type,
    is_scalar,
    is_sparse,
    is_tensor,
    offers,
    unrounded,
)
from .._kernels.memory.copy import aligned_empty, copy_into
from .._kernels.memory.rows import BFLOAT16, GENERAL_TYPES, is_stored_form
from .columns import as_column, is_frame, library_column, names_of, series_of
from .storage_types import COMPACT_TYPES, Dtype, converted, name_of, widened

_EXACT_INTEGERS = 2**53
_USUAL_TYPES = {float, int, list, tuple, np.ndarray, np.float64, np.float32, np.int64}
_VALUES_PER_COPY = 1 << 22
ENCODE_IT = "Encode it first."  # Ends the error for text, dates and other objects.


def as_array(name: str, values: Any) -> NDArray[Any]:
    """Return the array of anything but a frame, with no value changed. It may be masked."""
    if isinstance(values, np.ndarray) or is_tensor(values):
        array = from_tensor(values)
    elif (column := library_column(values)) is not None:
        array = column.values() if (matrix := column.matrix()) is None else matrix
    elif isinstance(values, (list, tuple, deque)):
        return _from_sequence(name, all_unwrapped(values))
    else:
        array = unrounded(np.asarray(values), lambda: values)
    if array.dtype == object and array.ndim == 1 and not is_masked(array):
        first = next((value for value in array if not is_missing(value)), None)
        if isinstance(first, list | tuple | np.ndarray) or is_tensor(first):  # Vectors.
            if absent := [row for row, vector in enumerate(array) if is_missing(vector)]:
                raise ValueError(f"{name} has no vector in row {absent[0]}. Drop that row.")
            return _from_sequence(name, all_unwrapped(array.tolist()))
    return array


def as_numbers(name: str, values: Any, with_missing: bool = False) -> NDArray[Any]:
    """Return an array of real numbers that float64 can hold, copying only what is not an array.

    If `with_missing`, any missing value becomes NaN. NaN itself is left for the caller to judge.
    """
    if type(values) is np.ndarray and values.dtype.char in "dfB":
        return values
    if is_sparse(values):
        raise TypeError(f"{name} is a sparse matrix, but must be dense. Pass {name}.toarray().")
    if offers(values, "nnz"):
        raise TypeError(f"{name} holds sparse histograms, which need the measure space.metric().")
    if is_frame(values):
        return _from_frame(name, values, with_missing)
    array = as_array(name, values)
    if is_masked(array):
        mask = np.ma.getmaskarray(array)
        if not with_missing:
            word = "masked" if library_column(values) is None else "missing"
            raise _absent(name, word, place_of(int(mask.argmax()), array.shape))
        return np.where(mask, np.nan, as_numbers(name, np.ma.filled(array, 0), True))
    array = np.asarray(array)
    if array.dtype == object:
        return _from_objects(name, array, with_missing)
    if name_of(array.dtype) == "bfloat16":
        return widened(array) if array.dtype == BFLOAT16 else array.astype(np.float32)
    if array.dtype.kind == "c":
        raise TypeError(
            f"{name} is complex, but must be real. Give the two parts columns of their own."
        )
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold numbers. {ENCODE_IT}")
    if array.size and array.itemsize >= (16 if array.dtype.kind == "f" else 8):
        _require_exact(name, array)
    return array


def holds_vectors(frame: Any) -> bool:
    """Return whether a frame's only column has a vector in each row."""
    if len(names_of(frame)) != 1:
        return False
    column = as_column(series_of(frame)[0])
    is_nested = column.is_nested or len(column.shape) > 1
    return is_nested or not all(map(is_scalar, column[:1].to_list()))


@cache
def storage_type(dtype: np.dtype[Any]) -> type[np.generic]:
    """Return the narrowest general type that holds every value of `dtype`."""
    return next((t.type for t in GENERAL_TYPES if np.can_cast(dtype, t)), np.float64)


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
    for rows in slices_of(array):
        stored[rows] = array[rows]
    return stored


def as_type(
    name: str, array: NDArray[Any], dtype: Dtype, *, copy: bool = False, threads: int | None = 1
) -> Matrix:
    """Like `to_stored`, but round to `dtype`, and refuse a value that it has no room for."""
    is_ready = array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned
    if is_ready and not copy:
        return array
    require_memory(f"A copy of {name}", array.size * dtype.itemsize, "Pass fewer rows at a time.")
    stored = aligned_empty(array.shape, dtype)
    if is_ready:
        copy_into(stored, array, threads)
        return stored
    for some in slices_of(array, 1 << 20):
        stored[some] = converted(array[some], dtype)
        before, after = widened(array[some]), widened(stored[some])
        lost = before != after if dtype.kind in "iu" else np.isfinite(before) > np.isfinite(after)
        if lost.any():
            place = place_of(some.start * array.shape[1] + int(lost.argmax()), array.shape)
            raise ValueError(
                f"{name} has {before.flat[lost.argmax()]} {place}, which {name_of(dtype)} cannot "
                f"hold. {'Round and rescale' if dtype.kind in 'iu' else 'Rescale'} the values, or "
                "choose a wider dtype."
            )
    return stored


def narrowed(rows: Matrix, dtype: Dtype) -> Matrix:
    """Return a copy of `rows`: as `dtype` if that is narrower and changes no bit of a value."""
    may_widen = dtype != rows.dtype and dtype in COMPACT_TYPES
    for narrower in (dtype, np.dtype(np.float32)) if may_widen else (dtype,):
        if narrower.itemsize < rows.itemsize:
            narrow = aligned_empty(rows.shape, narrower)
            for some in slices_of(rows, 1 << 20):
                narrow[some] = converted(rows[some], narrower)
                if converted(narrow[some], rows.dtype).tobytes() != rows[some].tobytes():
                    break
            else:
                return narrow
    if rows.size <= _VALUES_PER_COPY:
        return rows.copy()
    return as_type("rows", rows, rows.dtype, copy=True)


def slices_of(array: NDArray[Any], n_values: int = _VALUES_PER_COPY) -> Iterator[slice]:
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
    hashes = " For hashes, use packed='words'." * isinstance(value, Integral)
    return ValueError(
        f"{name} has {shown!s} {place}, which float64 cannot hold exactly. "
        f"Subtract an offset, or round on purpose with .astype(float).{hashes}"
    )


def _require_exact(name: str, array: NDArray[Any]) -> None:
    """Check 64-bit integers and long doubles."""
    array = np.atleast_1d(array)
    for rows in slices_of(array):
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


def _absent(name: str, word: str, place: str) -> ValueError:
    return ValueError(f"{name} has a {word} value {place}. Fill it in, or drop that row.")


def _from_sequence(name: str, values: Any) -> NDArray[Any]:
    # NumPy drops the masks of rows, and rounds integers that stand beside floats.
    if (kinds := set(map(type, values))) == {float}:
        return np.asarray(values)
    kinds -= _USUAL_TYPES
    if kinds and any(hasattr(kind, "__array__") for kind in kinds):
        values = [row if library_column(row) is None else as_array(name, row) for row in values]
        kinds = set(map(type, values))
    has_masks = any(issubclass(kind, np.ndarray) and hasattr(kind, "filled") for kind in kinds)
    try:
        array = np.ma.stack(values) if has_masks else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: all of its rows must be equally long.") from error
    return unrounded(array, lambda: values)


def _from_frame(name: str, frame: Any, with_missing: bool) -> NDArray[Any]:
    if holds_vectors(frame):
        return as_numbers(name, series_of(frame)[0], with_missing)
    dtypes = set(frame.dtypes) if offers(frame, "iloc") else {None}
    if len(dtypes) <= 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes):
        array = frame.to_numpy() if offers(frame, "to_numpy") else np.asarray(frame)
        return as_numbers(name, array, with_missing)
    # A common type would round large integers, or box every value.
    parts = []
    for label, column in zip(names_of(frame), series_of(frame), strict=True):
        parts.append(as_numbers(f"column {label!r:.80} of {name}", column, with_missing))
        if parts[-1].shape != parts[0].shape[:1]:
            raise ValueError(
                f"column {label!r:.80} of {name} has shape {parts[-1].shape}, but every column "
                "must be flat and as long as the first. Pass a column of vectors by itself."
            )
    if not parts:
        return np.empty((0, 0))
    return np.stack(parts, axis=1, dtype=np.result_type(*{storage_type(p.dtype) for p in parts}))


def _from_objects(name: str, array: NDArray[Any], with_missing: bool) -> NDArray[Any]:
    if set(map(type, array.flat)) <= ({float, int, type(None)} if with_missing else {float, int}):
        with suppress(OverflowError):
            if not (np.abs(numbers := array.astype(np.float64)) >= _EXACT_INTEGERS).any():
                return numbers
    values = list(all_unwrapped(array.ravel()))
    for flat, value in enumerate(values):
        if isinstance(value, float):
            continue
        if isinstance(value, Integral):
            whole = int(value)
            if whole.bit_length() > 1023 or float(whole) != whole:
                raise _inexact(name, whole, place_of(flat, array.shape))
        elif is_missing(value):
            if not with_missing:
                raise _absent(name, "missing", place_of(flat, array.shape))
            values[flat] = np.nan
        elif not (is_real_type(type(value)) or isinstance(value, np.bool_)):
            place = f" {place_of(flat, array.shape)}" if array.ndim else ""
            raise TypeError(
                f"{name} has {value!r:.80}{place}, but must hold real numbers. {ENCODE_IT}"
            )
        elif (
            _EXACT_INTEGERS <= abs(near := float(value)) < math.inf and value == int(value) != near
        ):
            raise _inexact(name, int(value), place_of(flat, array.shape))
    return np.array(values, np.float64).reshape(array.shape)
