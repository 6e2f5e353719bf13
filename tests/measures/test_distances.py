import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import hostile
from knncore import Metric, paired, pairwise
from reference import METRICS, assert_same_bits, one_distance

EXACT = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "inner_product"]
DTYPES = [np.float64, np.float32, np.uint8]


def random_rows(rng, n, d, dtype):
    if dtype is np.uint8:
        return rng.integers(0, 256, (n, d)).astype(dtype)
    return (rng.standard_normal((n, d)) * 10.0 ** rng.integers(-3, 4, (n, d))).astype(dtype)


@pytest.mark.parametrize("name", EXACT)
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 70), st.integers(1, 41)),
    dtypes=st.tuples(st.sampled_from(DTYPES), st.sampled_from(DTYPES)),
    seed=st.integers(0, 1000),
)
def test_pairwise_has_the_bits_of_the_definition(isa, name, shape, dtypes, seed):
    rng = np.random.default_rng(seed)
    a, b = (random_rows(rng, n, shape[2], t) for n, t in zip(shape[:2], dtypes, strict=True))
    assert_same_bits(pairwise(a, b, metric=name), one_distance(name, a, b))


@pytest.mark.parametrize("metric", METRICS, ids=repr)
@pytest.mark.parametrize("width", [1, 7, 64, 131, 4100])
def test_every_route_gives_the_same_bits(isa, metric, width):
    rng = np.random.default_rng(width)
    a, b = random_rows(rng, 13, width, np.float32), random_rows(rng, 70, width, np.float32)
    expected = pairwise(a.astype(float), b.astype(float), metric=metric, threads=1)
    assert_same_bits(pairwise(a, b, metric=metric, threads=3), expected)
    assert_same_bits(pairwise(b, a, metric=metric).T, expected)
    assert_same_bits(np.array([pairwise(row, b, metric=metric) for row in a]), expected)
    assert_same_bits(paired(a, b[:13], metric=metric), expected.diagonal())
    assert metric(a[2], b[5]) == expected[2, 5]


@pytest.mark.parametrize("metric", METRICS, ids=repr)
@pytest.mark.parametrize("kind", hostile.KINDS[:10])
def test_pairwise_agrees_with_scipy(isa, metric, kind):
    b, a = hostile.rows_and_queries(kind, 50, 37, 12)
    a = a[a.any(axis=1)]
    found = pairwise(a, b, metric=metric)
    if metric.name == "inner_product":
        norms = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
        assert (np.abs(found - a @ b.T) <= 1e-13 * norms).all()
    elif metric.name == "cosine":
        assert_allclose(found, cdist(a, b, "cosine"), rtol=0, atol=1e-13)
    else:
        name = metric.name.replace("manhattan", "cityblock")
        params = {key: value for key, value in metric.params.items() if value}
        assert_allclose(found, cdist(a, b, name, **params), rtol=1e-13)


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, 4, 7.5, np.inf])
@pytest.mark.parametrize("n_queries", [1, 9])
def test_weighted_minkowski_agrees_with_scipy(isa, p, n_queries):
    rng = np.random.default_rng(0)
    a, b, w = rng.random((n_queries, 11)), rng.random((20, 11)), rng.random(11)
    w[3] = 0
    expected = cdist(a, b, "minkowski", p=p, w=w)
    a[:, 3] = 1e200  # A column without weight counts for nothing, whatever it holds.
    assert_allclose(pairwise(a, b, metric=Metric("minkowski", p=p, w=w)), expected, rtol=1e-13)


@pytest.mark.parametrize(("p", "name"), [(1, "manhattan"), (2, "euclidean"), (np.inf, "chebyshev")])
def test_minkowski_is_its_special_cases(p, name):
    rows = np.random.default_rng(0).random((9, 19))
    assert_same_bits(pairwise(rows, metric=Metric("minkowski", p=p)), pairwise(rows, metric=name))


@pytest.mark.parametrize("metric", [m for m in METRICS if not m.larger_is_nearer], ids=repr)
@pytest.mark.parametrize("kind", hostile.KINDS)
def test_identical_rows_are_at_exactly_zero(isa, metric, kind):
    rows = kind(np.random.default_rng(1), 20, 21)
    assert_same_bits(pairwise(rows, metric=metric).diagonal(), np.zeros(20))


@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1e-160, 1e-91, 1e160, 1e200, 1e280])
@pytest.mark.parametrize("n_queries", [1, 9])
def test_squares_that_overflow_or_underflow_give_the_right_value(isa, scale, n_queries):
    rows = np.array([[3.0, 4, 0], [0, 0, 0], [4, 3, 0]]) * scale
    queries = np.tile(rows[:1], (n_queries, 1))
    rtol = 1e-14 if scale > 1e-300 else 1e-3
    expected = {
        Metric("euclidean"): [0, 5 * scale, math.sqrt(2) * scale],
        Metric("minkowski", p=3): [0, 91 ** (1 / 3) * scale, 2 ** (1 / 3) * scale],
        Metric("cosine"): [0, 1, 0.04],
    }
    for metric, distances in expected.items():
        assert_allclose(pairwise(queries, rows, metric=metric)[-1], distances, rtol=10 * rtol)


@pytest.mark.parametrize("p", [50, 400, 5000])
def test_large_exponents_do_not_overflow(isa, p):
    for row in ([300.0, 299.0], [0.003, 0.00299]):
        exact = sum(Decimal(x) ** p for x in row) ** (1 / Decimal(p))
        assert Metric("minkowski", p=p)([0, 0], row) == pytest.approx(float(exact), rel=1e-13)


@pytest.mark.parametrize(
    ("metric", "value", "problem"),
    [
        ("sqeuclidean", 3e200, "overflow"),
        ("sqeuclidean", 3e-200, "underflow"),
        ("inner_product", 3e200, "overflow"),
        ("inner_product", 3e-200, "underflow"),
        ("euclidean", 1.7e308, "overflow"),
        ("manhattan", -1.7e308, "overflow"),
        (Metric("minkowski", p=0.0005), 1.0, "overflow"),
    ],
)
def test_results_that_float64_cannot_hold_are_refused(metric, value, problem):
    with pytest.raises(ValueError, match=f"b has .* row 1, column 1, .*{problem}"):
        pairwise([[0, 0]], [[0, 0], [0, value]], metric=metric)


def test_a_tiny_value_in_an_ordinary_row_is_fine():
    assert Metric("inner_product")([1e-300, 2], [1, 3]) == 6


def test_out_is_filled_whatever_its_layout(tmp_path):
    rows = np.random.default_rng(0).random((6, 6))
    expected = pairwise(rows)
    mapped = np.memmap(tmp_path / "out", float, "w+", shape=(6, 6))
    for out in (
        np.empty((6, 6)),
        np.empty((6, 6), order="F"),
        np.empty((6, 6), ">f8"),
        mapped,
        rows,
    ):
        assert pairwise(rows, out=out) is out
        assert_array_equal(out, expected)


def test_a_bad_out_is_refused():
    with pytest.raises(TypeError, match="float32"):
        pairwise([[1]], out=np.empty((1, 1), np.float32))
    with pytest.raises(ValueError, match=r"shape \(2, 1\)"):
        pairwise([[1]], out=np.empty((2, 1)))
    with pytest.raises(ValueError, match="read-only"):
        pairwise([[1]], out=np.broadcast_to(0.0, (1, 1)))


def test_large_matrices_are_split_without_gaps():
    rng = np.random.default_rng(0)
    for n_a, n_b in [(700, 1500), (1, 300_000), (40_000, 3)]:
        a, b = rng.random((n_a, 9)), rng.random((n_b, 9))
        assert_allclose(pairwise(a, b, threads=3), cdist(a, b), rtol=1e-14)
    a, b = rng.random((2, 50_000, 9))
    assert_allclose(paired(a, b, threads=3), np.linalg.norm(a - b, axis=1), rtol=1e-14)


def test_paired_needs_equally_many_rows():
    with pytest.raises(ValueError, match="a has 2 rows and b has 1"):
        paired([[1], [2]], [[1]])
