"""Joins a measure to the kind of items that it is applied to."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ._catalogue import Entry
from ._frames import Meanings, by_meaning
from ._kinds.bits import Bits
from ._kinds.kind import Kind, Request
from ._kinds.numbers import Numbers
from ._kinds.sparse import SparseBits, SparseNumbers
from ._numbers import is_sparse
from ._recipes.recipe import Recipe
from ._summaries import Lesson
from ._types import Stored

_SPARSE_FORMS: dict[type[Kind], type[Kind]] = {Numbers: SparseNumbers, Bits: SparseBits}


@dataclass(frozen=True, eq=False)
class Definition:
    """A measure's entry and its checked parameters."""

    name: str
    entry: Entry
    params: Mapping[str, Any]
    key: Hashable  # Equal for equal measures; None for a callable.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Definition) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def is_fitted(self) -> bool:
        """Whether nothing is left to learn, nor to match to the columns by name."""
        if self.entry.learned is None:
            return True
        by_name = any(isinstance(value, Mapping) for value in self.params.values())
        forced = self.params.get("categorical")
        return self.params[self.entry.learned] is not None and not by_name and not forced

    def require_fitted(self) -> None:
        """Refuse to learn from a single pair."""
        if not self.is_fitted:
            raise ValueError(
                f"{self.name} has yet to learn {self.entry.learned} from data. "
                "Use metric.fit(rows) first."
            )

    def kind_of(self, data: Any, sparse: bool = False) -> type[Kind]:
        """Return the kind that `data` is read as."""
        choose = self.entry.choose_kind
        kind = choose(data, self.params) if choose else self.entry.kinds[0]
        return _SPARSE_FORMS.get(kind, kind) if sparse and not self.params.get("packed") else kind

    def start(
        self,
        name: str,
        data: Any,
        *,
        copy: bool = False,
        threads: int | None = 1,
        queries: Any = None,
    ) -> tuple[Kind, Stored]:
        """Read the first rows. They become sparse if dense `queries` would be the larger."""
        sparse = is_sparse(data) or (
            is_sparse(queries)
            and hasattr(data, "shape")
            and math.prod(queries.shape) > max(math.prod(data.shape), 1 << 22)
        )
        data = by_meaning(data, self.entry.meanings)
        return self.kind_of(data, sparse).start(name, data, Request(self.params, copy, threads))

    def lesson(self, name: str, kind: Kind) -> Lesson | None:
        """Return how the missing parameters are learned from rows of this kind, if any are."""
        if self.is_fitted:
            return None
        if kind.layout == "sparse":
            raise TypeError(
                f"{self.name} cannot learn {self.entry.learned} from sparse rows. "
                f"Pass {self.entry.learned}, or {name}.toarray()."
            )
        return self.entry.lesson

    def kind_from(self, state: Mapping[str, Any]) -> Kind:
        """Return the kind that a file or a pickle describes."""
        kinds = [*self.entry.kinds, *filter(None, map(_SPARSE_FORMS.get, self.entry.kinds))]
        fields = dict(state)
        return {kind.label: kind for kind in kinds}[fields.pop("kind")](**fields)


class Scheme(NamedTuple):
    """How items are read, and how they are then compared."""

    kind: Kind
    recipe: Recipe
    meanings: Meanings

    @classmethod
    def of(cls, definition: Definition, kind: Kind) -> "Scheme":
        """Return the scheme of a fitted measure."""
        make = _recipe.__wrapped__ if definition.key is None else _recipe
        return cls(kind, make(definition, kind.n_features, kind.layout), definition.entry.meanings)

    @classmethod
    def of_pair(cls, definition: Definition, a: Any, b: Any) -> tuple["Scheme", Stored, Stored]:
        """Read two single items."""
        a, b = (by_meaning(item, definition.entry.meanings) for item in (a, b))
        kind_class = definition.kind_of(b, is_sparse(a) or is_sparse(b))
        kind, second = kind_class.start("b", kind_class.listed("b", b), Request(definition.params))
        scheme = cls.of(definition, kind)
        scheme.require_usable("b", second, 1)
        first, _ = scheme.read("a", kind.listed("a", a, kind.n_features), 1)
        if len(first) != 1 or len(second) != 1:
            raise ValueError("a and b must be single items. For many, use pairwise or paired.")
        return scheme, first, second

    def read(self, name: str, data: Any, threads: int | None) -> tuple[Stored, bool]:
        """Return checked queries, and whether `data` was a single one."""
        rows, single = self.kind.read(name, by_meaning(data, self.meanings))
        self.kind.require_usable(name, rows, self.recipe.limits, threads)
        return rows, single

    def admit(self, name: str, data: Any, threads: int | None) -> tuple["Scheme", Stored, bool]:
        """Like `read`, for rows that will be stored. First comes the scheme as they leave it."""
        kind, rows, single = self.kind.admit(name, by_meaning(data, self.meanings))
        kind.require_usable(name, rows, self.recipe.limits, threads)
        return self if kind is self.kind else self._replace(kind=kind), rows, single

    def require_usable(self, name: str, rows: Stored, threads: int | None) -> None:
        """Refuse values that the measure cannot take."""
        self.kind.require_usable(name, rows, self.recipe.limits, threads)


@lru_cache(maxsize=32)
def _recipe(definition: Definition, width: int | None, layout: str) -> Recipe:
    if layout != "sparse":
        recipe = definition.entry.recipe(width, **definition.params)
        if recipe.kernel.layout != layout:
            raise ValueError(f"With these parameters, {definition.name} does not take {layout}.")
        return recipe
    if not definition.params.get("period"):
        dense = definition.entry.recipe(width, **definition.params)
        if kernel := dense.kernel.for_sparse_rows():
            return Recipe(kernel, dense.limits)
    raise TypeError(
        f"{definition.name}{' with a period' * bool(definition.params.get('period'))} cannot skip "
        "the zeros of sparse rows. Make them dense with .toarray()."
    )
