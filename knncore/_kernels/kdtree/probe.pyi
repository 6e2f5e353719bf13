from ..._base.types import Ids, Stored
from ..distances.kernel import Kernel
from .tree import KdTree

def leaves_met(tree: KdTree, measure: Kernel, matrix: Stored, picks: Ids, k: int) -> float: ...
