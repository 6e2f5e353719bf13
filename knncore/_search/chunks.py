"""Searches some consecutive rows of a larger array, as mapped files and Dask need."""

from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Ids, Neighbors, Report, Stored
from .._measures.metric import Metric, read_sample
from .._measures.statistics import Sample
from .planner import Planner
from .searcher import Queries, Searcher


class Chunk(NamedTuple):
    """Some rows of `data`, from the row `first` on."""

    rows: Any
    first: int

    @property
    def name(self) -> str:
        """What messages call it, since they count rows from its start."""
        return f"data[{self.first}:{self.first + self.rows.shape[0]}]"

    def sample(self, metric: Metric, threads: int | None) -> Sample:
        """Return the rows as a fitter takes them."""
        return read_sample(metric, self.name, self.rows, threads=threads)

    def nearest(
        self,
        planner: Planner,
        stored: Stored,
        queries: Stored,
        k: int,
        threads: int | None,
        ids: Ids | None = None,
        limits: float | Floats | None = None,
        report: Report = None,
    ) -> Neighbors:
        """Search the chunk's rows, read as `stored`. Without `ids`, they count from `first`."""
        searcher = Searcher.of(planner, stored, ids, len(queries), k, threads)
        found = searcher.nearest(Queries(queries), k, threads, report, limits)
        if ids is None:
            np.add(found.ids, self.first, out=found.ids, where=found.ids >= 0)
        return found
