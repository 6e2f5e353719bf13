"""Tables of numbers, dates and categories, with missing values."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from ..._base.types import Columns, Floats, Stored
from ..._base.values import is_missing, objects
from ..columns import Column, is_frame
from ..frames import places_of
from ..labels import numbered_values, plain_values
from ..numbering import UNKNOWN, Numbering
from ..rows import ValueRange, first_fault_beside_missing, refuse_value
from ..tables import Role, Table, as_table, microseconds_of, numbers_of, role_of
from ..times import as_times
from .kind import Kind, Request

_TIME_TYPES = {"date": "datetime64[us]", "duration": "timedelta64[us]", "time": "datetime64[us]"}


@dataclass(frozen=True)
class Tables(Kind):
    """Stored as float64: NaN if missing, times in microseconds, and categories numbered."""

    label = "tables"
    with_missing = True
    roles: tuple[Role, ...]
    columns: Columns
    codes: tuple[Numbering, ...] = field(compare=False)  # Of each column's categories.

    def __post_init__(self) -> None:
        numbered = (
            own if isinstance(own, Numbering) else Numbering(plain_values(own))
            for own in self.codes
        )
        object.__setattr__(self, "codes", tuple(numbered))

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        ranges, names = request.params["ranges"], request.params["columns"]
        table = as_table(name, data, names, len(ranges) if isinstance(ranges, tuple) else None)
        if table.single:
            raise ValueError(f"{name} is a single row or column, but must be a table.")
        width = len(table.columns)
        given = by_column("ranges", ranges, table.names, width)
        forced = dict.fromkeys(request.params["categorical"] or ())
        given |= by_column("categorical", forced, table.names, width)
        roles = tuple(
            _role_for(given[place]) if place in given else role_of(column, table.label(name, place))
            for place, column in enumerate(table.columns)
        )
        return cls(roles, table.names, tuple(Numbering() for _ in roles)).admit(name, table)[:2]

    @property
    def n_features(self) -> int:
        return len(self.roles)

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        table = as_table(name, data, self.columns, len(self.roles))
        return self._encode(name, table, False)[0], table.single

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        table = as_table(name, data, self.columns, len(self.roles))
        rows, codes = self._encode(name, table, True)
        roles = tuple(
            _time_role(column) if role == "time" else role
            for role, column in zip(self.roles, table.columns, strict=True)
        )
        # Always a new version: a query that was read before these rows must not meet them.
        return replace(self, roles=roles, codes=codes), rows, table.single

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return item if is_frame(item) else [item]

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        if (flat := first_fault_beside_missing(rows, value_range.largest)) >= 0:
            row, place = divmod(flat, len(self.roles))
            label = Table(self.columns, []).label(name, place)
            refuse_value(
                label, rows[row, place], f"in row {row}", value_range, "A gap is NaN or None."
            )

    def suits(self, params: Mapping[str, Any]) -> bool:
        alike = len(self.codes) == len(self.roles) == len(self.columns or self.roles)
        return alike and set(self.roles) <= set(get_args(Role))

    def is_sound(self, rows: Stored) -> bool:
        return all(
            role != "category" or (np.isnan(column) | np.isin(column, np.arange(known.size))).all()
            for role, known, column in zip(self.roles, self.codes, rows.T, strict=True)
        )

    def empty(self) -> Stored:
        return np.empty((0, len(self.roles)))

    def restore(self, rows: Stored) -> Any:
        columns = []
        for role, known, column in zip(self.roles, self.codes, rows.T, strict=True):
            if role == "category":
                codes = np.where(np.isnan(column), UNKNOWN, column).astype(np.int64)
                columns.append(objects(known.values_of(codes.tolist())))
            else:
                columns.append(column.astype(_TIME_TYPES.get(role, "float64")))
        return dict(zip(self.columns or range(len(columns)), columns, strict=False))

    def only(self, restored: Any) -> Any:
        return {name: column[0] for name, column in restored.items()}

    def state(self) -> dict[str, Any]:
        codes = [known.values_of(range(known.size)) for known in self.codes]
        return {"kind": self.label, "roles": self.roles, "columns": self.columns, "codes": codes}

    def _encode(
        self, name: str, table: Table, learns: bool
    ) -> tuple[Floats, tuple[Numbering, ...]]:
        codes = list(self.codes)
        rows = np.empty((len(table.columns[0]), len(self.roles)))
        for place, (role, column) in enumerate(zip(self.roles, table.columns, strict=True)):
            label = table.label(name, place)
            if role == "category":
                rows[:, place], codes[place] = _codes(label, column, codes[place], learns)
            elif role == "number":
                rows[:, place] = numbers_of(label, column)
            else:
                rows[:, place] = microseconds_of(label, column, role)
        return rows, tuple(codes)


def by_column(name: str, given: Any, columns: Columns, width: int) -> dict[int, Any]:
    """Return a parameter's values by position. It has one for each column, or some by name."""
    if not isinstance(given, Mapping):
        if given is not None and len(given) != width:
            raise ValueError(f"{name} has {len(given)} values, but the rows have {width} columns.")
        return dict(enumerate(given or ()))
    labels = columns or tuple(range(width))
    exact, caseless = set(labels), {str(label).casefold() for label in labels}
    by_position = {
        key: x
        for key, x in given.items()
        if key not in exact and isinstance(key, int) and 0 <= key < width
    }
    names = tuple(key for key in given if key not in by_position)
    for key in names:
        if str(key).casefold() not in caseless:
            raise ValueError(f"{name} names {key!r:.80}, but the columns are {list(labels)}.")
    places = places_of(name, labels, names)
    return by_position | {place: given[key] for place, key in zip(places, names, strict=True)}


def _role_for(given_range: Any) -> Role:
    if isinstance(given_range, datetime.timedelta):
        return "time"
    return "category" if given_range is None else "number"


def _time_role(column: Column) -> Role:
    times = as_times("a column", column, to_utc=True)
    return "time" if np.isnat(times).all() else role_of(Column(times))


def _codes(label: str, column: Column, known: Numbering, learns: bool) -> tuple[Floats, Numbering]:
    """Return the codes, and the numbering with what it `learns`. UNKNOWN is equal to no row's."""
    distinct, places = numbered_values(label, column)
    values = plain_values(distinct)
    present = [value for value in values if not is_missing(value)]
    # A column that was read as text in one table and as numbers in the other would match nothing.
    if present and known.size and known.are_text.isdisjoint(isinstance(x, str) for x in present):
        raise TypeError(
            f"{label} has categories like {present[0]!r:.80}, but the data's are like "
            f"{known.values_of([0])[0]!r:.80}. Give both one type."
        )
    known = known.extended(present) if learns else known
    codes = [np.nan if is_missing(value) else known.code_of(value) for value in values]
    return np.array(codes, np.float64)[places], known
