"""Rows on a common scale, and the way from weights on that scale back to a Metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Mask, Matrix
from ..._items.numbers import slices_of
from ..._measures.all_pairs import DOT, all_pairs
from ..._measures.families.gower import spans_of
from ..._measures.measure import Measure
from ..._measures.metric import Metric, with_params

_POWERS = {"euclidean": 2, "manhattan": 1, "gower": 1}
_SCALES = 1e-40, 1e40  # Within these, any learned weight is one that a Metric takes.
_FARTHEST = 1e9  # From a column's median, in units of its scale. Squares then fit in float32.
_SAMPLE = 4096


def power_of(metric: Metric) -> int:
    """Return the power of a difference that is weighed. Refuse a measure that cannot learn."""
    params, power = metric.params, _POWERS.get(metric.name)
    if metric.name == "minkowski" and params["p"] in (1, 2) and params["w"] is None:
        power = int(params["p"])
    if power is None or any(params.get(key) is not None for key in ("period", "cell", "text")):
        raise ValueError(
            f"{metric!r:.80} cannot learn. learn= needs plain 'euclidean' or 'manhattan' for rows "
            "of numbers, or 'gower' for a table without text=."
        )
    return power


@dataclass(frozen=True, eq=False)
class Features:
    """The columns of some rows. Each has a factor, which multiplies its differences."""

    measure: Measure  # As the user gave it.
    power: int
    given: Floats  # Its factors.
    is_category: Mask
    centres: Floats
    scales: Floats  # The usual size of a difference; 0 for a column that is left out.

    @staticmethod
    def of(measure: Measure, rows: Matrix) -> "Features":
        """Survey the rows."""
        metric, width = measure.metric, rows.shape[1]
        given, is_category = np.ones(width), np.zeros(width, bool)
        if metric.name == "gower":
            spans = spans_of(width, metric.params["ranges"])
            given, is_category = np.array(metric.params["weights"] or given) / abs(spans), spans < 0
        centres, scales = np.transpose([_centre_and_scale(column) for column in rows.T])
        scales = np.where(is_category, scales > 0, scales) * (given > 0)
        if (is_odd := (scales > 0) & ((scales < _SCALES[0]) | (scales > _SCALES[1]))).any():
            raise ValueError(
                f"Column {is_odd.argmax()} of x varies by about {scales[is_odd][0]:.1g}, but "
                f"learn= takes scales from {_SCALES[0]} to {_SCALES[1]}. Rescale it."
            )
        centres[is_category] = 0
        return Features(measure, power_of(metric), given, is_category, centres, scales)

    @property
    def varying(self) -> Any:
        """The places of the columns that count."""
        return np.flatnonzero(self.scales)

    def points(self, rows: Matrix) -> NDArray[np.float32]:
        """Return the columns that count, on their common scale."""
        varying = self.varying
        points = np.empty((len(rows), len(varying)), np.float32)
        for some in slices_of(rows):
            scaled = (rows[some][:, varying] - self.centres[varying]) / self.scales[varying]
            points[some] = np.clip(scaled, -_FARTHEST, _FARTHEST)
        return points

    def metric_of(self, factors: Floats) -> Metric:
        """Return the measure with these factors: one for each column, or a matrix of them."""
        metric, columns = self.measure.metric, getattr(self.measure.kind, "columns", None)
        if factors.ndim == 2:
            products = all_pairs(DOT, factors.T, factors.T, 1)
            return Metric("mahalanobis", VI=products, columns=columns)
        if self.power == 2:
            variances = np.square(1 / np.where(factors > 0, factors, np.inf))
            return Metric("seuclidean", V=variances, columns=columns)
        if metric.name != "gower":
            return Metric("minkowski", p=1, w=factors, columns=columns)
        weights = factors * abs(spans_of(len(factors), metric.params["ranges"])).clip(max=1e101)
        return with_params(metric, weights=weights / weights.max())

    def in_own_units(self, factors: Floats) -> Floats:
        """Return the rows' factors, given those of the points."""
        whole = np.zeros((*factors.shape[:-1], len(self.scales)))
        whole[..., self.varying] = factors / self.scales[self.varying]
        return whole

    def shares(self, factors: Floats) -> Floats:
        """Return how much a usual difference in each column counts, as a share of all."""
        sizes = abs(factors * self.scales)
        sizes = np.sqrt(np.square(sizes).sum(axis=0)) if factors.ndim == 2 else sizes
        return np.asarray(sizes / (sizes.sum() or 1))


def _centre_and_scale(column: Any) -> tuple[float, float]:
    """Return the median, and a standard deviation that a few wild values do not decide."""
    known = column[~np.isnan(column)].astype(np.float64)
    if not len(known) or known.min() == known.max():
        return 0, 0
    sample = np.sort(known[:: len(known) // _SAMPLE + 1])
    centre, margin = sample[len(sample) // 2], len(sample) // 200
    low, high = sample[margin], sample[-1 - margin]
    offsets = (known.clip(low, high) if low < high else known) - centre
    unit = abs(offsets).max()
    quartiles = sample[3 * len(sample) // 4] - sample[len(sample) // 4]
    return centre, float(min((offsets / unit).std() * unit, 10 * quartiles or np.inf))
