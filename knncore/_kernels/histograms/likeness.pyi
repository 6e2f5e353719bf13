from collections.abc import Sequence

from ..._base.types import Floats

class Layout:
    def __init__(
        self, axes: Sequence[tuple[str, int, int, float]], tables: list[Floats | None], power: float
    ) -> None: ...
    def join(self, n_cells: int, weight: float, following: Layout | None) -> None: ...
