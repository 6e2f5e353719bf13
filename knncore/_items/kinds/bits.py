"""Rows of true and false."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.messages import warn
from ..._base.types import Columns, Matrix, Stored
from ..._base.values import is_sparse
from ..columns import is_frame, series_of
from ..numbers import as_array, place_of, slices_of, to_stored
from ..rows import ValueRange, require_within
from .kind import Kind, Request
from .numbers import Numbers


@dataclass(frozen=True)
class Bits(Kind):
    """Stored as `np.packbits` gives them. If `packed`, they come and go in that form too."""

    label = layout = "bits"
    dtypes = ("uint8",)
    n_bits: int
    packed: bool
    columns: Columns = None

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        packed, n_bits = request.params["packed"], request.params["n_bits"]
        _require_bytes(name, data, packed)
        numbers, rows = Numbers.start(name, data, request._replace(copy=False))
        assert isinstance(numbers, Numbers)
        kind = cls(n_bits or numbers.width * (8 if packed else 1), packed, numbers.columns)
        bits, _ = kind.read(name, rows)
        return kind, to_stored(name, bits, copy=request.copy and bits is rows)

    @property
    def n_features(self) -> int:
        return self.n_bits

    @property
    def spare_bits(self) -> int:
        """Those of a row's last byte that must be 0."""
        return 255 >> (self.n_bits % 8 or 8)

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        _require_bytes(name, data, self.packed)
        width = self._n_bytes if self.packed else self.n_bits
        rows, single = Numbers(width, self.columns).read(name, data)
        require_within(name, rows, ValueRange(), 1)
        if self.packed:
            return _as_bytes(name, rows), single
        bits = np.empty((len(rows), self._n_bytes), np.uint8)
        for some in slices_of(rows):
            bits[some] = np.packbits(rows[some] != 0, axis=1)
            warn_unless_boolean(rows[some])
        return bits, single

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return Numbers.listed(name, item)

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        if self.spare_bits and (beyond := rows[:, -1] & self.spare_bits).any():
            raise ValueError(
                f"{name} has a true bit after the first {self.n_bits} in row "
                f"{np.flatnonzero(beyond)[0]}. Check n_bits, and pack with the default bit order."
            )

    def empty(self) -> Stored:
        return np.empty((0, self._n_bytes), np.uint8)

    def restore(self, rows: Stored) -> Any:
        return rows if self.packed else np.unpackbits(rows, axis=1, count=self.n_bits).view(bool)

    @property
    def _n_bytes(self) -> int:
        return (self.n_bits + 7) // 8


def warn_unless_boolean(values: Matrix) -> None:
    """Warn of values that are not 0 or 1, since they may be counts or packed bits."""
    is_bytes = values.dtype == np.uint8
    if values.max(initial=0) > 1 if is_bytes else ((values != 0) & (values != 1)).any():
        warn(
            "Values other than 0 and 1 are read as true, since this measure is of booleans. For "
            "the bytes of np.packbits pass packed=True, and for counts use ruzicka. Make lists "
            "of tokens sets. To keep this reading, pass x != 0."
        )


def _require_bytes(name: str, data: Any, packed: bool) -> None:
    """Say so before wide integers are refused for what float64 cannot hold."""
    if not packed or is_sparse(data):
        return
    arrays = [as_array(name, part) for part in (series_of(data) if is_frame(data) else [data])]
    if all(array.dtype == bool for array in arrays):
        raise TypeError(f"{name} is boolean, but packed=True takes the bytes of np.packbits.")
    for array in arrays:
        if array.dtype.kind in "iu" and array.itemsize == 8 and array.size and (array >> 53).any():
            raise _no_byte(name, str(array.flat[(array >> 53 != 0).argmax()]))


def _no_byte(name: str, found: str) -> ValueError:
    return ValueError(
        f"{name} has {found}, but packed rows hold bytes from 0 to 255. To take all the bits of "
        "each integer, pass packed='words'."
    )


def _as_bytes(name: str, rows: Matrix) -> Matrix:
    if rows.dtype == np.uint8:
        return rows
    packed = rows.clip(0, 255).astype(np.uint8)
    if (wrong := packed != rows).any():
        flat = int(wrong.argmax())
        raise _no_byte(name, f"{rows.flat[flat]:g} {place_of(flat, rows.shape)}")
    return packed
