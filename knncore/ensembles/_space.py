"""A space of joint histograms: its public face, which checks arguments and hands the work on."""

import math
import operator
from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from .._base.arguments import checked_threads, choice, positive_integer, require_memory
from .._base.pickling import require_readable, stamped
from .._base.progress import with_progress
from .._base.types import Floats, Ids, Progress
from .._items.kinds.histograms import (
    AMOUNTS,
    DenseCounts,
    OccupiedCells,
    counts_of,
    is_occupied_only,
)
from .._items.rows import require_within
from .._kernels.histograms.embedding import embed_in_place
from .._measures.distances import pairwise
from .._measures.families.histograms import dense_layout
from .._measures.metric import Metric
from ._axes import Axis, arguments_of, describe, shape_of
from ._encode import Encoder
from ._explain import SharedCell, contributions
from ._histograms import Histograms
from ._records import read_groups, read_records

_MOST_AXES = 200


class Space:
    """Axes that cut records into cells, and say how alike those are. It cannot be changed.

    Parameters
    ----------
    axes : dict from each feature's name to its `Regular`, `Edges`, `Circular` or `Categories`
    missing : {"spread", "bin", "drop", "error"}, default "spread"
        A record that lacks a feature has its weight spread evenly over that axis's bins, goes to
        one more bin, is left out, or raises.

    Examples
    --------
    >>> space = ensembles.Space({
    ...     "amount": ensembles.Edges([0, 50, 100, np.inf], spread=0.5),
    ...     "shop": ensembles.Categories(["food", "fuel"]),
    ... })
    >>> charges = {"amount": [20, 70, 60, None], "shop": ["food", "food", "food", "fuel"]}
    >>> accounts = space.encode(charges, ["ann", "ann", "bob", "bob"])
    >>> accounts.counts.round(2)
    array([[1.  , 0.  , 1.  , 0.  , 0.  , 0.  ],
           [0.  , 0.33, 1.  , 0.33, 0.  , 0.33]])
    >>> space.describe(2)
    'amount 50 to 100, shop food'
    >>> space.similarity(accounts.counts).round(2)
    array([[1.  , 0.68],
           [0.68, 1.  ]])
    """

    def __init__(self, axes: Mapping[Any, Axis], missing: str = "spread") -> None:
        if not isinstance(axes, Mapping) or not all(isinstance(a, Axis) for a in axes.values()):
            raise TypeError(
                "axes must be a dict such as {'amount': ensembles.Regular(10, 0, 100)}."
            )
        if not 0 < len(axes) <= _MOST_AXES:
            raise ValueError(f"axes has {len(axes)} entries, but must have 1 to {_MOST_AXES}.")
        self._axes = dict(axes)
        self._missing = choice("missing", missing, ("spread", "bin", "drop", "error"))
        likenesses = []
        for axis in axes.values():
            own = axis.n_bins + (axis.outside == "bin")
            related = own if shape_of(axis) == "categories" else axis.n_bins
            likenesses.append(
                (shape_of(axis), related, own + (self._missing == "bin"), axis.spread)
            )
        self._likenesses = tuple(likenesses)

    @property
    def axes(self) -> Mapping[Hashable, Axis]:
        """The axes, by their features' names."""
        return MappingProxyType(self._axes)

    @property
    def missing(self) -> str:
        """What a record with a missing value gets."""
        return self._missing

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of bins on each axis: its own, then any for outside and missing values."""
        return tuple(size for _, _, size, _ in self._likenesses)

    @property
    def n_cells(self) -> int:
        """The product of `shape`."""
        return math.prod(self.shape)

    def locate(self, records: Any, *, threads: int | None = None) -> Ids:
        """Return each record's bin on each axis, or -1 for a missing value without a bin."""
        read, _ = read_records(records, tuple(self._axes))
        encoder, bins = self._encoder(threads), np.empty((read.size, len(self._axes)), np.int64)
        for some in read.slices_of():
            for axis in range(len(self._axes)):
                bins[some, axis] = encoder.bins_on(axis, read, some)
        return bins[0] if read.table.single else bins

    def encode(
        self,
        records: Any,
        groups: Any = None,
        *,
        weights: Any = None,
        order: Any = None,
        sparse: bool = False,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Histograms:
        """Sum the weights of each group's records in each cell.

        Parameters
        ----------
        records : DataFrame, dict of columns, list of dicts, or array of shape (n_records, n_axes)
            Features are matched by name, and others are ignored. NaN, NaT and None are missing.
        groups : a label for each record, or the name of a column of them
            In any order. By default, all records are the one group 0.
        weights : a positive number for each record, or the name of a column of them, default 1
        order : sequence of labels, optional
            The groups of the result, with those that have no record. By default they are sorted.
        sparse : bool, default False
            Hold only the occupied cells.
        threads, progress
            As for `knncore.pairwise`. The threads change no bit of the result.

        Returns
        -------
        Histograms
        """
        encoder = self._encoder(threads)
        read, labels = read_records(records, tuple(self._axes), groups, weights)
        numbered = read_groups(labels, read.size, order, encoder.threads)
        encode = encoder.sparse if sparse else encoder.dense
        counts, dropped = with_progress(
            progress, read.size, "record", lambda report: encode(read, numbered, report)
        )
        return Histograms(counts, numbered.labels, dropped, self)

    def embed(
        self,
        counts: Any,
        *,
        power: float = 1.0,
        normalize: bool = True,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Floats:
        """Return dense vectors whose dot product is the `similarity`, for any library to use.

        Parameters
        ----------
        counts : array-like of shape (n_groups, n_cells) or (n_cells,), SparseCounts or Histograms
        power : float, default 1
            Counts are raised to this first. 0.5 keeps crowded cells from drowning the others.
        normalize : bool, default True
            Scale each vector to length 1. An empty ensemble stays zeros.
        threads, progress
            As for `knncore.pairwise`.

        Returns
        -------
        ndarray of float64, in the shape of the dense counts
        """
        threads, layout = checked_threads(threads), dense_layout(**self.metric(power).params)
        rows, single = DenseCounts(self.shape).read("counts", self._own("counts", counts))
        require_within("counts", rows, AMOUNTS, threads)
        require_memory("The vectors", 8 * rows.size, "Pass the groups in batches.")
        vectors: Floats = rows.astype(np.float64)
        with_progress(
            progress,
            len(rows),
            "group",
            lambda report: embed_in_place(layout, vectors, bool(normalize), threads, report),
        )
        if (
            not normalize
            and not np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all()
        ):
            raise ValueError(f"counts raised to power={power} overflow float64. Normalize them.")
        return vectors[0] if single else vectors

    def similarity(
        self,
        a: Any,
        b: Any = None,
        *,
        power: float = 1.0,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Any:
        """Return the generalised cosine of each histogram of `a` with each of `b`, from 0 to 1.

        An empty ensemble has a similarity of 0 to all.

        Parameters
        ----------
        a, b : counts, as for `embed`
            By default `b` is `a`. If either is sparse, nothing is made dense.
        power, threads, progress
            As for `embed`.

        Returns
        -------
        ndarray of float64, shape (n_a, n_b), without the axis of a side that is one 1-D row
        """
        sides = {"a": self._own("a", a)} | ({} if b is None else {"b": self._own("b", b)})
        options: dict[str, Any] = {"threads": threads, "progress": progress}
        if any(map(is_occupied_only, sides.values())):
            kind = OccupiedCells(self.shape, ())
            counts, singles = zip(*(kind.as_counts(*side) for side in sides.items()), strict=True)
            metric = self.metric(power, larger_is_nearer=True)
            found = pairwise(counts[0], counts[-1], metric=metric, **options)
        else:
            vectors = [self.embed(side, power=power, threads=threads) for side in sides.values()]
            singles = tuple(side.ndim == 1 for side in vectors)
            rows = np.atleast_2d(vectors[0]), np.atleast_2d(vectors[-1])
            found = pairwise(*rows, metric="inner_product", **options)
            found.clip(0, 1, out=found)
        return found[0 if singles[0] else slice(None), 0 if singles[-1] else slice(None)]

    def metric(self, power: float = 1.0, *, larger_is_nearer: bool = False) -> Metric:
        """Return one less the `similarity`, as a measure of dense or sparse counts.

        It serves `Index`, `search` and the predictors. Two empty ensembles are at 0.

        Similarities below 1e-16, which are common with many axes, all give a distance of 1. With
        `larger_is_nearer`, the measure is the similarity itself, and ranks those too.
        """
        name = "histogram_similarity" if larger_is_nearer else "histogram"
        return Metric(name, axes=self._likenesses, power=power)

    def explain(
        self, a: Any, b: Any, *, power: float = 1.0, top: int | None = 5
    ) -> list[SharedCell]:
        """Return the `top` cells that do most to make two histograms alike; None gives all.

        Where two different cells are partly alike, each gets half of the credit. The time grows
        with the product of the numbers of occupied cells.
        """
        power, kind = self.metric(power).params["power"], OccupiedCells(self.shape, ())
        first, second = (kind.as_counts(n, self._own(n, x))[0] for n, x in [("a", a), ("b", b)])
        if len(first) != 1 or len(second) != 1:
            raise ValueError("a and b must each be one histogram, such as counts[0].")
        shares = contributions(self._likenesses, first, second, power)
        order = np.argsort(-shares.values, kind="stable")[: np.count_nonzero(shares.values)]
        order = order[: None if top is None else positive_integer("top", top)]
        cells = zip(shares.bins[order].tolist(), shares.values[order].tolist(), strict=True)
        return [SharedCell(tuple(bins), self.describe(bins), share) for bins, share in cells]

    def describe(self, cell: int | Sequence[int]) -> str:
        """Say what a cell means. It is a column of the counts, or a bin on each axis."""
        bins = self._bins_of(cell)
        words = []
        for (name, axis), bin, size in zip(self._axes.items(), bins, self.shape, strict=True):
            is_missing_bin = self._missing == "bin" and bin == size - 1
            words.append(f"{name} {'missing' if is_missing_bin else describe(axis, bin)}")
        return ", ".join(words)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash((*self._axes.items(), self._missing))

    def __repr__(self) -> str:
        return f"Space({self._axes!r}, missing={self._missing!r})"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(axes=list(self._axes.items()), missing=self._missing)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        Space.__init__(self, dict(state["axes"]), state["missing"])

    def _encoder(self, threads: int | None) -> Encoder:
        names, axes = tuple(self._axes), tuple(self._axes.values())
        return Encoder(names, axes, self.shape, self._missing, checked_threads(threads))

    def _cells(self) -> list[Any]:
        """Return what fixes the meaning of each cell."""
        return [self.shape, *((name, arguments_of(a)) for name, a in self._axes.items())]

    def _own(self, name: str, counts: Any) -> Any:
        if isinstance(counts, Histograms) and counts.space._cells() != self._cells():
            raise ValueError(
                f"{name} was encoded by {counts.space!r:.300}, whose cells are not this space's. "
                "Encode the records again."
            )
        return counts_of(counts)

    def _bins_of(self, cell: Any) -> list[int]:
        if np.ndim(cell):
            bins, rest = list(map(operator.index, cell)), 0
        else:
            bins, rest = [], operator.index(cell)
            for size in reversed(self.shape):
                rest, bin = divmod(rest, size)
                bins.insert(0, bin)
        inside = all(0 <= bin < size for bin, size in zip(bins, self.shape, strict=False))
        if rest or not inside or len(bins) != len(self.shape):
            raise ValueError(f"cell is {cell}, but the space's axes have {self.shape} bins.")
        return bins
