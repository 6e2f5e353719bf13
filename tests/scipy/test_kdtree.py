"""The k-d tree gives what SciPy's gives, in its shapes and types, and its kinds of error."""

import copy
import gc
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import spatial

from knncore import scipy as ours
from platforms import reads_numpy_2_pickles

POINTS = np.random.default_rng(0).random((40, 2))


def assert_alike(found, expected):
    assert type(found) is type(expected)
    if scipy.sparse.issparse(expected):
        assert (found.shape, found.nnz) == (expected.shape, expected.nnz)
        assert_alike(found.toarray(), expected.toarray())
    elif isinstance(expected, dict):
        assert found == pytest.approx(expected, rel=1e-12)
    elif isinstance(expected, set | list):
        assert found == expected
    elif isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    else:
        found, expected = np.asarray(found), np.asarray(expected)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        if expected.dtype == object:
            assert found.tolist() == expected.tolist()
        else:
            assert_allclose(found, expected, rtol=1e-11)


@st.composite
def trees(draw):
    """For each library, two trees; and a generator."""
    name, width = draw(st.sampled_from(["KDTree", "cKDTree"])), draw(st.sampled_from([1, 2, 3, 24]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    box = draw(st.sampled_from([None, 1, np.arange(width) % 2 * 1.5]))
    data = [rng.random((draw(st.sampled_from([1, 5, 70, 400])), width)) for _ in range(2)]
    return *([getattr(m, name)(x, boxsize=box) for x in data] for m in (ours, spatial)), rng


norms = st.sampled_from([1, 2, 2.0, 3.5, np.inf])
shapes = st.sampled_from([(), (0,), (1,), (50,), (2, 3), (2, 0, 1)])


def usual_distance(tree, p):
    return 0.3 * tree.m ** (1 / p)


@given(
    trees(),
    shapes,
    norms,
    st.sampled_from([1, np.int32(1), 2, 3.0, 80, [1], (3, 1, 3), np.array([2, 500])]),
    st.sampled_from([np.inf, 1, 0]),
    st.sampled_from([1, 3, -1]),
)
def test_query(isa, trees, shape, p, k, bound, workers):
    (mine, _), (theirs, _), rng = trees
    x, bound = rng.random((*shape, mine.m)) * 3 - 1, bound * usual_distance(mine, p)
    assert_alike(mine.query(x, k, 0.5, p, bound, workers), theirs.query(x, k, 0, p, bound))


@given(trees(), shapes, norms, st.integers(0, 3), st.booleans())
def test_query_ball_point(isa, trees, shape, p, n_axes, counts):
    (mine, _), (theirs, _), rng = trees
    x = rng.random((*shape, mine.m))
    r = 2 * usual_distance(mine, p) * rng.random(shape[n_axes:])
    found, expected = (
        tree.query_ball_point(x, r, p, return_sorted=True, return_length=counts)
        for tree in (mine, theirs)
    )
    assert_alike(found, expected)


@given(trees(), norms)
def test_pairs(isa, trees, p):
    (a, b), (their_a, their_b), _ = trees
    r = usual_distance(a, p)
    expected = [sorted(ids) for ids in their_a.query_ball_tree(their_b, r, p)]
    assert a.query_ball_tree(b, r, p) == a.query_ball_tree(their_b, r, p) == expected
    assert_alike(a.query_pairs(r, p), their_a.query_pairs(r, p))
    found, expected = (tree.query_pairs(r, p, 0, "ndarray") for tree in (a, their_a))
    assert_alike(found[np.lexsort(found.T)], expected[np.lexsort(expected.T)])
    for form in ("dok_matrix", "coo_matrix", "dict"):
        found = a.sparse_distance_matrix(b, r, p, form)
        assert_alike(found, their_a.sparse_distance_matrix(their_b, r, p, form))
    found = a.sparse_distance_matrix(a, r, p, "ndarray")
    expected = np.sort(their_a.sparse_distance_matrix(their_a, r, p, "ndarray"))
    assert (type(found), found.dtype) == (np.ndarray, expected.dtype)
    for field in "ijv":
        assert_alike(found[field], expected[field])


@given(trees(), norms, st.sampled_from([(), (1,), (9,), (999,)]), st.booleans(), st.integers(0, 5))
def test_count_neighbors(isa, trees, p, shape, cumulative, weighing):
    mine, theirs, rng = trees
    r = (
        2 * usual_distance(mine[0], p) * rng.integers(0, 801, shape) / rng.choice([200, 800, 3000])
    ).tolist()
    r = r if cumulative or not shape else sorted(r)
    u, v = (rng.random(tree.n) for tree in mine)
    weights = [None, (u, v), (u, None), (None, v), u, None][weighing]
    found, expected = (
        a.count_neighbors(b if weighing < 4 else a, r, p, weights, cumulative)
        for a, b in (mine, theirs)
    )
    assert_alike(found, expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda tree: tree.query([[0, 0]], 2),
        lambda tree: tree.query([0, 0]),
        lambda tree: tree.query_ball_point([[0, 0]], 1),
        lambda tree: tree.query_pairs(1),
        lambda tree: tree.count_neighbors(tree, [0, 1]),
        lambda tree: tree.count_neighbors(tree, []),
        lambda tree: (tree.n, tree.m, tree.leafsize, tree.mins, tree.maxes, tree.data),
    ],
)
@pytest.mark.parametrize("n", [0, 1, 3])
def test_few_points(call, n):
    assert_alike(call(ours.KDTree(POINTS[:n])), call(spatial.KDTree(POINTS[:n])))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda kind: kind([1, 2]),
        lambda kind: kind([[1, np.nan]]),
        lambda kind: kind([[1j]]),
        lambda kind: kind([["a"]]),
        lambda kind: kind(POINTS, 0),
        lambda kind: kind(POINTS, "3"),
        lambda kind: kind(POINTS, boxsize=0.5),
        lambda kind: kind(-POINTS, boxsize=2),
        lambda kind: kind([[1.0]], boxsize=1),
        lambda kind: kind(POINTS, boxsize=[1, 1, 1]),
        lambda kind: kind(POINTS).query([1, 2, 3]),
        lambda kind: kind(POINTS).query([1, np.inf]),
        lambda kind: kind(POINTS).query([1, 2], 0),
        lambda kind: kind(POINTS).query([1, 2], None),
        lambda kind: kind(POINTS).query([1, 2], p=0.5),
        lambda kind: kind(POINTS).query([1, 2], workers=0),
        lambda kind: kind(POINTS).query([1, 2], workers=1.5),
        lambda kind: kind(POINTS).query([1, 2], distance_upper_bound=None),
        lambda kind: kind(POINTS).query_ball_point(POINTS, [1, 2]),
        lambda kind: kind(POINTS).query_ball_tree(POINTS, 1),
        lambda kind: kind(POINTS).query_ball_tree(kind([[1]]), 1),
        lambda kind: kind(POINTS).query_pairs([1, 2]),
        lambda kind: kind(POINTS).query_pairs(1, output_type="list"),
        lambda kind: kind(POINTS).count_neighbors(kind(POINTS), [[1]]),
        lambda kind: kind(POINTS).count_neighbors(kind(POINTS), [2, 1], cumulative=False),
        lambda kind: kind(POINTS).count_neighbors(kind(POINTS), 1, weights=np.ones(40)),
        lambda kind: kind(POINTS).count_neighbors(kind(POINTS), 1, weights=(None, [1])),
        lambda kind: kind(POINTS).sparse_distance_matrix(kind(POINTS), 1, output_type="csr"),
    ],
)
def test_errors_are_of_the_same_kind(misuse):
    with pytest.raises((ValueError, TypeError)) as expected:
        misuse(spatial.KDTree)
    with pytest.raises(expected.type):
        misuse(ours.KDTree)


def test_a_radius_that_spans_all_points_needs_no_search():
    tree = ours.KDTree(np.random.default_rng(0).random((300_000, 3)))
    assert tree.count_neighbors(tree, [np.inf, 0, 2], p=3).tolist() == [9e10, 3e5, 9e10]


def test_ties_and_boundaries():
    tree = ours.KDTree([[1], [-1], [1], [0]])
    assert tree.query([0], 4)[1].tolist() == [3, 0, 1, 2]
    assert tree.query([0], 2, distance_upper_bound=1)[1].tolist() == [3, 4]
    assert tree.query_ball_point([0], 1) == [0, 1, 2, 3]
    assert tree.query_ball_point([0], -1) == []
    assert tree.count_neighbors(tree, [-1, 0]).tolist() == [0, 6]
    assert tree.sparse_distance_matrix(tree, 0, output_type="coo_array").nnz == 6


def test_a_reported_distance_serves_as_a_radius():
    tree = ours.KDTree(POINTS)
    distances, _ = tree.query(POINTS, [5])
    assert (tree.query_ball_point(POINTS, distances[:, 0], return_length=True) == 5).all()


def test_the_other_tree_is_taken_into_this_ones_box():
    assert ours.KDTree([[0.1]], boxsize=1).query_ball_tree(ours.KDTree([[0.9]]), 0.3) == [[0]]
    assert ours.KDTree([[0.1]]).query_ball_tree(ours.KDTree([[0.9]], boxsize=1), 0.3) == [[]]


@pytest.mark.parametrize("form", [pd.DataFrame, np.asfortranarray, np.ndarray.tolist])
def test_forms_of_input(form):
    assert_alike(
        ours.KDTree(form(POINTS)).query(form(POINTS), 3), ours.KDTree(POINTS).query(POINTS, 3)
    )


def test_data_is_copied_only_on_request():
    assert ours.KDTree(POINTS).data is POINTS
    assert not np.shares_memory(ours.KDTree(POINTS, copy_data=True).data, POINTS)


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_lists_leave_the_garbage_collector_as_it_was(switch):
    switch()
    try:
        ours.KDTree(POINTS).query_ball_point(POINTS, 1)
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()


@pytest.mark.parametrize("again", [copy.deepcopy, lambda tree: pickle.loads(pickle.dumps(tree))])
def test_pickling(again):
    tree = ours.cKDTree(POINTS, 7, boxsize=[1, 0])
    tree.note = "kept"
    other = again(tree)
    assert (type(other), other.leafsize, other.note) == (ours.cKDTree, 7, "kept")
    assert_array_equal(other.query(POINTS, 3, p=1), tree.query(POINTS, 3, p=1))
    assert b"knncore.scipy._" not in pickle.dumps(tree)


@reads_numpy_2_pickles
def test_a_stored_tree_opens():
    tree = pickle.loads((Path(__file__).parents[1] / "stored/format2_kdtree.pickle").read_bytes())
    assert tree.query([9, 0]) == (1.0, 0)
    assert (tree.n, tree.maxes.tolist(), tree.boxsize.tolist()) == (3, [6, 8], [10, 0])
