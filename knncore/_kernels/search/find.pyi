from ..._base.types import Floats, Ids, Report, Stored
from ..distances.kernel import Kernel
from .source import Source

def find(
    kernel: Kernel,
    sources: list[Source],
    queries: Stored,
    picks: Ids | None,
    k: int,
    limit: float | Floats | None,
    threads: int | None,
    report: Report,
    own_ids: Ids | None = None,
    above_own: bool = False,
    counts_only: bool = False,
    memory: int = ...,
) -> tuple[Floats, Ids, Ids]: ...
