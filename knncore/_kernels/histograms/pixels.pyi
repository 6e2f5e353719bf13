from collections.abc import Sequence

from ..._base.types import Floats

FEATURES: tuple[str, ...]
REACH: int

def describe(
    strips: Sequence[tuple[Floats, int, int, int]], names: Sequence[str], threads: int | None
) -> list[Floats]: ...
