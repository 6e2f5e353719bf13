"""The targets and weights of a predictor's training rows, and their classes."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Columns, Ids
from .._base.values import is_scalar, is_sparse, unwrapped
from .._items.columns import is_frame
from .._items.frames import columns_of, in_order, index_labels, order_of, row_labels
from .._items.targets import as_labels, as_values, as_weights, target_columns
from .classes import Classes
from .sparse_targets import SparseTargets
from .target_table import TargetTable, TargetValues


@dataclass(frozen=True, eq=False)
class TargetSet:
    """The targets of all training rows at one moment."""

    table: TargetTable
    classes: tuple[Classes, ...]  # For each target; none for regression.
    names: Columns  # Of the targets, if they came in a table.

    @classmethod
    def none_yet(cls, y: Any, are_labels: bool) -> "TargetSet":
        """Return room for targets like `y`."""
        stays_sparse = is_sparse(y) and y.ndim == 2 and y.shape[1] > 1
        if (width := y.shape[1] if stays_sparse else len(target_columns(y))) == 0:
            raise ValueError("y has no columns, but needs at least one.")
        dtype = np.int64 if are_labels else np.float64
        targets: TargetValues = np.empty((0, width), dtype)
        if stays_sparse:
            targets = SparseTargets(np.zeros(width, dtype), np.empty(0), np.zeros(1, np.int64))
        names = columns_of(y) if is_frame(y) and width > 1 else None
        classes = tuple(Classes() for _ in range(width * are_labels))
        return cls(TargetTable.of(np.empty(0, np.int64), targets, None), classes, names)

    @classmethod
    def from_state(cls, ids: Ids, state: dict[str, Any]) -> "TargetSet":
        """Return what `state` described, for the rows with these ids."""
        given, weights = state["targets"], state["weights"]
        classes = tuple(map(Classes.of, state["classes"]))
        dtype = np.int64 if classes else np.float64
        if isinstance(given, tuple):
            targets: TargetValues = SparseTargets.of(given[0].astype(dtype), len(ids), *given[1:])
        else:
            targets = given.astype(dtype, order="C")
        weights = None if weights is None else weights.astype(np.float64)
        table = TargetTable.of(ids, targets, weights, state.get("row_labels"))
        return cls(table, classes, state["names"]).counted(ids, 1)

    def state(self, ids: Ids) -> dict[str, Any]:
        """Return plain values for the rows with these ids. Codes become places among the labels."""
        table = self.table.only(ids)
        places = np.concatenate([[], *(classes.places for classes in self.classes)]).astype(
            np.int64
        )
        starts = np.cumsum([0, *(classes.numbering.size for classes in self.classes)])[:-1]

        def recoded(values: NDArray[Any], columns: Any = ...) -> NDArray[Any]:
            return places[starts[columns] + values] if len(places) else values

        if isinstance(table.targets, SparseTargets):
            (rows, columns, values), usual = table.targets.unpacked(), table.targets.usual
            usual = np.where(usual < 0, usual, recoded(np.maximum(usual, 0)))
            targets: Any = usual, rows, columns, recoded(values, columns)
        else:
            targets = recoded(table.targets)
        labels = [classes.labels for classes in self.classes]
        return {
            "targets": targets,
            "weights": table.weights,
            "classes": labels,
            "names": self.names,
            "row_labels": table.labels,
        }

    @property
    def n_targets(self) -> int:
        """How many values are predicted for each row."""
        return int(self.table.targets.shape[1])

    def read(self, y: Any, n_rows: int) -> list[Any]:
        """Return an array of labels or numbers for each target. One row's need not be in a list."""
        y = y.toarray() if is_sparse(y) else y
        if n_rows == 1 and y is not None:
            y = self._as_one_row(unwrapped(y))
        columns = target_columns(in_order("y", y, self.names) if is_frame(y) else y)
        if n_rows == 0 and len(columns) == 1:
            columns *= self.n_targets
        if len(columns) != self.n_targets:
            raise ValueError(
                f"y has {len(columns)} columns, but the model predicts {self.n_targets} targets."
            )
        return [self._checked(column, n_rows, "y") for column in columns]

    def extended(self, ids: Ids, y: Any, sample_weight: Any, x: Any = None) -> "TargetSet":
        """Return the targets with those of new rows, and with any labels that `x` gives those."""
        are_sparse = isinstance(self.table.targets, SparseTargets)
        if are_sparse and is_sparse(y) and y.shape == (len(ids), self.n_targets):
            classes, targets = self._read_sparse(y)
        else:
            classes, columns = self._admitted(self.read(y, len(ids)))
            targets = dense = np.column_stack(columns)
            if are_sparse:
                usual = self._zeros(classes)
                rows, places = np.nonzero(dense != usual)
                targets = SparseTargets.of(usual, len(ids), rows, places, dense[rows, places])
        weights = sample_weight
        if sample_weight is not None:
            weights = as_weights("sample_weight", sample_weight, len(ids))
        table = self.table.extended(ids, targets, weights, index_labels(x, len(ids)))
        return TargetSet(table, classes, self.names).counted(ids, 1)

    def truth(self, ids: Ids) -> NDArray[Any]:
        """Return these rows' targets in the form of decisions."""
        truth = self.table.targets.take(self.table.places(ids), 0)
        for target, classes in enumerate(self.classes):
            truth[:, target] = classes.places[truth[:, target]]
        return truth

    def expecting(self, labels: Any) -> "TargetSet":
        """Return the targets with classes that have no rows yet; a list for each of several."""
        each = [labels] if self.n_targets == 1 else list(labels)
        if len(each) != self.n_targets:
            raise ValueError(f"classes must have a list for each of {self.n_targets} targets.")
        listed = [[*some] if isinstance(some, Set) else some for some in each]
        columns = [as_labels(some, len(some), "classes") for some in listed]
        return replace(self, classes=self._admitted(columns)[0])

    def counted(self, ids: Ids, step: int) -> "TargetSet":
        """Return the targets after these rows have come (1) or gone (-1)."""
        if not self.classes:
            return self
        targets, places = self.table.targets, self.table.places(ids)
        places = places[self.table.has_weight(places)]
        if isinstance(targets, SparseTargets):
            _, columns, values = targets.only(places).unpacked()
            ends = np.bincount(columns, minlength=self.n_targets).cumsum()
            each = np.split(values[np.argsort(columns, kind="stable")], ends[:-1])
            changes = [
                (
                    np.append(codes, usual),
                    np.append(np.full(len(codes), step), step * (len(places) - len(codes))),
                )
                for codes, usual in zip(each, targets.usual, strict=True)
            ]
        else:
            changes = [(codes, np.full(len(codes), step)) for codes in targets[places].T]
        counted = (old.counted(*change) for old, change in zip(self.classes, changes, strict=True))
        return replace(self, classes=tuple(counted))

    def _checked(self, column: Any, n_rows: int, name: str) -> NDArray[Any]:
        return as_labels(column, n_rows, name) if self.classes else as_values(column, n_rows, name)

    def _admitted(self, columns: list[Any]) -> tuple[tuple[Classes, ...], list[Any]]:
        """Return the classes with those of these columns, and the columns for the table."""
        pairs = [old.admit(column) for old, column in zip(self.classes, columns, strict=False)]
        return tuple(new for new, _ in pairs), [codes for _, codes in pairs] or columns

    def _zeros(self, classes: tuple[Classes, ...]) -> NDArray[Any]:
        """Return what the table has for 0. Until that is a class, every row has an entry."""
        codes = [own.numbering.code_of(0) for own in classes]
        return np.array(codes) if codes else np.zeros(self.n_targets)

    def _read_sparse(self, y: Any) -> tuple[tuple[Classes, ...], TargetValues]:
        matrix, n_rows = y.tocsc(copy=True), y.shape[0]
        matrix.sum_duplicates()
        values = self._checked(matrix.data, matrix.nnz, "y.data")
        zero, spans = np.zeros(1, values.dtype), list(pairwise(matrix.indptr))
        # A column that is not full has the label 0 too.
        classes, columns = self._admitted([np.append(values[a:b], zero)[:n_rows] for a, b in spans])
        stored = np.concatenate([own[: b - a] for own, (a, b) in zip(columns, spans, strict=True)])
        owners = np.arange(self.n_targets).repeat(np.diff(matrix.indptr))
        return classes, SparseTargets.of(
            self._zeros(classes), n_rows, matrix.indices, owners, stored
        )

    def _as_one_row(self, y: Any) -> Any:
        if is_frame(y) and not (isinstance(y, Mapping) and tuple in map(type, y.values())):
            return y
        if self.names and (isinstance(y, Mapping) or row_labels(y)):
            labels, values = zip(*y.items(), strict=True)
            return [[values[i] for i in order_of("y", labels, self.names) or range(len(values))]]
        if is_scalar(y) or isinstance(y, frozenset):
            return [y]
        if self.n_targets > 1:
            return [list(y)] if np.shape(y) == (self.n_targets,) else y
        return [y] if self.classes and isinstance(y, tuple) and len(y) != 1 else y
