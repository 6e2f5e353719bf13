"""Tables of numbers, dates and categories, with missing values."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from ..._base.types import Columns, Floats, Stored
from ..._base.values import is_missing, is_real_type, objects
from ..columns import Column, is_frame
from ..frames import places_of
from ..labels import numbered_values, plain_values
from ..numbering import UNKNOWN, Numbering
from ..rows import ValueRange, first_fault_beside_missing, refuse_value
from ..tables import Role, Table, as_table, microseconds_of, numbers_of, role_of
from ..times import as_times
from .kind import Kind, Request

_TIME_TYPES = {"date": "datetime64[us]", "duration": "timedelta64[us]", "time": "datetime64[us]"}
_NUMBERED = "category", "rank"


@dataclass(frozen=True)
class Tables(Kind):
    """Stored as float64: NaN if missing, times in microseconds, categories and ranks numbered."""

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
        kind, table = cls.survey(name, data, request.params)
        return kind.admit(name, table)[:2]

    @staticmethod
    def survey(name: str, data: Any, params: Mapping[str, Any]) -> tuple["Tables", Table]:
        """Give each column of the first rows its role. Return the kind, and the columns."""
        ranges = params["ranges"]
        n_ranges = len(ranges) if isinstance(ranges, tuple) else None
        table = as_table(name, data, params["columns"], n_ranges)
        if table.single:
            raise ValueError(f"{name} is a single row or column, but must be a table.")
        sizes, categories, ranked, texts = (
            by_column(key, _by_name(key, params.get(key)), table.names, len(table.columns))
            for key in ("ranges", "categorical", "ordinal", "text")
        )
        sizes |= categories
        roles: list[Role] = []
        codes = [Numbering() for _ in table.columns]
        for place, column in enumerate(table.columns):
            label, size = table.label(name, place), sizes.get(place, 0)
            if (place in ranked) + (place in texts) + (not isinstance(size, float | int)) > 1:
                raise ValueError(
                    f"{label} can be just one of categorical, ordinal and text. The range of the "
                    "last two is a number."
                )
            if place in ranked:
                codes[place] = Numbering(ranked[place] or _levels(label, column))
            if place in ranked or place in texts:
                roles.append("rank" if place in ranked else "text")
            elif place in sizes:
                roles.append(_role_for(size))
            else:
                roles.append(role_of(column, label))
        return Tables(tuple(roles), table.names, tuple(codes)), table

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
        rows = self.numbers(rows)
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
            (np.isnan(column) | np.isin(column, _known_codes(role, known))).all()
            for role, known, column in zip(self.roles, self.codes, rows.T, strict=True)
            if role in _NUMBERED
        )

    def empty(self) -> Stored:
        return np.empty((0, len(self.roles)))

    def restore(self, rows: Stored) -> Any:
        columns = []
        for role, known, column in zip(self.roles, self.codes, rows.T, strict=True):
            if role in _NUMBERED:
                codes = np.where(np.isnan(column), UNKNOWN, column).astype(np.int64)
                columns.append(values := objects(known.values_of(codes.tolist())))
                for row in np.flatnonzero(column % 1 > 0):
                    values[row] = sum(known.values_of([codes[row], codes[row] + 1])) / 2
            else:
                columns.append(column.astype(_TIME_TYPES.get(role, "float64")))
        return dict(zip(self.columns or range(len(columns)), columns, strict=False))

    def only(self, restored: Any) -> Any:
        return {name: column[0] for name, column in restored.items()}

    def numbers(self, rows: Stored) -> Any:
        """Return stored rows as a matrix, with NaN where a value is missing."""
        return rows

    def unnumbered(self) -> Kind:
        each = zip(self.roles, self.codes, strict=True)
        return replace(
            self, codes=tuple(own if role == "rank" else Numbering() for role, own in each)
        )

    def state(self) -> dict[str, Any]:
        codes = [known.values_of(range(known.size)) for known in self.codes]
        return {"kind": self.label, "roles": self.roles, "columns": self.columns, "codes": codes}

    def _encode(
        self, name: str, table: Table, learns: bool
    ) -> tuple[Stored, tuple[Numbering, ...]]:
        codes = list(self.codes)
        rows = np.empty((len(table.columns[0]), len(self.roles)))
        for place, (role, column) in enumerate(zip(self.roles, table.columns, strict=True)):
            label = table.label(name, place)
            if role == "category":
                rows[:, place], codes[place] = _codes(label, column, codes[place], learns)
            elif role == "number":
                rows[:, place] = numbers_of(label, column)
            elif role == "rank":
                rows[:, place] = _ranks(label, column, codes[place])
            elif role != "text":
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


def _by_name(key: str, given: Any) -> Any:
    """Return a list of columns as a mapping. Only `ranges` lists a value for each column."""
    return dict.fromkeys(given) if isinstance(given, tuple) and key != "ranges" else given


def _role_for(given_range: Any) -> Role:
    if isinstance(given_range, datetime.timedelta):
        return "time"
    return "category" if given_range is None else "number"


def _levels(label: str, column: Column) -> list[Any]:
    """Return the order that the column's type gives, or else that of its distinct numbers."""
    if (levels := column.levels()) is not None:
        return plain_values(levels)
    present = [x for x in plain_values(numbered_values(label, column)[0]) if not is_missing(x)]
    if not present or not all(is_real_type(type(value)) for value in present):
        raise TypeError(
            f"{label} is named in ordinal, but has no order{' and no values' * (not present)}. "
            "Make it an ordered categorical, or list its levels, as in "
            "ordinal={'size': ['small', 'large']}."
        )
    return sorted(set(present))


def are_ascending_numbers(levels: list[Any]) -> bool:
    """Return whether any other number has a place among these levels."""
    return all(is_real_type(type(level)) for level in levels) and levels == sorted(levels)


def _known_codes(role: Role, known: Numbering) -> Floats:
    has_halves = role == "rank" and are_ascending_numbers(known.values_of(range(known.size)))
    return np.arange(0, known.size - 0.75, 0.5 if has_halves else 1, dtype=float)


def _ranks(label: str, column: Column, levels: Numbering) -> Floats:
    """Rank a column. A number that is no level lies halfway between two ranks, or at an end."""
    ranks, listed = _codes(label, column, levels, False)[0], levels.values_of(range(levels.size))
    if (is_new := ranks == UNKNOWN).any() and are_ascending_numbers(listed):
        between = np.array(listed, float).searchsorted(numbers_of(label, column)) - 0.5
        return np.where(is_new, between.clip(0, levels.size - 1), ranks)
    for row in np.flatnonzero(is_new)[:1]:
        raise ValueError(
            f"{label} has {column[row : row + 1].to_list()[0]!r:.80}, which is none of its levels, "
            f"{listed!r:.200}. List them all in ordinal."
        )
    return ranks


def _time_role(column: Column) -> Role:
    times = as_times("a column", column, to_utc=True)
    return "time" if np.isnat(times).all() else role_of(Column(times))


def _codes(label: str, column: Column, known: Numbering, learns: bool) -> tuple[Floats, Numbering]:
    """Return the codes, and the numbering with what it `learns`. UNKNOWN is equal to no row's."""
    distinct, places = numbered_values(label, column)
    values = plain_values(distinct)
    present = [value for value in values if not is_missing(value)]
    known.require_like(label, "categories", present)
    known = known.extended(present) if learns else known
    codes = [np.nan if is_missing(value) else known.code_of(value) for value in values]
    return np.array(codes, np.float64)[places], known
