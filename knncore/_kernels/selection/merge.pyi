from collections.abc import Sequence

from ..._base.types import Floats, Ids, Report

def merge_parts(
    parts: Sequence[tuple[Floats, Ids]], k: int, largest: bool, threads: int | None, report: Report
) -> tuple[Floats, Ids, int]: ...
