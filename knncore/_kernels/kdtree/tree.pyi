from ..._types import Ids, Report, Stored
from ..space import Space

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
