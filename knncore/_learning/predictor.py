"""What the two predictors share: fitting, updating, and asking the neighbours."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import checked_k, checked_threads, positive_integer
from .._base.pickling import require_readable, stamped
from .._base.progress import share_of, with_progress
from .._base.types import Ids, Normalize, Progress, Report, RowsLike, Stored
from .._index.additions import Names
from .._index.snapshot import Snapshot
from .._index.store import Store
from .._items.targets import as_weights
from .._measures.metric import Metric, MetricLike, as_metric, read_first, takes_missing
from .._search.planner import Planner
from .._search.searcher import Searcher
from .conformal import Conformal, checked_coverage
from .distance.choice import Learned, Learner, checked_way
from .distance.feature_weights import FeatureWeights
from .explanation import Explanation
from .protocols import Supervised, feature_names
from .rules import Rules
from .scaling import learn_scaling
from .targets import TargetSet
from .training import Training, state_from_format_1
from .voting import Tally, Voters, Voting, Weights, checked_falloff

Self = TypeVar("Self", bound="Predictor")


class Predictor(Supervised):
    """A subclass gives the rules."""

    _training: Training | None = None
    learn: str | None = None  # Earlier pickles have neither.
    rank: int | None = None

    def __init__(
        self,
        k: int = 5,
        *,
        metric: MetricLike = "euclidean",
        weights: Weights = "uniform",
        normalize: Normalize = None,
        algorithm: str = "auto",
        threads: int | None = None,
        learn: str | None = None,
        rank: int | None = None,
    ) -> None:
        self.k = k
        self.metric = metric
        self.weights = weights
        self.normalize = normalize
        self.algorithm = algorithm
        self.threads = threads
        self.learn = learn
        self.rank = rank

    def fit(
        self: Self,
        x: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        progress: Progress = False,
    ) -> Self:
        """Keep a copy of the rows and their targets. The rows get the ids 0, 1, 2...

        Parameters
        ----------
        x : array-like of shape (n_rows, n_features), or the items that `metric` takes
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's vote.
        progress : bool or callable, default False
            True draws a bar. A callable gets ``(done, total)`` in rows.
        """
        training = train(self, x, y, sample_weight, progress)
        checked_k(self.k, training.store.latest.size)
        voting_of(self, training, training.store.latest, strict=True).require_weight()
        self._training = training
        return self

    def partial_fit(
        self: Self, x: RowsLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows without a rebuild. Their ids count on, and `ids_` lists them last.

        The arguments are those of `fit`, or after the first call one row with its target. The
        scaling, and whatever the metric learns, stay as the first rows made them.

        Examples
        --------
        >>> model = knncore.KNNRegressor(k=1).fit([[0], [10]], [0, 100])
        >>> model.partial_fit([[6]], [30]).predict([[5]])
        array([30.])
        """
        self._add(x, y, sample_weight, lambda target_set: target_set)
        return self

    def forget(self: Self, ids: ArrayLike) -> Self:
        """Remove the training rows that have these ids. The others keep theirs.

        Examples
        --------
        >>> model = knncore.KNNRegressor(k=1).fit([[0], [6], [10]], [0, 30, 100])
        >>> model.forget([1]).predict([[6]]), model.ids_
        (array([100.]), array([0, 2]))
        """
        self._trained().forget(ids, checked_threads(self.threads))
        return self

    def predict(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return a prediction for each row of `x`, or for a single row just its own.

        With several targets, each prediction is a row.
        """
        target_set, (decisions,), single = self._poll(x, progress, self._rules.decisions)
        return self._rules.shown(target_set, decisions)[0 if single else slice(None)]

    def explain(self, x: RowsLike, *, progress: Progress = False) -> Explanation:
        """Return the predictions for `x`, with the neighbours that made them.

        Examples
        --------
        >>> model = knncore.KNNRegressor(k=2, weights="distance").fit([[0], [4], [9]], [10, 30, 90])
        >>> print(model.explain([1]))
        Predicted 15, from
          id  distance  target  share
           0         1      10  75.0%
           1         3      30  25.0%
        """

        def parts(target_set: TargetSet, voters: Voters) -> list[NDArray[Any]]:
            shares = voters.weights / voters.weights.sum(axis=1, keepdims=True)
            decisions = self._rules.decisions(target_set, voters)
            return [*decisions, voters.ids, voters.distances, voters.targets, shares]

        target_set, (decisions, ids, distances, targets, shares), single = self._poll(
            x, progress, parts
        )
        for target, classes in enumerate(target_set.classes):
            targets[..., target] = classes.places[targets[..., target]]
        shown = (
            self._rules.shown(target_set, decisions),
            ids,
            distances,
            self._rules.shown(target_set, targets),
        )
        fields, table = [*shown, shares], target_set.table
        if table.labels is not None:
            fields.append(np.where(ids < 0, np.array(None), table.labels[table.places(ids)]))
        return Explanation(*(part[0] if single else part for part in fields))

    def score(self, x: RowsLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return a classifier's accuracy, or a regressor's R².

        With several targets, a row counts as right if all its labels are, and R² is their mean.
        """
        target_set, (decisions,), _ = self._poll(x, False, self._rules.decisions)
        weights = as_weights(
            "sample_weight", 1 if sample_weight is None else sample_weight, len(decisions)
        )
        if not weights.any():
            raise ValueError("x has no rows with any weight, but a score needs at least one.")
        truth = self._rules.comparable(target_set, target_set.read(y, len(decisions)))
        return float(np.average(self._rules.merits(decisions, truth, weights), weights=weights))

    @property
    def ids_(self) -> Ids:
        """The ids of the training rows, in the order in which they came."""
        return self._trained(AttributeError).store.read().ids()

    @property
    def metric_(self) -> Metric:
        """The measure, with all that it has learned.

        With `learn`, it takes rows in their own units. Otherwise it comes after `normalize`.
        """
        return self._trained(AttributeError).store.latest.measure.metric

    @property
    def feature_weights_(self) -> FeatureWeights:
        """Each column's share of the distance, by its name, after a fit with `learn`."""
        return self._trained(AttributeError).feature_weights(AttributeError)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` saw."""
        width = self._trained(AttributeError).store.latest.measure.kind.n_features
        if width is None:
            raise AttributeError("The items that this model was fitted to have no columns.")
        return width

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns that `fit` saw, if they are all strings."""
        training = self._trained(AttributeError)
        kind = training.store.latest.measure.kind
        columns = getattr(training.scaling or kind, "columns", None)
        return feature_names(columns if kind.n_features else None)

    def __sklearn_is_fitted__(self) -> bool:
        return self._training is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        tags = utils.Tags(None, utils.TargetTags(required=True, multi_output=True))
        if self._rules.learns_labels:
            tags.estimator_type = "classifier"
            tags.classifier_tags = utils.ClassifierTags(multi_label=True)
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", utils.RegressorTags()
        tags.input_tags.allow_nan = takes_missing(self.metric)
        tags.input_tags.sparse = self.normalize is None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_training"}
        return stamped(attributes=attributes, fitted=self._training and self._training.state())

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        vars(self).update(state["attributes"])
        if fitted := state["fitted"]:
            fitted = state_from_format_1(fitted) if state["format"] == 1 else fitted
            self._training = Training.from_state(fitted)

    @property
    def _rules(self) -> Rules:
        raise NotImplementedError

    def _trained(self, error: type[Exception] = ValueError) -> Training:
        if self._training is None:
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._training

    def _add(
        self, x: RowsLike, y: Any, sample_weight: Any, prepare: Callable[[TargetSet], TargetSet]
    ) -> None:
        if self._training is None:
            training = train(self, x, y, sample_weight)
            training.store.attach(prepare(training.target_set))
            self._rules.class_weights(training.target_set, False)
            self._training = training
        else:
            self._training.add(
                x,
                lambda target_set, ids: prepare(target_set).extended(ids, y, sample_weight, x),
                checked_threads(self.threads),
            )

    def _ask(self, training: Training, x: RowsLike) -> tuple[Snapshot, Voting, int, Stored, bool]:
        """Return the training rows now, their vote, k, the queries, and whether one was given."""
        threads = checked_threads(self.threads)
        snapshot, rows, single = training.store.ask("x", training.scaled(x), threads)
        voting = voting_of(self, training, snapshot)
        return snapshot, voting, checked_k(self.k, snapshot.size, "training rows"), rows, single

    def _poll(
        self, x: RowsLike, progress: Progress, tally: Tally
    ) -> tuple[TargetSet, list[NDArray[Any]], bool]:
        _, voting, k, rows, single = self._ask(self._trained(), x)
        return voting.target_set, voting.poll(rows, k, tally, progress), single

    def _conformal(
        self, x: RowsLike, coverage: Any, progress: Progress, answer: Callable[..., Any]
    ) -> tuple[TargetSet, Any, bool]:
        """`answer` is a method of `Conformal`."""
        training, coverage = self._trained(), checked_coverage(coverage)
        snapshot, voting, k, rows, single = self._ask(training, x)
        conformal = Conformal(snapshot, voting, self._rules, k)

        def work(report: Report) -> Any:
            fitted_ids = training.learned and training.learned.fitted_ids
            part = share_of(report, 0, 1, 2)
            calibration = conformal.calibrated(training.calibration, fitted_ids, part)
            training.calibration = calibration
            return answer(conformal, calibration, rows, coverage, share_of(report, 1, 1, 2))

        return voting.target_set, with_progress(progress, len(rows), "row", work), single


def train(
    model: Predictor,
    x: RowsLike,
    y: Any,
    sample_weight: Any,
    progress: Progress = False,
    groups: Any = None,
) -> Training:
    """Return what the model would learn from these rows. The model is not changed."""
    metric, no_targets = as_metric(model.metric), TargetSet.none_yet(y, model._rules.learns_labels)
    positive_integer("k", model.k)
    if model.rank is not None:
        positive_integer("rank", model.rank)
    checked_falloff(model.weights, metric)
    x = list(x) if isinstance(x, Iterator) else x  # Learning reads it twice.

    def targets(n_rows: int) -> TargetSet:
        return no_targets.extended(np.arange(n_rows), y, sample_weight, x)

    rows, scaling, learned = x, None, None
    if model.learn is not None:
        metric, learned = _learned(model, metric, x, targets, progress)
        progress = False
    elif scaling := learn_scaling(model.normalize, metric, "x", x):
        rows = scaling.apply("x", x)
    threads, names = checked_threads(model.threads), Names(groups=groups)
    store = Store.of(
        "x", rows, metric, model.algorithm, threads, names, copy=not scaling, progress=progress
    )
    return Training(store, scaling, targets(store.latest.size), learned)


def _learned(
    model: Predictor,
    metric: Metric,
    x: RowsLike,
    targets: Callable[[int], TargetSet],
    progress: Progress,
) -> tuple[Metric, Learned]:
    """Return a measure of the rows in their own units."""
    way, rules = checked_way(model.learn, metric), model._rules
    threads, scaling = (
        checked_threads(model.threads),
        learn_scaling(model.normalize, metric, "x", x),
    )
    measure, rows = read_first(metric, "x", x, threads=threads)
    target_set, falloff = targets(len(rows)), checked_falloff(model.weights, metric)
    nothing = Searcher(Planner(measure, model.algorithm), ())
    class_weights = rules.class_weights(target_set, True)
    voting = Voting(nothing, target_set, class_weights, falloff, threads, WeakKeyDictionary())
    learner = Learner.of(rows, voting, rules, int(model.k), model.rank)
    unlearned = learner.features.given if scaling is None else scaling.factors()
    return with_progress(progress, len(rows), "row", partial(learner.learn, way, unlearned))


def voting_of(
    model: Predictor, training: Training, snapshot: Snapshot, strict: bool = False
) -> Voting:
    """Return the vote among the rows of one snapshot, with the model's parameters as they are."""
    return Voting(
        snapshot,
        snapshot.attached,
        model._rules.class_weights(snapshot.attached, strict),
        checked_falloff(model.weights, snapshot.measure.metric),
        checked_threads(model.threads),
        training.weighted_rows,
    )


def rules_of(model: Any) -> Rules:
    """Return a predictor's rules, and refuse any other model."""
    if not isinstance(model, Predictor):
        raise TypeError(
            f"model is {model!r:.80}, but must be a knncore.KNNClassifier() or KNNRegressor()."
        )
    return model._rules


def training_of(model: Predictor) -> Training:
    """Return what a fitted predictor has learned."""
    rules_of(model)
    return model._trained()
