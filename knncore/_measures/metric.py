"""A measure with its parameters."""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from .._base.arguments import checked_limits, choice
from .._base.pickling import require_readable, stamped
from .._base.public import public
from .._base.types import Floats, RowsLike
from .._base.values import unwrapped
from .._items.kinds.kind import Kind
from .._items.kinds.objects import Objects
from .._kernels.distances.callbacks import ObjectCallback
from .._kernels.distances.matrix import fill_paired
from .catalogue import AXIOMS, CATALOGUE, NAMES, OTHER_NAMES, Entry
from .families.common import Recipe
from .measure import Definition, Scheme
from .statistics import Sample


@public
class Metric:
    """A distance or similarity measure with its parameters. Immutable, hashable and picklable.

    Parameters
    ----------
    name : str or callable
        One of `list_metrics`, or an alias, in any letter case. Or a function of a query and a
        stored item, which gives a smaller number the nearer they are.
    **params
        The measure's parameters, which docs/metrics.md lists. A function gets them as keywords.

    Examples
    --------
    >>> cube = knncore.Metric("minkowski", p=3)
    >>> cube([0, 0, 0], [3, 4, 5]) == 216 ** (1 / 3)
    True
    >>> knncore.Metric("Edit")("kitten", "sitting")
    3.0
    >>> knncore.Metric("L1")
    Metric('manhattan')
    """

    __slots__ = ("_definition", "_function")

    def __init__(self, name: str | Callable[..., Any], **params: Any) -> None:
        self._function = name if callable(name) else None
        if callable(name):
            function = partial(name, **params) if params else name
            entry = Entry(
                "", lambda *_, **__: Recipe(ObjectCallback(function, 500)), "", kinds=(Objects,)
            )
            self._definition = Definition("callable", entry, params, None)
        else:
            self._definition = _defined(_main_name(name), params)

    @property
    def name(self) -> str:
        """The measure's main name, or "callable"."""
        return self._definition.name

    @property
    def params(self) -> Mapping[str, Any]:
        """All parameters, defaults included. One that is still to be learned is None."""
        return MappingProxyType(self._definition.params)

    @property
    def larger_is_nearer(self) -> bool:
        """Whether this is a similarity, so that the largest values are the nearest."""
        return self._definition.entry.larger_is_nearer

    @property
    def axioms(self) -> frozenset[str]:
        """Those known to hold of "non_negativity", "identity", "symmetry" and "triangle"."""
        axioms = self._definition.entry.axioms
        letters = axioms if isinstance(axioms, str) else axioms(**self.params)
        return frozenset(AXIOMS[letter] for letter in letters)

    def fit(self, rows: RowsLike) -> "Metric":
        """Return this measure with the parameters that it lacks learned from `rows`.

        ``seuclidean``, ``mahalanobis`` and ``gower`` have such parameters. An index learns them
        itself, so this is for keeping them the same from one call, or one shard, to the next.

        Examples
        --------
        >>> knncore.Metric("seuclidean").fit([[0, 10], [2, 50]])
        Metric('seuclidean', V=(2.0, 800.0))
        """
        return scheme_for(self, "rows", rows, threads=None)[0]

    def __call__(self, a: Any, b: Any) -> float:
        """Return the distance from the item `a` to the item `b`."""
        self._definition.require_fitted()
        scheme, first, second = Scheme.of_pair(self._definition, a, b)
        distance = np.empty(1)
        fill_paired(scheme.recipe.kernel, first, second, distance, 1, None)
        return float(distance[0])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Metric):
            return NotImplemented
        if self._function is None:
            return self._definition.key == other._definition.key
        return self._function == other._function and _key(self.params) == _key(other.params)

    def __hash__(self) -> int:
        return hash(self._definition.key)

    def __repr__(self) -> str:
        given = [
            f"{key}={_brief(value)}" for key, value in self.params.items() if value is not None
        ]
        return f"Metric({', '.join([repr(self._function or self.name), *given])})"

    def __getstate__(self) -> dict[str, Any]:
        params = {
            key: dict(value) if isinstance(value, Mapping) and not self._function else value
            for key, value in self.params.items()
        }
        return stamped(name=self._function or self.name, params=params)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        Metric.__init__(self, state["name"], **state["params"])


MetricLike: TypeAlias = str | Metric | Callable[[Any, Any], Any]


@public
def list_metrics() -> list[str]:
    """Return the main name of every measure.

    Examples
    --------
    >>> knncore.list_metrics()[:3]
    ['angular', 'binary', 'braycurtis']
    """
    return sorted(name for name, entry in CATALOGUE.items() if entry.listed)


def as_metric(metric: MetricLike) -> Metric:
    """Return the Metric that an argument stands for."""
    if isinstance(metric, str) and metric in NAMES:
        return _PLAIN.get(metric) or _PLAIN.setdefault(metric, Metric(metric))
    return metric if isinstance(metric, Metric) else Metric(metric)


def takes_missing(metric: Any) -> bool:
    """Return whether an argument, which may be no measure at all, names one that takes NaN."""
    name = str(getattr(metric, "name", metric)).strip().lower()
    return name in NAMES and CATALOGUE[NAMES[name]].kinds[0].with_missing


def checked_reach(metric: Metric, name: str, given: Any, n_queries: int) -> float | Floats:
    """Return a radius or a greatest distance: one for all queries, or one for each."""
    value_range = checked_limits(name, given, n_queries)
    if not (metric.larger_is_nearer or metric.name == "callable") and np.any(value_range < 0):
        raise ValueError(f"{name} is {np.min(value_range)}, but no distance is negative.")
    return value_range


def scheme_for(
    given: MetricLike, name: str, data: RowsLike, **options: Any
) -> tuple[Metric, Scheme, Any]:
    """Read the first rows. Return the measure as they fit it, its scheme, and the rows."""
    metric = as_metric(given)
    kind, rows = metric._definition.start(name, data, **options)
    threads = options.get("threads", 1)
    if fitter := metric._definition.fitter(name, kind):
        totals = fitter.totals(Sample(name, kind, rows, threads).summary)
        metric = taught(metric, name, kind, *totals)
    scheme = Scheme.of(metric._definition, kind).after(data)
    scheme.require_usable(name, rows, threads)
    return metric, scheme, rows


def taught(metric: Metric, name: str, kind: Kind, *totals: Any) -> Metric:
    """Return the measure with what its fitter concludes from the totals of its passes."""
    fitter = metric._definition.fitter(name, kind)
    assert fitter is not None
    learned = fitter.conclude(name, kind, *totals, **metric.params)
    return Metric(metric.name, **{**metric.params, **learned})


def kind_from(metric: Metric, items: Mapping[str, Any]) -> Kind:
    """Return the kind of a stored index's items."""
    return metric._definition.kind_from(items)


def scheme_from(metric: Metric, kind: Kind, was_reordered: bool = False) -> Scheme:
    """Return the scheme of a stored index."""
    metric._definition.require_fitted()
    return Scheme.of(metric._definition, kind)._replace(was_reordered=was_reordered)


def _main_name(given: Any) -> str:
    if isinstance(given, str) and (ours := OTHER_NAMES.get(given.strip().lower())):
        raise ValueError(f"metric is {given!r:.80}. knncore's measure for that is {ours!r:.80}.")
    advice = "It must be a Metric, a function, or one of knncore.list_metrics()."
    return NAMES[choice("metric", given, NAMES, advice)]


def _defined(name: str, given: Mapping[str, Any]) -> Definition:
    entry = CATALOGUE[name]
    spellings = {key.lower(): key for key in entry.parameters}
    for key in given:
        if key.lower() not in spellings:
            raise TypeError(
                f"{name} has no parameter {key!r:.80}. "
                f"It takes {', '.join(entry.parameters) or 'none'}."
            )
    spelt = {spellings[key.lower()]: value for key, value in given.items()}
    if len(spelt) < len(given):
        raise TypeError(f"{name} got one parameter twice, among {', '.join(given)}.")
    params = {
        key: check(key, unwrapped(spelt.get(key, default)))
        for key, (default, check) in entry.parameters.items()
    }
    if entry.require:
        entry.require(**params)
    identity = (name, *map(_key, params.values()))
    is_small = all(isinstance(value, str | int | float | None) for value in params.values())
    return Definition(name, entry, params, identity, _shared_recipes(identity) if is_small else {})


@lru_cache(maxsize=32)
def _shared_recipes(key: Hashable) -> dict[Any, Recipe]:
    """Spare a measure that is made anew for each call. Large parameters must not be kept here."""
    return {}


def _key(value: Any) -> Hashable:
    """Return what stands for a parameter where measures are compared or hashed."""
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, value.tobytes()
    if isinstance(value, Mapping):
        return tuple(sorted(((repr(key), _key(part)) for key, part in value.items())))
    if isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        return tuple(map(_key, value))
    return value  # type: ignore[no-any-return]


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= 16 else f"<array of shape {value.shape}>"
    if isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        return f"({', '.join(map(_brief, value))})"
    return repr(value)


_PLAIN: dict[str, Metric] = {}  # Checking the defaults again would slow every small call.
