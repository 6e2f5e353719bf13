"""Another package, built against the installed knncore, gets the bits that Python gets."""

import gc
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import knncore
from float_states import every_float_state, float_state
from knncore import Metric, cython_api
from reference import assert_same_bits, assert_same_neighbors
from samples import CASES, amounts, colours, numbers, packed, places, with_gaps

HERE = Path(__file__).parent
MANUAL = HERE.parents[1] / "docs/compiled-api.md"
ROWS = np.random.default_rng(0).integers(0, 9, (5000, 3)) / 8
COMPILED = [
    case
    for case in CASES
    if case.make in (numbers, amounts, with_gaps, packed, colours, places)
    and case.metric.name != "geodesic"
]


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    folder = shutil.copytree(HERE / "outside", tmp_path_factory.mktemp("built") / "outside")
    if not any(folder.glob("*.pyd")):  # tools/windows.sh brings them cross-compiled.
        build = sys.executable, "setup.py", "-q", "build_ext", "-i"
        subprocess.run(build, cwd=folder, check=True, env=os.environ | {"MANUAL": str(MANUAL)})
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        importlib.import_module("from_c")
        importlib.import_module("from_manual")
        return importlib.import_module("from_cython")


def test_from_c(outside):
    failure = sys.modules["from_c"].first_failure(Metric("manhattan"), knncore.Index([[1, 2]]))
    assert failure is None


def test_the_example_in_the_manual(outside):
    nearest, index = sys.modules["from_manual"].nearest, knncore.Index([[9, 9], [3, 4]])
    assert nearest(index, np.zeros(2)) == (5, 1)
    with pytest.raises(ValueError, match="size, k, radius"):
        nearest(index, np.zeros(3))


def test_the_api_only_grows(outside):
    """Cython refuses to import a function whose signature is not the one it was built against."""
    signatures = {name: repr(c).split('"')[1] for name, c in cython_api.__pyx_capi__.items()}
    for released in HERE.parent.glob("stored/api*.json"):
        assert json.loads(released.read_text("utf-8")).items() <= signatures.items()
    header = (Path(knncore.get_include()) / "knncore.h").read_text("utf-8")
    assert set(re.findall(r"\(\*(\w+)\)", header)) == set(signatures)
    assert set(re.findall(r"^  KNNCORE_IMPORT_\((\w+)\)", header, re.M)) == set(signatures)
    declared = Path(cython_api.__file__).with_name("cython_api.pxd").read_text("utf-8")
    assert re.findall(r"KNNCORE_(\w+ = \d+)", header) == re.findall(r"(\w+ = \d+)", declared)
    assert outside.version() == (len(list(HERE.parent.glob("stored/api*.json"))),) * 2


@pytest.mark.parametrize("case", COMPILED, ids=str)
def test_every_compiled_measure(outside, isa, case):
    rows, queries = case.items(700), case.items(300, seed=1)
    index = knncore.Index(rows, case.metric)
    metric, expected = outside.Metric(index.metric, rows.shape[1]), index.query(queries, 7)
    matrix = knncore.pairwise(queries, rows, metric=index.metric)
    assert_same_bits(metric.pairwise(queries, rows), matrix)
    assert_same_bits(metric.paired(queries, rows), matrix.diagonal())
    radius = np.median(expected.distances)
    for handle in outside.Index(index), outside.Index(rows, metric):
        assert_same_neighbors(handle.query(queries, 7), expected)
        assert_array_equal(
            handle.count_radius(queries, radius), index.count_radius(queries, radius)
        )


@pytest.mark.parametrize("algorithm", ["scan", "screen", "kdtree"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_a_handle_keeps_the_index_as_it_was(outside, algorithm, dtype):
    rows = (8 * ROWS).astype(dtype)
    index = knncore.Index(rows[:4900], algorithm=algorithm)
    index.add(rows[4900:])
    index.remove(range(0, 5000, 11))
    nearest, within = index.query(rows[:400], 30), index.query_radius(rows[:99], 1)
    handle, size = outside.Index(index), len(index)
    index.remove(range(1, 300, 11))
    del index
    gc.collect()
    assert handle.shape == (size, 3)
    assert_same_neighbors(handle.query(rows[:400], 30), nearest)
    assert_same_neighbors(handle.query(rows[:2], 30), (nearest[0][:2], nearest[1][:2]))
    for room in (0, len(within.ids) - 1):
        assert_array_equal(handle.query_radius(rows[:99], 1, room), within.offsets)
    for found, wanted in zip(
        handle.query_radius(rows[:99], 1, len(within.ids)), within, strict=True
    ):
        assert_array_equal(found, wanted)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8])
def test_compact_types_give_the_bits_of_their_float64_copy(outside, isa, dtype):
    exact, metric = 8 * ROWS - 4, outside.Metric(b"cosine", 3)
    rows, index = exact.astype(dtype), knncore.Index(exact, "cosine")
    matrix = knncore.pairwise(exact[:9], exact, metric="cosine")
    assert_same_bits(metric.pairwise(rows[:9], rows), matrix)
    assert_same_bits(metric.paired(rows[:9], rows), matrix.diagonal())
    for handle in outside.Index(rows, metric), outside.Index(knncore.Index(rows, "cosine")):
        assert_same_neighbors(handle.query(rows[:99], 5), index.query(exact[:99], 5))
    assert_same_neighbors(outside.top_k(rows, 2, True), knncore.top_k(exact, 2, largest=True))
    edges = [[-3, 0, 1]] * 3
    assert_array_equal(outside.binned(rows, edges)[0], np.histogramdd(exact, edges)[0])


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_selection_and_binning(outside, isa, dtype):
    points, edges = (8 * ROWS).astype(dtype), [[1, 2, 3, 4], [0, 1, 5, 8], [-np.inf, 3, np.inf]]
    for largest in (False, True):
        values = points.reshape(5, -1)
        selected, positions = knncore.top_k(values, 40, largest=largest)
        assert_same_neighbors(
            outside.top_k(values, 40, largest), (selected.astype(float), positions)
        )
    for weights in (ROWS[:, 0].copy(), None):
        counts, cells = outside.binned(points, edges, weights)
        assert_array_equal(counts, np.histogramdd(points, edges, weights=weights)[0])
    assert_array_equal(np.bincount(cells + 1), [len(points) - counts.sum(), *counts.ravel()])


@every_float_state
def test_the_hosts_float_state_changes_no_bit(outside, state):
    rows, weights = np.float32(ROWS * 1.1e-40), ROWS[:, 0] / 3

    def calls():
        metric = outside.Metric(b"euclidean", 3)
        index = outside.Index(rows, metric)
        return [
            metric.pairwise(rows[:9], rows),
            metric.paired(rows[1:], rows[:-1]),
            *outside.top_k(rows, 2, True),
            *outside.binned(rows, [[0, 5e-41, 1]] * 3, weights),
            *index.query(rows[:99], 30),
            index.count_radius(rows[:99], 3e-41),
            *index.query_radius(rows[:9], 3e-41, 50_000),
        ]

    with float_state(state):
        found = calls()
    assert [part.tobytes() for part in found] == [part.tobytes() for part in calls()]


def test_words_are_their_bytes(outside):
    metric, words = Metric("hamming", packed="words", n_bits=60), np.uint64([[1], [2**59 + 7]])
    found = outside.Index(knncore.Index(words, metric)).query(words.view(np.uint8), 2)
    assert_same_neighbors(found, knncore.search(words, words, 2, metric=metric))


def test_bad_input_gets_a_status(outside):
    plain, nan = outside.Metric(b"euclidean", 3), np.full((1, 3), np.nan)
    index, pair = outside.Index(ROWS, plain), ROWS[:2]
    bits = outside.Metric(Metric("jaccard", packed=True, n_bits=4), 1)
    misaligned = np.zeros(25, np.uint8)[1:].view(float).reshape(1, 3)
    calls = {
        "argument": [
            lambda: index.query(pair, 0),
            lambda: index.query(pair, 5001),
            lambda: index.query(pair.astype(int), 1),
            lambda: index.count_radius(pair, -1),
            lambda: index.count_radius(misaligned, 1),
            lambda: index.query_radius(pair, np.nan, 5),
            lambda: outside.Index(pair, plain, np.array([3, 3])),
            lambda: outside.Index("no index"),
            lambda: outside.top_k(pair, 4, 0),
            lambda: outside.binned(pair, [[0, 1], [1, 0], [0, 1]]),
            lambda: outside.binned(pair, [[0, 1], [0], [0, 1]]),
            lambda: bits.pairwise(pair, pair),
        ],
        "value": [
            lambda: index.query(nan, 1),
            lambda: plain.pairwise(pair, pair * 1e300),
            lambda: outside.Index(nan, plain),
            lambda: outside.top_k(nan, 1, 0),
            lambda: outside.binned(nan, [[0, 1]] * 3),
            lambda: outside.binned(pair, [[0, 1]] * 3, nan[0]),
            lambda: outside.Metric(b"hellinger", 3).paired(pair, -pair),
            lambda: outside.Metric(b"haversine", 2).paired(*np.full((2, 1, 2), 2.0)),
            lambda: bits.paired(*np.ones((2, 1, 1), np.uint8)),
        ],
        "metric": [
            *(lambda n=n: outside.Metric(n, 3) for n in b"\xff seuclidean edit haversine".split()),
            lambda: outside.Metric(b"geodesic", 2),
            lambda: outside.Metric(lambda a, b: 0, 3),
            lambda: outside.Index(knncore.Index(["a"], "levenshtein")),
        ],
    }
    for status, each in calls.items():
        for call in each:
            with pytest.raises(outside.Refused, match=f"^\\('{status}'"):
                call()
    assert outside.with_null_pointers() == {"argument"}


def test_nothing_to_do(outside):
    plain, none = outside.Metric(b"euclidean", 3), ROWS[:0]
    assert plain.pairwise(none, ROWS).shape == (0, 5000)
    assert outside.Index(ROWS, plain).query(none, 2)[1].shape == (0, 2)
    assert outside.Index(none, plain).count_radius(ROWS[:2], 9).tolist() == [0, 0]
    assert outside.Index(ROWS, plain).query_radius(none, 1, 0)[2].tolist() == [0]
