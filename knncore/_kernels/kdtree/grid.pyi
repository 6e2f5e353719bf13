from ..._base.types import Floats, Ids, Mask, Stored
from ..search.source import Source

STEPS: int

class GridSource(Source):
    @property
    def crowding(self) -> float: ...
    def __init__(
        self,
        rows: Stored,
        ids: Ids | None,
        points: Floats,
        positions: Ids,
        ranks: Ids,
        lows: Floats,
        sides: Floats,
        counts: Ids,
        is_periodic: Mask,
        to_space: Floats,
        reach: float,
    ) -> None: ...
