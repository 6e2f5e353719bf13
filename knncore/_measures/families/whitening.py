"""Euclidean distance in units of the data's spread: seuclidean and mahalanobis."""

import math
from typing import Any

import numpy as np

from ..._base.arguments import require_memory
from ..._base.types import Floats
from ..._items.kinds.numbers import Numbers
from ..._items.rows import ValueRange, require_within
from ..._kernels.distances.kernel import Kernel
from ..all_pairs import DOT, all_pairs
from ..measure import Geometry, Measure
from ..statistics import ExactSums, Extremes, Fitter, Sample, sum_offsets, sum_products, sum_squares
from .common import LARGEST_TO_ADD, for_each_column, range_of_products

_EPSILON = np.finfo(np.float64).eps


def seuclidean(width: int, V: tuple[float, ...], columns: Any) -> Measure:
    """Scale each column by one over its standard deviation."""
    variances = for_each_column("V", V, width)
    scales = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
    value_range = ValueRange("seuclidean", largest=LARGEST_TO_ADD / max(scales.max(), 1))
    geometry = Geometry("scaled", factors=scales)
    return Measure(Kernel("seuclidean", weights=scales, cost=1.5), value_range, geometry, geometry)


def mahalanobis(width: int, VI: Floats, columns: Any) -> Measure:
    """Whiten by a factor of VI."""
    if len(VI) != width:
        raise ValueError(f"VI has shape {VI.shape}, but the rows have {width} columns.")
    factors = factors_of(VI)
    padded = np.pad(factors.T, ((0, 0), (0, -len(factors) % 8)))
    kernel = Kernel("mahalanobis", padded.shape[1], weights=padded, cost=2 + len(factors))
    value_range = ValueRange("mahalanobis", largest=LARGEST_TO_ADD / max(np.abs(factors).sum(), 1))
    geometry = Geometry("mixed", factors=factors)
    return Measure(kernel, value_range, geometry, geometry)


def factors_of(matrix: Floats) -> Floats:
    """Return F such that F'F is the matrix, with a row for each unit of its rank.

    This is Cholesky's method with pivots. LAPACK's bits differ from one machine to the next, and
    they would reach every distance.
    """
    diagonal = np.abs(matrix.diagonal())
    scales = np.ldexp(1.0, np.frexp(np.where(diagonal > 0, diagonal, diagonal.max()))[1] // 2)
    rest = (matrix / 2 + matrix.T / 2) / scales / scales[:, None]
    factors, left = np.zeros(matrix.shape), rest.diagonal().copy()
    rank = 0
    while rank < len(rest) and left.max() > 8 * len(rest) * _EPSILON:
        pivot = int(left.argmax())
        explained = all_pairs(DOT, factors[pivot : pivot + 1], factors, 1)[0]
        factors[:, rank] = np.where(left > -np.inf, rest[pivot] - explained, 0) / math.sqrt(
            left[pivot]
        )
        left -= np.square(factors[:, rank])
        left[pivot], rank = -np.inf, rank + 1
    if rank < len(rest) and np.abs(rest - all_pairs(DOT, factors, factors, 1)).max() > 1e-6:
        raise ValueError(
            "VI is not positive semidefinite, so it defines no distance. It should be the inverse "
            "of a covariance matrix; leave it out to learn it from the data."
        )
    return np.ascontiguousarray(factors[:, :rank].T * scales)


def _survey(sample: Sample) -> Extremes:
    value_range = range_of_products("learning the spread")._replace(smallest=0)
    require_within(sample.name, sample.rows, value_range, sample.threads)
    return Extremes.of(sample.rows)


def _survey_for_products(sample: Sample) -> Extremes:
    size = 160 * sample.rows.shape[1] ** 2
    require_memory("Learning VI", size, "Use seuclidean, or fewer columns.")
    return _survey(sample)


def _variances(
    name: str, kind: Numbers, extremes: Extremes, _: ExactSums, squares: ExactSums, /, **__: Any
) -> dict[str, Any]:
    _require_spread(name, extremes, "V")
    variances = squares.value / (extremes.n_rows - 1) * np.square(extremes.unit)
    return {"V": variances, "columns": kind.columns}


def _precision(
    name: str, kind: Numbers, extremes: Extremes, _: ExactSums, products: ExactSums, /, **__: Any
) -> dict[str, Any]:
    """Return the inverse of the covariance, or its pseudo-inverse."""
    _require_spread(name, extremes, "VI")
    width, unit = kind.width, extremes.unit
    covariance = products.value / (extremes.n_rows - 1) * unit * unit[:, None]
    # The rank is judged on correlations, or a column in small units would count as constant.
    varying = np.flatnonzero(covariance.diagonal())
    block, scales = np.ix_(varying, varying), np.sqrt(covariance.diagonal()[varying])
    values, axes = np.linalg.eigh(covariance[block] / scales / scales[:, None])
    kept = values > 4 * width * _EPSILON * values.max(initial=0)
    root = axes[:, kept] / np.sqrt(values[kept]) / scales[:, None]
    if not kept.all():
        flat = np.linalg.qr(axes[:, ~kept] / scales[:, None])[0]
        root -= flat @ (flat.T @ root)
    precision = np.zeros((width, width))
    precision[block] = root @ root.T
    return {"VI": precision, "columns": kind.columns}


VARIANCES = Fitter((_survey, sum_offsets, sum_squares), _variances)
PRECISION = Fitter((_survey_for_products, sum_offsets, sum_products), _precision)


def seuclidean_axioms(V: tuple[float, ...] | None, columns: Any) -> str:
    """Return those that hold with these variances."""
    return "NST" + "I" * (V is None or min(V) > 0)


def mahalanobis_axioms(VI: Floats | None, columns: Any) -> str:
    """Return those that hold with this matrix."""
    return "NST" + "I" * (VI is None or len(factors_of(VI)) == len(VI))


def _require_spread(name: str, extremes: Extremes, parameter: str) -> None:
    if extremes.n_rows < 2:
        raise ValueError(
            f"{parameter} is learned from at least 2 rows, but {name} gives {extremes.n_rows}. "
            f"Pass {parameter}, or use metric.fit(rows) first."
        )
    spans = extremes.greatest - extremes.least
    if (tiny := (spans > 0) & (spans < 1e-140)).any():
        raise ValueError(
            f"Column {tiny.argmax()} of {name} varies by less than 1e-140, so its variance "
            "underflows float64. Rescale the values."
        )
