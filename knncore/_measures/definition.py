"""What the catalogue says of one measure."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from .._base.values import unwrapped
from .._items.kinds import kind_named
from .._items.kinds.kind import Kind
from .._items.meanings import Meanings
from .measure import Measure
from .statistics import Fitter

Params = Mapping[str, Any]

_SPARSE_FORMS = {
    "Numbers": "SparseNumbers",
    "NumbersWithMissing": "SparseNumbers",
    "Bits": "SparseBits",
}


class Definition(NamedTuple):
    """A measure before its parameters are known."""

    value: str  # What it is, for the table in docs/measures.md.
    prepare: Callable[..., Measure]  # Takes the width of the rows, then the parameters by name.
    axioms: str | Callable[..., str]
    aliases: tuple[str, ...] = ()
    # Each parameter's default, and its check, which takes its name and its value.
    parameters: Mapping[str, tuple[Any, Callable[[str, Any], Any]]] = MappingProxyType({})
    kinds: tuple[str, ...] = ("Numbers",)  # By class name, so that only one in use is imported.
    choose_kind: Callable[[Any, Params], str] | None = None
    larger_is_nearer: bool = False
    require: Callable[..., object] | None = None  # Checks the parameters together.
    learned: str | None = None  # The parameter that `fitter` fills in.
    fitter: Fitter | None = None
    meanings: Meanings = ()  # Of the columns, if each has a fixed one.
    listed: bool = True  # Whether users name it themselves.
    noise: float = 0  # The rounding error of small values, if it does not shrink with them.
    # Parameters that earlier releases lack. At their defaults, `params` and files omit them.
    optional: tuple[str, ...] = ()
    of_similarity: bool | str = False  # Whether it is one less a similarity; or the flag for that.

    def checked(self, name: str, given: Params) -> dict[str, Any]:
        """Return all parameters, from those given in any letter case and the defaults."""
        spellings = {key.lower(): key for key in self.parameters}
        for key in given:
            if key.lower() not in spellings:
                raise TypeError(
                    f"{name} has no parameter {key!r:.80}. "
                    f"It takes {', '.join(self.parameters) or 'none'}."
                )
        spelt = {spellings[key.lower()]: value for key, value in given.items()}
        if len(spelt) < len(given):
            raise TypeError(f"{name} got one parameter twice, among {', '.join(given)}.")
        params = {
            key: check(key, unwrapped(spelt.get(key, default)))
            for key, (default, check) in self.parameters.items()
        }
        if self.require:
            self.require(**params)
        unused = [key for key in self.optional if _is_default(params[key], self.parameters[key][0])]
        return {key: x for key, x in params.items() if key not in unused}

    def whole(self, params: Params) -> dict[str, Any]:
        """Return checked parameters, with the optional ones that they omit."""
        return {key: self.parameters[key][0] for key in self.optional} | dict(params)

    def kind_of(self, data: Any, params: Params, sparse: bool = False) -> type[Kind]:
        """Return the kind that `data` is read as."""
        kind = self.choose_kind(data, params) if self.choose_kind else self.kinds[0]
        return kind_named(
            _SPARSE_FORMS.get(kind, kind) if sparse and not params.get("packed") else kind
        )

    def kind_from(self, state: Mapping[str, Any]) -> Kind:
        """Return the kind that a file or a pickle describes."""
        kinds = map(kind_named, [*self.kinds, *filter(None, map(_SPARSE_FORMS.get, self.kinds))])
        fields = dict(state)
        return {kind.label: kind for kind in kinds}[fields.pop("kind")](**fields)

    def prepared(self, name: str, params: Params, width: int | None, layout: str) -> Measure:
        """Return the measure for rows of this width and layout."""
        params = self.whole(params)
        if layout != "sparse":
            measure = self.prepare(width, **params)
            if measure.kernel.layout != layout:
                raise ValueError(f"With these parameters, {name} does not take {layout}.")
            return measure
        periodic = next((key for key in ("period", "cell") if params.get(key) is not None), None)
        if not periodic:
            dense = self.prepare(width, **params)
            if kernel := dense.kernel.for_sparse_rows():
                lift = dense.screen and dense.screen.lift
                products = dense.screen if lift in ("unit sphere", "hemisphere") else None
                return Measure(kernel, dense.value_range, products=products)
        raise TypeError(
            f"{name}{f' with a {periodic}' * bool(periodic)} cannot skip the zeros of "
            "sparse rows. Make them dense with .toarray()."
        )


def _is_default(value: Any, default: Any) -> bool:
    return value is None if default is None else bool(value == default)
