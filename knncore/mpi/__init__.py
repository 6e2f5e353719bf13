"""Searches, predicts and counts over rows that are spread across MPI ranks.

Every call is collective: all ranks of the communicator make it, each with its own rows or queries.
"""

try:
    import mpi4py as _mpi4py  # noqa: F401
except ImportError as _error:
    raise ImportError("knncore.mpi needs mpi4py and an MPI library. Install them.") from _error

from .._base.public import publish as _publish
from ._histograms import histogramdd, sum_histograms
from ._index import Index, search
from ._predictors import KNNClassifier, KNNRegressor

__all__ = ["Index", "KNNClassifier", "KNNRegressor", "histogramdd", "search", "sum_histograms"]

_publish(globals())
