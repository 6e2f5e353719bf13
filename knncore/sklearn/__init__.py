"""scikit-learn's neighbour estimators, on knncore's engine. Change the import, and no more."""

from .._base.public import publish as _publish
from ._dbscan import DBSCAN
from ._ensembles import EnsembleEncoder
from ._estimators import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    RadiusNeighborsTransformer,
)
from ._graphs import kneighbors_graph, radius_neighbors_graph
from ._imputer import KNNImputer
from ._outliers import LocalOutlierFactor

__all__ = [
    "DBSCAN",
    "EnsembleEncoder",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
]

_publish(globals())
