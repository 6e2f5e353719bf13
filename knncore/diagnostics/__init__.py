"""Answers the questions that decide whether k-NN can work on some data. Each result prints."""

from .._base.public import publish as _publish
from ._drift import Drift, drift
from ._emptiness import Emptiness, emptiness
from ._features import FeatureSelection, select_features
from ._novelty import Novelty, novelty
from ._scales import Scales, check_scales

__all__ = [
    "Drift",
    "Emptiness",
    "FeatureSelection",
    "Novelty",
    "Scales",
    "check_scales",
    "drift",
    "emptiness",
    "novelty",
    "select_features",
]

_publish(globals())
