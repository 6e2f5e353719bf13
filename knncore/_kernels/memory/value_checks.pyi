import numpy as np
from numpy.typing import NDArray

from ..._base.types import Ids, Stored

def first_fault(matrix: Stored, smallest: float, largest: float, threads: int | None) -> int: ...
def zero_rows(matrix: Stored, picks: Ids | None) -> NDArray[np.bool_] | None: ...
