"""Every example in a docstring or a page runs as it is printed."""

import doctest
import inspect
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import knncore

SUBPACKAGES = [name for name in knncore._SUBPACKAGES if name != "mpi"]  # on_ranks.py has those.
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (knncore, *(getattr(knncore, name) for name in SUBPACKAGES))
    for name in module.__all__
}
NAMES = {"knncore": knncore, "ensembles": knncore.ensembles, "np": np}
ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/recipes/*.md")])
for name in ("other-libraries", "umap"):  # sklearn/test_recipes.py runs these.
    PAGES.remove(ROOT / f"docs/recipes/{name}.md")


def run_examples(text, name, names=NAMES):
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.failed == 0
    return outcome.attempted


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_have_examples_that_run(name):
    public = PUBLIC[name]
    assert run_examples(inspect.getdoc(public), name) > 0
    for member_name, member in inspect.getmembers(public, inspect.isroutine):
        if not member_name.startswith("_") and "knncore" in str(getattr(member, "__module__", "")):
            run_examples(inspect.getdoc(member), member_name)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_pages(page, tmp_path, monkeypatch, request):
    text = page.read_text("utf-8")
    if '"data/' in text:
        text = text.replace('"data/', f'"{request.getfixturevalue("shared").resolve().as_posix()}/')
    monkeypatch.chdir(tmp_path)
    # A reader has only the names that the page itself imports.
    run_examples(text.replace("```", ""), page.name, {})


def test_the_api_reference_lists_every_public_module():
    listed = (ROOT / "docs/api.md").read_text("utf-8").split()
    assert {f"knncore.{name}" for name in knncore._SUBPACKAGES} <= set(listed)


def test_the_tables_of_measures_follow_the_catalogue():
    page = (ROOT / "docs/measures.md").read_text("utf-8")
    assert runpy.run_path(str(ROOT / "docs/measure_tables.py"))["rewritten"](page) == page
    assert all(f"| `{name}` " in page for name in knncore.list_metrics())


def run_example(name, capsys, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    names = runpy.run_path(str(ROOT / f"docs/examples/{name}.py"), run_name="__main__")
    return capsys.readouterr().out, names


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("spelling", "seperate: separate"),
        ("molecules", "to molecule 0"),
        ("towns", "Suva: 237 km"),
    ],
)
def test_examples(name, expected, capsys, monkeypatch):
    assert expected in run_example(name, capsys, monkeypatch)[0]


def test_misspellings_are_linked(shared, capsys, monkeypatch):
    _, names = run_example("link_misspellings", capsys, monkeypatch, shared)
    assert len(names["linked"]) == 50_908
    assert names["right"] > 0.8


def test_towns_get_their_nearest_city(shared, capsys, monkeypatch):
    _, names = run_example("nearest_city", capsys, monkeypatch, shared / "cities.npz")
    served = names["served"]
    assert served["latitude"].equals(names["towns"]["latitude"])
    assert served.filter(served["population"] >= 500_000)["distance"].max() == 0
    assert served.filter(served["country"] == "IS")["distance"].is_null().all()


def test_numba_calls_the_compiled_api():
    # In a process of its own, since Numba's threads would not survive other tests' forks.
    printed = subprocess.check_output([sys.executable, ROOT / "docs/examples/from_numba.py"])
    assert b"[[-10, -10], [0, 0], [10, 10]]" in printed


def test_card_charges(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, _ = run_example("card_charges", capsys, monkeypatch)
    assert printed.startswith("Account 1234 is the oddest")
    assert "shop gifts: 12 where" in printed.splitlines()[1]
    assert (tmp_path / "card_charges.png").exists()


def test_buoys_predict_el_nino(shared, tmp_path, capsys, monkeypatch):
    _, names = run_example("buoys", capsys, monkeypatch, shared, tmp_path / "buoys.png")
    assert names["correlation"] > 0.91
    assert 0 < names["odd"].mean() < 0.1
    assert (abs(names["oni"][names["odd"]]) > 0.5).all()
    assert (tmp_path / "buoys.png").exists()


def test_photographs_find_their_class(shared, tmp_path, capsys, monkeypatch):
    arguments = shared / "wang1000.npz", tmp_path / "photographs.png"
    _, names = run_example("photographs", capsys, monkeypatch, *arguments)
    assert names["right"].mean() >= 0.88
    assert names["agreement"] > 0.4
    assert names["boosted"] > 0.7
    assert arguments[1].exists()


def test_text_service(capsys, monkeypatch):
    pytest.importorskip("onnxruntime", reason="the bench extra has it")
    printed, names = run_example("text_service", capsys, monkeypatch)
    assert "as float16" in printed
    assert {key.split("/")[0] for key in names["during"]} & {"for", "while", "break"}
    assert {key.split("/")[0] for key in names["after"]} & {"try", "raise"}


def test_quick_start(capsys):
    names = runpy.run_path(str(ROOT / "docs/examples/quick_start.py"))
    assert f"unseen digits: {names['accuracy']:.1%}" in capsys.readouterr().out
    assert names["accuracy"] > 0.96
