"""Data that takes a way of its own: copies, zeros, far rows and queries, weights, distributions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hostile
from answers import check_every_query, check_through_updates, shuffled_ids
from bounds import build, check_every_pair
from knncore import Index, Metric, pairwise, search
from knncore._index.index import store_of
from knncore._kernels.geometry.points import PointMap
from knncore._kernels.kdtree.probe import leaves_visited
from knncore._search.copies import find_copies
from reference import assert_same_neighbors, filtered, padded

BOTH = pytest.mark.parametrize("algorithm", ["screen", "kdtree"])


def gaussian(count, width, n_queries=24):
    return hostile.rows_and_queries(hostile.gaussian, count, width, n_queries)


def leaves_for(index, queries):
    snapshot = store_of(index).latest
    picks = np.arange(len(queries))
    return leaves_visited(snapshot.sources[0], snapshot.measure.kernel, queries, picks, 5)


@BOTH
@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(("n_distinct", "share"), [(1, 1), (1, 0.9), (20, 1), (300, 0.95)])
def test_copies(algorithm, name, n_distinct, share):
    rows, queries = gaussian(20_000 if n_distinct > 20 else 2000, 3)
    rng = np.random.default_rng(0)
    copies = np.flatnonzero(rng.random(len(rows)) < share)
    rows[copies] = rng.integers(-9, 9, (n_distinct, 3))[copies % n_distinct]
    queries[:5] = rows[:5]
    index = Index(rows, name, algorithm=algorithm, ids=shuffled_ids(len(rows)))
    check_through_updates(index, queries)


def test_rows_with_one_fingerprint_need_not_be_copies():
    rows = np.column_stack([np.full(600, 1e30), np.arange(600) % 3])
    copies = find_copies(rows, None, 1, 64)
    assert_array_equal(copies.positions, np.arange(0, 600, 3))
    assert len(copies.others) == 400


@pytest.mark.parametrize("name", ["cosine", "correlation", "inner_product", "jensenshannon"])
@pytest.mark.parametrize("n_zeros", [0, 3, 500])
def test_zero_rows_and_queries(name, n_zeros):
    rows, queries = map(abs, gaussian(1000, 4))
    rows[np.arange(1000)[::-1][:n_zeros] * 7 % 1000] = queries[::3] = queries[-1] = 0
    for algorithm in ["auto", "screen", "kdtree"][: 2 + (name != "inner_product")]:
        index = Index(rows, name, algorithm=algorithm, ids=shuffled_ids(1000))
        check_through_updates(index, queries)
    allowed = np.arange(0, 3000, 6)
    for allow in (allowed, allowed + 3 * np.arange(24)[:, None]):
        lists = np.broadcast_to(allow, (24, 500))
        expected = filtered(rows, queries, name, shuffled_ids(1000), allow=lists)
        found = index.query(queries, 4, allow=allow)
        assert_same_neighbors(found, padded(expected, 4, name == "inner_product"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "metric", [Metric("seuclidean"), Metric("euclidean", period=9.0)], ids=repr
)
@pytest.mark.parametrize("n_far", [1, 900])
def test_far_rows_blur_no_others(isa, dtype, metric, n_far):
    rows, queries = (part.astype(dtype) for part in gaussian(8000, 3))
    clean = leaves_for(Index(rows, metric, algorithm="kdtree"), queries[:20])
    rows[:n_far] *= np.geomspace(1e20, 1e3, n_far)[:, None]
    index = Index(rows, metric, algorithm="kdtree")
    assert leaves_for(index, queries[:20]) < (2 if n_far == 1 else 9) * clean
    check_through_updates(index, np.vstack([queries, rows[:900:100]]))


@BOTH
@pytest.mark.parametrize("away", [1e9, 1e13, 1e17])
def test_far_queries(isa, algorithm, away):
    rows, queries = gaussian(9000, 3, 60)
    queries[np.arange(60) % 20 > 4] += away
    index = Index(rows, algorithm=algorithm)
    if algorithm == "kdtree" and away == 1e9:
        assert leaves_for(index, queries) < 40
    check_through_updates(index, queries)


def test_a_tree_gives_way_to_a_scan_without_losing_other_segments():
    rows, queries = gaussian(12_000, 40)
    index = Index(rows, algorithm="kdtree")
    index.add(queries[:9] + 9)
    check_every_query(index, np.vstack([queries, queries + 9]))


@BOTH
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
@pytest.mark.parametrize("period", [None, (2.0, 0.7, None, 3.0)])
@pytest.mark.parametrize("w", [(1e-3, 1, 0, 1e3), (1e60, 1e-40, 1, 1), (5, 5, 5, 5)], ids=str)
def test_weights(isa, algorithm, p, period, w):
    metric = Metric("minkowski", p=p, w=w, period=period)
    for kind in (hostile.gaussian, hostile.lattice, hostile.offset):
        rows, queries = hostile.rows_and_queries(kind, 900, 4, 16)
        check_every_query(Index(rows, metric, algorithm=algorithm), queries, ks=[6])


def test_weights_cost_a_tree_nothing():
    rows, queries = gaussian(20_000, 5)
    weighted = Index(rows, Metric("minkowski", w=[1e-4, 0, 1, 1e4, 0]), algorithm="kdtree")
    assert leaves_for(weighted, queries[:20]) < 8


@pytest.mark.parametrize("metric", [Metric("euclidean"), Metric("chebyshev", period=1.0)], ids=repr)
@pytest.mark.parametrize("width", [1, 2, 3])
def test_whole_nodes_are_counted(isa, metric, width):
    rng = np.random.default_rng(0)
    rows, queries = (
        rng.integers(64, size=(6000, width)) / 64,
        rng.integers(64, size=(30, width)) / 64,
    )
    index = Index(rows, metric, algorithm="kdtree")
    for step in range(3):
        distances = pairwise(queries, index.rows(index.ids), metric=metric)
        for radius in (0, 0.25, np.nextafter(0.25, 0), 0.5, 9, np.inf):
            asked = slice(1 if step == 1 else None)  # One query marks no removed rows.
            counts = index.count_radius(queries[asked], radius)
            assert_array_equal(counts, (distances[asked] <= radius).sum(axis=1))
        index.remove(index.ids[::40])


@pytest.mark.parametrize("name", ["chi2", "jensenshannon"])
@pytest.mark.parametrize("kind", hostile.KINDS)
@pytest.mark.parametrize("width", [1, 2, 19])
def test_no_bound_of_a_spiral_exceeds_the_distance(isa, name, kind, width):
    rows, queries = map(abs, hostile.rows_and_queries(kind, 300, width, 6))
    check_every_pair(build(rows, Metric(name)), rows, queries, Metric(name))


@pytest.mark.parametrize("name", ["chi2", "jensenshannon"])
def test_a_spiral_is_close_at_every_ratio_of_values(name):
    values = 1e-4 * np.exp(-np.linspace(0, 12, 500))
    rows = np.column_stack([values, 1 - values])
    spiral = store_of(Index(rows, name)).latest.measure.screen
    points = PointMap(spiral, 2).points(rows)
    distances = pairwise(rows[0], rows[1:], metric=name) ** (0.5 if spiral.squared else 1)
    shares = np.linalg.norm(points[1:] - points[0], axis=1) / (spiral.stretch * distances)
    assert 0.9 < shares.min() < 0.98 < shares.max() < 1


def test_the_inequality_behind_jensen_shannons_spiral():
    s = np.geomspace(0.1, 20, 100_000)
    h, g = np.cosh(s) - np.cos(0.7 * s), s * np.sinh(s) - np.cosh(s) * np.log(np.cosh(s))
    assert (h[1:] <= 1.599 * g[:-1]).all()


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_clusters_behind_mixed_axes(isa, name):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((12_030, 60)) @ rng.standard_normal((60, 256))
    index = Index(rows[30:].astype(np.float32), name, algorithm="screen")
    assert store_of(index).latest.segments[0].structure.n_axes > 16
    check_every_query(index, rows[:30])


def test_planning_minds_no_underflow():
    rows, queries = map(abs, gaussian(20_000, 64))
    rows[:, 3] *= 1e-310
    tiny, weighted = rows[:, :9] * 1e-310, Metric("minkowski", p=0.1, w=[1e25, 1e-8])
    expected = Index(rows, algorithm="scan").query(queries, 3)
    with np.errstate(all="raise"):
        assert_same_neighbors(search(rows, queries, 3), expected)
        assert_same_neighbors(Index(rows).query(queries, 3), expected)
        assert Index(tiny, "chi2").query(tiny[5], 1).distances == 0
        assert pairwise(rows[:1, :2], metric=weighted) == 0
