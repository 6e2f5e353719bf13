"""Pictures of predictors and ensembles. Each function draws on Matplotlib axes and returns them."""

from .._base.public import publish as _publish
from ._ensemble import ensemble
from ._neighbors import neighbors
from ._regions import decision_regions
from ._scores import k_scores
from ._weights import feature_weights

__all__ = ["decision_regions", "ensemble", "feature_weights", "k_scores", "neighbors"]

_publish(globals())
