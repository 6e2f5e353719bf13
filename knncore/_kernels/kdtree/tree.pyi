from typing import Any

from ..._base.types import Floats, Ids, Report, Stored
from ..geometry.points import PointMap

class KdTree:
    def __init__(
        self,
        point_map: PointMap,
        matrix: Stored,
        ids: Ids | None,
        *,
        copies: tuple[Ids, Ids, Ids] | None = None,
        patience: float = ...,
        threads: int | None = None,
        report: Report = None,
        arrays: dict[str, Any] | None = None,
    ) -> None: ...
    def placed(self, key: float) -> tuple[Floats, Ids, float, float] | None: ...
