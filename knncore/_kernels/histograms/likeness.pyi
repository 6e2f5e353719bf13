from collections.abc import Sequence

from ..._base.types import Floats

class Layout:
    def __init__(
        self, axes: Sequence[tuple[str, int, int, float]], tables: list[Floats | None], power: float
    ) -> None: ...
