"""The histogram of an ensemble, alone or against another."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from .._base.types import Floats
from .._items.frames import places_of
from ..ensembles import Categories, Space
from ..ensembles._space import Part, bin_names, occupied_cells, parts_of
from ._scene import axes_or_new

_MOST_PANELS = 24
_MOST_BARS = 1000  # Or rows, or columns, of a pair.
_MOST_LABELS, _MOST_NAMES = 16, 32
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def ensemble(
    space: Space,
    counts: Any,
    against: Any = None,
    *,
    pair: Sequence[Hashable] | None = None,
    names: Sequence[str] = ("this ensemble", "the other"),
    ax: Any = None,
) -> Any:
    """Draw the share of an ensemble's records in each bin of each axis, or of a pair of axes.

    Parameters
    ----------
    space : knncore.ensembles.Space
    counts : one histogram, dense or sparse
        Several are added up.
    against : likewise, optional
        Drawn beside it. For a pair, the picture shows the difference of the shares.
    pair : the names of two axes, optional
        The first runs across, and the second up.
    names : two strings
        What the picture calls `counts` and `against`.
    ax : matplotlib Axes, optional
        One for a pair, and otherwise one for each axis. By default, those of a new figure.

    Returns
    -------
    matplotlib Axes for a pair, and otherwise an array with one for each axis

    Examples
    --------
    >>> space = ensembles.Space({"amount": ensembles.Edges([0, 50, np.inf])})
    >>> (panel,) = knncore.plot.ensemble(space, [1, 3], against=[40, 10])
    >>> [label.get_text() for label in panel.get_yticklabels()]
    ['0 to 50', '50 or more']
    """
    if not isinstance(space, Space):
        raise TypeError(f"space is {space!r:.80}, but must be a Space.")
    if isinstance(names, str) or len(names) != 2:
        raise ValueError(f"names is {names!r:.80}, but must be two strings.")
    given = {"counts": counts} | ({} if against is None else {"against": against})
    sides = [parts_of(space, occupied_cells(space, *side)) for side in given.items()]
    if pair is not None:
        return _draw_pair(sides, _axes_named(space, pair), names, ax)
    features = list(space.axes)
    if len(features) > _MOST_PANELS:
        raise ValueError(f"The space has {len(features)} axes, too many to draw. Choose a pair.")
    margins = [_shares(sides, (feature,)) for feature in features]
    if ax is None:
        n_rows = math.ceil(len(features) / 3)
        n_columns = math.ceil(len(features) / n_rows)
        figure = plt.figure(
            figsize=(0.6 + 3.9 * n_columns, 0.6 + 2.9 * n_rows), layout="constrained"
        )
        ax = [figure.add_subplot(n_rows, n_columns, 1 + place) for place in range(len(features))]
    if len(panels := np.ravel(ax)) != len(features):
        raise ValueError(f"ax has {len(panels)} axes, but the space has {len(features)}.")
    for panel, feature, (own, shares) in zip(panels, features, margins, strict=True):
        height, places = 0.8 / len(shares), np.arange(len(shares[0]))
        for side, (values, colour) in enumerate(zip(shares, ("C0", "0.7"), strict=False)):
            panel.barh(places - 0.4 + (side + 0.5) * height, values, height, color=colour)
        _label(panel.yaxis, own, feature, len(places))
        panel.set(xlabel="share of the records", ylim=(len(places) - 0.5, -0.5))
        panel.set_xlim(0, None if any(map(np.any, shares)) else 1)
        panel.xaxis.set_major_formatter(FuncFormatter(_percent))
        panel.locator_params("x", nbins=4)
    if against is not None:
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2, "frameon": False}
        legend = panels[0].legend(panels[0].containers[-2:], ["", ""], **above)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, **_AS_TEXT)
    return panels


def _axes_named(space: Space, pair: Any) -> tuple[Hashable, ...]:
    features = tuple(space.axes)
    known = {str(name).casefold() for name in features}
    wanted = () if isinstance(pair, str) else tuple(pair)
    if len(wanted) != 2 or any(str(name).casefold() not in known for name in wanted):
        raise ValueError(f"pair is {pair!r:.80}, but must name two of the axes {features!r:.200}.")
    first, second = (features[places_of("space", features, (name,))[0]] for name in wanted)
    if first == second:
        raise ValueError(f"pair is {pair!r:.80}, but must name two different axes.")
    return first, second


def _shares(sides: list[list[Part]], features: tuple[Hashable, ...]) -> tuple[Space, list[Floats]]:
    """Return the first space that has these axes, and each side's margin on them."""
    for parts in zip(*sides, strict=True):
        if set(features) <= set((space := parts[0].space).axes):
            places = [list(space.axes).index(feature) for feature in features]
            shape = [space.shape[place] for place in places]
            if max(shape) > _MOST_BARS:
                raise ValueError(
                    f"{features!r:.80} has over {_MOST_BARS:,} bins, too many to draw."
                )
            margins = [np.zeros(shape) for _ in parts]
            for margin, (_, counts, _) in zip(margins, parts, strict=True):
                np.add.at(margin, tuple(counts.bins[:, places].T), counts.values / counts.sum())
            # The bins for other and for missing values are shown only as far as they are used.
            used = np.argwhere(sum(margins)).max(axis=0, initial=0) + 1
            own = np.maximum(used, [space.axes[feature].n_bins for feature in features])
            return space, [margin[tuple(map(slice, own))] for margin in margins]
    raise ValueError(f"pair is {features!r:.80}, but none of the joined spaces has both.")


def _draw_pair(
    sides: list[list[Part]], pair: tuple[Hashable, ...], names: Sequence[str], given: Any
) -> Axes:
    space, shares = _shares(sides, pair)
    values = shares[0] - sum(shares[1:])
    if np.size(given) != 1:
        raise ValueError(f"ax has {np.size(given)} axes, but a pair is drawn on one.")
    ax, most = axes_or_new(np.ravel(given)[0]), float(abs(values).max()) or 1
    colours = {"cmap": "RdBu_r", "vmin": -most} if len(shares) > 1 else {"cmap": "Blues", "vmin": 0}
    image = ax.imshow(values.T, origin="lower", aspect="auto", vmax=most, **colours)
    bar = ax.figure.colorbar(image, ax=ax, format=FuncFormatter(_percent))
    what = (
        f"share of {names[0]},\nless that of {names[1]}"
        if len(shares) > 1
        else "share of the records"
    )
    bar.set_label(what, **_AS_TEXT)
    _label(
        ax.xaxis, space, pair[0], values.shape[0], rotation=40, ha="right", rotation_mode="anchor"
    )
    _label(ax.yaxis, space, pair[1], values.shape[1])
    return ax


def _label(axis: Any, space: Space, feature: Hashable, size: int, **style: Any) -> None:
    is_named = isinstance(space.axes[feature], Categories)  # No reader can guess a skipped name.
    bins = range(0, size, math.ceil(size / (_MOST_NAMES if is_named else _MOST_LABELS)))
    style["fontsize"] = 7 if len(bins) > _MOST_LABELS else plt.rcParams["font.size"]
    axis.set_ticks(
        bins, [f"{name:.48}" for name in bin_names(space, feature, bins)], **_AS_TEXT, **style
    )
    axis.set_label_text(f"{feature!s:.40}", **_AS_TEXT)


def _percent(share: float, _: Any) -> str:
    return f"{round(100 * share, 9) + 0:.3g}%"
