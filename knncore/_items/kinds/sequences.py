"""What the measures of strings take beside strings: bytes, and lists of tokens."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..._base.messages import warn
from ..._base.types import Stored
from ..._base.values import all_unwrapped, is_missing, unwrapped
from ..frames import as_list, one_column
from ..labels import plain_values
from ..numbering import Numbering
from ..ragged import Ragged
from ..tokens import LISTS, collections_of, first_items, numbered_tokens
from .kind import Kind, Request
from .strings import Strings, unlike_item


@dataclass(frozen=True)
class Sequences(Strings):
    """Strings, bytes or lists of tokens: the first rows to be stored decide which."""

    label = "sequences"

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        kind, rows, single = cls(request.params.get("fold", False)).admit(name, data)
        if single:
            raise ValueError(f"{name} is a single item, but must be a sequence of {kind.label}.")
        if isinstance(kind, Tokens) and len(rows) > 1 and (rows.lengths == 1).all():
            warn(
                f"Each item of {name} is read as a list of one token. Pass strings in a flat list."
            )
        return kind, rows

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        return self.admit(name, data)[1:]

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        data = list(data) if hasattr(data, "__next__") else data
        first = next((item for item in first_items(data, 64) if not is_missing(item)), data)
        is_text_matrix = isinstance(data, np.ndarray) and data.dtype.kind not in "iu"
        if is_text_matrix and data.ndim > 1:
            return self.admit(name, one_column(name, data))
        kind: Kind = Strings(self.fold)
        if isinstance(first, bytes | bytearray):
            kind = Bytes(self.fold)
        elif isinstance(first, LISTS) and (first is not data or getattr(data, "ndim", 1) > 1):
            kind = Tokens(self.fold)
        kind, rows, single = kind.admit(name, data)
        return kind if len(rows) else self, rows, single

    def is_sound(self, rows: Stored) -> bool:
        return len(rows) == 0


@dataclass(frozen=True)
class Bytes(Strings):
    """Each byte is a letter."""

    label = "bytes"

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        if self.fold:
            raise TypeError(f"{name} holds bytes, but fold=True is for text. Decode them first.")
        data = unwrapped(one_column(name, data))
        single = isinstance(data, str | bytes | bytearray)
        items = [data] if single else all_unwrapped(as_list(name, data))
        if not all(issubclass(kind, bytes | bytearray) for kind in set(map(type, items))):
            raise unlike_item(name, items, bytes | bytearray, "bytes, as the data does")
        codes = np.frombuffer(b"".join(items), np.uint8).astype(np.uint32)
        return Ragged.of_lengths(codes, list(map(len, items))), single

    def is_sound(self, rows: Stored) -> bool:
        return bool(rows.values.max(initial=0) < 256)

    def restore(self, rows: Stored) -> Any:
        joined = rows.values.astype(np.uint8).tobytes()
        return [joined[first:end] for first, end in pairwise(rows.offsets.tolist())]


@dataclass(frozen=True)
class Tokens(Strings):
    """Each token is a letter, and is stored as its number."""

    label = "lists of tokens"
    tokens: Numbering = field(default_factory=Numbering, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.tokens, Numbering):
            object.__setattr__(self, "tokens", Numbering(plain_values(self.tokens)))

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        rows, _, single = self._encode(name, data, False)
        return rows, single

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        rows, tokens, single = self._encode(name, data, True)
        # Always a new version: a query that was read before these rows must not meet them.
        return replace(self, tokens=tokens), rows, single

    def is_sound(self, rows: Stored) -> bool:
        return bool((rows.values < self.tokens.size).all())

    def restore(self, rows: Stored) -> Any:
        tokens = self.tokens.values_of(rows.values.tolist())
        return [tokens[first:end] for first, end in pairwise(rows.offsets.tolist())]

    def unnumbered(self) -> Kind:
        return replace(self, tokens=Numbering())

    def state(self) -> dict[str, Any]:
        return super().state() | {"tokens": self.tokens.values_of(range(self.tokens.size))}

    def _encode(self, name: str, data: Any, learns: bool) -> tuple[Ragged, Numbering, bool]:
        items, single = collections_of(name, data, LISTS, self.label)
        return *numbered_tokens(name, items, self.tokens, learns, self.fold), single
