"""What a model predicts across the plane."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._base.arguments import positive_integer
from .._base.types import Floats
from .._items.numbers import as_numbers
from .._learning.classifier import KNNClassifier
from .._learning.regressor import KNNRegressor
from ._scene import Scene, axes_or_new

_FINEST = 4000


def decision_regions(
    model: KNNClassifier | KNNRegressor,
    *,
    ax: Axes | None = None,
    voronoi: bool = True,
    limits: ArrayLike | None = None,
    resolution: int = 600,
) -> Axes:
    """Colour the plane by a model's predictions, under its training rows.

    Parameters
    ----------
    model : KNNClassifier or KNNRegressor
        Fitted to two numeric features and one target.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    voronoi : bool, default True
        Outline the part that is nearest to each row, by the model's own metric and scaling.
    limits : ((left, right), (bottom, top)), optional
        By default, a little beyond the rows.
    resolution : int, default 600
        The number of points along each axis, at most 4,000.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> model = knncore.KNNClassifier(k=1).fit([[0, 0], [1, 2], [3, 1]], ["a", "b", "a"])
    >>> knncore.plot.decision_regions(model, limits=[(-1, 4), (-1, 3)]).get_xlabel()
    'feature 0'
    """
    scene = Scene(model)
    if (width := scene.rows.shape[1]) != 2:
        raise ValueError(f"The model has {width} features, but regions need 2. Fit it to two.")
    if (size := positive_integer("resolution", resolution)) > _FINEST:
        raise ValueError(f"resolution is {size:,}, but the limit is {_FINEST:,}.")
    ends = _around(scene, model) if limits is None else as_numbers("limits", limits)
    if ends.shape != (2, 2) or not (np.isfinite(ends).all() and (ends[:, 0] < ends[:, 1]).all()):
        raise ValueError(f"limits is {limits!r:.80}, but must be ((left, right), (bottom, top)).")
    centres = [np.linspace(low, high, 2 * size + 1)[1::2] for low, high in ends]
    grid = scene.measure.named(np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2))
    try:
        predictions = model.predict(grid)
    except ValueError as error:
        raise ValueError(
            f"The model cannot predict at every point within the limits {ends.tolist()}. Pass "
            f"narrower limits=. Of the picture's points, it said: {error}"
        ) from error
    image = 0.65 + 0.35 * scene.colours_of(predictions)[:, :3].reshape(size, size, 3)
    if voronoi:
        cells = scene.index.query(scene.training.scaled(grid), 1, threads=model.threads).ids
        cells = cells.reshape(size, size)
        across, up = (np.diff(cells, axis=a, append=cells.take([-1], a)) != 0 for a in (1, 0))
        image[across | up] *= 0.6
    ax, (left, right, bottom, top) = axes_or_new(ax), ends.ravel().tolist()
    extent = left, right, bottom, top
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="hanning")
    scene.draw(ax, [0, 1])
    ax.set(xlim=(left, right), ylim=(bottom, top))
    return ax


def _around(scene: Scene, model: KNNClassifier | KNNRegressor) -> Floats:
    """Return limits a little beyond the rows, as far as the measure allows."""
    least, greatest = np.nanmin(scene.rows, axis=0), np.nanmax(scene.rows, axis=0)
    margin = 0.08 * np.where(greatest > least, greatest - least, np.maximum(np.abs(least), 1))
    ends = np.column_stack([least - margin, greatest + margin])
    allowed = scene.measure.value_range
    if allowed.not_negative:
        ends[:, 0] = np.maximum(ends[:, 0], 0 if model.normalize is None else least)
    if allowed.pole:
        ends[0] = ends[0].clip(-allowed.pole, allowed.pole)
    return ends
