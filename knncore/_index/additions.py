"""Works out the ids, keys and groups of rows that are added, and which rows they replace."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Ids, Stored
from .._items.ids import IdTable, checked_ids
from .._items.keys import KeyTable, checked_keys, checked_labels
from .._items.numbering import Numbering
from .._search.segment import Segment, find_ids
from .snapshot import Snapshot

_LARGEST_ID = 2**63 - 1


class Names(NamedTuple):
    """What the caller has said of some rows, unchecked."""

    ids: Any = None
    keys: Any = None
    groups: Any = None


class Addition(NamedTuple):
    """New rows, and what they change."""

    segment: Segment
    labels: Numbering  # Of the index's groups and theirs.
    next_id: int
    replaced: Ids = np.empty(0, np.int64)  # Their ids that the index has already.


def first_rows(rows: Stored, names: Names) -> Addition:
    """Return the rows that an index starts with."""
    table = IdTable(None, len(rows)) if names.ids is None else checked_ids(names.ids, len(rows))
    keys = None if names.keys is None else checked_keys(names.keys, len(rows))
    labels, groups = Numbering(), None
    if names.groups is not None:
        labels, groups = _numbered(labels, names.groups, len(rows))
    next_id = len(rows) if table.ids is None else int(table.ids.max(initial=-1)) + 1
    return Addition(Segment(rows, table, keys=keys, groups=groups), labels, next_id)


def more_rows(before: Snapshot, rows: Stored, names: Names, may_replace: bool) -> Addition:
    """Return rows that join others. One that replaces another keeps what it is not given anew."""
    if may_replace and names.ids is None and names.keys is None:
        raise TypeError(
            "upsert needs ids or keys, to know which rows to replace. Otherwise use add."
        )
    labels, groups = before.labels if before.segments else Numbering(), None
    is_unnamed = names.ids is None and names.keys is None and names.groups is None
    if is_unnamed and not (before.has_keys or before.has_groups):  # Nothing to look up.
        counted = IdTable(_next_ids(before, len(rows)), len(rows))
        return Addition(Segment(rows, counted), labels, before.next_id + len(rows))
    table = None if names.ids is None else checked_ids(names.ids, len(rows))
    keys = None if names.keys is None else checked_keys(names.keys, len(rows))
    known = _known_ids(before, table, keys, len(rows), may_replace)
    is_new = known < 0
    if table is None:
        ids = known.copy()
        ids[is_new] = _next_ids(before, int(np.count_nonzero(is_new)))
        table = IdTable(ids, len(rows))
    if not len(rows):
        return Addition(Segment(rows, table), labels, before.next_id)
    if before.segments:
        _require_alike("keys", before.has_keys, names.keys, is_new)
        _require_alike("groups", before.has_groups, names.groups, is_new)
    if keys is None and before.has_keys:
        keys = checked_keys(before.keys_of(known), len(rows))
    if names.groups is not None:
        labels, groups = _numbered(labels, names.groups, len(rows))
    elif before.has_groups:
        groups = before.groups_of(known)
    next_id = max(before.next_id, int(table.at(None).max()) + 1)
    return Addition(Segment(rows, table, keys=keys, groups=groups), labels, next_id, known[~is_new])


def _known_ids(
    before: Snapshot, table: IdTable | None, keys: KeyTable | None, n_rows: int, may_replace: bool
) -> Ids:
    """Return the id of the row that each new one replaces, or -1."""
    known = np.full(n_rows, -1)
    if table and n_rows and int((ids := table.at(None)).min()) < before.next_id:
        for _, places, _ in find_ids(before.segments, ids):
            if not may_replace:
                raise ValueError(f"ids has {ids[places[0]]}, which is in the index already.")
            known[places] = ids[places]
    if keys is None or not before.has_keys:
        return known
    by_key = before.ids_of(keys.keys)
    at_fault = np.flatnonzero(by_key != known if table or not may_replace else [])[:1]
    for place, key in zip(at_fault, keys.at(at_fault), strict=True):
        if not may_replace:
            raise ValueError(f"keys has {key!r:.80}, which is in the index already. Use upsert.")
        raise ValueError(
            f"keys has {key!r:.80} for the id {ids[place]}, but the index has paired one of the "
            "two with another. Pass only one of them."
        )
    return by_key


def _next_ids(before: Snapshot, count: int) -> Ids:
    if before.next_id + count - 1 > _LARGEST_ID:
        raise ValueError("The index has counted ids up to 2**63 - 1. Pass your own.")
    return np.arange(before.next_id, before.next_id + count, dtype=np.int64)


def _require_alike(name: str, others_have: bool, given: Any, is_new: NDArray[np.bool_]) -> None:
    if given is not None and not others_have:
        raise ValueError(f"{name} is given, but the index's rows have none. Build it with {name}=.")
    if given is None and others_have and is_new.any():
        raise ValueError(f"The index's rows have {name}, so new rows need them too. Pass {name}=.")


def _numbered(labels: Numbering, given: Any, n_rows: int) -> tuple[Numbering, NDArray[np.int32]]:
    distinct, places = checked_labels(given, labels, n_rows)
    labels = labels.extended(distinct)
    return labels, np.fromiter(map(labels.code_of, distinct), np.int32, len(distinct))[places]
