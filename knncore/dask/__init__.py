"""Searches and counts Dask arrays, lazily and a chunk at a time."""

try:
    import dask.array as _array  # noqa: F401
except ImportError as _error:
    raise ImportError("knncore.dask needs Dask. Install 'dask[array]'.") from _error

from .._base.public import publish as _publish
from ._histogramdd import histogramdd
from ._search import search

__all__ = ["histogramdd", "search"]

_publish(globals())
