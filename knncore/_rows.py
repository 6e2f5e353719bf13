"""The one way in for numeric rows: shape, type and values are checked here."""

import math
import sys
from typing import NamedTuple

from ._frames import read_table
from ._kernels.rows import is_stored_form
from ._kernels.survey import first_fault
from ._numbers import place_of, to_stored
from ._types import Columns, RowsLike, Stored


class Limits(NamedTuple):
    """The magnitudes that a measure takes: within them, its results fit in float64."""

    measure: str = ""
    smallest: float = 0.0  # Of a row's largest value, unless the row is all zeros.
    largest: float = sys.float_info.max
    pole: float | None = None  # The greatest latitude, if the first column is one.


def as_rows(
    name: str,
    data: RowsLike,
    columns: Columns = None,
    *,
    copy: bool = False,
    threads: int | None = 1,
) -> Stored:
    """Return a matrix with one row for each item."""
    array = data if is_stored_form(data) else read_table(name, data, columns)
    if array.ndim != 2:
        remedy = {
            0: "",
            1: f" Use np.reshape({name}, (-1, 1)) for one feature, or (1, -1) for one row.",
        }.get(array.ndim, f" Flatten each item with np.reshape({name}, (len({name}), -1)).")
        raise ValueError(
            f"{name} has shape {array.shape}, but must be 2-D, with one row for each item.{remedy}"
        )
    if array.shape[1] == 0:
        raise ValueError(f"{name} has no columns, but needs at least one.")
    return to_stored(name, array, copy=copy, threads=threads)


def as_queries(name: str, data: RowsLike, width: int, columns: Columns) -> tuple[Stored, bool]:
    """Return a matrix of `width` columns, and whether `data` was a single 1-D row."""
    array = data if is_stored_form(data) else read_table(name, data, columns)
    single = False
    if array.ndim == 1:
        single = array.size > 0
        array = array.reshape(int(single), array.size or width)
    rows = array if array.ndim == 2 and is_stored_form(array) else as_rows(name, array)
    if rows.shape[1] != width:
        hint = " A 1-D array is one row; reshape it to (-1, 1) for many." if single else ""
        raise ValueError(
            f"{name} has {rows.shape[1]} columns, but must have {width} to match the data."
            + (hint if width == 1 else "")
        )
    return rows, single


def require_within(name: str, rows: Stored, limits: Limits, threads: int | None) -> None:
    """Refuse NaN and infinity, which have no order, and magnitudes that are out of range."""
    flat = first_fault(rows, limits.smallest, limits.largest, threads)
    if flat < 0:
        if limits.pole and len(rows):
            _require_latitudes(name, rows[:, 0], limits.pole)
        return
    value = float(rows.flat[flat])
    place = place_of(flat, rows.shape)
    if not math.isfinite(value):
        raise ValueError(
            f"{name} has {'NaN' if math.isnan(value) else value} {place}, but must be finite. "
            f"Fill it in, or drop such rows with {name}[np.isfinite({name}).all(axis=1)]."
        )
    problem = (
        f"could overflow float64 beyond {limits.largest:.3g}"
        if abs(value) > limits.largest
        else f"underflows float64 on rows that lie wholly below {limits.smallest:.3g}"
    )
    raise ValueError(
        f"{name} has {value} {place}, but {limits.measure} {problem}. Rescale the values."
    )


def _require_latitudes(name: str, latitudes: Stored, pole: float) -> None:
    limit = pole * (1 + 1e-7)  # float32 rounds pi / 2 up.
    if float(latitudes.max()) > limit or float(latitudes.min()) < -limit:
        row = int((abs(latitudes.astype(float)) > limit).argmax())
        units = (
            "" if pole == 90 else " in radians; for degrees, use Metric('haversine', degrees=True)"
        )
        raise ValueError(
            f"{name} has {latitudes[row]} in row {row}, column 0, which is beyond the pole. "
            f"Rows must be (latitude, longitude){units}."
        )
