from typing import Literal

from ..._base.types import Floats, Ids, Report, Stored
from ..distances.kernel import Kernel
from .source import Source

def find(
    kernel: Kernel,
    sources: list[Source],
    collector: Literal["nearest", "within", "within by id", "count"],
    k: int,
    queries: tuple[Stored, Ids | None, Ids | None, bool],
    limit: float | Floats | None,
    threads: int | None,
    report: Report,
    memory: int = ...,
) -> tuple[Floats, Ids, Ids]: ...
