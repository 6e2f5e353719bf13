"""A measure with its parameters."""

from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from ._arguments import choice
from ._catalogue import AXIOMS, CATALOGUE, NAMES, Recipe
from ._frames import row_labels
from ._kernels.matrix import fill_paired
from ._numbers import as_numbers
from ._pickling import require_readable, stamped
from ._rows import as_queries, as_rows, require_within
from ._types import RowsLike


class Metric:
    """A distance or similarity measure with its parameters. Immutable, hashable and picklable.

    Parameters
    ----------
    name : str
        One of `list_metrics`, or an alias, in any letter case.
    **params
        ``minkowski`` takes ``p`` (above 0, default 2) and ``w`` (a weight for each column).
        It and its special cases take ``period``: the side of a periodic box, or one for each
        column, with None for an open axis. ``haversine`` takes ``degrees`` and ``radius``.

    Examples
    --------
    >>> cube = knncore.Metric("minkowski", p=3)
    >>> cube([0, 0, 0], [3, 4, 5]) == 216 ** (1 / 3)
    True
    >>> knncore.Metric("L1")
    Metric('manhattan')
    """

    __slots__ = ("_name", "_params")

    def __init__(self, name: str, **params: Any) -> None:
        self._name = NAMES[choice("metric", name, NAMES)]
        entry = CATALOGUE[self._name]
        if unknown := sorted(params.keys() - entry.parameters.keys()):
            raise TypeError(
                f"{self._name} has no parameter {unknown[0]!r}. "
                f"It takes {', '.join(entry.parameters) or 'none'}."
            )
        self._params = {
            key: check(params.get(key, default))
            for key, (default, check) in entry.parameters.items()
        }

    @property
    def name(self) -> str:
        """The measure's main name."""
        return self._name

    @property
    def params(self) -> Mapping[str, Any]:
        """All parameters, defaults included."""
        return MappingProxyType(self._params)

    @property
    def larger_is_nearer(self) -> bool:
        """Whether this is a similarity, so that the largest values are the nearest."""
        return CATALOGUE[self._name].larger_is_nearer

    @property
    def axioms(self) -> frozenset[str]:
        """Those that hold of "non_negativity", "identity", "symmetry" and "triangle"."""
        axioms = CATALOGUE[self._name].axioms
        letters = axioms if isinstance(axioms, str) else axioms(**self._params)
        return frozenset(AXIOMS[letter] for letter in letters)

    def __call__(self, a: RowsLike, b: RowsLike) -> float:
        """Return the distance from the 1-D row `a` to the 1-D row `b`."""
        row = as_numbers("b", b)
        if row.ndim != 1 or np.ndim(a) != 1 or len(a) != len(row):
            raise ValueError(
                f"a and b have shapes {np.shape(a)} and {row.shape}, but must be 1-D and equally "
                "long. For many rows, use pairwise or paired."
            )
        second = as_rows("b", row[None])
        first, _ = as_queries("a", a, len(row), row_labels(b))
        recipe = recipe_for(self, len(row))
        require_within("a", first, recipe.limits, 1)
        require_within("b", second, recipe.limits, 1)
        distance = np.empty(1)
        fill_paired(recipe.kernel, first, second, distance, 1, None)
        return float(distance[0])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Metric):
            return NotImplemented
        return (self._name, self._params) == (other._name, other._params)

    def __hash__(self) -> int:
        return hash((self._name, *self._params.values()))

    def __repr__(self) -> str:
        given = [f"{key}={value!r}" for key, value in self._params.items() if value is not None]
        return f"Metric({', '.join([repr(self._name), *given])})"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(name=self._name, params=self._params)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        Metric.__init__(self, state["name"], **state["params"])


def list_metrics() -> list[str]:
    """Return the main name of every measure.

    Examples
    --------
    >>> knncore.list_metrics()[:3]
    ['chebyshev', 'cosine', 'euclidean']
    """
    return sorted(CATALOGUE)


def as_metric(metric: str | Metric) -> Metric:
    """Return the Metric that an argument stands for."""
    return metric if isinstance(metric, Metric) else Metric(metric)


@lru_cache(maxsize=32)
def recipe_for(metric: Metric, width: int) -> Recipe:
    """Return what the kernels need to apply `metric` to rows of `width` columns."""
    return CATALOGUE[metric.name].recipe(width, **metric.params)
