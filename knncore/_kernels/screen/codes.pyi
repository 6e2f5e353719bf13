from typing import Any

from ..._base.types import Ids, Report, Stored
from ..geometry.points import PointMap

def rows_serve_as_codes(point_map: PointMap, matrix: Stored) -> bool: ...

class Screen:
    point_map: PointMap
    arrays: dict[str, Any]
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
        arrays: dict[str, Any] | None = None,
    ) -> None: ...
    @property
    def n_axes(self) -> int: ...
