from ..._base.types import Ids, Stored
from ..distances.kernel import Kernel
from ..search.source import Source

def leaves_visited(tree: Source, kernel: Kernel, rows: Stored, picks: Ids, k: int) -> float: ...
