"""Puts columns that have fixed meanings, as latitude and longitude do, in the measure's order."""

import re
from collections.abc import Hashable
from typing import Any

from .._base.messages import warn
from .columns import is_frame, names_of, picked, shape_of
from .frames import row_labels

# For each column of a measure's rows, the words that people name it by. The first is our own.
Meanings = tuple[tuple[str, ...], ...]

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SHORTEST_INSIDE_A_WORD = 8  # "longitude" is plain in "pickuplongitude", but "lat" is in "plate".
_EVERYDAY = {"long"}  # These mean a column only by themselves, and not in "long_haul".


def names_in(data: Any) -> tuple[Hashable, ...] | None:
    """Return the names in a frame, in one labelled row or in the first of a list of them."""
    if is_frame(data):
        return names_of(data)
    if isinstance(data, list) or type(data) is tuple:
        return names_in(data[0]) if data and type(data[0]) not in (list, tuple) else None
    return row_labels(data) or (getattr(data, "_fields", None) if isinstance(data, tuple) else None)


def order_by_meaning(names: tuple[Hashable, ...] | None, meanings: Meanings) -> list[int] | None:
    """Return where each meaning's column is, if the names tell that and it is somewhere else."""
    if names is None or len(names) != len(meanings):
        return None
    words = [{word.casefold() for word in _WORD.findall(str(name))} for name in names]
    words = [own - set.intersection(*words) for own in words]  # A shared prefix says nothing.
    words = [own - _EVERYDAY or own for own in words]
    claims = [[place for place, own in enumerate(words) if _mean(own, known)] for known in meanings]
    if len(claims) == 2 and not any(claims):  # "XLONG" and "XLAT" differ only by such words.
        swapped = _stems(names[0], meanings[1]) & _stems(names[1], meanings[0])
        return [1, 0] if swapped else None
    if len(claims) == 2 and sorted(map(len, claims)) == [0, 1]:  # One of two fixes the other.
        claims = [own or [1 - other[0]] for own, other in zip(claims, claims[::-1], strict=True)]
    order = [places[0] for places in claims if len(places) == 1]
    return order if order != sorted(order) == list(range(len(meanings))) else None


def by_meaning(data: Any, meanings: Meanings) -> Any:
    """Return `data` in the order of `meanings`: itself, unless its names ask for another."""
    order = order_by_meaning(names_in(data), meanings) if meanings else None
    if order is None:
        return data
    if is_frame(data):
        return picked(data, order)
    if row_labels(data):
        return data.iloc[order]
    if hasattr(data, "_fields"):
        return [data[place] for place in order]
    return [by_meaning(row, meanings) for row in data]


def in_order(data: Any, meanings: Meanings, kind: Any, was_reordered: bool = False) -> Any:
    """Like `by_meaning`, for data that meets earlier rows of this kind.

    If only one side has names, and was reordered, the other may well be in that side's first order.
    """
    ordered = by_meaning(data, meanings)
    earlier_are_named = was_reordered or getattr(kind, "columns", None) is not None
    is_in_doubt = (was_reordered and names_in(data) is None) or (
        ordered is not data and not earlier_are_named
    )
    if is_in_doubt and not _is_empty(data):
        warn(
            f"Columns without names are read as ({', '.join(words[0] for words in meanings)}), but "
            "the named ones that they meet came in another order. Name the columns on both sides, "
            "or put both in that order."
        )
    return ordered


def _is_empty(data: Any) -> bool:
    return not data if isinstance(data, list | tuple) else shape_of(data)[:1] == (0,)


def _stems(name: Hashable, known: tuple[str, ...]) -> set[tuple[str, str]]:
    """Return what comes before and after each of the known words in `name`."""
    text = str(name).casefold()
    return {(text[: at.start()], text[at.end() :]) for w in known for at in re.finditer(w, text)}


def _mean(words: set[str], known: tuple[str, ...]) -> bool:
    long = [name for name in known if len(name) >= _SHORTEST_INSIDE_A_WORD]
    return any(word in known or any(name in word for name in long) for word in words)
