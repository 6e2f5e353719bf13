from typing import Any

from ..._base.types import Floats, Report, Stored
from ..geometry.points import PointMap
from ..search.source import Source

class Int16Screen:
    def __init__(self, point_map: PointMap, centre: Floats) -> None: ...
    def store(
        self,
        matrix: Stored,
        threads: int | None,
        report: Report,
        arrays: dict[str, Any] | None = None,
    ) -> None: ...

class Int16Source(Source): ...
