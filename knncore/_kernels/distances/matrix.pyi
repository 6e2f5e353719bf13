from ..._base.types import Floats, Ids, Report, Stored
from .kernel import Measure

def fill_pairwise(
    measure: Measure,
    queries: Stored,
    rows: Stored,
    out: Floats,
    threads: int | None,
    report: Report,
) -> None: ...
def fill_paired(
    measure: Measure,
    queries: Stored,
    rows: Stored,
    out: Floats,
    threads: int | None,
    report: Report,
    picks: Ids | None = None,
) -> None: ...
