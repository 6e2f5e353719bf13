from ..._base.types import Ids, Report, Stored
from ..geometry.points import PointMap

class Screen:
    def __init__(
        self,
        point_map: PointMap,
        matrix: Stored,
        *,
        copies: tuple[Ids, Ids, Ids] | None = None,
        fine: bool = False,
        threads: int | None = None,
        report: Report = None,
        region_rows: int = 640,
        block_rows: int = 4096,
    ) -> None: ...
    @property
    def n_axes(self) -> int: ...
