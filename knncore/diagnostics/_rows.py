"""Training rows, read and scaled as a predictor would."""

from numbers import Real
from typing import Any

import numpy as np

from .._base.arguments import checked_threads
from .._base.types import Normalize, RowsLike, Stored
from .._learning.scaling import learn_scaling
from .._measures.metric import MetricLike, as_metric, read_first
from .._search.planner import Planner
from .._search.searcher import Queries, Searcher


class TrainingRows:
    """Holds `rows`, and knows how to read and compare others like them."""

    def __init__(
        self, x: RowsLike, metric: MetricLike, normalize: Normalize, threads: int | None
    ) -> None:
        self.threads = checked_threads(threads)
        self._scaling = learn_scaling(normalize, as_metric(metric), "x", x)
        scaled = self._scaled("x", x)
        self.measure, self.rows = read_first(metric, "x", scaled, threads=self.threads)
        self.metric = self.measure.metric

    def read(self, name: str, others: RowsLike) -> tuple[Stored, bool]:
        """Return other rows, and whether there was a single one. New categories stay distinct."""
        return self.measure.admit(name, self._scaled(name, others), self.threads)[1:]

    def searcher(self, rows: Stored, n_queries: int, k: int) -> Searcher:
        """Return `rows`, made ready for so many queries."""
        return Searcher.of(Planner(self.measure, "auto"), rows, None, n_queries, k, self.threads)

    def _scaled(self, name: str, x: RowsLike) -> RowsLike:
        return x if self._scaling is None else self._scaling.apply(name, x)


def leaving_out_self(rows: Stored) -> Queries:
    """Return a searcher's own rows as queries, each of which is not its own neighbour."""
    return Queries(rows, None, np.arange(len(rows)))


def checked_level(level: Any) -> float:
    """Return a rate of false alarms."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level is {level!r:.80}, but must lie between 0 and 1, as 0.05 does.")
    return float(level)
