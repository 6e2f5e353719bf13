"""Rows of true and false."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._frames import read_table
from .._numbers import place_of, stretches, to_stored
from .._rows import Limits, require_within
from .._types import Columns, Matrix, Stored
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

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        _require_bytes(name, data, self.packed)
        width = self._n_bytes if self.packed else self.n_bits
        rows, single = Numbers(width, self.columns).read(name, data)
        require_within(name, rows, Limits(), 1)
        if self.packed:
            return _as_bytes(name, rows), single
        bits = np.empty((len(rows), self._n_bytes), np.uint8)
        for some in stretches(rows):
            bits[some] = np.packbits(rows[some] != 0, axis=1)
        return bits, single

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return Numbers.listed(name, item)

    def require_usable(self, name: str, rows: Stored, limits: Limits, threads: int | None) -> None:
        if self.n_bits % 8 and (beyond := rows[:, -1] & (255 >> self.n_bits % 8)).any():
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


def _require_bytes(name: str, data: Any, packed: bool) -> None:
    if packed and read_table(name, data, None).dtype == bool:
        raise TypeError(f"{name} is boolean, but packed=True takes the bytes of np.packbits.")


def _as_bytes(name: str, rows: Matrix) -> Matrix:
    if rows.dtype == np.uint8:
        return rows
    packed = rows.clip(0, 255).astype(np.uint8)
    if (wrong := packed != rows).any():
        flat = int(wrong.argmax())
        raise ValueError(
            f"{name} has {rows.flat[flat]:g} {place_of(flat, rows.shape)}, but packed rows hold "
            f"bytes from 0 to 255. For wider words, pass {name}.view(np.uint8)."
        )
    return packed
