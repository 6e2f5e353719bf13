"""Reads items that are lists or sets of tokens, and numbers the tokens."""

from collections.abc import Set
from itertools import chain
from typing import Any

import numpy as np

from .._base.values import all_unwrapped, is_missing, numbered_objects, unwrapped
from .columns import is_frame, library_column, shape_of
from .frames import as_list, one_column
from .kinds.strings import folded, unlike_item
from .labels import plain_values
from .numbering import UNKNOWN, Numbering
from .ragged import Ragged

LISTS = list, tuple, np.ndarray
COLLECTIONS = (*LISTS, Set)


def first_items(data: Any, count: int = 1) -> list[Any]:
    """Return up to so many of the first items, without using up an iterator."""
    if is_frame(data):
        return first_items(one_column("data", data), count) if shape_of(data)[1] == 1 else []
    if (column := library_column(data)) is not None:
        return column[:count].to_list()
    data = unwrapped(data)
    is_listed = isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim)
    return list(all_unwrapped(data[:count])) if is_listed else []


def collections_of(name: str, data: Any, wanted: Any, label: str) -> tuple[list[Any], bool]:
    """Return the items, and whether `data` was a single one: a set, or a list of plain tokens."""
    if isinstance(data, Set) and isinstance(data, wanted):
        return [data], True
    data = unwrapped(one_column(name, data) if is_frame(data) else data)
    items = all_unwrapped(as_list(name, data))
    if all(issubclass(kind, wanted) for kind in set(map(type, items))):
        return items, False
    if isinstance(data, LISTS) and not any(isinstance(item, COLLECTIONS) for item in items):
        return [items], True
    raise unlike_item(name, items, wanted, label)


def numbered_tokens(
    name: str, items: list[Any], known: Numbering, learns: bool, fold: bool = False
) -> tuple[Ragged, Numbering]:
    """Return the items' codes, and the numbering with what it `learns`.

    Tokens that it lacks get codes of their own, above those of all stored rows.
    """
    lists = (item.tolist() if isinstance(item, np.ndarray) else item for item in items)
    try:
        distinct, places = numbered_objects(list(chain.from_iterable(lists)))
    except TypeError as error:
        raise TypeError(f"{name} must hold plain tokens, but has an {error}.") from None
    rows, tokens = Ragged.of_lengths(places, list(map(len, items))), plain_values(distinct)
    for place in (place for place, token in enumerate(tokens) if is_missing(token)):
        row = rows.place_of(int((places == place).argmax()))[0]
        raise ValueError(f"{name} has a missing token in the item at position {row}. Drop it.")
    if fold:
        tokens = [folded(token) if isinstance(token, str) else token for token in tokens]
    known.require_like(name, "tokens", tokens)
    known = known.extended(tokens) if learns else known
    others: dict[Any, int] = {}
    codes = [
        others.setdefault(token, known.size + len(others)) if code == UNKNOWN else code
        for token, code in zip(tokens, map(known.code_of, tokens), strict=True)
    ]
    return Ragged(np.array(codes, np.uint32)[places], rows.offsets), known
