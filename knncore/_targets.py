"""Reads what a predictor learns to predict: labels of any type, or numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._frames import is_frame, series_of
from ._numbers import as_numbers, is_sparse
from ._types import Floats, Ids


def target_columns(y: Any) -> list[Any]:
    """Return each target's values. A tuple among labels is one label, and a list is a row."""
    if y is None:
        raise ValueError("y is None, but must hold a target for each row.")
    if is_frame(y):
        return series_of(y)
    if isinstance(y, list | tuple) and y and set(map(type, y)) <= {list, np.ndarray}:
        if len(set(map(np.shape, y))) > 1:
            raise ValueError("y is ragged: all of its rows must be equally long.")
        return [list(column) for column in zip(*y, strict=True)] if np.ndim(y[0]) == 1 else [y]
    y = y.toarray() if is_sparse(y) else y
    return list(np.asanyarray(y).T) if getattr(y, "ndim", 1) == 2 else [y]


def as_labels(y: Any, n_rows: int, name: str = "y") -> NDArray[Any]:
    """Return one label for each row, each of the type that it was given in."""
    if np.ma.is_masked(y):
        raise ValueError(f"{name} has a masked value in row {y.mask.argmax()}. Drop that row.")
    labels = _one_for_each_row(
        _from_list(y) if isinstance(y, list | tuple) else np.asarray(y), n_rows, name
    )
    if labels.dtype.kind == "T":  # NumPy's variable-width strings, which may have gaps.
        labels = labels.astype(object)
    missing = _missing_objects(labels) if labels.dtype == object else labels != labels
    if missing.any():
        row = int(missing.argmax())
        raise ValueError(
            f"{name} has {labels[row]} in row {row}, but needs a label. Drop that row."
        )
    return labels


def encode_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], Ids]:
    """Return the classes, sorted if they can be, and each label's place among them."""
    if labels.dtype != object:
        classes, codes = np.unique(labels, return_inverse=True)
        return classes, codes.astype(np.int64)
    distinct = list(dict.fromkeys(labels))
    try:
        distinct = sorted(distinct)
    except TypeError:
        distinct.sort(key=lambda label: (type(label).__name__, repr(label)))
    places = {label: place for place, label in enumerate(distinct)}
    codes = np.fromiter((places[label] for label in labels), np.int64, len(labels))
    return np.fromiter(distinct, object, len(distinct)), codes


def joined_labels(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """Return one array of both, in a type that changes no label."""
    if len(old) == 0 or len(new) == 0:
        return old if len(old) else new
    if old.dtype.kind == new.dtype.kind or object in (old.dtype, new.dtype):
        return np.concatenate([old, new])
    return _from_list([*old.tolist(), *new.tolist()])


def as_weights(name: str, given: Any, n_rows: int) -> Floats:
    """Return one weight for each row, in a new array. The product of two is still in range."""
    numbers = as_numbers(name, given).astype(np.float64)
    weights = _one_for_each_row(numbers if numbers.ndim else numbers.repeat(n_rows), n_rows, name)
    if not (usable := (weights == 0) | ((weights >= 1e-100) & (weights <= 1e100))).all():
        place = int(usable.argmin())
        raise ValueError(
            f"{name} has {weights[place]} at position {place}, but weights must be 0, or between "
            "1e-100 and 1e100."
        )
    return weights


def as_values(y: Any, n_rows: int) -> Floats:
    """Return one finite number for each row, in a new array."""
    values = _one_for_each_row(as_numbers("y", y), n_rows).astype(np.float64)
    # The limit keeps a weighted sum finite.
    if not (usable := np.abs(values) <= 1e290).all():
        row = int(usable.argmin())
        raise ValueError(f"y has {values[row]} in row {row}, but must be finite and below 1e290.")
    return values


def _from_list(labels: list[Any] | tuple[Any, ...]) -> NDArray[Any]:
    """Use a plain dtype only if it changes nothing: 1 beside "a" would become "1"."""
    types = set(map(type, labels))
    if types <= {list, np.ndarray}:
        return np.asarray(labels)
    if all(
        issubclass(kind, np.generic) or kind in (bool, int, float, str, bytes) for kind in types
    ):
        plain = np.asarray(labels)
        if plain.tolist() == list(labels):
            return plain
    return np.fromiter(labels, object, len(labels))


def _missing_objects(labels: NDArray[Any]) -> NDArray[np.bool_]:
    try:
        distinct = set(labels)
    except TypeError as error:
        raise TypeError(f"y must hold hashable labels, but has an {error}.") from error
    gaps = {id(x) for x in distinct if x is None or type(x).__name__ == "NAType" or x != x}
    return np.array([id(label) in gaps for label in labels] if gaps else [], bool)


def _one_for_each_row(y: NDArray[Any], n_rows: int, name: str = "y") -> NDArray[Any]:
    if y.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {y.shape}, but must hold one value for each of {n_rows} rows."
        )
    return y.reshape(n_rows)
