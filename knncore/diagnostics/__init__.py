"""Answers the questions that decide whether k-NN can work on some data. Each result prints."""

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

# Pickles record the module, and only the public one is sure to last.
for _name in __all__:
    globals()[_name].__module__ = __name__
