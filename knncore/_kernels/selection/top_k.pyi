from ..._base.types import Ids, Report, Stored

def top_positions(
    matrix: Stored, k: int, largest: bool, threads: int | None, report: Report
) -> tuple[Ids, int]: ...
