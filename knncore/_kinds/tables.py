"""Tables of numbers, dates and categories, with gaps."""

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from .._columns import Role, Table, as_table, microseconds_of, numbers_of, role_of
from .._frames import is_frame, order_of
from .._labels import numbered_values, plain_values
from .._numbers import is_missing
from .._rows import Limits, first_fault_beside_gaps, refuse_value
from .._times import as_times
from .._types import Columns, Floats, Stored
from .kind import Kind, Request

_UNSEEN = -1  # The code of a query's category that no stored row has.
_TIME_TYPES = {"date": "datetime64[us]", "duration": "timedelta64[us]", "time": "datetime64[us]"}


@dataclass(frozen=True)
class Tables(Kind):
    """Stored as float64, with NaN for a gap, times in microseconds, and categories numbered."""

    label = "tables"
    roles: tuple[Role, ...]
    columns: Columns
    # Later versions of the kind share these and add to them. Each knows how many are its own.
    codes: tuple[dict[Hashable, int], ...] = field(compare=False)
    n_codes: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        numbered = (
            known if isinstance(known, dict) else {value: i for i, value in enumerate(known)}
            for known in self.codes
        )
        object.__setattr__(self, "codes", tuple(numbered))
        object.__setattr__(self, "n_codes", tuple(map(len, self.codes)))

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
            _role_for(given[place], column)
            if place in given
            else role_of(column, table.label(name, place))
            for place, column in enumerate(table.columns)
        )
        return cls(roles, table.names, tuple({} for _ in roles)).admit(name, table)[:2]

    @property
    def n_features(self) -> int:
        return len(self.roles)

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        table = as_table(name, data, self.columns, len(self.roles))
        return self._encode(name, table, False), table.single

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        table = as_table(name, data, self.columns, len(self.roles))
        for known, own in zip(self.codes, self.n_codes, strict=True):
            while len(known) > own:  # An addition that failed left these.
                known.popitem()
        rows = self._encode(name, table, True)
        roles = tuple(
            _time_role(column) if role == "time" else role
            for role, column in zip(self.roles, table.columns, strict=True)
        )
        # Always a new version: a query that was read before these rows must not meet them.
        return replace(self, roles=roles), rows, table.single

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return item if is_frame(item) else [item]

    def require_usable(self, name: str, rows: Stored, limits: Limits, threads: int | None) -> None:
        if (flat := first_fault_beside_gaps(rows, limits.largest)) >= 0:
            row, place = divmod(flat, len(self.roles))
            label = Table(self.columns, []).label(name, place)
            refuse_value(label, rows[row, place], f"in row {row}", limits, "A gap is NaN or None.")

    def suits(self, params: Mapping[str, Any]) -> bool:
        alike = len(self.codes) == len(self.roles) == len(self.columns or self.roles)
        return alike and set(self.roles) <= set(get_args(Role))

    def is_sound(self, rows: Stored) -> bool:
        return all(
            role != "category" or (np.isnan(column) | np.isin(column, np.arange(len(known)))).all()
            for role, known, column in zip(self.roles, self.codes, rows.T, strict=True)
        )

    def empty(self) -> Stored:
        return np.empty((0, len(self.roles)))

    def restore(self, rows: Stored) -> Any:
        columns = []
        for role, known, column in zip(self.roles, self.codes, rows.T, strict=True):
            if role == "category":
                values = np.fromiter([*known, None], object)
                columns.append(values[np.where(np.isnan(column), -1, column).astype(np.int64)])
            else:
                columns.append(column.astype(_TIME_TYPES.get(role, "float64")))
        return dict(zip(self.columns or range(len(columns)), columns, strict=False))

    def only(self, restored: Any) -> Any:
        return {name: column[0] for name, column in restored.items()}

    def state(self) -> dict[str, Any]:
        codes = [list(known)[:own] for known, own in zip(self.codes, self.n_codes, strict=True)]
        return {"kind": self.label, "roles": self.roles, "columns": self.columns, "codes": codes}

    def _encode(self, name: str, table: Table, learns: bool) -> Floats:
        rows = np.empty((len(table.columns[0]), len(self.roles)))
        for place, (role, column) in enumerate(zip(self.roles, table.columns, strict=True)):
            label = table.label(name, place)
            if role == "category":
                rows[:, place] = _codes(
                    label, column, self.codes[place], self.n_codes[place], learns
                )
            elif role == "number":
                rows[:, place] = numbers_of(label, column)
            else:
                rows[:, place] = microseconds_of(label, column, role)
        return rows


def by_column(name: str, given: Any, columns: Columns, width: int) -> dict[int, Any]:
    """Return a parameter's values by position. It has one for each column, or some by name."""
    if not isinstance(given, Mapping):
        if given is not None and len(given) != width:
            raise ValueError(f"{name} has {len(given)} values, but the rows have {width} columns.")
        return dict(enumerate(given or ()))
    labels = columns or tuple(range(width))
    found = {}
    for key, value in given.items():
        if key not in labels and isinstance(key, int) and 0 <= key < width:
            found[key] = value
            continue
        if str(key).casefold() not in {str(label).casefold() for label in labels}:
            raise ValueError(f"{name} names {key!r}, but the columns are {list(labels)}.")
        found[(order_of(name, labels, (key,)) or [0])[0]] = value
    return found


def _role_for(given_range: Any, column: Any) -> Role:
    if isinstance(given_range, datetime.timedelta):
        return "time"
    return "category" if given_range is None else "number"


def _time_role(column: Any) -> Role:
    times = as_times("a column", column, to_utc=True)
    return "time" if np.isnat(times).all() else role_of(times)


def _codes(label: str, column: Any, known: dict[Hashable, int], own: int, learns: bool) -> Floats:
    distinct, places = numbered_values(label, column)
    values = plain_values(distinct)
    present = [value for value in values if not is_missing(value)]
    # A column that was read as text in one table and as numbers in the other would match nothing.
    are_text = {isinstance(value, str) for value in present}
    unseen = present and own and not any(value in known for value in present)
    if unseen and not any(isinstance(value, str) in are_text for value in list(known)[:own]):
        raise TypeError(
            f"{label} has categories like {present[0]!r}, but the data's are like "
            f"{next(iter(known))!r}. Give both one type."
        )
    for value in present if learns else ():
        known.setdefault(value, len(known))
    codes = [np.nan if is_missing(value) else known.get(value, _UNSEEN) for value in values]
    return np.array(codes, np.float64)[places]
