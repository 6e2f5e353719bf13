from ..._base.types import Ids, Report, Stored
from ..geometry.points import Space

class KdTree:
    def __init__(
        self,
        space: Space,
        matrix: Stored,
        ids: Ids | None,
        *,
        threads: int | None = None,
        report: Report = None,
    ) -> None: ...
