"""Lays histograms out as a table, with a row for each cell that a group occupies."""

import datetime
from typing import Any

import numpy as np

from .._base.conversions import frame
from .._base.values import objects, typed
from .._items.sparse_counts import owners_of
from ._histograms import Histograms
from ._space import bin_names, occupied_cells, parts_of


def as_frame(histograms: Histograms, library: str) -> Any:
    """Return the frame that `Histograms.to_frame` describes."""
    space, groups = histograms.space, histograms.groups
    parts = parts_of(space, occupied_cells(space, "histograms", histograms))
    owners = np.concatenate([owners_of(part.counts) for part in parts])
    order, columns = owners.argsort(kind="stable"), {}

    def add(name: Any, values: Any) -> None:
        name = str(name)
        while name in columns:
            name += "_"
        columns[name] = values[order].tolist() if values.dtype == object else values[order]

    names = histograms.by or ("group",)
    for place, name in enumerate(names):
        labels = typed([label[place] for label in groups]) if len(names) > 1 else groups
        if library != "pandas" and labels.dtype == object and not _have_one_plain_type(labels):
            labels = objects(list(map(str, labels)))
        is_coarse = labels.dtype.kind == "M" and np.datetime_data(labels.dtype)[0] in (
            "Y",
            "M",
            "W",
        )
        add(name, (labels.astype("datetime64[D]") if is_coarse else labels)[owners])
    if len(parts) > 1:
        add("space", np.arange(len(parts)).repeat([part.counts.nnz for part in parts]))
    for name in space.axes:
        each = [np.full(part.counts.nnz, None) for part in parts]
        for values, (own, counts, _) in zip(each, parts, strict=True):
            if name in own.axes:
                bins, places = np.unique(
                    counts.bins[:, list(own.axes).index(name)], return_inverse=True
                )
                values[:] = objects(bin_names(own, name, bins.tolist()))[places]
        add(name, np.concatenate(each))
    add("count", np.concatenate([part.counts.values for part in parts]))
    return frame(library, columns)


def _have_one_plain_type(labels: Any) -> bool:
    """Return whether Polars and Arrow can hold them as they are."""
    plain = str, bytes, int, float, datetime.date, datetime.time, datetime.timedelta
    return any(all(isinstance(label, kind) for label in labels) for kind in plain)
