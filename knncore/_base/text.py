"""Lays results out as plain text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def shown(value: Any) -> str:
    """Return a number briefly, an array as a list, and anything else as it prints."""
    if isinstance(value, np.ndarray):
        return f"[{', '.join(map(shown, value))}]"
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return indented columns, aligned on the right."""
    cells = [header, *([shown(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.rjust, row, widths)) for row in cells)
