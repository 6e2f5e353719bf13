"""Checks of the measures' parameters. Each takes a name and a value, and returns a frozen value."""

import datetime
import math
from collections.abc import Callable, Hashable, Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import choice
from .._base.messages import warn
from .._base.types import Columns, Floats, Ids
from .._base.values import all_unwrapped, is_missing, is_sparse, offers
from .._items.columns import is_frame
from .._items.frames import as_list, row_labels
from .._items.labels import plain_values
from .._items.numbers import as_numbers
from .._items.times import NANOSECONDS

Period: TypeAlias = float | tuple[float | None, ...] | None
Range: TypeAlias = float | datetime.timedelta | None
Graph: TypeAlias = tuple[Ids, Floats]  # Each edge's two nodes, and its weight.

_UNIT_WORDS = "years months weeks days hours minutes seconds milliseconds microseconds nanoseconds"


class ByName(Mapping[Hashable, Any]):
    """Values for some columns, by name. It cannot be changed."""

    def __init__(self, values: Mapping[Hashable, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: Hashable) -> Any:
        return self._values[name]

    def __iter__(self) -> Any:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def _number(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} is {value!r:.80}, but must be a number.")
    return float(value)


def _frozen(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    return np.frombuffer(array.astype(dtype).tobytes(), dtype).reshape(array.shape)


def _by_position(name: str, values: Any) -> None:
    if offers(values, "iloc") and list(values.index) != list(range(len(values))):
        raise TypeError(
            f"{name} has labels, but is applied by position. Put it in the order of the data's "
            "columns, and pass its .to_numpy()."
        )


def _for_columns(name: str, given: Any, what: str, low: float, high: float) -> tuple[float, ...]:
    _by_position(name, given)
    values = as_numbers(name, given).astype(np.float64)
    if values.ndim != 1 or values.size == 0:
        raise ValueError(
            f"{name} has shape {values.shape}, but must hold one {what} for each column."
        )
    usable = (values == 0) | ((values >= low) & (values <= high))
    if not usable.all():
        place = int(usable.argmin())
        raise ValueError(
            f"{name} has {values[place]} at position {place}, but a {what} must be 0 or lie "
            f"between {low:g} and {high:g}.".replace("e+", "e")
        )
    return tuple((values + 0).tolist())


def length(name: str, value: Any) -> float:
    """Check a positive size, such as a radius."""
    if not 1e-30 <= _number(name, value) <= 1e30:
        raise ValueError(f"{name} is {value}, but must be positive, between 1e-30 and 1e30.")
    return float(value)


def slope(name: str, value: Any) -> float:
    """Check a size that may be 0."""
    return 0.0 if _number(name, value) == 0 else length(name, value)


def exponent(name: str, value: Any) -> float:
    """Check Minkowski's p."""
    if not _number(name, value) > 0:
        raise ValueError(f"{name} is {value}, but must be above 0.")
    return float(value)


def score(name: str, value: Any) -> float:
    """Check one of an alignment's scores."""
    if not abs(_number(name, value)) <= 1e30:
        raise ValueError(f"{name} is {value}, but must lie between -1e30 and 1e30.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """Check a choice between two."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r:.80}, but must be True or False.")
    return bool(value)


def packing(name: str, value: Any) -> bool | str:
    """Check how bits come: one in each value, a byte in each, or all those of each integer."""
    if isinstance(value, str) and value.strip().lower() == "words":
        return "words"
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r:.80}, but must be True or False, or 'words'.")
    return bool(value)


def count(least: int) -> Callable[[str, Any], int | None]:
    """Return the check of a whole number that may be left out."""

    def check(name: str, value: Any) -> int | None:
        if value is not None and not (least <= _number(name, value) < 2**62 and value % 1 == 0):
            raise ValueError(f"{name} is {value}, but must be a whole number, at least {least}.")
        return None if value is None else int(value)

    return check


def rounds(name: str, value: Any) -> int | None:
    """Check a number of iterations."""
    return count(1)(name, _number(name, value))


def one_of(*options: str) -> Callable[[str, Any], str]:
    """Return the check of a choice among names."""
    return lambda name, value: choice(name, value, options)


def time_unit(name: str, value: Any) -> str:
    """Check one of NumPy's units or its word. Only 'm' and 'M' depend on their case."""
    if isinstance(value, str) and value in NANOSECONDS:
        return value
    units = dict(zip(_UNIT_WORDS.split(), NANOSECONDS, strict=True))
    spellings = units | {word[:-1]: unit for word, unit in units.items()}
    spellings |= {unit.lower(): unit for unit in NANOSECONDS if unit not in "mM"}
    return spellings[
        choice(name, value, spellings, f"It must be one of {', '.join(NANOSECONDS)}, or its word.")
    ]


def period(name: str, value: Any) -> Period:
    """Check one period for all axes, or one for each. None and infinity leave an axis open."""
    _by_position(name, value)

    def of_axis(side: Any) -> float | None:
        return None if side is None or side == math.inf else length(name, side)

    if np.ndim(value) > 1 or np.size(value) == 0:
        raise ValueError(f"{name} has shape {np.shape(value)}, but needs a length for each column.")
    return tuple(map(of_axis, value)) if np.ndim(value) else of_axis(np.asarray(value).item())


def cell(name: str, given: Any) -> Floats | None:
    """Check the lattice vectors of a periodic cell, one in each row."""
    vectors = square_matrix(name, given)
    if vectors is not None and len(vectors) > 3:
        raise ValueError(
            f"{name} has {len(vectors)} vectors, but can have at most 3. A box with right angles "
            "has any number of sides in period."
        )
    return vectors


def costs(name: str, given: Any) -> tuple[float, ...]:
    """Check the costs of an insertion, a deletion and a substitution."""
    if np.shape(given) != (3,):
        raise ValueError(f"{name} is {given!r:.80}, but must be (insert, delete, substitute).")
    return tuple(slope(name, cost) for cost in all_unwrapped(list(given)))


def prefix_weight(name: str, value: Any) -> float:
    """Check Winkler's weight of each letter of a common prefix."""
    if not 0 <= _number(name, value) <= 0.25:
        raise ValueError(f"{name} is {value}, but must lie between 0 and 0.25.")
    return float(value)


def weights(name: str, given: Any) -> tuple[float, ...] | None:
    """Check a weight for each column."""
    if given is None:
        return None
    values = _for_columns(name, given, "weight", 1e-60, 1e60)
    if not any(values):
        raise ValueError(f"{name} has no weight above 0, so it defines no distance.")
    return values


def named_weights(name: str, given: Any) -> ByName | tuple[float, ...] | None:
    """Check a weight for each column, or for some by name."""
    if not (isinstance(given, Mapping) or row_labels(given)):
        return weights(name, given)
    named = dict(given.items())
    return ByName(dict(zip(named, weights(name, [*named.values(), 1]) or (), strict=False)))


def ranges(name: str, given: Any) -> ByName | tuple[Range, ...] | None:
    """Check a range for each column, or for some by name. A column of categories has None."""

    def of_column(size: Any) -> Range:
        size = size.astype("timedelta64[us]").item() if isinstance(size, np.timedelta64) else size
        if isinstance(size, datetime.timedelta) and size.days >= 0:
            return datetime.timedelta(size.days, size.seconds, size.microseconds)
        if size is not None and not (_number(name, size) == 0 or 1e-100 <= size <= 1e101):
            raise ValueError(f"{name} has {size}, but a range is 0 or between 1e-100 and 1e101.")
        return None if size is None else float(size)

    if isinstance(given, Mapping) or row_labels(given):
        return ByName({column: of_column(size) for column, size in given.items()})
    return None if given is None else tuple(map(of_column, as_list(name, given)))


def labels(name: str, given: Any) -> Columns:
    """Check the names of columns."""
    if given is None:
        return None
    listed = all_unwrapped([given] if isinstance(given, str | int) else list(given))
    if any(isinstance(label, bool | np.bool_) for label in listed):
        raise TypeError(f"{name} is a mask, but must list columns. Use np.flatnonzero on it.")
    if len(listed) > 2 and set(listed) <= {0, 1} and name == "categorical":
        warn(f"{name} is read as the columns 0 and 1. If it is a mask, use np.flatnonzero on it.")
    return tuple(label.item() if isinstance(label, np.generic) else label for label in listed)


def ordinal(name: str, given: Any) -> ByName | Columns:
    """Check the names of ordered columns, or each one's levels from the lowest up."""
    if not isinstance(given, Mapping):
        return labels(name, given) or None
    orders = {}
    for column, listed in given.items():
        label = f"{name}[{column!r:.80}]"
        levels = orders[column] = tuple(plain_values(as_list(label, listed)))
        if not levels or len(set(levels)) < len(levels) or any(map(is_missing, levels)):
            raise ValueError(f"{label} is {listed!r:.80}, but must list each level once.")
    return ByName(orders) or None


def variances(name: str, given: Any) -> tuple[float, ...] | None:
    """Check a variance for each column."""
    return None if given is None else _for_columns(name, given, "variance", 1e-300, 1e300)


def square_matrix(name: str, given: Any) -> Floats | None:
    """Check a matrix with a row and a column for each column of the data."""
    if given is None:
        return None
    if is_frame(given):
        _by_position(name, given)
    matrix = as_numbers(name, given)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"{name} has shape {matrix.shape}, but must be a square matrix.")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} has NaN or infinity, but must be finite.")
    return _frozen(matrix, np.float64)


def mask(name: str, given: Any) -> NDArray[np.bool_] | None:
    """Check which pixels count."""
    if given is None:
        return None
    values = as_numbers(name, given)
    if values.ndim not in (2, 3) or not np.isfinite(values).all() or not values.any():
        raise ValueError(f"{name} must have an image's shape, and be true for at least one pixel.")
    return _frozen(values, bool)


def graph(name: str, given: Any) -> Graph | None:
    """Check a matrix of weights, or a pair of edges and their weights."""
    if given is None:
        return None
    if offers(given, "adj"):
        raise TypeError(
            f"{name} must be a SciPy sparse matrix of the edges' weights, or a pair (edges, "
            "weights). NetworkX gives the first with to_scipy_sparse_array."
        )
    if isinstance(given, tuple) and len(given) == 2:
        edges, costs = as_numbers(f"{name}[0]", given[0]), as_numbers(f"{name}[1]", given[1])
    else:
        edges, costs = _edges_of(name, given)
    if costs.ndim != 1 or edges.shape != (len(costs), 2) or len(costs) == 0:
        raise ValueError(
            f"{name} has edges of shape {edges.shape} and weights of shape {costs.shape}, but "
            "they must be (n_edges, 2) and (n_edges,)."
        )
    # Each node takes memory for every query, whether it has an edge or not.
    most = min(100 * len(costs) + 10**7, 2**30)
    if not (
        numbered := (edges >= 0)
        & (edges < most)
        & (edges == np.floor(edges) if edges.dtype.kind == "f" else True)
    ).all():
        raise ValueError(
            f"{name} has the node {edges[~numbered][0]}, but nodes are whole numbers from 0 to "
            f"below {most:,}. Number them with np.unique(edges, return_inverse=True)."
        )
    if not (usable := (costs >= 0) & ((costs <= np.float64(1e290)) | (costs == np.inf))).all():
        edge = int(usable.argmin())
        raise ValueError(
            f"{name} has the weight {costs[edge]} from node {edges[edge, 0]} to {edges[edge, 1]}, "
            "but a weight lies between 0 and 1e290, or is infinite."
        )
    return _frozen(edges, np.int64), _frozen(costs, np.float64)


def _edges_of(name: str, matrix: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Take each stored entry of a sparse matrix for an edge, and each nonzero of a dense one.

    Repeated entries are parallel edges, of which the lightest counts.
    """
    matrix = matrix.tocoo() if is_sparse(matrix) else as_numbers(name, matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{name} has shape {matrix.shape}, but must be square, or a tuple (edges, weights)."
        )
    ends = (matrix.row, matrix.col) if is_sparse(matrix) else matrix.nonzero()
    costs = as_numbers(name, matrix.data) if is_sparse(matrix) else matrix[ends]
    last = matrix.shape[0] - 1  # A loop keeps it, even if it has no edge.
    return np.vstack([np.column_stack(ends), [last, last]]), np.append(costs, 0)
