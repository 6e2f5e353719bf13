from typing import Any

from numpy.typing import DTypeLike, NDArray

def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]: ...
def copy_into(target: NDArray[Any], source: NDArray[Any], threads: int | None) -> None: ...
def copy_rows(
    target: NDArray[Any],
    places: NDArray[Any] | None,
    source: NDArray[Any],
    picks: NDArray[Any] | None,
    threads: int | None,
) -> None: ...
def copy_runs(
    target: NDArray[Any], offsets: NDArray[Any], source: NDArray[Any], starts: NDArray[Any]
) -> None: ...
