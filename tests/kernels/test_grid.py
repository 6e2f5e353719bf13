"""The cell list that serves `query_pairs` in space, and the sort of short results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial import cKDTree

from knncore import Index, Metric
from knncore._index import self_join
from knncore._index.index import store_of
from reference import assert_same_bits

TILTED = np.array([[10, 0, 0], [23, 9, 0], [-4, 5, 11.0]])
METRICS = {
    "plain": (3, Metric("euclidean")),
    "plane": (2, Metric("sqeuclidean")),
    "line": (1, Metric("euclidean", period=10)),
    "box": (3, Metric("euclidean", period=10)),
    "slab": (3, Metric("euclidean", period=[None, 10, 7])),
    "weighed": (3, Metric("minkowski", w=[4, 0, 0.5], period=10)),
    "cubed": (3, Metric("minkowski", p=3)),
    "cell": (3, Metric("euclidean", cell=TILTED)),
    "flat cell": (2, Metric("sqeuclidean", cell=TILTED[:2, :2])),
    "globe": (2, Metric("haversine", degrees=True)),
    "directions": (3, Metric("cosine")),
    "whitened": (2, Metric("mahalanobis", VI=[[2, 1], [1, 2]])),
}


def has_grid(index, radius):
    return self_join._grid(store_of(index).latest, radius) is not None


@pytest.mark.parametrize("name", METRICS)
@given(
    seed=st.integers(0, 999),
    step=st.sampled_from([1e-9, 0.1, 0.5]),
    offset=st.sampled_from([0, -5, 70]),
    dtype=st.sampled_from([np.float64, np.float32]),
    rank=st.sampled_from([0, 2, 9, 60]),
)
def test_pairs_are_those_of_a_scan(isa, name, seed, step, offset, dtype, rank):
    rng, (width, metric) = np.random.default_rng(seed), METRICS[name]
    rows = (np.round(rng.uniform(0, 10, (1100, width)) / step) * step + offset).astype(dtype)
    ids = rng.permutation(1100) << 40 if seed % 2 else None
    tree, scan = (Index(rows, metric, ids=ids, algorithm=way) for way in ("kdtree", "scan"))
    radius = scan.query(rows[0], rank + 1).distances[-1]  # On a lattice, many pairs lie on it.
    found, expected = tree.query_pairs(radius, threads=2), scan.query_pairs(radius)
    assert_array_equal(found.ids, expected.ids)
    assert_same_bits(found.distances, expected.distances)
    assert tree.count_pairs(radius) == len(expected.ids)


@pytest.mark.parametrize("name", METRICS)
def test_evenly_spread_rows_get_a_grid(name):
    width, metric = METRICS[name]
    rows = np.random.default_rng(0).uniform(0, 10, (3000, width))
    index = Index(rows, metric, algorithm="kdtree")
    assert has_grid(index, np.median(index.query_self(40).distances[:, -1]))


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_pairs_are_those_of_scipy(isa, scale):
    rows = np.random.default_rng(0).random((20_000, 3)) * scale
    index = Index(rows)
    assert has_grid(index, 0.05 * scale)
    expected = cKDTree(rows).query_pairs(0.05 * scale)
    assert set(map(tuple, index.query_pairs(0.05 * scale).ids.tolist())) == expected


def test_the_tree_serves_rows_that_would_crowd_a_cell():
    rows = np.random.default_rng(0).random((3000, 3))
    assert not has_grid(Index(np.vstack([rows, [1e7] * 3])), 0.01)
    assert not has_grid(Index(rows, Metric("l2", period=1)), 0.4)
    assert not has_grid(Index(rows), np.inf)


@given(keys=st.lists(st.integers(0, 40), min_size=1, max_size=140), spread=st.booleans())
def test_short_results_are_sorted_by_distance_and_id(isa, keys, spread):
    rows = np.array(keys) + spread * np.arange(len(keys))[::-1] / 1000
    ids = np.random.default_rng(0).permutation(len(keys))
    found = Index(rows[:, None], ids=ids).query_radius([0], 99)
    assert_array_equal(found.ids, ids[np.lexsort((ids, rows))])
