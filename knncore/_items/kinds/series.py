"""Time series."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..._base.messages import warn
from ..._base.types import Columns, Floats, Stored
from ..._base.values import is_scalar, unwrapped
from ..._kernels.memory.value_checks import first_fault
from ..columns import is_frame, series_of
from ..frames import as_list, columns_of, read_table
from ..numbers import holds_vectors
from ..ragged import Ragged
from ..rows import ValueRange, refuse_value
from .kind import Kind


@dataclass(frozen=True)
class Series(Kind):
    """Stored as the number of channels, then the points. The first series fixes that number."""

    label = layout = "series"
    mixes_channels: ClassVar[bool] = False
    channels: int | None = None
    columns: Columns = None  # The channels' names, if each series is a frame.

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        return self.admit(name, data)[1:]

    def admit(self, name: str, data: Any) -> tuple[Kind, Stored, bool]:
        kind = self
        data = series_of(data)[0] if is_frame(data) and holds_vectors(data) else unwrapped(data)
        if isinstance(data, Mapping):
            raise TypeError(
                f"{name} is a dict, whose values could be series or their columns. Pass "
                f"list({name}.values()), or a DataFrame with a series in each row."
            )
        if is_frame(data) and self.columns is not None:
            raise ValueError(
                f"{name} is one series, but must be a sequence of them. Pass [{name}]."
            )
        if is_frame(data) or (isinstance(data, np.ndarray) and data.dtype != object):
            rows = _from_block(name, read_table(name, data, None, with_missing=True))
        else:
            items = as_list(name, data)
            if items and self.channels is None and not self.mixes_channels:
                kind = replace(self, columns=columns_of(items[0]))
            parts = [_stored(f"{name}[{i}]", item, kind.columns) for i, item in enumerate(items)]
            rows = Ragged.of_lengths(np.concatenate([[], *parts]), list(map(len, parts)))
        if len(rows) and self.channels is None:
            _warn_if_transposed(rows)
        rows = _without_padding(rows)
        if len(rows) and self.channels is None and not self.mixes_channels:
            kind = replace(kind, channels=int(rows.values[0]))
        return kind, rows, False

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        channels = rows.values[rows.offsets[:-1]].astype(np.int64)
        if self.channels is not None and (other := channels != self.channels).any():
            row = int(other.argmax())
            raise ValueError(
                f"{name}[{row}] has {channels[row]} channels, but must have {self.channels} to "
                "match the others. A series has the shape (n_points, n_channels)."
            )
        flat = first_fault(rows.values[:, None], 0, value_range.largest, threads)
        if flat < 0 and value_range.smallest and len(rows):
            ends = np.column_stack([rows.offsets[:-1] + 1, rows.offsets[1:]]).ravel()[:-1]
            peaks = np.maximum.reduceat(np.abs(rows.values), ends)[::2]
            if (tiny := (peaks > 0) & (peaks < value_range.smallest)).any():
                first = int(rows.offsets[tiny.argmax()]) + 1
                flat = first + int(np.flatnonzero(rows.values[first:])[0])
        if flat >= 0:
            row, place = rows.place_of(flat)
            point = (place - 1) // channels[row]
            remedy = "Only points at the end, with NaN in every channel, count as padding."
            refuse_value(
                f"{name}[{row}]", rows.values[flat], f"at point {point}", value_range, remedy
            )

    def is_sound(self, rows: Stored) -> bool:
        n_values = rows.lengths - 1
        if (n_values < 1).any() or (
            len(rows) and self.channels is None and not self.mixes_channels
        ):
            return False
        channels = rows.values[rows.offsets[:-1]]
        whole = (channels >= 1) & (channels <= n_values) & (channels == np.floor(channels))
        return bool(whole.all() and not (n_values % channels).any())

    def empty(self) -> Stored:
        return Ragged.of_lengths(np.empty(0), [])

    def restore(self, rows: Stored) -> Any:
        return [x[1:] if x[0] == 1 else x[1:].reshape(-1, int(x[0])) for x in rows.split()]


@dataclass(frozen=True)
class MixedSeries(Series):
    """Each series has its own number of channels."""

    label = "series of any dimension"
    mixes_channels = True

    def require_usable(
        self, name: str, rows: Stored, value_range: ValueRange, threads: int | None
    ) -> None:
        super().require_usable(name, rows, value_range, threads)
        channels = rows.values[rows.offsets[:-1]]
        # A pair takes a byte for each pair of points, and time in the cube of the channels.
        if (large := ((rows.lengths - 1) / channels > 30_000) | (channels > 1000)).any():
            raise ValueError(
                f"{name}[{large.argmax()}] is beyond ctw's limit of 30,000 points and 1,000 "
                "channels. A series has the shape (n_points, n_channels); resample a long one."
            )


def _without_padding(rows: Ragged) -> Ragged:
    """Drop the points after each series' last value, which is how arrays hold unequal lengths."""
    starts = rows.offsets[:-1]
    if not np.isnan(rows.values[rows.offsets[1:] - 1]).any():
        return rows
    present, channels = np.flatnonzero(~np.isnan(rows.values)), rows.values[starts].astype(np.int64)
    n_values = present[np.searchsorted(present, rows.offsets[1:]) - 1] - starts
    n_points = np.maximum(-(-n_values // channels), 1)  # One of no values is refused later.
    halves = Ragged(
        rows.values,
        np.append(np.column_stack([starts, starts + 1 + n_points * channels]), len(rows.values)),
    )
    return halves.take(2 * np.arange(len(rows)))


def _warn_if_transposed(rows: Ragged) -> None:
    channels = rows.values[rows.offsets[:-1]]
    n_points = (rows.lengths - 1) / channels
    if ((channels > n_points) & ((n_points == 1) | (channels > 2 * n_points + 4))).all():
        warn(
            "Each series is read as (n_points, n_channels), and has far more channels than points. "
            "If the layout is (cases, channels, time), as in sktime and aeon, swap the last two "
            "axes: np.swapaxes(x, 1, 2)."
        )


def _not_a_sequence(name: str) -> ValueError:
    return ValueError(
        f"{name} is a number, but must be a series. Series always come in a sequence, so put a "
        "single one in a list."
    )


def _require_shape(name: str, shape: tuple[int, ...]) -> None:
    if not shape:
        raise _not_a_sequence(name)
    if len(shape) > 2 or 0 in shape:
        raise ValueError(
            f"{name} has shape {shape}, but a series has (n_points,) or (n_points, n_channels), "
            "with at least one of each."
        )


def _stored(name: str, item: Any, columns: Columns) -> Floats:
    if is_scalar(item) and not isinstance(item, str | bytes):
        raise _not_a_sequence(name)
    points = read_table(name, item, columns if is_frame(item) else None, with_missing=True)
    _require_shape(name, points.shape)
    return np.append(np.float64(points[0].size), points).astype(np.float64, copy=False)


def _from_block(name: str, block: Any) -> Ragged:
    if block.shape[:1] == (0,):
        return Ragged.of_lengths(np.empty(0), [])
    _require_shape(f"{name}[0]", block.shape[1:])
    values = np.empty((len(block), 1 + block[0].size))
    values[:, 0], values[:, 1:] = block[0, 0].size, block.reshape(len(block), -1)
    return Ragged.of_lengths(values.ravel(), np.full(len(block), values.shape[1]))
