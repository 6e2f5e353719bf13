from ..distances.kernel import Kernel
from .likeness import Layout

class OccupiedCosine(Kernel):
    def __init__(self, axes: Layout, as_similarity: bool) -> None: ...
