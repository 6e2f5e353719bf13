"""Reads the keys and the groups of rows, and finds rows by their keys."""

from collections.abc import Iterator, KeysView, Set, ValuesView
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.cached import cached
from .._base.types import Ids
from .._base.values import all_unwrapped, is_missing, is_scalar, objects, unwrapped
from .._kernels.selection.keys import decoded, encoded, hashed, positions_of_keys
from .columns import as_column, library_column
from .labels import numbered_values, plain_values
from .numbering import UNKNOWN, Numbering, family_of
from .ragged import Ragged


class KeyTable:
    """The distinct keys of some rows, by position."""

    def __init__(self, keys: Ragged) -> None:
        self.keys = keys

    @cached
    def slots(self) -> Ids:
        """Their hash table."""
        slots, repeated = hashed(self.keys)
        if repeated >= 0:
            (key,) = self.at(np.array([repeated]))
            raise ValueError(f"keys has {key!r:.80} more than once, but keys must be distinct.")
        return slots

    def find(self, keys: Ragged) -> Ids:
        """Return the position of each key, or -1."""
        return positions_of_keys(self.keys, self.slots, keys)

    def at(self, positions: Ids) -> NDArray[np.object_]:
        """Return the keys at these positions, as they were given."""
        some = self.keys.take(positions)
        text = some.values.tobytes()
        return objects([decoded(text[a:b]) for a, b in pairwise(some.offsets.tolist())])


def as_keys(given: Any) -> tuple[Ragged, tuple[int, ...]]:
    """Return the keys one after another, and the shape that they came in."""
    given = unwrapped(given) if (column := library_column(given)) is None else column.to_list()
    if isinstance(given, Iterator | Set | ValuesView):
        given = list(given)
    if isinstance(given, list | tuple):
        given = all_unwrapped(given)
    array = given if isinstance(given, np.ndarray) else np.array(given, dtype=object)
    if array.dtype.kind in "Mm":  # tolist would turn nanoseconds into integers.
        raise TypeError(f"keys has dtype {array.dtype}, but a key is text or an integer.")
    values = array.ravel().tolist()
    parts: list[Any] = list(map(encoded, values))
    if None in parts:
        place = parts.index(None)
        raise TypeError(
            f"keys has {values[place]!r:.80} at position {place}, but a key is a string, bytes or "
            "an integer of up to 64 bits."
        )
    joined = np.frombuffer(b"".join(parts), np.uint8)
    return Ragged.of_lengths(joined, list(map(len, parts))), array.shape


def checked_keys(given: Any, n_rows: int) -> KeyTable:
    """Return the caller's keys, if there is a distinct one for each row."""
    _require_order("keys", given)
    keys, shape = as_keys(given)
    _require_one_each("keys", shape, n_rows)
    table = KeyTable(keys)
    table.slots  # noqa: B018  It refuses a repeated key.
    return table


def as_labels(given: Any, known: Numbering) -> tuple[list[Any], NDArray[np.int32]]:
    """Return the distinct labels of some groups, and each one's place among them.

    A number among `known` texts, or the reverse, is an error. A new label is none.
    """
    given = list(given) if isinstance(given, Iterator | Set | ValuesView) else unwrapped(given)
    column = as_column([given] if _is_one_label(given, known) else given)
    _require_one_each("groups", column.shape, len(column))
    values, places = numbered_values("groups", column)
    labels = plain_values(values)
    for place, label in enumerate(labels):
        if is_missing(label):
            raise ValueError(
                f"groups has a missing label at position {(places == place).argmax()}."
            )
        if known.size and family_of(label) not in known.families:
            theirs = " or ".join(sorted(known.families))
            raise TypeError(f"groups has {label!r:.80}, but the index's groups are {theirs}.")
    return labels, places


def _is_one_label(given: Any, known: Numbering) -> bool:
    if type(given) is tuple and "tuples" in known.families:
        return tuple not in map(type, given) or known.code_of(given) != UNKNOWN
    return is_scalar(given) and not isinstance(given, Iterator)


def checked_labels(
    given: Any, known: Numbering, n_rows: int
) -> tuple[list[Any], NDArray[np.int32]]:
    """Like `as_labels`, for a label for each row, or a single one for all."""
    _require_order("groups", given)
    labels, places = as_labels(given, known)
    if _is_one_label(given, known):
        return labels, np.zeros(n_rows, np.int32)
    _require_one_each("groups", places.shape, n_rows)
    return labels, places


def _require_order(name: str, given: Any) -> None:
    if isinstance(given, Set) and not isinstance(given, KeysView):
        raise TypeError(f"{name} is a set, which has no order. Pass one for each row in turn.")


def _require_one_each(name: str, shape: tuple[int, ...], n_rows: int) -> None:
    if (shape or (1,)) != (n_rows,):
        raise ValueError(
            f"{name} has shape {shape}, but needs one value for each of {n_rows} rows."
        )
