"""Searches a mapped file or a large view a chunk at a time, so that memory follows the chunk."""

import mmap
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import checked_k, choice, require_room_for_nearest
from .._base.progress import share_of, with_progress
from .._base.types import Neighbors, Progress, Report, RowsLike, only_row
from .._items.ids import checked_ids
from .._items.kinds.kind import Kind
from .._items.meanings import in_order
from .._items.numbers import storage_type
from .._items.views import is_large_view
from .._measures.metric import Metric, checked_limit, definition_of, fitter_of, measure_of
from .chunks import Chunk
from .merge import joined
from .planner import CHOICES, Planner

_BYTES_PER_CHUNK = 1 << 26
_BYTES_BESIDE_A_ROW = 32  # While a screen or a tree is built.


class MappedRows:
    """An array that is too large to be read at once."""

    def __init__(self, array: NDArray[Any], pages: mmap.mmap | None, step: int) -> None:
        self._array = array
        self._pages = pages  # None unless they can be given back without loss.
        self._step = step

    @classmethod
    def of(cls, data: Any) -> "MappedRows | None":
        """Return None for any other data."""
        owner, is_shared = data, False
        while isinstance(owner, np.ndarray | memoryview):
            is_shared |= getattr(owner, "mode", None) in ("r", "r+", "w+")
            owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
        is_mapped = isinstance(owner, mmap.mmap) and isinstance(data, np.ndarray) and data.ndim
        if not (is_mapped or is_large_view(data)):
            return None
        item = max(data.itemsize, np.dtype(storage_type(data.dtype)).itemsize)
        step = max(_BYTES_PER_CHUNK // (data[:1].size * item + _BYTES_BESIDE_A_ROW), 1)
        return (
            cls(data, owner if is_mapped and is_shared else None, step)
            if len(data) > step
            else None
        )

    def search(
        self,
        queries: RowsLike,
        k: int,
        metric: Metric,
        algorithm: str,
        ids: ArrayLike | None,
        max_distance: ArrayLike | None,
        threads: int | None,
        progress: Progress,
    ) -> Neighbors:
        """Do what `knncore.search` does. The arguments are checked before the file is read."""
        n_rows, kind = len(self._array), Chunk(self._array[:1], 0).sample(metric, threads).kind
        choice("algorithm", algorithm, CHOICES)
        queries = list(queries) if isinstance(queries, Iterator) else queries
        queries = in_order(queries, definition_of(metric).meanings, kind)
        kind, asked, single = kind.admit("queries", queries)
        k = checked_k(k, n_rows)
        require_room_for_nearest(len(asked), k)
        limit = checked_limit(metric, max_distance, len(asked))
        given = None if ids is None else checked_ids(ids, n_rows).ids

        def work(report: Report) -> Neighbors:
            fitted, report = self._fitted(metric, kind, threads, report)
            measure, best = measure_of(fitted, kind), None
            measure.require_usable("queries", asked, threads)
            planner = Planner(measure, algorithm)
            for chunk, part in self._chunks(report):
                # Each chunk numbers its new categories after those of the queries.
                rows = measure.admit(chunk.name, chunk.rows, threads)[1]
                own = None if given is None else given[chunk.first :][: len(rows)]
                # A chunk needs to beat only the k-th neighbour so far.
                limits = limit if best is None else best.distances[:, -1].copy()
                if best is not None and limit is not None:
                    limits = np.where(best.ids[:, -1] < 0, limit, best.distances[:, -1])
                found = chunk.nearest(planner, rows, asked, k, threads, own, limits, part)
                largest = metric.larger_is_nearer
                best = found if best is None else joined([best, found], largest, threads)
            assert best is not None
            return best

        found = with_progress(progress, len(asked), "query", work)
        return only_row(found) if single else found

    def _fitted(
        self, metric: Metric, kind: Kind, threads: int | None, report: Report
    ) -> tuple[Metric, Report]:
        """Return the measure with what it learns from all rows, and the report for what is left."""
        if not (fitter := fitter_of(metric, "data", kind)):
            return metric, report
        n_passes = len(fitter.passes) + 1
        reports = (share_of(report, done, 1, n_passes) for done in range(n_passes))

        def make_pass(*step: Any) -> Any:
            samples = (chunk.sample(metric, threads) for chunk, _ in self._chunks(next(reports)))
            return reduce(add, (sample.summary(*step) for sample in samples))

        return fitter.learn(make_pass), next(reports)

    def _chunks(self, report: Report) -> Iterator[tuple[Chunk, Report]]:
        for first in range(0, len(self._array), self._step):
            rows = self._array[first : first + self._step]
            part = share_of(report, first, len(rows), len(self._array))
            yield Chunk(rows, first), part
            if part:
                part(1)
            if sys.platform != "win32" and self._pages is not None:
                # Or schedulers would count the pages that we are done with against the job.
                with suppress(OSError):  # Locked pages stay.
                    self._pages.madvise(mmap.MADV_DONTNEED)
