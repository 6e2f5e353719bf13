from collections.abc import Iterable

from ..._base.types import Floats, Ids, Matrix
from .points import PointMap

def outline_of(point_map: PointMap, rows: Matrix) -> tuple[Floats, float]: ...

class Outlines:
    def __init__(self, point_map: PointMap, each: Iterable[tuple[Floats, float]]) -> None: ...
    def nearest(
        self, rows: Matrix, picks: Ids, own: int, homes: Ids, threads: int
    ) -> list[Ids]: ...
    def within(
        self, rows: Matrix, picks: Ids, limits: Floats, homes: Ids | None, threads: int
    ) -> list[Ids]: ...
