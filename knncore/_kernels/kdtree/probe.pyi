from ..._base.types import Ids, Stored
from ..distances.kernel import Measure
from .tree import KdTree

def leaves_met(tree: KdTree, measure: Measure, matrix: Stored, picks: Ids, k: int) -> float: ...
