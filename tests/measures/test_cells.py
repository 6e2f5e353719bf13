"""Periodic cells of any shape."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse
import vesin
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from knncore import Index, KNNClassifier, Metric, pairwise, search
from reference import assert_same_bits, assert_same_neighbors, sorted_pairwise

SHAPES = {
    "cubic": np.eye(3),
    "face-centred": [[0, 1, 1], [1, 0, 1], [1, 1, 0]],
    "body-centred": [[-1, 1, 1], [1, -1, 1], [1, 1, -1]],
    "hexagonal": [[1, 0, 0], [-0.5, 0.875, 0], [0, 0, 1.625]],
    "slab": [[1, 0.125, 0], [0.5, 1, 0], [0.25, -0.5, 4096]],
    "needle": [[1 / 64, 0, 0], [0, 1, 0.5], [0, -0.25, 1]],
    "plane": [[1, 0.25], [0.375, -0.875]],
    "line": [[-3]],
}


def nearest_images(a, b, cell):
    """For a cell that is hardly skewed."""
    offsets = a[:, None] - b[None]
    offsets -= np.round(offsets @ np.linalg.inv(cell)) @ cell
    shifts = np.array(list(product(range(-2, 3), repeat=len(cell)))) @ cell
    return np.linalg.norm(offsets[:, :, None] + shifts, axis=3).min(axis=2)


@pytest.mark.parametrize("shape", SHAPES)
@given(seed=st.integers(0, 999), skew=st.sampled_from([0, 3, 40]), far=st.sampled_from([1, 1e4]))
def test_the_nearest_image_is_found_however_skewed_the_cell(isa, shape, seed, skew, far):
    rng, plain = np.random.default_rng(seed), np.array(SHAPES[shape], float)
    cell = plain.copy()
    for _ in range(4 * (len(cell) > 1)):  # The same lattice, to the bit.
        i, j = rng.permutation(len(cell))[:2]
        cell[i] += rng.integers(-skew, skew + 1) * cell[j]
    rows, metric = far * rng.uniform(-2, 2, (90, len(cell))), Metric("euclidean", cell=cell)
    found = pairwise(rows, metric=metric)
    assert_allclose(found[:6], nearest_images(rows[:6], rows, plain), atol=far * 1e-14)
    assert_same_bits(found, found.T)
    tree = Index(rows, metric, algorithm="kdtree")
    assert_same_neighbors(tree.query(rows[:9], 4), sorted_pairwise(rows, rows[:9], 4, metric))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("shape", ["cubic", "face-centred", "hexagonal", "plane"])
def test_the_tree_loses_no_tie_of_a_crystal(isa, shape, scale, dtype):
    cell = np.array(SHAPES[shape]) * scale * 0.7
    steps = np.array(list(product(range(-3, 9), repeat=len(cell))))
    rows, metric = (steps / 10 @ cell).astype(dtype), Metric("sqeuclidean", cell=cell)
    tree, scan = (Index(rows, metric, algorithm=name) for name in ("kdtree", "scan"))
    assert_same_neighbors(tree.query_self(13), scan.query_self(13))
    radii = np.unique(scan.query(rows[:3], 40).distances)
    assert_array_equal(tree.count_pairs(radii), scan.count_pairs(radii))


def test_pairs_are_those_of_vesin(isa):
    cell = np.array([[12.0, 0, 0], [31, 11, 0], [-17, 25, 13]])
    rows = np.random.default_rng(0).uniform(-1, 2, (3000, 3)) @ cell
    peer = vesin.NeighborList(cutoff=1.2, full_list=False)
    i, j, distances = peer.compute(rows, cell, periodic=True, quantities="ijd")
    index = Index(rows, Metric("euclidean", cell=cell))
    assert index.algorithm == "kdtree"
    found, theirs = index.query_pairs(1.2), np.sort([i, j], axis=0).T
    ours, order = np.lexsort(found.ids.T), np.lexsort(theirs.T)
    assert_array_equal(found.ids[ours], theirs[order])
    assert_allclose(found.distances[ours], distances[order], atol=1e-12)
    assert index.count_pairs(1.2) == len(i)


def test_a_box_and_near_rows_keep_their_bits(isa):
    rows = np.random.default_rng(0).uniform(0, 3, (80, 3))
    box = Metric("euclidean", cell=np.diag([3, 4, 5]))
    assert_same_bits(
        pairwise(rows, metric=box), pairwise(rows, metric=Metric("l2", period=[3, 4, 5]))
    )
    assert_same_bits(pairwise(rows / 9, metric=box), pairwise(rows / 9))
    assert box([0, 0, 0], [3e-200, 0, 4e-200]) == 5e-200


def test_a_prepared_file_keeps_the_tree(tmp_path):
    rows = np.random.default_rng(0).uniform(0, 3, (900, 3))
    index = Index(rows, Metric("euclidean", cell=SHAPES["hexagonal"]), algorithm="kdtree")
    index.save(tmp_path / "index", prepared=True)
    assert_same_neighbors(Index.load(tmp_path / "index").query_self(3), index.query_self(3))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cell": np.zeros((3, 3))}, "cell is degenerate"),
        ({"cell": np.diag([1, 1, 0])}, "cell is degenerate"),
        ({"cell": np.arange(1, 10).reshape(3, 3) / 10}, "cell is degenerate"),
        ({"cell": [[1, 0, 0], [0, 1, 0], [0.3, 0.7, 1e-16]]}, "cell is degenerate"),
        ({"cell": np.diag([1e40, 1])}, "cell must have sides"),
        ({"cell": np.diag([1e-300, 1e300])}, "cell must have sides"),
        ({"cell": [1, 2, 3]}, "cell has shape"),
        ({"cell": np.diag([1, np.nan])}, "cell has NaN"),
        ({"cell": np.eye(4)}, "at most 3"),
        ({"cell": np.eye(2), "period": 1}, "period and cell"),
    ],
)
def test_bad_cells_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        Metric("euclidean", **params)


def test_rows_that_do_not_fit_the_cell_are_refused():
    metric = Metric("euclidean", cell=np.eye(2))
    with pytest.raises(ValueError, match="cell has 2 vectors, but the rows have 3 columns"):
        search(np.eye(3), np.eye(3), 1, metric=metric)
    with pytest.raises(ValueError, match="this cell"):
        metric([0, 0], [1e15, 0])
    with pytest.raises(TypeError, match="with a cell"):
        Index(scipy.sparse.eye_array(2), metric)
    with pytest.raises(ValueError, match="cannot learn"):
        KNNClassifier(1, metric=metric, learn="weights").fit(np.eye(2), [0, 1])
