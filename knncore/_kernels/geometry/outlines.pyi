from ..._base.types import Floats, Matrix
from .points import PointMap

def outline_of(point_map: PointMap, rows: Matrix) -> tuple[Floats, float]: ...
def gaps_to(
    point_map: PointMap, outlines: Floats, drifts: Floats, queries: Matrix, limits: Floats
) -> Floats: ...
