"""scikit-learn's own classes, whatever a patch has put under their names."""

from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

import sklearn.cluster
import sklearn.impute
import sklearn.neighbors
from sklearn.base import BaseEstimator


def _descendants(base: Any) -> Iterator[type]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


def _classes_of(package: ModuleType) -> Any:
    # A patch's subclass may claim the module too, so the class with the fewest ancestors wins.
    kinds = sorted(_descendants(BaseEstimator), key=lambda kind: -len(kind.__mro__))
    own = {kind.__name__: kind for kind in kinds if kind.__module__.startswith(package.__name__)}
    return SimpleNamespace(**own)


cluster, impute, neighbors = map(_classes_of, (sklearn.cluster, sklearn.impute, sklearn.neighbors))
