"""Tests whether a measure is a metric, on a sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import checked_threads, positive_integer
from .._base.progress import with_progress
from .._base.public import public
from .._base.types import Floats, Progress, RowsLike, Stored
from .._base.values import is_sparse
from .._items.ragged import Ragged
from .._kernels.distances.matrix import fill_pairwise
from .catalogue import AXIOMS
from .metric import MetricLike, definition_of, read_first


@public
class Counterexample(NamedTuple):
    """Items of a sample that break an axiom.

    Attributes
    ----------
    positions : tuple of int
        In the sample: one or two, or i, j and k, where going from i to k through j is the shorter.
    distances : tuple of float
        Those that the text names, in its order.
    text : str

    Examples
    --------
    >>> knncore.check_axioms("sqeuclidean", [[0], [1], [2]]).triangle.positions
    (0, 1, 2)
    """

    positions: tuple[int, ...]
    distances: tuple[float, ...]
    text: str


@public
@dataclass(frozen=True)
class AxiomReport:
    """What `check_axioms` found. It prints in words.

    Attributes
    ----------
    non_negativity, identity, symmetry, triangle : Counterexample or None
        None if the axiom holds on the items that were tested.
    n_items : int
        How many were tested.

    Examples
    --------
    >>> report = knncore.check_axioms("cosine", [[1, 0], [2, 0]])
    >>> report.is_metric, list(report.counterexamples)
    (False, ['identity'])
    """

    non_negativity: Counterexample | None
    identity: Counterexample | None
    symmetry: Counterexample | None
    triangle: Counterexample | None
    n_items: int

    @property
    def counterexamples(self) -> Mapping[str, Counterexample]:
        """A counter-example for each axiom that fails, by the axiom's name."""
        return {name: found for name in AXIOMS.values() if (found := getattr(self, name))}

    @property
    def axioms(self) -> frozenset[str]:
        """The names of the axioms that hold, as in `Metric.axioms`."""
        return frozenset(AXIOMS.values()) - self.counterexamples.keys()

    @property
    def is_metric(self) -> bool:
        """Whether all four hold. A sample can refute that, but never prove it."""
        return not self.counterexamples

    def __str__(self) -> str:
        verdict = "A metric" if self.is_metric else "Not a metric"
        lines = [f"{name} fails: {found.text}" for name, found in self.counterexamples.items()]
        return "\n".join([f"{verdict} on these {self.n_items} items.", *lines])


@public
def check_axioms(
    metric: MetricLike,
    sample: RowsLike,
    *,
    rtol: float = 1e-9,
    atol: float | None = None,
    max_items: int = 500,
    threads: int | None = None,
    progress: Progress = False,
) -> AxiomReport:
    """Test non-negativity, identity of indiscernibles, symmetry and the triangle inequality.

    Parameters
    ----------
    metric : str, Metric or callable
    sample : array-like, or the items that `metric` takes
    rtol, atol : float
        What is put down to rounding: a share of the distances compared, by default 1e-9, and an
        amount, by default 1e-14 of the median distance or the measure's own error if that is known
        to be more. Raise both for a callable that works in float32.
    max_items : int, default 500
        Every triple is tested, so a larger sample is thinned evenly to this many items.
    threads, progress
        As for `pairwise`.

    Returns
    -------
    AxiomReport
        With the worst counter-example to each axiom that fails.

    Examples
    --------
    >>> print(knncore.check_axioms("osa", ["CA", "AC", "ABC"]))
    Not a metric on these 3 items.
    triangle fails: d(0, 2) = 3 is more than d(0, 1) + d(1, 2) = 1 + 1
    >>> knncore.check_axioms(lambda a, b: abs(a - b), [1, 5, 2]).is_metric
    True
    """
    threads, most = checked_threads(threads), positive_integer("max_items", max_items)
    if not (0 <= rtol < 1 and 0 <= (atol or 0) < np.inf):
        raise ValueError(
            f"rtol and atol are {rtol} and {atol}, but must be small, and not negative."
        )
    measure, rows = read_first(metric, "sample", sample, threads=threads)
    fitted = measure.metric
    if len(rows) == 0:
        raise ValueError("sample has no items, but needs some: three, to test a triangle.")
    count = min(len(rows), most)
    places = np.arange(count) * len(rows) // count
    rows, d = rows.take(places, 0), np.empty((count, count))
    kernel = measure.kernel
    with_progress(
        progress,
        count,
        "item",
        lambda report: fill_pairwise(kernel, rows, rows, d, threads, report),
    )
    sizes = np.abs(d[np.isfinite(d) & (d != 0)])
    noise, usual = (
        definition_of(fitted).noise,
        1e-14 * float(np.median(sizes) if sizes.size else 0),
    )
    floor = max(noise, usual) if atol is None else atol
    # The other measures are above 0 for items that differ at all, however little.
    blur = floor if fitted.name == "callable" or atol is not None else noise
    trial = _Trial(d, places.tolist(), rtol, floor, blur)
    with np.errstate(invalid="ignore", over="ignore"):
        found = trial.negative(), trial.indiscernible(rows), trial.asymmetric(), trial.detour()
    return AxiomReport(*found, count)


class _Trial(NamedTuple):
    d: Floats
    places: list[int]
    tolerance: float
    floor: float
    blur: float  # Items no farther apart than this are indiscernible.

    def negative(self) -> Counterexample | None:
        pair = _worst(-self.d - self.floor)
        return pair and self._example(pair, "{} is negative", pair)

    def indiscernible(self, rows: Stored) -> Counterexample | None:
        own = np.abs(self.d.diagonal())
        if own[i := int(own.argmax())] > self.floor:
            return self._example((i,), "{} is not 0", (i, i))
        for i, j in np.argwhere(np.abs(self.d) <= max(own.max(), self.blur)).tolist():
            if i != j and not _are_equal(rows, i, j):
                return self._example((i, j), "{}, but the items differ", (i, j))
        return None

    def asymmetric(self) -> Counterexample | None:
        pair = _worst(self._excess(self.d, self.d.T))
        return pair and self._example(pair, "{}, but {}", pair, pair[::-1])

    def detour(self) -> Counterexample | None:
        largest, triple = 0.0, None
        for j in range(len(self.d)):
            excess = self._excess(self.d, self.d[:, j, None] + self.d[j])
            if (ends := _worst(excess)) and excess[ends] > largest:
                largest, triple = excess[ends], (ends[0], j, ends[1])
        if triple is None:
            return None
        (a, b, c), (i, j, k) = (self.places[item] for item in triple), triple
        direct, first, second = float(self.d[i, k]), float(self.d[i, j]), float(self.d[j, k])
        text = (
            f"d({a}, {c}) = {direct:.10g} is more than d({a}, {b}) + d({b}, {c}) = "
            f"{first:.10g} + {second:.10g}"
        )
        return Counterexample((a, b, c), (direct, first, second), text)

    def _excess(self, larger: Floats, smaller: Floats) -> Floats:
        return larger - smaller - self.tolerance * np.abs(smaller) - self.floor

    def _example(
        self, items: tuple[int, ...], text: str, *pairs: tuple[int, ...]
    ) -> Counterexample:
        shown = (f"d({self.places[i]}, {self.places[j]}) = {self.d[i, j]:.10g}" for i, j in pairs)
        distances = tuple(float(self.d[pair]) for pair in pairs)
        return Counterexample(tuple(self.places[i] for i in items), distances, text.format(*shown))


def _worst(excess: Floats) -> tuple[int, int] | None:
    """Return where the excess is largest, if any is above 0. Infinity is no more than itself."""
    flat = int(np.fmax(excess, 0).argmax())
    return divmod(flat, len(excess)) if excess.flat[flat] > 0 else None


def _are_equal(rows: Stored, i: int, j: int) -> bool:
    if isinstance(rows, Ragged):
        return np.array_equal(rows[i : i + 1].values, rows[j : j + 1].values)
    if rows.dtype != object:
        return np.array_equal(rows[i], rows[j], equal_nan=True)
    return _same(rows[i, 0], rows[j, 0])


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.array_equal(a, b)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if hasattr(a, "equals"):
        return bool(a.equals(b))
    return a is b or (not (a != b).nnz if is_sparse(a) else bool(np.all(a == b)))
