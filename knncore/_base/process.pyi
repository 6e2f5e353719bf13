from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")

def call_in_default_float_state(
    function: Callable[..., _Result], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> _Result: ...

class Lock:
    @property
    def is_held(self) -> bool: ...
    def run(self, work: Callable[[], _Result], wait: bool = True) -> _Result: ...
