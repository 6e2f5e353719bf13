"""Products and gaps of float64 matrices, for our own use. BLAS would ignore `threads`."""

import numpy as np

from .._base.types import Floats
from .._kernels.distances.kernel import Measure
from .._kernels.distances.matrix import fill_pairwise

DOT = Measure("inner_product")
EUCLIDEAN = Measure("euclidean")


def all_pairs(measure: Measure, a: Floats, b: Floats, threads: int | None) -> Floats:
    """Return `measure` for every pair of rows."""
    values = np.empty((len(a), len(b)))
    fill_pairwise(measure, np.ascontiguousarray(a), np.ascontiguousarray(b), values, threads, None)
    return values
