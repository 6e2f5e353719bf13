from ..._base.types import Floats, Ids, Stored
from ..._measures.measure import Geometry

class PointMap:
    @property
    def periods(self) -> Floats | None: ...
    def __init__(
        self,
        geometry: Geometry,
        width: int,
        longest: float = 1,
        origin: Floats | None = None,
        axes: Floats | None = None,
        ranked: bool = True,
    ) -> None: ...
    def projected(self, origin: Floats, axes: Floats, ranked: bool) -> PointMap: ...
    def points(
        self, matrix: Stored, picks: Ids | None = None, as_queries: bool = False
    ) -> Floats: ...
