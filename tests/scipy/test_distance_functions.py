"""cdist, pdist and directed_hausdorff against SciPy's, and against `pairwise`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

from knncore import Metric, pairwise
from knncore import scipy as ours
from knncore.scipy import _distances
from knncore.scipy._measures import _SHARED
from platforms import IS_WINDOWS
from reference import assert_same_bits
from samples import CASES

RNG = np.random.default_rng(0)
A, B, W = RNG.random((30, 5)), RNG.random((9, 5)), RNG.random(5)
BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")


def compare(a, b, metric, **params):
    for name, inputs in [("cdist", (a, b)), ("pdist", (a,))]:
        found, expected = (getattr(m, name)(*inputs, metric, **params) for m in (ours, distance))
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


@pytest.fixture
def without_scipy(monkeypatch):
    monkeypatch.setattr(_distances, "their_cdist", None)
    monkeypatch.setattr(_distances, "their_pdist", None)


@pytest.mark.parametrize("name", _SHARED)
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "uint8"])
def test_knncore_computes_each_of_scipys_names(name, dtype, without_scipy):
    a, b = (np.ceil(x * 99) for x in (A, B))
    if _SHARED[name] in BOOLEAN:
        a, b = (x >= np.minimum(x.max(axis=1, keepdims=True), 50) for x in (a, b))
    compare(a.astype(dtype), np.asfortranarray(b, dtype), name.upper())


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("minkowski", {"p": 0.5}),
        ("minkowski", {"p": 3, "w": W}),
        ("minkowski", {"p": np.inf}),
        ("euclidean", {"w": W}),
        ("cityblock", {"w": W}),
        ("seuclidean", {"V": W}),
        ("mahalanobis", {"VI": np.cov(A.T)}),
        ("mahalanobis", {"VI": None}),
    ],
)
def test_parameters(metric, params, without_scipy):
    compare(A, B, metric, **params)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted({name for name in _SHARED if len(name) > 3}))
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * (np.arange(len(x)) > 1)[:, None],
        lambda x: np.where(np.arange(len(x))[:, None] > 1, x, 3),
        lambda x: np.where(x > 0.95, np.nan, x),
        lambda x: np.where(x > 0.95, np.inf, x),
        lambda x: np.floor(3 * x),
        lambda x: x > 0.8,
        lambda x: x - 0.5,
    ],
    ids=["zero", "constant", "nan", "inf", "whole", "bool", "negative"],
)
def test_odd_rows_get_scipys_values(name, change):
    compare(change(A), change(B), name)


def test_what_only_scipy_has():
    compare(A, B, "cosine", w=W)
    compare(A, B, lambda u, v, unit: abs(u - v).sum() / unit, unit=2)
    compare(A * [0, 1, 1, 1, 1], B * [0, 1, 1, 1, 1], "seuclidean")
    if not IS_WINDOWS:  # There SciPy writes past the end of its result.
        compare(A.astype(np.longdouble), B.astype(np.longdouble), "euclidean")
    compare(*(np.c_[x, x[:, 0] + x[:, 1] + 1e-7 * x[:, 2] ** 2] for x in (A, B)), "mahalanobis")
    compare([[0, 0]], [[1e9, -1e9]], "mahalanobis", VI=[[1, 1], [1, 1 + 1e-15]])
    compare(A[:1], B[:0], "euclidean")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_pdist_is_the_upper_triangle_of_pairwise(isa, case):
    rows = case.items(60 if case.metric.name in ("ctw", "callable") else 600)
    matrix = pairwise(rows, metric=case.metric)
    assert_same_bits(ours.pdist(rows, case.metric), matrix[np.triu_indices(len(matrix), 1)])


@pytest.mark.parametrize(("n", "width"), [(1, 3), (2, 3), (257, 64), (2100, 64), (90, 5000)])
def test_sizes_of_pdist(isa, n, width, without_scipy):
    rows = RNG.random((n, width))
    assert_same_bits(ours.pdist(rows), pairwise(rows)[np.triu_indices(n, 1)])


def test_out(without_scipy):
    out = np.empty((30, 9))
    assert ours.cdist(A, B, out=out) is out
    assert_allclose(out, distance.cdist(A, B))
    rows = A[:11].copy()  # It has as many values as pairs.
    out = rows.reshape(-1)
    assert ours.pdist(rows, out=out) is out
    assert_allclose(out, distance.pdist(A[:11]))


def test_knncores_own_measures():
    assert ours.cdist(["cat"], ["cart", "dog"], "Levenshtein").tolist() == [[1, 3]]
    assert ours.pdist([[1], [9]], "manhattan", period=10).tolist() == [2]
    with pytest.raises(TypeError, match="holds its own"):
        ours.pdist(A, Metric("minkowski"), p=3)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda m: m.cdist(A, B[:, :2]),
        lambda m: m.cdist(A[0], B),
        lambda m: m.cdist(A, B, "nearest"),
        lambda m: m.cdist(A, B, 3),
        lambda m: m.cdist(A, B, p=3),
        lambda m: m.cdist(A, B, out=np.empty((9, 30)).T),
        lambda m: m.pdist(A, out=np.empty(3)),
        lambda m: m.pdist(A, "minkowski", w=-W),
        lambda m: m.pdist(A, "seuclidean", V=W[:2]),
        lambda m: m.pdist(A[:3], "mahalanobis"),
        lambda m: m.directed_hausdorff(A, B[:, :2]),
        lambda m: m.directed_hausdorff(A[0], B[0]),
    ],
)
def test_errors_are_of_the_same_kind(misuse):
    with pytest.raises((ValueError, TypeError, IndexError)) as expected:
        misuse(distance)
    with pytest.raises(expected.type):
        misuse(ours)


@given(
    sizes=st.tuples(*[st.sampled_from([1, 20, 700, 5000])] * 2),
    width=st.sampled_from([1, 3, 40]),
    shift=st.sampled_from([0, 2, 30]),
    seed=st.integers(0, 99),
)
def test_directed_hausdorff(sizes, width, shift, seed):
    rng = np.random.default_rng(seed)
    u, v = (rng.normal(size=(size, width)) for size in sizes)
    found = ours.directed_hausdorff(u + shift, v)
    assert found == pytest.approx(distance.directed_hausdorff(u + shift, v), rel=1e-12)
    u, v = np.round(u + shift), np.round(v)  # Now distances tie.
    matrix = pairwise(u, v)
    i = matrix.min(axis=1).argmax()
    assert_array_equal(ours.directed_hausdorff(u, v), [matrix[i].min(), i, matrix[i].argmin()])


@pytest.mark.parametrize(("u", "message"), [(A[:0], "at least one"), (A * np.nan, "finite")])
def test_hausdorff_distances_that_do_not_exist(u, message):
    with pytest.raises(ValueError, match=message):
        ours.directed_hausdorff(u, B)
