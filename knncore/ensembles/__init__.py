"""Turns ensembles of records into joint histograms, and those into vectors that can be compared."""

from .._base.public import publish as _publish
from .._items.sparse_counts import SparseCounts
from ._axes import Categories, Circular, Edges, Regular
from ._contrast import CellContrast
from ._cuts import mdl_edges, quantile_edges
from ._explain import SharedCell
from ._histograms import Histograms
from ._images import embed_images, image_space
from ._joined import Joined
from ._space import Space
from ._unusual import OutlierScores, unusual

__all__ = [
    "Categories",
    "CellContrast",
    "Circular",
    "Edges",
    "Histograms",
    "Joined",
    "OutlierScores",
    "Regular",
    "SharedCell",
    "Space",
    "SparseCounts",
    "embed_images",
    "image_space",
    "mdl_edges",
    "quantile_edges",
    "unusual",
]

_publish(globals())
