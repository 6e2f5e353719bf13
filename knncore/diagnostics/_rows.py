"""Training rows, read and scaled as a predictor would, and the searches among them."""

from numbers import Real
from typing import Any

import numpy as np

from .._base.arguments import checked_threads
from .._base.types import Floats, Ids, Normalize, Report, RowsLike, Stored
from .._kernels.search.find import find
from .._kernels.search.source import Source
from .._learning.scaling import learn_scaling
from .._measures.metric import MetricLike, as_metric, scheme_for
from .._search.planner import Planner
from .._search.searcher import require_room_for_nearest


class TrainingRows:
    """Holds `rows`, and knows how to read and compare others like them."""

    def __init__(
        self, x: RowsLike, metric: MetricLike, normalize: Normalize, threads: int | None
    ) -> None:
        self.threads = checked_threads(threads)
        self._scaling = learn_scaling(normalize, as_metric(metric), "x", x)
        scaled = self._scaled("x", x)
        self.metric, self.scheme, self.rows = scheme_for(metric, "x", scaled, threads=self.threads)
        self._planner = Planner(self.metric, self.scheme, "auto")

    def read(self, name: str, others: RowsLike) -> tuple[Stored, bool]:
        """Return other rows, and whether there was a single one. New categories stay distinct."""
        others = self._scaled(name, others)
        single = self.scheme.read(name, others, self.threads)[1]
        return self.scheme.admit(name, others, self.threads)[1], single

    def source(self, rows: Stored, n_queries: int, k: int) -> Source:
        """Return `rows`, made ready for so many queries."""
        return Source(rows, None, self._planner.build(rows, None, n_queries, k, self.threads))

    def nearest(
        self, source: Source, queries: Stored, k: int, report: Report, are_own: bool = False
    ) -> tuple[Floats, Ids]:
        """Search the source. If the queries `are_own`, its first rows, each leaves itself out."""
        require_room_for_nearest(len(queries), k)
        own_ids, kernel = np.arange(len(queries)) if are_own else None, self.scheme.recipe.kernel
        return find(kernel, [source], queries, None, k, None, self.threads, report, own_ids)[:2]

    def _scaled(self, name: str, x: RowsLike) -> RowsLike:
        return x if self._scaling is None else self._scaling.apply(name, x)


def checked_level(level: Any) -> float:
    """Return a rate of false alarms."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level is {level!r:.80}, but must lie between 0 and 1, as 0.05 does.")
    return float(level)
