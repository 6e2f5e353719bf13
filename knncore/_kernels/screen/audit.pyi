import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats
from ..search.source import Source

def audit(screen: Source, query: Floats, keys: Floats) -> NDArray[np.void]: ...
