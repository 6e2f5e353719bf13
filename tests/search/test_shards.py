"""Rows that are cut into shards or chunks give the answer of the whole."""

import ctypes
import subprocess
import sys
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from knncore import Metric, Neighbors, merge, search
from knncore._search import out_of_core
from platforms import posix_only
from reference import assert_same_neighbors
from samples import CASES

INF = np.inf


@given(
    seed=st.integers(0, 999),
    k=st.integers(1, 60),
    cuts=st.lists(st.integers(0, 60), max_size=9),
    metric=st.sampled_from(["euclidean", "inner_product"]),
    overlap=st.sampled_from([0, 9]),
)
def test_merged_shards_are_one_search(seed, k, cuts, metric, overlap):
    rng = np.random.default_rng(seed)
    rows, queries, ids = (
        rng.integers(0, 3, (60, 2)),
        rng.integers(0, 3, (5, 2)),
        rng.permutation(60),
    )
    ends = [0, *sorted(cuts), 60]
    shards = [slice(first, end + overlap) for first, end in pairwise(ends)]
    parts = [
        search(rows[some], queries, min(k, len(rows[some])), metric=metric, ids=ids[some])
        for some in shards
        if len(rows[some])
    ]
    found = merge(iter(parts), k, largest=metric == "inner_product")
    assert_same_neighbors(found, search(rows, queries, k, metric=metric, ids=ids))


def test_merging_on_threads_and_many_copies_of_one_part():
    rows = np.random.default_rng(0).random((4000, 2))
    whole = search(rows, rows, 30)
    assert_same_neighbors(merge([whole] * 40, 30, threads=2), whole)


def test_padding_comes_last_whatever_its_distance():
    parts = [([1, INF, INF], [7, 8, -1]), (np.float32([2, 3e38]), np.int32([5, -1])), ([], [])]
    expected = np.array([1, 2, INF, INF, INF]), np.array([7, 5, 8, -1, -1])
    assert_same_neighbors(merge(parts, 5), expected)
    assert merge([([[3, -INF]], [[0, -1]])], 2, largest=True).distances.tolist() == [[3, -INF]]
    assert merge([([1, 1], [9, 2])], 1).ids == 2
    assert merge([(np.empty((0, 2)), np.empty((0, 2), int))], 3).ids.shape == (0, 3)


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        ([], "at least one part"),
        (Neighbors(np.ones((2, 2)), np.ones((2, 2), int)), "Put a single one in a list"),
        ([([1], [0]), ([[1], [2]], [[1], [2]])], "same queries"),
        ([{"distances": [1], "ids": [0]}], "must be a pair"),
        ([([1, 2], [0])], "both must be"),
        ([([0, 1], [0.5, 1.5])], "ids are integers"),
        ([([1], [-2])], "ids run from"),
        ([([1], [0]), ([np.nan], [1])], r"parts\[1\] has NaN"),
        ([([2, 1], [0, 1])], "largest=True"),
        ([([1], [0]), ([2], [0])], "count across all shards"),
    ],
)
def test_parts_that_cannot_be_merged(parts, text):
    with pytest.raises((ValueError, TypeError), match=text):
        merge(parts, 2)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_what_is_learned_is_accurate_and_ignores_the_order_of_rows(offset):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((3000, 3)) @ rng.random((3, 3)) * [1e-3, 1, 1e30] + offset
    for name in ("seuclidean", "mahalanobis"):
        assert Metric(name).fit(rows) == Metric(name).fit(rng.permutation(rows))
    exact = np.vectorize(Fraction)(rows)
    centred = exact - exact.sum(axis=0) / 3000
    covariance = (centred.T @ centred / 2999).astype(float)
    tolerance = 1e-7 if offset else 1e-15  # The mean is rounded.
    assert_allclose(Metric("seuclidean").fit(rows).params["V"], covariance.diagonal(), tolerance)
    scales = np.outer(*[np.sqrt(covariance.diagonal())] * 2)
    precision = Metric("mahalanobis").fit(rows).params["VI"] * scales
    assert_allclose(precision @ (covariance / scales), np.eye(3), atol=1e4 * tolerance)


def mapped(array, path, mode="r"):
    file = path / f"rows {len(list(path.iterdir()))}.npy"  # An earlier one may still be mapped.
    np.save(file, array)
    return np.load(file, mode)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(out_of_core, "_BYTES_PER_CHUNK", 1000)


@pytest.mark.parametrize("case", [c for c in CASES if isinstance(c.items(2), np.ndarray)], ids=str)
def test_a_mapped_file_is_searched_in_chunks(case, small_chunks, tmp_path):
    rows, queries, ids = case.items(150), case.items(6, seed=1), np.arange(150)[::-1]
    for k, given_ids in [(3, ids), (40, None)]:
        options = {"metric": case.metric, "ids": given_ids}
        found = search(mapped(rows, tmp_path), queries, k, **options)
        assert_same_neighbors(found, search(rows, queries, k, **options))


def test_a_mapped_file_warns_of_places_in_doubt(small_chunks, tmp_path):
    places = mapped(np.random.default_rng(0).random((150, 2)), tmp_path)
    with pytest.warns(UserWarning, match="Columns without names"):
        search(places, {"lon": [0.1], "lat": [0.2]}, 1, metric="haversine")


def test_odd_mappings(small_chunks, tmp_path):
    rows, counts = np.random.default_rng(0).integers(0, 99, (2000, 4)), []
    for odd in rows.astype(">i2"), np.asfortranarray(rows):
        data = mapped(odd, tmp_path)[::-2]
        found = search(data, rows[1], 5, progress=lambda *count: counts.append(count))
        assert_same_neighbors(found, search(rows[::-2], rows[1], 5))
    words = mapped(rows[:, 0].astype(str), tmp_path)
    assert search(words, iter(["7", "x"]), 1, metric="edit").distances.tolist() == [[0], [1]]
    private = mapped(rows / 1, tmp_path, "c")
    private[1999] = -5
    assert_array_equal(search(private, [-5] * 4, 1), [[0], [1999]])
    private[1990, 2] = np.nan
    with pytest.raises(ValueError, match=r"data\[1980:1995\] has NaN in row 10, column 2"):
        search(private, rows[0], 1)
    with pytest.raises(ValueError, match=r"with data\[np.isfinite\(data\)"):
        search(private, rows[0], 1)


def test_a_file_is_not_read_before_the_arguments_are_checked(small_chunks, tmp_path):
    data = mapped(np.full((99, 3), np.nan), tmp_path)
    for text, query, k, options in [
        ("k is 0", [0, 0, 0], 0, {}),
        ("has 2 columns", [0, 0], 1, {}),
        ("algorithm", [0, 0, 0], 1, {"algorithm": "tre"}),
        ("ids", [0, 0, 0], 1, {"ids": [1]}),
    ]:
        with pytest.raises(ValueError, match=text):
            search(data, query, k, metric="mahalanobis", **options)


def test_progress_covers_learning_from_a_file(small_chunks, tmp_path):
    rows, counts = np.random.default_rng(0).random((99, 3)), []
    data = mapped(rows, tmp_path)
    search(data, rows, 1, metric="seuclidean", progress=lambda done, _: counts.append(done))
    assert counts == sorted(counts)
    assert {99 // 4, 99 // 2, 3 * 99 // 4, 99} <= set(counts)


@posix_only
def test_a_file_with_locked_pages(small_chunks, tmp_path):
    data = mapped(np.arange(999.0)[:, None], tmp_path)
    if ctypes.CDLL(None).mlock(ctypes.c_void_p(data.ctypes.data), ctypes.c_size_t(1)):
        pytest.skip("may not lock memory")
    assert search(data, [7], 1).ids == [7]


@pytest.mark.slow
@pytest.mark.limits_memory
@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_a_file_of_four_times_the_memory(tmp_path):
    """More than 2^31 values, of a type that must be converted. Most of the file is a hole."""
    script = """if True:
        import resource, sys, numpy as np, knncore
        rows = np.memmap(sys.argv[1], np.int8, "w+", shape=(2**24 + 9, 128))
        rows[[5, -1]] = [[3], [2]]
        cap = rows.nbytes // 4
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        found = knncore.search(rows, np.full(128, 2), 3, threads=2)
        peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
        print(found.ids.tolist(), 1024 * int(peak.split()[1]) < cap)
    """
    command = ["env", "OPENBLAS_NUM_THREADS=1", sys.executable, "-c", script, tmp_path / "rows"]
    assert subprocess.check_output(command, text=True) == f"[{2**24 + 8}, 5, 0] True\n"
