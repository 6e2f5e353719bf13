"""Turns ensembles of records into joint histograms, and those into vectors that can be compared."""

from .._base.public import publish as _publish
from .._items.sparse_counts import SparseCounts
from ._axes import Categories, Circular, Edges, Regular
from ._cuts import mdl_edges, quantile_edges
from ._explain import SharedCell
from ._histograms import Histograms
from ._images import embed_images, image_space
from ._space import Space

__all__ = [
    "Categories",
    "Circular",
    "Edges",
    "Histograms",
    "Regular",
    "SharedCell",
    "Space",
    "SparseCounts",
    "embed_images",
    "image_space",
    "mdl_edges",
    "quantile_edges",
]

_publish(globals())
