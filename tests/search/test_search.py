"""One answer: every way of searching equals the stable argsort of `pairwise`."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

import hostile
from knncore import Index, Metric, pairwise, search
from reference import (
    ALGORITHMS,
    METRICS,
    assert_same_bits,
    assert_same_neighbors,
    served,
    serves,
    sorted_pairwise,
)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(data=st.data(), n=st.integers(1, 150), d=st.integers(1, 20), metric=st.sampled_from(METRICS))
def test_small_whole_numbers(isa, algorithm, data, n, d, metric):
    assume(serves(algorithm, metric))
    points = data.draw(arrays(np.float64, (n + 9, d), elements=st.integers(-3, 3)))
    rows, queries, k = points[:n], points[n:], data.draw(st.integers(1, n))
    found = search(rows, queries, k, metric=metric, algorithm=algorithm)
    assert_same_neighbors(found, sorted_pairwise(rows, queries, k, metric))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@given(data=st.data(), n=st.integers(1, 90), d=st.integers(1, 10))
def test_floats_of_any_magnitude(isa, algorithm, metric, data, n, d):
    points = data.draw(arrays(np.float64, (n + 3, d), elements=st.floats(-1e290, 1e290)))
    rows, queries, k = points[:n], points[n:], data.draw(st.integers(1, min(n, 4)))
    found = search(rows, queries, k, metric=metric, algorithm=algorithm)
    assert_same_neighbors(found, sorted_pairwise(rows, queries, k, metric))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(
    kind=st.sampled_from(hostile.KINDS),
    metric=st.sampled_from(METRICS[:7]),
    shape=st.tuples(st.integers(200, 5000), st.integers(1, 200), st.integers(1, 60)),
    k=st.sampled_from([1, 2, 10, 24, 25, 100]),
    threads=st.integers(1, 5),
    seed=st.integers(0, 1000),
)
def test_hostile_data_of_any_shape(isa, algorithm, kind, metric, shape, k, threads, seed):
    assume(serves(algorithm, metric))
    rows, queries = hostile.rows_and_queries(kind, *shape, seed)
    ids = 3 * np.random.default_rng(seed).permutation(len(rows))
    found = Index(rows, metric, algorithm=algorithm, ids=ids).query(queries, k, threads=threads)
    assert_same_neighbors(found, sorted_pairwise(rows, queries, k, metric, ids))


@pytest.mark.parametrize("kind", hostile.KINDS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "inner_product"])
def test_threads_and_batches_change_nothing(isa, kind, metric):
    rows, queries = hostile.rows_and_queries(kind, 9000, 40, 130)
    expected = sorted_pairwise(rows, queries, 7, metric)
    for algorithm in (name for name in ALGORITHMS[:-1] if serves(name, metric)):
        index = Index(rows, metric, algorithm=algorithm)
        for threads, batch in [(1, 130), (3, 130), (2, 1), (4, 17)]:
            found = index.query(queries[-batch:], 7, threads=threads)
            assert_same_neighbors(found, [part[-batch:] for part in expected])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("k", [1, 30, 1000])
def test_few_queries_share_the_rows_among_threads(isa, algorithm, k):
    rows, queries = hostile.rows_and_queries(hostile.lattice, 150_000, 9, 24)
    found = search(rows, queries, k, algorithm=algorithm, threads=4)
    assert_same_neighbors(found, sorted_pairwise(rows, queries, k))


@pytest.mark.parametrize(("algorithm", "metric"), served(["euclidean", "inner_product"]))
@pytest.mark.parametrize("k", [1, 10, 100])
def test_among_thousands_of_ties_the_lowest_ids_win(isa, algorithm, metric, k):
    rng = np.random.default_rng(k)
    rows = rng.choice([-1.0, 1.0], (20_000, 16))
    rows[rng.integers(20_000, size=5), 0] = 1 - 2.0**-40  # Just nearer to the centre.
    queries = np.eye(40, 16) * rng.integers(2, size=(40, 1))  # All rows tie, or half of them.
    ids = rng.permutation(20_000)
    index = Index(rows, metric, algorithm=algorithm, ids=ids)
    index.remove(np.arange(3))
    expected = sorted_pairwise(rows[ids >= 3], queries, k, metric, ids[ids >= 3])
    assert_same_neighbors(index.query(queries, k), expected)
    assert_same_neighbors(index.query(queries[-1], k), [part[-1] for part in expected])


@pytest.mark.parametrize(("algorithm", "metric"), served(METRICS[:6]), ids=repr)
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_narrow_rows_give_the_bits_of_their_float64_copy(isa, algorithm, dtype, metric):
    rows, queries = hostile.rows_and_queries(hostile.decaying, 3000, 133, 20)
    rows, queries = np.abs(300 * rows).clip(0, 255).astype(dtype), np.abs(300 * queries)
    index = Index(rows, metric, algorithm=algorithm)
    assert index.rows([0]).dtype == dtype
    expected = sorted_pairwise(rows.astype(float), queries, 5, metric)
    assert_same_neighbors(index.query(queries, 5), expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("k", [2999, 3000])
def test_k_up_to_the_number_of_rows(algorithm, k):
    rows, queries = hostile.rows_and_queries(hostile.lattice, 3000, 5, 9)
    found = search(rows, queries, k, algorithm=algorithm)
    assert_same_neighbors(found, sorted_pairwise(rows, queries, k))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
@pytest.mark.parametrize("lightest", [0, 1e-6, 5])
def test_weighted_minkowski(algorithm, p, lightest):
    rows, queries = hostile.rows_and_queries(hostile.gaussian, 2000, 3, 9)
    metric = Metric("minkowski", p=p, w=[lightest, 7, 9])
    found = search(rows, queries, 1, metric=metric, algorithm=algorithm)
    assert_same_neighbors(found, sorted_pairwise(rows, queries, 1, metric))


def test_very_wide_rows(isa):
    rows, queries = hostile.rows_and_queries(hostile.corners, 70, 65_536, 4)
    for algorithm in ("scan", "screen"):
        found = search(rows, queries, 2, algorithm=algorithm)
        assert_same_neighbors(found, sorted_pairwise(rows, queries, 2))
    with pytest.raises(ValueError, match="at most 65,536"):
        Index(np.ones((2, 65_537)), algorithm="screen")


def test_real_descriptors_agree_with_scikit_learn(isa, shared):
    rows = np.load(shared / "sift5k.npz")["x"]
    distances, _ = NearestNeighbors().fit(rows[200:].astype(float)).kneighbors(rows[:200], 10)
    assert_allclose(Index(rows[200:]).query(rows[:200], 10).distances, distances, rtol=1e-13)


@pytest.mark.parametrize(("algorithm", "metric"), served(["euclidean", "inner_product"]))
@pytest.mark.parametrize("kind", [hostile.duplicates, hostile.decaying])
def test_query_self_leaves_out_only_the_row_itself(algorithm, metric, kind):
    rows = kind(np.random.default_rng(0), 1500, 6)
    ids = 2 * np.random.default_rng(1).permutation(1500)
    index = Index(rows, metric, algorithm=algorithm, ids=ids)
    assert_array_equal(index.ids, np.sort(ids))
    by_id = index.rows(index.ids)
    distances, nearest = sorted_pairwise(rows, by_id, 1500, metric, ids)
    others = nearest != index.ids[:, None]
    expected = [part[others].reshape(1500, -1)[:, :4] for part in (distances, nearest)]
    assert_same_neighbors(index.query_self(4), expected)
    assert_same_neighbors(index.query_self(4, of=[10, 0, 10]), [e[[5, 0, 5]] for e in expected])
    assert_same_neighbors(index.query_self(4, of=10), [e[5] for e in expected])

    found = index.query_self(5, include_self=True)
    assert_array_equal(found.ids, np.column_stack([index.ids, expected[1]]))
    assert_same_bits(found.distances[:, 0], pairwise(by_id, metric=metric).diagonal())
    assert_array_equal(index.query_self(1, include_self=True).ids[:, 0], index.ids)


def test_query_self_has_one_row_fewer_to_offer():
    with pytest.raises(ValueError, match="other rows is 1"):
        Index([[0], [1]]).query_self(2)
    with pytest.raises(ValueError, match="of has 7, which is not an id"):
        Index([[0], [1]]).query_self(1, of=[0, 7])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
@pytest.mark.parametrize(("width", "dtype"), [(64, np.float64), (200, np.float32)])
def test_rows_with_structure_get_a_cascade_and_the_same_answer(isa, metric, width, dtype):
    rows, queries = hostile.rows_and_queries(hostile.low_rank, 30_000, width, 50)
    rows = (rows + 0.01 * hostile.gaussian(np.random.default_rng(1), *rows.shape)).astype(dtype)
    index = Index(rows, metric, algorithm="screen")
    if metric == "euclidean":
        assert 0 < index._store.latest.segments[0].structure.n_axes < 32
    index.remove(range(0, 30_000, 10))
    for k in (1, 10, 200):
        expected = sorted_pairwise(rows[index.ids], queries, k, metric, index.ids)
        assert_same_neighbors(index.query(queries, k), expected)
