"""The classes of one target, which can grow without touching the rows that are there."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._targets import as_weights, encode_labels, joined_labels
from .._types import Floats, Ids


@dataclass(frozen=True, eq=False)
class Classes:
    """Rows hold a code, which counts the classes in the order of their arrival."""

    labels: NDArray[Any] = field(default_factory=lambda: np.empty(0))  # Sorted.
    places: Ids = field(default_factory=lambda: np.empty(0, np.int64))  # In `labels`, by code.
    counts: Ids = field(default_factory=lambda: np.empty(0, np.int64))  # Of rows, by code.
    codes: Mapping[Any, int] = field(default_factory=dict)

    @classmethod
    def of(cls, labels: NDArray[Any]) -> "Classes":
        """Return these sorted classes, with no rows."""
        codes = {label: code for code, label in enumerate(labels)}
        return cls(labels, np.arange(len(labels)), np.zeros(len(labels), np.int64), codes)

    def admit(self, labels: NDArray[Any]) -> tuple["Classes", Ids]:
        """Return the classes with any that are new, and each label's code."""
        distinct, which = encode_labels(labels)
        if distinct.dtype.kind in "mM" and self.labels.dtype.kind == distinct.dtype.kind:
            same_unit = distinct.astype(self.labels.dtype)  # Another unit may hash otherwise.
            distinct = same_unit if (same_unit == distinct).all() else distinct
        after = self
        if (is_new := np.array([label not in self.codes for label in distinct], bool)).any():
            by_code = joined_labels(self.labels[self.places], distinct[is_new])
            counts = np.append(self.counts, np.zeros(is_new.sum(), np.int64))
            codes = {label: code for code, label in enumerate(by_code)}
            after = Classes(*encode_labels(by_code), counts, codes)
        return after, np.array([after.codes[label] for label in distinct], np.int64)[which]

    def counted(self, codes: Ids, step: int) -> "Classes":
        """Return the classes after rows with these codes have come (1) or gone (-1)."""
        change = step * np.bincount(codes, minlength=len(self.counts))
        return replace(self, counts=self.counts + change)

    def balancing_weights(self) -> Floats:
        """Return the weights, by code, that give each class the same total."""
        return np.asarray(self.counts.max(initial=1) / np.maximum(self.counts, 1))

    def weights_from(self, given: Mapping[Any, float], strict: bool) -> Floats:
        """Return the weights by code. If `strict`, refuse what looks like a misspelt label."""
        weights = np.ones(len(self.counts))
        checked = as_weights("class_weight", list(given.values()), len(given))
        unknown = [label for label in given if label not in self.codes]
        if strict and unknown and len(given) - len(unknown) < len(weights):
            raise ValueError(
                f"class_weight has the label {unknown[0]!r}, but the classes are {self.labels!r}."
            )
        for label, weight in zip(given, checked, strict=True):
            if label in self.codes:
                weights[self.codes[label]] = weight
        return weights
