"""The result of encoding: a histogram for each group."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import require_memory
from .._labels import plain_values
from .._pickling import require_readable, stamped
from .._sparse_counts import SparseCounts, added
from .._targets import as_labels, encode_labels
from .._types import Floats, Ids

if TYPE_CHECKING:
    from ._space import Space


@dataclass(frozen=True, eq=False)
class Histograms:
    """A joint histogram for each group of records. ``+`` and `sum` add those of equal groups.

    The groups of a sum are sorted if those of both sides are. Otherwise the left's come first.

    Attributes
    ----------
    counts : ndarray of float64, shape (n_groups, n_cells), or SparseCounts
        Cells are in C order of the space's axes.
    groups : ndarray of shape (n_groups,)
    dropped : ndarray of float64, shape (n_groups,)
        The weight of the records that ``missing="drop"`` left out.
    space : Space

    Examples
    --------
    >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
    >>> both = space.encode([0, 1], ["b", "c"]) + space.encode([1, 1], ["a", "b"])
    >>> both.groups.tolist(), both.counts.tolist()
    (['a', 'b', 'c'], [[0.0, 1.0], [1.0, 1.0], [0.0, 1.0]])
    """

    counts: Any
    groups: NDArray[Any]
    dropped: Floats
    space: "Space"

    def __len__(self) -> int:
        return len(self.groups)

    def __add__(self, other: "Histograms") -> "Histograms":
        if not isinstance(other, Histograms):
            return NotImplemented
        if other.space != self.space:
            raise ValueError("Histograms of different spaces cannot be added.")
        groups, rows = _aligned(self.groups, other.groups)
        dropped = np.bincount(
            np.concatenate(rows), np.append(self.dropped, other.dropped), len(groups)
        ).astype(np.float64)
        parts = [self.counts, other.counts]
        if all(isinstance(part, SparseCounts) for part in parts):
            return Histograms(added(parts, len(groups), rows), groups, dropped, self.space)
        require_memory("The sum", 8 * len(groups) * self.space.n_cells, "Encode with sparse=True.")
        counts = np.zeros((len(groups), self.space.n_cells))
        for places, part in zip(rows, parts, strict=True):
            counts[places] += part.toarray() if isinstance(part, SparseCounts) else part
        return Histograms(counts, groups, dropped, self.space)

    def __radd__(self, start: int) -> "Histograms":
        return self if isinstance(start, int) and start == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Histograms of {len(self):,} groups x {self.space.n_cells:,} cells>"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(**{field.name: getattr(self, field.name) for field in fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        vars(self).update({field.name: state[field.name] for field in fields(self)})


def _aligned(left: NDArray[Any], right: NDArray[Any]) -> tuple[NDArray[Any], list[Ids]]:
    """Return the labels of both, and where each side's groups lie among them."""
    if left.dtype.kind == right.dtype.kind != "O" or not (len(left) and len(right)):
        both = np.concatenate([side for side in (left, right) if len(side)] or [left])
    else:
        # NumPy would turn numbers beside text into text.
        both = as_labels(plain_values([*left, *right]), len(left) + len(right))
    labels, places = encode_labels(both)
    if any((np.diff(side) < 0).any() for side in np.split(places, [len(left)])):
        order = np.unique(places, return_index=True)[1].argsort()
        labels, places = labels[order], order.argsort()[places]
    return labels, np.split(places, [len(left)])
