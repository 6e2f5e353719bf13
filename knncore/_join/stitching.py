"""Puts the matched rows of two tables side by side."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._base.types import Floats, Ids
from .sides import Side


class Matches(NamedTuple):
    """The rows of the result."""

    left: Ids | None  # None for each row once.
    right: Ids  # -1 where there is no match.
    distances: Floats  # NaN there.


def new_names(left: Side, right: Side, suffix: str) -> tuple[dict[Any, Any], Hashable]:
    """Return what the result calls each of the right's columns that it has, and the distance."""
    kept = [name for name in right.frame.columns if name not in right.by]
    taken = set(left.frame.columns)
    reserved = taken | set(kept)

    def free(name: Any, is_taken: bool) -> Any:
        if is_taken and not suffix:
            raise ValueError(f"The result would have two columns {name!r:.80}. Pass a suffix.")
        while is_taken and name in reserved:
            name = f"{name}{suffix}"
        reserved.add(name)
        return name

    distance = free("distance", "distance" in taken)
    return {name: free(name, name in taken or name == distance) for name in kept}, distance


def stitched(
    left: Side, right: Side, names: dict[Any, Any], distance: Any, matches: Matches
) -> Any:
    """Return a table of the left's library."""
    ours = left.frame if matches.left is None else left.frame[matches.left]
    theirs, library = right.frame.drop(*right.by), ours.implementation  # type: ignore[arg-type]
    if library.is_pandas():
        return _in_pandas(ours.to_native(), theirs, names, distance, matches)
    if theirs.implementation is not library:
        theirs = nw.from_arrow(nw.maybe_reset_index(theirs).to_arrow(), backend=library)
    rows = nw.new_series("rows", matches.right, backend=library)
    distances = nw.new_series(distance, matches.distances, backend=library)
    if (matches.right < 0).any():
        both = nw.from_dict({"rows": rows, "distance": distances})
        both = both.select(
            nw.when(nw.col("rows") >= 0).then(nw.col(c)).alias(c) for c in both.columns
        )
        rows, distances = both["rows"], both["distance"].alias(distance)
    if names:  # Narwhals would take no missing rows from an empty table.
        whole, some = theirs.to_native(), rows.to_native()
        if library.is_polars():
            theirs = nw.from_native(whole.select(library.to_native_namespace().all().gather(some)))
        else:
            theirs = nw.from_native(whole.take(some))
    columns = zip(theirs.iter_columns(), names.values(), strict=False)
    return ours.with_columns(
        *(own.alias(str(name)) for own, name in columns), distances
    ).to_native()


def _in_pandas(
    ours: Any, right: nw.DataFrame[Any], names: dict[Any, Any], distance: Any, matches: Matches
) -> Any:
    """Narwhals cannot take a missing row from pandas, whose plain integers would become floats."""
    import pandas

    if right.implementation.is_pandas():
        theirs = right.to_native().copy(deep=False)
    else:
        table = right.to_arrow()
        theirs = table.to_pandas(ignore_metadata=True)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and (right.schema[name].is_integer() or column.type == "bool"):
                theirs[name] = column.to_pandas(types_mapper=pandas.ArrowDtype)
    theirs.index = pandas.RangeIndex(len(theirs))
    if (matches.right < 0).any():
        for name, dtype in theirs.dtypes.items():
            if isinstance(dtype, np.dtype) and dtype.kind in "iub":
                theirs[name] = pandas.array(theirs[name].to_numpy())
        theirs = theirs.reindex(matches.right)
    else:
        theirs = theirs.take(matches.right)
    theirs.index, theirs.columns = ours.index, list(names.values())
    theirs[distance] = matches.distances
    return pandas.concat([ours, theirs], axis=1)
