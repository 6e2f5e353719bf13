"""Why a predictor answered as it did."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .._base.public import public
from .._base.text import shown, table
from .._base.types import Floats, Ids

_QUERIES_SHOWN = 5
_NEIGHBOURS_SHOWN = 15


@public
@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Predictions with their neighbours, nearest first. It prints as a table for each query.

    For a single query, every attribute lacks the first axis.

    Attributes
    ----------
    prediction : ndarray of shape (n_queries,) or (n_queries, n_targets)
    ids : ndarray of int64, shape (n_queries, k)
        Of the training rows, as `forget` takes them; -1 if fewer than k rows have any weight.
    distances : ndarray of float64, shape (n_queries, k)
        After scaling.
    targets : ndarray of shape (n_queries, k) or (n_queries, k, n_targets)
    shares : ndarray of float64, shape (n_queries, k)
        Each neighbour's share of the vote. A row adds up to 1.
    labels : ndarray of objects, shape (n_queries, k), or None
        The neighbours' labels in the index of the pandas frame that they came in; for other
        rows, their ids. It is None if all training rows' labels are their ids.

    Examples
    --------
    >>> model = knncore.KNNClassifier(k=3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> why = model.explain([[0.5], [8.0]])
    >>> why.targets.tolist()
    [['a', 'a', 'b'], ['b', 'b', 'a']]
    """

    prediction: Any
    ids: Ids
    distances: Floats
    targets: NDArray[Any]
    shares: Floats
    labels: NDArray[Any] | None = None

    def __repr__(self) -> str:
        parts: list[Any] = [self.prediction, self.ids, self.distances, self.targets, self.shares]
        parts += [] if self.labels is None else [self.labels]
        if self.ids.ndim == 1:
            return f"Predicted {_account(*parts)}"
        blocks = [
            f"Query {query}: predicted {_account(*(part[query] for part in parts))}"
            for query in range(min(len(self.ids), _QUERIES_SHOWN))
        ]
        if (more := len(self.ids) - len(blocks)) > 0:
            blocks.append(f"... and {more:,} more")
        return "\n".join(blocks) or "No queries"


def _account(
    prediction: Any, ids: Ids, distances: Floats, targets: Any, shares: Floats, labels: Any = None
) -> str:
    count = min(int((ids >= 0).sum()), _NEIGHBOURS_SHOWN)
    columns = {"id": ids, "label": labels, "distance": distances, "target": targets}
    columns = {name: values[:count] for name, values in columns.items() if values is not None}
    rows = zip(*columns.values(), (f"{share:.1%}" for share in shares[:count]), strict=True)
    text = f"{shown(prediction)}, from\n{table((*columns, 'share'), rows)}"
    if (more := int((ids >= 0).sum()) - count) > 0:
        text += f"\n  ... and {more:,} more, with {shares[count:].sum():.1%}"
    return text
