"""Exact nearest neighbours, faster than the libraries that round."""

import contextlib as _contextlib
import importlib as _importlib
import typing as _typing

from ._location import built_path as _built_path

__path__ = _built_path(list(__path__))

from ._kernels import isa as _isa  # noqa: F401  Chooses the instruction set.
from ._version import __version__ as __version__

with _contextlib.suppress(ImportError):
    from ._kernels.threads import threadpool as _threadpool  # noqa: F401

# A name's module is imported when the name is first used, so a program pays only for what it uses.
_MODULES = {
    "AxiomReport": "_measures.axioms",
    "Counterexample": "_measures.axioms",
    "Explanation": "_learning.explanation",
    "FeatureWeights": "_learning.distance.feature_weights",
    "Filter": "_index.filter",
    "Index": "_index.index",
    "KNNClassifier": "_learning.classifier",
    "KNNRegressor": "_learning.regressor",
    "KScores": "_learning.select_k",
    "Metric": "_measures.metric",
    "Neighbors": "_base.types",
    "Pairs": "_base.types",
    "RadiusNeighbors": "_base.types",
    "RangeScaler": "_learning.scaling",
    "check_axioms": "_measures.axioms",
    "get_include": "_kernels.config",
    "histogramdd": "_histograms.histogramdd",
    "join": "_join.join",
    "list_metrics": "_measures.metric",
    "merge": "_search.merge",
    "paired": "_measures.distances",
    "pairwise": "_measures.distances",
    "search": "_search.search",
    "select_k": "_learning.select_k",
    "show_config": "_kernels.config",
    "top_k": "_search.top_k",
}
_SUBPACKAGES = ("dask", "diagnostics", "ensembles", "mpi", "plot", "scipy", "sklearn")

if _typing.TYPE_CHECKING:
    from ._base.types import Neighbors as Neighbors
    from ._base.types import Pairs as Pairs
    from ._base.types import RadiusNeighbors as RadiusNeighbors
    from ._histograms.histogramdd import histogramdd as histogramdd
    from ._index.filter import Filter as Filter
    from ._index.index import Index as Index
    from ._join.join import join as join
    from ._kernels.config import get_include as get_include
    from ._kernels.config import show_config as show_config
    from ._learning.classifier import KNNClassifier as KNNClassifier
    from ._learning.distance.feature_weights import FeatureWeights as FeatureWeights
    from ._learning.explanation import Explanation as Explanation
    from ._learning.regressor import KNNRegressor as KNNRegressor
    from ._learning.scaling import RangeScaler as RangeScaler
    from ._learning.select_k import KScores as KScores
    from ._learning.select_k import select_k as select_k
    from ._measures.axioms import AxiomReport as AxiomReport
    from ._measures.axioms import Counterexample as Counterexample
    from ._measures.axioms import check_axioms as check_axioms
    from ._measures.distances import paired as paired
    from ._measures.distances import pairwise as pairwise
    from ._measures.metric import Metric as Metric
    from ._measures.metric import list_metrics as list_metrics
    from ._search.merge import merge as merge
    from ._search.search import search as search
    from ._search.top_k import top_k as top_k
else:
    __all__ = list(_MODULES)

    def _imported(module: str) -> object:
        from ._base.process import call_in_default_float_state  # Modules compute constants.

        return call_in_default_float_state(_importlib.import_module, (f"{__name__}.{module}",), {})

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return _imported(name)
        if name not in _MODULES:
            raise AttributeError(f"module 'knncore' has no attribute {name!r:.80}")
        globals()[name] = getattr(_imported(_MODULES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
