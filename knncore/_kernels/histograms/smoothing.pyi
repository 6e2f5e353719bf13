from typing import Any

from ..._base.types import Floats
from .likeness import Layout

def smoothed(axes: Layout, counts: Any, n_cells: int, threads: int | None) -> Floats: ...
