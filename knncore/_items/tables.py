"""Reads a table of mixed columns, in any of the forms that one comes in, a column at a time."""

import datetime
from collections.abc import Hashable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.types import Columns, Floats
from .._base.values import (
    all_unwrapped,
    is_masked,
    is_missing,
    is_real_type,
    is_scalar,
    is_sparse,
    offers,
    unwrapped,
)
from .columns import Column, as_column, is_frame, library_column, names_of, series_of
from .frames import by_field, order_of, row_labels
from .numbers import as_numbers
from .storage_types import name_of
from .times import as_times

# A time is a date or a duration. Only a parameter of the measure makes a rank or a text.
Role: TypeAlias = Literal["number", "date", "duration", "time", "category", "rank", "text"]

_ROLES: dict[str, Role] = {
    "f": "number",
    "i": "number",
    "u": "number",
    "M": "date",
    "m": "duration",
}
_READ_IN_PLACE = tuple(map(np.dtype, ["float64", "float32", "int64", "int32", "uint8"]))


class Table(NamedTuple):
    """Columns of one length."""

    names: Columns
    columns: list[Column]
    single: bool = False  # Whether it was given as one row.
    of_records: bool = False  # Whether it was a list of dicts, which may leave features out.

    def label(self, name: str, place: int) -> str:
        """Name a column in a message."""
        return f"column {place if self.names is None else self.names[place]!r:.80} of {name}"


def as_table(name: str, data: Any, wanted: Columns = None, width: int | None = None) -> Table:
    """Return the `wanted` columns by name or, where either side has no names, all by position."""
    table = split(name, by_field(data, wanted))
    if table.of_records and wanted:
        table = _with_absent(table, wanted)
    if not table.columns and width is not None and not table.single:
        return Table(wanted, [as_column([])] * width)
    if table.names is not None and (order := order_of(name, table.names, wanted)) is not None:
        table = table._replace(columns=[table.columns[place] for place in order])
    if not table.columns or width not in (None, len(table.columns)):
        raise ValueError(
            f"{name} has {len(table.columns)} columns, but needs {width or 'at least one'}."
        )
    table = table._replace(names=wanted or table.names)
    for place, column in enumerate(table.columns):
        if column.shape != table.columns[0].shape[:1] or not column.shape:
            raise ValueError(
                f"{table.label(name, place)} has shape {column.shape}, but every column must be "
                "flat and as long as the first."
            )
    return table


def role_of(column: Column, label: str = "values") -> Role:
    """Return what a column holds, by its type or else by its values."""
    if column.is_categorical:
        return "category"
    array = column.values()
    if array.dtype != object:
        is_bfloat16 = name_of(array.dtype) == "bfloat16"  # Its kind is that of any structure.
        return _ROLES.get("f" if is_bfloat16 else array.dtype.kind, "category")
    roles = {_role_of_type(kind) for kind in {type(x) for x in array if not is_missing(x)}}
    if "number" in roles and any(isinstance(x, str) for x in array):
        text = next(x for x in array if isinstance(x, str))
        raise TypeError(
            f"{label} has numbers beside the text {text!r:.80}. Make that a gap, or declare the "
            "column categorical."
        )
    return roles.pop() if len(roles) == 1 else "category"


def numbers_of(label: str, column: Column) -> Floats:
    """Return float64 values, with NaN for missing values."""
    numbers = as_numbers(label, column, with_missing=True)
    if numbers.shape != column.shape:
        raise ValueError(f"{label} holds vectors, but must have one number in each row.")
    return numbers.astype(np.float64, copy=False)


def microseconds_of(label: str, column: Any, role: Role) -> Floats:
    """Return dates since 1970, or durations, in microseconds. A missing one is NaN."""
    times = as_times(label, column, to_utc=True)
    missing = np.isnat(times)
    if role not in (_ROLES[times.dtype.kind], "time") and not missing.all():
        raise TypeError(f"{label} has dtype {times.dtype}, but must hold a {role} in each row.")
    return np.where(missing, np.nan, times.astype(f"{times.dtype.kind}8[us]").astype(np.int64))


def readable(label: str, column: Column) -> NDArray[Any]:
    """Return numbers that the binning kernels can read: where they lie, if possible."""
    array = column.native()
    if (
        array is not None
        and array.dtype in _READ_IN_PLACE
        and array.flags.aligned
        and not is_masked(array)
    ):
        return as_numbers(label, array)
    return np.require(
        numbers_of(label, column if array is None else Column(array)), requirements="A"
    )


def _role_of_type(kind: type) -> Role:
    if issubclass(kind, datetime.date | np.datetime64):
        return "date"
    if issubclass(kind, datetime.timedelta | np.timedelta64):
        return "duration"
    return "number" if is_real_type(kind) and not issubclass(kind, bool) else "category"


def split(name: str, data: Any) -> Table:
    """Return all columns, unchecked."""
    if isinstance(data, Table):
        return data
    if isinstance(data, Mapping):
        single = bool(data) and all(map(is_scalar, data.values()))
        return Table(tuple(data), [as_column([c] if single else c) for c in data.values()], single)
    if is_frame(data):
        return Table(names_of(data), list(map(as_column, series_of(data))))
    data = unwrapped(data)
    if isinstance(data, np.ndarray | np.void) and (fields := data.dtype.names):
        columns = [Column(np.atleast_1d(data[field])) for field in fields]
        return Table(fields, columns, data.ndim == 0)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return Table(None, list(map(Column, data.T)))
    if is_scalar(data) or is_sparse(data) or not offers(data, "__getitem__"):
        raise TypeError(
            f"{name} is {data!r:.80}, but must be a DataFrame, a dict of columns or a list of rows."
        )
    if len(getattr(data, "shape", ())) == 1 and not row_labels(data) and len(data) > 1000:
        return Table(
            None, [as_column(data)], True
        )  # Too long to be a row, or to be walked through.
    rows = all_unwrapped(list(data) if (own := library_column(data)) is None else own.to_list())
    if rows and all(map(is_scalar, rows)):
        return Table(row_labels(data), [as_column([value]) for value in rows], True)
    rows = [dict(row.items()) if row_labels(row) else row for row in rows]
    if rows and all(isinstance(row, Mapping) for row in rows):
        return _from_records(rows)
    if any(is_scalar(r) or isinstance(r, Mapping) or len(r) != len(rows[0]) for r in rows):
        raise ValueError(f"{name} is ragged: all of its rows must be of one form and length.")
    return Table(None, list(map(as_column, zip(*rows, strict=True))))


def _from_records(records: list[Any]) -> Table:
    """Names that differ only in their case are one feature, unless some record has both."""
    names = tuple({key: None for record in records for key in record})
    spellings = {str(key).casefold(): key for key in reversed(names)}
    if len(spellings) < len(names):
        respelt = [{spellings[str(key).casefold()]: r[key] for key in r} for r in records]
        if list(map(len, respelt)) == list(map(len, records)):
            return _from_records(respelt)
    columns = [as_column([record.get(key) for record in records]) for key in names]
    return Table(names, columns, of_records=True)


def _with_absent(table: Table, wanted: tuple[Hashable, ...]) -> Table:
    found = {str(name).casefold() for name in table.names or ()}
    absent = [name for name in wanted if str(name).casefold() not in found]
    if len(absent) == len(wanted):
        return table
    missing = Column(np.full(len(table.columns[0]), None))
    return Table((*(table.names or ()), *absent), table.columns + [missing] * len(absent))
