"""Exact nearest neighbours, faster than the libraries that round."""

import contextlib as _contextlib
import importlib as _importlib
import typing as _typing

from ._location import built_path as _built_path

__path__ = _built_path(list(__path__))

from ._kernels import isa as _isa  # noqa: F401  Chooses the instruction set.
from ._version import __version__ as __version__

with _contextlib.suppress(ImportError):
    from . import _threadpool  # noqa: F401

# A name's module is imported when the name is first used, so a program pays only for what it uses.
_MODULES = {
    "AxiomReport": "_axioms",
    "Counterexample": "_axioms",
    "Explanation": "_learning.explanation",
    "Index": "_index",
    "KNNClassifier": "_learning.classifier",
    "KNNRegressor": "_learning.regressor",
    "KScores": "_learning.select_k",
    "Metric": "_metric",
    "Neighbors": "_types",
    "Pairs": "_types",
    "RadiusNeighbors": "_types",
    "RangeScaler": "_scaling",
    "check_axioms": "_axioms",
    "get_include": "_config",
    "histogramdd": "_histogramdd",
    "list_metrics": "_metric",
    "merge": "_merge",
    "paired": "_distances",
    "pairwise": "_distances",
    "search": "_search",
    "select_k": "_learning.select_k",
    "show_config": "_config",
    "top_k": "_top_k",
}
_SUBPACKAGES = ("dask", "diagnostics", "ensembles", "mpi", "plot", "sklearn")

if _typing.TYPE_CHECKING:
    from ._axioms import AxiomReport as AxiomReport
    from ._axioms import Counterexample as Counterexample
    from ._axioms import check_axioms as check_axioms
    from ._config import get_include as get_include
    from ._config import show_config as show_config
    from ._distances import paired as paired
    from ._distances import pairwise as pairwise
    from ._histogramdd import histogramdd as histogramdd
    from ._index import Index as Index
    from ._learning.classifier import KNNClassifier as KNNClassifier
    from ._learning.explanation import Explanation as Explanation
    from ._learning.regressor import KNNRegressor as KNNRegressor
    from ._learning.select_k import KScores as KScores
    from ._learning.select_k import select_k as select_k
    from ._merge import merge as merge
    from ._metric import Metric as Metric
    from ._metric import list_metrics as list_metrics
    from ._scaling import RangeScaler as RangeScaler
    from ._search import search as search
    from ._top_k import top_k as top_k
    from ._types import Neighbors as Neighbors
    from ._types import Pairs as Pairs
    from ._types import RadiusNeighbors as RadiusNeighbors
else:
    __all__ = list(_MODULES)

    def _imported(module: str) -> object:
        from ._kernels.process import call_in_default_float_state  # Modules compute constants.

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
