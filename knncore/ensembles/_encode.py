"""Bins records into dense or sparse counts, under a space's policies."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import require_memory
from .._base.types import Floats, Ids, Report
from .._items.numbers import slices_of
from .._items.sparse_counts import SparseCounts, added, owners_of, summed
from .._kernels.histograms.count import FAULT, LEFT_OUT, cells_of, count_into
from .._kernels.histograms.locate import Binned
from ._axes import MISSING, OUTSIDE, Axis, Slots, lenient_policies, slots_of
from ._records import Groups, Records

MOST_SPREAD_CELLS = 10_000_000
_MOST_SPARE_CELLS = 2_500_000  # 20 MB.


class Encoder(NamedTuple):
    """A space's axes, and how many threads may bin by them."""

    names: tuple[Hashable, ...]
    axes: tuple[Axis, ...]
    sizes: tuple[int, ...]
    missing: str
    threads: int | None

    def bins_on(self, axis: int, records: Records, some: slice) -> Ids:
        """Return each record's bin, or MISSING for a missing value that has none."""
        values, bins, edges, circular = self._slots(axis, records, some)
        found = cells_of([Binned(values, bins, edges, circular)], len(values), self.threads)
        if found.min() < (0 if self.missing == "error" else MISSING):
            place = int((found < (0 if self.missing == "error" else MISSING)).argmax())
            raise self._refusal(axis, records, some.start + place, found[place] == OUTSIDE)
        return found

    def dense(self, records: Records, groups: Groups, report: Report) -> tuple[Floats, Floats]:
        """Return the counts, and each group's dropped weight.

        An axis with missing values gets one more bin for them, which is removed at the end. If
        those bins would take much memory, such records get a pass of their own.
        """
        n_groups, n_cells = len(groups.labels), math.prod(self.sizes)
        what = f"Counts of {n_groups:,} groups x {n_cells:,} cells"
        require_memory(what, 8 * max(n_groups, 1) * n_cells, "Pass sparse=True.")
        sizes = list(self.sizes)
        while n_groups * (math.prod(sizes) - n_cells) <= _MOST_SPARE_CELLS:
            table = np.zeros(n_groups * math.prod(sizes))
            if (some := self._count(table, sizes, FAULT, records, groups, report)) is None:
                dropped = self._fold(table, sizes, n_groups)
                table.resize((n_groups, n_cells), refcheck=False)
                return table, dropped
            del table
            for axis, size in enumerate(self.sizes):
                sizes[axis] = max(
                    sizes[axis], size + int(self.bins_on(axis, records, some).min() < 0)
                )
        table, dropped = np.zeros(n_groups * n_cells), np.zeros(n_groups)
        # A value outside an axis stops the count, and the second pass names it.
        self._count(table, list(self.sizes), LEFT_OUT, records, groups, report)
        for some in records.slices_of(4):
            owners, bins, masses = self._binned(records, groups, some)
            incomplete = (bins == self.sizes).any(axis=1)
            owners, bins, masses = owners[incomplete], bins[incomplete], masses[incomplete]
            if self.missing == "drop":
                dropped += np.bincount(owners, masses, n_groups)
            else:
                self._spread_into(table, summed(self.sizes, n_groups, owners, bins, masses))
        return table.reshape(n_groups, n_cells), dropped

    def sparse(
        self, records: Records, groups: Groups, report: Report
    ) -> tuple[SparseCounts, Floats]:
        """Return the same, holding little more than the occupied cells at any time."""
        n_groups, none = len(groups.labels), np.empty((0, len(self.axes)), np.int32)
        parts = [summed(self.sizes, n_groups, none[:, 0], none, np.empty(0))]
        dropped = np.zeros(n_groups)
        for some in records.slices_of():
            owners, bins, masses = self._binned(records, groups, some)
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

    def _binned(
        self, records: Records, groups: Groups, some: slice
    ) -> tuple[Ids, NDArray[np.int32], Floats]:
        """Return each record's group, bins and weight. A gap comes after its axis's last bin."""
        bins = np.empty((some.stop - some.start, len(self.axes)), np.int32)
        for axis, size in enumerate(self.sizes):
            bins[:, axis] = self.bins_on(axis, records, some) % (size + 1)
        masses = records.masses(some)
        owners = groups.rows[groups.codes[some]]
        if masses is None:
            return owners, bins, np.ones(len(bins))
        kept = slice(None) if masses.all() else masses > 0  # A weight of 0 occupies no cell.
        return owners[kept], bins[kept], masses[kept].astype(np.float64)

    def _slots(self, axis: int, records: Records, some: slice) -> Slots:
        label = f"column {self.names[axis]!r} of records{f'[{some.start}:]' * (some.start > 0)}"
        slots = slots_of(self.axes[axis], label, records.column(axis, some), self.threads)
        if self.missing == "bin":
            slots.bins[slots.bins == MISSING] = self.sizes[axis] - 1
        values, bins, edges, circular = slots
        if values.dtype == np.uint8 and edges is not None and len(values) > 4096:
            every_byte = Binned(np.arange(256.0), bins, edges, circular)
            return Slots(values, cells_of([every_byte], 256, 1))
        return slots

    def _refusal(self, axis: int, records: Records, row: int, is_outside: bool) -> ValueError:
        value = records.column(axis, slice(row, row + 1)).labels()[0]
        found = (
            f"Record {row} has {value!r:.80}"
            if isinstance(value, str)
            else f"Record {row} has {value}"
        )
        found = f"{found} for {self.names[axis]!r}"
        if not is_outside:
            return ValueError(f"{found}, which is a gap. Fill it in, or choose another missing=.")
        policies = " or ".join(map(repr, lenient_policies(self.axes[axis])))
        remedy = f" Widen it, or set its outside= to {policies}." if policies else ""
        return ValueError(f"{found}, which is outside the axis {self.axes[axis]!r:.200}.{remedy}")

    def _count(
        self,
        table: Floats,
        sizes: list[int],
        missing_offset: int,
        records: Records,
        groups: Groups,
        report: Report,
    ) -> slice | None:
        """Return the chunk with the first record that has no cell, if there is one."""
        group_offsets = groups.rows * math.prod(sizes)
        for some in records.slices_of():
            binned = [Binned(groups.codes[some], group_offsets)] if len(groups.labels) > 1 else []
            for axis, size in enumerate(self.sizes):
                values, bins, edges, circular = self._slots(axis, records, some)
                stride = math.prod(sizes[axis + 1 :])
                offsets = np.where(bins < 0, FAULT, bins * stride)
                offsets[bins == MISSING] = size * stride if sizes[axis] > size else missing_offset
                binned.append(Binned(values, offsets, edges, circular))
            count = some.stop - some.start
            if count_into(table, binned, records.masses(some), count, self.threads) >= 0:
                return some
            if report:
                report(some.stop / records.size)
        return None

    def _fold(self, table: Floats, sizes: list[int], n_groups: int) -> Floats:
        """Spread or drop the bins of missing values. Return the dropped weights."""
        n_cells, dropped = math.prod(self.sizes), np.zeros(n_groups)
        wide = table.reshape(n_groups, math.prod(sizes))
        for some in slices_of(wide, 1 << 19) if wide.shape[1] > n_cells else ():
            block = wide[some]
            count = len(block)
            for axis in (axis for axis, size in enumerate(sizes) if size > self.sizes[axis]):
                lines = block.reshape(count, -1, sizes[axis], math.prod(sizes[axis + 1 :]))
                block, missing, n_bins = (
                    lines[:, :, :-1].copy(),
                    lines[:, :, -1:],
                    self.axes[axis].n_bins,
                )
                if self.missing == "drop":
                    dropped[some] += missing.sum(axis=(1, 2, 3))
                else:
                    block[:, :, :n_bins] += missing / n_bins
            table[some.start * n_cells :][: block.size] = block.ravel()
        return dropped

    def _spread_into(self, table: Floats, counts: SparseCounts) -> None:
        """Add cells with missing values to the dense table, grouped by what they lack."""
        missing = counts.bins == self.sizes
        strides = np.array([math.prod(self.sizes[axis:]) for axis in range(len(self.sizes) + 1)])
        corners = owners_of(counts) * strides[0] + np.where(missing, 0, counts.bins) @ strides[1:]
        order, missing = np.lexsort(missing.T), missing[np.lexsort(missing.T)]
        starts = np.flatnonzero((missing[1:] != missing[:-1]).any(axis=1)) + 1
        for members, pattern in zip(
            np.split(order, starts), [*missing[:1], *missing[starts]], strict=False
        ):
            steps = np.zeros(1, np.int64)
            for axis in np.flatnonzero(pattern):
                steps = np.add.outer(steps, np.arange(self.axes[axis].n_bins) * strides[axis + 1])
            for some in np.array_split(members, 1 + (len(members) * steps.size >> 19)):
                shares = counts.values[some, None] / steps.size
                table[corners[some, None] + steps.ravel()] += shares

    def _spread_out(self, counts: SparseCounts) -> SparseCounts:
        missing = counts.bins == self.sizes
        n_bins = [axis.n_bins for axis in self.axes]
        with np.errstate(over="ignore"):
            total = (
                np.where(missing[missing.any(axis=1)], np.array(n_bins, float), 1)
                .prod(axis=1)
                .sum()
            )
        if total > MOST_SPREAD_CELLS:
            raise MemoryError(
                f"Spreading the gaps would fill up to {total:.3g} cells, but the limit is "
                f"{MOST_SPREAD_CELLS:,}. Use missing='bin' or 'drop'."
            )
        if total == 0:
            return counts
        owners, bins, values = owners_of(counts), counts.bins, counts.values
        for axis in np.flatnonzero(missing.any(axis=0)):
            is_missing_bin = bins[:, axis] == self.sizes[axis]
            copies = np.where(is_missing_bin, n_bins[axis], 1)
            owners, bins = owners.repeat(copies), bins.repeat(copies, axis=0)
            values = (values / copies).repeat(copies)
            bins[is_missing_bin.repeat(copies), axis] = np.tile(
                np.arange(n_bins[axis]), is_missing_bin.sum()
            )
        return summed(self.sizes, len(counts), owners, bins, values)
