"""Strings."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..._base.types import Stored
from ..._base.values import is_missing, unwrapped
from ..columns import is_frame, library_column, shape_of
from ..frames import as_list, one_column
from ..ragged import Ragged
from ..rows import ValueRange
from .kind import Kind


def is_text(data: Any) -> bool:
    """Return whether `data` is a string or starts with one. An empty list has no other meaning."""
    if is_frame(data) and shape_of(data)[1] == 1:
        data = one_column("data", data)
    if (column := library_column(data)) is not None:
        data = column[:1].to_list()
    if isinstance(data, str | bytes) or (isinstance(data, list | tuple) and not data):
        return True
    if not isinstance(data, list | tuple) and len(getattr(data, "shape", ())) != 1:
        return False
    return isinstance(unwrapped(next(iter(data), "")), str | bytes)


def folded(text: str) -> str:
    """Return the form that all letter cases and Unicode forms of `text` share."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True)
class Strings(Kind):
    """Stored as code points."""

    label = layout = "strings"
    dtypes = ("uint32",)
    fold: bool = False

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        data = unwrapped(one_column(name, data))
        data = data.tolist() if isinstance(data, np.ndarray) else data
        single = isinstance(data, str | bytes)
        items = [data] if single else as_list(name, data)
        try:
            text = "".join(items)
        except TypeError:
            if all(isinstance(item, str) for item in map(unwrapped, items)):
                return self.read(name, list(map(unwrapped, items)))
            raise unlike_item(name, items, str, "strings") from None
        if self.fold and text.isascii():
            text = text.lower()
        elif self.fold:
            text = "".join(items := list(map(folded, items)))
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        lengths = np.fromiter(map(len, items), np.int64, len(items))
        return Ragged.of_lengths(codes.astype(np.uint32, copy=False), lengths), single

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        pass

    def suits(self, params: Mapping[str, Any]) -> bool:
        return self.fold is params.get("fold", False)

    def is_sound(self, rows: Stored) -> bool:
        return bool(rows.values.max(initial=0) <= 0x10FFFF)

    def empty(self) -> Stored:
        return Ragged.of_lengths(np.empty(0, np.uint32), [])

    def restore(self, rows: Stored) -> Any:
        text = rows.values.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        return [text[first:end] for first, end in pairwise(rows.offsets.tolist())]

    def state(self) -> dict[str, Any]:
        return {key: x for key, x in super().state().items() if key != "fold" or self.fold}


@dataclass(frozen=True)
class EqualStrings(Strings):
    """Strings of one length, which the first to be stored fixes."""

    label = "strings of one length"
    length: int | None = None

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        rows, single = self.read(name, data)
        fixes_length = self.length is None and len(rows)
        return replace(self, length=int(rows.offsets[1])) if fixes_length else self, rows, single

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        if self.length is not None and (unequal := rows.lengths != self.length).any():
            row = int(unequal.argmax())
            raise ValueError(
                f"{name} has a string of length {rows.lengths[row]} at position {row}, but hamming "
                f"needs all to have length {self.length}. For unequal lengths, use levenshtein."
            )

    def is_sound(self, rows: Stored) -> bool:
        return super().is_sound(rows) and (self.length is not None or len(rows) == 0)


def unlike_item(name: str, items: list[Any], wanted: Any, label: str) -> Exception:
    """Return the error for the first item that is not of the `wanted` type."""
    place, item = next((i, item) for i, item in enumerate(items) if not isinstance(item, wanted))
    if is_missing(item):
        return ValueError(
            f"{name} has a missing value at position {place}. Fill it in, or drop it."
        )
    remedy = " Decode bytes first." if isinstance(item, bytes) and wanted is str else ""
    return TypeError(f"{name} has {item!r:.80} at position {place}, but must hold {label}.{remedy}")
