"""Exact nearest neighbours, faster than the libraries that round."""

from importlib import import_module as _import_module
from types import ModuleType as _Module

from ._location import built_path as _built_path

__path__ = _built_path(list(__path__))

from ._axioms import AxiomReport, CounterExample, check_axioms
from ._config import show_config
from ._distances import paired, pairwise
from ._histogramdd import histogramdd
from ._index import Index
from ._learning.classifier import KNNClassifier
from ._learning.explanation import Explanation
from ._learning.regressor import KNNRegressor
from ._learning.select_k import KScores, select_k
from ._metric import Metric, list_metrics
from ._scaling import RangeScaler
from ._search import search
from ._top_k import top_k
from ._types import Neighbors, Pairs, RadiusNeighbors
from ._version import __version__ as __version__

__all__ = [
    "AxiomReport",
    "CounterExample",
    "Explanation",
    "Index",
    "KNNClassifier",
    "KNNRegressor",
    "KScores",
    "Metric",
    "Neighbors",
    "Pairs",
    "RadiusNeighbors",
    "RangeScaler",
    "check_axioms",
    "histogramdd",
    "list_metrics",
    "paired",
    "pairwise",
    "search",
    "select_k",
    "show_config",
    "top_k",
]

# Pickles record the module, and only the public one is sure to last.
for _name in __all__:
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _Module:
    """Import a subpackage when it is first used, since some need other libraries."""
    if name not in ("diagnostics", "ensembles", "plot", "sklearn"):
        raise AttributeError(f"module 'knncore' has no attribute {name!r}")
    return _import_module(f"{__name__}.{name}")
