"""Predictors whose training rows, with their targets, stay on their own ranks."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import checked_k, choice, positive_integer
from .._base.progress import with_progress
from .._base.types import Ids, Normalize, Progress, Report, RowsLike
from .._learning import classifier, regressor
from .._learning.predictor import Predictor
from .._learning.scaling import Scaling, scaling_fitter
from .._learning.settable import Settable
from .._learning.target_table import TargetValues
from .._learning.targets import TargetSet
from .._learning.voting import Falloff, Voters, Weights, checked_falloff, require_votes, weigh
from .._measures.metric import Metric, MetricLike, as_metric, takes_missing
from .._measures.statistics import Extremes, Sample
from .._search.planner import QUERIES_OF_AN_INDEX
from ._group import Group
from ._index import Index
from ._shard import by_rank, is_nothing, read_alike, totals_of

Self = TypeVar("Self", bound="_Predictor")


class _Predictor(Settable):
    """The rules of the vote are those of a predictor of one process that has no rows."""

    _RULES: ClassVar[type[Predictor]]
    _fitted: tuple[Index, Scaling | None, TargetSet] | None = None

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

    def fit(self: Self, x: RowsLike, y: ArrayLike | None) -> Self:
        """Keep a copy of this rank's rows and their targets. A rank with none may pass None."""
        group, index = Group(self.comm), Index.__new__(Index)
        with group.call(f"{self._RULES.__name__}.fit"):
            metric = as_metric(self.metric)
            k, _ = self._agreed_vote(group, metric)
            group.require_same(normalize=np.array(self.normalize).tolist())
            scaling = None if self.normalize is None else self._learn_scaling(group, metric, x)
            index._read(group, "x", _scaled(scaling, x), metric, None, not scaling, self.threads)
            checked_k(k, len(index))
            target_set = self._read_targets(group, y, len(index._shard.segment))
            index._build(self.algorithm, QUERIES_OF_AN_INDEX, k, self.threads)
        self._fitted = index, scaling, target_set
        return self

    def predict(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return a prediction for each of this rank's queries. A rank with none may pass None."""
        with self._group.call("predict"):
            target_set, (decisions,), single = self._poll(x, progress, self._rules._decisions)
            return self._rules._shown(target_set, decisions)[0 if single else slice(None)]

    def score(self, x: RowsLike, y: ArrayLike | None) -> float:
        """Return the accuracy, or R², on the queries of all ranks together."""
        with self._group.call("score"):
            target_set, (decisions,), _ = self._poll(x, False, self._rules._decisions)
            if not (n_rows := self._group.total(len(decisions))):
                raise ValueError("x has no rows on any rank, but a score needs at least one.")
            truth = decisions
            if len(decisions) or not is_nothing(y):
                truth = self._rules._comparable(target_set, target_set.read(y, len(decisions)))
            return self._score(decisions, truth, n_rows)

    @property
    def _group(self) -> Group:
        return Group(self.comm) if self._fitted is None else self._fitted[0]._group

    @property
    def _rules(self) -> Any:
        return self._RULES(**{n: value for n, value in self.get_params().items() if n != "comm"})

    def _score(self, decisions: NDArray[Any], truth: NDArray[Any], n_rows: int) -> float:
        raise NotImplementedError

    def _agreed_vote(self, group: Group, metric: Metric) -> tuple[int, Falloff]:
        """Check the parameters that may change after `fit`."""
        k, falloff = positive_integer("k", self.k), checked_falloff(self.weights, metric)
        group.require_same(
            k=k,
            ties=choice("ties", getattr(self, "ties", "nearest"), classifier.TIES),
            weights="a callable" if callable(falloff) else str(self.weights).strip().lower(),
        )
        return k, falloff

    def _trained(
        self, error: type[Exception] = ValueError
    ) -> tuple[Index, Scaling | None, TargetSet]:
        if self._fitted is None:
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _learn_scaling(self, group: Group, metric: Metric, x: RowsLike) -> Scaling:
        fitter = scaling_fitter(self.normalize, metric)
        common, kind, rows = read_alike(
            group,
            "x",
            x,
            Metric("nan_euclidean" if takes_missing(metric) else "euclidean"),
            False,
            1,
        )
        if common.layout == "sparse":
            raise TypeError("x is a sparse matrix, but normalize needs dense rows.")
        totals = totals_of(group, fitter, Sample("x", kind, rows))
        scaling: Scaling = fitter.conclude(getattr(common, "columns", None), *totals)
        return scaling

    def _read_targets(self, group: Group, y: Any, n_rows: int) -> TargetSet:
        """Return our own targets, numbered among the classes of all ranks."""
        has_any, ids, labels = n_rows or not is_nothing(y), np.arange(n_rows), None
        own = TargetSet.none_yet(y, self._RULES._LEARNS_LABELS) if has_any else None
        offers: list[TargetSet] = list(filter(None, group.gather(own if n_rows else None)))
        target_set = next((offer for offer in offers if offer.names), offers[0])
        if has_any:
            labels = [classes.labels for classes in target_set.extended(ids, y, None).classes]
        for some in filter(None, group.gather(labels)):
            target_set = target_set.expecting(some if len(some) > 1 else some[0])
        return target_set.extended(ids, y, None) if n_rows else target_set

    def _poll(
        self,
        x: RowsLike,
        progress: Progress,
        tally: Callable[[TargetSet, Voters], list[NDArray[Any]]],
    ) -> tuple[TargetSet, list[NDArray[Any]], bool]:
        index, scaling, target_set = self._trained()
        k, falloff = self._agreed_vote(self._group, index.metric)
        checked_k(k, len(index), "training rows")
        kind, rows, single = index._shard.read("x", _scaled(scaling, x))
        spread, threads = index._spread, index._threads(self.threads)
        asking = spread.asking(kind, rows, None)
        results = [tally(target_set, Voters.nobody(k, target_set.table))]

        def work(report: Report) -> None:
            for some in spread.batches(asking, k * target_set.n_targets, report):
                distances, ids = spread.nearest(asking.only(some), k, threads)
                theirs = self._fetch(target_set.table.targets, ids, index._shard.ends)
                if len(ids):
                    weights, voteless = weigh(distances, falloff)
                    require_votes(distances, voteless, some.start)
                    results.append(
                        tally(target_set, Voters(distances, ids, theirs, weights, voteless))
                    )

        with_progress(progress, len(rows), "row", work)
        return target_set, [np.concatenate(parts) for parts in zip(*results, strict=True)], single

    def _fetch(self, targets: TargetValues, ids: Ids, ends: Ids) -> NDArray[Any]:
        """Ask the ranks that hold these rows for their targets."""
        group, flat = self._group, ids.ravel()
        first = ends[group.rank - 1] if group.rank else 0
        each = by_rank(np.searchsorted(ends, flat, "right"), group.size)
        wanted = group.exchange([flat[places] if len(places) else None for places in each])
        replies = group.exchange(
            [None if some is None else targets.take(some - first, 0) for some in wanted]
        )
        fetched = np.empty((len(flat), targets.shape[1]), targets.dtype)
        for places, reply in zip(each, replies, strict=True):
            if reply is not None:
                fetched[places] = reply
        return fetched.reshape(*ids.shape, targets.shape[1])


class KNNClassifier(_Predictor):
    """Predicts as `knncore.KNNClassifier` would from the training rows of all ranks, in order.

    Parameters
    ----------
    k, metric, weights, normalize, algorithm, ties
        As for `knncore.KNNClassifier`, and the same on every rank.
    threads, comm
        As for `Index`.

    Examples
    --------
    >>> model = knncore.mpi.KNNClassifier(k=1).fit([[0], [10]], ["low", "high"])
    >>> model.predict([[8]]).tolist()  # Here on a single rank.
    ['high']
    """

    _RULES = classifier.KNNClassifier

    def __init__(
        self,
        k: int = 5,
        *,
        metric: MetricLike = "euclidean",
        weights: Weights = "uniform",
        normalize: Normalize = None,
        algorithm: str = "auto",
        ties: str = "nearest",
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

    @property
    def classes_(self) -> Any:
        """The distinct labels of all ranks, sorted; for several targets, a list of such arrays."""
        target_set = self._trained(AttributeError)[2]
        return classifier.per_target([classes.labels for classes in target_set.classes])

    def predict_proba(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return each class's share of the vote, with a column for each of `classes_`."""
        with self._group.call("predict_proba"):
            _, each, single = self._poll(x, progress, self._rules._shares)
            return classifier.per_target(each, single)

    def _score(self, decisions: NDArray[Any], truth: NDArray[Any], n_rows: int) -> float:
        return float(self._group.total(int((decisions == truth).all(axis=1).sum())) / n_rows)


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

    _RULES = regressor.KNNRegressor

    def _score(self, decisions: NDArray[Any], truth: NDArray[Any], n_rows: int) -> float:
        total = self._group.total
        extremes: Extremes = total(Extremes.of(truth))
        unit, origin = extremes.unit, extremes.origin  # They keep the squares in range.
        scaled = (truth - origin) / unit
        spread = total(np.square(scaled - total(scaled.sum(axis=0)) / n_rows).sum(axis=0))
        errors = total(np.square((decisions - truth) / unit).sum(axis=0))
        varies = extremes.least < extremes.greatest
        return float(np.where(varies, 1 - errors / np.where(varies, spread, 1), errors == 0).mean())


def _scaled(scaling: Scaling | None, x: RowsLike) -> RowsLike:
    return x if scaling is None or is_nothing(x) else scaling.apply("x", x)
