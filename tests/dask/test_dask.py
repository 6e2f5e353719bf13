"""Dask arrays give the bits of one process, lazily, and on a cluster that loses a worker."""

import os
import subprocess
import sys
import time
import weakref

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import knncore
from knncore.dask import histogramdd, search
from reference import assert_same_neighbors
from samples import CASES

ROWS = np.random.default_rng(0).integers(0, 9, (400, 6)) / 8
IN_ARRAYS = [case for case in CASES if isinstance(case.items(3), np.ndarray)]


def computed(found, **options):
    return knncore.Neighbors(*dask.compute(*found, **options))


@pytest.mark.parametrize("case", IN_ARRAYS, ids=str)
def test_every_measure_on_uneven_chunks(case):
    rows, queries = case.items(90), case.items(12, seed=1)
    data = da.from_array(rows, ((2, 0, 38, *[5] * 10), *rows.shape[1:]))
    found = search(data, da.from_array(queries, 5), 7, metric=case.metric)
    expected = knncore.search(rows, queries, 7, metric=case.metric)
    assert_same_neighbors(computed(found, scheduler="sync"), expected)


@pytest.mark.parametrize("queries", [ROWS[:9], ROWS[:9].tolist(), ROWS[3], [], ROWS[:0]])
def test_queries_that_are_no_dask_array(queries):
    found = search(da.from_array(ROWS, (64, 4)), queries, 3)
    expected = knncore.search(ROWS, queries, 3)
    assert found.ids.shape == expected.ids.shape
    assert (found.distances.dtype, found.ids.dtype) == (np.float64, np.int64)
    assert_same_neighbors(computed(found), expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8])
@pytest.mark.parametrize("metric", ["cosine", "seuclidean"])
def test_compact_types(dtype, metric):
    rows = (8 * ROWS).astype(dtype)
    found = search(da.from_array(rows, (64, 4)), da.from_array(rows[:9]), 3, metric=metric)
    exact = rows.astype(float)
    assert_same_neighbors(computed(found), knncore.search(exact, exact[:9], 3, metric=metric))


@pytest.mark.parametrize("queries", ["bat", ["bat", "rain"]])
def test_strings(queries):
    words = np.array(["cat", "drain", "bath", "brain", "at"], object)
    found = search(da.from_array(words, 2), queries, 3, metric="levenshtein")
    assert_same_neighbors(computed(found), knncore.search(words, queries, 3, metric="levenshtein"))


FRAME = pd.DataFrame(ROWS[:, :2], columns=["lat", "lon"])


@pytest.mark.parametrize(
    ("queries", "metric"),
    [
        (FRAME.iloc[:3, ::-1], "haversine"),
        (FRAME.iloc[:3, ::-1], knncore.Metric("seuclidean").fit(FRAME * [1, 9])),
        (scipy.sparse.csr_array(ROWS[:3, :2]), "cosine"),
        ([[1, 2], [1, 2, 3, 4]], "dtw"),
        ([[1, None]], "gower"),
        (ROWS[:3, :2], lambda a, b: abs(a - b).max()),
    ],
)
def test_queries_are_read_as_in_one_process(queries, metric):
    found = search(da.from_array(FRAME.values, (150, 2)), queries, 3, metric=metric)
    assert_same_neighbors(computed(found), knncore.search(FRAME.values, queries, 3, metric=metric))


class Chunks:
    """An array whose chunks know how many of them are in memory."""

    def __init__(self):
        self.alive, self.made, self.most = 0, 0, 0
        self.array = da.map_blocks(self.make, chunks=((400,) * 60, (6,)), meta=ROWS[:0])

    def make(self):
        chunk = ROWS.copy()
        weakref.finalize(chunk, lambda: setattr(self, "alive", self.alive - 1))
        self.alive, self.made = self.alive + 1, self.made + 1
        self.most = max(self.most, self.alive)
        return chunk


@pytest.mark.parametrize(
    "call",
    [
        lambda data: search(data, ROWS[:9], 3),
        lambda data: search(data, da.from_array(ROWS[:9], (3, 6)), 3),
        lambda data: search(data, ROWS[:9], 3, metric="seuclidean"),
        lambda data: histogramdd(data, 2),
    ],
)
@pytest.mark.parametrize(("rechunked", "fused"), [(False, None), (True, None), (True, False)])
def test_nothing_is_read_early_and_few_chunks_are_held(call, rechunked, fused):
    chunks = Chunks()
    with dask.config.set({"optimization.fuse.active": fused}):
        lazy = call(chunks.array.rechunk((300, 6)) if rechunked else chunks.array)
        assert chunks.made == 0
        dask.compute(*lazy, scheduler="sync")
    assert chunks.made >= 60
    assert chunks.most <= 4


def check_several_passes(data):
    rows = data.compute()
    for queries in rows[:9], data[:9], data[3]:
        expected = knncore.search(rows, *dask.compute(queries), 3, metric="seuclidean")
        assert_same_neighbors(computed(search(data, queries, 3, metric="seuclidean")), expected)
    expected = np.histogramdd(rows[:, :2], 3, weights=rows[:, 2])[0]
    for sample in data[:, :2], [data[:, 0], data[:, 1]]:
        assert_allclose(histogramdd(sample, 3, weights=data[:, 2])[0].compute(), expected, 0, 1e-9)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x - x.mean(0),
        lambda x: da.concatenate([x[::-3], x.cumsum(0)]).rechunk((150, 2)),
        lambda x: x.map_overlap(lambda c: np.roll(c, 1, 0), {0: 1}, boundary="reflect"),
        lambda x: x.map_blocks(lambda c, by: c * by[0], by=[dask.delayed(abs)(-2)], dtype=float),
    ],
)
@pytest.mark.parametrize("fused", [None, False])
@pytest.mark.parametrize("annotations", [{}, {"retries": 1}])
def test_several_passes_over_any_graph(make, fused, annotations):
    with dask.config.set({"optimization.fuse.active": fused}), dask.annotate(**annotations):
        check_several_passes(make(da.from_array(ROWS, (150, 6))))


def test_query_planning():
    program = """
from test_dask import *
data = da.from_array(ROWS, (40, 4))
assert hasattr(data, "expr")
check_several_passes(data - data.mean(0))
test_strings("bat")
test_histograms_are_numpys("float32", {"bins": [3, [-1, 0, 9]], "density": True})
test_weights_that_are_no_dask_array(list)
"""
    paths = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    settings = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True", "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", program], env=settings, check=True)


def test_every_pass_keeps_annotations(tmp_path):
    def fail_every_other_time(chunk, block_id):
        with open(tmp_path / str(block_id), "ab") as attempts:
            if attempts.write(b".") and attempts.tell() % 2:
                raise OSError("Try again.")
        return chunk

    with dask.annotate(retries=1):
        data = da.from_array(ROWS, (200, 6)).map_blocks(fail_every_other_time, meta=ROWS[:0])
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        dask.config.set({"optimization.fuse.active": False}),  # Fusing drops annotations.
        LocalCluster(n_workers=1, **options) as cluster,
        Client(cluster),
    ):
        found = computed(search(data, ROWS[:9], 5, metric="seuclidean"))
        counts = histogramdd(data, 2)[0].compute()
    assert_same_neighbors(found, knncore.search(ROWS, ROWS[:9], 5, metric="seuclidean"))
    assert_array_equal(counts, np.histogramdd(ROWS, 2)[0])


def test_labels_are_not_taken_for_dasks_attributes():
    queries = pd.DataFrame(ROWS[:3, :2], columns=["dask", "to_dask_array"])
    found = search(da.from_array(ROWS[:, :2], (150, 2)), queries, 3)
    assert_same_neighbors(computed(found), knncore.search(ROWS[:, :2], queries, 3))
    counts, _ = histogramdd(da.arange(2), 2, weights=pd.Series([3, 4], ["dask", "other"]))
    assert counts.compute().tolist() == [3, 4]


def test_errors_name_the_chunk_and_the_remedy():
    broken = ROWS.copy()
    broken[205, 1] = np.nan
    data = da.from_array(broken, (100, 6))
    with pytest.raises(ValueError, match=r"data\[200:300\] has NaN in row 5, column 1"):
        computed(search(data, ROWS[:2], 1))
    with pytest.raises(ValueError, match="sample has NaN in row 205, column 1"):
        histogramdd(data, 2)[0].compute()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        search(data[data[:, 0] > 0], ROWS, 1)
    with pytest.raises(ValueError, match=r"data\[0:400\] proves to have 399"):
        computed(search(da.from_array(ROWS).map_blocks(lambda x: x[1:]), ROWS[:2], 1))
    with pytest.raises(ValueError, match="has 2 columns"):
        search(data, ROWS[:, :2], 1)
    with pytest.raises(TypeError, match="from sparse rows"):
        search(data.map_blocks(scipy.sparse.csr_array), ROWS, 1, metric="seuclidean")
    with pytest.raises(ValueError, match="k is 401"):
        search(data, ROWS, 401)
    with pytest.raises(TypeError, match="from_array"):
        search(ROWS, ROWS, 1)
    with pytest.raises(ValueError, match=r"data\[:0\] has shape \(0,\).*reshape\(data, "):
        search(data[:, 0], [[1]], 1)


def test_histograms_round_no_integer_and_say_where_a_value_is_masked():
    times = da.from_array(np.array([0, 1, 2**53 + 3]), 2)
    with pytest.raises(ValueError, match=r"sample\[1\]\[2:3\] has 9007199254740995 at position 0"):
        histogramdd([da.ones(3), times], 2)[0].compute()
    masked = np.ma.masked_equal(np.arange(20.0), 18)
    with pytest.raises(ValueError, match=r"sample\[16:20\] has a masked value at position 2"):
        histogramdd(da.from_array(masked, 4), 2)[0].compute()
    for weights, place in [(da.from_array(masked, 4), r"\[16:20\].* 2"), (masked, ".* 18")]:
        with pytest.raises(ValueError, match=f"weights{place}"):
            histogramdd(da.arange(20, chunks=5), 2, weights=weights)[0].compute()


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_weights_that_are_no_dask_array(form):
    counts, _ = histogramdd(da.arange(4, chunks=3), 2, weights=form([1, 2, 3, 4]))
    assert counts.compute().tolist() == [3, 7]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize(
    "options", [{}, {"bins": [3, [-1, 0, 9]], "density": True}, {"range": [(0, 5), None]}]
)
def test_histograms_are_numpys(dtype, options):
    points = (np.random.default_rng(0).standard_normal((500, 2)) * 9).astype(dtype)
    expected, expected_edges = np.histogramdd(points, **options)
    for sample in da.from_array(points, (37, 1)), [da.from_array(c, 99) for c in points.T]:
        lazy = histogramdd(sample, **options)
        counts, edges = dask.compute(*lazy)
        assert_array_equal(counts, expected)
        for promised, found, wanted in zip(lazy[1], edges, expected_edges, strict=True):
            assert_array_equal(found, wanted, strict=True)
            assert promised.dtype == wanted.dtype


def test_weighted_histograms():
    counts, _ = histogramdd(da.from_array(ROWS[:, :2], 70), weights=da.from_array(ROWS[:, 2], 33))
    assert_allclose(counts.compute(), np.histogramdd(ROWS[:, :2], weights=ROWS[:, 2])[0])


def test_later_changes_to_the_arguments_do_nothing():
    edges, queries = np.array([0, 0.5, 1]), ROWS[:2].copy()
    counts, _ = histogramdd(da.from_array(ROWS[:, 0]), [edges])
    found = search(da.from_array(ROWS), queries, 1)
    edges[1] = queries[:] = 0
    assert_array_equal(counts.compute(), np.histogram(ROWS[:, 0], [0, 0.5, 1])[0])
    assert found.ids.compute().tolist() == [[0], [1]]


def test_a_cluster_that_loses_a_worker(tmp_path):
    def kill_once(chunk, block_id):
        time.sleep(0.01)
        if block_id[0] == 9 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(9)
        return chunk

    plain = da.from_array(ROWS, (20, 6))
    options = {"threads_per_worker": 1, "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        deadly = plain.map_blocks(kill_once, meta=ROWS[:0])
        found = computed(search(deadly, da.from_array(ROWS, (150, 6)), 5))
        assert (tmp_path / "killed").exists()
        assert_same_neighbors(found, knncore.search(ROWS, ROWS, 5))
        expected = knncore.search(ROWS, ROWS[:9], 5, metric="seuclidean")
        by_column = da.from_array(ROWS, (400, 1))
        zero = client.scatter(0.0)
        for data in (
            plain.persist(),
            plain.persist()[::-1][::-1].map_blocks(np.add, zero, dtype=float),
            by_column,
            by_column.rechunk((100, 6), method="p2p"),
        ):
            assert_same_neighbors(
                computed(search(data, data[:9], 5, metric="seuclidean")), expected
            )
            assert_array_equal(histogramdd(data, 2)[0].compute(), np.histogramdd(ROWS, 2)[0])
