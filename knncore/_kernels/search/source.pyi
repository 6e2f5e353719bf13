from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Ids, Stored

class Source:
    def __init__(
        self,
        rows: Stored,
        ids: Ids | None,
        structure: Any = None,
        removed_at: NDArray[np.uint32] | None = None,
        version: int = 0,
        groups: NDArray[np.int32] | None = None,
        listed: Ids | None = None,
        allowed: NDArray[np.uint8] | None = None,
    ) -> None: ...
    def expect(self, n_queries: int) -> None: ...
    def expect_own_groups(self, n_queries: int) -> None: ...
    def weigh(self, weights: Ids) -> None: ...
    def inherit(self, wider: Source) -> None: ...
    def __len__(self) -> int: ...

class ListSource(Source):
    def __init__(self, rows: Stored, ids: Ids | None, spans: Ids, *others: Any) -> None: ...
