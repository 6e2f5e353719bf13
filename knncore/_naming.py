"""Marks the names that the package itself offers."""

from typing import TypeVar

Named = TypeVar("Named")


def public(named: Named) -> Named:
    """Make pickles record the public module, since only that is sure to last."""
    named.__module__ = "knncore"
    return named
