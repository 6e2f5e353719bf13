"""SciPy's k-d tree and distance functions, on knncore's engine. Change the import, and no more."""

from .._base.public import publish as _publish
from ._distances import cdist, pdist
from ._hausdorff import directed_hausdorff
from ._kdtree import KDTree, cKDTree

__all__ = ["KDTree", "cKDTree", "cdist", "directed_hausdorff", "pdist"]

_publish(globals())
