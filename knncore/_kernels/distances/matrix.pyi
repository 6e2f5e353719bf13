from ..._base.types import Floats, Ids, Report, Stored
from .kernel import Kernel

def fill_pairwise(
    kernel: Kernel,
    queries: Stored,
    rows: Stored,
    out: Floats,
    threads: int | None,
    report: Report,
    condensed: bool = False,
) -> None: ...
def fill_paired(
    kernel: Kernel,
    queries: Stored,
    rows: Stored,
    out: Floats,
    threads: int | None,
    report: Report,
    picks: Ids | None = None,
) -> None: ...
