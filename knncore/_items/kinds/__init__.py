"""How each kind of item is read and stored."""

from functools import cache
from importlib import import_module

from .kind import Kind

_MODULES = {
    "bits": ("Bits",),
    "dates": ("Dates",),
    "histograms": ("DenseCounts", "OccupiedCells"),
    "images": ("Images",),
    "nodes": ("Nodes",),
    "numbers": ("Numbers", "NumbersWithMissing"),
    "objects": ("Objects",),
    "series": ("Series", "MixedSeries"),
    "sequences": ("Sequences", "Bytes", "Tokens"),
    "sets": ("Sets",),
    "sparse": ("SparseNumbers", "SparseBits"),
    "strings": ("Strings", "EqualStrings"),
    "tables": ("Tables",),
    "text_tables": ("TablesWithText",),
    "words": ("Words",),
}


@cache
def kind_named(name: str) -> type[Kind]:
    """Return a kind by its class name. Its module is imported when it is first needed."""
    (module,) = (module for module, names in _MODULES.items() if name in names)
    kind: type[Kind] = getattr(import_module(f"{__name__}.{module}"), name)
    return kind
