"""Few dimensions: the k-d tree, periodic boxes and the globe."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree
from sklearn.metrics.pairwise import haversine_distances
from sklearn.neighbors import BallTree

import hostile
from knncore import Index, Metric, pairwise, search
from reference import (
    ALGORITHMS,
    METRICS,
    assert_same_bits,
    assert_same_flat,
    assert_same_neighbors,
    filtered,
    serves,
    sorted_pairwise,
)

FAMILY = [
    ("euclidean", {}),
    ("sqeuclidean", {}),
    ("manhattan", {}),
    ("chebyshev", {}),
    ("minkowski", {"p": 3}),
]


def check_at_the_boundary(rows, queries, metric, algorithm, k):
    """A radius that equals a distance is where a bound that is too high would show."""
    index = Index(rows, metric, algorithm=algorithm)
    expected = sorted_pairwise(rows, queries, k, metric)
    assert_same_neighbors(index.query(queries, k), expected)
    radii = expected[0][:, -1]
    assert_same_flat(
        index.query_radius(queries, radii), filtered(rows, queries, metric, limit=radii)
    )


@pytest.mark.parametrize("kind", hostile.KINDS)
@pytest.mark.parametrize("metric", [m for m in METRICS if serves("kdtree", m)], ids=repr)
def test_hostile_data(isa, kind, metric):
    for width, k, dtype in [
        (1, 3, float),
        (2, 12, np.float32),
        (3, 32, float),
        (5, 33, np.float32),
    ]:
        rows, queries = hostile.rows_and_queries(kind, 700, width, 40)
        rows = rows if kind in (hostile.huge, hostile.tiny) else rows.astype(dtype)
        check_at_the_boundary(rows, queries, metric, "kdtree", k)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_agrees_with_scipy(threads, p):
    rows, queries = np.random.default_rng(0).random((2, 150_000, 3))
    found = search(
        rows,
        queries[:3000],
        5,
        metric=Metric("minkowski", p=p),
        algorithm="kdtree",
        threads=threads,
    )
    distances, ids = cKDTree(rows).query(queries[:3000], 5, p=p)
    assert_array_equal(found.ids, ids)
    assert_allclose(found.distances, distances, rtol=1e-14)


def test_duplicates_do_not_make_the_work_quadratic():
    ids = 2**40 * np.random.default_rng(0).permutation(400_000) + 1
    index = Index(np.arange(400_000)[:, None] % 2, ids=ids, algorithm="kdtree")
    lowest = [np.sort(ids[side::2])[:3] for side in (0, 1)]
    found = index.query_self(2).ids[(ids - 1) // 2**40]
    for side in (0, 1):
        ordinary = ~np.isin(ids[side::2], lowest[side])
        assert (found[side::2][ordinary] == lowest[side][:2]).all()
    assert_array_equal(index.count_radius(np.zeros((100_000, 1)), 0.5), 200_000)


def test_float32_is_kept_as_float32():
    rows, sizes = np.random.default_rng(0).random((200_000, 4)), []
    for data in (rows.astype(np.float32), rows):
        tracemalloc.start()
        index = Index(data, algorithm="kdtree")
        sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert index.rows([0]).dtype == data.dtype
    assert sizes[0] < 0.65 * sizes[1]


def test_a_measure_that_it_cannot_serve_is_refused_by_name():
    with pytest.raises(ValueError, match="cannot serve inner_product"):
        Index([[1.0]], "inner_product", algorithm="kdtree")


def test_auto_looks_at_the_data():
    rng = np.random.default_rng(0)
    assert Index(rng.random((50_000, 3))).algorithm == "kdtree"
    assert Index(rng.random((50_000, 24))).algorithm == "screen"
    assert Index(np.sin(rng.random((50_000, 2)) @ rng.random((2, 24)))).algorithm == "kdtree"
    assert Index(rng.random((5, 24))).algorithm == "scan"


@pytest.mark.parametrize(("name", "params"), FAMILY)
@pytest.mark.parametrize("n_queries", [1, 9])
def test_periodic_distances(isa, name, params, n_queries):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-30, 30, (n_queries, 11)), rng.uniform(0, 7, (40, 11))
    period = np.array([7, np.inf, 0.3] * 4)[:11]
    gaps = np.abs(a[:, None] - b) % period
    gaps = np.minimum(gaps, period - gaps).reshape(-1, 11)
    expected = pairwise(np.zeros(11), gaps, metric=Metric(name, **params)).reshape(n_queries, 40)
    assert_same_bits(pairwise(a, b, metric=Metric(name, period=period, **params)), expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(
    family=st.sampled_from(FAMILY),
    period=st.lists(st.sampled_from([None, 1e-3, 1, 2, 7.3, 1e9]), min_size=1, max_size=5),
    kind=st.sampled_from(hostile.KINDS),
    dtype=st.sampled_from([np.float64, np.float32]),
    k=st.sampled_from([1, 7, 40]),
)
def test_periodic_search(isa, algorithm, family, period, kind, dtype, k):
    rows, queries = hostile.rows_and_queries(kind, 900, len(period), 30)
    rows = rows if kind is hostile.huge else rows.astype(dtype)
    check_at_the_boundary(
        rows, queries, Metric(family[0], period=period, **family[1]), algorithm, k
    )


def test_a_periodic_box_agrees_with_scipy():
    rows, queries = np.random.default_rng(0).random((2, 5000, 3)) * 10
    found = search(rows, queries, 4, metric=Metric("euclidean", period=[10, 10, None]))
    distances, ids = cKDTree(rows, boxsize=[10, 10, 0]).query(queries, 4)
    assert_array_equal(found.ids, ids)
    assert_allclose(found.distances, distances, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("euclidean", {"period": 0}, "period is 0"),
        ("euclidean", {"period": [1, -1]}, "period is -1"),
        ("euclidean", {"period": [1, np.nan]}, "period is nan"),
        ("euclidean", {"period": [1, 2]}, "period has 2 values, but the rows have 3"),
        ("haversine", {"radius": -1}, "radius is -1"),
        ("haversine", {}, "latitude, longitude"),
    ],
)
def test_bad_parameters(name, params, message):
    with pytest.raises(ValueError, match=message):
        Index(np.ones((2, 3)), Metric(name, **params))


def test_haversine_agrees_with_scikit_learn():
    places = np.random.default_rng(0).uniform([-90, -400], [90, 400], (200, 2))
    expected = haversine_distances(np.radians(places))
    assert_allclose(pairwise(np.radians(places), metric="haversine"), expected, atol=1e-12)
    on_earth = Metric("haversine", degrees=True, radius=6371.0088)
    assert_allclose(pairwise(places, metric=on_earth), 6371.0088 * expected, atol=1e-8)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", hostile.KINDS)
@pytest.mark.parametrize("degrees", [False, True])
def test_search_on_the_globe(isa, algorithm, kind, degrees):
    rows, queries = hostile.rows_and_queries(kind, 400, 2, 12)
    pole = 90 if degrees else np.pi / 2  # A lattice then has both poles, and the date line.
    rows, queries = (
        np.clip(points * [pole, 2 * pole], [-pole, -np.inf], [pole, np.inf])
        for points in (rows, queries)
    )
    metric = Metric("haversine", degrees=degrees, radius=6371008.8)
    for k in (5, 390):
        check_at_the_boundary(rows, queries, metric, algorithm, k)


def test_latitudes_beyond_the_pole_are_refused():
    with pytest.raises(ValueError, match=r"48.85 in row 1, column 0.*degrees=True"):
        Index([[0, 0], [48.85, 2.35]], "haversine")
    with pytest.raises(ValueError, match=r"queries has -122.4 .*\(latitude, longitude\)"):
        search([[0, 0]], [-122.4, 37.8], 1, metric=Metric("haversine", degrees=True))
    assert pairwise(np.float32([[np.pi / 2, 0]]), metric="haversine") == 0


@pytest.mark.parametrize("kind", [hostile.gaussian, hostile.duplicates])
def test_whole_regions_that_are_removed_hidden_or_added_far_away(kind):
    rows, queries = hostile.rows_and_queries(kind, 20_000, 3, 200)
    index = Index(rows, algorithm="kdtree")
    by_x = np.argsort(rows[:, 0], kind="stable")
    found = index.query(queries, 4, allow=by_x[9000:])
    assert_same_neighbors(found, sorted_pairwise(rows[by_x[9000:]], queries, 4, ids=by_x[9000:]))
    index.remove(by_x[:2000])
    index.add(rows[:2000] + 1.7e9)
    queries[::2] += 1.7e9
    expected = sorted_pairwise(index.rows(index.ids), queries, 4, ids=index.ids)
    for _ in range(3):
        assert_same_neighbors(index.query(queries, 4), expected)


def test_real_towns_agree_with_a_ball_tree(shared):
    data = np.load(shared / "cities.npz")
    towns = np.radians(np.column_stack([data["latitude"], data["longitude"]]))
    distances, _ = BallTree(towns, metric="haversine").query(towns[::300] + 1e-4, 5)
    assert_allclose(
        Index(towns, "haversine").query(towns[::300] + 1e-4, 5).distances, distances, rtol=1e-9
    )
