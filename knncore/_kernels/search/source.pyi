import numpy as np
from numpy.typing import NDArray

from ..._base.types import Ids, Stored
from ..kdtree.tree import KdTree
from ..screen.codes import Screen

class Source:
    def __init__(
        self,
        matrix: Stored,
        ids: Ids | None,
        structure: Screen | KdTree | None = None,
        removed_at: NDArray[np.uint32] | None = None,
        version: int = 0,
        listed: Ids | None = None,
        list_starts: Ids | None = None,
    ) -> None: ...
    @property
    def is_for_any_query(self) -> bool: ...
    def expect(self, n_queries: int) -> None: ...
    def __len__(self) -> int: ...
