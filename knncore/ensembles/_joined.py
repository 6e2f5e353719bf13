"""Several spaces as one."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import accumulate
from types import MappingProxyType
from typing import Any

import numpy as np

from .._base.arguments import require_memory
from .._base.pickling import require_readable, stamped
from .._base.progress import share_of
from .._base.types import Floats, Ids, Report
from .._items.frames import as_list
from .._items.sparse_counts import SparseCounts, added, assembled, from_matrix, owners_of
from .._items.targets import as_weights
from .._measures.metric import Metric
from ._axes import Axis
from ._records import Groups, Records
from ._space import Part, Space, likenesses_of

_MOST_CELLS = 2**31 - 1  # A cell's number is one of SparseCounts's bins.


class Joined(Space):
    """Several spaces as one, with the methods of a `Space`. Each counts all of the records.

    Its cells are those of each space in turn, so its `shape` has one axis. The similarity is the
    weighted mean of the spaces' own. `Histograms.dropped` is the most that any of them left out.

    Parameters
    ----------
    spaces : sequence of Space
        They may share features. A `Joined` among them stands for its own spaces.
    weights : a positive number for each space, default equal

    Examples
    --------
    >>> low_or_high = ensembles.Regular(2, 0, 2)
    >>> both = ensembles.Joined([ensembles.Space({name: low_or_high}) for name in "xy"], [3, 1])
    >>> found = both.encode({"x": [0, 0], "y": [0, 1]}, ["a", "b"])
    >>> found.counts
    array([[1., 0., 1., 0.],
           [1., 0., 0., 1.]])
    >>> both.describe(3), both.similarity(found).round(2)[0].tolist()
    ('y 1 to 2', [1.0, 0.75])
    """

    def __init__(self, spaces: Sequence[Space], weights: Any = None) -> None:
        listed = as_list("spaces", spaces)
        if not listed or not all(isinstance(space, Space) for space in listed):
            raise TypeError(f"spaces is {spaces!r:.80}, but must be a list of at least one Space.")
        given = as_weights("weights", 1 if weights is None else weights, len(listed))
        if not given.all():
            raise ValueError("weights has a 0, but must be positive. Leave that space out.")
        parts: list[tuple[Space, float]] = []
        for space, weight in zip(listed, given.tolist(), strict=True):
            if isinstance(space, Joined):
                parts += zip(space.spaces, [weight * own for own in space.weights], strict=True)
            else:
                parts.append((space, weight))
        self._spaces, self._weights = zip(*parts, strict=True)
        self._starts = tuple(accumulate((space.n_cells for space in self._spaces), initial=0))
        if self._starts[-1] > _MOST_CELLS:
            raise ValueError(f"The spaces have over {_MOST_CELLS:,} cells. Use fewer bins.")

    @property
    def spaces(self) -> tuple[Space, ...]:
        """The spaces, in the order of their cells."""
        return self._spaces

    @property
    def weights(self) -> tuple[float, ...]:
        """Each space's share of the similarity."""
        return tuple(weight / sum(self._weights) for weight in self._weights)

    @property
    def axes(self) -> Mapping[Hashable, Axis]:
        """Each feature's axis in the first space that has it."""
        axes: dict[Hashable, Axis] = {}
        for space in self._spaces:
            axes |= {name: axis for name, axis in space.axes.items() if name not in axes}
        return MappingProxyType(axes)

    @property
    def missing(self) -> str:
        """What a record with a missing value gets, or "mixed" if the spaces differ in that."""
        policies = {space.missing for space in self._spaces}
        return policies.pop() if len(policies) == 1 else "mixed"

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells in all spaces."""
        return self._starts[-1:]

    def metric(self, power: float = 1.0, *, larger_is_nearer: bool = False) -> Metric:
        """Return one less the `similarity`, or else that itself. It makes sparse counts dense."""
        parts = [(likenesses_of(s), w) for s, w in zip(self._spaces, self.weights, strict=True)]
        name = "joined_similarity" if larger_is_nearer else "joined_histograms"
        return Metric(name, parts=parts, power=power)

    def describe(self, cell: int | Sequence[int], *, digits: int | None = None) -> str:
        """Say what a column of the counts means, or the bins that `locate` gave a record."""
        ends = list(accumulate(len(space.shape) for space in self._spaces))
        if np.shape(cell) == (ends[-1],):
            each = zip(self.spaces, np.split(np.asarray(cell), ends[:-1]), strict=True)
            return "; ".join(space.describe(bins.tolist(), digits=digits) for space, bins in each)
        (number,) = self._bins_of(cell)
        place = int(np.searchsorted(self._starts, number, "right")) - 1
        return self.spaces[place].describe(number - self._starts[place], digits=digits)

    def __repr__(self) -> str:
        return f"Joined({list(self._spaces)!r}{self._shown_weights()})"

    def __str__(self) -> str:
        lines = "".join(f"{space},\n" for space in self._spaces).splitlines()
        return "\n    ".join(["Joined([", *lines]) + f"\n]{self._shown_weights()})"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(spaces=list(self._spaces), weights=list(self._weights))

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        Joined.__init__(self, state["spaces"], state["weights"])

    def _shown_weights(self) -> str:
        return f", weights={list(self._weights)}" if set(self._weights) != {1} else ""

    def _cells(self) -> list[Any]:
        return [space._cells() for space in self._spaces]

    def _own_records(self, records: Records) -> Iterator[tuple[Space, Records]]:
        columns = dict(zip(self.axes, records.table.columns, strict=True))
        for space in self._spaces:
            table = records.table._replace(columns=[columns[name] for name in space.axes])
            yield space, records._replace(table=table)

    def _located(self, records: Records, threads: int | None) -> Ids:
        return np.hstack([s._located(own, threads) for s, own in self._own_records(records)])

    def _counted(
        self, records: Records, groups: Groups, sparse: bool, threads: int | None, report: Report
    ) -> tuple[Any, Floats]:
        n_groups, parts, dropped = len(groups.labels), [], np.zeros(len(groups.labels))
        if not sparse:
            require_memory("The counts", 16 * n_groups * self.n_cells, "Pass sparse=True.")
        for place, (space, own) in enumerate(self._own_records(records)):
            part = share_of(report, place, 1, len(self._spaces))
            counts, lost = space._counted(own, groups, sparse, threads, part)
            if sparse:
                cells = self._numbers(place, counts.bins)
                counts = assembled(self.shape, counts.offsets, cells, counts.values)
            parts.append(counts)
            dropped = np.maximum(dropped, lost)
        return added(parts, n_groups) if sparse else np.hstack(parts), dropped

    def _numbers(self, place: int, bins: Any) -> Any:
        cells = np.zeros((len(bins), 1), np.int32)
        for size, column in zip(self._spaces[place].shape, bins.T, strict=True):
            cells = cells * size + column[:, None]
        return cells + self._starts[place]

    def _parts(self, counts: SparseCounts) -> list[Part]:
        owners, cells, parts = owners_of(counts), counts.bins[:, 0], []
        for space, start, weight in zip(self._spaces, self._starts, self.weights, strict=False):
            own = (cells >= start) & (cells < start + space.n_cells)
            entries = owners[own], cells[own] - start, counts.values[own]
            parts.append(Part(space, from_matrix(space.shape, *entries, len(counts)), weight))
        return parts
