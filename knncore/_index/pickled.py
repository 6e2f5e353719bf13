"""What a pickle holds of an index."""

from typing import Any

from .._base.pickling import require_readable, stamped
from .._items.ids import IdTable, as_ids
from .._items.ragged import Ragged
from .._items.rows import as_rows
from .._items.storage import is_numeric_matrix
from .._measures.metric import definition_of, measure_of
from .._search.planner import Planner
from .._search.segment import Segment, merged
from .snapshot import Snapshot
from .store import Store


def state_of(snapshot: Snapshot) -> dict[str, Any]:
    """Return the live rows and all that gives them their meaning."""
    rows, ids = snapshot.measure.kind.empty(), None
    if snapshot.segments:
        whole = merged(snapshot.segments)
        rows, ids = whole.rows, whole.table.ids
    return stamped(
        rows=(rows.values, rows.offsets) if isinstance(rows, Ragged) else rows,
        ids=ids,
        next_id=snapshot.next_id,
        metric=snapshot.measure.metric,
        algorithm=snapshot.planner.asked,
        items=snapshot.measure.kind.state(),
        **({"reordered": True} if snapshot.measure.was_reordered else {}),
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
        rows = Ragged(*(part.astype(part.dtype.newbyteorder("=")) for part in rows))
    elif is_numeric_matrix(rows):
        rows = as_rows("data", rows)
    ids = None if state["ids"] is None else as_ids("ids", state["ids"])
    kind = definition_of(state["metric"]).kind_from(state["items"])
    measure, rows = measure_of(state["metric"], kind, "reordered" in state).put_right(rows)
    planner = Planner(measure, state["algorithm"])
    store = Store(planner, Segment(rows, IdTable(ids, len(rows))), state["next_id"])
    store.build(None)
    return store
