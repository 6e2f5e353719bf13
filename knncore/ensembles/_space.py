"""A space of joint histograms: its public face, which checks arguments and hands the work on."""

import math
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import checked_threads, choice, positive_integer, require_memory
from .._base.pickling import require_readable, stamped
from .._base.progress import with_progress
from .._base.types import Floats, Ids, Progress, Report
from .._items.kinds.histograms import (
    AMOUNTS,
    DenseCounts,
    OccupiedCells,
    counts_of,
    is_occupied_only,
)
from .._items.rows import require_within
from .._items.sparse_counts import SparseCounts
from .._kernels.histograms.embedding import embed_in_place
from .._measures.distances import pairwise
from .._measures.families.histograms import Likeness, dense_layout
from .._measures.metric import Metric
from .._measures.parameters import labels as column_names
from ._axes import Axis, Categories, arguments_of, describe, shape_of
from ._contrast import CellContrast, contrasts
from ._encode import Encoder
from ._explain import SharedCell, contributions
from ._histograms import Histograms
from ._records import Groups, Records, read_groups, read_records

DIGITS = 4  # Of edges, where a description is for people to read.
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

    @staticmethod
    def infer(records: Any, columns: Any = None, *, bins: int = 8, labels: Any = None) -> "Space":
        """Return a space with an axis for each column. Printed, it is code that can be edited.

        Numbers and times get round edges near their quantiles, and anything else its most frequent
        categories. There is about a cell for every two records at most, and never over 16,384. If
        that leaves a column under three bins, the columns are shared among `Joined` spaces.

        Parameters
        ----------
        records : a table, as for `encode`
        columns : list of names, default all
        bins : int, default 8
            The most for a column. Rarer categories share the last.
        labels : a class for each record, or the name of a column of them, optional
            Cut numbers and times as `mdl_edges` does.

        Examples
        --------
        >>> charges = {"amount": [3.2, 8.9, 14.5, 61.0], "shop": ["food", "fuel", "food", "food"]}
        >>> print(ensembles.Space.infer(charges, bins=2))
        Space({
            'amount': Edges((0.0, 10.0, 62.0), outside='clip'),
            'shop': Categories(('food', 'fuel'), outside='bin'),
        }, missing='spread')
        """
        from ._infer import inferred
        from ._joined import Joined

        spaces = [Space(*own) for own in inferred(records, columns, bins, labels)]
        return spaces[0] if len(spaces) == 1 else Joined(spaces)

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
        read, _ = read_records(records, tuple(self.axes))
        bins = self._located(read, checked_threads(threads))
        return bins[0] if read.table.single else bins

    def encode(
        self,
        records: Any,
        groups: Any = None,
        *,
        by: Any = None,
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
        by : a column's name, or a list of names, optional
            Instead of `groups`. With several, each label is a tuple.
        weights : a number from 0 up for each record, or the name of a column of them, default 1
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
        threads, names = checked_threads(threads), column_names("by", by) or ()
        if names and groups is not None:
            raise TypeError("Pass groups or by, but not both.")
        read, labels = read_records(records, tuple(self.axes), groups, weights, names)
        numbered = read_groups(labels, read.size, order, threads, names)
        count = partial(self._counted, read, numbered, bool(sparse), threads)
        counts, dropped = with_progress(progress, read.size, "record", count)
        names = (groups,) if isinstance(groups, str) else names
        return Histograms(counts, numbered.labels, dropped, self, names)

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
        metric = self.metric(power, larger_is_nearer=True)
        if any(map(is_occupied_only, sides.values())) and "axes" in metric.params:
            kind = OccupiedCells(self.shape, ())
            counts, singles = zip(*(kind.as_counts(*side) for side in sides.items()), strict=True)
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
        power = self.metric(power).params["power"]
        first, second = occupied_cells(self, "a", a), occupied_cells(self, "b", b)
        if len(first) != 1 or len(second) != 1:
            raise ValueError("a and b must each be one histogram, such as counts[0].")
        ours, theirs, each = self._parts(first), self._parts(second), []
        lengths = [sum(part.weight for part in side if part.counts.nnz) for side in (ours, theirs)]
        for (space, own, weight), (_, other, _) in zip(ours, theirs, strict=True):
            shares = contributions(space._likenesses, own, other, power)
            each.append(
                (shares.bins, shares.values * (weight / (math.sqrt(math.prod(lengths)) or 1)))
            )
        return [
            SharedCell(bins, self.describe(bins), *rest) for bins, *rest in self._top(each, top)
        ]

    def contrast(self, a: Any, b: Any, top: int | None = 5) -> list[CellContrast]:
        """Return the `top` cells where `a` most exceeds `b` or falls short of it; None gives all.

        Shares are compared, and more records make a difference count for more. Each of `a` and `b`
        is one histogram, or several, which are added up. So ``contrast(found.counts_of(label),
        found)`` says how a group differs from all.

        Examples
        --------
        >>> space = ensembles.Space({"shop": ensembles.Categories(["food", "fuel", "toys"])})
        >>> cells = space.contrast([5, 0, 9], [50, 45, 5], top=2)
        >>> [(cell.description, round(cell.score)) for cell in cells]
        [('shop toys', 5), ('shop fuel', -3)]
        """
        sides = occupied_cells(self, "a", a), occupied_cells(self, "b", b)
        for name, side in zip("ab", sides, strict=True):
            if not side.nnz:
                raise ValueError(f"{name} has no records, so it has no shares to compare.")
        each = [
            contrasts(x.counts, y.counts) for x, y in zip(*map(self._parts, sides), strict=True)
        ]
        return [
            CellContrast(bins, self.describe(bins, digits=DIGITS), *rest)
            for bins, *rest in self._top(each, top)
        ]

    def describe(self, cell: int | Sequence[int], *, digits: int | None = None) -> str:
        """Say what a cell means. It is a column of the counts, or a bin on each axis.

        `digits` rounds the edges to so many significant digits, or to as many as tell them apart.
        Times are then rounded to a unit that suits the bin.
        """
        digits = None if digits is None else positive_integer("digits", digits)
        each = zip(self._axes, self._bins_of(cell), strict=True)
        return ", ".join(f"{name} {bin_names(self, name, [bin], digits)[0]}" for name, bin in each)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash((*self.axes.items(), self.missing))

    def __repr__(self) -> str:
        return f"Space({self._axes!r}, missing={self._missing!r})"

    def __str__(self) -> str:
        lines = "".join(f"    {name!r}: {axis!r},\n" for name, axis in self._axes.items())
        return f"Space({{\n{lines}}}, missing={self._missing!r})"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(axes=list(self._axes.items()), missing=self._missing)

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        Space.__init__(self, dict(state["axes"]), state["missing"])

    def _encoder(self, threads: int | None) -> Encoder:
        names, axes = tuple(self._axes), tuple(self._axes.values())
        return Encoder(names, axes, self.shape, self._missing, threads)

    def _located(self, records: Records, threads: int | None) -> Ids:
        encoder, bins = self._encoder(threads), np.empty((records.size, len(self._axes)), np.int64)
        for some in records.slices_of():
            for axis in range(len(self._axes)):
                bins[some, axis] = encoder.bins_on(axis, records, some)
        return bins

    def _counted(
        self, records: Records, groups: Groups, sparse: bool, threads: int | None, report: Report
    ) -> tuple[Any, Floats]:
        encoder = self._encoder(threads)
        return (encoder.sparse if sparse else encoder.dense)(records, groups, report)

    def _parts(self, counts: SparseCounts) -> list["Part"]:
        return [Part(self, counts, 1)]

    def _numbers(self, place: int, bins: Any) -> Any:
        """Return our own bins of the cells of the part at this place."""
        return bins

    def _top(self, each: Sequence[tuple[Any, ...]], top: int | None) -> list[tuple[Any, ...]]:
        """Each part has bins, and then values. Return the cells whose last is largest in size."""
        numbered = [(self._numbers(place, own[0]), *own[1:]) for place, own in enumerate(each)]
        bins, *columns = map(np.concatenate, zip(*numbered, strict=True))
        order = np.argsort(-abs(columns[-1]), kind="stable")[: np.count_nonzero(columns[-1])]
        order = order[: None if top is None else positive_integer("top", top)]
        rest = (column[order].tolist() for column in columns)
        return list(zip(map(tuple, bins[order].tolist()), *rest, strict=True))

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


class Part(NamedTuple):
    """One of joined spaces, or a plain one, with its own cells of some histograms."""

    space: Space
    counts: SparseCounts
    weight: float


def occupied_cells(space: Space, name: str, counts: Any) -> SparseCounts:
    """Read counts of this space, in any form."""
    return OccupiedCells(space.shape, ()).as_counts(name, space._own(name, counts))[0]


def parts_of(space: Space, counts: SparseCounts) -> list[Part]:
    """Return the counts of each plain space in it."""
    return space._parts(counts)


def likenesses_of(space: Space) -> tuple[Likeness, ...]:
    """Return how alike the bins of a plain space's axes are."""
    return space._likenesses


def bin_names(
    space: Space, name: Hashable, bins: Iterable[int], digits: int | None = DIGITS
) -> list[str]:
    """Say what each of these bins of a plain space's axis holds."""
    axis = space.axes[name]
    missing = axis.n_bins + (axis.outside == "bin")
    found = [(b, "missing" if b == missing else describe(axis, b, digits)) for b in bins]
    # Brackets tell the extra bins from categories that are called "other" or "missing".
    taken = set(map(str, axis.values)) if digits and isinstance(axis, Categories) else ()
    return [f"({text})" if b >= axis.n_bins and text in taken else text for b, text in found]
