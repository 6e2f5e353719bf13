"""Bins records into dense or sparse counts, under a space's policies."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._arguments import require_memory
from .._kernels.histograms.count import FAULT, cells_of, count_into
from .._kernels.histograms.locate import Binned
from .._numbers import stretches
from .._sparse_counts import SparseCounts, added, owners_of, summed
from .._types import Floats, Ids, Report
from ._axes import MISSING, OUTSIDE, Axis, Slots
from ._records import Groups, Records

MOST_SPREAD_CELLS = 10_000_000


class Encoder(NamedTuple):
    """A space's axes, and how many threads may bin by them."""

    names: tuple[Hashable, ...]
    axes: tuple[Axis, ...]
    sizes: tuple[int, ...]
    missing: str
    threads: int | None

    def bins_on(self, axis: int, records: Records, some: slice) -> Ids:
        """Return each record's bin, or MISSING for a gap that has none."""
        values, bins, edges, circular = self._slots(axis, records, some)
        found = cells_of([Binned(values, bins, edges, circular)], len(values), self.threads)
        if found.min() < (0 if self.missing == "error" else MISSING):
            place = int((found < (0 if self.missing == "error" else MISSING)).argmax())
            raise self._refusal(axis, records, some.start + place, found[place] == OUTSIDE)
        return found

    def dense(self, records: Records, groups: Groups, report: Report) -> tuple[Floats, Floats]:
        """Return the counts, and each group's dropped weight.

        An axis that turns out to have gaps gets one more bin for them, which is folded away at the
        end.
        """
        gapped: set[int] = set()
        while True:
            sizes = [size + (axis in gapped) for axis, size in enumerate(self.sizes)]
            size = len(groups.labels) * math.prod(sizes)
            what = f"Counts of {len(groups.labels):,} groups x {math.prod(sizes):,} cells"
            require_memory(what, 8 * max(size, math.prod(sizes)), "Pass sparse=True.")
            table = np.zeros(size)
            if (some := self._count(table, sizes, records, groups, report)) is None:
                return self._folded(table, sizes, len(groups.labels))
            del table
            gapped |= {a for a in range(len(sizes)) if self.bins_on(a, records, some).min() < 0}

    def sparse(
        self, records: Records, groups: Groups, report: Report
    ) -> tuple[SparseCounts, Floats]:
        """Return the same, holding little more than the occupied cells at any time."""
        n_groups, none = len(groups.labels), np.empty((0, len(self.axes)), np.int32)
        parts = [summed(self.sizes, n_groups, none[:, 0], none, np.empty(0))]
        dropped = np.zeros(n_groups)
        for some in records.stretches():
            bins = np.empty((some.stop - some.start, len(self.axes)), np.int32)
            for axis, size in enumerate(self.sizes):
                bins[:, axis] = self.bins_on(axis, records, some) % (size + 1)  # Gaps come last.
            owners, masses = groups.rows[groups.codes[some]], records.masses(some)
            masses = np.ones(len(bins)) if masses is None else masses.astype(np.float64)
            if self.missing == "drop":
                kept = (bins < self.sizes).all(axis=1)
                dropped += np.bincount(owners[~kept], masses[~kept], n_groups)
                owners, bins, masses = owners[kept], bins[kept], masses[kept]
            parts.append(summed(self.sizes, n_groups, owners, bins, masses))
            if sum(part.nnz + n_groups for part in parts[1:]) > parts[0].nnz + n_groups:
                parts = [added(parts, n_groups)]
            if report:
                report(some.stop / records.size)
        return self._spread_out(added(parts, n_groups) if len(parts) > 1 else parts[0]), dropped

    def _slots(self, axis: int, records: Records, some: slice) -> Slots:
        label = f"column {self.names[axis]!r} of records"
        slots = self.axes[axis]._slots(label, records.column(axis, some), self.threads)
        if self.missing == "bin":
            slots.bins[slots.bins == MISSING] = self.sizes[axis] - 1
        return slots

    def _refusal(self, axis: int, records: Records, row: int, is_outside: bool) -> ValueError:
        value = next(iter(records.column(axis, slice(row, row + 1))))
        found = (
            f"Record {row} has {value!r:.80}"
            if isinstance(value, str)
            else f"Record {row} has {value}"
        )
        found = f"{found} for {self.names[axis]!r}"
        if not is_outside:
            return ValueError(f"{found}, which is a gap. Fill it in, or choose another missing=.")
        policies = " or ".join(map(repr, self.axes[axis]._policies[1:]))
        remedy = f" Widen it, or set its outside= to {policies}." if policies else ""
        return ValueError(f"{found}, which is outside the axis {self.axes[axis]!r:.200}.{remedy}")

    def _count(
        self, table: Floats, sizes: list[int], records: Records, groups: Groups, report: Report
    ) -> slice | None:
        """Return the stretch with the first record that has no cell, if there is one."""
        group_offsets = groups.rows * math.prod(sizes)
        for some in records.stretches():
            binned = [Binned(groups.codes[some], group_offsets)] if len(groups.labels) > 1 else []
            for axis, size in enumerate(self.sizes):
                values, bins, edges, circular = self._slots(axis, records, some)
                bins[bins == MISSING] = size if sizes[axis] > size else OUTSIDE
                offsets = np.where(bins < 0, FAULT, bins * math.prod(sizes[axis + 1 :]))
                binned.append(Binned(values, offsets, edges, circular))
            count = some.stop - some.start
            if count_into(table, binned, records.masses(some), count, self.threads) >= 0:
                return some
            if report:
                report(some.stop / records.size)
        return None

    def _folded(self, table: Floats, sizes: list[int], n_groups: int) -> tuple[Floats, Floats]:
        """Spread or drop the gaps' bins, and close the table up in place."""
        n_cells, dropped = math.prod(self.sizes), np.zeros(n_groups)
        wide = table.reshape(n_groups, math.prod(sizes))
        for some in stretches(wide, 1 << 19) if wide.shape[1] > n_cells else ():
            block = wide[some]
            count = len(block)
            for axis in (axis for axis, size in enumerate(sizes) if size > self.sizes[axis]):
                lines = block.reshape(count, -1, sizes[axis], math.prod(sizes[axis + 1 :]))
                block, gaps, n_bins = (
                    lines[:, :, :-1].copy(),
                    lines[:, :, -1:],
                    self.axes[axis].n_bins,
                )
                if self.missing == "drop":
                    dropped[some] += gaps.sum(axis=(1, 2, 3))
                else:
                    block[:, :, :n_bins] += gaps / n_bins
            table[some.start * n_cells :][: block.size] = block.ravel()
        return table[: n_groups * n_cells].reshape(n_groups, n_cells), dropped

    def _spread_out(self, counts: SparseCounts) -> SparseCounts:
        gaps = counts.bins == self.sizes
        n_bins = [axis.n_bins for axis in self.axes]
        with np.errstate(over="ignore"):
            total = np.where(gaps[gaps.any(axis=1)], np.array(n_bins, float), 1).prod(axis=1).sum()
        if total > MOST_SPREAD_CELLS:
            raise MemoryError(
                f"Spreading the gaps would fill up to {total:.3g} cells, but the limit is "
                f"{MOST_SPREAD_CELLS:,}. Use missing='bin' or 'drop'."
            )
        if total == 0:
            return counts
        owners, bins, values = owners_of(counts), counts.bins, counts.values
        for axis in np.flatnonzero(gaps.any(axis=0)):
            is_gap = bins[:, axis] == self.sizes[axis]
            copies = np.where(is_gap, n_bins[axis], 1)
            owners, bins = owners.repeat(copies), bins.repeat(copies, axis=0)
            values = (values / copies).repeat(copies)
            bins[is_gap.repeat(copies), axis] = np.tile(np.arange(n_bins[axis]), is_gap.sum())
        return summed(self.sizes, len(counts), owners, bins, values)
