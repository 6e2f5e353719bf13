"""k-nearest-neighbour classification."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from .._base.public import public
from .._base.types import Normalize, Progress, RowsLike
from .._measures.metric import MetricLike
from .predictor import Predictor
from .rules import Classification, per_target
from .voting import Weights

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
        _, each, single = self._poll(x, progress, self._rules.shares)
        return per_target(each, single)

    @property
    def _rules(self) -> Classification:
        return Classification(self.ties, self.class_weight)
