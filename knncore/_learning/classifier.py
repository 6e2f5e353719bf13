"""k-nearest-neighbour classification."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from .._base.public import public
from .._base.types import Normalize, Progress, RowsLike
from .._measures.metric import MetricLike
from .conformal import Conformal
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
    weights : {"uniform", "distance", "inverse_square", "gaussian"} or callable, default "uniform"
        Each neighbour counts 1, 1/d, 1/d², or exp(-d²/2w²) where w is the k-th distance. Under 1/d
        and 1/d², neighbours at distance 0 share all the weight.
        A callable gets a matrix of distances, a row for each query, and gives a weight for each.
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
    learn : None, "weights", "full" or "auto", default None
        Learn the distance from the targets: a weight for each column, or a matrix that mixes the
        columns. "auto" tries both on held-out rows, and keeps the given distance unless another is
        clearly better. `metric` must be "euclidean", or for weights "manhattan" or "gower".
    rank : int, optional
        The rank of that matrix. By default the number of columns, up to 64, and 32 beyond that.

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
        learn: str | None = None,
        rank: int | None = None,
    ) -> None:
        super().__init__(
            k,
            metric=metric,
            weights=weights,
            normalize=normalize,
            algorithm=algorithm,
            threads=threads,
            learn=learn,
            rank=rank,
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

    def predict_set(
        self, queries: RowsLike, coverage: float = 0.9, *, progress: Progress = False
    ) -> Any:
        """Return, for each query, the classes that it may have.

        For that share of queries the true class is in the set, if queries and training rows come
        from one population. A set may be empty: no class is then likely enough.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or (n_features,) for one query
        coverage : float, default 0.9
        progress : bool or callable, default False

        Returns
        -------
        ndarray of bool, with a column for each of `classes_`; for several targets, a list of those

        Examples
        --------
        >>> x = np.random.default_rng(0).random((500, 2))
        >>> model = knncore.KNNClassifier(15).fit(x[:, :1], x[:, 0] + x[:, 1] / 4 > 0.6)
        >>> model.predict_set([[0.1], [0.47]], coverage=0.99).tolist()
        [[True, False], [True, True]]
        """
        _, each, single = self._conformal(queries, coverage, progress, Conformal.sets)
        return per_target(each, single)

    @property
    def _rules(self) -> Classification:
        return Classification(self.ties, self.class_weight)
