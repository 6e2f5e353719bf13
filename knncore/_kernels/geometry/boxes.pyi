from ..._base.types import Floats, Matrix
from .points import Space

def outline_of(space: Space, rows: Matrix) -> tuple[Floats, float]: ...
def gaps_to(
    space: Space, outlines: Floats, drifts: Floats, queries: Matrix, limits: Floats
) -> Floats: ...
