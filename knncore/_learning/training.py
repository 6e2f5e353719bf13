"""What a predictor has learned: an index of scaled rows, and their targets beside it."""

import os
import threading
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arguments import as_ids
from .._frames import columns_of, in_order, is_frame, order_of, row_labels
from .._index import Index
from .._scaling import Scaling
from .._segment import checked_ids
from .._snapshot import Snapshot
from .._targets import as_labels, as_values, as_weights, target_columns
from .._types import Columns, Ids, RowsLike, Stored
from .classes import Classes
from .ledger import Ledger


@dataclass(frozen=True, eq=False)
class Answers:
    """The targets of all training rows at one moment."""

    ledger: Ledger
    classes: tuple[Classes, ...]  # For each target; none for regression.
    names: Columns  # Of the targets, if they came in a table.

    @classmethod
    def none_yet(cls, y: Any, are_labels: bool) -> "Answers":
        """Return room for targets like `y`."""
        if (width := len(target_columns(y))) == 0:
            raise ValueError("y has no columns, but needs at least one.")
        targets = np.empty((0, width), np.int64 if are_labels else np.float64)
        names = columns_of(y) if is_frame(y) and width > 1 else None
        return cls(
            Ledger.of(np.empty(0, np.int64), targets, None),
            (Classes(),) * width * are_labels,
            names,
        )

    @property
    def n_targets(self) -> int:
        """How many values are predicted for each row."""
        return int(self.ledger.targets.shape[1])

    def read(self, y: Any, n_rows: int) -> list[Any]:
        """Return an array of labels or numbers for each target. One row's need not be in a list."""
        if n_rows == 1 and y is not None:
            y = self._as_one_row(y)
        columns = target_columns(in_order("y", y, self.names) if is_frame(y) else y)
        if n_rows == 0 and len(columns) == 1:
            columns *= self.n_targets
        if len(columns) != self.n_targets:
            raise ValueError(
                f"y has {len(columns)} columns, but the model predicts {self.n_targets} targets."
            )
        return [(as_labels if self.classes else as_values)(column, n_rows) for column in columns]

    def extended(self, ids: Ids, y: Any, sample_weight: Any) -> "Answers":
        """Return the answers with those of new rows."""
        columns, classes = self.read(y, len(ids)), self.classes
        weights = sample_weight
        if sample_weight is not None:
            weights = as_weights("sample_weight", sample_weight, len(ids))
        for target, old in enumerate(self.classes):
            new, columns[target] = old.admit(columns[target])
            classes = (*classes[:target], new, *classes[target + 1 :])
        ledger = self.ledger.extended(ids, np.column_stack(columns), weights)
        return Answers(ledger, classes, self.names)._counted(ids, 1)

    def expecting(self, labels: Any) -> "Answers":
        """Return the answers with classes that have no rows yet; a list for each of several."""
        each = [labels] if self.n_targets == 1 else list(labels)
        if len(each) != self.n_targets:
            raise ValueError(f"classes must have a list for each of {self.n_targets} targets.")
        classes = tuple(
            old.admit(as_labels([*some] if isinstance(some, Set) else some, len(some), "classes"))[
                0
            ]
            for old, some in zip(self.classes, each, strict=True)
        )
        return replace(self, classes=classes)

    def _as_one_row(self, y: Any) -> Any:
        if self.names and (isinstance(y, Mapping) or row_labels(y)):
            labels, values = zip(*y.items(), strict=True)
            return [[values[i] for i in order_of("y", labels, self.names) or range(len(values))]]
        if isinstance(y, str | bytes | frozenset) or not hasattr(y, "__len__"):
            return [y]
        if self.n_targets > 1:
            return [list(y)] if np.shape(y) == (self.n_targets,) else y
        return [y] if self.classes and isinstance(y, tuple) and len(y) != 1 else y

    def _counted(self, ids: Ids, step: int) -> "Answers":
        if not self.classes:
            return self
        places = self.ledger.places(ids)
        codes = self.ledger.targets[places[self.ledger.has_weight(places)]]
        counted = (old.counted(codes[:, target], step) for target, old in enumerate(self.classes))
        return replace(self, classes=tuple(counted))


class Training:
    """Any number of threads may use it at once. A failed update changes nothing."""

    def __init__(self, index: Index, scaling: Scaling | None, answers: Answers) -> None:
        self.index = index
        self.scaling = scaling
        self.answers = answers
        self._locks: dict[int, threading.RLock] = {}

    def ask(self, x: RowsLike, threads: int | None) -> tuple[Snapshot, Answers, Stored, bool]:
        """Read queries. Before them come the rows and their targets at one moment."""
        x = self.scaled(x)
        with self._lock():
            snapshot, rows, single = self.index._store.ask("x", x, threads)
            return snapshot, self.answers, rows, single

    def add(
        self, x: RowsLike, extend: Callable[[Answers, Ids], Answers], threads: int | None
    ) -> None:
        """Add rows. `extend` gets their ids, and returns the answers with theirs."""
        store, x = self.index._store, self.scaled(x)
        with self._lock():
            first, after = store.latest.next_id, [self.answers]

            def announce(count: int) -> None:
                after.append(extend(self.answers, np.arange(first, first + count)))

            try:
                store.add("x", x, None, threads, announce)
            finally:  # Even an interrupt must leave the two in step.
                if store.latest.next_id - first == after[-1].ledger.size - after[0].ledger.size:
                    self.answers = after[-1]

    def forget(self, ids: Any, threads: int | None) -> None:
        """Remove rows."""
        store, doomed = self.index._store, as_ids("ids", ids)
        checked_ids(doomed, len(doomed))
        with self._lock():
            before = store.latest
            before.locate("ids", doomed)
            after = self.answers._counted(doomed, -1)
            try:
                store.remove(doomed, threads)
            finally:
                if store.latest.size < before.size:
                    self.answers = after
            if 2 * store.latest.size < after.ledger.size:
                self.answers = replace(after, ledger=after.ledger.only(store.latest.ids()))

    def state(self) -> dict[str, Any]:
        """Return plain values and public types, with no trace of a forgotten row."""
        with self._lock():
            answers, index = self.answers, self.index.__getstate__()
            ledger = answers.ledger.only(self.index.ids)
        targets = ledger.targets
        for target, classes in enumerate(answers.classes):
            targets[:, target] = classes.places[targets[:, target]]
        return {
            "index": index,
            "scaling": self.scaling and tuple(self.scaling),
            "targets": targets,
            "weights": ledger.weights,
            "classes": [classes.labels for classes in answers.classes],
            "names": answers.names,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Training":
        """Return what `state` described."""
        index = Index.__new__(Index)
        index.__setstate__(state["index"])
        ids, weights = index.ids, state["weights"]
        targets = state["targets"].astype(np.int64 if state["classes"] else np.float64, order="C")
        ledger = Ledger.of(ids, targets, None if weights is None else weights.astype(np.float64))
        classes = tuple(Classes.of(labels) for labels in state["classes"])
        answers = Answers(ledger, classes, state["names"])._counted(ids, 1)
        return cls(index, state["scaling"] and Scaling(*state["scaling"]), answers)

    def scaled(self, x: RowsLike) -> RowsLike:
        """Return rows as the index takes them."""
        return x if self.scaling is None else self.scaling.apply("x", x)

    def _lock(self) -> threading.RLock:
        """Return this process's own, since a forked child may inherit one that is held."""
        return self._locks.setdefault(os.getpid(), threading.RLock())


def state_from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a predictor that had one target, no weights, and the columns' names."""
    index, scaler, columns = old["index"].__getstate__(), old["scaler"], old["columns"]
    if scaler is None and columns:
        index["items"] |= {"columns": columns}
    return {
        "index": index,
        "scaling": scaler and scaler._scaling()._replace(columns=columns),
        "targets": old["targets"][:, None],
        "weights": None,
        "classes": [] if old["classes"] is None else [old["classes"]],
        "names": None,
    }
