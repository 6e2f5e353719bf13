"""Codes for categories and classes, which grow at a cost that follows the new values alone."""

from collections.abc import Hashable, Iterable
from copy import copy
from typing import Any

UNKNOWN = -1


def family_of(value: Hashable) -> str:
    """Return what it is. Values of different families are never equal."""
    return "text" if isinstance(value, str) else "tuples" if type(value) is tuple else "not text"


class Numbering:
    """Values, numbered in the order of their arrival. What a holder sees of it never changes.

    Later versions share its storage, and add to that.
    """

    def __init__(self, values: Iterable[Hashable] = ()) -> None:
        self._values = list(values)
        self._codes = {value: code for code, value in enumerate(self._values)}
        self.size = len(self._values)
        self.families = frozenset(map(family_of, self._values))

    @property
    def are_text(self) -> set[bool]:
        """True if some are, and False if some are not."""
        return {family == "text" for family in self.families}

    def require_like(self, name: str, what: str, values: list[Any]) -> None:
        """Refuse numbers where these are text, or the reverse. They would match nothing."""
        if values and self.size and self.are_text.isdisjoint(isinstance(x, str) for x in values):
            raise TypeError(
                f"{name} has {what} like {values[0]!r:.80}, but the data's are like "
                f"{self._values[0]!r:.80}. Give both one type."
            )

    def code_of(self, value: Hashable) -> int:
        """Return the value's code, or UNKNOWN."""
        code = self._codes.get(value, UNKNOWN)
        return code if code < self.size else UNKNOWN

    def values_of(self, codes: Iterable[int]) -> list[Any]:
        """Return the value of each code, and None for UNKNOWN."""
        return [None if code == UNKNOWN else self._values[code] for code in codes]

    def extended(self, values: Iterable[Hashable]) -> "Numbering":
        """Return the version that has these values too."""
        new = [value for value in dict.fromkeys(values) if self.code_of(value) == UNKNOWN]
        if not new:
            return self
        if len(self._values) > self.size:  # Another version, perhaps a failed one, has the room.
            return Numbering(self._values[: self.size] + new)
        after = copy(self)
        after._values += new
        after._codes.update(zip(new, range(self.size, self.size + len(new)), strict=True))
        after.size += len(new)
        after.families |= set(map(family_of, new))
        return after
