"""What a predictor has learned: an index of scaled rows, with their targets attached."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from .._base.types import Ids, RowsLike
from .._index.additions import Names
from .._index.pickled import state_of, store_from
from .._index.snapshot import Snapshot
from .._index.store import Store
from .._items.ids import as_ids, checked_ids
from .conformal import Calibration
from .distance.choice import Learned
from .distance.feature_weights import FeatureWeights
from .scaling import Scaling, scaling_of
from .targets import TargetSet
from .voting import WeightedRows


class Training:
    """Any number of threads may use it at once. A failed update changes nothing.

    Each snapshot of the index carries its rows' targets, so the two change in one step.
    """

    def __init__(
        self,
        store: Store,
        scaling: Scaling | None,
        target_set: TargetSet,
        learned: Learned | None = None,
    ) -> None:
        self.store = store
        self.scaling = scaling
        self.learned = learned
        self.calibration: Calibration | None = None  # The latest, which may be out of date.
        self.weighted_rows: WeightedRows = WeakKeyDictionary()
        store.attach(target_set)

    @property
    def target_set(self) -> TargetSet:
        """Those of the latest rows."""
        target_set: TargetSet = self.store.latest.attached
        return target_set

    def feature_weights(self, error: type[Exception]) -> FeatureWeights:
        """Return the columns' shares by their names."""
        if self.learned is None:
            raise error("This model has no feature weights, since it was fitted with learn=None.")
        names = getattr(self.store.latest.measure.kind, "columns", None) or ()
        shares = self.learned.shares.tolist()
        keys = names if len(set(names)) == len(shares) else range(len(shares))
        return FeatureWeights(zip(keys, shares, strict=True))

    def add(
        self, x: RowsLike, extend: Callable[[TargetSet, Ids], TargetSet], threads: int | None
    ) -> None:
        """Add rows. `extend` gets their ids, and returns the targets with theirs."""
        self.store.add("x", self.scaled(x), Names(), threads, extend)

    def forget(self, ids: Any, threads: int | None) -> None:
        """Remove rows."""
        removed = as_ids("ids", ids)
        checked_ids(removed, len(removed))

        def shrink(after: Snapshot) -> TargetSet:
            target_set: TargetSet = after.attached.counted(removed, -1)
            if 2 * after.size < target_set.table.size:
                return replace(target_set, table=target_set.table.only(after.ids()))
            return target_set

        self.store.remove(removed, threads, shrink)

    def state(self) -> dict[str, Any]:
        """Return plain values and public types, with no trace of a forgotten row."""
        snapshot = self.store.read_verified()
        return {
            "index": state_of(snapshot, self.store.settings),
            "scaling": self.scaling and tuple(self.scaling),
            "learned": self.learned and tuple(self.learned),
            **snapshot.attached.state(snapshot.ids()),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Training":
        """Return what `state` described."""
        store = store_from(state["index"])
        scaling = state["scaling"] and Scaling(*state["scaling"])
        target_set = TargetSet.from_state(store.latest.ids(), state)
        learned = Learned(*state["learned"]) if state.get("learned") else None
        return cls(store, scaling, target_set, learned)

    def scaled(self, x: RowsLike) -> RowsLike:
        """Return rows as the index takes them."""
        return x if self.scaling is None else self.scaling.apply("x", x)


def state_from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a predictor that had one target, no weights, and the columns' names."""
    index, scaler, columns = old["index"].__getstate__(), old["scaler"], old["columns"]
    if scaler is None and columns:
        index["items"] |= {"columns": columns}
    return {
        "index": index,
        "scaling": scaler and scaling_of(scaler)._replace(columns=columns),
        "targets": old["targets"][:, None],
        "weights": None,
        "classes": [] if old["classes"] is None else [old["classes"]],
        "names": None,
    }
