"""Statistics of columns that come out the same, bit for bit, however the rows are cut or ordered.

Each value is rounded by itself to a fine grid, and the sums are then exact integers. So one
process, MPI ranks and Dask's chunks all learn the same parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Ids, Matrix
from .._items.numbers import slices_of
from .._items.storage_types import widened
from .all_pairs import DOT, all_pairs

_BASE_BITS = 21
_BASE = float(1 << _BASE_BITS)
_N_DIGITS = 5
_VALUES_IN_CACHE = 1 << 16  # So many numbers of two digits add up within int64.
_ROWS_PER_PRODUCT = 1024  # So many products of two digits add up within float64's 53 bits.


class Sample(NamedTuple):
    """Some of the rows that are learned from."""

    name: str
    kind: Any
    rows: Matrix
    threads: int | None = 1

    def summary(self, step: Callable[..., Any], *earlier: Any) -> Any:
        """Return what one pass of a fitter makes of these rows."""
        return step(self._replace(rows=widened(self.rows)), *earlier)


class Fitter(NamedTuple):
    """How something is learned in passes over the rows.

    A pass takes a `Sample` and the totals of the earlier passes, and gives what ``+`` can total.
    """

    passes: tuple[Callable[..., Any], ...]
    conclude: Callable[..., Any]  # Takes what `knowing` was told, and then all totals.

    def knowing(self, *facts: Any) -> "Fitter":
        """Return the fitter that concludes with these facts about the rows."""
        return Fitter(self.passes, partial(self.conclude, *facts))

    def learn(self, make_pass: Callable[..., Any], call: Callable[..., Any] | None = None) -> Any:
        """Make the passes, and conclude.

        `make_pass` is like `Sample.summary`, but totals over all the rows. `call` runs the
        conclusion, if that has to happen later or elsewhere.
        """
        totals: list[Any] = []
        for step in self.passes:
            totals.append(make_pass(step, *totals))
        return call(self.conclude, *totals) if call else self.conclude(*totals)


@dataclass(frozen=True, eq=False)
class Extremes:
    """Of each column, leaving NaN out. Those of a column without values are NaN."""

    n_rows: int
    counts: Ids
    least: Floats
    greatest: Floats

    @classmethod
    def of(cls, rows: Matrix) -> "Extremes":
        """Return those of the rows."""
        total = cls(0, np.zeros(rows.shape[1], np.int64), *np.full((2, rows.shape[1]), np.nan))
        for some in (rows[part] for part in slices_of(rows)):
            missing = np.isnan(some)
            counts = len(some) - (missing.sum(axis=0) if missing.any() else 0 * total.counts)
            total += cls(len(some), counts, np.fmin.reduce(some), np.fmax.reduce(some))
        return total

    def __add__(self, other: "Extremes") -> "Extremes":
        # Which of two zeros is the least would depend on their order.
        least, greatest = np.fmin(self.least, other.least), np.fmax(self.greatest, other.greatest)
        counts = self.counts + other.counts
        return Extremes(self.n_rows + other.n_rows, counts, least + 0.0, greatest + 0.0)

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and the greatest, with 0 for a column without values."""
        return np.nan_to_num(self.least), np.nan_to_num(self.greatest)

    @property
    def origin(self) -> Floats:
        """The point of each range that is nearest to 0."""
        return np.asarray(np.clip(0, *self.ends))

    @property
    def unit(self) -> Floats:
        """A power of two above each range."""
        least, greatest = self.ends
        return np.asarray(np.ldexp(1.0, np.frexp(greatest - least)[1]))

    def mean(self, offsets: "ExactSums") -> Floats:
        """Return the mean, from the total of `sum_offsets`. That of a constant is exact."""
        shift = offsets.value / np.maximum(self.counts, 1) * self.unit
        return np.asarray(np.clip(self.origin + shift, *self.ends))


@dataclass(frozen=True, eq=False)
class ExactSums:
    """Fixed-point numbers. The first axis has the whole part, and then digits below the base."""

    digits: NDArray[np.int64]

    def __post_init__(self) -> None:
        for place in range(_N_DIGITS - 1, 0, -1):
            self.digits[place - 1] += self.digits[place] >> _BASE_BITS
            self.digits[place] &= (1 << _BASE_BITS) - 1

    def __add__(self, other: "ExactSums") -> "ExactSums":
        return ExactSums(self.digits + other.digits)

    @property
    def value(self) -> Floats:
        """The sums, rounded."""
        scaled = reduce(lambda total, digit: total * _BASE + digit, self.digits, np.float64(0))
        return np.asarray(scaled / _BASE ** (_N_DIGITS - 1))


def sum_offsets(sample: Sample, extremes: Extremes) -> ExactSums:
    """Add up each column's offsets from its origin, in its unit."""
    return _sum_powers(sample.rows, extremes.origin, extremes.unit, False)


def sum_squares(sample: Sample, extremes: Extremes, offsets: ExactSums) -> ExactSums:
    """Add up each column's squared offsets from its mean, in its unit."""
    return _sum_powers(sample.rows, extremes.mean(offsets), extremes.unit, True)


def sum_products(sample: Sample, extremes: Extremes, offsets: ExactSums) -> ExactSums:
    """Add up the products of each two columns' offsets from their means, in their units."""
    rows, mean, unit = sample.rows, extremes.mean(offsets), extremes.unit
    total = ExactSums(np.zeros((_N_DIGITS, len(mean), len(mean)), np.int64))

    def products(a: Floats, b: Floats) -> NDArray[np.int64]:
        return all_pairs(DOT, a, b, sample.threads).astype(np.int64)

    for some in slices_of(rows, _ROWS_PER_PRODUCT * len(mean)):
        rest = np.ascontiguousarray(((rows[some] - mean) / unit).T)
        high, middle, low = (_take_digits(rest, _BASE) for _ in range(3))
        second, third = products(high, middle), products(high, low)
        total.digits[2] += products(high, high)
        total.digits[3] += second + second.T
        total.digits[4] += third + third.T + products(middle, middle)
        total = ExactSums(total.digits)
    return total


def _sum_powers(rows: Matrix, origin: Floats, unit: Floats, squared: bool) -> ExactSums:
    total = ExactSums(np.zeros((_N_DIGITS, len(origin)), np.int64))
    for some in slices_of(rows, _VALUES_IN_CACHE):
        rest = (rows[some] - origin) / unit
        rest[np.isnan(rest)] = 0
        if squared:
            rest *= rest
        for place in (2, 4):
            total.digits[place] += _take_digits(rest, _BASE**2).astype(np.int64).sum(axis=0)
        total = ExactSums(total.digits)
    return total


def _take_digits(rest: Floats, scale: float) -> Floats:
    """Return the leading digits of fractions, and leave the exact remainders as fractions."""
    rest *= scale
    whole = np.rint(rest)
    rest -= whole
    return np.asarray(whole)
