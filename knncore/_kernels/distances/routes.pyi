from ..._base.types import Floats, Ids
from .kernel import Measure

class Routes(Measure):
    def __init__(self, n_nodes: int, edges: Ids, weights: Floats, directed: bool) -> None: ...
