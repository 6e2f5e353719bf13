"""Rows of bits that come as whole integers, as hashes do."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Columns, Stored
from ..._base.values import all_unwrapped
from ..columns import is_frame, names_of, series_of
from ..frames import columns_of, in_order
from ..numbers import as_array, place_of, to_stored
from ..rows import ValueRange, require_width
from .kind import Kind, Request


@dataclass(frozen=True)
class Words(Kind):
    """Stored as the words' bytes, the lowest first, as far as `n_bits` reach."""

    label = "words"
    layout = "bits"
    dtypes = ("uint8",)

    n_bits: int
    word: str  # The type of the first rows, which later ones must fit.
    n_words: int
    flat: bool  # Whether the first rows were a flat sequence, with one word for each.
    columns: Columns = None

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        words = _as_words(name, data, None)
        if words.ndim not in (1, 2) or 0 in words.shape[1:]:
            raise ValueError(
                f"{name} has shape {words.shape}, but must be (n_rows,) or (n_rows, n_words)."
            )
        n_words = words.shape[1] if words.ndim == 2 else 1
        n_bits = request.params["n_bits"] or 8 * words.itemsize * n_words
        kind = cls(n_bits, words.dtype.name, n_words, words.ndim == 1, columns_of(data))
        if not kind.suits(request.params):
            raise ValueError(
                f"n_bits is {n_bits}, but the rows have {8 * words.itemsize * n_words} bits."
            )
        rows = kind.read(name, words)[0]
        return kind, to_stored(name, rows, copy=request.copy)

    @property
    def n_features(self) -> int:
        return self.n_bits

    @property
    def spare_bits(self) -> int:
        """Those of a row's last byte that must be 0."""
        return 255 << (self.n_bits % 8 or 8) & 255

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        data = in_order(name, data, self.columns) if is_frame(data) and self.columns else data
        words = _as_words(name, data, np.dtype(self.word))
        are_many = words.ndim == 1 and (
            self.flat or not len(words) or self.n_words == 1 < len(words)
        )
        single = words.ndim < 2 and not are_many
        words = words.reshape(-1, self.n_words) if are_many else np.atleast_2d(words)
        if words.ndim > 2:
            raise ValueError(f"{name} has shape {words.shape}, but must have a row for each item.")
        require_width(name, words.shape[1], self.n_words)
        rows = np.ascontiguousarray(words, words.dtype.newbyteorder("<")).view(np.uint8)
        self._require_clear(name, rows[:, self._n_bytes :].any(axis=1))
        return to_stored(name, rows[:, : self._n_bytes]), single

    @classmethod
    def listed(cls, name: str, item: Any, width: int | None = None) -> Any:
        return np.reshape(item, (1, -1)) if isinstance(item, np.ndarray | np.integer) else [item]

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        if self.spare_bits:
            self._require_clear(name, rows[:, -1] & self.spare_bits)

    def suits(self, params: Any) -> bool:
        word = np.dtype(self.word)
        return word.kind in "iu" and 0 < self.n_bits <= 8 * word.itemsize * self.n_words < 1 << 30

    def empty(self) -> Stored:
        return np.empty((0, self._n_bytes), np.uint8)

    def restore(self, rows: Stored) -> Any:
        words = np.zeros((len(rows), self.n_words), np.dtype(self.word).newbyteorder("<"))
        words.view(np.uint8)[:, : self._n_bytes] = rows
        return (words[:, 0] if self.flat else words).astype(self.word, copy=False)

    @property
    def _n_bytes(self) -> int:
        return (self.n_bits + 7) // 8

    def _require_clear(self, name: str, beyond: Any) -> None:
        if beyond.any():
            raise ValueError(
                f"{name} has a true bit above the lowest {self.n_bits} in row "
                f"{np.flatnonzero(beyond)[0]}. Check n_bits."
            )


def _as_words(name: str, data: Any, word: np.dtype[Any] | None) -> NDArray[Any]:
    """Return integers of the type `word`, or of their own. Signed or not, their bits are kept."""
    if is_frame(data):
        named = zip(names_of(data), series_of(data), strict=True)
        parts = [
            _as_words(f"column {label!r:.80} of {name}", column, word) for label, column in named
        ]
        if len({(part.itemsize, len(part)) for part in parts}) != 1:
            raise TypeError(f"{name} must have columns of one integer type and one length.")
        return np.column_stack([part.view(parts[0].dtype) for part in parts])
    array = as_array(name, data)
    if hasattr(array, "filled") and np.ma.is_masked(array):
        raise ValueError(f"{name} has a missing value. Fill it in, or drop that row.")
    array = np.asarray(array)
    if array.dtype.kind in "iu":
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if word is None or word.itemsize == array.itemsize:
            return array.view(word or array.dtype)
    elif array.dtype != object and array.size:
        raise TypeError(f"{name} has dtype {array.dtype}, but packed='words' takes integers.")
    word, values = word or np.dtype(np.uint64), all_unwrapped(array.ravel().tolist())
    n_bits = 8 * word.itemsize
    # The sign of a narrower type could stand for ones above it, or for zeros.
    least = 0 if array.itemsize < word.itemsize else -(1 << n_bits - 1)
    for flat, value in enumerate(values):
        if not (isinstance(value, Integral) and least <= int(value) < 1 << n_bits):
            raise ValueError(
                f"{name} has {value!r:.80} {place_of(flat, array.shape)}, which is no word of "
                f"{n_bits} bits. Give all rows one integer type, with a column for each word."
            )
    unsigned = np.array([int(value) % (1 << n_bits) for value in values], f"u{word.itemsize}")
    return unsigned.view(word).reshape(array.shape)
