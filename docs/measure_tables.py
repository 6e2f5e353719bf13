"""Rewrites the tables in measures.md from the catalogue: python docs/measure_tables.py"""

import re
from pathlib import Path

from knncore import Metric
from knncore._items.kinds import kind_named
from knncore._measures.catalogue import AXIOMS, CATALOGUE

PAGE = Path(__file__).with_name("measures.md")


def row(name, entry):
    aliases = ", ".join(f"`{alias}`" for alias in entry.aliases)
    parameters = ", ".join(
        f"`{key}`" if default is None else f"`{key}={default!r}`"
        for key, (default, _) in entry.parameters.items()
    )
    cells = [
        f"`{name}`" + (f" ({aliases})" if aliases else ""),
        entry.value + "; **larger is nearer**" * entry.larger_is_nearer,
        parameters,
        "".join(letter for letter, axiom in AXIOMS.items() if axiom in Metric(name).axioms),
    ]
    return f"| {' | '.join(cells)} |"


def table(match):
    labels = match[1].split(", ")
    rows = [
        row(name, entry)
        for name, entry in CATALOGUE.items()
        if kind_named(entry.kinds[0]).label in labels
    ]
    header = ["| Name (aliases) | Value | Parameters | Axioms |", "| --- | --- | --- | --- |"]
    return "\n".join([f"<!-- measures of {match[1]} -->", *header, *rows, ""])


def rewritten(text):
    return re.sub(r"<!-- measures of (.*) -->\n(?:\|.*\n)*", table, text)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
