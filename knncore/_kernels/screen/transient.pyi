from ..._base.types import Floats
from ..geometry.points import PointMap
from ..search.source import Source

class TransientScreen:
    def __init__(self, point_map: PointMap, centre: Floats) -> None: ...

class TransientSource(Source): ...
