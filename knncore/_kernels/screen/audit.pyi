import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats
from .codes import Screen

def audit(screen: Screen, query: Floats, keys: Floats) -> NDArray[np.void]: ...
