import numpy as np
from numpy.typing import NDArray

from ..._base.types import Ids

def connect(components: NDArray[np.int32], rows: Ids, links: Ids) -> None: ...
