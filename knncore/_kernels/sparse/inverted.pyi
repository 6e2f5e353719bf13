from ..._base.types import Floats, Ids, Report, Stored
from ..geometry.points import PointMap
from ..search.source import Source

class InvertedIndex:
    def __init__(
        self, point_map: PointMap, matrix: Stored, columns: Floats, counts: Ids, report: Report
    ) -> None: ...

class InvertedSource(Source): ...
