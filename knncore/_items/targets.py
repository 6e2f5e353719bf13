"""Reads what a predictor learns to predict: labels of any type, or numbers."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Ids
from .._base.values import (
    all_unwrapped,
    is_masked,
    is_missing,
    is_sparse,
    numbered_objects,
    objects,
    typed,
    unwrapped,
)
from .columns import is_frame, library_column, series_of
from .frames import one_column
from .numbers import as_numbers
from .times import as_times

_MOMENTS, _SPANS = (datetime.datetime, np.datetime64), (datetime.timedelta, np.timedelta64)


def target_columns(y: Any) -> list[Any]:
    """Return each target's values. A tuple among labels is one label, and a list is a row."""
    if y is None:
        raise ValueError("y is None, but must hold a target for each row.")
    if is_frame(y):
        return series_of(y)
    y = all_unwrapped(y) if isinstance(y, list | tuple) else unwrapped(y)
    if isinstance(y, list | tuple) and y and set(map(type, y)) <= {list, np.ndarray}:
        if len(set(map(np.shape, y))) > 1:
            raise ValueError("y is ragged: all of its rows must be equally long.")
        return [list(column) for column in zip(*y, strict=True)] if np.ndim(y[0]) == 1 else [y]
    y = y.toarray() if is_sparse(y) else y
    return list(np.asanyarray(y).T) if getattr(y, "ndim", 1) == 2 else [y]


def as_labels(y: Any, n_rows: int, name: str = "y") -> NDArray[Any]:
    """Return one label for each row, each of the type that it was given in."""
    y = one_column(name, y) if is_frame(y) else unwrapped(y)
    if (column := library_column(y)) is not None:
        labels = column.labels()
    elif isinstance(y, list | tuple):
        y = all_unwrapped(y)
        labels = np.asarray(y) if set(map(type, y)) <= {list, np.ndarray} else typed(y)
    else:
        labels = np.asanyarray(y)
    if is_masked(labels):
        word, row = "masked" if column is None else "missing", int(np.ma.getmask(labels).argmax())
        raise ValueError(f"{name} has a {word} value in row {row}. Drop that row.")
    labels = _one_for_each_row(np.asarray(labels), n_rows, name)
    if labels.dtype.kind == "T":  # NumPy's variable-width strings, which may have missing values.
        labels = labels.astype(object)
    if labels.dtype == object and (plain := all_unwrapped(labels)) is not labels:
        labels = typed(plain)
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
    listed, places = numbered_objects(labels)
    order = order_of_labels(distinct := objects(listed))
    return distinct[order], order.argsort()[places]


def order_of_labels(distinct: NDArray[Any]) -> Ids:
    """Return the order that sorts labels: by type and repr, if they have none of their own."""
    if distinct.dtype != object:
        return np.argsort(distinct, kind="stable")
    labels = distinct.tolist()
    try:
        order = sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:
        if any(all(isinstance(x, times) for x in labels) for times in (_MOMENTS, _SPANS)):
            return np.argsort(as_times("labels", labels, to_utc=True), kind="stable")
        order = sorted(
            range(len(labels)), key=lambda i: (type(labels[i]).__name__, repr(labels[i]))
        )
    return np.array(order, np.int64)


def joined_labels(*given: NDArray[Any]) -> NDArray[Any]:
    """Return one array of all, in a type that changes no label."""
    parts = [part for part in given if len(part)] or [given[-1]]
    kinds = {part.dtype.kind for part in parts}
    is_long_text = kinds <= {"U", "S"} and max(part.itemsize for part in parts) > 256
    if len(parts) == 1 or (len(kinds) == 1 and not is_long_text):
        return np.concatenate(parts)
    labels = [x for part in parts for x in (part if part.dtype.kind in "Mm" else part.tolist())]
    return objects(labels) if kinds & set("OMm") else typed(labels)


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


def as_values(y: Any, n_rows: int, name: str = "y") -> Floats:
    """Return one finite number for each row, in a new array."""
    values = _one_for_each_row(as_numbers(name, y), n_rows, name).astype(np.float64)
    # The limit keeps a weighted sum finite.
    if not (usable := np.abs(values) <= 1e290).all():
        row = int(usable.argmin())
        raise ValueError(
            f"{name} has {values[row]} in row {row}, but must be finite and below 1e290."
        )
    return values


def _missing_objects(labels: NDArray[Any]) -> NDArray[np.bool_]:
    try:
        distinct = set(labels)
    except TypeError as error:
        raise TypeError(f"y must hold hashable labels, but has an {error}.") from error
    missing = {id(x) for x in distinct if is_missing(x)}
    return np.array([id(label) in missing for label in labels] if missing else [], bool)


def _one_for_each_row(y: NDArray[Any], n_rows: int, name: str = "y") -> NDArray[Any]:
    if y.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {y.shape}, but must hold one value for each of {n_rows} rows."
        )
    return y.reshape(n_rows)
