"""What a pickle holds of an index."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.pickling import FORMAT, require_readable, stamped
from .._items.columns import Codes
from .._items.ids import IdTable, as_ids
from .._items.keys import KeyTable
from .._items.numbering import Numbering
from .._items.ragged import Ragged
from .._items.rows import as_rows
from .._items.storage import is_numeric_matrix
from .._items.storage_types import COMPACT_TYPES, checked_dtype, name_of
from .._measures.metric import definition_of, measure_of
from .._search.planner import Planner
from .._search.segment import Segment, merged
from .snapshot import Snapshot
from .store import Settings, Store


def state_of(snapshot: Snapshot, settings: Settings) -> dict[str, Any]:
    """Return the live rows and all that gives them their meaning."""
    rows, ids, additions = snapshot.measure.kind.empty(), None, plain_settings(settings)
    if snapshot.segments:
        whole = merged(snapshot.segments)
        rows, ids = whole.rows, whole.table.ids
        if whole.keys:
            additions["keys"] = whole.keys.keys.values, whole.keys.keys.offsets
        if whole.groups is not None:
            additions["labels"], additions["groups"] = labels_in_use(snapshot, whole.groups)
    if additions or rows.dtype in COMPACT_TYPES:
        additions["format"] = FORMAT
    return stamped(
        rows=(rows.values, rows.offsets) if isinstance(rows, Ragged) else rows,
        ids=ids,
        next_id=snapshot.next_id,
        metric=snapshot.measure.metric,
        algorithm=snapshot.planner.asked,
        items=snapshot.measure.kind.state(),
        **({"reordered": True} if snapshot.measure.was_reordered else {}),
        **additions,
    )


def store_from(state: dict[str, Any]) -> Store:
    """Return the store that `state_of` described, in this or an earlier format."""
    require_readable(state)
    rows = state["rows"]
    if state["format"] == 1:
        state = state | {
            "items": {"kind": "numbers", "width": rows.shape[1], "columns": state["columns"]}
        }
    if isinstance(rows, tuple):
        rows = Ragged(*map(_native, rows))
    elif is_numeric_matrix(rows):
        rows = as_rows("data", rows if rows.dtype.isnative else _native(rows), compact=True)
    ids = None if state["ids"] is None else as_ids("ids", state["ids"])
    kind = definition_of(state["metric"]).kind_from(state["items"])
    measure, rows = measure_of(state["metric"], kind, "reordered" in state).put_right(rows)
    planner = Planner(measure, state["algorithm"])
    keys = KeyTable(Ragged(*map(_native, state["keys"]))) if "keys" in state else None
    groups = _native(state["groups"]) if "groups" in state else None
    segment = Segment(rows, IdTable(ids, len(rows)), keys=keys, groups=groups)
    labels = Numbering(state.get("labels", ()))
    store = Store(planner, segment, state["next_id"], labels, settings_from(state))
    store.build(None)
    return store


def plain_settings(settings: Settings) -> dict[str, Any]:
    """Return those that are not the defaults, as files and pickles hold them."""
    plain = {} if settings.dtype is None else {"rounded_to": name_of(settings.dtype)}
    return plain | ({"upkeep": "manual"} if settings.is_manual else {})


def settings_from(plain: dict[str, Any]) -> Settings:
    """Return what `plain_settings` was given."""
    return Settings(checked_dtype(plain.get("rounded_to")), plain.get("upkeep") == "manual")


def labels_in_use(snapshot: Snapshot, groups: Codes) -> tuple[list[Any], Codes]:
    """Return the labels of these rows in the order of their first use, and each row's number."""
    codes, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    order = firsts.argsort()
    labels = snapshot.labels.values_of(codes[order].tolist())
    return labels, order.argsort().astype(np.int32)[places]


def _native(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(array.dtype.newbyteorder("="))
