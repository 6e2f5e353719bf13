"""Puts the matched rows of two tables side by side."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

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


def new_columns(left: Side, right: Side, suffix: str) -> tuple[dict[Any, Any], Hashable]:
    """Return the right's columns in the left's library, by their new names; and the distance's."""
    library, taken = left.frame.implementation, set(left.frame.columns)
    kept = {
        name: name if library.is_pandas() else str(name)
        for name in right.frame.columns
        if name not in right.by
    }
    reserved = taken | set(kept.values())

    def free(name: Any, is_taken: bool) -> Any:
        if is_taken and not suffix:
            raise ValueError(f"The result would have two columns {name!r:.80}. Pass a suffix.")
        while is_taken and name in reserved:
            name = f"{name}{suffix}"
        reserved.add(name)
        return name

    distance = free("distance", "distance" in taken)
    return {
        free(name, name in taken or name == distance): _converted(right, own, library)
        for own, name in kept.items()
    }, distance


def stitched(
    left: Side, theirs: dict[Any, Any], distance: Any, matches: Matches, threads: int
) -> Any:
    """Return a table of the left's library."""
    ours = left.frame if matches.left is None else left.frame[matches.left]
    library, missing = ours.implementation, matches.right < 0
    take = _taker(library, matches.right, missing if missing.any() else None)
    with ThreadPoolExecutor(threads if len(missing) >= _FEWEST_FOR_THREADS else 1) as pool:
        columns = dict(zip(theirs, pool.map(take, theirs.values()), strict=True))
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
        return native.hstack([column.alias(name) for name, column in columns.items()])
    for name, column in (columns | {distance: module.array(distances, from_pandas=True)}).items():
        native = native.append_column(name, column)
    return native


def _converted(right: Side, name: Hashable, library: Any) -> Any:
    """Go by way of Arrow. In pandas, integers beside a missing value would become floats."""
    column, module = right.column(name), library.to_native_namespace()
    if column.implementation is library:
        return column.to_native()
    try:
        if column.implementation.is_polars() and column.dtype == nw.Object:
            return (
                module.Series(column.to_list())
                if library.is_pandas()
                else module.array(column.to_list())
            )
        arrow = column.to_arrow()
    except (TypeError, ValueError, NotImplementedError) as error:
        raise TypeError(
            f"{right.label(name)} has values that the left's library cannot hold. Drop it, or give "
            "both tables one library."
        ) from error
    if not library.is_pandas():
        return module.from_arrow(arrow) if library.is_polars() else arrow
    has_null_integers = arrow.null_count and (
        column.dtype.is_integer() or column.dtype == nw.Boolean
    )
    keeps_type = has_null_integers or column.dtype.is_nested()
    return arrow.to_pandas(types_mapper=module.ArrowDtype if keeps_type else None)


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
        return lambda column: column.alias("").gather(places)  # A name could be read as a pattern.
    places = module.array(rows, mask=missing)
    return lambda column: column.take(places)
