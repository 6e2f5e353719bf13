"""Takes a view whose rows overlap, such as sliding windows, a chunk at a time.

The kernels read contiguous rows, and a whole copy could be hundreds of times the size of the data.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import require_memory
from .._base.progress import with_progress
from .._base.types import Progress, Report
from .numbers import slices_of

_VALUES_PER_CHUNK = 1 << 23


def is_large_view(data: Any) -> bool:
    """Return whether `data` is larger than a chunk, and far larger than the memory behind it."""
    if not (isinstance(data, np.ndarray) and data.size > 2 * _VALUES_PER_CHUNK and data.ndim > 1):
        return False
    span = sum(
        abs(step) * (count - 1) for step, count in zip(data.strides, data.shape, strict=True)
    )
    return data.nbytes > 2 * span and data[0].size <= _VALUES_PER_CHUNK


def by_chunks(
    name: str,
    view: NDArray[Any],
    progress: Progress,
    call: Callable[[NDArray[Any]], Sequence[NDArray[Any]]],
    axis: int = 0,
) -> list[NDArray[Any]]:
    """Return the arrays that `call` gives for each chunk, joined on the first or last axis."""
    results: list[NDArray[Any]] = []

    def work(report: Report) -> None:
        for some in slices_of(view, _VALUES_PER_CHUNK):
            try:
                parts = [np.moveaxis(part, axis, 0) for part in call(view[some])]
            except ValueError as error:
                raise ValueError(f"In {name}[{some.start}:{some.stop}]: {error}") from error
            for part in parts[len(results) :]:
                shape = (len(view), *part.shape[1:]) if axis == 0 else (*part.shape[1:], len(view))
                require_memory(
                    "The result", len(parts) * len(view) * part[0].nbytes, "Work in batches."
                )
                results.append(np.empty(shape, part.dtype))
            for result, part in zip(results, parts, strict=True):
                np.moveaxis(result, axis, 0)[some] = part
            if report:
                report(min(some.stop / len(view), 1))

    with_progress(progress, len(view), "row", work)
    return results
