"""What every kind of input provides."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

from ..._base.types import Stored
from ..._kernels.memory.rows import GENERAL_TYPES
from ..rows import ValueRange, require_within
from ..storage_types import Dtype

DENSE_TYPES = tuple(dtype.name for dtype in GENERAL_TYPES)


class Request(NamedTuple):
    """What the first rows are read for."""

    params: Mapping[str, Any]
    copy: bool = False
    threads: int | None = 1
    width: int | None = None  # If the measure fixes it.
    compact: bool = False  # These two are as for `as_rows`, and only for rows of numbers.
    dtype: Dtype | None = None


@dataclass(frozen=True)
class Kind:
    """A kind of item, with what the first rows fixed of its shape. Its fields are plain values."""

    label: ClassVar[str]  # Files and pickles hold it.
    layout: ClassVar[str] = "rows"  # Of the kernels that read it.
    dtypes: ClassVar[tuple[str, ...]] = ("float64",)
    with_missing: ClassVar[bool] = False  # Whether a value may be missing.

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple["Kind", Stored]:
        """Read the first rows."""
        kind, rows, single = cls().admit(name, data)
        if single:
            raise ValueError(f"{name} is a single item, but must be a sequence of {cls.label}.")
        return kind, rows

    @property
    def n_features(self) -> int | None:
        """What the measure takes for the width; None if items differ in length."""
        return None

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        """Return the rows, and whether `data` was a single item."""
        raise NotImplementedError

    def admit(self, name: str, data: Any) -> tuple["Kind", Stored, bool]:
        """Like `read`, for rows that will be stored. First comes the kind as they leave it."""
        return self, *self.read(name, data)

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        """Return data that holds this one item, of `width` features if that is given."""
        return [item]

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        """Refuse values that the measure cannot take."""
        require_within(name, rows, value_range, threads)

    def suits(self, params: Mapping[str, Any]) -> bool:
        """Return whether fields from a file agree with one another and with the measure."""
        return True

    def is_sound(self, rows: Stored) -> bool:
        """Return whether rows from a file are laid out as `read` leaves them."""
        return True

    def empty(self) -> Stored:
        """Return no rows."""
        raise NotImplementedError

    def restore(self, rows: Stored) -> Any:
        """Return a copy of rows in a form that `read` takes."""
        return rows

    def only(self, restored: Any) -> Any:
        """Return the one item of what `restore` gave."""
        return restored[0]

    def unnumbered(self) -> "Kind":
        """Return it without the values that it has numbered in the order of their arrival."""
        return self

    def state(self) -> dict[str, Any]:
        """Return what a file or a pickle keeps."""
        return {"kind": self.label} | {f.name: getattr(self, f.name) for f in fields(self)}
