from ..._base.types import Floats, Report
from ..distances.kernel import Kernel
from .likeness import Layout

MOST_SPREAD_CIRCULAR_BINS: int

class EmbeddedCosine(Kernel):
    def __init__(self, axes: Layout, cost: float, as_similarity: bool = False) -> None: ...

def embed_in_place(
    axes: Layout, rows: Floats, normalizes: bool, threads: int | None, report: Report
) -> None: ...
