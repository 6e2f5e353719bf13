from ..distances.kernel import Measure
from .likeness import Layout

class OccupiedCosine(Measure):
    def __init__(self, axes: Layout, as_similarity: bool) -> None: ...
