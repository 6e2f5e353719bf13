from ..._base.types import Floats, Ids
from .kernel import Kernel

class Routes(Kernel):
    def __init__(self, n_nodes: int, edges: Ids, weights: Floats, directed: bool) -> None: ...
