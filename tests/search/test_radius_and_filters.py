import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial import cKDTree

import hostile
from knncore import Index, Metric, pairwise
from reference import (
    ALGORITHMS,
    METRICS,
    assert_same_bits,
    assert_same_flat,
    assert_same_neighbors,
    filtered,
    padded,
    served,
    sorted_pairwise,
)

LINE = np.arange(6.0)[:, None]


@pytest.mark.parametrize(("algorithm", "metric"), served(METRICS[:7]), ids=repr)
@pytest.mark.parametrize(
    "kind", [hostile.lattice, hostile.offset, hostile.outliers, hostile.decaying]
)
def test_limits_that_equal_a_distance(isa, algorithm, metric, kind):
    rows, queries = hostile.rows_and_queries(kind, 1500, 9, 40)
    index = Index(rows, metric, algorithm=algorithm)
    radii = sorted_pairwise(rows, queries, 1500, metric)[0][range(40), np.arange(40) ** 2 % 1500]
    for limit in (radii, radii[4]):
        expected = filtered(rows, queries, metric, limit=limit)
        assert_same_flat(index.query_radius(queries, limit), expected)
        assert_array_equal(index.count_radius(queries, limit), [len(ids) for _, ids in expected])
        found = index.query(queries, 30, max_distance=limit)
        assert_same_neighbors(found, padded(expected, 30, metric.larger_is_nearer))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("n_queries", [3, 600])
def test_threads_change_nothing(algorithm, n_queries):
    rng = np.random.default_rng(0)
    rows, queries = rng.random((600_000 // n_queries * 3 + 9000, 4)), rng.random((n_queries, 4))
    index = Index(rows, algorithm=algorithm)
    found = index.query_radius(queries, 0.2, threads=3)
    assert_same_flat(found, filtered(rows, queries, limit=0.2))
    counts = cKDTree(rows).query_ball_point(queries, 0.2, return_length=True)
    assert_array_equal(index.count_radius(queries, 0.2, threads=3), counts)


@pytest.mark.parametrize(("algorithm", "metric"), served(["euclidean", "inner_product"]))
def test_pairs(algorithm, metric):
    rows = hostile.lattice(np.random.default_rng(0), 900, 5)
    ids = 5 * np.random.default_rng(1).permutation(900)
    index = Index(rows[:850], metric, algorithm=algorithm, ids=ids[:850])
    index.add(rows[850:], ids[850:])
    found = index.query_pairs(2)
    distances = pairwise(rows, metric=metric)
    sign = -1 if Metric(metric).larger_is_nearer else 1
    i, j = np.nonzero((sign * distances <= sign * 2) & (ids[:, None] < ids))
    order = np.lexsort((ids[j], sign * distances[i, j], ids[i]))
    assert_array_equal(found.ids, np.column_stack([ids[i], ids[j]])[order], strict=True)
    assert_same_bits(found.distances, distances[i, j][order])


def test_particle_pairs_agree_with_scipy():
    particles = np.random.default_rng(0).random((20_000, 3))
    expected = cKDTree(particles, boxsize=1).query_pairs(0.03)
    found = Index(particles, Metric("euclidean", period=1)).query_pairs(0.03)
    assert sorted(map(tuple, found.ids.tolist())) == sorted(expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("n_allowed", [0, 3, 200, 4000, 19_000])
@pytest.mark.parametrize("n_queries", [2, 300])
def test_one_filter_for_all_queries(algorithm, n_allowed, n_queries):
    rows, queries = hostile.rows_and_queries(hostile.decaying, 20_000, 4, n_queries)
    allow = np.random.default_rng(0).integers(21_000, size=n_allowed)  # With repeats and strangers.
    index, kept = Index(rows, algorithm=algorithm), np.unique(allow[allow < 20_000])
    expected = filtered(rows[kept], queries, ids=kept)
    assert_same_neighbors(index.query(queries, 5, allow=allow), padded(expected, 5))
    near = filtered(rows[kept], queries, ids=kept, limit=0.2)
    assert_same_flat(index.query_radius(queries, 0.2, allow=allow), near)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_filter_for_each_query(algorithm):
    rows, queries = hostile.rows_and_queries(hostile.lattice, 3000, 4, 300)
    rng, index = np.random.default_rng(0), Index(rows, algorithm=algorithm)
    ragged = [rng.integers(3100, size=size % 17 * size) for size in range(300)]
    for allow in (ragged, [set(some) for some in ragged], rng.integers(3000, size=(300, 9))):
        expected = filtered(rows, queries, allow=allow)
        assert_same_neighbors(index.query(queries, 6, allow=allow, threads=2), padded(expected, 6))
        near = filtered(rows, queries, limit=1, allow=allow)
        assert_same_flat(index.query_radius(queries, 1, allow=allow), near)


@pytest.mark.parametrize(
    "allow",
    [
        {4, 3},
        range(3, 5),
        (4, 3, 3),
        pd.Series([3, 4]),
        {3: "a", 4: "b"}.keys(),
        iter([3, 4]),
        map(set, [[3, 4]]),
        [4, 3, -1],
        [[3, 4]],
    ],
    ids=lambda allow: type(allow).__name__,
)
def test_a_filter_in_any_form(allow):
    assert Index(LINE).query([0], 3, allow=allow).ids.tolist() == [3, 4, -1]


def test_no_queries_no_rows_and_no_limit():
    empty = Index(np.empty((0, 1)))
    assert empty.query_radius([[0], [1]], 5).offsets.tolist() == [0, 0, 0]
    assert empty.query_pairs(1).ids.shape == (0, 2)
    assert Index(LINE).query_radius([], 1).offsets.tolist() == [0]
    assert Index(LINE).count_radius([], 1).shape == (0,)
    assert Index(LINE).count_radius([0], np.inf) == 6


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"radius": -1}, ValueError, "radius is -1"),
        ({"radius": np.nan}, ValueError, "missing value"),
        ({"radius": None}, TypeError, "radius is None"),
        ({"radius": [1, 2, 3]}, ValueError, "one for each of 2 queries"),
        ({"allow": [[0], [1], [2]]}, ValueError, "3 collections of ids, but there are 2 queries"),
        ({"allow": np.ones(6, bool)}, TypeError, r"index\.ids\[mask\]"),
        ({"allow": [[0], [0.5]]}, TypeError, r"allow\[1\]"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Index(LINE).query_radius(**{"queries": [[0], [1]], "radius": 1, **arguments})


def test_a_result_too_large_for_memory_is_refused_quickly():
    rows = np.random.default_rng(0).random((600_000, 1))
    index = Index(rows)
    with pytest.raises(MemoryError, match=r"GiB.*Lower the radius"):
        index.query_radius(rows, 2)
    with pytest.raises(MemoryError, match="GiB"):
        index.query_pairs(2)


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_other_groups_where_whole_nodes_are_of_one_group(isa, dtype):
    rows = np.random.default_rng(0).uniform(0, 200, (2000, 2)).astype(dtype)
    groups = rows[:, 0] // 50 + 4 * (np.arange(2000) % 301 == 0)
    tree, scan = (Index(rows, algorithm=name, groups=groups) for name in ("kdtree", "scan"))
    for removed in ([], np.arange(0, 2000, 14)):
        for index in tree, scan:
            index.remove(removed)
        for options in ({}, {"max_distance": 9}, {"allow": np.arange(5, 2000)}):
            found, expected = (i.query_self(3, other_groups=True, **options) for i in (tree, scan))
            assert_same_neighbors(found, expected)
            assert_same_neighbors(*(i.query_self(3, **options) for i in (tree, scan)))
