"""Holds the package to the shape that docs/architecture.md gives it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A package imports from its own layer's files and from the layers before it.
LAYERS = [
    ["_version", "_location"],
    ["_base"],
    ["_kernels"],
    ["_items"],
    ["_measures"],
    ["_search"],
    ["_index"],
    ["_learning", "_histograms", "_join"],
    ["_capi", "ensembles", "diagnostics", "scipy"],
    ["sklearn", "dask", "mpi", "plot"],
    ["__init__"],
    ["cython_api"],
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
SOURCES = sorted(path for end in ("py", "pyx", "pxd") for path in ROOT.glob(f"knncore/**/*.{end}"))
IMPORT = re.compile(r"^\s*from (\.+|knncore\.)([\w.]*) c?import \(?\s*(\w+)", re.MULTILINE)


def name_of(path):
    return path.relative_to(ROOT / "knncore").with_suffix("").parts


def imports_of(path):
    for start, module, first in IMPORT.findall(path.read_text("utf-8")):
        above = name_of(path)[: -len(start)] if start.startswith(".") else ()
        yield (*above, *filter(None, module.split(".")), first)


def test_imports_point_down():
    pairs = {(name_of(path), imported) for path in SOURCES for imported in imports_of(path)}
    assert len(pairs) > 500
    upward = [
        (".".join(own), ".".join(other))
        for own, other in pairs
        if own[0] != other[0] and DEPTH.get(other[0], DEPTH["__init__"]) >= DEPTH[own[0]]
    ]
    assert upward == []


def test_only_the_searcher_calls_the_kernels_search():
    callers = [
        ".".join(name_of(path))
        for path in SOURCES
        if ("_kernels", "search", "find", "find") in imports_of(path)
    ]
    assert callers == ["_search.searcher"]


def test_no_module_uses_the_private_attributes_of_another():
    strangers = []
    for path in SOURCES:
        # The drop-ins stand in for scikit-learn's private methods.
        if path.suffix != ".py" or name_of(path)[0] == "sklearn":
            continue
        text = path.read_text("utf-8")
        strangers += [
            f"{path.name}: {ast.unparse(node)}"
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.Attribute)
            and re.fullmatch(r"_(?!_|replace|asdict|fields|getframe)\w+", node.attr)
            and ast.unparse(node.value) not in ("self", "cls", "super()")
            and not re.search(rf"(self\.|def |\n    ){node.attr}\b", text)
        ]
    assert strangers == []


@pytest.mark.parametrize("top", ["knncore", "csrc", "tests"])
def test_folders_are_small(top):
    modules = {}
    for path in (ROOT / top).rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd", ".h", ".cpp") and path.stem != "__init__":
            modules.setdefault(path.parent, set()).add(path.stem)
    assert len(modules[ROOT / top]) <= 5
    assert max(map(len, modules.values())) <= 20
