"""Sets of tokens."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Stored
from ..numbering import Numbering
from ..ragged import Ragged
from ..tokens import COLLECTIONS, LISTS, collections_of, first_items, numbered_tokens
from .kind import Kind, Request
from .sequences import Tokens


def holds_sets(data: Any) -> bool:
    """Return whether `data` is a set or holds sets, or lists that can be no rows of booleans."""
    if isinstance(data, np.ndarray) and data.ndim > 1:
        return False
    if isinstance(data, Set) or (_is_list(data) and not len(data)):
        return True
    items = first_items(data, 64)
    lists = [item for item in items if _is_list(item)]
    heads = [*items, *(token for item in lists for token in first_items(item))]
    lengths = set(map(len, lists))
    return len(lengths) > 1 or lengths == {0} or any(isinstance(x, Set | str) for x in heads)


@dataclass(frozen=True)
class Sets(Tokens):
    """Stored as sparse bits, with a column for each token."""

    label = "sets"
    layout = "sparse"
    dtypes = ("float64",)

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        kind, rows, single = cls().admit(name, data)
        if single:
            raise ValueError(
                f"{name} is a single item or a flat list, but must be a sequence of sets. To "
                "compare texts, make a set of each one's words or k-mers."
            )
        return kind, rows

    def is_sound(self, rows: Stored) -> bool:
        from .sparse import SparseBits

        return SparseBits(self.tokens.size).is_sound(rows) and bool((rows.values[1::2] == 1).all())

    def empty(self) -> Stored:
        return Ragged.of_lengths(np.empty(0), [])

    def restore(self, rows: Stored) -> Any:
        codes = Ragged(rows.values[::2].astype(np.int64), rows.offsets // 2)
        return list(map(set, super().restore(codes)))

    def _encode(self, name: str, data: Any, learns: bool) -> tuple[Ragged, Numbering, bool]:
        items, single = collections_of(name, data, COLLECTIONS, self.label)
        codes, tokens = numbered_tokens(name, items, self.tokens, learns)
        pairs = np.sort(np.arange(len(codes)).repeat(codes.lengths) << 32 | codes.values)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        is_matrix = isinstance(data, np.ndarray) and data.ndim > 1
        if is_matrix or (len(pairs) < len(codes.values) and _are_booleans(items)):
            raise TypeError(
                f"{name} looks like rows of booleans but is read as sets. Pass sets on both sides, "
                "or start from an array of booleans, which may be np.empty((0, n_columns))."
            )
        entries = np.ones(2 * len(pairs))
        entries[::2] = pairs & 0xFFFFFFFF
        offsets = 2 * pairs.searchsorted(np.arange(len(codes) + 1) << 32)
        return Ragged(entries, offsets), tokens, single


def _are_booleans(items: list[Any]) -> bool:
    return all(token in (0, 1, "0", "1") for item in items for token in item)


def _is_list(value: Any) -> bool:
    return isinstance(value, LISTS) and getattr(value, "shape", None) != ()
