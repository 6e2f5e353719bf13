"""k-nearest-neighbour classification."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arguments import choice
from .._base.public import public
from .._base.types import Floats, Ids, Normalize, Progress, RowsLike
from .._kernels.vote import vote
from .._measures.metric import MetricLike
from .predictor import Predictor
from .targets import TargetSet
from .voting import Voters, Weights

TIES = ("nearest", "lowest")

Self = TypeVar("Self", bound="KNNClassifier")


@public
class KNNClassifier(Predictor):
    """Predicts the class with the most weight among the `k` nearest training rows.

    Parameters
    ----------
    k : int, default 5
    metric : str, Metric or callable, default "euclidean"
    weights : {"uniform", "distance", "inverse_square"} or callable, default "uniform"
        Each neighbour counts 1, 1/d or 1/d². Neighbours at distance 0 share all the weight. A
        callable gets a matrix of distances, a row for each query, and gives a weight for each.
    normalize : None, "range", "standard" or (low, high), default None
        Scale each feature's training range to [0, 1] or to [low, high], or give it mean 0 and
        standard deviation 1.
    algorithm : str, default "auto"
        As for `Index`.
    ties : {"nearest", "lowest"}, default "nearest"
        A tied vote goes to the class with the nearest member, or to the first in `classes_`.
    class_weight : None, "balanced" or dict, default None
        Multiplies the votes of a class: by one over its number of rows, or as the dict says for
        its label. Several targets take a list of dicts, and their weights are multiplied.
    threads : int, optional
        By default, as many as the environment allows.

    Examples
    --------
    >>> model = knncore.KNNClassifier(k=3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5], [8.0]]).tolist()
    ['a', 'b']
    >>> model.predict_proba([0.5]).round(2)
    array([0.67, 0.33])
    """

    _LEARNS_LABELS = True
    class_weight: Any = None  # Pickles of format 1 have none.

    def __init__(
        self,
        k: int = 5,
        *,
        metric: MetricLike = "euclidean",
        weights: Weights = "uniform",
        normalize: Normalize = None,
        algorithm: str = "auto",
        ties: str = "nearest",
        class_weight: str | Mapping[Any, float] | Sequence[Mapping[Any, float]] | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(
            k,
            metric=metric,
            weights=weights,
            normalize=normalize,
            algorithm=algorithm,
            threads=threads,
        )
        self.ties = ties
        self.class_weight = class_weight

    @property
    def classes_(self) -> Any:
        """The distinct labels, sorted; for several targets, a list of such arrays.

        Labels that have no order are sorted by type and repr. A class outlasts its last row.
        """
        return per_target([own.labels for own in self._trained(AttributeError).target_set.classes])

    def partial_fit(
        self: Self,
        x: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        classes: Any = None,
    ) -> Self:
        """Add rows, and any new classes, without a rebuild. Their ids count on from the last.

        The arguments are those of `fit`, or after the first call one row with its label. `classes`
        may name labels that have no rows yet, so that `predict_proba` keeps its columns. The
        scaling, and whatever the metric learns, stay as the first rows made them.

        Examples
        --------
        >>> model = knncore.KNNClassifier(k=1).fit([[0], [10]], ["low", "high"])
        >>> model.partial_fit([[5]], ["middle"]).predict([[4]]).tolist()
        ['middle']
        """
        self._add(
            x, y, sample_weight, lambda old: old if classes is None else old.expecting(classes)
        )
        return self

    def predict_proba(self, x: RowsLike, *, progress: Progress = False) -> Any:
        """Return each class's share of the vote, with a column for each of `classes_`.

        For several targets, a list of such arrays.
        """
        _, each, single = self._poll(x, progress, self._shares)
        return per_target(each, single)

    def _shares(self, target_set: TargetSet, voters: Voters) -> list[Floats]:
        each = [np.zeros((len(voters.ids), len(classes.labels))) for classes in target_set.classes]
        for target, out in enumerate(each):
            self._decide(target_set, target, voters.targets[..., target], voters.weights, out)
        return each

    def _decide(
        self,
        target_set: TargetSet,
        target: int,
        values: Ids,
        weights: Floats,
        shares: Floats | None = None,
    ) -> Ids:
        places = target_set.classes[target].places
        to_nearest = choice("ties", self.ties, TIES) == "nearest"
        return vote(places.take(values), weights, len(places), to_nearest, shares)

    def _shown(self, target_set: TargetSet, decisions: Ids) -> NDArray[Any]:
        each = [classes.labels[decisions[..., i]] for i, classes in enumerate(target_set.classes)]
        if len({labels.dtype.kind for labels in each}) > 1:
            each = [labels.astype(object) for labels in each]
        return each[0] if len(each) == 1 else np.stack(each, axis=-1)

    def _comparable(self, target_set: TargetSet, columns: list[NDArray[Any]]) -> Ids:
        each = []
        for classes, truth in zip(target_set.classes, columns, strict=True):
            if classes.numbering.are_text == {not isinstance(truth[0], str)}:
                raise TypeError(
                    f"y has labels like {truth[0]!r:.80}, but the classes are "
                    f"{classes.labels!r:.80}."
                )
            each.append(classes.places_of(truth))
        return np.column_stack(each)

    def _merits(self, decisions: Ids, truth: Ids, weights: Floats) -> Floats:
        return np.asarray((decisions == truth).all(axis=1), np.float64)

    def _class_weights(self, target_set: TargetSet, strict: bool) -> list[Floats]:
        choice("ties", self.ties, TIES)
        given = self.class_weight
        if given is None:
            return []
        if isinstance(given, str):
            choice("class_weight", given, ("balanced",))
            return [classes.balancing_weights() for classes in target_set.classes]
        each = given if isinstance(given, list | tuple) else [given]
        if len(each) != target_set.n_targets or not all(hasattr(one, "items") for one in each):
            raise ValueError(
                f"class_weight is {given!r:.80}, but must be None, 'balanced', or a dict of labels "
                f"and weights for each target, of which there are {target_set.n_targets}."
            )
        return [
            classes.weights_from(dict(one.items()), strict)
            for classes, one in zip(target_set.classes, each, strict=True)
        ]


def per_target(each: list[NDArray[Any]], first_rows: bool = False) -> Any:
    """Return an array for each target as users get them: in a list only if there are several."""
    each = [some[0] for some in each] if first_rows else each
    return each[0] if len(each) == 1 else each
