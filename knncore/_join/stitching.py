"""Puts the matched rows of two tables side by side."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np

from .._base.types import Floats, Ids, Mask
from .sides import Side

_FEWEST_FOR_THREADS = 50_000  # Rows.


class Matches(NamedTuple):
    """The rows of the result."""

    left: Ids | None  # None for each row once.
    right: Ids  # -1 where there is no match.
    distances: Floats  # Anything there.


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
    left: Side, right: Side, names: dict[Any, Any], distance: Any, matches: Matches, threads: int
) -> Any:
    """Return a table of the left's library."""
    ours = left.frame if matches.left is None else left.frame[matches.left]
    library, missing = ours.implementation, matches.right < 0
    theirs = _converted(right.frame, library)
    kept = (
        own for own, name in zip(theirs.columns, right.frame.columns, strict=True) if name in names
    )
    take = _taker(library, matches.right, missing if missing.any() else None)
    with ThreadPoolExecutor(threads if len(missing) >= _FEWEST_FOR_THREADS else 1) as pool:
        taken = pool.map(take, (theirs.get_column(name).to_native() for name in kept))
        columns = dict(zip(names.values(), taken, strict=True))
    module, native = library.to_native_namespace(), ours.to_native()
    distances = matches.distances
    if missing.any():
        distances = distances * np.array([1, np.nan]).take(missing.view(np.uint8))
    if library.is_pandas():
        series = {name: module.Series(x, dtype=x.dtype, copy=False) for name, x in columns.items()}
        added = module.DataFrame(series | {distance: distances}, copy=False)
        added.index = native.index
        return module.concat([native, added], axis=1)
    if library.is_polars():
        columns[distance] = module.Series(distances, nan_to_null=True)
    else:
        columns[distance] = module.chunked_array([module.array(distances, from_pandas=True)])
    added = (nw.from_native(x, series_only=True).alias(str(name)) for name, x in columns.items())
    return ours.with_columns(*added).to_native()


def _converted(frame: nw.DataFrame[Any], library: Any) -> nw.DataFrame[Any]:
    """Go by way of Arrow. In pandas, integers beside a missing value would become floats."""
    if frame.implementation is library:
        return frame
    table = nw.maybe_reset_index(frame).to_arrow()
    if not library.is_pandas():
        return nw.from_arrow(table, backend=library)
    converted = table.to_pandas(ignore_metadata=True)
    for (name, dtype), column in zip(frame.schema.items(), table.columns, strict=True):
        if column.null_count and (dtype.is_integer() or dtype == nw.Boolean):
            converted[name] = column.to_pandas(
                types_mapper=library.to_native_namespace().ArrowDtype
            )
    return cast(nw.DataFrame[Any], nw.from_native(converted, eager_only=True))


def _taker(library: Any, rows: Ids, missing: Mask | None) -> Callable[[Any], Any]:
    """Return what takes these rows of a column. Narwhals has no call that takes missing ones."""
    module = library.to_native_namespace()

    def from_pandas(column: Any) -> Any:
        is_plain = isinstance(column.dtype, np.dtype)
        if is_plain and column.dtype.kind in "iub" and missing is not None:
            nullable = type(module.array(column.to_numpy()[:0]))
            values = column.to_numpy() if len(column) else np.zeros(1, column.dtype)
            return nullable(values.take(rows, mode="clip"), missing.copy())
        taken = column.array.take(rows, allow_fill=missing is not None)
        return np.asarray(taken) if is_plain else taken

    if library.is_pandas():
        return from_pandas
    if library.is_polars():
        places = module.Series(rows).cast(module.get_index_type(), strict=False)  # -1 is null.
        return lambda column: column.gather(places)
    places = module.array(rows, mask=missing)
    return lambda column: column.take(places)
