from typing import Any

import numpy as np

BFLOAT16: np.dtype[Any]
STORAGE_TYPES: dict[str, np.dtype[Any]]
GENERAL_TYPES: tuple[np.dtype[Any], ...]

def is_stored_form(array: object) -> bool: ...
