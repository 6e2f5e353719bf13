from collections.abc import Callable
from typing import Any

from ..._base.types import Floats
from .kernel import Kernel

class RowCallback(Kernel):
    def __init__(self, function: Callable[[list[float], Floats], Floats], cost: float) -> None: ...

class ObjectCallback(Kernel):
    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        cost: float,
        larger_is_nearer: bool,
        is_metric: bool,
    ) -> None: ...
