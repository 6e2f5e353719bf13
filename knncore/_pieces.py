"""Searches an array a piece at a time, so that memory follows the piece and not the array."""

import mmap
from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._kernels.merge import merge_parts
from ._kernels.search import find
from ._kernels.source import Source
from ._metric import Metric, scheme_for, taught
from ._numbers import storage_type
from ._plan import Planner
from ._progress import share_of
from ._summaries import Sample
from ._types import Floats, Ids, Neighbors, Report, RowsLike

_BYTES_PER_PIECE = 1 << 26
_BYTES_BESIDE_A_ROW = 32  # While a screen or a tree is built.


class Piece(NamedTuple):
    """Some rows of `data`, from the row `first` on."""

    rows: Any
    first: int

    @property
    def name(self) -> str:
        """What messages call it, since they count rows from its start."""
        return f"data[{self.first}:{self.first + self.rows.shape[0]}]"

    def sample(self, metric: Metric, threads: int | None) -> Sample:
        """Return the rows as a lesson takes them."""
        kind, rows = metric._definition.start(self.name, self.rows, threads=threads)
        return Sample(self.name, kind, rows, threads)

    def nearest(
        self,
        metric: Metric,
        algorithm: str,
        queries: tuple[str, RowsLike],
        k: int,
        threads: int | None,
        ids: Ids | None = None,
        limits: Floats | None = None,
        report: Report = None,
    ) -> Neighbors:
        """Return padded matrices. The metric is fitted, and the queries come after their name."""
        _, scheme, rows = scheme_for(metric, self.name, self.rows, threads=threads)
        planner, (asked, _) = Planner(metric, scheme, algorithm), scheme.read(*queries, threads)
        finder = planner.build(rows, ids, len(asked), min(k, len(rows)), threads)
        sources = [Source(rows, ids, finder)]
        found = find(planner.recipe.kernel, sources, asked, None, k, limits, threads, report)
        if ids is None:
            np.add(found[1], self.first, out=found[1], where=found[1] >= 0)
        return Neighbors(*found[:2])


class MappedRows:
    """A memory-mapped array that is too large to be read at once."""

    def __init__(self, array: NDArray[Any], pages: mmap.mmap | None, step: int) -> None:
        self.array = array
        self._pages = pages  # None unless they can be given back without loss.
        self._step = step

    @classmethod
    def of(cls, data: Any) -> "MappedRows | None":
        """Return None for any other data."""
        owner, is_shared = data, False
        while isinstance(owner, np.ndarray | memoryview):
            is_shared |= getattr(owner, "mode", None) in ("r", "r+", "w+")
            owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
        if not (isinstance(owner, mmap.mmap) and isinstance(data, np.ndarray) and data.ndim):
            return None
        item = max(data.itemsize, np.dtype(storage_type(data.dtype)).itemsize)
        step = max(_BYTES_PER_PIECE // (data[:1].size * item + _BYTES_BESIDE_A_ROW), 1)
        return cls(data, owner if is_shared else None, step) if len(data) > step else None

    def __iter__(self) -> Iterator[Piece]:
        for first in range(0, len(self.array), self._step):
            yield Piece(self.array[first : first + self._step], first)
            if self._pages is not None:
                # Or schedulers would count the pages that we are done with against the job.
                self._pages.madvise(mmap.MADV_DONTNEED)

    def fit(self, metric: Metric, threads: int | None) -> Metric:
        """Return the measure with what it learns from all rows."""
        kind = Piece(self.array[:1], 0).sample(metric, threads).kind

        def make_pass(*step: Any) -> Any:
            return reduce(add, (piece.sample(metric, threads).summary(*step) for piece in self))

        if lesson := metric._definition.lesson("data", kind):
            return taught(metric, "data", kind, *lesson.totals(make_pass))
        return metric

    def nearest(
        self,
        metric: Metric,
        algorithm: str,
        queries: RowsLike,
        k: int,
        ids: Ids | None,
        threads: int | None,
        report: Report,
    ) -> Neighbors:
        """Search all pieces. Each needs to beat only the k-th neighbour so far."""
        best, named = None, ("queries", queries)
        for piece in self:
            size = len(piece.rows)
            own = None if ids is None else ids[piece.first :][:size]
            limits = None if best is None else best.distances[:, -1].copy()
            part = share_of(report, piece.first, size, len(self.array))
            found = piece.nearest(metric, algorithm, named, k, threads, own, limits, part)
            best = found if best is None else joined([best, found], metric, threads)
            if part:
                part(1)
        assert best is not None
        return best


def joined(parts: list[Neighbors], metric: Metric, threads: int | None) -> Neighbors:
    """Merge our own results, which have one shape and need no checks."""
    k = parts[0].ids.shape[1]
    return Neighbors(*merge_parts(parts, k, metric.larger_is_nearer, threads, None)[:2])
