"""What the pictures share: axes, a model's training rows, their colours and a legend."""

from collections.abc import Hashable, Sequence
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from .._base.text import shown
from .._base.types import Floats
from .._index.index import index_of
from .._items.frames import order_of
from .._items.rows import as_queries
from .._learning.predictor import training_of

_MOST_IN_A_LEGEND = 20
_MARKERS = "os^Dv"


def axes_or_new(ax: Axes | None) -> Axes:
    """Return the caller's axes, or those of a new figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax


class Scene:
    """A fitted model's training rows, in their own units."""

    def __init__(self, model: Any) -> None:
        self.training = training = training_of(model)
        self.index = index_of(training.store)
        self.measure, self._scaling = training.store.latest.measure, training.scaling
        kind = self.measure.kind
        target_set, self.ids = training.target_set, self.index.ids
        rows = self.index.rows(self.ids)
        if kind.label not in ("numbers", "objects") or np.ndim(rows) != 2:
            raise TypeError(f"The model holds {kind.label}, but a picture needs rows of numbers.")
        if target_set.n_targets > 1:
            raise ValueError(
                f"The model has {target_set.n_targets} targets, but a picture shows one."
            )
        self.rows: Floats = np.asarray(rows, np.float64)
        self._columns = getattr(self._scaling or kind, "columns", None)
        if self._scaling:
            self.rows = self._scaling.undo(self.rows)
        self._values = target_set.table.targets.take(target_set.table.places(self.ids), 0)[:, 0]
        self._classes = target_set.classes[0] if target_set.classes else None
        if self._classes:
            self._values, count = self._classes.places[self._values], len(self._classes.labels)
            wheel = matplotlib.colormaps["tab10" if count <= 10 else "turbo"]
            self._palette = wheel(np.arange(count) if count <= 10 else np.linspace(0, 1, count))
        else:
            self._shades = ScalarMappable(Normalize(self._values.min(), self._values.max()))

    def read(self, query: Any) -> Floats:
        """Return one query as a row."""
        rows, _ = as_queries(
            "query", self.measure.in_order(query), self.rows.shape[1], self._columns, True
        )
        if len(rows) != 1:
            raise ValueError(f"query has {len(rows)} rows, but a picture shows one.")
        return np.asarray(rows[0], np.float64)

    def places_of(self, features: Sequence[Hashable]) -> list[int]:
        """Return the positions of two features, which are given by name or by position."""
        width = self.rows.shape[1]
        if isinstance(features, str) or len(features) != 2:
            raise ValueError(f"features is {features!r:.80}, but must be two names or positions.")
        if self._columns and any(isinstance(feature, str) for feature in features):
            return order_of("The model", self._columns, tuple(features)) or [0, 1]
        if not all(feature in range(width) for feature in features):
            raise ValueError(f"features is {features!r:.80}, but the model has {width} columns.")
        return [range(width).index(feature) for feature in features]  # type: ignore[arg-type]

    def colours_of(self, predictions: NDArray[Any]) -> Floats:
        """Return the RGBA colour of each prediction."""
        if not self._classes:
            return np.asarray(self._shades.to_rgba(predictions))
        return np.asarray(self._palette[self._classes.places_of(predictions)])

    def draw(self, ax: Axes, places: list[int], extras: Sequence[tuple[Any, str]] = ()) -> None:
        """Draw the rows, name the axes, and add a legend, which ends with `extras`."""
        points, entries = self.rows[:, places], []
        size = float(np.clip(8000 / len(points), 4, 36))
        style: dict[str, Any] = {"s": size, "edgecolors": "k", "linewidths": size / 60, "zorder": 3}
        if self._classes:
            for place, label in enumerate(self._classes.labels):
                colour, marker = self._palette[place], _MARKERS[place % len(_MARKERS)]
                ax.scatter(*points[self._values == place].T, color=colour, marker=marker, **style)
                key = Line2D([], [], ls="", marker=marker, color=colour, mec="k", mew=0.6)
                entries.append((key, shown(label)))
        else:
            ax.scatter(points[:, 0], points[:, 1], c=self.colours_of(self._values), **style)
            ax.figure.colorbar(self._shades, ax=ax, label="target")
        across, up = (str(self._columns[i]) if self._columns else f"feature {i}" for i in places)
        ax.set_xlabel(across, parse_math=False)
        ax.set_ylabel(up, parse_math=False)
        if entries := [*(entries if len(entries) <= _MOST_IN_A_LEGEND else []), *extras]:
            # A legend would hide a label that starts with "_", and typeset one with "$".
            legend = ax.legend([key for key, _ in entries], ["?"] * len(entries), loc="best")
            for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
                text.set(text=label, parse_math=False)
