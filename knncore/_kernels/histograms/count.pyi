from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ..._base.types import Floats, Ids, Report
from .locate import Binned

LEFT_OUT: int
FAULT: int

def count_into(
    table: Floats,
    axes: Sequence[Binned],
    weights: NDArray[Any] | None,
    n_records: int,
    threads: int | None,
    report: Report = None,
) -> int: ...
def cells_of(axes: Sequence[Binned], n_records: int, threads: int | None) -> Ids: ...
def extremes_of(arrays: Sequence[NDArray[Any]], threads: int | None) -> tuple[Floats, Floats]: ...
