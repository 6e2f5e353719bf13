"""The classes of one target, which can grow without touching the rows that are there."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.cached import cached
from .._base.types import Floats, Ids
from .._base.values import all_unwrapped
from .._items.labels import plain_values
from .._items.numbering import UNKNOWN, Numbering
from .._items.targets import as_weights, encode_labels, joined_labels, order_of_labels

_NONE = np.empty(0, np.int64)
_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


class _Tally(NamedTuple):
    labels: NDArray[Any] = np.empty(0)
    places: Ids = _NONE
    counts: Ids = _NONE


class _Change(NamedTuple):
    earlier: "_Change | None"
    new_labels: NDArray[Any]
    codes: Ids
    steps: Ids  # What each of those classes' counts gains.
    size: int  # Of this and the earlier ones.


@dataclass(frozen=True, eq=False)
class Classes:
    """Rows hold a code, which counts the classes in the order of their arrival.

    An update only notes its change. Changes are applied when they outweigh the classes or are read.
    """

    numbering: Numbering = field(default_factory=Numbering)
    _before: _Tally = field(default_factory=_Tally)
    _change: _Change | None = None

    @classmethod
    def of(cls, labels: NDArray[Any]) -> "Classes":
        """Return these sorted classes, with no rows."""
        tally = _Tally(labels, np.arange(len(labels)), np.zeros(len(labels), np.int64))
        return cls(Numbering(_keys(labels)), tally)

    @property
    def labels(self) -> NDArray[Any]:
        """Sorted."""
        return self._tally.labels

    @property
    def places(self) -> Ids:
        """In `labels`, by code."""
        return self._tally.places

    @property
    def counts(self) -> Ids:
        """The number of rows that weigh anything, by code."""
        return self._tally.counts

    def admit(self, labels: NDArray[Any]) -> tuple["Classes", Ids]:
        """Return the classes with any that are new, and each label's code."""
        distinct, which = encode_labels(labels)
        keys = _keys(distinct)
        numbering = self.numbering.extended(keys)
        codes = np.array([numbering.code_of(key) for key in keys], np.int64)
        if numbering is self.numbering:
            return self, codes[which]
        firsts = np.unique(codes, return_index=True)[1][self.numbering.size - numbering.size :]
        return self._changed(numbering, distinct[firsts], _NONE, _NONE), codes[which]

    def places_of(self, labels: NDArray[Any]) -> Ids:
        """Return each label's place in `labels`, or -1 if it is no class."""
        distinct, which = encode_labels(labels)
        codes = np.array([self.numbering.code_of(key) for key in _keys(distinct)], np.int64)
        return np.where(codes == UNKNOWN, -1, self.places[codes])[which]

    def counted(self, codes: Ids, steps: Ids) -> "Classes":
        """Return the classes after so many rows with each code have come, or gone if negative."""
        return self._changed(self.numbering, _NONE, codes, steps)

    def balancing_weights(self) -> Floats:
        """Return the weights, by code, that give each class the same total."""
        return np.asarray(self.counts.max(initial=1) / np.maximum(self.counts, 1))

    def weights_from(self, given: Mapping[Any, float], strict: bool) -> Floats:
        """Return the weights by code. If `strict`, refuse what looks like a misspelt label."""
        weights, labels = np.ones(self.numbering.size), all_unwrapped(list(given))
        checked = as_weights("class_weight", list(given.values()), len(given))
        codes = np.array([self.numbering.code_of(_key(label)) for label in labels], np.int64)
        known = codes != UNKNOWN
        if strict and not known.all() and known.sum() < len(weights):
            raise ValueError(
                f"class_weight has the label {labels[known.argmin()]!r:.80}, but the classes are "
                f"{self.labels!r:.80}."
            )
        weights[codes[known]] = checked[known]
        return weights

    def _changed(
        self, numbering: Numbering, new: NDArray[Any], codes: Ids, steps: Ids
    ) -> "Classes":
        before, earlier = (
            (self._tally, None) if "_tally" in vars(self) else (self._before, self._change)
        )
        size = 1 + len(new) + len(codes) + (earlier.size if earlier else 0)
        after = Classes(numbering, before, _Change(earlier, new, codes, steps, size))
        return Classes(numbering, after._tally) if size > numbering.size else after

    @cached
    def _tally(self) -> _Tally:
        (labels, places, old_counts), change, changes = self._before, self._change, []
        while change:
            changes.append(change)
            change = change.earlier
        counts = np.zeros(self.numbering.size, np.int64)
        counts[: len(old_counts)] = old_counts
        for change in changes:
            np.add.at(counts, change.codes, change.steps)
        if len(labels) < len(counts):
            labels = joined_labels(labels, *(change.new_labels for change in changes[::-1]))
            order, ranks = order_of_labels(labels), np.empty(len(labels), np.int64)
            ranks[order] = np.arange(len(labels))
            labels, places = labels[order], np.append(ranks[places], ranks[len(places) :])
        return _Tally(labels, places, counts)


def _keys(labels: NDArray[Any]) -> list[Any]:
    return list(map(_key, labels)) if labels.dtype.kind in "OMm" else labels.tolist()


def _key(label: Any) -> Any:
    """Equal times are one class, whatever their type, unit and zone. No zone means UTC."""
    if not isinstance(label, _TIMES):
        return label
    if getattr(time := plain_values([label])[0], "tzinfo", None) is None:
        return time
    return time.astimezone(datetime.timezone.utc).replace(tzinfo=None)
