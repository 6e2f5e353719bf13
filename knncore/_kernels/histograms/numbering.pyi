from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Ids

def numbered(values: NDArray[Any], threads: int | None) -> tuple[NDArray[np.int32], Ids]: ...
def present_below(
    values: NDArray[Any], limit: int, threads: int | None
) -> NDArray[np.bool_] | None: ...
