"""Turns ensembles of records into joint histograms, and those into vectors that can be compared."""

from .._sparse_counts import SparseCounts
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

# Pickles record the module, and only the public one is sure to last.
for _name in __all__:
    globals()[_name].__module__ = __name__
