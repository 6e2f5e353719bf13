"""How much each column counts."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._base.arguments import positive_integer
from .._learning.distance.feature_weights import FeatureWeights
from .._learning.predictor import training_of
from ._scene import axes_or_new


def feature_weights(model: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw each column's share of a learned distance, the largest on top.

    Parameters
    ----------
    model : KNNClassifier or KNNRegressor
        Fitted with `learn`. Its `feature_weights_` will do too.
    top : int, default 20
        The most columns to draw.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> x = np.random.default_rng(0).random((200, 3))
    >>> model = knncore.KNNRegressor(learn="weights").fit(x, x[:, 2])
    >>> knncore.plot.feature_weights(model).get_yticklabels()[0].get_text()
    '2'
    """
    weights = model
    if not isinstance(model, FeatureWeights):
        weights = training_of(model).feature_weights(ValueError)
    names = sorted(weights, key=lambda name: -weights[name])[: positive_integer("top", top)]
    ax, places = axes_or_new(ax), range(len(names))
    ax.barh(places, [weights[name] for name in names])
    ax.set_yticks(places, [f"{name!s:.40}" for name in names], parse_math=False, usetex=False)
    shown = f"the {len(names)} largest of {len(weights):,}" if len(names) < len(weights) else ""
    ax.set(xlabel="share of the distance", ylabel=shown, ylim=(len(names) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax
