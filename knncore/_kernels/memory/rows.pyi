from typing import Any

import numpy as np

STORAGE_TYPES: tuple[np.dtype[Any], ...]

def is_stored_form(array: object) -> bool: ...
