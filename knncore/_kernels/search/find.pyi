from typing import Any, Literal, overload

from ..._base.types import Floats, Ids, Report
from ..distances.kernel import Kernel
from .source import Source

@overload
def find(
    kernel: Kernel,
    sources: list[Source],
    collector: Literal["binned"],
    k: int,
    queries: tuple[Any, ...],
    limit: Floats,
    threads: int | None,
    report: Report,
) -> Ids: ...
@overload
def find(
    kernel: Kernel,
    sources: list[Source],
    collector: Literal["nearest", "per group", "within", "within by id", "pairs", "count"],
    k: int,
    queries: tuple[Any, ...],
    limit: float | Floats | None,
    threads: int | None,
    report: Report,
    memory: int = ...,
) -> tuple[Floats, Ids, Ids]: ...
