"""Reads one rank's rows as all ranks agree to, and learns from those of all."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Ids, Mask, RowsLike, Stored
from .._items.columns import shape_of
from .._items.frames import order_of
from .._items.ids import IdTable, checked_ids
from .._items.kinds.kind import Kind
from .._items.kinds.numbers import Numbers, require_numbers
from .._items.kinds.tables import Tables, are_ascending_numbers
from .._items.meanings import by_meaning
from .._items.numbering import Numbering
from .._items.numbers import as_type
from .._items.storage import own_copy
from .._measures.measure import Measure
from .._measures.metric import Metric, definition_of, fitter_of, measure_of, read_sample
from .._measures.statistics import Extremes, Fitter, Sample
from .._search.segment import Segment
from ._group import Group


class Shard(NamedTuple):
    """One rank's part of the rows."""

    group: Group
    measure: Measure
    segment: Segment
    common: Kind  # What all ranks read as. Each numbers categories and tokens in its own way.
    ends: Ids  # The number of rows up to the end of each rank.

    @property
    def size(self) -> int:
        """The number of rows on all ranks."""
        return int(self.ends[-1])

    def read(self, name: str, queries: RowsLike) -> tuple[Kind, Stored, bool]:
        """Return checked queries, after a kind that can restore them for any rank."""
        if queries is None:
            return self.common, self.common.empty(), False
        measure, rows, single = self.measure._replace(kind=self.common.unnumbered()).admit(
            name, queries, 1
        )
        return measure.kind, rows, single


def read_shard(
    group: Group,
    name: str,
    data: RowsLike,
    metric: Metric,
    ids: Any,
    copy: bool,
    threads: int,
    **storage: Any,
) -> Shard:
    """Check this rank's rows and ids, and fit the measure. `storage` is as for `as_rows`."""
    group.mark_as_built()
    # A function need not be one that pickles.
    is_function = metric.name == "callable"
    group.require_same(metric=(metric.name, metric.larger_is_nearer) if is_function else metric)
    common, kind, rows = read_alike(group, name, data, metric, copy, threads, **storage)
    require_numbers(common, storage.get("dtype"))
    if fitter := fitter_of(metric, name, common):
        metric = learn(group, fitter, Sample(name, kind, rows, threads))
    measure = measure_of(metric, kind).after(data)
    if measure.meanings:
        measure = measure._replace(was_reordered=any(group.gather(measure.was_reordered)))
    measure.require_usable(name, rows, threads)
    ends = np.cumsum(group.gather(len(rows)))
    table = _id_table(group, ids, len(rows), int(ends[group.rank]))
    return Shard(group, measure, Segment(rows, table), common, ends)


def read_alike(
    group: Group,
    name: str,
    data: RowsLike,
    metric: Metric,
    copy: bool,
    threads: int,
    **storage: Any,
) -> tuple[Kind, Kind, Stored]:
    """Return the kind that all ranks agree on, that kind as our rows leave it, and the rows."""
    own: Kind | None = None
    rows: Stored = ()
    if not is_nothing(data):
        _, own, rows, _ = read_sample(metric, name, data, copy=copy, threads=threads, **storage)
    offers = [
        offer for offer in group.gather(_offer(own, rows) if own and len(rows) else None) if offer
    ]
    if not offers:
        raise ValueError(f"{name} has no rows on any rank, but needs at least one.")
    common = _agreed(name, offers)
    if not (own and len(rows)):
        return common, common, common.empty()
    if own.unnumbered().state() == common.state():
        return common, own, rows
    kind, rows, _ = common.unnumbered().admit(
        name, by_meaning(data, definition_of(metric).meanings)
    )
    if (dtype := storage.get("dtype")) is not None and isinstance(kind, Numbers):
        rows = as_type(name, rows, dtype)
    return common, kind, own_copy(rows, rows) if copy else rows


def learn(group: Group, fitter: Fitter, sample: Sample) -> Any:
    """Learn from all ranks' samples. One concludes, since LAPACK's bits may differ by node."""
    return fitter.learn(
        lambda *step: group.total(sample.summary(*step)),
        lambda conclude, *totals: group.broadcast(None if group.rank else conclude(*totals)),
    )


def is_nothing(data: Any) -> bool:
    """Return whether a rank passed None, or no rows in some form that may say nothing of them."""
    if isinstance(data, list | tuple):
        return not data
    return data is None or shape_of(data)[:1] == (0,)


def _offer(kind: Kind, rows: Stored) -> tuple[Kind, Mask | None]:
    return kind.unnumbered(), Extremes.of(kind.numbers(rows)).counts > 0 if isinstance(
        kind, Tables
    ) else None


def _agreed(name: str, offers: Sequence[tuple[Any, Any]]) -> Kind:
    """Take the first kind that has names. A table's column without values has no say."""
    first: Kind = next((k for k, _ in offers if getattr(k, "columns", None)), offers[0][0])
    if not isinstance(first, Tables):
        return first
    roles: dict[int, Any] = {}
    codes = list(first.codes)
    for kind, has_values in offers:
        order = order_of(name, kind.columns, first.columns) if kind.columns else None
        for place, there in zip(
            range(len(first.roles)), order or range(len(kind.roles)), strict=False
        ):
            role = kind.roles[there]
            if role == "rank":
                codes[place] = _all_levels(name, codes[place], kind.codes[there])
            if has_values[there] and roles.setdefault(place, role) != role:
                raise TypeError(
                    f"Column {first.columns[place] if first.columns else place!r:.80} of {name} "
                    f"holds a {roles[place]} on one rank and a {role} on another. Give it one type."
                )
    agreed = tuple(roles.get(*own) for own in enumerate(first.roles))
    return replace(first, roles=agreed, codes=tuple(codes))


def _all_levels(name: str, *each: Numbering) -> Numbering:
    """Levels that are a column's distinct numbers differ from rank to rank. No others may."""
    ours, theirs = (levels.values_of(range(levels.size)) for levels in each)
    if ours != theirs and not all(map(are_ascending_numbers, (ours, theirs))):
        raise ValueError(
            f"An ordinal column of {name} has the levels {ours!r:.80} on one rank and "
            f"{theirs!r:.80} on another. List them in ordinal."
        )
    return Numbering(ours if ours == theirs else sorted({*ours, *theirs}))


def _id_table(group: Group, ids: Any, n_rows: int, end: int) -> IdTable:
    table = (
        IdTable(np.arange(end - n_rows, end), n_rows) if ids is None else checked_ids(ids, n_rows)
    )
    own = table.ascending
    assert own is not None
    spans = [s for s in group.gather((own[0], own[-1], ids is None) if n_rows else None) if s]
    if len({counted for _, _, counted in spans}) > 1:
        raise ValueError("ids is given on some ranks and None on others. Give it on all, or none.")
    spans.sort()
    if any(before[1] >= after[0] for before, after in pairwise(spans)):
        _require_distinct(group, own)
    return table


def _require_distinct(group: Group, ids: Ids) -> None:
    """Each id goes to the rank that its hash names, so that no rank holds more than its share."""
    step, received = max((1 << 23) // group.size, 1), [ids[:0]]
    for first in range(0, group.most(len(ids)), step):
        some = ids[first : first + step]
        hashes = (some.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
        places = by_rank(hashes.astype(np.int64) % group.size, group.size)
        received += group.exchange([some[part] for part in places])
    ordered = np.sort(np.concatenate(received))
    if (repeated := ordered[1:][ordered[1:] == ordered[:-1]]).size:
        raise ValueError(f"ids has {repeated[0]} on more than one rank, but ids must be distinct.")


def by_rank(ranks: Ids, size: int) -> list[Ids]:
    """Return the places in `ranks` that name each rank."""
    order = np.argsort(ranks.astype(np.min_scalar_type(size)), kind="stable")
    return np.split(order, np.bincount(ranks, minlength=size).cumsum()[:-1])
