from ..._base.types import Ids, Report, Stored
from ..distances.kernel import Kernel
from ..search.source import Source

class LetterIndex:
    def __init__(
        self, kernel: Kernel, rows: Stored, picks: Ids | None, threads: int | None, report: Report
    ) -> None: ...

class LetterSource(Source): ...
