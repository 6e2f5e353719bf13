"""The values of the measures of numeric rows, and the bounds of those that have one."""

from decimal import Decimal, getcontext
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel, nan_euclidean_distances

import hostile
from bounds import build, check_every_pair
from knncore import Index, KNNRegressor, Metric, pairwise, search
from reference import assert_same_bits, assert_same_neighbors, ordered_sum, sorted_pairwise
from samples import BOOLEAN, SPARSE

NAN = np.nan
SCREENED = ["correlation", "seuclidean", "mahalanobis", "hellinger", "angular"]


def roots(x):
    return np.sqrt(x / x.sum(axis=1, keepdims=True))


ORACLES = {
    **{
        name: lambda a, b, name=name: cdist(a, b, name)
        for name in ["braycurtis", "canberra", "correlation", "hamming"]
    },
    # SciPy leaves proportional rows at NaN, or at the root of its rounding error.
    "jensenshannon": lambda a, b: np.nan_to_num(cdist(a, b, "jensenshannon")),
    "seuclidean": lambda a, b: cdist(a, b, "seuclidean", V=b.var(axis=0, ddof=1)),
    "mahalanobis": lambda a, b: cdist(a, b, "mahalanobis", VI=np.linalg.inv(np.cov(b.T))),
    "angular": lambda a, b: np.arccos(1 - cdist(a, b, "cosine")) / np.pi,
    "binary": lambda a, b: cdist(a, b, "hamming") > 0,
    "hellinger": lambda a, b: cdist(roots(a), roots(b)) / np.sqrt(2),
    "chi2": lambda a, b: -additive_chi2_kernel(a, b),
    "normalized_sqeuclidean": lambda a, b: (
        (a[:, None] - b).var(axis=2) / 2 / (a.var(axis=1)[:, None] + b.var(axis=1))
    ),
}


@pytest.mark.parametrize("name", ORACLES)
@given(width=st.integers(3, 45), n=st.sampled_from([1, 13]), seed=st.integers(0, 999))
def test_values_agree_with_the_oracle(isa, name, width, n, seed):
    rng = np.random.default_rng(seed)
    points = rng.exponential(size=(90 + n, width)) * (rng.random((90 + n, width)) < 0.7)
    points[:, 0] += 1 + rng.random(90 + n)
    if name not in ("jensenshannon", "hellinger", "chi2"):
        points *= rng.choice([-1, 1], points.shape)
    a, b = points[:n], points[n:]
    assert_allclose(
        pairwise(a, b, metric=name),
        ORACLES[name](a, b),
        rtol=1e-9,
        atol=1e-7 * (name in ("angular", "jensenshannon")) + 1e-14,
    )


def test_sums_keep_the_order_of_the_contract(isa):
    u, v = np.broadcast_arrays(*np.random.default_rng(0).standard_normal((2, 9, 29)))
    for name, expected in {
        "braycurtis": ordered_sum(abs(u - v)) / ordered_sum(abs(u + v)),
        "canberra": ordered_sum(abs(u - v) / (abs(u) + abs(v))),
    }.items():
        assert_same_bits(pairwise(u, v, metric=name).diagonal(), expected)


@pytest.mark.parametrize(
    ("name", "u", "v", "expected"),
    [
        ("braycurtis", [0, 0], [0, 0], 0),
        ("braycurtis", [1, -2], [-1, 2], np.inf),
        ("canberra", [0, 1], [0, 3], 0.5),
        ("correlation", [0.1] * 3, [0.7] * 3, 0),
        ("correlation", [0.1] * 3, [1, 2, 4], 1),
        ("correlation", [1e-200, 2e-200], [3e200, 1e200], 2),
        ("normalized_sqeuclidean", [0.1] * 3, [0.7] * 3, 0),
        ("normalized_sqeuclidean", [0.1] * 3, [1, 2, 4], 0.5),
        ("normalized_sqeuclidean", [1e200, -1e200], [-1e200, 1e200], 1),
        ("normalized_sqeuclidean", [1e-200, -1e-200], [0, 0], 0.5),
        ("binary", [-0.0, 1], [0.0, 1], 0),
        ("angular", [0, 0], [0, 0], 0),
        ("angular", [0, 0], [1, 2], 0.5),
        ("hellinger", [0, 0], [0, 0], 0),
        ("hellinger", [0, 0], [1, 2], 1),
        ("jensenshannon", [0, 0], [0, 0], 0),
        ("jensenshannon", [0, 0], [1, 2], np.sqrt(np.log(2))),
        ("jensenshannon", [3, 0], [0, 2], np.sqrt(np.log(2))),
        ("chi2", [0, 2.0**900], [0, 3 * 2.0**900], 2.0**900),
        ("nan_euclidean", [NAN, 1], [2, NAN], np.inf),
        ("nan_euclidean", [NAN, NAN], [NAN, NAN], 0),
        ("nan_euclidean", [NAN, NAN], [NAN, 1], np.inf),
        ("nan_euclidean", [NAN, 0, NAN, NAN], [1, 2.0**-700, 1, 1], 2.0**-699),
        (Metric("seuclidean", V=[0, 4]), [9, 0], [0, 2.0**800], 2.0**799),
        (Metric("mahalanobis", VI=[[4]]), [0], [2.0**-800], 2.0**-799),
        (Metric("mahalanobis", VI=[[4]]), [0], [2.0**800], 2.0**801),
        (Metric("mahalanobis", VI=[[0]]), [0], [1], 0),
    ],
)
def test_edge_cases(isa, name, u, v, expected):
    for n in (1, 9):
        assert_array_equal(pairwise([u] * n, [v] * n, metric=name), np.full((n, n), expected))


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("kind", [hostile.offset, hostile.mixed_scales, hostile.huge, hostile.tiny])
def test_identical_rows_are_at_exactly_zero(isa, name, kind):
    rows = np.abs(kind(np.random.default_rng(1), 40, 21))
    assert_same_bits(pairwise(rows, metric=name).diagonal(), np.zeros(40))


@given(x=st.floats(5e-324, 1e200), p=st.floats(0.3, 30))
def test_our_own_power_is_accurate(isa, x, p):
    getcontext().prec = 40
    exact = float((Decimal(x) ** Decimal(p) + Decimal(x / 3) ** Decimal(p)) ** (1 / Decimal(p)))
    found = Metric("minkowski", p=p)([0, 0], [x, x / 3])
    assert found == pytest.approx(exact, rel=2e-16 * (20 + abs(np.log(x))), abs=1e-322)


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_close_distributions_keep_their_digits(isa, gap):
    getcontext().prec = 60
    p, q = [0.25, 0.75], [0.25 + 2.0 ** round(np.log2(gap)), 0.75 - 2.0 ** round(np.log2(gap))]
    pairs = [(Decimal(x), Decimal(y)) for x, y in zip(p + q, q + p, strict=True)]
    exact = (sum(x * (2 * x / (x + y)).ln() for x, y in pairs) / 2).sqrt()
    assert Metric("js")(p, q) == pytest.approx(float(exact), rel=1e-15 / gap)


def test_rows_with_gaps_agree_with_scikit_learn(isa):
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((60, 19)) < 0.3, NAN, rng.standard_normal((60, 19)))
    found = pairwise(rows[:20], rows[20:], metric="nan_euclidean")
    assert_allclose(found, nan_euclidean_distances(rows[:20], rows[20:]), rtol=1e-12)
    model = KNNRegressor(1, metric="nan_euclidean", normalize="range").fit(rows, np.arange(60))
    assert_array_equal(model.predict(rows), np.arange(60))


def test_mahalanobis_takes_differences_first():
    far = [1.7e9 + 0.25, 1.7e9], [1.7e9, 1.7e9 + 0.5]
    matrix = [[2.0, 0.3], [0.3, 1.1]]
    gaps = Fraction(1, 4), Fraction(-1, 2)
    exact = sum(gaps[i] * Fraction(matrix[i][j]) * gaps[j] for i in (0, 1) for j in (0, 1))
    assert Metric("mahalanobis", VI=matrix)(*far) == pytest.approx(float(exact) ** 0.5, rel=1e-15)


def test_a_singular_covariance_gets_its_pseudo_inverse_whatever_the_units():
    rng = np.random.default_rng(0)
    rows, queries = rng.standard_normal((50, 3)) @ rng.standard_normal((3, 6)), rng.random((4, 6))
    rows[:, 2] = 0.1
    expected = cdist(queries, rows, "mahalanobis", VI=np.linalg.pinv(np.cov(rows.T), 1e-12))
    assert_allclose(pairwise(queries, rows, metric="mahalanobis"), expected, rtol=1e-9)
    rows = rng.standard_normal((50, 6))
    rescaled = pairwise(rows * np.logspace(-30, 30, 6), metric="mahalanobis")
    assert_allclose(rescaled, pairwise(rows, metric="mahalanobis"), rtol=1e-12)


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
def test_learned_parameters_are_frozen_and_follow_the_columns(name):
    frame = pd.DataFrame(np.random.default_rng(0).random((20, 2)) * [1, 100], columns=["a", "b"])
    index = Index(frame, name)
    index.add([[1e6, 0]])
    assert index.metric == Metric(name).fit(frame) == index.metric.fit(frame * 2)
    swapped = frame[["b", "a"]]
    assert_same_bits(pairwise(swapped, metric=index.metric), pairwise(frame, metric=name))
    for refused in (lambda: Index(np.empty((0, 2)), name), lambda: Metric(name)([0], [1])):
        with pytest.raises(ValueError, match=r"metric\.fit"):
            refused()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Metric("mahalanobis", VI=[[1, 2], [2, 1]]), "not positive semidefinite"),
        (lambda: Metric("mahalanobis", VI=[[-1]]), "not positive semidefinite"),
        (lambda: Metric("seuclidean", V=[1, -1]), "V has -1"),
        (lambda: pairwise([[1, 2]], metric=Metric("mahalanobis", VI=[[1]])), "2 columns"),
        (lambda: pairwise([[1, 2], [1, -2]], metric="chi2"), "row 1, column 1.*negative"),
        (lambda: pairwise([[1, NAN], [1, np.inf]], metric="nan_euclidean"), "inf in row 1"),
        (lambda: pairwise([[0], [1e-200]], metric="seuclidean"), "underflows"),
    ],
)
def test_what_defines_no_distance_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("kind", hostile.KINDS)
@pytest.mark.parametrize("name", SCREENED)
@pytest.mark.parametrize("width", [2, 35])
def test_changed_coordinates_keep_the_screen_and_the_tree_exact(isa, kind, name, width):
    rows, queries = hostile.rows_and_queries(kind, 400, width, 9)
    if name == "hellinger":
        rows, queries = np.abs(rows), np.abs(queries)
    metric = Metric(name).fit(rows)
    check_every_pair(build(rows, metric, 7 * (width > 7)), rows, queries[-4:], metric)
    expected = sorted_pairwise(rows, queries, 6, metric)
    for algorithm in ("screen", "kdtree"):
        assert_same_neighbors(
            search(rows, queries, 6, metric=metric, algorithm=algorithm), expected
        )


@pytest.mark.parametrize("name", SCREENED)
def test_their_bound_is_close_and_is_chosen(name):
    rows = np.random.default_rng(0).exponential(size=(20_000, 48)) * np.arange(1, 49)
    index = Index(rows, name)
    reports = check_every_pair(
        build(rows[1:500], index.metric), rows[1:500], rows[:1], index.metric
    )
    assert np.median(reports["code"] / reports["reach"]) > 0.9
    assert index.algorithm == "screen"


SPARSE_METRICS = [
    *map(Metric, f"{SPARSE} {BOOLEAN}".split()),
    Metric("minkowski", p=1.5),
    Metric("minkowski", p=3, w=np.arange(43)),
    Metric("minkowski", p=np.inf, w=np.arange(43) % 2),
    Metric("seuclidean", V=np.arange(43)),
]


@pytest.mark.parametrize("metric", SPARSE_METRICS, ids=lambda metric: metric.name)
@pytest.mark.parametrize("scale", [1, 1e-135, 1e135])
def test_sparse_rows_give_the_bits_of_dense_ones(isa, metric, scale):
    rng = np.random.default_rng(0)
    dense = rng.integers(1, 5, (230, 43)) / 3 * (rng.random((230, 43)) < rng.random((230, 1)) ** 3)
    dense[100:] += dense[:130] * 1e8 * (rng.random((130, 1)) < 0.5)
    dense = np.minimum(dense, 1e4) * scale if scale > 1 else dense * scale
    if metric.name not in ("chi2", "hellinger", "jensenshannon"):
        dense *= rng.choice([-1, 1], 43)
    rows = scipy.sparse.csr_array(dense)
    assert_same_bits(
        pairwise(rows[:11], rows, metric=metric), pairwise(dense[:11], dense, metric=metric)
    )
    expected = sorted_pairwise(dense, dense[95:106], 4, metric)
    assert_same_neighbors(search(rows, dense[95:106], 4, metric=metric), expected)
    assert_same_neighbors(search(dense, rows[95:106], 4, metric=metric), expected)


def test_sparse_rows_are_never_made_dense(tmp_path):
    width = 2**45
    rows = scipy.sparse.csr_array(([3, 4, 1], [5, width - 1, 5], [0, 2, 2, 3]), shape=(3, width))
    Index(rows, Metric("minkowski", p=3)).save(tmp_path / "wide")
    assert Index.load(tmp_path / "wide").query(rows[[1]], 3).ids.tolist() == [[1, 2, 0]]
    assert pairwise(rows)[0, 1] == 5


@pytest.mark.parametrize("form", ["coo", "csc", "csr", "lil", "dok"])
def test_sparse_rows_in_any_form_are_left_as_they_were(form):
    given = scipy.sparse.coo_matrix(([1, 2, 0, 4], ([0, 0, 1, 1], [2, 2, 0, 1]))).asformat(form)
    stored = given.nnz
    assert pairwise(given)[0, 1] == 5
    assert given.nnz == stored


def test_bad_sparse_rows():
    rows = scipy.sparse.csr_array([[0, 1.0], [NAN, 0]])
    for name in ("euclidean", "jaccard"):
        with pytest.raises(ValueError, match="NaN in row 1, column 0"):
            Index(rows, name)
    for metric in ("correlation", "seuclidean", Metric("euclidean", period=3)):
        with pytest.raises(TypeError, match="toarray"):
            Index(rows[[0, 0]], metric)
    with pytest.raises(ValueError, match="3 columns, but must have 2"):
        Index(rows[[0]]).query(scipy.sparse.eye(3), 1)
