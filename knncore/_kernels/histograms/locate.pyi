from typing import Any

from numpy.typing import NDArray

from ..._base.types import Floats, Ids

class Binned:
    def __init__(
        self,
        values: NDArray[Any],
        offsets: Ids,
        edges: Floats | None = None,
        circular: bool = False,
    ) -> None: ...
