"""The one way in for numeric rows: shape, type and values are checked here."""

import math
import re
import sys
from typing import NamedTuple, NoReturn

import numpy as np

from .._base.arguments import require_memory
from .._base.types import Columns, Matrix, RowsLike
from .._base.values import is_sparse
from .._kernels.memory.rows import is_stored_form
from .._kernels.memory.value_checks import first_fault
from .columns import as_column, is_frame, series_of
from .frames import read_table
from .numbers import ENCODE_IT, as_type, place_of, slices_of, to_stored
from .storage_types import Dtype, bfloat16_view, compact_type_of, widened


class ValueRange(NamedTuple):
    """The magnitudes that a measure takes: within them, its results fit in float64."""

    measure: str = ""
    smallest: float = 0.0  # Of a row's largest value, unless the row is all zeros.
    largest: float = sys.float_info.max
    pole: float | None = None  # The greatest latitude, if the first column is one.
    not_negative: bool = False
    with_missing: bool = False  # Whether NaN stands for a missing value.


def as_rows(
    name: str,
    data: RowsLike,
    columns: Columns = None,
    *,
    copy: bool = False,
    threads: int | None = 1,
    with_missing: bool = False,
    width: int | None = None,
    compact: bool = False,
    dtype: Dtype | None = None,
) -> Matrix:
    """Return a matrix with one row for each item. `width`, if it is known, improves the advice.

    It is of `dtype`, if that is given. Otherwise `compact` keeps a compact type, in a copy.
    """
    array = data if is_stored_form(data) else bfloat16_view(data) if compact else None
    try:
        array = read_table(name, data, columns, with_missing) if array is None else array
    except TypeError as error:
        if not str(error).endswith(ENCODE_IT):
            raise
        raise TypeError(
            f"{error} For strings use metric='levenshtein', for a mixed table 'gower', and for "
            "dates 'date_difference'."
        ) from None
    if array.ndim != 2:
        raise ValueError(
            f"{name} has shape {array.shape}, but must be 2-D, with one row for each item."
            + _reshaping(_whole_of(name), array.shape, width)
        )
    if array.shape[1] == 0:
        raise ValueError(f"{name} has no columns, but needs at least one.")
    if dtype is None and compact and (own := compact_type_of(array)) is not None:
        dtype, copy = own, True
    if dtype is not None:
        return as_type(name, array, dtype, copy=copy, threads=threads)
    return to_stored(name, array, copy=copy, threads=threads)


def as_queries(
    name: str, data: RowsLike, width: int, columns: Columns, with_missing: bool = False
) -> tuple[Matrix, bool]:
    """Return a matrix of `width` columns, and whether `data` was a single 1-D row."""
    if is_sparse(data):
        require_width(name, data.shape[-1], width)
        size = math.prod(data.shape) * data.dtype.itemsize
        require_memory(f"A dense copy of {name}", size, "Make the data sparse too, or use batches.")
        data = data.toarray()
    array = data if is_stored_form(data) else read_table(name, data, columns, with_missing)
    single = False
    if array.shape == (0, 1) and is_frame(data) and as_column(series_of(data)[0]).native() is None:
        array = array.ravel()  # An empty column of objects may be one of vectors.
    if array.ndim == 1:
        single = array.size > 0
        array = array.reshape(int(single), array.size or width)
    rows = array if array.ndim == 2 and is_stored_form(array) else as_rows(name, array, width=width)
    if rows.shape[1] != width:
        hint = " A 1-D array is one row; reshape it to (-1, 1) for many."
        require_width(name, rows.shape[1], width, hint if single and width == 1 else "")
    return rows, single


def require_width(name: str, found: int, width: int, hint: str = "") -> None:
    """Refuse rows of another width than the data's."""
    if found != width:
        raise ValueError(
            f"{name} has {found} columns, but must have {width} to match the data.{hint}"
        )


def require_within(name: str, rows: Matrix, value_range: ValueRange, threads: int | None) -> None:
    """Refuse NaN and infinity, which have no order, and values that are out of range."""
    if value_range.with_missing or value_range.not_negative or value_range.pole:
        rows = widened(rows)
    if value_range.with_missing:
        flat = first_fault_beside_missing(rows, value_range.largest)
    else:
        flat = first_fault(rows, value_range.smallest, value_range.largest, threads)
    if flat < 0 and value_range.not_negative and rows.min(initial=0) < 0:
        flat = int(rows.argmin())
    if flat >= 0:
        whole = _whole_of(name)
        remedy = f"Fill it in, or drop such rows with {whole}[np.isfinite({whole}).all(axis=1)]."
        value = float(widened(rows.flat[flat : flat + 1])[0])
        refuse_value(name, value, place_of(flat, rows.shape), value_range, remedy)
    if value_range.pole and len(rows):
        _require_latitudes(name, rows[:, 0], value_range.pole)


def first_fault_beside_missing(rows: Matrix, largest: float) -> int:
    """Return the flat place of the first value whose magnitude is above `largest`, or -1."""
    for some in slices_of(rows):
        if (beyond := np.abs(rows[some]) > np.float64(largest)).any():
            return int(some.start * rows.shape[1] + beyond.argmax())
    return -1


def refuse_value(
    name: str, value: float, place: str, value_range: ValueRange, remedy: str = "Fill it in."
) -> NoReturn:
    """Say why the limits exclude this value. `remedy` is for one that is not finite."""
    found = f"{name} has {'NaN' if math.isnan(value) else value} {place}, but"
    if not math.isfinite(value):
        raise ValueError(f"{found} must be finite. {remedy}")
    if value_range.not_negative and value < 0:
        raise ValueError(f"{found} {value_range.measure} takes amounts, which cannot be negative.")
    problem = (
        f"could overflow float64 beyond {value_range.largest:.3g}"
        if abs(value) > value_range.largest
        else f"underflows float64 on rows that lie wholly below {value_range.smallest:.3g}"
    )
    raise ValueError(f"{found} {value_range.measure} {problem}. Rescale the values.")


def _reshaping(name: str, shape: tuple[int, ...], width: int | None) -> str:
    if len(shape) < 2:
        return f" Use np.reshape({name}, (-1, 1)) for one feature, or (1, -1) for one row." * len(
            shape
        )
    as_points = f"np.reshape({name}, (-1, {shape[-1]}))"
    if shape[-1] == width:
        return f" Use {as_points}."
    as_items = f"np.reshape({name}, (len({name}), -1))"
    return f" Flatten each item with {as_items}, or make each point a row with {as_points}."


def _whole_of(name: str) -> str:
    """Return `data` for `data[10:20]`: a remedy is for all rows, not for the chunk at fault."""
    return re.sub(r"\[\d*:\d+\]$", "", name)


def _require_latitudes(name: str, latitudes: Matrix, limit: float) -> None:
    if float(latitudes.max()) > limit or float(latitudes.min()) < -limit:
        row = int((abs(latitudes.astype(float)) > limit).argmax())
        units = (
            "" if limit >= 90 else " in radians; for degrees, use Metric('haversine', degrees=True)"
        )
        raise ValueError(
            f"{name} has {latitudes[row]} in row {row}, column 0, which is beyond the pole. "
            f"Rows must be (latitude, longitude){units}."
        )
