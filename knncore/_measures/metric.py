"""A measure with its parameters, and how it reads its first rows."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from .._base.arguments import checked_limits, choice
from .._base.pickling import require_readable, stamped
from .._base.public import public
from .._base.types import Floats, RowsLike, Stored
from .._base.values import is_sparse
from .._items.kinds import kind_named
from .._items.kinds.kind import Kind, Request
from .._items.meanings import by_meaning
from .._items.storage_types import Dtype
from .._kernels.distances.callbacks import ObjectCallback
from .._kernels.distances.matrix import fill_paired
from .catalogue import AXIOMS, CATALOGUE, NAMES, OTHER_NAMES
from .definition import Definition
from .measure import Measure
from .parameters import flag
from .statistics import Fitter, Sample

_MOST_PREPARED = 8


@public
class Metric:
    """A distance or similarity measure with its parameters. Immutable, hashable and picklable.

    Parameters
    ----------
    name : str or callable
        One of `list_metrics`, or an alias, in any letter case. Or a function of a query and a
        stored item, which gives a smaller number the nearer they are. See also `from_function`.
    **params
        The measure's parameters, which docs/measures.md lists. A function gets them as keywords.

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

    __slots__ = ("_declared", "_definition", "_function", "_key", "_name", "_params", "_prepared")

    def __init__(self, name: str | Callable[..., Any], **params: Any) -> None:
        self._function = name if callable(name) else None
        self._declared: dict[str, bool] = {}  # The flags of `from_function` that are set.
        self._key: Hashable = None  # Equal for equal named measures.
        # By width and layout. It is shared only if the parameters are small.
        self._prepared: dict[tuple[int | None, str], Measure] = {}
        if callable(name):
            self._name, self._params = "callable", params
            self._declare()
            return
        self._name = _main_name(name)
        self._definition = CATALOGUE[self._name]
        self._params = self._definition.checked(self._name, params)
        self._key = (self._name, *((key, _key(value)) for key, value in self._params.items()))
        if all(isinstance(value, str | int | float | None) for value in self._params.values()):
            self._prepared = _shared_cache(self._key)

    @classmethod
    def from_function(
        cls,
        function: Callable[[Any, Any], Any],
        *,
        larger_is_nearer: bool = False,
        is_metric: bool = False,
    ) -> "Metric":
        """Return the measure of a function of a query and a stored item.

        Parameters
        ----------
        function : callable
            Gives a number. To bind more arguments, use `functools.partial`.
        larger_is_nearer : bool, default False
            Whether it is a similarity.
        is_metric : bool, default False
            Declares that it is symmetric and keeps the triangle inequality, so that a search may
            skip most calls. If that is not so, neighbours are missed: try `check_axioms` first.

        Examples
        --------
        >>> shared = knncore.Metric.from_function(lambda a, b: len(a & b), larger_is_nearer=True)
        >>> knncore.search([{1}, {1, 2}, {3}], [{1, 2}], 2, metric=shared)
        Neighbors(distances=array([[2., 1.]]), ids=array([[1, 0]]))
        """
        if not callable(function):
            raise TypeError(f"function is {function!r:.80}, but must be callable.")
        if flag("is_metric", is_metric) & flag("larger_is_nearer", larger_is_nearer):
            raise ValueError("A similarity is no metric. Pass is_metric or larger_is_nearer.")
        metric = cls(function)
        metric._declare(bool(larger_is_nearer), bool(is_metric))
        return metric

    def _declare(self, larger_is_nearer: bool = False, is_metric: bool = False) -> None:
        assert self._function is not None
        bound = partial(self._function, **self._params) if self._params else self._function
        kernel = ObjectCallback(bound, 500, larger_is_nearer, is_metric)
        flags = {"larger_is_nearer": larger_is_nearer, "is_metric": is_metric}
        self._declared = {key: True for key, is_set in flags.items() if is_set}
        self._definition = Definition(
            "",
            lambda *_, **__: Measure(kernel),
            "NIST" * is_metric,
            kinds=("Objects",),
            larger_is_nearer=larger_is_nearer,
        )

    @property
    def name(self) -> str:
        """The measure's main name, or "callable"."""
        return self._name

    @property
    def params(self) -> Mapping[str, Any]:
        """The parameters, defaults included, but for options such as `cell` that are not in use.

        One that is still to be learned is None.
        """
        return MappingProxyType(self._params)

    @property
    def larger_is_nearer(self) -> bool:
        """Whether this is a similarity, so that the largest values are the nearest."""
        return self._definition.larger_is_nearer

    @property
    def axioms(self) -> frozenset[str]:
        """Those known to hold of "non_negativity", "identity", "symmetry" and "triangle"."""
        axioms = self._definition.axioms
        letters = (
            axioms if isinstance(axioms, str) else axioms(**self._definition.whole(self.params))
        )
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
        return read_first(self, "rows", rows, threads=None)[0].metric

    def __call__(self, a: Any, b: Any) -> float:
        """Return the distance from the item `a` to the item `b`."""
        _require_fitted(self)
        given, b = b, by_meaning(b, self._definition.meanings)
        reader = self._definition.kind_of(b, self._params, is_sparse(a) or is_sparse(b))
        kind, second = reader.start("b", reader.listed("b", b), Request(self._params))
        measure = measure_of(self, kind).after(given)
        measure.require_usable("b", second, 1)
        first, _ = kind.read("a", kind.listed("a", measure.in_order(a), kind.n_features))
        measure.require_usable("a", first, 1)
        if len(first) != 1 or len(second) != 1:
            raise ValueError("a and b must be single items. For many, use pairwise or paired.")
        distance = np.empty(1)
        fill_paired(measure.kernel, first, second, distance, 1, None)
        return float(distance[0])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Metric):
            return NotImplemented
        if self._function is None:
            return self._key == other._key
        is_same = (self._function, self._declared) == (other._function, other._declared)
        return is_same and _key(self.params) == _key(other.params)

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        for key in self._declared:
            return f"Metric.from_function({self._function!r}, {key}=True)"
        given = [
            f"{key}={_brief(value)}" for key, value in self.params.items() if value is not None
        ]
        return f"Metric({', '.join([repr(self._function or self.name), *given])})"

    def __getstate__(self) -> dict[str, Any]:
        params = {
            key: dict(value) if isinstance(value, Mapping) and not self._function else value
            for key, value in self.params.items()
        }
        return stamped(name=self._function or self.name, params=params, **self._declared)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        Metric.__init__(self, state["name"], **state["params"])
        if self._function:
            self._declare("larger_is_nearer" in state, "is_metric" in state)


MetricLike: TypeAlias = str | Metric | Callable[[Any, Any], Any]


@public
def list_metrics() -> list[str]:
    """Return the main name of every measure.

    Examples
    --------
    >>> knncore.list_metrics()[:3]
    ['angular', 'binary', 'braycurtis']
    """
    return sorted(name for name, definition in CATALOGUE.items() if definition.listed)


def as_metric(metric: MetricLike) -> Metric:
    """Return the Metric that an argument stands for."""
    if isinstance(metric, str) and metric in NAMES:
        return _PLAIN.get(metric) or _PLAIN.setdefault(metric, Metric(metric))
    return metric if isinstance(metric, Metric) else Metric(metric)


def with_params(metric: Metric, **changes: Any) -> Metric:
    """Return the same measure with other values for some parameters."""
    changed = Metric(metric._function or metric.name, **{**metric.params, **changes})
    if metric._declared:
        changed._declare(**metric._declared)
    return changed


def takes_missing(metric: Any) -> bool:
    """Return whether an argument, which may be no measure at all, names one that takes NaN."""
    name = str(getattr(metric, "name", metric)).strip().lower()
    return name in NAMES and kind_named(CATALOGUE[NAMES[name]].kinds[0]).with_missing


def checked_limit(metric: Metric, max_distance: Any, n_queries: int) -> float | Floats | None:
    """Read `max_distance`, which may be None."""
    if max_distance is None:
        return None
    return checked_radius(metric, "max_distance", max_distance, n_queries)


def checked_radius(metric: Metric, name: str, given: Any, n_queries: int) -> float | Floats:
    """Return a radius or a greatest distance: one for all queries, or one for each."""
    limits = checked_limits(name, given, n_queries)
    if not (metric.larger_is_nearer or metric.name == "callable") and np.any(limits < 0):
        raise ValueError(f"{name} is {np.min(limits)}, but no distance is negative.")
    return limits


def checked_threshold(
    metric: Metric, name: str, radius: Any, min_similarity: Any, n_queries: int
) -> float | Floats:
    """Return the radius that is given under this `name`, or that stands for `min_similarity`."""
    if (radius is None) == (min_similarity is None):
        given = f"{name} is None" if radius is None else "Both are given"
        raise TypeError(f"{given}, but pass exactly one of {name} and min_similarity.")
    if radius is not None:
        return checked_radius(metric, name, radius, n_queries)
    least, definition = (
        checked_limits("min_similarity", min_similarity, n_queries),
        metric._definition,
    )
    if metric.larger_is_nearer:
        return least
    rule = definition.of_similarity
    if not (metric.params.get(rule) if isinstance(rule, str) else rule):
        way_out = f", or give the measure {rule}=True" if isinstance(rule, str) else ""
        raise ValueError(
            f"min_similarity needs a distance that is one less a similarity, but {metric!r:.80} "
            f"is none. Pass {name}{way_out}."
        )
    if np.any(least > 1):
        raise ValueError(f"min_similarity is {np.max(least)}, but no similarity is above 1.")
    # A similarity that rounds to `least` lies at most half a step below it. Where 1 - least is not
    # exact, it needs a whole step. A distance that is one rounded quotient then keeps the order,
    # and the others declare their noise.
    radii = 1 - least + np.where(least >= 0.5, 2.0**-54, 2.0**-53) + definition.noise
    return radii if np.ndim(radii) else float(radii)


def definition_of(metric: Metric) -> Definition:
    """Return what the catalogue says of the measure."""
    return metric._definition


def is_fitted(metric: Metric) -> bool:
    """Return whether nothing is left to learn, nor to match to the columns by name."""
    learned, params = metric._definition.learned, metric._params
    if learned is None:
        return True
    by_name = any(isinstance(params.get(key), Mapping) for key in ("weights", "ranges"))
    by_name |= not params["columns"] and any(type(key) is not int for key in params.get("text", ()))
    is_listed = params.get("categorical") or isinstance(params.get("ordinal"), tuple)
    return params[learned] is not None and not (by_name or is_listed)


def read_first(
    given: MetricLike, name: str, data: RowsLike, **options: Any
) -> tuple[Measure, Stored]:
    """Read the first rows, and fit the measure to them. The options are those of `read_sample`."""
    metric = as_metric(given)
    sample = read_sample(metric, name, data, **options)
    if fitter := fitter_of(metric, name, sample.kind):
        metric = fitter.learn(sample.summary)
    measure = measure_of(metric, sample.kind).after(data)
    measure.require_usable(name, sample.rows, sample.threads)
    return measure, sample.rows


def read_sample(
    metric: Metric,
    name: str,
    data: RowsLike,
    *,
    copy: bool = False,
    threads: int | None = 1,
    queries: Any = None,
    compact: bool = False,
    dtype: Dtype | None = None,
) -> Sample:
    """Read rows and fix their kind. They become sparse if dense `queries` would be the larger."""
    sparse = is_sparse(data) or (
        is_sparse(queries)
        and hasattr(data, "shape")
        and math.prod(queries.shape) > max(math.prod(data.shape), 1 << 22)
    )
    definition, params = metric._definition, metric._params
    data = by_meaning(data, definition.meanings)
    request = Request(params, copy, threads, len(definition.meanings) or None, compact, dtype)
    kind = definition.kind_of(data, params, sparse)
    return Sample(name, *kind.start(name, data, request), threads)


def fitter_of(metric: Metric, name: str, kind: Kind) -> Fitter | None:
    """Return the fitter whose conclusion is the fitted Metric, if anything is left to learn."""
    fitter, learned = metric._definition.fitter, metric._definition.learned
    if fitter is None or is_fitted(metric):
        return None
    if kind.layout == "sparse":
        raise TypeError(
            f"{metric.name} cannot learn {learned} from sparse rows. "
            f"Pass {learned}, or {name}.toarray()."
        )
    return Fitter(fitter.passes, partial(_fitted, metric, fitter.knowing(name, kind).conclude))


def measure_of(metric: Metric, kind: Kind, was_reordered: bool = False) -> Measure:
    """Return a fitted Metric, made ready for items of this kind."""
    _require_fitted(metric)
    shape, known, definition = (kind.n_features, kind.layout), metric._prepared, metric._definition
    if (prepared := known.get(shape)) is None:
        if len(known) >= _MOST_PREPARED:
            known.clear()
        prepared = known[shape] = definition.prepared(metric.name, metric._params, *shape)
    return Measure(*prepared[:5], metric, kind, definition.meanings, was_reordered)


def _fitted(metric: Metric, conclude: Callable[..., Any], *totals: Any) -> Metric:
    return with_params(metric, **conclude(*totals, **metric.params))


def _require_fitted(metric: Metric) -> None:
    if not is_fitted(metric):
        raise ValueError(
            f"{metric.name} has yet to learn {metric._definition.learned} from data. "
            "Use metric.fit(rows) first."
        )


def _main_name(given: Any) -> str:
    if isinstance(given, str) and (ours := OTHER_NAMES.get(given.strip().lower())):
        raise ValueError(f"metric is {given!r:.80}. knncore's measure for that is {ours!r:.80}.")
    advice = "It must be a Metric, a function, or one of knncore.list_metrics()."
    return NAMES[choice("metric", given, NAMES, advice)]


@lru_cache(maxsize=32)
def _shared_cache(key: Hashable) -> dict[Any, Measure]:
    """Spare a Metric that is made anew for each call from preparing its kernel again."""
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
