"""scikit-learn's own classes, whatever a patch has put under their names in `sklearn.neighbors`."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import sklearn.neighbors
from sklearn.base import BaseEstimator


def _descendants(base: Any) -> Iterator[type]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


# A patch's subclass may claim the module too, so the class with the fewest ancestors comes last.
neighbors: Any = SimpleNamespace(
    **{
        kind.__name__: kind
        for kind in sorted(_descendants(BaseEstimator), key=lambda kind: -len(kind.__mro__))
        if kind.__module__.startswith(sklearn.neighbors.__name__)
    }
)
