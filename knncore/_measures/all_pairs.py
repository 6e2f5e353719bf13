"""Products and gaps of matrices, in float64, for our own use. BLAS would ignore `threads`."""

import numpy as np

from .._base.types import Floats, Matrix
from .._kernels.distances.kernel import Kernel
from .._kernels.distances.matrix import fill_pairwise

DOT = Kernel("inner_product")
EUCLIDEAN = Kernel("euclidean")


def all_pairs(measure: Kernel, a: Matrix, b: Matrix, threads: int | None) -> Floats:
    """Return `measure` for every pair of rows."""
    values = np.empty((len(a), len(b)))
    fill_pairwise(measure, np.ascontiguousarray(a), np.ascontiguousarray(b), values, threads, None)
    return values
