"""Warnings about input that could have meant something else."""

import sys
import warnings


def warn(message: str) -> None:
    """Warn once in each public call, at the caller's own line."""
    frame = outermost = sys._getframe()
    depth = level = 1
    while frame.f_back:
        frame, depth = frame.f_back, depth + 1
        if frame.f_globals.get("__name__", "").partition(".")[0] == "knncore":
            outermost, level = frame, depth
    given = outermost.f_locals.setdefault("warnings given", set())  # It ends with the call.
    if message not in given:
        given.add(message)
        warnings.warn(message, stacklevel=level + 1)
