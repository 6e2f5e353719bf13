"""The result of encoding: a histogram for each group."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import require_memory
from .._base.pickling import require_readable, stamped
from .._base.public import in_default_float_state
from .._base.types import Floats, Ids
from .._items.labels import plain_values
from .._items.sparse_counts import SparseCounts, added
from .._items.targets import as_labels, encode_labels, joined_labels
from ._records import plain_labels

if TYPE_CHECKING:
    from ._space import Space


@dataclass(frozen=True, eq=False)
class Histograms:
    """A joint histogram for each group of records. ``+`` and `sum` add those of equal groups.

    The groups of a sum are sorted if those of both sides are. Otherwise the left's come first.

    Attributes
    ----------
    counts : ndarray of float64, shape (n_groups, n_cells), or SparseCounts
        Cells are in C order of the space's axes.
    groups : ndarray of shape (n_groups,)
    dropped : ndarray of float64, shape (n_groups,)
        The weight of the records that ``missing="drop"`` left out.
    space : Space
    by : tuple
        The columns that the groups came from, if they were named.

    Examples
    --------
    >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
    >>> both = space.encode([0, 1], ["b", "c"]) + space.encode([1, 1], ["a", "b"])
    >>> both.groups.tolist(), both.counts.tolist()
    (['a', 'b', 'c'], [[0.0, 1.0], [1.0, 1.0], [0.0, 1.0]])
    """

    counts: Any
    groups: NDArray[Any]
    dropped: Floats
    space: "Space"
    by: tuple[Hashable, ...] = ()

    def counts_of(self, label: Any) -> Any:
        """Return the counts of the group that has this label; a tuple, if `by` has several columns.

        Examples
        --------
        >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
        >>> space.encode([0, 1, 1], ["a", "b", "b"]).counts_of("b")
        array([0., 2.])
        """
        if "_places" not in vars(self):
            vars(self)["_places"] = {x: row for row, x in enumerate(plain_labels(self.groups))}
        (plain,) = plain_labels([tuple(label) if isinstance(label, list) else label])
        if (row := vars(self)["_places"].get(plain)) is None:
            like = f" The labels are like {self.groups[:1].tolist()[0]!r:.80}." if len(self) else ""
            raise ValueError(f"No group has the label {label!r:.80}.{like}")
        return self.counts[row]

    def to_frame(self, library: str = "pandas") -> Any:
        """Return a frame of "pandas", "polars" or "pyarrow", with a row for each occupied cell.

        Its columns are the group, the bin on each axis in words, and ``count``.

        Examples
        --------
        >>> space = ensembles.Space({"x": ensembles.Regular(2, 0, 2)})
        >>> space.encode([0, 1, 1], ["a", "b", "b"]).to_frame()
          group       x  count
        0     a  0 to 1    1.0
        1     b  1 to 2    2.0
        """
        from ._frame import as_frame

        return as_frame(self, library)

    def __len__(self) -> int:
        return len(self.groups)

    def __add__(self, other: "Histograms") -> "Histograms":
        if not isinstance(other, Histograms):
            return NotImplemented
        if other.space != self.space:
            raise ValueError("Histograms of different spaces cannot be added.")
        # Adding at once would copy all groups for each chunk of a stream. So chunks wait until
        # they are as large as the sum so far, or until the sum is read.
        before = vars(self).get("_terms") or _Term.of(self, None)
        total = Histograms.__new__(Histograms)
        by, terms = self.by if self.by == other.by else (), _Term.of(other, before)
        vars(total).update(space=self.space, by=by, _terms=terms)
        if terms.size >= 2 * terms.first_size:
            total._add_up()
        return total

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in ("counts", "groups", "dropped"):
                self._add_up()
            return object.__getattribute__(self, name)

    def __radd__(self, start: int) -> "Histograms":
        return self if isinstance(start, int) and start == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Histograms of {len(self):,} groups x {self.space.n_cells:,} cells>"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(**{field.name: getattr(self, field.name) for field in fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable(state)
        state = {"by": ()} | state
        vars(self).update({field.name: state[field.name] for field in fields(self)})

    @in_default_float_state
    def _add_up(self) -> None:
        if (term := vars(self).get("_terms")) is None:
            return
        terms: list[_Term] = []
        while term:
            terms.append(term)
            term = term.earlier
        terms.reverse()
        groups, rows = _aligned([term.groups for term in terms])
        masses = np.concatenate([term.dropped for term in terms])
        dropped = np.bincount(np.concatenate(rows), masses, len(groups)).astype(np.float64)
        parts = [term.counts for term in terms]
        if all(isinstance(part, SparseCounts) for part in parts):
            counts: Any = added(parts, len(groups), rows)
        else:
            require_memory(
                "The sum", 8 * len(groups) * self.space.n_cells, "Encode with sparse=True."
            )
            counts = np.zeros((len(groups), self.space.n_cells))
            for places, part in zip(rows, parts, strict=True):
                dense = part.toarray() if isinstance(part, SparseCounts) else part
                if len(np.unique(places)) == len(places):
                    counts[places] += dense
                else:  # Some of one side's labels are the same time, in different types.
                    np.add.at(counts, places, dense)
        vars(self).update(counts=counts, groups=groups, dropped=dropped)
        vars(self).pop("_terms", None)


class _Term(NamedTuple):
    """A copy of what is to be added, after the earlier terms of the sum."""

    earlier: "_Term | None"
    counts: Any
    groups: NDArray[Any]
    dropped: Floats
    size: int  # Of all terms so far.
    first_size: int

    @classmethod
    def of(cls, histograms: Histograms, earlier: "_Term | None") -> "_Term":
        counts = histograms.counts
        is_sparse = isinstance(counts, SparseCounts)  # Those cannot be changed.
        size = 1 + len(counts) + (counts.nnz if is_sparse else np.size(counts))
        copies = (
            counts if is_sparse else np.array(counts),
            np.array(histograms.groups),
            np.array(histograms.dropped),
        )
        if earlier is None:
            return cls(None, *copies, size, size)
        return cls(earlier, *copies, earlier.size + size, earlier.first_size)


def _aligned(sides: list[NDArray[Any]]) -> tuple[NDArray[Any], list[Ids]]:
    """Return the labels of all, and where each side's groups lie among them."""
    some = [side for side in sides if len(side)] or sides[:1]
    if len(some) == 1 or (len(kinds := {side.dtype.kind for side in some}) == 1 and kinds != {"O"}):
        both = joined_labels(*some)
    else:
        # NumPy would turn numbers beside text into text.
        given = [x for side in some for x in side]
        # A time with nanoseconds has no plain form, and so keeps its first one, with any zone.
        firsts: dict[Any, Any] = {}
        pairs = zip(plain_values(given), given, strict=True)
        plain = [firsts.setdefault(p, x) if isinstance(p, np.generic) else p for p, x in pairs]
        both = as_labels(plain, len(plain))
    labels, places = encode_labels(both)
    cuts = np.cumsum([len(side) for side in sides])[:-1]
    if (n_sorted := _length_of_sorted_sum(np.split(places, cuts), len(labels))) < len(places):
        arrivals = np.unique(places, return_index=True)[1]
        order = np.where(arrivals < n_sorted, -1, arrivals).argsort(kind="stable")
        labels, places = labels[order], order.argsort()[places]
    return labels, np.split(places, cuts)


def _length_of_sorted_sum(sides: list[Ids], n_labels: int) -> int:
    """Return how many places come before the first side whose addition leaves the sum unsorted."""
    seen, highest, length = np.zeros(n_labels, bool), -1, 0
    for side in sides:
        appended = np.append(highest, side[~seen[side]])
        if (np.diff(side) < 0).any() and (np.diff(appended) < 0).any():
            break
        seen[side], highest, length = True, int(appended.max()), length + len(side)
    return length
