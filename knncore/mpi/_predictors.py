"""Predictors whose training rows, with their targets, stay on their own ranks."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import checked_k, choice, positive_integer
from .._base.types import Floats, Normalize, Progress, RowsLike
from .._items.kinds.kind import Kind
from .._items.targets import as_weights
from .._learning.rules import TIES, Classification, Regression, Rules, per_target
from .._learning.scaling import Scaling, scaling_fitter
from .._learning.settable import Settable
from .._learning.targets import TargetSet
from .._learning.voting import Tally, WeightedRows, Weights, checked_falloff
from .._measures.metric import Metric, MetricLike, as_metric, takes_missing
from .._measures.statistics import Extremes, Sample
from .._search.planner import QUERIES_OF_AN_INDEX
from ._group import Group
from ._router import Router
from ._shard import Shard, is_nothing, learn, read_alike, read_shard
from ._voting import VotingAcrossRanks

Self = TypeVar("Self", bound="_Predictor")


class _Training(NamedTuple):
    router: Router
    scaling: Scaling | None
    target_set: TargetSet
    weighted_rows: WeightedRows


class _Predictor(Settable):
    """A subclass gives the rules, which are those of one process, and sums the score."""

    _training: _Training | None = None

    def __init__(
        self,
        k: int = 5,
        *,
        metric: MetricLike = "euclidean",
        weights: Weights = "uniform",
        normalize: Normalize = None,
        algorithm: str = "auto",
        threads: int | None = None,
        comm: Any = None,
    ) -> None:
        self.k = k
        self.metric = metric
        self.weights = weights
        self.normalize = normalize
        self.algorithm = algorithm
        self.threads = threads
        self.comm = comm

    def __reduce__(self) -> Any:
        raise TypeError("A model across ranks cannot be pickled. Store each rank's rows instead.")

    def fit(
        self: Self, x: RowsLike, y: ArrayLike | None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Keep a copy of this rank's rows, targets and weights. A rank with none may pass None."""
        group = Group(self.comm)
        with group.call(f"{'KNNClassifier' if self._rules.learns_labels else 'KNNRegressor'}.fit"):
            metric, threads = as_metric(self.metric), group.threads(self.threads)
            k = self._agreed_k(group, metric)
            group.require_same(normalize=np.array(self.normalize).tolist())
            scaling = None if self.normalize is None else self._learn_scaling(group, metric, x)
            shard = read_shard(group, "x", _scaled(scaling, x), metric, None, not scaling, threads)
            checked_k(k, shard.size)
            target_set = self._read_targets(shard, y, sample_weight)
            router = Router(shard, self.algorithm, QUERIES_OF_AN_INDEX, k, threads)
            training = _Training(router, scaling, target_set, WeakKeyDictionary())
            self._voting(training, shard.common, strict=True).require_weight()
        self._training = training
        return self

    def predict(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return a prediction for each of this rank's queries. A rank with none may pass None."""
        with self._group.call("predict"):
            target_set, (decisions,), single = self._poll(x, progress, self._rules.decisions)
            return self._rules.shown(target_set, decisions)[0 if single else slice(None)]

    def score(
        self, x: RowsLike, y: ArrayLike | None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy, or R², on the queries of all ranks together."""
        with self._group.call("score"):
            target_set, (decisions,), _ = self._poll(x, False, self._rules.decisions)
            given = _agreed_weights(self._group, sample_weight, len(decisions))
            weights = np.ones(len(decisions)) if given is None else given
            if not (whole := self._group.total(weights.sum())):
                raise ValueError(
                    "x has no rows with any weight on any rank, but a score needs at least one."
                )
            truth = decisions
            if len(decisions) or not is_nothing(y):
                truth = self._rules.comparable(target_set, target_set.read(y, len(decisions)))
            counted = weights > 0
            return self._score(decisions[counted], truth[counted], weights[counted], whole)

    @property
    def _group(self) -> Group:
        return Group(self.comm) if self._training is None else self._training.router.shard.group

    @property
    def _rules(self) -> Rules:
        raise NotImplementedError

    def _score(
        self, decisions: NDArray[Any], truth: NDArray[Any], weights: Floats, whole: float
    ) -> float:
        raise NotImplementedError

    def _agreed_k(self, group: Group, metric: Metric) -> int:
        """Check the parameters that may change after `fit`."""
        k = positive_integer("k", self.k)
        checked_falloff(self.weights, metric)
        group.require_same(
            k=k,
            ties=choice("ties", getattr(self, "ties", "nearest"), TIES),
            weights="a callable" if callable(self.weights) else str(self.weights).strip().lower(),
        )
        return k

    def _trained(self, error: type[Exception] = ValueError) -> _Training:
        if self._training is None:
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._training

    def _learn_scaling(self, group: Group, metric: Metric, x: RowsLike) -> Scaling:
        fitter = scaling_fitter(self.normalize, metric)
        plain = Metric("nan_euclidean" if takes_missing(metric) else "euclidean")
        common, kind, rows = read_alike(group, "x", x, plain, False, 1)
        if common.layout == "sparse":
            raise TypeError("x is a sparse matrix, but normalize needs dense rows.")
        fitter = fitter.knowing(getattr(common, "columns", None))
        scaling: Scaling = learn(group, fitter, Sample("x", kind, rows))
        return scaling

    def _read_targets(self, shard: Shard, y: Any, sample_weight: Any) -> TargetSet:
        """Return our own targets, with classes that are numbered and counted across all ranks."""
        group, ids, labels = shard.group, shard.segment.table.at(None), None
        has_any = len(ids) or not is_nothing(y)
        own = TargetSet.none_yet(y, self._rules.learns_labels) if has_any else None
        offers: list[TargetSet] = list(filter(None, group.gather(own if len(ids) else None)))
        target_set = next((offer for offer in offers if offer.names), offers[0])
        if has_any:
            labels = [own.labels for own in target_set.extended(ids, y, sample_weight).classes]
        for some in filter(None, group.gather(labels)):
            target_set = target_set.expecting(some if len(some) > 1 else some[0])
        if _agreed_weights(group, sample_weight, len(ids)) is not None:
            target_set = replace(target_set, table=replace(target_set.table, weights=np.empty(0)))
        if len(ids):
            target_set = target_set.extended(ids, y, sample_weight)
        counts = group.total([own.counts for own in target_set.classes], _added)
        classes = (
            own.counted(np.arange(len(total)), total - own.counts)
            for own, total in zip(target_set.classes, counts, strict=True)
        )
        return replace(target_set, classes=tuple(classes))

    def _voting(self, training: _Training, kind: Kind, strict: bool = False) -> VotingAcrossRanks:
        router, _, target_set, weighted_rows = training
        class_weights = self._rules.class_weights(target_set, strict)
        router.shard.group.require_same(class_weight=[own.tolist() for own in class_weights])
        return VotingAcrossRanks(
            router.searcher,
            target_set,
            class_weights,
            checked_falloff(self.weights, router.shard.measure.metric),
            router.shard.group.threads(self.threads),
            weighted_rows,
            router,
            kind,
        )

    def _poll(
        self, x: RowsLike, progress: Progress, tally: Tally
    ) -> tuple[TargetSet, list[NDArray[Any]], bool]:
        training = self._trained()
        shard = training.router.shard
        k = checked_k(
            self._agreed_k(shard.group, shard.measure.metric), shard.size, "training rows"
        )
        kind, rows, single = shard.read("x", _scaled(training.scaling, x))
        results = self._voting(training, kind).poll(rows, k, tally, progress)
        return training.target_set, results, single


class KNNClassifier(_Predictor):
    """Predicts as `knncore.KNNClassifier` would from the training rows of all ranks, in order.

    Parameters
    ----------
    k, metric, weights, normalize, algorithm, ties, class_weight
        As for `knncore.KNNClassifier`, and the same on every rank.
    threads, comm
        As for `Index`.

    Examples
    --------
    >>> model = knncore.mpi.KNNClassifier(k=1).fit([[0], [10]], ["low", "high"])
    >>> model.predict([[8]]).tolist()  # Here on a single rank.
    ['high']
    """

    def __init__(
        self,
        k: int = 5,
        *,
        metric: MetricLike = "euclidean",
        weights: Weights = "uniform",
        normalize: Normalize = None,
        algorithm: str = "auto",
        ties: str = "nearest",
        class_weight: Any = None,
        threads: int | None = None,
        comm: Any = None,
    ) -> None:
        super().__init__(
            k,
            metric=metric,
            weights=weights,
            normalize=normalize,
            algorithm=algorithm,
            threads=threads,
            comm=comm,
        )
        self.ties = ties
        self.class_weight = class_weight

    @property
    def classes_(self) -> Any:
        """The distinct labels of all ranks, sorted; for several targets, a list of such arrays."""
        target_set = self._trained(AttributeError).target_set
        return per_target([classes.labels for classes in target_set.classes])

    def predict_proba(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return each class's share of the vote, with a column for each of `classes_`."""
        with self._group.call("predict_proba"):
            _, each, single = self._poll(x, progress, self._rules.shares)
            return per_target(each, single)

    @property
    def _rules(self) -> Classification:
        return Classification(self.ties, self.class_weight)

    def _score(
        self, decisions: NDArray[Any], truth: NDArray[Any], weights: Floats, whole: float
    ) -> float:
        merits = self._rules.merits(decisions, truth, weights)
        return float(self._group.total((merits * weights).sum()) / whole)


class KNNRegressor(_Predictor):
    """Predicts as `knncore.KNNRegressor` would from the training rows of all ranks, in order.

    Parameters
    ----------
    k, metric, weights, normalize, algorithm, threads, comm
        As for `KNNClassifier`.

    Examples
    --------
    >>> model = knncore.mpi.KNNRegressor(k=2).fit([[0], [1], [9]], [10, 20, 90])
    >>> model.predict([[0.4]])  # Here on a single rank.
    array([15.])
    """

    _rules = Regression()

    def _score(
        self, decisions: NDArray[Any], truth: NDArray[Any], weights: Floats, whole: float
    ) -> float:
        total = self._group.total
        extremes: Extremes = total(Extremes.of(truth))
        unit, origin = extremes.unit, extremes.origin  # They keep the squares in range.
        scaled = (truth - origin) / unit

        def weighted_sum(values: Floats) -> Any:
            return total((values * weights[:, None]).sum(axis=0))

        spread = weighted_sum(np.square(scaled - weighted_sum(scaled) / whole))
        errors = weighted_sum(np.square((decisions - truth) / unit))
        varies = extremes.least < extremes.greatest
        return float(np.where(varies, 1 - errors / np.where(varies, spread, 1), errors == 0).mean())


def _scaled(scaling: Scaling | None, x: RowsLike) -> RowsLike:
    return x if scaling is None or is_nothing(x) else scaling.apply("x", x)


def _agreed_weights(group: Group, given: Any, n_rows: int) -> Floats | None:
    """Return this rank's weights, or None on every rank if none gives any."""
    if not group.most(given is not None):
        return None
    if given is None and n_rows:
        raise ValueError(
            "sample_weight is given on some ranks and None on others. Give it on all, or none."
        )
    return as_weights("sample_weight", 1 if given is None else given, n_rows)


def _added(these: list[Any], those: list[Any]) -> list[Any]:
    return list(map(np.add, these, those))
