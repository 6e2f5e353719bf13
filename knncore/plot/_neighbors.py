"""A query with the neighbours that decide it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._base.text import shown
from .._learning.classifier import KNNClassifier
from .._learning.regressor import KNNRegressor
from ._scene import Scene, axes_or_new


def neighbors(
    model: KNNClassifier | KNNRegressor,
    query: Any,
    *,
    ax: Axes | None = None,
    features: Sequence[Hashable] = (0, 1),
) -> Axes:
    """Join a query to its neighbours, by lines as thick as their shares of the vote.

    Parameters
    ----------
    model : KNNClassifier or KNNRegressor
        Fitted to numeric features and one target.
    query : one row
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    features : two names or positions, default (0, 1)
        Those to draw. The neighbours are the nearest by all features.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> model = knncore.KNNClassifier(k=1).fit([[0, 0], [1, 2], [3, 1]], ["a", "b", "a"])
    >>> knncore.plot.neighbors(model, [1, 1.5]).get_title()
    'Predicted b, by 1 neighbour'
    """
    scene = Scene(model)
    row, places = scene.read(query), scene.places_of(features)
    why, point = model.explain(scene.measure.named(row[None])), row[places]
    found = why.ids[0] >= 0
    ends, shares = scene.rows[scene.ids.searchsorted(why.ids[0, found])][:, places], why.shares[0]
    ax, widths = axes_or_new(ax), 0.4 + 1.6 * shares[found] / shares.max()
    ax.add_collection(LineCollection([(point, end) for end in ends], color="0.25", lw=widths))
    rings = ax.scatter(
        ends[:, 0], ends[:, 1], s=140, facecolors="none", edgecolors="0.25", zorder=4
    )
    colour = scene.colours_of(np.asarray(why.prediction))
    star = ax.scatter(point[0], point[1], s=260, marker="*", c=colour, edgecolors="k", zorder=5)
    scene.draw(ax, places, [(star, "query"), (rings, "neighbours")])
    by = f"{len(ends):,} neighbour{'s' * (len(ends) > 1)}"
    ax.set_title(f"Predicted {shown(why.prediction[0])}, by {by}", parse_math=False)
    return ax
