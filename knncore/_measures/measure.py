"""Joins a measure to the kind of items that it is applied to."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .._base.types import Stored
from .._base.values import is_sparse
from .._items.kinds.bits import Bits
from .._items.kinds.kind import Kind, Request
from .._items.kinds.numbers import Numbers, NumbersWithMissing
from .._items.kinds.sparse import SparseBits, SparseNumbers
from .._items.meanings import Meanings, by_meaning, in_order, names_in, order_by_meaning
from .catalogue import Entry
from .families.common import Recipe
from .statistics import Fitter

_SPARSE_FORMS: dict[type[Kind], type[Kind]] = {
    Numbers: SparseNumbers,
    NumbersWithMissing: SparseNumbers,
    Bits: SparseBits,
}
_MOST_RECIPES = 8


@dataclass(frozen=True, eq=False)
class Definition:
    """A measure's entry and its checked parameters."""

    name: str
    entry: Entry
    params: Mapping[str, Any]
    key: Hashable  # Equal for equal measures; None for a callable.
    # By width and layout. Here, and not in a cache of all measures, so that they are freed with it.
    recipes: dict[tuple[int | None, str], Recipe] = field(default_factory=dict)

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
        return self.kind_of(data, sparse).start(
            name, data, Request(self.params, copy, threads, len(self.entry.meanings) or None)
        )

    def fitter(self, name: str, kind: Kind) -> Fitter | None:
        """Return how the missing parameters are learned from rows of this kind, if any are."""
        if self.is_fitted:
            return None
        if kind.layout == "sparse":
            raise TypeError(
                f"{self.name} cannot learn {self.entry.learned} from sparse rows. "
                f"Pass {self.entry.learned}, or {name}.toarray()."
            )
        return self.entry.fitter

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
    was_reordered: bool = False  # Whether the first rows' columns were put in their order.

    @classmethod
    def of(cls, definition: Definition, kind: Kind) -> "Scheme":
        """Return the scheme of a fitted measure."""
        shape, recipes = (kind.n_features, kind.layout), definition.recipes
        if (recipe := recipes.get(shape)) is None:
            if len(recipes) >= _MOST_RECIPES:
                recipes.clear()
            recipe = recipes[shape] = _recipe(definition, *shape)
        return cls(kind, recipe, definition.entry.meanings)

    @classmethod
    def of_pair(cls, definition: Definition, a: Any, b: Any) -> tuple["Scheme", Stored, Stored]:
        """Read two single items."""
        given, b = b, by_meaning(b, definition.entry.meanings)
        kind_class = definition.kind_of(b, is_sparse(a) or is_sparse(b))
        kind, second = kind_class.start("b", kind_class.listed("b", b), Request(definition.params))
        scheme = cls.of(definition, kind).after(given)
        scheme.require_usable("b", second, 1)
        first, _ = kind.read("a", kind.listed("a", scheme.in_order(a), kind.n_features))
        scheme.require_usable("a", first, 1)
        if len(first) != 1 or len(second) != 1:
            raise ValueError("a and b must be single items. For many, use pairwise or paired.")
        return scheme, first, second

    def after(self, data: Any) -> "Scheme":
        """Return the scheme that has read `data` as its first rows."""
        if self.meanings and order_by_meaning(names_in(data), self.meanings):
            return self._replace(was_reordered=True)
        return self

    def put_right(self, rows: Stored) -> tuple["Scheme", Stored]:
        """Reorder stored columns whose names were not understood when they were stored."""
        names = getattr(self.kind, "columns", None) if self.meanings else None
        if not (names and (order := order_by_meaning(names, self.meanings))):
            return self, rows
        ordered = rows.take(order, axis=1)
        try:
            self.require_usable("it", ordered, 1)
        except ValueError:  # Then the names mislead, and the rows were right.
            return self, rows
        kind = replace(self.kind, columns=tuple(names[place] for place in order))  # type: ignore[call-arg]
        return self._replace(kind=kind, was_reordered=True), ordered

    def read(self, name: str, data: Any, threads: int | None) -> tuple[Stored, bool]:
        """Return checked queries, and whether `data` was a single one."""
        rows, single = self.kind.read(name, self.in_order(data))
        self.kind.require_usable(name, rows, self.recipe.value_range, threads)
        return rows, single

    def admit(self, name: str, data: Any, threads: int | None) -> tuple["Scheme", Stored, bool]:
        """Like `read`, for rows that will be stored. First comes the scheme as they leave it."""
        kind, rows, single = self.kind.admit(name, self.in_order(data))
        kind.require_usable(name, rows, self.recipe.value_range, threads)
        return self if kind is self.kind else self._replace(kind=kind), rows, single

    def require_usable(self, name: str, rows: Stored, threads: int | None) -> None:
        """Refuse values that the measure cannot take."""
        self.kind.require_usable(name, rows, self.recipe.value_range, threads)

    def named(self, rows: Any) -> Any:
        """Return restored rows in a form that draws no warning about the order of their columns."""
        if not self.was_reordered:
            return rows
        names = getattr(self.kind, "columns", None) or [words[0] for words in self.meanings]
        return dict(zip(names, rows.T, strict=True))

    def in_order(self, data: Any) -> Any:
        """Return `data` with its columns in the measure's order, and warn if that is in doubt."""
        return (
            in_order(data, self.meanings, self.kind, self.was_reordered) if self.meanings else data
        )


def _recipe(definition: Definition, width: int | None, layout: str) -> Recipe:
    if layout != "sparse":
        recipe = definition.entry.recipe(width, **definition.params)
        if recipe.kernel.layout != layout:
            raise ValueError(f"With these parameters, {definition.name} does not take {layout}.")
        return recipe
    if not definition.params.get("period"):
        dense = definition.entry.recipe(width, **definition.params)
        if kernel := dense.kernel.for_sparse_rows():
            return Recipe(kernel, dense.value_range)
    raise TypeError(
        f"{definition.name}{' with a period' * bool(definition.params.get('period'))} cannot skip "
        "the zeros of sparse rows. Make them dense with .toarray()."
    )
