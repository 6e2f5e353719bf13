"""Searches some consecutive rows of a larger array, as mapped files and Dask's chunks need."""

from typing import Any, NamedTuple

import numpy as np

from .._base.types import Floats, Ids, Neighbors, Report, RowsLike
from .._kernels.search.find import find
from .._kernels.search.source import Source
from .._measures.metric import Metric, scheme_for
from .._measures.statistics import Sample
from .planner import Planner


class Piece(NamedTuple):
    """Some rows of `data`, from the row `first` on."""

    rows: Any
    first: int

    @property
    def name(self) -> str:
        """What messages call it, since they count rows from its start."""
        return f"data[{self.first}:{self.first + self.rows.shape[0]}]"

    def sample(self, metric: Metric, threads: int | None) -> Sample:
        """Return the rows as a fitter takes them."""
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
        structure = planner.build(rows, ids, len(asked), min(k, len(rows)), threads)
        sources = [Source(rows, ids, structure)]
        found = find(planner.recipe.kernel, sources, asked, None, k, limits, threads, report)
        if ids is None:
            np.add(found[1], self.first, out=found[1], where=found[1] >= 0)
        return Neighbors(*found[:2])
