"""Says whether one feature's range drowns the others."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from .._base import messages as _messages
from .._base.types import Floats, RowsLike
from .._items.frames import columns_of
from .._learning.scaling import deviations, rows_to_learn_from

_MOST_OF_THE_DISTANCE = 0.9
_TIMES_WIDER = 5
_TIMES_WIDER_IF_MANY = (
    100  # Many features often have a few that hardly vary, as an image's corners.
)


@dataclass(frozen=True, eq=False)
class Scales:
    """How much each feature counts in Euclidean distances.

    Attributes
    ----------
    names : tuple
        The columns' names, or else their positions.
    shares : ndarray of float64, shape (n_features,)
        Each one's share of the mean squared distance between two rows.
    dominant : tuple
        The names of those that drown the others, the widest first. Empty if none does.

    Examples
    --------
    >>> print(knncore.diagnostics.check_scales([[0, 0], [3, 4]]))
    No feature drowns the others. The widest, 1, makes up 64.0% of the squared distances.
    """

    names: tuple[Hashable, ...]
    shares: Floats
    dominant: tuple[Hashable, ...]

    def __str__(self) -> str:
        if not self.dominant:
            return (
                f"No feature drowns the others. The widest, {self.names[self.shares.argmax()]!r}, "
                f"makes up {self.shares.max():.1%} of the squared distances."
            )
        count = len(self.dominant)
        listed = ", ".join(map(repr, self.dominant[:5])) + ", ..." * (count > 5)
        return (
            f"{'Features' if count > 1 else 'Feature'} {listed} {'make' if count > 1 else 'makes'} "
            f"up {np.sort(self.shares)[-count:].sum():.2%} of the squared distances, so the others "
            "hardly count. Unless that is meant, pass normalize='standard' or 'range'."
        )


def check_scales(x: RowsLike, *, warn: bool = True) -> Scales:
    """Warn if a few features drown the others.

    They do if they make up 90% of the squared distances, and each has 5 times the standard
    deviation of any other that varies; or 100 times, if they are more than half of those.

    Parameters
    ----------
    x : array-like of shape (n_rows, n_features)
        NaN is a missing value.
    warn : bool, default True
        Whether to raise a UserWarning, as well as returning the result.

    Returns
    -------
    Scales

    Examples
    --------
    >>> salary_and_age = [[53700, 41], [55900, 57], [44200, 30]]
    >>> knncore.diagnostics.check_scales(salary_and_age, warn=False).dominant
    (0,)
    """
    spreads = deviations(rows_to_learn_from("x", x, True))
    names, order = columns_of(x) or tuple(range(len(spreads))), np.argsort(-spreads, kind="stable")
    squares = np.square(spreads / (spreads.max() or 1))
    shares, widths = squares / max(squares.sum(), 1), spreads[order]
    widths = widths[widths > 0]
    times = np.where(
        2 * np.arange(1, len(widths)) <= len(widths), _TIMES_WIDER, _TIMES_WIDER_IF_MANY
    )
    is_most = shares[order].cumsum()[: len(times)] >= _MOST_OF_THE_DISTANCE
    drowns = is_most & (widths[:-1] / times >= widths[1:])
    count = drowns.argmax() + 1 if drowns.any() else 0
    scales = Scales(names, shares, tuple(names[place] for place in order[:count]))
    if warn and count:
        _messages.warn(str(scales))
    return scales
